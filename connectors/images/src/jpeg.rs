//! JPEG, decoded strictly.
//!
//! `image` would paint what a damaged file lacks grey, or shift its colours, and report success.

use std::error::Error;

use image::{DynamicImage, GrayImage, RgbImage};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

const END_MARKER: &[u8] = b"\xff\xd9";
/// Some cameras leave a few bytes after the last block.
const SLACK_BYTES: usize = 17;

type Checked<T> = Result<T, Box<dyn Error>>;

/// Reads the headers, and forgives their faults: cameras have many, and they harm no pixel.
fn open(bytes: &[u8]) -> Checked<JpegDecoder<ZCursor<&[u8]>>> {
    let options = DecoderOptions::default().set_max_width(usize::MAX).set_max_height(usize::MAX);
    let mut decoder =
        JpegDecoder::new_with_options(ZCursor::new(bytes), options.set_strict_mode(false));
    decoder.decode_headers()?;
    let is_grey = decoder.input_colorspace() == Some(ColorSpace::Luma);
    let colours = if is_grey { ColorSpace::Luma } else { ColorSpace::RGB };
    decoder.set_options(options.jpeg_set_out_colorspace(colours).set_strict_mode(true));
    Ok(decoder)
}

/// The bytes of coefficients that the decoder must hold between scans.
pub(crate) fn working_bytes(bytes: &[u8]) -> Checked<u64> {
    let mut decoder = open(bytes)?;
    let has_scans = decoder.buffers_all_coefficients() == Some(true);
    let planes = decoder.raw_output().layout().filter(|_| has_scans).into_iter().flatten();
    Ok(planes.map(|plane| 2 * plane.byte_size as u64).sum())
}

/// The pixels, if the data describes just the blocks that the image has.
pub(crate) fn decode(bytes: &[u8]) -> Checked<DynamicImage> {
    let mut decoder = open(bytes)?;
    let start = decoder.inner_reader().position().map_err(|_| "a header is damaged")? as usize;
    let scans = bytes.get(start..).unwrap_or_default();
    let length = scans
        .windows(2)
        .position(|pair| pair == END_MARKER)
        .ok_or("it ends before its last pixels")?;
    // The decoder passes over data that is left. If it can do without the last bytes, there is some.
    let mut unpadded = (start..start + length).rev().filter(|&at| !matches!(bytes[at], 0 | 0xff));
    if decoder.buffers_all_coefficients() == Some(false)
        && let Some(cut) = unpadded.nth(SLACK_BYTES)
        && open(&[&bytes[..cut], END_MARKER].concat())?.decode().is_ok()
    {
        return Err("it has more pixel data than pixels".into());
    }
    let pixels = decoder.decode()?;
    let (width, height) = decoder.dimensions().unwrap_or_default();
    let (width, height) = (width as u32, height as u32);
    let image = match decoder.output_colorspace() {
        Some(ColorSpace::Luma) => {
            GrayImage::from_raw(width, height, pixels).map(DynamicImage::from)
        }
        _ => RgbImage::from_raw(width, height, pixels).map(DynamicImage::from),
    };
    Ok(image.ok_or("its pixels do not fill its size")?)
}
