//! How samples lie beside each other.

use rstar::RTree;
use rstar::primitives::GeomWithData;
use soilflow_records::{LonLat, Sample};

/// Samples this near each other are of one spot.
pub(crate) const SAME_SPOT_M: f64 = 30.0;
const EARTH_RADIUS_M: f64 = 6_371_008.8;

/// A place in metres from the earth's centre, so that short distances are straight lines.
pub(crate) type Position = [f64; 3];

pub(crate) fn position(place: LonLat) -> Position {
    let (lon, lat) = (place.lon.0.to_radians(), place.lat.0.to_radians());
    [lat.cos() * lon.cos(), lat.cos() * lon.sin(), lat.sin()].map(|part| part * EARTH_RADIUS_M)
}

/// `None` for a composite, which is mixed from all over its field or zone.
pub(crate) fn point(sample: &Sample) -> Option<LonLat> {
    sample.place.point()
}

pub(crate) fn positions(samples: &[&Sample]) -> Vec<Position> {
    samples.iter().filter_map(|sample| point(sample)).map(position).collect()
}

/// Finds the index of the nearest of some places.
pub(crate) fn numbered(
    places: impl IntoIterator<Item = LonLat>,
) -> RTree<GeomWithData<Position, usize>> {
    let entry = |(index, place)| GeomWithData::new(position(place), index);
    RTree::bulk_load(places.into_iter().enumerate().map(entry).collect())
}

/// Some places, ready for look-ups.
pub(crate) struct Spots(RTree<Position>);

impl Spots {
    pub fn all(places: Vec<Position>) -> Spots {
        Spots(RTree::bulk_load(places))
    }

    /// One of the places for each spot, so that a cluster counts once.
    pub fn distinct(places: impl IntoIterator<Item = Position>) -> Spots {
        let mut spots = Spots(RTree::new());
        for place in places {
            if !spots.reach(place, SAME_SPOT_M) {
                spots.0.insert(place);
            }
        }
        spots
    }

    pub fn count(&self) -> usize {
        self.0.size()
    }

    pub fn iter(&self) -> impl Iterator<Item = Position> {
        self.0.iter().copied()
    }

    /// Whether one of them is within some distance of a place.
    pub fn reach(&self, place: Position, distance_m: f64) -> bool {
        self.0.locate_within_distance(place, distance_m * distance_m).next().is_some()
    }

    /// The distance from a place to the next spot after its own.
    pub fn gap_m(&self, place: Position) -> Option<f64> {
        let (_, squared) = self.0.nearest_neighbor_iter_with_distance_2(&place).nth(1)?;
        Some(squared.sqrt())
    }

    /// The distance within which three in four of them have a neighbour.
    pub fn spacing_m(&self) -> f64 {
        let mut gaps: Vec<f64> = self.iter().filter_map(|spot| self.gap_m(spot)).collect();
        gaps.sort_by(f64::total_cmp);
        gaps.get(gaps.len() * 3 / 4).copied().unwrap_or(0.0)
    }
}
