//! Where new samples would best settle which land is over the limit.
//!
//! A sample informs the land around it, less with distance, unless another sample is nearer.
//! Places are added greedily to inform the most undecided land: a weighted facility-location plan.

use std::collections::BinaryHeap;

use rstar::RTree;
use soilflow_geostat::{Plane, Point, distance_m};
use soilflow_records::{LonLat, real};

use crate::survey::on_earth;

/// About this many cells stand for the land, and are the places to choose from.
const SITES: usize = 3000;
/// No new sample is nearer to another than this share of the reach.
const SEPARATION: f64 = 0.1;
/// Where all land is decided, the interval's width alone leads the plan.
const LEAST_DOUBT: f64 = 1e-6;

struct Site {
    cell: usize,
    point: Point,
    /// The doubt about all the land that the site stands for.
    doubt: f64,
    /// The distance to the nearest sample, old or planned, up to the reach.
    gap_m: f64,
}

/// Up to `count` indices into `cells`, best first: fewer if no room is left between the samples.
///
/// Each cell has its place, its probability of exceeding the limit and its interval's width; one
/// that is not finite is passed over. Give land that the model cannot speak for a probability of
/// 0.5, to have it sampled. `reach_m` is [`crate::MapModel::informed_m`].
pub fn sampling_plan(
    cells: &[(LonLat, f32, f32)],
    sampled: &[LonLat],
    reach_m: f64,
    count: usize,
) -> Vec<usize> {
    if !(reach_m > 0.0 && reach_m.is_finite()) {
        return Vec::new();
    }
    let doubts = thin(cells, SITES.max(count.saturating_mul(4)));
    let plane = Plane::around(&doubts.iter().map(|&(cell, _)| cells[cell].0).collect::<Vec<_>>());
    let old = sampled.iter().filter(|&&place| on_earth(place)).map(|&place| plane.project(place));
    let old = RTree::bulk_load(old.collect());
    let site = |(cell, doubt): (usize, f64)| {
        let point = plane.project(cells[cell].0);
        let nearest_m = old.nearest_neighbor(&point).map_or(reach_m, |&old| distance_m(old, point));
        Site { cell, point, doubt, gap_m: nearest_m.min(reach_m) }
    };
    let mut sites: Vec<Site> = doubts.into_iter().map(site).collect();

    // Gains only fall as samples are added, so a stale gain is an upper bound (Minoux 1978).
    let mut queue: BinaryHeap<_> = (0..sites.len()).map(|at| (real(f64::INFINITY), at)).collect();
    let mut plan = Vec::new();
    while plan.len() < count
        && let Some((_, at)) = queue.pop()
    {
        let Site { cell, point, gap_m, .. } = sites[at];
        if gap_m < SEPARATION * reach_m {
            continue;
        }
        let gain = |site: &Site| site.doubt * (site.gap_m - distance_m(site.point, point)).max(0.0);
        let entry = (real(sites.iter().map(gain).sum()), at);
        if queue.peek().is_some_and(|next| *next > entry) {
            queue.push(entry);
        } else {
            plan.push(cell);
            sites
                .iter_mut()
                .for_each(|site| site.gap_m = site.gap_m.min(distance_m(site.point, point)));
        }
    }
    plan
}

/// About `wanted` cells, by place, each with the doubt that it stands for. Half are drawn evenly
/// and half in proportion to their doubt, so that a small hot spot is not missed.
fn thin(cells: &[(LonLat, f32, f32)], wanted: usize) -> Vec<(usize, f64)> {
    let doubt = |(cell, &(place, exceeds, width)): (usize, &(LonLat, f32, f32))| {
        let usable = on_earth(place)
            && (0.0..=1.0).contains(&exceeds)
            && (0.0..f32::INFINITY).contains(&width);
        let undecided = f64::from(exceeds * (1.0 - exceeds)).max(LEAST_DOUBT);
        usable.then(|| (cell, undecided * f64::from(width.max(f32::MIN_POSITIVE)).sqrt()))
    };
    let mut doubts: Vec<(usize, f64)> = cells.iter().enumerate().filter_map(doubt).collect();
    doubts.sort_by_key(|&(cell, doubt)| (cells[cell].0, real(doubt)));
    if doubts.len() <= wanted {
        return doubts;
    }
    let (total, count) = (doubts.iter().map(|entry| entry.1).sum::<f64>(), doubts.len() as f64);
    let mut credit = 0.5;
    let draw = |(cell, doubt): (usize, f64)| {
        let chance = (wanted as f64 * (doubt / total + 1.0 / count) / 2.0).min(1.0);
        credit += chance;
        (credit >= 1.0).then(|| {
            credit -= 1.0;
            (cell, doubt / chance)
        })
    };
    doubts.into_iter().filter_map(draw).collect()
}
