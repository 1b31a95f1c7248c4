//! The nearest samples of a moving point, with few searches of the tree.

use rstar::RTree;
use rstar::primitives::GeomWithData;

use crate::plane::squared_distance;
use crate::{NEIGHBOURS, Point, distance_m};

pub(crate) type Tree = RTree<GeomWithData<Point, usize>>;

/// Samples that are fetched at once. The spare ones serve the points close by.
const SHORTLIST: usize = 2 * NEIGHBOURS;
/// A bound on distances is this much of itself, so that rounding cannot let a tie slip past.
const A_HAIR_LESS: f64 = 1.0 - 1e-9;

#[derive(Clone, Copy)]
pub(crate) struct Neighbour {
    pub index: usize,
    point: Point,
    squared_distance: f64,
}

/// Always exactly the [`NEIGHBOURS`] nearest, with ties to the lower index, whatever came before.
pub(crate) struct Neighbours<'a> {
    tree: &'a Tree,
    /// The nearest by index, then the spare ones. It holds all within `radius` of `anchor`.
    shortlist: Vec<Neighbour>,
    anchor: Point,
    radius: f64,
    /// A point, and the squared distance from it within which the nearest stay the same.
    settled: (Point, f64),
}

impl<'a> Neighbours<'a> {
    pub fn among(tree: &'a Tree) -> Neighbours<'a> {
        let origin = [0.0; 2];
        Neighbours {
            tree,
            shortlist: Vec::new(),
            anchor: origin,
            radius: 0.0,
            settled: (origin, 0.0),
        }
    }

    pub fn nearest(&self) -> &[Neighbour] {
        &self.shortlist[..self.shortlist.len().min(NEIGHBOURS)]
    }

    /// Whether the nearest may have changed.
    pub fn move_to(&mut self, point: Point) -> bool {
        if squared_distance(point, self.settled.0) < self.settled.1 {
            return false;
        }
        self.shortlist
            .iter_mut()
            .for_each(|n| n.squared_distance = squared_distance(n.point, point));
        let mut has_changed = self.choose();
        if self.furthest().sqrt() + distance_m(point, self.anchor) >= self.radius {
            self.fetch(point);
            self.choose();
            has_changed = true;
        }
        if has_changed {
            let count = self.nearest().len();
            self.shortlist[..count].sort_unstable_by_key(|neighbour| neighbour.index);
        }
        let beyond = self.closest_spare().sqrt().min(self.radius - distance_m(point, self.anchor));
        let slack = (beyond * A_HAIR_LESS - self.furthest().sqrt()).max(0.0) / 2.0;
        self.settled = (point, slack * slack);
        has_changed
    }

    fn furthest(&self) -> f64 {
        let distances = self.nearest().iter().map(|n| n.squared_distance);
        distances.fold(0.0, |most, next| if next > most { next } else { most })
    }

    fn closest_spare(&self) -> f64 {
        let distances = self.shortlist.iter().skip(NEIGHBOURS).map(|n| n.squared_distance);
        distances.fold(f64::INFINITY, |least, next| if next < least { next } else { least })
    }

    /// Swaps spare ones in while they are nearer, and tells whether any was.
    fn choose(&mut self) -> bool {
        // Numbers that are not negative sort as their bits do.
        let rank = |n: &&mut Neighbour| (n.squared_distance.to_bits(), n.index);
        let Some((nearest, spare)) = self.shortlist.split_at_mut_checked(NEIGHBOURS) else {
            return false;
        };
        let mut has_swapped = false;
        while let Some(last) = nearest.iter_mut().max_by_key(rank)
            && let Some(next) = spare.iter_mut().min_by_key(rank)
            && rank(&next) < rank(&last)
        {
            std::mem::swap(last, next);
            has_swapped = true;
        }
        has_swapped
    }

    fn fetch(&mut self, point: Point) {
        self.shortlist.clear();
        (self.anchor, self.radius) = (point, f64::INFINITY);
        for sample in self.tree.nearest_neighbor_iter(&point) {
            let (index, squared_distance) = (sample.data, squared_distance(*sample.geom(), point));
            if self.shortlist.len() >= SHORTLIST
                && squared_distance > self.shortlist[NEIGHBOURS].squared_distance
            {
                self.radius = squared_distance.sqrt() * A_HAIR_LESS;
                break;
            }
            self.shortlist.push(Neighbour { index, point: *sample.geom(), squared_distance });
        }
    }
}
