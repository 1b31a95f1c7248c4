//! From a file's bytes to a photo, within a cap on memory.

use std::error::Error;
use std::io::Cursor;
use std::panic::catch_unwind;
use std::sync::Mutex;

use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Limits, RgbImage};
use soilflow_records::{LonLat, Rgb, Time};
use soilflow_settings::Zone;

use crate::metadata::Metadata;
use crate::{jpeg, shrink};

const MIB: u64 = 1 << 20;
/// The most bytes in a photo's file.
pub const LARGEST_FILE: u64 = 256 * MIB;
const LONGEST_SIDE: u32 = 30_000;
const MOST_PIXELS: u64 = 128_000_000;
/// For the pixels and the decoder's own copies of them and of the file.
const MOST_MEMORY: u64 = 768 * MIB;
/// Photos that need more than this are decoded one at a time, however many threads ask.
const MODEST_MEMORY: u64 = 128 * MIB;
/// JPEG's rounding parts the channels of a grey pixel by up to this.
const GREY_SPREAD: u8 = 2;

/// What is kept of a photo.
#[derive(Clone, Debug, PartialEq)]
pub struct Photo {
    /// Upright, with a short side of at most 256 pixels and a long side of at most 1,024.
    pub thumbnail: Rgb,
    /// When it was taken.
    pub time: Option<Time>,
    /// Where it was taken.
    pub place: Option<LonLat>,
    /// Whether it has no colour, however it is stored.
    pub is_grey: bool,
    /// Why it has no time or place, and what was assumed.
    pub notes: Vec<String>,
}

/// Reads a JPEG, PNG or TIFF. `zone` is that of a camera clock that states none.
pub fn decode(bytes: &[u8], zone: Option<Zone>) -> Result<Photo, String> {
    if bytes.len() as u64 > LARGEST_FILE {
        let size = (bytes.len() as u64).div_ceil(MIB);
        return Err(format!("the file has {size} MiB, over the limit of {}", LARGEST_FILE / MIB));
    }
    let format = format_of(bytes)?;
    let mut notes = Vec::new();
    let metadata = Metadata::read(bytes, &mut notes);
    if metadata.is_raw() {
        return Err("this is a camera's raw file: export it as JPEG".into());
    }
    // The libraries assert on some damaged files.
    let small = catch_unwind(|| thumbnail(bytes, format));
    let small = small.map_err(|_| damaged(format, "its parts contradict each other"))??;
    let mut small = DynamicImage::from(small);
    small.apply_orientation(metadata.orientation());
    let small = small.into_rgb8();
    let is_grey = small.pixels().all(|&image::Rgb([red, green, blue])| {
        red.abs_diff(green).max(green.abs_diff(blue)).max(red.abs_diff(blue)) <= GREY_SPREAD
    });
    let time = metadata.time(zone, &mut notes);
    let place = metadata.place().map_err(|why| notes.push(format!("no position: {why}"))).ok();
    let (width, height) = (small.width() as usize, small.height() as usize);
    let thumbnail = Rgb { width, height, pixels: small.into_raw() };
    Ok(Photo { thumbnail, time, place, is_grey, notes })
}

fn format_of(bytes: &[u8]) -> Result<ImageFormat, String> {
    if let Some(b"ftypheic" | b"ftypheix" | b"ftyphevc" | b"ftypmif1" | b"ftypmsf1") =
        bytes.get(4..12)
    {
        return Err("HEIC photos are not read: export it as JPEG. An iPhone takes JPEG with \
                    Settings > Camera > Formats > Most Compatible"
            .into());
    }
    match image::guess_format(bytes) {
        Ok(format @ (ImageFormat::Jpeg | ImageFormat::Png | ImageFormat::Tiff)) => Ok(format),
        Ok(other) => Err(format!("{} images are not read: export it as JPEG", name(other))),
        Err(_) if bytes.is_empty() => Err("the file is empty".into()),
        Err(_) => Err("this is not a JPEG, PNG or TIFF image, or its start is corrupt".into()),
    }
}

fn thumbnail(bytes: &[u8], format: ImageFormat) -> Result<RgbImage, String> {
    static LARGE: Mutex<()> = Mutex::new(());
    let unreadable = |error| match error {
        ImageError::Limits(_) => too_hungry(),
        ImageError::Unsupported(what) => {
            format!("this kind of {} is not read: {what}", name(format))
        }
        other => damaged(format, other.to_string().trim()),
    };
    let corrupt = |why: Box<dyn Error>| damaged(format, why.to_string().trim());
    let mut limits = Limits::no_limits();
    // A PNG's decoder spends this on text and profiles, which can be bombs too.
    limits.max_alloc = Some(if format == ImageFormat::Png { MODEST_MEMORY } else { MOST_MEMORY });
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    reader.limits(limits);
    let decoder = reader.into_decoder().map_err(unreadable)?;
    let (width, height) = decoder.dimensions();
    check_size(width, height)?;

    let pixels = u64::from(width) * u64::from(height);
    let working = match format {
        ImageFormat::Jpeg => jpeg::working_bytes(bytes).map_err(corrupt)?,
        ImageFormat::Tiff => pixels * u64::from(decoder.original_color_type().bits_per_pixel()) / 8,
        _ => 0,
    };
    let memory = decoder.total_bytes() + working + bytes.len() as u64;
    if memory > MOST_MEMORY {
        return Err(too_hungry());
    }
    let _turn = (memory > MODEST_MEMORY).then(|| LARGE.lock());
    shrink::thumbnail(&match format {
        ImageFormat::Jpeg => jpeg::decode(bytes).map_err(corrupt)?,
        _ => DynamicImage::from_decoder(decoder).map_err(unreadable)?,
    })
}

fn check_size(width: u32, height: u32) -> Result<(), String> {
    let problem = match u64::from(width) * u64::from(height) {
        0 => "which is empty".into(),
        _ if width.max(height) > LONGEST_SIDE => format!("over the limit of {LONGEST_SIDE} a side"),
        pixels if pixels > MOST_PIXELS => {
            format!("over the limit of {} megapixels", MOST_PIXELS / 1_000_000)
        }
        _ => return Ok(()),
    };
    Err(format!("the image is {width} × {height} pixels, {problem}"))
}

fn too_hungry() -> String {
    format!(
        "the image is too large: it would pass the limit of {} MiB of memory",
        MOST_MEMORY / MIB
    )
}

fn damaged(format: ImageFormat, why: &str) -> String {
    format!("the {} is corrupt or truncated: {why}", name(format))
}

fn name(format: ImageFormat) -> String {
    format!("{format:?}").to_uppercase()
}
