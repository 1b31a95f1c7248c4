//! A trained model: how it is fitted, stored and applied.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use soilflow_encoder::EncoderError;
use soilflow_records::{Band, Estimate, Format, ReadError};
use soilflow_spectra::{Features, Resampler};

use crate::domain::Domain;
use crate::ensemble::Ensemble;
use crate::interval::Interval;
use crate::learners::BATCH;
use crate::progress::Progress;
use crate::skill::Outcome;
use crate::split::{self, FOLDS, Row};
use crate::training::Example;
use crate::{ModelError, Recipe, Skill, TrainError, Training};

const FORMAT: Format = Format { signature: "soilflow soil model", version: 1 };

/// With fewer rows, holding out a fifth costs much accuracy, so a tenth is held out.
const FEW_ROWS: usize = 100;

/// Predicts soil properties from features, each with a 90% interval.
#[derive(Debug, Serialize, Deserialize)]
pub struct SoilModel {
    bands: Vec<Band>,
    ensemble: Ensemble,
    skill: Vec<Skill>,
    calibrations: Vec<Calibration>,
    domains: Vec<Domain>,
    /// Patch sizes that resemble those in training.
    pixels: RangeInclusive<usize>,
}

/// What is known of one target's predictions.
#[derive(Debug, Serialize, Deserialize)]
struct Calibration {
    interval: Interval,
    /// The values seen in training, and an interval's reach beyond them.
    plausible: RangeInclusive<f64>,
    /// Which domain holds the spectra that had this target.
    domain: usize,
}

/// Trains a model for every target, or says which one lacks what.
///
/// `progress` gets a stage's name and the share done, from 0 to 1. Work runs on the current
/// rayon pool, and its result does not depend on that pool's size.
pub fn train(
    training: &Training,
    recipe: Recipe,
    progress: &(dyn Fn(&str, f32) + Sync),
) -> Result<SoilModel, TrainError> {
    training.check()?;
    if let Some(covariate) = training.covariates.first() {
        return Err(TrainError::Invalid(format!(
            "a model cannot use the covariate {}, which scenes lack; covariates are for evaluation",
            covariate.name
        )));
    }
    let progress = Progress::start("training", progress);
    let rows: Vec<usize> = (0..training.features.len()).collect();
    let model = SoilModel::fit(training, &rows, recipe, &|share| progress.advance(share))?;
    progress.finish();
    Ok(model)
}

impl SoilModel {
    /// The bands that the model was trained in.
    pub fn bands(&self) -> &[Band] {
        &self.bands
    }

    /// Held-out accuracy, in the order of the training set's targets.
    pub fn skill(&self) -> &[Skill] {
        &self.skill
    }

    /// Whether a scene with these bands can be used; if not, what it lacks.
    pub fn covers(&self, bands: &[Band]) -> Result<(), String> {
        Resampler::new(bands, &self.bands).map(drop).map_err(|uncovered| uncovered.to_string())
    }

    /// An estimate for each target in [`SoilModel::skill`], from features in a scene's `bands`;
    /// `None` where it is not finite.
    ///
    /// It is validated if the target is, the spectrum resembles those in training, the value is
    /// plausible beside theirs, and the scene's bands are about as fine as the model's or finer.
    pub fn predict(
        &self,
        bands: &[Band],
        features: &Features,
    ) -> Result<Vec<Option<Estimate>>, ModelError> {
        Ok(self.predict_all(bands, std::slice::from_ref(features))?.concat())
    }

    /// What [`SoilModel::predict`] gives for each patch, in batches on the current rayon pool.
    pub fn predict_all(
        &self,
        bands: &[Band],
        patches: &[Features],
    ) -> Result<Vec<Vec<Option<Estimate>>>, ModelError> {
        let resampler =
            (bands != self.bands).then(|| Resampler::new(bands, &self.bands)).transpose()?;
        let predict = |batch: &[Features]| {
            let batch = match &resampler {
                Some(resampler) => batch.iter().map(|f| f.resampled(resampler)).collect(),
                None => batch.iter().all(|f| f.describes(bands)).then_some(Cow::Borrowed(batch)),
            };
            let batch = batch.ok_or(ModelError::Features(bands.len()))?;
            let example = |features| Example { features, covariates: Vec::new() };
            Ok(self.estimate(&batch.iter().map(example).collect::<Vec<_>>())?)
        };
        // An encoder's rounding may depend on its batch, and an estimate must not.
        let batch = if self.ensemble.inputs.has_encoder() { 1 } else { BATCH };
        let batches: Result<Vec<_>, ModelError> = patches.par_chunks(batch).map(predict).collect();
        let mut estimates: Vec<_> = batches?.into_iter().flatten().collect();
        if resampler.is_some_and(|resampler| resampler.blurs()) {
            let all = estimates.iter_mut().flatten().flatten();
            all.for_each(|estimate| estimate.validated = false);
        }
        Ok(estimates)
    }

    /// The model behind a signature, a format version and a checksum.
    pub fn to_bytes(&self) -> Vec<u8> {
        FORMAT.write(self)
    }

    /// Reads what [`SoilModel::to_bytes`] wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<SoilModel, ReadError> {
        FORMAT.read(bytes)
    }

    /// Trains on some rows of a checked training set, and tells `advance` each share done.
    pub(crate) fn fit(
        training: &Training,
        indices: &[usize],
        recipe: Recipe,
        advance: &(dyn Fn(f32) + Sync),
    ) -> Result<SoilModel, TrainError> {
        let rows = split::arrange_for_training(training, indices)?;
        let count = if rows.len() < FEW_ROWS { 2 * FOLDS } else { FOLDS };
        let folds = split::deal(&rows, count);
        let fit = |rows: &[Row]| {
            Ensemble::fit(training, rows, recipe).inspect(|_| advance(1.0 / (count + 1) as f32))
        };
        // Everything is fitted again without each fold, the mixing weights included.
        let hold_out = |fold: usize| -> Result<Vec<Vec<Outcome>>, TrainError> {
            let side = |inside: bool| -> Vec<Row> {
                let rows = rows.iter().zip(&folds).filter(|(_, f)| (**f == fold) == inside);
                rows.map(|(&row, _)| row).collect()
            };
            let (seen, unseen) = (side(false), side(true));
            let examples = training.examples(unseen.iter().map(|row| row.index));
            Ok(outcomes(training, fold, &seen, &unseen, &fit(&seen)?.predict(&examples)?))
        };
        let hold_out_each = || (0..count).into_par_iter().map(hold_out).collect::<Vec<_>>();
        let (ensemble, by_fold) = rayon::join(|| fit(&rows), hold_out_each);
        let by_fold: Vec<_> = by_fold.into_iter().collect::<Result<_, _>>()?;
        SoilModel::calibrate(training, &rows, ensemble?, &by_fold)
    }

    fn calibrate(
        training: &Training,
        rows: &[Row],
        ensemble: Ensemble,
        by_fold: &[Vec<Vec<Outcome>>],
    ) -> Result<SoilModel, TrainError> {
        let (mut skill, mut calibrations, mut domains) = (Vec::new(), Vec::new(), Vec::new());
        let mut domain_rows: Vec<Vec<Row>> = Vec::new();
        for (at, target) in training.targets.iter().enumerate() {
            let outcomes: Vec<Outcome> = by_fold.iter().flat_map(|f| &f[at]).copied().collect();
            if outcomes.is_empty() {
                let name = &target.name;
                return Err(TrainError::Learner(format!("no sample of {name} could be held out")));
            }
            skill.push(Skill::of(&target.name, &outcomes, Interval::coverage(&outcomes)));

            let measured: Vec<Row> =
                rows.iter().copied().filter(|row| target.values[row.index].is_some()).collect();
            let values = || measured.iter().filter_map(|row| target.values[row.index]);
            let interval = Interval::of(&outcomes);
            let plausible = interval.around(values().fold(f64::MAX, f64::min)).0
                ..=interval.around(values().fold(f64::MIN, f64::max)).1;
            let domain = domain_rows.iter().position(|known| *known == measured);
            let domain = domain.unwrap_or(domains.len());
            if domain == domains.len() {
                domains.push(Domain::of(training, &measured)?);
                domain_rows.push(measured);
            }
            calibrations.push(Calibration { interval, plausible, domain });
        }
        let sizes = || rows.iter().map(|row| training.features[row.index].pixels);
        let pixels = match sizes().min().zip(sizes().max()) {
            Some((least, most)) if ensemble.inputs.sees_pixels() => least / 2..=most * 2,
            _ => 0..=u32::MAX as usize,
        };
        let bands = training.bands.clone();
        Ok(SoilModel { bands, ensemble, skill, calibrations, domains, pixels })
    }

    /// For each example, which is in the model's bands, an estimate per target.
    pub(crate) fn estimate(
        &self,
        examples: &[Example],
    ) -> Result<Vec<Vec<Option<Estimate>>>, EncoderError> {
        let spectra = || examples.iter().map(|example| example.features.mean.as_slice());
        let familiar: Vec<_> = self.domains.iter().map(|d| d.contains(spectra())).collect();
        let estimate = |(row, values): (usize, Vec<f64>)| {
            let targets = values.into_iter().zip(&self.calibrations).zip(&self.skill);
            let estimates = targets.map(|((value, calibration), skill)| {
                let (low, high) = calibration.interval.around(value);
                let validated = skill.validated
                    && familiar[calibration.domain][row]
                    && self.pixels.contains(&examples[row].features.pixels)
                    && calibration.plausible.contains(&value);
                Estimate::new(value, low, high, validated)
            });
            estimates.collect()
        };
        Ok(self.ensemble.predict(examples)?.into_iter().enumerate().map(estimate).collect())
    }
}

/// Per target, how the `predictions` for the `unseen` rows turned out.
pub(crate) fn outcomes(
    training: &Training,
    fold: usize,
    seen: &[Row],
    unseen: &[Row],
    predictions: &[Vec<f64>],
) -> Vec<Vec<Outcome>> {
    let of_target = |(at, target): (usize, _)| {
        let predicted = unseen.iter().zip(predictions).map(|(&row, values)| (row, values[at]));
        Outcome::of_fold(target, fold, seen.iter().map(|row| row.index), predicted)
    };
    training.targets.iter().enumerate().map(of_target).collect()
}
