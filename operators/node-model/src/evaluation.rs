//! Judges a model on a table of blends.

use std::fmt;

use soilflow_records::NODE_PROPERTIES;

use crate::NodeModel;
use crate::blend::{Blend, sorted};
use crate::figures::{CONFIDENCE, Figures};
use crate::predictor::{Method, outcomes};

/// The unit in which each property's error is printed, and how many stored units make one.
const PRINTED_UNITS: [(&str, f64); 6] =
    [("points", 0.01), ("g/kg", 1e3), ("g/kg", 1e3), ("g/kg", 1e3), ("%", 1e4), ("%", 1e4)];

/// Each method's errors on one table. It displays as a table of its own.
#[derive(Clone, Debug)]
pub struct Evaluation {
    rows: usize,
    /// The rows left out, counted from 1, and why.
    faults: Vec<(usize, String)>,
    scores: Vec<Score>,
}

#[derive(Clone, Debug)]
struct Score {
    method: Method,
    /// On this table.
    measured: Figures,
    /// As the model was given them in training.
    stored: Figures,
    /// The share of this table inside the model's own intervals.
    covered: f64,
}

impl NodeModel {
    /// Tries every method on `rows`. Rows that cannot be soil are left out, and listed.
    pub fn evaluate(&self, rows: &[Blend]) -> Evaluation {
        let faults =
            (1..).zip(rows).filter_map(|(row, blend)| Some((row, blend.fault()?))).collect();
        let usable: Vec<Blend> = rows.iter().filter(|row| row.fault().is_none()).copied().collect();
        let trials = self.predictor.try_on_all(&sorted(&usable));
        let score = |method| {
            let (outcomes, stored) = (outcomes(&trials, method), *self.figures(method));
            let covered = outcomes.iter().filter(|outcome| outcome.error() <= stored.half_width);
            let covered = covered.count() as f64 / outcomes.len() as f64;
            Score { method, measured: Figures::measure(&outcomes, CONFIDENCE), stored, covered }
        };
        Evaluation { rows: usable.len(), faults, scores: Method::all().map(score).to_vec() }
    }
}

impl fmt::Display for Evaluation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (row, fault) in &self.faults {
            writeln!(f, "Left out row {row}: {fault}.")?;
        }
        if self.rows == 0 {
            return write!(f, "There are no rows to evaluate.");
        }
        writeln!(
            f,
            "property  method      unit       MAE  baseline      R²  interval  coverage   LOO  validated"
        )?;
        for Score { method, measured, stored, covered } in &self.scores {
            let (unit, size) = PRINTED_UNITS[method.property()];
            writeln!(
                f,
                "{:<8}  {:<10}  {unit:<6}  {:>6.2}  {:>8.2}  {:>6.2}  {:>8}  {:>7.0}%  {:>3.0}%  {}",
                NODE_PROPERTIES[method.property()],
                method.name(),
                measured.mae / size,
                measured.baseline_mae / size,
                measured.r2,
                format!("±{:.2}", stored.half_width / size),
                100.0 * covered,
                100.0 * measured.coverage,
                if stored.validated { "yes" } else { "no" },
            )?;
        }
        write!(
            f,
            "\nRows: {}. The baseline is the MAE of always giving the training mean.\n\
             The 90% interval and `validated` are the model's own; coverage is the share of these rows in it.\n\
             LOO is the coverage of intervals sized on this table, leaving out one blend at a time.",
            self.rows
        )
    }
}
