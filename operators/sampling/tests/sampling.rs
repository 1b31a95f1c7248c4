//! Plans for fields of awkward shapes, judged with `geo`'s own geometry.

#![allow(clippy::unwrap_used)]

use geo::{Contains, Distance, Euclidean, MapCoords, MultiPolygon, Point, Polygon, coord};
use soilflow_records::{LonLat, real};
use soilflow_sampling::{Land, Site, spread, walking_order};

const MARGIN_M: f64 = 15.0;
/// At 60° north, a degree of longitude is half as long as one of latitude.
const DEGREE_M: f64 = 111_195.0;

fn polygon(rings: &[&[(f64, f64)]]) -> Polygon {
    let holes = rings[1..].iter().map(|ring| ring.to_vec().into());
    Polygon::new(rings[0].to_vec().into(), holes.collect())
}

fn rectangle(west: f64, south: f64, east: f64, north: f64) -> [(f64, f64); 4] {
    [(west, south), (east, south), (east, north), (west, north)]
}

fn in_degrees(metres: &MultiPolygon) -> MultiPolygon {
    metres.map_coords(|at| coord! { x: 10.0 + 2.0 * at.x / DEGREE_M, y: 60.0 + at.y / DEGREE_M })
}

fn in_metres(place: LonLat) -> Point {
    Point::new((place.lon.0 - 10.0) * DEGREE_M / 2.0, (place.lat.0 - 60.0) * DEGREE_M)
}

fn plan(field: &MultiPolygon, count: usize) -> Vec<Point> {
    let sites = spread(&[Land::new(&in_degrees(field), MARGIN_M)], count);
    assert_eq!(sites.len(), count);
    sites.iter().map(|site| in_metres(site.place)).collect()
}

fn clearance_m(field: &MultiPolygon, point: &Point) -> f64 {
    assert!(field.contains(point), "{point:?} is outside");
    let rings = field.iter().flat_map(|part| part.interiors().iter().chain([part.exterior()]));
    rings.map(|ring| Euclidean.distance(point, ring)).fold(f64::INFINITY, f64::min)
}

fn nearest_m(points: &[Point], to: Point) -> f64 {
    let others = points.iter().filter(|point| **point != to);
    others.map(|point| Euclidean.distance(*point, to)).fold(f64::INFINITY, f64::min)
}

#[test]
fn a_square_is_covered_nearly_as_by_a_grid_and_a_tenth_of_the_places_are_close_to_another() {
    let field = polygon(&[&rectangle(0.0, 0.0, 600.0, 600.0)]).into();
    let points = plan(&field, 40);
    let cells = (0..3600).map(|n| Point::new(f64::from(n % 60), f64::from(n / 60)) * 10.0);
    let squares = cells.map(|cell| nearest_m(&points, cell + Point::new(5.0, 5.0)).powi(2));
    // A square grid of 36 places 100 m apart gives 100²/6, and 36 random ones about twice that.
    let mean_m2 = squares.sum::<f64>() / 3600.0;
    assert!(mean_m2 < 1.05 * 100.0_f64.powi(2) / 6.0, "{mean_m2}");
    let gaps: Vec<_> = points.iter().map(|point| nearest_m(&points, *point)).collect();
    assert_eq!(gaps.iter().filter(|gap| (9.0..11.0).contains(*gap)).count(), 8, "{gaps:?}");
    assert_eq!(gaps.iter().filter(|gap| **gap > 60.0).count(), 32, "{gaps:?}");
}

#[test]
fn places_keep_off_edges_and_holes_and_reach_every_part() {
    let with_pond = [&rectangle(0.0, 0.0, 300.0, 300.0)[..], &rectangle(80.0, 80.0, 220.0, 220.0)];
    let tip = [(500.0, 0.0), (800.0, 0.0), (500.0, 200.0)];
    let field = MultiPolygon::new(vec![polygon(&with_pond), polygon(&[&tip])]);
    for count in [1, 2, 7, 20, 300] {
        let points = plan(&field, count);
        assert!(points.iter().all(|point| clearance_m(&field, point) > MARGIN_M - 0.1), "{count}");
        // The triangle has 30% of the area.
        let share = points.iter().filter(|point| point.x() > 400.0).count() as f64 / count as f64;
        assert!(count < 20 || (0.2..=0.4).contains(&share), "{count}: {share}");
    }
}

#[test]
fn a_narrow_field_or_arm_is_sampled_along_its_middle() {
    let strip = polygon(&[&[(0.0, 0.0), (700.0, 700.0), (690.0, 710.0), (-10.0, 10.0)]]).into();
    let points = plan(&strip, 10);
    // It is 14.1 m wide.
    assert!(points.iter().all(|point| clearance_m(&strip, point) > 4.5));
    for along in (0..=700).step_by(50).map(f64::from) {
        assert!(nearest_m(&points, Point::new(along - 5.0, along + 5.0)) < 80.0, "{points:?}");
    }

    let flag =
        [(0.0, 0.0), (900.0, 0.0), (900.0, 24.0), (150.0, 24.0), (150.0, 150.0), (0.0, 150.0)];
    let flag = polygon(&[&flag]).into();
    let (arm, rest): (Vec<Point>, Vec<Point>) =
        plan(&flag, 20).iter().partition(|at| at.x() > 150.0);
    assert!(arm.len() >= 7 && arm.iter().all(|point| clearance_m(&flag, point) > 8.0), "{arm:?}");
    assert!(rest.len() >= 7 && rest.iter().all(|point| clearance_m(&flag, point) > MARGIN_M - 0.1));

    let sliver = polygon(&[&rectangle(0.0, 0.0, 500.0, 1.0)]).into();
    assert_eq!(spread(&[Land::new(&in_degrees(&sliver), MARGIN_M)], 5), []);
}

#[test]
fn fields_and_zones_get_places_by_area_and_none_goes_without() {
    let area = |west, east| in_degrees(&polygon(&[&rectangle(west, 0.0, east, 200.0)]).into());
    let mut zoned = Land::new(&area(0.0, 1000.0), MARGIN_M);
    zoned.add_zone(1, &area(0.0, 600.0));
    zoned.add_zone(2, &area(600.0, 620.0));
    let fields = [zoned, Land::new(&area(2000.0, 2250.0), MARGIN_M)];
    let counts = |count| {
        let sites: Vec<Site> = spread(&fields, count);
        [
            (0, Some(1), 0.0..600.0),
            (0, Some(2), 600.0..620.0),
            (0, None, 620.0..1e3),
            (1, None, 2e3..3e3),
        ]
        .map(|(field, zone, east)| {
            let own: Vec<_> =
                sites.iter().filter(|it| (it.field, it.zone) == (field, zone)).collect();
            assert!(own.iter().all(|site| east.contains(&in_metres(site.place).x())));
            own.len() - own.iter().filter(|site| site.pair.is_some()).count() / 2
        })
    };
    assert_eq!(counts(4), [1, 1, 1, 1]);
    assert_eq!(counts(55), [24, 1, 15, 10]);
}

#[test]
fn the_walk_is_short_and_finishes_a_field_before_the_next() {
    let place = |east: f64, north: f64| LonLat {
        lon: real(10.0 + 2.0 * east / DEGREE_M),
        lat: real(60.0 + north / DEGREE_M),
    };
    // Two fields side by side, each with a grid of 6 by 6 places 50 m apart, in a scrambled order.
    let cells = (0..72).map(|n| n * 29 % 72).map(|n| (n % 12, n / 12));
    let places: Vec<_> =
        cells.map(|(x, y)| (place(50.0 * f64::from(x), 50.0 * f64::from(y)), x / 6)).collect();
    for first in [None, Some(40)] {
        let order = walking_order(&places, first);
        let mut visited = order.clone();
        visited.sort();
        assert_eq!(visited, Vec::from_iter(0..72));
        assert!(first.is_none_or(|first| order[0] == first));
        let steps = || order.windows(2).map(|step| (places[step[0]], places[step[1]]));
        assert_eq!(steps().filter(|(from, to)| from.1 != to.1).count(), 1);
        let length_m: f64 = steps().map(|(from, to)| from.0.distance_m(to.0)).sum();
        assert!(length_m < 1.15 * 71.0 * 50.0, "{length_m}");
    }
}
