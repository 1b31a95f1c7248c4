//! Cross-validation of a map recipe on a library, with all selection and tuning inside the folds.

use std::collections::BTreeMap;
use std::fmt;

use soilflow_records::{Library, Target};
use soilflow_soil_model::{Prediction, Skill};
use soilflow_spectra::Features;

use crate::contest::Contest;
use crate::folds::{FOLDS, Folds, pick};
use crate::panel::Bench;
use crate::survey::Samples;
use crate::trial::Trial;
use crate::{Candidate, FitError, MapRecipe, Spectra, Survey, mean};

/// The result of [`evaluate`]. It prints as a table.
#[derive(Clone, Debug, PartialEq)]
pub struct MapEvaluation {
    /// One for each lab value, by row and then by target.
    pub predictions: Vec<Prediction>,
    /// In the library's order.
    pub targets: Vec<TargetEvaluation>,
}

/// How one target fared.
#[derive(Clone, Debug, PartialEq)]
pub struct TargetEvaluation {
    /// The accuracy of the whole recipe, with the winner chosen anew inside each fold.
    pub skill: Skill,
    /// The error of always predicting the training folds' mean.
    pub baseline_rmse: f64,
    /// Each candidate on the same folds. Its note describes a fit to all rows.
    pub candidates: Vec<Candidate>,
    /// The name of each fold's winner.
    pub winners: Vec<String>,
}

/// Holds the recipe's contest without each fold in turn, and predicts that fold. `folds` has a
/// number for each row. A library without bands needs no patches.
pub fn evaluate(
    library: &Library,
    folds: &[usize],
    recipe: MapRecipe,
    progress: &(dyn Fn(&str, f32) + Sync),
) -> Result<MapEvaluation, FitError> {
    if let Some(Target { name, .. }) = library.covariates.first() {
        return Err(FitError::Invalid(format!(
            "the {recipe} recipe cannot use the covariate {name}, which a map's pixels lack"
        )));
    }
    let whole = survey(library, folds.len())?;
    let mut evaluation = MapEvaluation { predictions: Vec::new(), targets: Vec::new() };
    progress("cross-validating", 0.0);
    for (at, target) in library.targets.iter().enumerate() {
        let advance =
            |done| progress("cross-validating", (at as f32 + done) / library.targets.len() as f32);
        evaluation.add(&whole, target, folds, recipe, &advance).map_err(|reason| {
            FitError::Target { target: target.name.clone(), reason: reason.into() }
        })?;
    }
    evaluation.predictions.sort_by_key(|prediction| prediction.row);
    Ok(evaluation)
}

/// A fold from 0 to 4 for each row, as [`crate::fit`] deals them: at random, with the subsamples
/// of one spot and the repeats of one spectrum together.
pub fn default_folds(library: &Library) -> Vec<usize> {
    let rows = library.targets.first().map_or(0, |target| target.values.len());
    // Evaluation will say what is wrong with a library that cannot be dealt.
    let mut folds: Vec<usize> = (0..rows).map(|row| row % FOLDS).collect();
    if let Ok(samples) = survey(library, rows).and_then(|s| Samples::of(&s, MapRecipe::Map))
        && let Ok(dealt) = Folds::dealt(&samples.all)
    {
        for (fold, (split, _)) in dealt.outer.iter().enumerate() {
            split.unseen.iter().for_each(|&at| folds[samples.all[at].row] = fold);
        }
    }
    folds
}

/// The library's places and spectra, with zeros for values.
fn survey(library: &Library, rows: usize) -> Result<Survey, FitError> {
    let Library { bands, patches, places, targets, .. } = library;
    if targets.is_empty() {
        return Err(FitError::Invalid("there is no target to evaluate".into()));
    }
    let lengths = (targets.iter().map(|target| (&*target.name, target.values.len())))
        .chain(places.iter().map(|places| ("the list of places", places.len())))
        .chain(bands.first().map(|_| ("the list of spectra", patches.len())));
    for (name, length) in lengths {
        if length != rows {
            return Err(FitError::Invalid(format!(
                "{name} has {length} rows, and the folds {rows}"
            )));
        }
    }
    let spectra = (!bands.is_empty()).then(|| Spectra {
        bands: bands.clone(),
        features: patches.iter().map(|patch| Features::of(bands, patch)).collect(),
    });
    Ok(Survey { places: places.clone(), values: vec![0.0; rows], spectra })
}

impl MapEvaluation {
    fn add(
        &mut self,
        whole: &Survey,
        target: &Target,
        folds: &[usize],
        recipe: MapRecipe,
        advance: &(dyn Fn(f32) + Sync),
    ) -> Result<(), FitError> {
        let measured = |(row, value): (usize, &Option<f64>)| Some((row, (*value)?));
        let (rows, values): (Vec<usize>, _) =
            target.values.iter().enumerate().filter_map(measured).unzip();
        let spectra = whole.spectra.as_ref().map(|Spectra { bands, features }| Spectra {
            bands: bands.clone(),
            features: rows.iter().map(|&row| features[row].clone()).collect(),
        });
        let places = whole.places.as_ref().map(|places| pick(places, &rows));
        let samples = Samples::of(&Survey { places, values, spectra }, recipe)?;
        let sorted: Vec<usize> = samples.all.iter().map(|sample| rows[sample.row]).collect();
        if let Some(row) =
            rows.iter().filter(|_| sorted.len() < rows.len()).find(|r| !sorted.contains(r))
        {
            return Err(FitError::Invalid(format!(
                "row {row} has no pixel with a value in every band"
            )));
        }

        let folds = Folds::given(&samples.all, &pick(folds, &sorted))?;
        let bench = Bench::fit(&samples, &folds, advance)?;
        let trial = Trial::run(&samples, &bench, &folds)?;
        let contest = Contest::overall(&samples, &bench, &folds)?;
        for (outcome, calibration) in &trial.outcomes {
            let [low, predicted, high] = calibration.interval(&outcome.forecast);
            let (row, target, observed) =
                (sorted[outcome.sample], target.name.clone(), outcome.observed);
            self.predictions.push(Prediction { row, target, observed, predicted, low, high });
        }
        let baseline = trial.outcomes.iter().map(|(o, _)| (o.observed - o.baseline).powi(2));
        self.targets.push(TargetEvaluation {
            skill: Skill { target: target.name.clone(), ..trial.skill.clone() },
            baseline_rmse: mean(baseline).sqrt(),
            candidates: contest.candidates(contest.winner, &folds.groups),
            winners: trial.contests.iter().map(|fold| fold.winner.name()).collect(),
        });
        Ok(())
    }
}

impl fmt::Display for MapEvaluation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.targets.iter().map(|t| t.skill.target.chars().count()).fold(6, usize::max);
        let names = self.targets.iter().flat_map(|target| &target.candidates);
        let names = names.map(|candidate| candidate.name.len()).fold(9, usize::max);
        let heading = "  rows      R²       RMSE        MAE  score  coverage  validated";
        write!(f, "{:width$}  {:names$} {heading}", "target", "predictor")?;
        for TargetEvaluation { skill: model, baseline_rmse, candidates, .. } in &self.targets {
            // Four significant digits of the baseline's error.
            let decimals = (3.0 - baseline_rmse.log10().floor()).clamp(0.0, 8.0) as usize;
            let (target, rivals) =
                (&model.target, candidates.iter().filter(|_| candidates.len() > 1));
            let rivals = rivals.filter_map(|c| Some((&*c.name, c.skill.as_ref()?)));
            for (name, skill) in [("model", model)].into_iter().chain(rivals) {
                let Skill { rows, r2, rmse, mae, .. } = skill;
                write!(
                    f,
                    "\n{target:width$}  {name:names$} {rows:6} {r2:7.3} {rmse:10.decimals$} \
                     {mae:10.decimals$} {:6.3} {:8.1}%  {}",
                    if *baseline_rmse > 0.0 { (rmse / baseline_rmse).powi(2) } else { 1.0 },
                    100.0 * skill.coverage,
                    if skill.validated { "yes" } else { "no" },
                )?;
            }
            let Skill { rows, baseline_mae, .. } = model;
            write!(
                f,
                "\n{target:width$}  {:names$} {rows:6} {:7} {baseline_rmse:10.decimals$} \
                 {baseline_mae:10.decimals$} {:6.3}",
                "baseline", "", 1.0
            )?;
        }
        write!(
            f,
            "\nscore: squared error over that of the baseline, the training mean (lower is better)"
        )?;
        self.targets.iter().try_for_each(|target| target.write_notes(f))
    }
}

impl TargetEvaluation {
    fn write_notes(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let target = &self.skill.target;
        if self.candidates.len() > 1 {
            let mut wins = BTreeMap::<&str, usize>::new();
            self.winners.iter().for_each(|name| *wins.entry(name).or_default() += 1);
            let wins: Vec<String> =
                wins.iter().map(|(name, folds)| format!("{name} {folds}")).collect();
            write!(f, "\n{target}, folds won: {}", wins.join(", "))?;
        }
        // The paper's five learners share one selection, which is told once.
        let mut told = Vec::new();
        for Candidate { name, note, .. } in &self.candidates {
            if let Some(note) = note.as_ref().filter(|note| !told.contains(note)) {
                write!(f, "\n{target}, {}: {note}", name.split('-').next().unwrap_or(name))?;
                told.push(note);
            }
        }
        Ok(())
    }
}
