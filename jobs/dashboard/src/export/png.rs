//! A picture as a PNG that stands by itself: with its title, legend, scale bar and north arrow.

use anyhow::Result;
use gdal::vector::ToGdal;
use geo::{Coord, MapCoords, MultiPolygon};
use image::{Pixel, Rgba, RgbaImage, imageops};
use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};

use super::frame::Frame;
use super::geotiff::burn;
use super::layer::{Picture, label_place};
use crate::map::raster::{encode_png, opaque};
use crate::map::scale::Colour;

const WIDTH: i64 = 1200;
const MARGIN: i64 = 30;
const LINE: i64 = 32;
const LETTER: i64 = get_raster_width(FontWeight::Regular, RasterHeight::Size24) as i64;
const INK: Colour = 0x1c2320;
const PAPER: Colour = 0xffffff;

struct Canvas(RgbaImage);

/// The colour of a pixel of land that has no value.
pub fn hatch(x: i64, y: i64) -> Colour {
    if (x + y) % 9 == 0 { 0x999999 } else { PAPER }
}

impl Canvas {
    fn blend(&mut self, x: i64, y: i64, colour: Rgba<u8>) {
        if let (Ok(x), Ok(y)) = (x.try_into(), y.try_into())
            && let Some(pixel) = self.0.get_pixel_mut_checked(x, y)
        {
            pixel.blend(&colour);
        }
    }

    fn fill(&mut self, [left, top, width, height]: [i64; 4], colour: impl Fn(i64, i64) -> Colour) {
        for y in top..top + height {
            (left..left + width).for_each(|x| self.blend(x, y, opaque(colour(x, y))));
        }
    }

    /// A letter that the font lacks is written as `?`.
    fn write(&mut self, left: i64, top: i64, text: &str) {
        let glyph = |letter| get_raster(letter, FontWeight::Regular, RasterHeight::Size24);
        for (index, letter) in (0..).zip(text.chars().map(plain)) {
            let Some(glyph) = glyph(letter).or_else(|| glyph('?')) else { continue };
            for (at, &cover) in (0..).zip(glyph.raster().iter().copied().flatten()) {
                let Rgba([red, green, blue, _]) = opaque(INK);
                self.blend(
                    left + index * LETTER + at % LETTER,
                    top + at / LETTER,
                    Rgba([red, green, blue, cover]),
                );
            }
        }
    }

    /// Writes from the left margin, on as many lines as it takes. Returns the top of the next.
    fn paragraph(&mut self, mut top: i64, text: &str) -> i64 {
        let mut left = MARGIN;
        for word in text.split(' ') {
            let width = word.chars().count() as i64 * LETTER;
            if left > MARGIN && left + width > WIDTH - MARGIN {
                (left, top) = (MARGIN, top + LINE);
            }
            self.write(left, top, word);
            left += width + LETTER;
        }
        top + LINE
    }
}

/// The font has Latin letters only.
fn plain(letter: char) -> char {
    match letter {
        '\u{a0}' => ' ',
        '–' => '-',
        '’' => '\'',
        '₀'..='₉' => char::from_digit(letter as u32 - '₀' as u32, 10).unwrap_or(letter),
        _ => letter,
    }
}

pub fn draw(picture: &Picture, subtitle: &str) -> Result<Vec<u8>> {
    let map = map(picture)?;
    let room = map.height() + (picture.key.len() as u32 + 24) * LINE as u32;
    let mut sheet = Canvas(RgbaImage::from_pixel(WIDTH as u32, room, opaque(PAPER)));
    let mut top = sheet.paragraph(MARGIN, &format!("{} · {subtitle}", picture.title));
    imageops::replace(&mut sheet.0, &map, 0, top);
    top += i64::from(map.height());

    let mut left = MARGIN;
    let key = picture.key.iter().map(|(colour, name)| (Some(*colour), &**name));
    for (colour, name) in key.chain([(None, picture.lacking)]) {
        let width = LINE + name.chars().count() as i64 * LETTER;
        if left > MARGIN && left + width > WIDTH - MARGIN {
            (left, top) = (MARGIN, top + LINE);
        }
        sheet.fill([left, top, 24, 24], |_, _| INK);
        sheet.fill([left + 1, top + 1, 22, 22], |x, y| colour.unwrap_or(hatch(x, y)));
        sheet.write(left + LINE, top, name);
        left += width + MARGIN;
    }
    top += LINE + 10;
    if !picture.note.is_empty() {
        top = sheet.paragraph(top, &picture.note);
    }
    let used = imageops::crop_imm(&sheet.0, 0, 0, WIDTH as u32, (top + MARGIN / 2) as u32);
    encode_png(&used.to_image())
}

fn map(picture: &Picture) -> Result<RgbaImage> {
    let frame = Frame::around(picture.bounds, [WIDTH as f64; 2], MARGIN as f64, 50.0);
    let mut map = Canvas(picture.cells(&frame, 1.0)?);
    let (width, height) = (map.0.width() as usize, map.0.height() as usize);

    // Each pixel is numbered by the field that it lies in, and by its patch. The rest is 0.
    let number = |lands: Vec<&MultiPolygon>| {
        let upwards = |at| Coord { y: frame.height - frame.place(at).y, ..frame.place(at) };
        let shapes = (1..)
            .zip(lands)
            .map(|(index, land)| Ok((land.map_coords(upwards).to_gdal()?, f64::from(index))));
        burn(
            (width, height),
            [0.0, 1.0, 0.0, frame.height, 0.0, -1.0],
            shapes.collect::<Result<_>>()?,
            0.0,
        )
    };
    let fields = number(picture.fields.iter().map(|field| &field.outline).collect())?;
    let patches = number(picture.patches.iter().map(|patch| &patch.outline).collect())?;
    for (at, (x, y, pixel)) in map.0.enumerate_pixels_mut().enumerate() {
        let is_edge = |numbers: &[f32]| {
            let around = [at + 1, at + width, at.wrapping_sub(1), at.wrapping_sub(width)];
            around
                .iter()
                .any(|&other| numbers.get(other).is_some_and(|other| *other != numbers[at]))
        };
        let patch =
            (patches[at] as usize).checked_sub(1).and_then(|index| picture.patches[index].value);
        let is_field = fields[at] > 0.0;
        *pixel = match patch {
            _ if is_edge(&fields) => opaque(INK),
            _ if pixel[3] > 0 && (is_field || picture.fields.is_empty()) => *pixel,
            _ if !is_field || is_edge(&patches) => opaque(PAPER),
            Some((_, colour)) => opaque(colour),
            None => opaque(hatch(x.into(), y.into())),
        };
    }

    for patch in
        picture.patches.iter().filter(|patch| picture.fields.len() == 1 && !patch.label.is_empty())
    {
        let Some(at) = label_place(&patch.outline).map(|at| frame.place(at)) else { continue };
        let length = patch.label.len() as i64 * LETTER;
        let (left, top) = (at.x as i64 - length / 2, at.y as i64 - 12);
        map.fill([left - 4, top, length + 8, 24], |_, _| PAPER);
        map.write(left, top, &patch.label);
    }
    let ((bar, distance), foot) = (frame.scale_bar(), height as i64 - MARGIN);
    map.fill([MARGIN, foot - 6, bar.round() as i64, 6], |_, _| INK);
    map.write(MARGIN + bar as i64 + LETTER, foot - 16, &distance);
    for row in 0..30 {
        map.fill([WIDTH - MARGIN - 10 - row / 3, foot - 28 + row, 1 + row / 3 * 2, 1], |_, _| INK);
    }
    map.write(WIDTH - MARGIN - 40, foot - 16, "N");
    Ok(map.0)
}
