//! How the difference between two samples grows with their distance.

use std::fmt;

use serde::{Deserialize, Serialize};
use soilflow_numeric::exp;

use crate::Point;

/// How many correlations are computed at once: two vectors of AVX2.
pub(crate) const LANES: usize = 8;
/// No correlation is left this many ranges apart. Far smaller ones would be slow, subnormal numbers.
const FURTHEST_RANGES: f64 = 30.0;

/// The form of a variogram. At its range, each has lost 95% of its correlation or more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shape {
    /// Rough fields: exp(−3h), with h in ranges.
    Exponential,
    /// Patches of one size: 1 − 1.5h + 0.5h³ up to the range.
    Spherical,
    /// Smooth fields, such as a plume: (1 + 4.75h) exp(−4.75h), Matérn's with ν = 3/2.
    Matern,
}

/// A variogram with a nugget and geometric anisotropy.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variogram {
    /// Its form.
    pub shape: Shape,
    /// The variance of a sample, nugget included.
    pub sill: f64,
    /// The share of the sill that even the closest samples do not have in common.
    pub nugget_share: f64,
    /// The range in the direction where it is longest.
    pub range_m: f64,
    /// That direction, anticlockwise from east.
    pub direction_rad: f64,
    /// The longest range over the shortest; 1 if direction does not matter.
    pub anisotropy: f64,
}

impl Variogram {
    /// The geometric mean of the range over all directions.
    pub fn mean_range_m(&self) -> f64 {
        self.range_m / self.anisotropy.sqrt()
    }

    /// The map to coordinates in which the range is 1 in every direction.
    pub(crate) fn stretch(&self) -> Stretch {
        let (sin, cos) = self.direction_rad.sin_cos();
        let (along, across) = (1.0 / self.range_m, self.anisotropy / self.range_m);
        Stretch([[cos * along, sin * along], [-sin * across, cos * across]])
    }

    /// Turns squared distances between samples, in ranges, into their correlations.
    #[inline(always)]
    pub(crate) fn correlate(&self, values: &mut [f64]) {
        let shared = 1.0 - self.nugget_share;
        match self.shape {
            Shape::Exponential => by_distance(values, FURTHEST_RANGES, |h| shared * exp(-3.0 * h)),
            Shape::Spherical => {
                by_distance(values, 1.0, |h| shared * (1.0 - h * (1.5 - 0.5 * h * h)));
            }
            Shape::Matern => {
                by_distance(values, FURTHEST_RANGES, |h| shared * (1.0 + 4.75 * h) * exp(-4.75 * h))
            }
        }
    }
}

#[inline(always)]
fn by_distance(squared: &mut [f64], furthest: f64, correlation: impl Fn(f64) -> f64) {
    for value in squared {
        let distance = value.sqrt();
        *value = correlation(if distance < furthest { distance } else { furthest });
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Stretch([Point; 2]);

impl Stretch {
    pub fn apply(&self, [east, north]: Point) -> Point {
        self.0.map(|row| row[0] * east + row[1] * north)
    }
}

impl fmt::Display for Variogram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shape = match self.shape {
            Shape::Exponential => "exponential",
            Shape::Spherical => "spherical",
            Shape::Matern => "Matérn",
        };
        let (nugget, range_m) = (100.0 * self.nugget_share, self.range_m);
        write!(f, "{shape} variogram, nugget {nugget:.0}%, range {range_m:.0} m")?;
        if self.anisotropy > 1.0 {
            let bearing = (90.0 - self.direction_rad.to_degrees()).rem_euclid(180.0);
            write!(f, " on bearing {bearing:.0}° and {:.0} m across", range_m / self.anisotropy)?;
        }
        Ok(())
    }
}
