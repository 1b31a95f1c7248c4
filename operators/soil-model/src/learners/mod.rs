//! Regression learners. Each fits several targets to one table of features, and says what it
//! would have predicted for rows that it had not seen, so that settings can be compared.

mod boosting;
mod forest;
mod kernel_ridge;
mod knn;
mod plsr;
mod tree;

pub use boosting::{Boosting, BoostingSettings};
pub use forest::{Forest, ForestSettings, Splits};
pub use kernel_ridge::{Kernel, KernelRidge};
pub use knn::Knn;
pub use plsr::Plsr;
pub use tree::Node;

pub(crate) use knn::Search;

use ndarray::ArrayView2;

use crate::TrainError;

/// Rows that are predicted together: enough to share the reading of a model, and few enough to
/// stay in the cache.
pub(crate) const BATCH: usize = 32;

/// What a learner is fitted to.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    features: ArrayView2<'a, f32>,
    targets: &'a [Vec<f64>],
    blocks: &'a [usize],
    folds: &'a [usize],
}

impl<'a> Table<'a> {
    /// `features` has a row for each value of every target. Rows in one block are held out
    /// together. Learners that must refit to hold rows out use `folds`, which are sets of blocks.
    pub fn new(
        features: ArrayView2<'a, f32>,
        targets: &'a [Vec<f64>],
        blocks: &'a [usize],
        folds: &'a [usize],
    ) -> Result<Table<'a>, TrainError> {
        let mut lengths = targets.iter().map(Vec::len).chain([blocks.len(), folds.len()]);
        if features.is_empty() || lengths.any(|length| length != features.nrows()) {
            return Err(TrainError::Learner("a table is empty, or its columns differ".into()));
        }
        let finite = features.iter().all(|value| value.is_finite())
            && targets.iter().flatten().all(|value| value.is_finite());
        if !finite {
            return Err(TrainError::Learner("a table holds a value that is not finite".into()));
        }
        Ok(Table { features, targets, blocks, folds })
    }

    fn rows(&self) -> usize {
        self.features.nrows()
    }

    /// The rows outside a fold, and those in it.
    fn split(&self, fold: usize) -> (Vec<usize>, Vec<usize>) {
        (0..self.rows()).partition(|&row| self.folds[row] != fold)
    }

    fn no_predictions(&self) -> HeldOut {
        vec![vec![None; self.rows()]; self.targets.len()]
    }
}

/// Per target and row: the prediction made without that row's block, where there is one.
pub type HeldOut = Vec<Vec<Option<f64>>>;
