//! The nearest samples of a moving point, with few searches of the tree.

use rstar::RTree;
use rstar::primitives::GeomWithData;

use crate::plane::squared_distance;
use crate::{NEIGHBOURS, Point, distance_m};

pub(crate) type Tree = RTree<GeomWithData<Point, usize>>;

/// Samples that are fetched at once. The spare ones serve the points close by.
const SHORTLIST: usize = 2 * NEIGHBOURS;

#[derive(Clone, Copy)]
pub(crate) struct Neighbour {
    pub index: usize,
    pub point: Point,
    pub squared_distance: f64,
}

/// Always exactly the [`NEIGHBOURS`] nearest, with ties to the lower index, whatever came before.
pub(crate) struct Neighbours<'a> {
    tree: &'a Tree,
    /// The nearest by index, then the spare ones. It holds all within `radius` of `anchor`.
    shortlist: Vec<Neighbour>,
    anchor: Point,
    radius: f64,
}

impl<'a> Neighbours<'a> {
    pub fn among(tree: &'a Tree) -> Neighbours<'a> {
        Neighbours { tree, shortlist: Vec::new(), anchor: [0.0; 2], radius: 0.0 }
    }

    pub fn nearest(&self) -> &[Neighbour] {
        &self.shortlist[..self.shortlist.len().min(NEIGHBOURS)]
    }

    pub fn move_to(&mut self, point: Point) {
        self.shortlist
            .iter_mut()
            .for_each(|n| n.squared_distance = squared_distance(n.point, point));
        let spare = self.shortlist.iter().skip(NEIGHBOURS);
        if spare.map(|n| n.squared_distance).fold(f64::INFINITY, f64::min) <= self.furthest() {
            self.choose();
        }
        if self.furthest().sqrt() + distance_m(point, self.anchor) >= self.radius {
            self.fetch(point);
            self.choose();
        }
    }

    fn furthest(&self) -> f64 {
        self.nearest().iter().map(|n| n.squared_distance).fold(0.0, f64::max)
    }

    fn choose(&mut self) {
        if self.shortlist.len() > NEIGHBOURS {
            self.shortlist.select_nth_unstable_by(NEIGHBOURS, |a, b| {
                a.squared_distance.total_cmp(&b.squared_distance).then(a.index.cmp(&b.index))
            });
        }
        let count = self.nearest().len();
        self.shortlist[..count].sort_unstable_by_key(|neighbour| neighbour.index);
    }

    fn fetch(&mut self, point: Point) {
        self.shortlist.clear();
        (self.anchor, self.radius) = (point, f64::INFINITY);
        for sample in self.tree.nearest_neighbor_iter(&point) {
            let (index, squared_distance) = (sample.data, squared_distance(*sample.geom(), point));
            if self.shortlist.len() >= SHORTLIST
                && squared_distance > self.shortlist[NEIGHBOURS].squared_distance
            {
                // A hair less, so that rounding cannot let a tie slip past.
                self.radius = squared_distance.sqrt() * (1.0 - 1e-9);
                break;
            }
            self.shortlist.push(Neighbour { index, point: *sample.geom(), squared_distance });
        }
    }
}
