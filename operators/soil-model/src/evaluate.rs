//! Cross-validation of training as a whole, with all selection and tuning inside the folds.

use std::collections::BTreeSet;
use std::fmt;

use rayon::prelude::*;
use soilflow_numeric::mean;
use soilflow_records::Estimate;

use crate::ensemble::Bench;
use crate::interval::Interval;
use crate::model::outcomes;
use crate::progress::Progress;
use crate::skill::Outcome;
use crate::split::{self, Row, gather};
use crate::{Recipe, Skill, SoilModel, TrainError, Training};

/// What a model that had not seen a row made of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    /// The row, from 0.
    pub row: usize,
    /// The target's name.
    pub target: String,
    /// The lab's value.
    pub observed: f64,
    /// The model's value.
    pub predicted: f64,
    /// The low end of its 90% interval.
    pub low: f64,
    /// The high end.
    pub high: f64,
}

/// The result of [`evaluate`]. It prints as a table.
#[derive(Clone, Debug, PartialEq)]
pub struct Evaluation {
    /// One for each lab value, by row and then by target.
    pub predictions: Vec<Prediction>,
    /// The recipe's accuracy, per target.
    pub skill: Vec<Skill>,
    /// The accuracy of always predicting the training folds' mean.
    pub baseline: Vec<Skill>,
    /// The HYPERVIEW score: mean squared error over the baseline's, averaged over the targets.
    pub score: f64,
    /// Rows that repeat a group, place or spectrum of another fold, and did not train for it.
    pub repeats: usize,
}

/// One recipe's accuracy in [`compare`].
#[derive(Clone, Debug, PartialEq)]
pub struct Score {
    /// The HYPERVIEW score.
    pub score: f64,
    /// R² per target.
    pub r2: Vec<f64>,
}

/// Trains without each fold in turn, and predicts it. `folds` has a number for each row.
pub fn evaluate(
    training: &Training,
    folds: &[usize],
    recipe: Recipe,
    progress: &(dyn Fn(&str, f32) + Sync),
) -> Result<Evaluation, TrainError> {
    let folds = Fold::all(training, folds)?;
    let progress = Progress::start("cross-validating", progress);
    let advance = |share| progress.advance(share / folds.len() as f32);
    let estimates = for_each(&folds, |fold| {
        let model = SoilModel::fit(training, &indices(&fold.seen), recipe, &advance)?;
        Ok(model.estimate(&training.examples(indices(&fold.unseen)))?)
    })?;

    let (mut predictions, mut values) = (Vec::new(), Vec::new());
    for (fold, estimates) in folds.iter().zip(&estimates) {
        for (&Row { index: row, .. }, estimates) in fold.unseen.iter().zip(estimates) {
            for (target, estimate) in training.targets.iter().zip(estimates) {
                let Some(observed) = target.values[row] else { continue };
                let target = target.name.clone();
                let Estimate { value, low, high, .. } = estimate.ok_or_else(|| {
                    TrainError::Learner(format!("the {target} of row {row} is not finite"))
                })?;
                let (predicted, low, high) = (value.0, low.0, high.0);
                predictions.push(Prediction { row, target, observed, predicted, low, high });
            }
        }
        let value = |estimate: &Option<Estimate>| estimate.map_or(f64::NAN, |e| e.value.0);
        values.push(estimates.iter().map(|row| row.iter().map(value).collect()).collect());
    }
    predictions.sort_by_key(|prediction| prediction.row);

    let (mut skill, mut baseline) = (Vec::new(), Vec::new());
    let pooled = pool(training, &folds, &values);
    for (target, outcomes) in training.targets.iter().zip(&pooled) {
        let own = predictions.iter().filter(|prediction| prediction.target == target.name);
        let coverage = mean(own.map(|p| f64::from((p.low..=p.high).contains(&p.observed))));
        skill.push(Skill::of(&target.name, outcomes, coverage));
        let constant = Outcome::of_baseline(outcomes);
        baseline.push(Skill::of(&target.name, &constant, Interval::coverage(&constant)));
    }
    let repeats = BTreeSet::from_iter(folds.iter().flat_map(|fold| &fold.repeats)).len();
    progress.finish();
    Ok(Evaluation { predictions, skill, baseline, score: score(&pooled), repeats })
}

/// The accuracy that [`evaluate`] gives each recipe, in a fraction of the time: members are
/// fitted once for all recipes, and no intervals are measured.
pub fn compare(
    training: &Training,
    folds: &[usize],
    recipes: &[Recipe],
) -> Result<Vec<Score>, TrainError> {
    let folds = Fold::all(training, folds)?;
    let by_fold = for_each(&folds, |fold| {
        let rows = split::arrange_for_training(training, &indices(&fold.seen))?;
        let examples = training.examples(indices(&fold.unseen));
        let mut values = vec![Vec::new(); recipes.len()];
        for alike in gather(recipes.iter().map(|recipe| recipe.encoding)) {
            let sharing: Vec<Recipe> = alike.iter().map(|&at| recipes[at]).collect();
            let bench = Bench::fit(training, &rows, &sharing)?;
            for at in alike {
                values[at] = bench.mix(recipes[at]).predict(&examples)?;
            }
        }
        Ok(values)
    })?;
    let judge = |recipe: usize| {
        let values: Vec<_> = by_fold.iter().map(|fold| fold[recipe].clone()).collect();
        let pooled = pool(training, &folds, &values);
        let r2 = pooled.iter().map(|outcomes| Skill::of("", outcomes, 0.0).r2).collect();
        Score { score: score(&pooled), r2 }
    };
    Ok((0..recipes.len()).map(judge).collect())
}

struct Fold {
    number: usize,
    seen: Vec<Row>,
    unseen: Vec<Row>,
    /// Rows of other folds that would give this one away.
    repeats: Vec<usize>,
}

impl Fold {
    fn all(training: &Training, folds: &[usize]) -> Result<Vec<Fold>, TrainError> {
        training.check()?;
        let all: Vec<usize> = (0..training.features.len()).collect();
        if folds.len() != all.len() {
            let (given, rows) = (folds.len(), all.len());
            return Err(TrainError::Invalid(format!("there are {given} folds for {rows} rows")));
        }
        let rows = split::arrange(training, &all)?;
        split::check_enough(training, &rows)?;
        let numbers = BTreeSet::from_iter(folds);
        if numbers.len() < 2 {
            return Err(TrainError::Invalid("cross-validation needs at least two folds".into()));
        }
        // No lab value of a fold may bear on its model, not even on which rows train it.
        let groups = split::groups(training, &all, false)?;
        let fold = |&number: &usize| {
            let (unseen, rest): (Vec<Row>, Vec<Row>) =
                rows.iter().partition(|row| folds[row.index] == number);
            let held = BTreeSet::from_iter(unseen.iter().map(|row| groups[row.index]));
            let (repeats, seen): (Vec<Row>, Vec<Row>) =
                rest.iter().partition(|row| held.contains(&groups[row.index]));
            Fold { number, seen, unseen, repeats: indices(&repeats) }
        };
        Ok(numbers.into_iter().map(fold).collect())
    }
}

fn indices(rows: &[Row]) -> Vec<usize> {
    rows.iter().map(|row| row.index).collect()
}

/// Works on the folds in parallel; of those that fail, names the first.
fn for_each<T: Send>(
    folds: &[Fold],
    work: impl Fn(&Fold) -> Result<T, TrainError> + Sync,
) -> Result<Vec<T>, TrainError> {
    let attempt = |fold: &Fold| {
        work(fold).map_err(|reason| TrainError::Fold { fold: fold.number, reason: reason.into() })
    };
    folds.par_iter().map(attempt).collect::<Vec<_>>().into_iter().collect()
}

/// Per target, the outcomes of `values`, which are by fold, row and target.
fn pool(training: &Training, folds: &[Fold], values: &[Vec<Vec<f64>>]) -> Vec<Vec<Outcome>> {
    let mut pooled = vec![Vec::new(); training.targets.len()];
    for (fold, values) in folds.iter().zip(values) {
        let by_target = outcomes(training, fold.number, &fold.seen, &fold.unseen, values);
        pooled.iter_mut().zip(by_target).for_each(|(pooled, outcomes)| pooled.extend(outcomes));
    }
    pooled
}

/// Equation 11 of the HyperSoilNet paper.
fn score(by_target: &[Vec<Outcome>]) -> f64 {
    mean(by_target.iter().map(|outcomes| {
        mean(outcomes.iter().map(|o| (o.observed - o.predicted).powi(2)))
            / mean(outcomes.iter().map(|o| (o.observed - o.baseline).powi(2)))
    }))
}

impl fmt::Display for Evaluation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.skill.iter().map(|skill| skill.target.chars().count()).fold(6, usize::max);
        let heading = "predictor   rows      R²       RMSE        MAE  score  coverage  validated";
        writeln!(f, "{:width$}  {heading}", "target")?;
        for (model, baseline) in self.skill.iter().zip(&self.baseline) {
            // Four significant digits of the baseline's error.
            let decimals = (3.0 - baseline.rmse.log10().floor()).clamp(0.0, 8.0) as usize;
            for (predictor, skill) in [("model", model), ("baseline", baseline)] {
                let Skill { target, rows, r2, rmse, mae, .. } = skill;
                writeln!(
                    f,
                    "{target:width$}  {predictor:9} {rows:6} {r2:7.3} {rmse:10.decimals$} \
                     {mae:10.decimals$} {:6.3} {:8.1}%  {}",
                    (rmse / baseline.rmse).powi(2),
                    100.0 * skill.coverage,
                    if skill.validated { "yes" } else { "no" },
                )?;
            }
        }
        write!(
            f,
            "HYPERVIEW score {:.3} (lower is better; the baseline, the training mean, scores 1)",
            self.score
        )?;
        if self.repeats > 0 {
            write!(
                f,
                "\n{} rows repeat a group, place or spectrum of another fold, and did not train for it",
                self.repeats
            )?;
        }
        Ok(())
    }
}
