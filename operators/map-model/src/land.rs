//! The cells of a field, gathered into few enough parts to simulate.

use std::collections::BTreeMap;

use soilflow_geostat::Point;
use soilflow_records::{LonLat, real};

use crate::{Cell, MapModel};

/// With this many squares for each sample, their own coarseness adds next to nothing to an interval.
const SQUARES_PER_SAMPLE: usize = 6;
const LEAST_SQUARES: usize = 64;
const MOST_SQUARES: usize = 12_000;
const METRES_PER_DEGREE: f64 = 111_195.0;
/// Cells with a chance between these are kept apart from the rest of their square, so that a small
/// hot spot is not averaged away.
const UNDECIDED: [f32; 2] = [0.1, 0.9];

/// Some mapped land. [`MapModel::land`] starts one, and [`MapModel::figures`] sums it up.
#[derive(Clone, Debug)]
pub struct Land {
    /// In longitude and latitude.
    squares_per_degree: [f64; 2],
    parts: BTreeMap<Key, Sums>,
    has_limit: bool,
}

/// A square's row and column, whether the cells are from spectra, and how they stand to the limit.
type Key = (u32, u32, bool, u8);

/// Over some cells: their count, longitudes, latitudes, estimates and chances.
type Sums = [f64; 5];

/// Cells that lie together and are alike, with their means.
#[derive(Clone, Copy)]
pub(crate) struct Part {
    pub cells: f64,
    pub point: Point,
    pub estimate: f64,
    /// Of being over the limit.
    pub chance: f64,
    pub is_from_spectrum: bool,
}

impl MapModel {
    /// A field without any cells yet, from the corners of its boundary and its area.
    pub fn land(&self, corners: &[LonLat], area_m2: f64) -> Land {
        let corners_m = corners.iter().filter_map(|&corner| Some(self.plane?.project(corner)));
        let [west, south, east, north] = bounds(corners_m);
        let within = |margin_m: f64| {
            let samples = self.surface.kriging.iter().flat_map(|own| own.kriging.points()).copied();
            samples.filter(move |[x, y]| {
                (west - margin_m..east + margin_m).contains(x)
                    && (south - margin_m..north + margin_m).contains(y)
            })
        };
        let [left, bottom, right, top] = bounds(within(self.reach_m));
        let reached_m2 = (right - left + 2.0 * self.reach_m) * (top - bottom + 2.0 * self.reach_m);
        let mapped_m2 = if self.uses_spectra() { area_m2 } else { area_m2.min(reached_m2) };
        let squares = (SQUARES_PER_SAMPLE * within(0.0).count()).clamp(LEAST_SQUARES, MOST_SQUARES);
        let per_degree = METRES_PER_DEGREE / (mapped_m2 / squares as f64).sqrt().max(0.1);
        let shortening = corners.first().map_or(1.0, |corner| corner.lat.0.to_radians().cos());
        let squares_per_degree = [per_degree * shortening, per_degree];
        Land { squares_per_degree, parts: BTreeMap::new(), has_limit: false }
    }

    pub(crate) fn parts(&self, land: &Land) -> Vec<Part> {
        let part = |(&(.., is_from_spectrum, _), sums): (&Key, &Sums)| {
            let [_, lon, lat, estimate, chance] = sums.map(|sum| sum / sums[0]);
            let point = self.plane?.project(LonLat { lon: real(lon), lat: real(lat) });
            Some(Part { cells: sums[0], point, estimate, chance, is_from_spectrum })
        };
        land.parts.iter().filter_map(part).collect()
    }
}

impl Land {
    /// Adds one cell. All must have the same size and the same limit.
    #[inline]
    pub fn add(&mut self, place: LonLat, cell: &Cell) {
        let (lon, lat, chance) = (place.lon.0, place.lat.0, cell.exceeds.unwrap_or(0.0));
        let [across, up] = self.squares_per_degree;
        let standing = u8::from(chance > UNDECIDED[0]) + u8::from(chance > UNDECIDED[1]);
        let (row, column) = (((lat + 90.0) * up) as u32, ((lon + 360.0) * across) as u32);
        self.has_limit |= cell.exceeds.is_some();
        let sums = [1.0, lon, lat, cell.estimate.into(), chance.into()];
        self.add_sums((row, column, cell.is_from_spectrum, standing), &sums);
    }

    /// Adds the cells that were gathered in another copy of the same empty land.
    pub fn merge(&mut self, other: &Land) {
        self.has_limit |= other.has_limit;
        other.parts.iter().for_each(|(key, sums)| self.add_sums(*key, sums));
    }

    pub(crate) fn has_limit(&self) -> bool {
        self.has_limit
    }

    #[inline]
    fn add_sums(&mut self, key: Key, more: &Sums) {
        self.parts
            .entry(key)
            .or_default()
            .iter_mut()
            .zip(more)
            .for_each(|(sum, more)| *sum += more);
    }
}

/// West, south, east and north.
fn bounds(points: impl Iterator<Item = Point>) -> [f64; 4] {
    let none = [f64::INFINITY, f64::INFINITY, f64::NEG_INFINITY, f64::NEG_INFINITY];
    points.fold(none, |[west, south, east, north], [x, y]| {
        [west.min(x), south.min(y), east.max(x), north.max(y)]
    })
}
