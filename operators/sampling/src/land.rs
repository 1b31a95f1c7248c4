//! A field's ground as cells, and which of it is far enough from the edge.

use geo::{Area, MapCoords, MultiPolygon, Polygon};
use rstar::RTree;
use rstar::primitives::GeomWithData;
use soilflow_records::{LonLat, real};

use crate::Point;
use crate::outline::{Outline, Plane};

/// About so many cells stand for a field, and up to [`MOST_CELLS`] for a narrow part of one.
const CELLS: f64 = 8_000.0;
const MOST_CELLS: f64 = 30_000.0;
/// Where a field is too narrow for the full margin, places keep this share of the most it allows.
const MIDDLE: f64 = 0.7;
/// A place is in a narrow stretch if there is no wider one within so many margins.
const REACH: f64 = 3.0;
/// A stretch that allows less than this share of the margin is a track, unless all are so narrow.
const LEAST_SHARE: f64 = 1.0 / 3.0;
/// Places are written to a tenth of this, and must not round to outside.
const LEAST_MARGIN_M: f64 = 1.0;

/// A square of ground.
#[derive(Clone, Copy)]
pub(crate) struct Cell {
    pub centre: Point,
    pub area_m2: f64,
    /// Whether a sample may be taken at its centre.
    pub is_allowed: bool,
}

/// One polygon of a field.
struct Part {
    outline: Outline,
    cell_m2: f64,
    /// The cells' centres, each with its distance from the edge.
    clearances: RTree<GeomWithData<Point, f64>>,
}

impl Part {
    fn new(plane: &Plane, polygon: &Polygon, area_m2: f64, field_step_m: f64) -> Part {
        let outline = Outline::new(plane, [polygon]);
        // A strip's area over its perimeter is half its width.
        let across_m = area_m2 / outline.length_m() / 2.0;
        let step_m = field_step_m.min(across_m).max((area_m2 / MOST_CELLS).sqrt());
        let cell = |centre| GeomWithData::new(centre, outline.clearance_m(centre));
        let clearances = RTree::bulk_load(outline.grid(step_m).into_iter().map(cell).collect());
        Part { outline, cell_m2: step_m * step_m, clearances }
    }
}

/// A field, with its zones.
pub struct Land {
    pub(crate) plane: Plane,
    pub(crate) cells: Vec<Cell>,
    pub(crate) zones: Vec<(i64, Outline)>,
    pub(crate) margin_m: f64,
    parts: Vec<Part>,
    /// No place is nearer to the edge than this, however narrow its stretch.
    least_m: f64,
}

impl Land {
    /// `boundary` is in WGS 84 degrees. Places keep `margin_m` from its rings where there is room.
    pub fn new(boundary: &MultiPolygon, margin_m: f64) -> Land {
        let corner = boundary.iter().find_map(|polygon| polygon.exterior().0.first().copied());
        let corner = corner.unwrap_or_default();
        let plane = Plane::at(LonLat { lon: real(corner.x), lat: real(corner.y) });
        let area_m2 = |polygon: &Polygon| {
            polygon.map_coords(|at| geo::Coord::from(plane.project(at.into()))).unsigned_area()
        };
        let step_m = (boundary.iter().map(area_m2).sum::<f64>() / CELLS).sqrt();
        let parts: Vec<_> = boundary
            .iter()
            .filter(|polygon| area_m2(polygon) >= LEAST_MARGIN_M.powi(2))
            .map(|polygon| Part::new(&plane, polygon, area_m2(polygon), step_m))
            .collect();
        let clearances = parts.iter().flat_map(|part| part.clearances.iter());
        let widest_m = clearances.map(|cell| cell.data).fold(0.0, f64::max);
        let least_m = (LEAST_SHARE * margin_m).min(MIDDLE * widest_m).max(LEAST_MARGIN_M);
        let mut land =
            Land { plane, cells: Vec::new(), zones: Vec::new(), margin_m, parts, least_m };
        let mut cells = Vec::new();
        for part in &land.parts {
            cells.extend(part.clearances.iter().map(|cell| Cell {
                centre: *cell.geom(),
                area_m2: part.cell_m2,
                is_allowed: land.is_off_the_edge(part, *cell.geom(), cell.data),
            }));
        }
        land.cells = cells;
        land
    }

    /// Adds a zone, which then gets its share of the places.
    pub fn add_zone(&mut self, zone: i64, outline: &MultiPolygon) {
        self.zones.push((zone, Outline::new(&self.plane, outline.iter())));
    }

    /// Its area, as its cells give it.
    pub fn area_m2(&self) -> f64 {
        self.cells.iter().map(|cell| cell.area_m2).sum()
    }

    /// Whether it has room for a sample.
    pub fn has_room(&self) -> bool {
        self.cells.iter().any(|cell| cell.is_allowed)
    }

    /// Whether a place is inside, and off the edge.
    pub fn allows(&self, place: LonLat) -> bool {
        self.allows_point(self.plane.project(place.point()))
    }

    /// The zone that a place is in.
    pub fn zone_of(&self, place: LonLat) -> Option<i64> {
        self.zone_at(self.plane.project(place.point()))
    }

    pub(crate) fn zone_at(&self, point: Point) -> Option<i64> {
        self.zones.iter().find(|(_, outline)| outline.contains(point)).map(|(zone, _)| *zone)
    }

    pub(crate) fn allows_point(&self, point: Point) -> bool {
        self.parts.iter().any(|part| {
            part.outline.contains(point)
                && self.is_off_the_edge(part, point, part.outline.clearance_m(point))
        })
    }

    fn is_off_the_edge(&self, part: &Part, point: Point, clearance_m: f64) -> bool {
        let is_in_the_middle = || {
            let mut near =
                part.clearances.locate_within_distance(point, (REACH * self.margin_m).powi(2));
            near.all(|cell| MIDDLE * cell.data <= clearance_m)
        };
        clearance_m >= self.least_m && (clearance_m >= self.margin_m || is_in_the_middle())
    }
}
