//! Distances from a photo's description to those of the training photos.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use soilflow_numeric::squared_distance;

use crate::array::{mean, moments};

/// Added to each value's deviation, as a share of its part's mean deviation, so that a map which
/// hardly ever responds is not magnified.
const DEVIATION_FLOOR: f32 = 0.05;

/// Every part of a description weighs the same, whatever its length, and two training photos are
/// about 1 apart.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Space {
    scales: Vec<f32>,
    points: Vec<Vec<f32>>,
}

impl Space {
    /// Uses as many of each description's first values as `parts` add up to.
    pub fn new(descriptions: &[&[f32]], parts: &[usize]) -> Space {
        let mut scales = Vec::new();
        for &length in parts {
            let column = |at: usize| Vec::from_iter(descriptions.iter().map(|values| values[at]));
            let columns = scales.len()..scales.len() + length;
            let deviations: Vec<f32> = columns.map(|at| moments(&column(at))[1]).collect();
            let floor = (DEVIATION_FLOOR * mean(&deviations)).max(1e-6);
            let weight = ((2 * length * parts.len()) as f32).sqrt().recip();
            scales.extend(deviations.iter().map(|deviation| weight / (deviation + floor)));
        }
        let points = descriptions.iter().map(|description| place(description, &scales)).collect();
        Space { scales, points }
    }

    /// The squared distance to each training photo.
    pub fn distances(&self, description: &[f32]) -> Vec<f32> {
        self.around(&place(description, &self.scales))
    }

    /// The squared distances among the training photos.
    pub fn pairwise(&self) -> Vec<Vec<f32>> {
        self.points.par_iter().map(|point| self.around(point)).collect()
    }

    fn around(&self, point: &[f32]) -> Vec<f32> {
        // Stored points may end in zeros that are no part of them.
        self.points.iter().map(|other| squared_distance(point, &other[..point.len()])).collect()
    }
}

fn place(description: &[f32], scales: &[f32]) -> Vec<f32> {
    description.iter().zip(scales).map(|(a, b)| a * b).collect()
}
