//! 90% conformal intervals from held-out errors.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use soilflow_numeric::mean;

use crate::skill::Outcome;
use crate::split::gather;

const COVERAGE: f64 = 0.9;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Interval {
    /// The mean of a target that was never negative. Errors in such amounts grow with the amount.
    level: Option<f64>,
    /// Half the interval's width, for a prediction at that mean.
    half_width: f64,
}

impl Interval {
    /// Each group counts once, however many rows it has, and the new row counts as one more
    /// (hierarchical conformal prediction: Lee, Barber and Willett 2023).
    pub fn of(outcomes: &[Outcome]) -> Interval {
        let level = Some(mean(outcomes.iter().map(|outcome| outcome.observed)))
            .filter(|&level| level > 0.0 && outcomes.iter().all(|o| o.observed >= 0.0));
        let mut interval = Interval { level, half_width: f64::NAN };
        let groups = gather(outcomes.iter().map(|outcome| outcome.row.group));
        let mut scores = Vec::new();
        for group in &groups {
            for Outcome { observed, predicted, .. } in group.iter().map(|&at| outcomes[at]) {
                let score = (observed - predicted).abs() / interval.scale(predicted);
                scores.push((score, 1.0 / group.len() as f64));
            }
        }
        scores.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut missing = COVERAGE * (groups.len() + 1) as f64;
        for (score, weight) in scores {
            interval.half_width = score;
            missing -= weight;
            if missing < 1e-9 {
                break;
            }
        }
        interval
    }

    /// The share of outcomes that lie in the interval made from the other folds.
    pub fn coverage(outcomes: &[Outcome]) -> f64 {
        let mut covered = 0;
        for fold in BTreeSet::from_iter(outcomes.iter().map(|outcome| outcome.fold)) {
            let (unseen, seen): (Vec<Outcome>, Vec<Outcome>) =
                outcomes.iter().partition(|outcome| outcome.fold == fold);
            let interval = Interval::of(&seen);
            let covers = |outcome: &&Outcome| {
                let (low, high) = interval.around(outcome.predicted);
                (low..=high).contains(&outcome.observed)
            };
            covered += unseen.iter().filter(covers).count();
        }
        covered as f64 / outcomes.len() as f64
    }

    pub fn around(&self, value: f64) -> (f64, f64) {
        let reach = self.half_width * self.scale(value);
        let floor = if self.level.is_some() { 0.0 } else { f64::MIN };
        ((value - reach).max(floor), value + reach)
    }

    /// Halfway between a constant error and one in proportion to the value.
    fn scale(&self, value: f64) -> f64 {
        self.level.map_or(1.0, |level| 0.5 + 0.5 * value.max(0.0) / level)
    }
}
