//! How much of a field each sample speaks for.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use geo::{
    Area, BooleanOps, BoundingRect, ChamberlainDuquetteArea, Intersects, LinesIter, MultiPolygon,
};
use rstar::PointDistance;
use soilflow_records::{LonLat, Place, Sample, Shared, Time, real};

use crate::spots::{Position, Spots, numbered, point, position, positions};

/// However much land is nearest to it, a place counts for no more than this share,
const MOST_SHARE: f64 = 0.1;
/// or, among few spots, than this many equal shares.
const MOST_EQUAL_SHARES: f64 = 1.5;
/// A place speaks for land up to this many times as far as the next spot. Otherwise a few at the edge
/// of a dense survey would stand for all that it left out.
const REACH_GAPS: f64 = 4.0;
/// What a spot speaks for beside a composite, which keeps the rest.
const SPOT_M2: f64 = 10_000.0;
const CELLS_PER_SAMPLE: usize = 20;
const LEAST_CELLS: usize = 2_500;
const MOST_CELLS: usize = 100_000;

/// The outline of the zone that each composite was mixed from, by the sample's time and place.
pub type ZoneOutlines = BTreeMap<(Option<Time>, Place), Shared<MultiPolygon>>;

static NO_ZONES: ZoneOutlines = BTreeMap::new();

/// The land of a field or a zone.
pub struct Land<'a> {
    outline: Option<&'a MultiPolygon>,
    zones: &'a ZoneOutlines,
    samples: usize,
    cells: OnceCell<Vec<Position>>,
}

impl<'a> Land<'a> {
    /// The land within an outline, for about so many samples. With no outline, all places count alike.
    pub fn new(outline: Option<&'a MultiPolygon>, samples: usize) -> Land<'a> {
        Land { outline, zones: &NO_ZONES, samples, cells: OnceCell::new() }
    }

    /// The same, with the zones that its composites were mixed from.
    pub fn with_zones(self, zones: &'a ZoneOutlines) -> Land<'a> {
        Land { zones, ..self }
    }

    /// The outline of a composite's zone, if that is known.
    pub(crate) fn zone_of(&self, sample: &Sample) -> Option<&'a MultiPolygon> {
        self.zones.get(&(sample.time, sample.place.clone())).map(|outline| &**outline)
    }

    /// The share of a sample's ground that lies in the zones of some composites.
    ///
    /// Where no outline is known, zones of one name count as the same ground, and any as the field's.
    pub(crate) fn share_in_zones(&self, sample: &Sample, composites: &[&Sample]) -> f64 {
        let mut zones: Vec<_> = composites.iter().filter_map(|it| self.zone_of(it)).collect();
        let ground = match &sample.place {
            Place::Point(place) => {
                let holds = |zone: &&MultiPolygon| zone.intersects(&place.point());
                return f64::from(zones.iter().any(holds));
            }
            Place::Field(_) => self.outline,
            Place::Zone { .. } => self.zone_of(sample),
        };
        let Some(ground) = ground.filter(|_| !zones.is_empty()) else {
            let own = zone_key(sample);
            return f64::from(composites.iter().any(|it| own.is_none() || own == zone_key(it)));
        };
        if zones.contains(&ground) {
            return 1.0;
        }
        let mut shared = 0.0;
        while let Some(zone) = zones.pop() {
            zones.retain(|other| *other != zone);
            shared += ground.intersection(zone).unsigned_area();
        }
        shared / ground.unsigned_area()
    }

    /// Each composite's share of what the composites speak for, which is by the area of its zone or
    /// field. Those of one place share it, and one whose area is not known has the mean.
    fn composite_shares(&self, samples: &[&Sample]) -> Vec<f64> {
        let composites = || samples.iter().filter(|sample| point(sample).is_none());
        let area = |sample: &Sample| match sample.place {
            Place::Zone { .. } => self.zone_of(sample).map(Area::unsigned_area),
            _ => self.outline.map(Area::unsigned_area),
        };
        let known: Vec<f64> = composites().filter_map(|sample| area(sample)).collect();
        let usual =
            if known.is_empty() { 1.0 } else { known.iter().sum::<f64>() / known.len() as f64 };
        let keys: Vec<_> = composites().map(|sample| zone_key(sample)).collect();
        let size = |sample: &&Sample| {
            if point(sample).is_some() {
                return 0.0;
            }
            let own = zone_key(sample);
            let replicates = keys.iter().filter(|key| **key == own).count();
            area(sample).unwrap_or(usual).max(f64::MIN_POSITIVE) / replicates as f64
        };
        let sizes: Vec<f64> = samples.iter().map(size).collect();
        let total: f64 = sizes.iter().sum();
        sizes.into_iter().map(|size| size / total).collect()
    }

    /// Evenly spread places, each of which stands for the same area.
    pub(crate) fn cells(&self) -> &[Position] {
        let count = (CELLS_PER_SAMPLE * self.samples).clamp(LEAST_CELLS, MOST_CELLS);
        self.cells.get_or_init(|| {
            self.outline.and_then(|outline| lattice(outline, count)).unwrap_or_default()
        })
    }

    /// Each sample's share of the land. They sum to 1.
    pub fn weights(&self, samples: &[&Sample]) -> Vec<f64> {
        let mut replicates: BTreeMap<Option<LonLat>, f64> = BTreeMap::new();
        for sample in samples {
            *replicates.entry(point(sample)).or_default() += 1.0;
        }
        let places: Vec<LonLat> = replicates.keys().copied().flatten().collect();
        let distinct = Spots::distinct(positions(samples));
        let spots = distinct.count() as f64;
        let of_points = if replicates.contains_key(&None) {
            let area_m2 =
                self.outline.map_or(0.0, |land| land.chamberlain_duquette_unsigned_area());
            (spots * (SPOT_M2 / area_m2).min(MOST_SHARE)).min(1.0 - MOST_SHARE)
        } else {
            1.0
        };
        let shares = capped(
            &self.nearest_cells(&places, &distinct),
            MOST_SHARE.max(MOST_EQUAL_SHARES / spots),
        );
        let weight = |(sample, of_composites): (&&Sample, f64)| match point(sample)
            .and_then(|place| places.binary_search(&place).ok())
        {
            Some(index) => of_points * shares[index] / replicates[&point(sample)],
            None => (1.0 - of_points) * of_composites,
        };
        samples.iter().zip(self.composite_shares(samples)).map(weight).collect()
    }

    /// The Thiessen polygon of each place, in cells. One too small to hold a cell has half of one.
    fn nearest_cells(&self, places: &[LonLat], spots: &Spots) -> Vec<f64> {
        let mut cells = vec![0.0; places.len()];
        if places.len() > 1 {
            let tree = numbered(places.iter().copied());
            let gap_m = |place: &LonLat| spots.gap_m(position(*place)).unwrap_or(f64::INFINITY);
            let reach_m: Vec<f64> = places.iter().map(|place| REACH_GAPS * gap_m(place)).collect();
            for cell in self.cells() {
                if let Some(nearest) = tree.nearest_neighbor(cell)
                    && nearest.geom().distance_2(cell).sqrt() <= reach_m[nearest.data]
                {
                    cells[nearest.data] += 1.0;
                }
            }
        }
        cells.into_iter().map(|count: f64| count.max(0.5)).collect()
    }
}

/// `None` unless it is a zone's composite.
pub(crate) fn zone_key(sample: &Sample) -> Option<String> {
    let Place::Zone { zone, .. } = &sample.place else { return None };
    Some(Place::zone_key(zone))
}

/// Shares in proportion to some sizes, with what is over `most` given to the others.
fn capped(sizes: &[f64], most: f64) -> Vec<f64> {
    let mut order: Vec<usize> = (0..sizes.len()).collect();
    order.sort_by(|a, b| sizes[*b].total_cmp(&sizes[*a]));
    let (mut share_left, mut size_left) = (1.0, sizes.iter().sum::<f64>());
    let mut shares = vec![0.0; sizes.len()];
    for index in order {
        shares[index] = most.min(share_left * sizes[index] / size_left);
        share_left -= shares[index];
        size_left -= sizes[index];
    }
    shares
}

/// The centres of about `count` square cells inside an outline, row by row.
fn lattice(outline: &MultiPolygon, count: usize) -> Option<Vec<Position>> {
    let bounds = outline.bounding_rect()?;
    let squeeze = bounds.center().y.to_radians().cos();
    let side = (outline.unsigned_area() * squeeze / count as f64).sqrt();
    // A sliver must not ask for endless rows.
    let step_lat = side.max(bounds.height().max(bounds.width()) / LEAST_CELLS as f64);
    let step_lon = step_lat / squeeze;
    let mut cells = Vec::new();
    for row in 0..(bounds.height() / step_lat).ceil() as usize {
        let lat = bounds.min().y + (row as f64 + 0.5) * step_lat;
        let crossed =
            outline.lines_iter().filter(|edge| (edge.start.y > lat) != (edge.end.y > lat));
        let mut columns: Vec<usize> = crossed
            .map(|edge| edge.start.x + (lat - edge.start.y) * edge.dx() / edge.dy())
            .map(|lon| ((lon - bounds.min().x) / step_lon).round() as usize)
            .collect();
        columns.sort_unstable();
        let inside = columns.chunks_exact(2).flat_map(|ends| ends[0]..ends[1]);
        cells.extend(inside.map(|column| {
            let lon = bounds.min().x + (column as f64 + 0.5) * step_lon;
            position(LonLat { lon: real(lon), lat: real(lat) })
        }));
    }
    Some(cells)
}
