//! Fits a node model, and measures its errors on rows that it has not seen.

use std::sync::Arc;

use rayon::prelude::*;
use soilflow_numeric::mean;

use crate::NodeModel;
use crate::blend::{Blend, median_labels, replicates, sorted};
use crate::domain::Domain;
use crate::figures::{CONFIDENCE, Figures, LEAST_GROUPS, LEAST_ROWS};
use crate::linear::Span;
use crate::predictor::{Method, Predictor, Trial, outcomes};

/// Encoders in a model.
const MEMBERS: u64 = 8;
const FOLDS: usize = 5;
/// Encoders in each fold's model. Fewer are quicker, and err towards wider intervals.
const MEMBERS_PER_FOLD: u64 = 1;

/// Why a table cannot give a model.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum TrainError {
    /// A row is not a measurement of soil.
    #[error("row {row} of the {table} table: {fault}")]
    Row {
        /// `training` or `test`.
        table: &'static str,
        /// Counted from 1.
        row: usize,
        /// What is wrong with it.
        fault: String,
    },
    /// A table is too small.
    #[error(
        "the {table} table has {rows} rows of {blends} different blends; \
         it needs at least {LEAST_ROWS} rows of {LEAST_GROUPS}"
    )]
    TooFew {
        /// `training` or `test`.
        table: &'static str,
        /// How many rows it has.
        rows: usize,
        /// How many different compositions they have.
        blends: usize,
    },
    /// No moisture curve can be fitted.
    #[error(
        "permittivity does not rise with moisture in the training table; \
         add blends at several levels of moisture, from dry to wet"
    )]
    NoMoistureCurve,
}

impl NodeModel {
    /// Fits a model to `training`. The order of rows and the number of threads change nothing.
    ///
    /// Intervals and `validated` are measured on `held_out`, which moves no weight, or else by
    /// cross-validation with the repeats of a blend kept in one fold.
    pub fn train(training: &[Blend], held_out: Option<&[Blend]>) -> Result<NodeModel, TrainError> {
        let training = checked("training", training)?;
        let held_out = held_out.map(|rows| checked("test", rows)).transpose()?;
        let predictor = Predictor::fit(&training, MEMBERS).ok_or(TrainError::NoMoistureCurve)?;
        let trials = match &held_out {
            Some(rows) => predictor.try_on_all(rows),
            None => cross_validate(&training)?,
        };
        let mixed = tests_mixtures(&training, held_out.as_ref().unwrap_or(&training));
        let figures = Method::all().map(|method| {
            let figures = Figures::measure(&outcomes(&trials, method), CONFIDENCE);
            let tested = mixed || matches!(method, Method::Curve(..));
            Figures { validated: figures.validated && tested, ..figures }
        });
        // The radio makes its own allowance for a soil that is unlike these.
        let sqrt_permittivity_sigma = sqrt_permittivity_rmse(&trials);
        Ok(NodeModel {
            predictor: Arc::new(predictor),
            domain: Arc::new(Domain::of(&[training, held_out.unwrap_or_default()].concat())),
            figures: Arc::new(figures),
            sqrt_permittivity_sigma,
            pruned: Arc::default(),
        })
    }
}

/// The table, sorted, if it is fit for use.
fn checked(table: &'static str, rows: &[Blend]) -> Result<Vec<Blend>, TrainError> {
    if let Some((row, fault)) = (1..).zip(rows).find_map(|(row, blend)| Some((row, blend.fault()?)))
    {
        return Err(TrainError::Row { table, row, fault });
    }
    let rows = sorted(rows);
    let blends = replicates(&rows).count();
    if rows.len() < LEAST_ROWS || blends < LEAST_GROUPS {
        return Err(TrainError::TooFew { table, rows: rows.len(), blends });
    }
    Ok(rows)
}

/// Deals the blends to the folds in turn, so that each fold spans the range of moisture.
fn cross_validate(sorted: &[Blend]) -> Result<Vec<Trial>, TrainError> {
    let fold = |fold: usize| {
        let (test, rest): (Vec<_>, Vec<_>) =
            replicates(sorted).enumerate().partition(|(group, _)| group % FOLDS == fold);
        let rest: Vec<Blend> = rest.into_iter().flat_map(|(_, rows)| rows).copied().collect();
        let predictor =
            Predictor::fit(&rest, MEMBERS_PER_FOLD).ok_or(TrainError::NoMoistureCurve)?;
        let rows =
            test.into_iter().flat_map(|(group, rows)| rows.iter().map(move |row| (row, group)));
        Ok(rows.map(|(row, group)| predictor.try_on(row, group)).collect())
    };
    let folds: Result<Vec<Vec<Trial>>, TrainError> = (0..FOLDS).into_par_iter().map(fold).collect();
    Ok(folds?.into_iter().flatten().collect())
}

/// Whether the held-out rows can show that 3CL tells the properties apart.
///
/// Blends that each vary one property cannot: a model can score well on them and have no skill
/// once several vary together, as they do in a field.
fn tests_mixtures(training: &[Blend], held_out: &[Blend]) -> bool {
    let varies =
        |&property: &usize| Span::of(training.iter().map(|row| row.labels[property])).width() > 0.0;
    let varied: Vec<usize> = (0..6).filter(varies).collect();
    let reference = median_labels(training);
    let mixed =
        |row: &&Blend| varied.iter().filter(|&&i| row.labels[i] != reference[i]).count() > 1;
    varied.len() < 2 || held_out.iter().filter(mixed).count() >= LEAST_GROUPS
}

fn sqrt_permittivity_rmse(trials: &[Trial]) -> f64 {
    mean(trials.iter().map(|trial| trial.sqrt_permittivity_error.powi(2))).sqrt()
}
