//! Places that leave no ground far from one.
//!
//! They are the centres of a k-means clustering of the ground's cells, which minimises the mean
//! squared distance to the nearest sample (Walvoort, Brus and de Gruijter 2010).

use rstar::RTree;
use rstar::primitives::GeomWithData;

use crate::land::Cell;
use crate::{Point, distance_m};

const MOST_ROUNDS: usize = 40;
const SETTLED_M: f64 = 0.05;

/// Up to `count` of the `sites`, which cover the `ground`.
pub(crate) fn cover(ground: &[Cell], sites: Vec<Point>, count: usize) -> Vec<Point> {
    let count = count.min(sites.len());
    if count == 0 {
        return Vec::new();
    }
    let mut sites = RTree::bulk_load(sites);
    // Ground in a wide margin would only crowd places along the margin's inner side.
    let spacing_m = (ground.iter().map(|cell| cell.area_m2).sum::<f64>() / count as f64).sqrt();
    let is_served = |cell: &Cell| {
        let nearest = sites.nearest_neighbor(&cell.centre);
        nearest.is_some_and(|site| distance_m(*site, cell.centre) <= spacing_m / 2.0)
    };
    let mut ground: Vec<Cell> = ground.iter().copied().filter(is_served).collect();
    let mut centres = Vec::new();
    halve(&mut ground, count, &mut centres);
    for _ in 0..MOST_ROUNDS {
        if settle(&ground, &mut centres) < SETTLED_M {
            break;
        }
    }
    centres.iter().filter_map(|centre| sites.pop_nearest_neighbor(centre)).collect()
}

fn centroid(cells: &[Cell]) -> Option<Point> {
    let area_m2: f64 = cells.iter().map(|cell| cell.area_m2).sum();
    let mean = |axis: usize| {
        cells.iter().map(|cell| cell.area_m2 * cell.centre[axis]).sum::<f64>() / area_m2
    };
    (area_m2 > 0.0).then(|| [mean(0), mean(1)])
}

/// Cuts at least `count` cells into so many blocks of equal area, across the longer side each time.
fn halve(cells: &mut [Cell], count: usize, centres: &mut Vec<Point>) {
    let Some(middle) = centroid(cells) else { return };
    if count == 1 {
        return centres.push(middle);
    }
    let spread = |axis: usize| {
        cells
            .iter()
            .map(|cell| cell.area_m2 * (cell.centre[axis] - middle[axis]).powi(2))
            .sum::<f64>()
    };
    let axis = usize::from(spread(1) > spread(0));
    cells.sort_by(|a, b| {
        let along = a.centre[axis].total_cmp(&b.centre[axis]);
        along.then(a.centre[1 - axis].total_cmp(&b.centre[1 - axis]))
    });
    let (first, second) = (count / 2, count - count / 2);
    let mut left_m2 =
        cells.iter().map(|cell| cell.area_m2).sum::<f64>() * first as f64 / count as f64;
    let within = cells.iter().take_while(|cell| {
        left_m2 -= cell.area_m2;
        left_m2 >= 0.0
    });
    let cut = within.count().clamp(first, cells.len() - second);
    let (before, after) = cells.split_at_mut(cut);
    halve(before, first, centres);
    halve(after, second, centres);
}

/// Moves each centre to the middle of the ground that is nearest to it. Returns the longest move.
fn settle(ground: &[Cell], centres: &mut [Point]) -> f64 {
    let numbered = centres.iter().enumerate().map(|(index, at)| GeomWithData::new(*at, index));
    let tree = RTree::bulk_load(numbered.collect());
    let mut own = vec![Vec::new(); centres.len()];
    for cell in ground {
        if let Some(nearest) = tree.nearest_neighbor(&cell.centre) {
            own[nearest.data].push(*cell);
        }
    }
    let moves = centres.iter_mut().zip(&own).filter_map(|(centre, cells)| {
        let middle = centroid(cells)?;
        Some(distance_m(std::mem::replace(centre, middle), middle))
    });
    moves.fold(0.0, f64::max)
}
