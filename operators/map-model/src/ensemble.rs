//! The soil model's default ensemble, distilled into a form that is quick enough for every pixel.
//!
//! The ensemble describes and resamples each spectrum, which suits a field but would take a scene
//! hours. A linear model with boosted corrections learns its answers to blends of the training
//! spectra (Buciluă, Caruana and Niculescu-Mizil 2006). That copy is what competes and is judged.

use ndarray::{Array2, ArrayView1};
use rand::Rng;
use serde::{Deserialize, Serialize};
use soilflow_records::{Library, Patch, Target};
use soilflow_soil_model::learners::{Plsr, Table};
use soilflow_soil_model::{Recipe, Training, train};
use soilflow_spectra::Features;

use crate::panel::Lessons;
use crate::paper::{Booster, BoosterSettings};
use crate::{FitError, seeded};

const BLENDS: usize = 400;
/// The most of the difference between two spectra that is added to a third.
const BLEND_REACH: f32 = 0.5;
const COMPONENTS: usize = 30;
/// The corrections see the linear prediction and this many runs of bands.
const RUNS: usize = 12;
const CORRECTIONS: BoosterSettings = BoosterSettings {
    rounds: 40,
    learning_rate: 0.2,
    max_depth: 3,
    min_child_weight: 5.0,
    l2: 1.0,
    column_share: 1.0,
};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Distilled {
    linear: Plsr,
    corrections: Booster,
}

impl Distilled {
    pub fn fit(lessons: &Lessons) -> Result<Distilled, FitError> {
        let bands = &lessons.window.bands;
        let pixel = |log: &Vec<f32>| {
            let reflectance = log.iter().map(|log| log.exp()).collect();
            Patch { height: 1, width: 1, reflectance, usable: vec![true] }
        };
        // The ensemble holds predictions of amounts above zero, and scores are not amounts.
        let level = crate::mean(lessons.scores.iter().copied());
        let values = lessons.scores.iter().map(|score| Some(score - level)).collect();
        let mut logs: Vec<Vec<f32>> = lessons.spectra.iter().map(|s| s.log.clone()).collect();
        let library = Library {
            bands: bands.clone(),
            patches: logs.iter().map(pixel).collect(),
            places: None,
            covariates: Vec::new(),
            targets: vec![Target { name: "the analyte".into(), values }],
        };
        let mut training = Training::from_library(library, Vec::new())?;
        training.groups = Some(lessons.groups.iter().map(|&group| group as u32).collect());
        let teacher = train(&training, Recipe::default(), &|_, _| {})?;

        logs.extend(blends(&logs));
        let answer = |log: &Vec<f32>| {
            let estimates = teacher.predict(bands, &Features::of(bands, &pixel(log))?).ok()?;
            Some(estimates.first()?.as_ref()?.value.0 + level)
        };
        let answers = logs.iter().map(answer).collect::<Option<Vec<f64>>>();
        let answers =
            answers.ok_or(FitError::Learner("the ensemble's value is not finite".into()))?;
        Distilled::copy(&logs, answers)
    }

    pub fn predict(&self, log: &[f32]) -> f64 {
        let linear = self.linear.predict(ArrayView1::from(log))[0];
        linear + self.corrections.predict(&outline(linear, log))
    }

    fn copy(logs: &[Vec<f32>], answers: Vec<f64>) -> Result<Distilled, FitError> {
        let features = Array2::from_shape_fn((logs.len(), logs[0].len()), |(i, j)| logs[i][j]);
        let (answers, one_fold) = ([answers], vec![0; logs.len()]);
        let table = Table::new(features.view(), &answers, &one_fold, &one_fold)?;
        let (linear, _) = Plsr::fit(table, &[COMPONENTS]).remove(0);
        let left_over = |(log, answer): (&Vec<f32>, &f64)| {
            let predicted = linear.predict(ArrayView1::from(log))[0];
            (outline(predicted, log), answer - predicted)
        };
        let (outlines, errors): (Vec<_>, Vec<_>) =
            logs.iter().zip(&answers[0]).map(left_over).unzip();
        let shape = (outlines.len(), outlines[0].len());
        let outlines = Array2::from_shape_fn(shape, |(i, j)| outlines[i][j]);
        Ok(Distilled { linear, corrections: Booster::fit(outlines.view(), &errors, CORRECTIONS)? })
    }
}

fn blends(logs: &[Vec<f32>]) -> Vec<Vec<f32>> {
    let mut rng = seeded();
    let blend = |at: usize| {
        let [from, to] = [(); 2].map(|()| &logs[rng.random_range(0..logs.len())]);
        let share = rng.random_range(0.0..BLEND_REACH);
        let bands = logs[at % logs.len()].iter().zip(from).zip(to);
        bands.map(|((base, from), to)| base + share * (to - from)).collect()
    };
    (0..BLENDS).map(blend).collect()
}

/// The linear prediction, the brightness, and each run of bands beside that brightness.
fn outline(linear: f64, log: &[f32]) -> Vec<f32> {
    let mean = |run: &[f32]| run.iter().sum::<f32>() / run.len() as f32;
    let mut outline = Vec::with_capacity(RUNS + 2);
    outline.extend(log.chunks(log.len().div_ceil(RUNS)).map(mean));
    let brightness = mean(&outline);
    outline.iter_mut().for_each(|run| *run -= brightness);
    outline.extend([brightness, linear as f32]);
    outline
}
