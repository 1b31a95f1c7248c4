//! A short walk through some places: to the nearest each time, then shortened by 2-opt.

use soilflow_records::LonLat;

use crate::outline::Plane;
use crate::{Point, distance_m};

/// A change that saves less is rounding.
const LEAST_GAIN_M: f64 = 1e-6;

/// The indices of some places in the order in which to visit them, one field after another.
///
/// Each place comes with what tells its field. The walk starts at `first`, or else at one end.
pub fn walking_order<F: PartialEq>(places: &[(LonLat, F)], first: Option<usize>) -> Vec<usize> {
    let Some((origin, _)) = places.first() else { return Vec::new() };
    let plane = Plane::at(*origin);
    let points: Vec<Point> = places.iter().map(|(place, _)| plane.project(place.point())).collect();
    let apart_m = |a: usize, b: usize| distance_m(points[a], points[b]);
    let nearest = |to: usize, among: &[usize]| {
        (0..among.len()).min_by(|a, b| apart_m(to, among[*a]).total_cmp(&apart_m(to, among[*b])))
    };

    let mut left: Vec<usize> = (0..places.len()).collect();
    let farthest = left.iter().copied().max_by(|a, b| apart_m(0, *a).total_cmp(&apart_m(0, *b)));
    let (mut next, mut order) = (first.or(farthest), Vec::new());
    while let Some(entry) = next {
        let is_own = |index: &mut usize| places[*index].1 == places[entry].1;
        let mut own: Vec<usize> = left.extract_if(.., is_own).filter(|it| *it != entry).collect();
        let mut walk = vec![entry];
        while let Some(at) = nearest(walk[walk.len() - 1], &own) {
            walk.push(own.swap_remove(at));
        }
        shorten(&mut walk, first.is_some() || !order.is_empty(), &apart_m);
        next = nearest(walk[walk.len() - 1], &left).map(|at| left[at]);
        order.extend(walk);
    }
    order
}

/// Reverses stretches of a walk for as long as that shortens it.
fn shorten(walk: &mut [usize], keeps_start: bool, apart_m: &impl Fn(usize, usize) -> f64) {
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for from in usize::from(keeps_start)..walk.len() {
            for to in from + 1..walk.len() {
                let (before, after) = (from.checked_sub(1).map(|at| walk[at]), walk.get(to + 1));
                let links_m = |start: usize, end: usize| {
                    before.map_or(0.0, |before| apart_m(before, start))
                        + after.map_or(0.0, |after| apart_m(end, *after))
                };
                if links_m(walk[from], walk[to]) - links_m(walk[to], walk[from]) > LEAST_GAIN_M {
                    walk[from..=to].reverse();
                    has_changed = true;
                }
            }
        }
    }
}
