//! Distance-weighted nearest neighbours, on smartcore's search.

use ndarray::ArrayView1;
use serde::{Deserialize, Serialize};
use smartcore::algorithm::neighbour::linear_search::LinearKNNSearch;
use smartcore::metrics::distance::Distance;
use soilflow_numeric::squared_distance;

use super::{HeldOut, Table};
use crate::TrainError;
use crate::split::gather;

/// Several times faster than smartcore's own, which goes through boxed iterators.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Euclidean;

impl Distance<Vec<f32>> for Euclidean {
    fn distance(&self, a: &Vec<f32>, b: &Vec<f32>) -> f64 {
        squared_distance(a, b).sqrt().into()
    }
}

/// Finds the points nearest to a given one.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Search {
    points: LinearKNNSearch<Vec<f32>, Euclidean>,
    count: usize,
}

impl Search {
    pub fn among(points: Vec<Vec<f32>>) -> Result<Search, TrainError> {
        let count = points.len();
        let points = LinearKNNSearch::new(points, Euclidean)
            .map_err(|error| TrainError::Learner(error.to_string()))?;
        Ok(Search { points, count })
    }

    /// Up to `count` indices with their distances, nearest first. None for a point that is not
    /// finite.
    pub fn nearest(&self, point: Vec<f32>, count: usize) -> Vec<(usize, f64)> {
        let found = self.points.find(&point, count.min(self.count)).into_iter().flatten();
        let mut found: Vec<_> = found.map(|(index, distance, _)| (index, distance)).collect();
        found.sort_by(|a, b| a.1.total_cmp(&b.1).then(a.0.cmp(&b.0)));
        found
    }
}

/// The mean of the nearest rows' values, each weighted by one over its distance.
#[derive(Debug, Serialize, Deserialize)]
pub struct Knn {
    search: Search,
    targets: Vec<Vec<f64>>,
    neighbours: usize,
}

impl Knn {
    /// Stores the table, and predicts each row from its neighbours in other blocks.
    pub fn fit(table: Table, neighbours: usize) -> Result<(Knn, HeldOut), TrainError> {
        let search = Search::among(table.features.outer_iter().map(|row| row.to_vec()).collect())?;
        let model = Knn { search, targets: table.targets.to_vec(), neighbours };
        let mut held_out = table.no_predictions();
        for block in gather(table.blocks) {
            for &row in &block {
                let point = table.features.row(row).to_vec();
                let mut near = model.search.nearest(point, neighbours + block.len());
                near.retain(|&(other, _)| table.blocks[other] != table.blocks[row]);
                near.truncate(neighbours);
                for (held_out, value) in held_out.iter_mut().zip(model.vote(&near)) {
                    held_out[row] = value.is_finite().then_some(value);
                }
            }
        }
        Ok((model, held_out))
    }

    /// One value per target.
    pub fn predict(&self, features: ArrayView1<f32>) -> Vec<f64> {
        self.vote(&self.search.nearest(features.to_vec(), self.neighbours))
    }

    fn vote(&self, near: &[(usize, f64)]) -> Vec<f64> {
        let weight = |distance: f64| 1.0 / distance.max(1e-12);
        let total: f64 = near.iter().map(|&(_, distance)| weight(distance)).sum();
        let vote = |values: &Vec<f64>| {
            near.iter().map(|&(row, distance)| weight(distance) * values[row]).sum::<f64>() / total
        };
        self.targets.iter().map(vote).collect()
    }
}
