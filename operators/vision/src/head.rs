//! The head on the frozen ResNet18: kernel ridge regression on one-hot classes.

use ndarray::Array2;
use serde::{Deserialize, Serialize};
use soilflow_numeric::Cholesky;

use crate::VisionError;
use crate::array::select;
use crate::confidence::{Calibration, judge};
use crate::curve::{Curve, Point};
use crate::familiar::{Look, descriptions};
use crate::resnet::PARTS;
use crate::space::Space;
use crate::split::{Label, folds};

/// Tried from the strongest, which suits labels that photos say little about.
const PENALTIES: [f64; 6] = [10.0, 3.0, 1.0, 0.3, 0.1, 0.03];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Head {
    space: Space,
    ridge: Ridge,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Ridge {
    /// Each class's share of the training photos, which is its score far from all of them.
    priors: Vec<f64>,
    /// For each class, a weight on each training photo.
    weights: Vec<Vec<f64>>,
}

/// The Gaussian kernel.
fn similarity(squared_distance: f32) -> f32 {
    (-squared_distance).exp()
}

impl Ridge {
    fn fit(
        kernel: &[Vec<f32>],
        labels: &[Label],
        rows: &[usize],
        classes: usize,
        penalty: f64,
    ) -> Result<Ridge, VisionError> {
        let is = |row: usize, class: usize| f64::from(labels[rows[row]].class == class);
        let count = rows.len();
        let prior = |class| (0..count).map(|row| is(row, class)).sum::<f64>() / count as f64;
        let priors: Vec<f64> = (0..classes).map(prior).collect();
        let system = Array2::from_shape_fn((count, count), |(row, column)| {
            f64::from(kernel[rows[row]][rows[column]]) + penalty * f64::from(row == column)
        });
        let targets =
            Array2::from_shape_fn((count, classes), |(row, class)| is(row, class) - priors[class]);
        let solved = Cholesky::of(system).ok_or(VisionError::NotFinite)?.solve(targets);
        let weights = (0..classes).map(|class| solved.column(class).to_vec()).collect();
        Ok(Ridge { priors, weights })
    }

    fn scores(&self, similarities: &[f32]) -> Vec<f64> {
        let score = |(weights, prior): (&Vec<f64>, &f64)| {
            prior + weights.iter().zip(similarities).map(|(w, s)| w * f64::from(*s)).sum::<f64>()
        };
        self.weights.iter().zip(&self.priors).map(score).collect()
    }
}

fn squared_error(scores: &[f64], class: usize) -> f64 {
    scores.iter().enumerate().map(|(at, score)| (score - f64::from(at == class)).powi(2)).sum()
}

impl Head {
    /// Cross-validation over the given photos chooses the penalty and the calibration.
    pub fn fit(
        looks: &[Look],
        labels: &[Label],
        classes: usize,
    ) -> Result<(Head, Calibration, Curve), VisionError> {
        let space = Space::new(&descriptions(looks), &PARTS);
        let mut kernel = space.pairwise();
        kernel.iter_mut().flatten().for_each(|value| *value = similarity(*value));

        let folds = folds(labels);
        let (mut points, mut held_out) = (Vec::new(), Vec::new());
        for penalty in PENALTIES {
            let (mut training, mut validation) = (Vec::new(), Vec::new());
            for fold in &folds {
                let ridge = Ridge::fit(&kernel, labels, &fold.kept, classes, penalty)?;
                let score = |&row: &usize| {
                    let similarities = select(&kernel[row], &fold.kept);
                    (ridge.scores(&similarities), labels[row].class)
                };
                training.extend(fold.kept.iter().map(score));
                validation.extend(fold.held.iter().map(score));
            }
            points.push(Point {
                at: penalty,
                training: judge(&training, squared_error),
                validation: judge(&validation, squared_error),
                rate: None,
            });
            held_out.push(validation);
        }

        let curve = Curve { axis: "penalty", loss: "squared error", points };
        let rows: Vec<usize> = (0..labels.len()).collect();
        let ridge = Ridge::fit(&kernel, labels, &rows, classes, PENALTIES[curve.best()])?;
        let calibration = Calibration::fit(&held_out[curve.best()], vec![1.0; classes]);
        Ok((Head { space, ridge }, calibration, curve))
    }

    pub fn scores(&self, look: &Look) -> Vec<f64> {
        let distances = self.space.distances(&look.description);
        self.ridge.scores(&Vec::from_iter(distances.into_iter().map(similarity)))
    }
}
