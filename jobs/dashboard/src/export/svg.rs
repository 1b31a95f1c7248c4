//! A picture as a figure of a report.

use std::fmt::Write;

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use geo::{Coord, MultiPolygon};
use maud::{Markup, html};

use super::frame::Frame;
use super::layer::{Picture, label_place};
use super::png::hatch;
use crate::map::raster::{encode_png, opaque};
use crate::map::scale::{css, swatches};

/// About 250 dots to the inch, as the report prints a map.
const PIXELS_PER_UNIT: f64 = 2.0;
const MARGIN: f64 = 6.0;
const FOOT: f64 = 18.0;
/// About the size of a label's letter.
const LETTER: Coord = Coord { x: 8.0, y: 12.0 };

/// What the figures of a document refer to. It goes in once.
pub fn definitions() -> Markup {
    html! {
        svg.definitions aria-hidden="true" {
            pattern #hatch width="5" height="5" patternUnits="userSpaceOnUse" {
                rect width="5" height="5" fill="#fff" {}
                path d="M0 5L5 0" stroke="#999" stroke-width="0.6" {}
            }
        }
    }
}

fn path(frame: &Frame, land: &MultiPolygon) -> String {
    let mut path = String::new();
    for ring in land.iter().flat_map(|part| [part.exterior()].into_iter().chain(part.interiors())) {
        path.push('M');
        for Coord { x, y } in ring.coords().map(|at| frame.place(*at)) {
            let _ = write!(path, "{x:.1} {y:.1} ");
        }
        path.push('Z');
    }
    path
}

/// A PNG that is opaque throughout, since some PDF readers draw transparent pixels black.
fn cells(picture: &Picture, frame: &Frame) -> Result<Vec<u8>> {
    let mut image = picture.cells(frame, PIXELS_PER_UNIT)?;
    for (x, y, pixel) in image.enumerate_pixels_mut().filter(|(.., pixel)| pixel[3] == 0) {
        *pixel = opaque(hatch(x.into(), y.into()));
    }
    encode_png(&image)
}

/// Where the patches' labels go. One that would touch an earlier one is left out.
fn labels<'a>(picture: &'a Picture, frame: &Frame) -> Vec<(Coord, &'a str)> {
    let mut labels: Vec<(Coord, &str)> = Vec::new();
    for patch in picture.patches.iter().filter(|patch| !patch.label.is_empty()) {
        let Some(at) = label_place(&patch.outline).map(|at| frame.place(at)) else { continue };
        let touches = |(other, text): &(Coord, &str)| {
            let reach = LETTER.x * (text.len() + patch.label.len() + 1) as f64 / 2.0;
            (at.x - other.x).abs() < reach && (at.y - other.y).abs() < LETTER.y
        };
        if !labels.iter().any(touches) {
            labels.push((at, &patch.label));
        }
    }
    labels
}

/// With a dot at each of `samples`.  Its text is 10 of `size`'s units high.
pub fn figure(picture: &Picture, size: [f64; 2], samples: &[Coord]) -> Result<Markup> {
    let frame = Frame::around(picture.bounds, size, MARGIN, FOOT);
    let fields = String::from_iter(picture.fields.iter().map(|field| path(&frame, &field.outline)));
    let cells = match &*picture.rasters {
        [] => None,
        _ => Some(BASE64_STANDARD.encode(cells(picture, &frame)?)),
    };
    let (bar, distance) = frame.scale_bar();
    let (right, foot) = (frame.width - MARGIN, frame.height - 6.0);
    let rounded = |at: Coord| [at.x, at.y].map(|along| format!("{along:.1}"));
    let labels = labels(picture, &frame);
    Ok(html! {
        figure.map {
            figcaption { (picture.title) }
            svg viewBox={ "0 0 " (frame.width) " " (frame.height) } role="img" aria-label=(picture.title) {
                path.hatched[!picture.lacking.is_empty()].ground d=(fields) {}
                @if let Some(cells) = cells {
                    image width=(frame.width) height=(frame.height) href={ "data:image/png;base64," (cells) } {}
                    // The neighbours' cells are covered up.
                    path.mask d={ "M-1-1H" (frame.width + 1.0) "V" (frame.height + 1.0) "H-1Z" (fields) } {}
                }
                @for patch in &picture.patches {
                    path.patch.hatched[patch.value.is_none()] fill=[patch.value.map(|(_, colour)| css(colour))] d=(path(&frame, &patch.outline)) {}
                }
                path.boundary d=(fields) {}
                @for [x, y] in samples.iter().map(|at| rounded(frame.place(*at))) { circle cx=(x) cy=(y) r="2" {} }
                @for (at, label) in labels { @let [x, y] = rounded(at); text.label x=(x) y=(y) { (label) } }
                path.scale d=(format!("M{MARGIN} {}v4h{bar:.1}v-4", foot - 4.0)) {}
                text x=(format!("{:.1}", MARGIN + bar + 4.0)) y=(foot) { (distance) }
                path.north d=(format!("M{} {}l5 16-5-4-5 4z", right - 5.0, foot - 15.0)) {}
                text x=(right - 20.0) y=(foot) { "N" }
            }
            div.key {
                (swatches(picture.key.iter().cloned()))
                ul.swatches {
                    @if !picture.lacking.is_empty() { li { svg width="14" height="14" { rect.hatched width="14" height="14" {} } (picture.lacking) } }
                    @if !samples.is_empty() { li { svg width="14" height="14" viewBox="0 0 10 10" { circle cx="5" cy="5" r="2.5" {} } "Sample" } }
                }
            }
        }
    })
}
