//! Polygons in metres: what lies inside one, and how far from its edge.

use geo::{LinesIter, Polygon};
use rstar::primitives::Line;
use rstar::{AABB, PointDistance, RTree};
use soilflow_records::{LonLat, real};

use crate::Point;

/// Of a degree of latitude, on a sphere of the Earth's mean radius.
const DEGREE_M: f64 = 111_195.0;

/// Degrees scaled to metres at one place. Over a farm, distances are right to 1%.
#[derive(Clone, Copy)]
pub(crate) struct Plane {
    origin: LonLat,
    east_degree_m: f64,
}

impl Plane {
    pub fn at(origin: LonLat) -> Plane {
        Plane { origin, east_degree_m: DEGREE_M * origin.lat.0.to_radians().cos() }
    }

    pub fn project(&self, place: geo::Point) -> Point {
        // The short way round, for a field that is cut at the antimeridian.
        let east = place.x() - self.origin.lon.0;
        let east = east - 360.0 * (east / 360.0).round();
        [east * self.east_degree_m, (place.y() - self.origin.lat.0) * DEGREE_M]
    }

    pub fn place(&self, [east, north]: Point) -> LonLat {
        let lon = self.origin.lon.0 + east / self.east_degree_m;
        let lon = lon - 360.0 * (lon / 360.0).round();
        LonLat { lon: real(lon), lat: real(self.origin.lat.0 + north / DEGREE_M) }
    }
}

/// The rings of some polygons, holes too.
pub(crate) struct Outline(RTree<Line<Point>>);

impl Outline {
    pub fn new<'a>(plane: &Plane, polygons: impl IntoIterator<Item = &'a Polygon>) -> Outline {
        let lines = polygons.into_iter().flat_map(|polygon| polygon.lines_iter());
        let lines =
            lines.map(|line| [line.start_point(), line.end_point()].map(|at| plane.project(at)));
        let lines = lines.filter(|[from, to]| from != to).map(|[from, to]| Line::new(from, to));
        Outline(RTree::bulk_load(lines.collect()))
    }

    pub fn length_m(&self) -> f64 {
        self.0.iter().map(|line| line.length_2().sqrt()).sum()
    }

    /// The distance to the nearest ring.
    pub fn clearance_m(&self, point: Point) -> f64 {
        self.0.nearest_neighbor(&point).map_or(0.0, |line| line.distance_2(&point).sqrt())
    }

    /// Where the rings cross a line from west to east, in order. Between each two is inside.
    fn crossings(&self, north: f64) -> Vec<f64> {
        let row = AABB::from_corners([f64::MIN, north], [f64::MAX, north]);
        let crossing = |Line { from, to }: &Line<Point>| {
            ((from[1] > north) != (to[1] > north))
                .then(|| from[0] + (to[0] - from[0]) * (north - from[1]) / (to[1] - from[1]))
        };
        let mut crossings: Vec<_> =
            self.0.locate_in_envelope_intersecting(&row).filter_map(crossing).collect();
        crossings.sort_by(f64::total_cmp);
        crossings
    }

    pub fn contains(&self, [east, north]: Point) -> bool {
        self.crossings(north).partition_point(|crossing| *crossing < east) % 2 == 1
    }

    /// The points inside of a square grid.
    pub fn grid(&self, step_m: f64) -> Vec<Point> {
        let steps = |from: f64, to: f64| {
            ((from / step_m).ceil() as i64..=(to / step_m).floor() as i64)
                .map(move |step| step as f64 * step_m)
        };
        let bounds = self.0.root().envelope();
        let mut points = Vec::new();
        for north in steps(bounds.lower()[1], bounds.upper()[1]) {
            for inside in self.crossings(north).chunks_exact(2) {
                points.extend(steps(inside[0], inside[1]).map(|east| [east, north]));
            }
        }
        points
    }
}
