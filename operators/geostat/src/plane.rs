//! Metric coordinates for places given in degrees.

use serde::{Deserialize, Serialize};
use soilflow_records::LonLat;

const EARTH_RADIUS_M: f64 = 6_371_008.8;

/// Metres east and north of some origin.
pub type Point = [f64; 2];

/// The straight distance between two points.
pub fn distance_m(a: Point, b: Point) -> f64 {
    squared_distance(a, b).sqrt()
}

pub(crate) fn squared_distance(a: Point, b: Point) -> f64 {
    (a[0] - b[0]) * (a[0] - b[0]) + (a[1] - b[1]) * (a[1] - b[1])
}

/// A stereographic projection of the sphere (Snyder 1987, equations 21-2 to 21-4). Within 500 km
/// of its centre, distances are right to 1%. It works across the antimeridian and at the poles.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plane {
    lon_rad: f64,
    sin_lat: f64,
    cos_lat: f64,
}

impl Plane {
    /// Centred on the median place, which a stray one does not move.
    pub fn around(places: &[LonLat]) -> Plane {
        let median = |mut degrees: Vec<f64>| {
            degrees.sort_by(f64::total_cmp);
            degrees.get(degrees.len() / 2).map_or(0.0, |degrees| degrees.to_radians())
        };
        let (sin_lat, cos_lat) = median(places.iter().map(|place| place.lat.0).collect()).sin_cos();
        Plane {
            lon_rad: median(places.iter().map(|place| place.lon.0).collect()),
            sin_lat,
            cos_lat,
        }
    }

    /// Where a place lies on the plane.
    pub fn project(&self, place: LonLat) -> Point {
        let (sin_lat, cos_lat) = place.lat.0.to_radians().sin_cos();
        let (sin_lon, cos_lon) = (place.lon.0.to_radians() - self.lon_rad).sin_cos();
        let nearness = 1.0 + self.sin_lat * sin_lat + self.cos_lat * cos_lat * cos_lon;
        let scale_m = 2.0 * EARTH_RADIUS_M / nearness.max(f64::EPSILON.powi(2));
        let north = self.cos_lat * sin_lat - self.sin_lat * cos_lat * cos_lon;
        [scale_m * cos_lat * sin_lon, scale_m * north]
    }
}
