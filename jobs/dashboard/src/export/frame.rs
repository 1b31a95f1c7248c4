//! Where places fall on a drawing whose top is true north.

use geo::{Coord, Rect};

use crate::map::raster::{latitude, northing};

/// The length of a degree along the equator of WGS 84.
const DEGREE_M: f64 = 111_319.49;
/// The share of the width that a scale bar takes at most.
const LONGEST_BAR: f64 = 0.35;

/// A rectangle of Web Mercator, in a drawing's units, with y downwards.
pub struct Frame {
    pub width: f64,
    pub height: f64,
    west: f64,
    top: f64,
    /// Of longitude, in one unit.
    degrees: f64,
}

impl Frame {
    /// Fills the width or the greatest height with `bounds`, but for a margin all round and a strip
    /// at the foot for the scale bar and north arrow.
    pub fn around(bounds: Rect, [width, most_height]: [f64; 2], margin: f64, foot: f64) -> Frame {
        let (top, bottom) = (northing(bounds.max().y), northing(bounds.min().y));
        let spare = 2.0 * margin + foot;
        let across = bounds.width() / (width - 2.0 * margin);
        let degrees = across.max((top - bottom) / (most_height - spare)).max(1e-9);
        Frame {
            width,
            height: ((top - bottom) / degrees + spare).round(),
            west: bounds.center().x - degrees * width / 2.0,
            top: top + degrees * margin,
            degrees,
        }
    }

    pub fn place(&self, at: Coord) -> Coord {
        Coord {
            x: (at.x - self.west) / self.degrees,
            y: (self.top - northing(at.y)) / self.degrees,
        }
    }

    /// The longitudes and latitudes that it covers.
    pub fn bounds(&self) -> Rect {
        let south = latitude(self.top - self.degrees * self.height);
        Rect::new((self.west, south), (self.west + self.degrees * self.width, latitude(self.top)))
    }

    /// The length of a bar for a round distance, and its label.
    pub fn scale_bar(&self) -> (f64, String) {
        let unit_m = self.degrees * DEGREE_M * self.bounds().center().y.to_radians().cos();
        let most_m = LONGEST_BAR * self.width * unit_m;
        let power = 10f64.powf(most_m.log10().floor());
        let metres =
            [5.0, 2.0].into_iter().find(|step| step * power <= most_m).unwrap_or(1.0) * power;
        let label =
            if metres < 1000.0 { format!("{metres} m") } else { format!("{} km", metres / 1000.0) };
        (metres / unit_m, label)
    }
}
