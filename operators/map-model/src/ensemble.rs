//! The soil model's default ensemble, distilled into a form that is quick enough for every pixel.
//!
//! The ensemble describes and resamples each spectrum, which suits a field but would take a scene
//! far too long. A linear model with a radial bump at each training spectrum learns its answers to
//! blends of those spectra (Buciluă, Caruana and Niculescu-Mizil 2006). That copy is what competes.

use ndarray::Array2;
use rand::Rng;
use serde::{Deserialize, Serialize};
use soilflow_numeric::{Cholesky, dot, vectorised_fn};
use soilflow_records::{Library, Patch, Target};
use soilflow_soil_model::{Recipe, Training, train};
use soilflow_spectra::Features;

use crate::axes::{Axes, project};
use crate::block::Scratch;
use crate::lanes::{LANES, Lanes, decay, weigh};
use crate::panel::Lessons;
use crate::{FitError, mean, seeded};

const BLENDS: usize = 800;
/// The most of the difference between two spectra that is added to a third.
const BLEND_REACH: f32 = 0.5;
// These two bound the time that a pixel takes.
const MAX_AXES: usize = 48;
const MAX_BUMPS: usize = 200;
// The bumps have about the form of the ensemble's sharpest kernels.
const WHITENING: f32 = 0.85;
const DECAY: f32 = 2.0;
/// The teacher's answers have no noise, so the penalty only has to keep the solution stable.
const RIDGE: f64 = 1e-6;
/// Slopes are damped in directions with less than this share of the last axis's variance. Training
/// spectra hardly vary there, but new ones do, and a slope would magnify their noise.
const FAINT: f64 = 0.3;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Distilled {
    basis: Basis,
    weights: Vec<f32>,
    level: f64,
}

#[derive(Debug, Serialize, Deserialize)]
struct Basis {
    axes: Axes,
    /// Per axis: the factor that whitens it, and where each bump lies along it.
    bumps: Vec<(f32, Vec<f32>)>,
}

impl Distilled {
    pub fn fit(lessons: &Lessons) -> Result<Distilled, FitError> {
        let bands = &lessons.window.bands;
        let pixel = |log: &Vec<f32>| {
            let reflectance = log.iter().map(|log| log.exp()).collect();
            Patch { height: 1, width: 1, reflectance, usable: vec![true] }
        };
        let values = lessons.values.iter().copied().map(Some).collect();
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

        let basis = Basis::of(&logs)?;
        logs.extend(blends(&logs));
        let features = logs.iter().map(|log| Features::of(bands, &pixel(log)));
        let answers = features.collect::<Option<Vec<_>>>().and_then(|features| {
            let estimates = teacher.predict_all(bands, &features).ok()?.into_iter();
            estimates.map(|all| Some(all.first()?.as_ref()?.value.0)).collect::<Option<Vec<f64>>>()
        });
        let answers =
            answers.ok_or(FitError::Learner("the ensemble's value is not finite".into()))?;
        Distilled::copy(basis, &logs, &answers)
    }

    /// A lab value, not a score: absorption is about linear in the amount that causes it.
    pub fn predict(&self, log: &[f32]) -> f64 {
        self.level + f64::from(dot(&self.basis.expand(log), &self.weights))
    }

    /// [`Distilled::predict`] for a block.
    pub fn predict_block(&self, logs: &[Lanes], scratch: &mut Scratch) -> [f64; LANES] {
        project(&self.basis.axes, logs, scratch);
        heights(&self.basis, &mut scratch.scores, &mut scratch.nodes);
        let (of_bumps, slopes) = self.weights.split_at(scratch.nodes.len());
        let (bumps, plane) = (weigh(of_bumps, &scratch.nodes), weigh(slopes, &scratch.features));
        std::array::from_fn(|l| self.level + f64::from(bumps.0[l] + plane.0[l]))
    }

    fn copy(basis: Basis, logs: &[Vec<f32>], answers: &[f64]) -> Result<Distilled, FitError> {
        let rows: Vec<Vec<f32>> = logs.iter().map(|log| basis.expand(log)).collect();
        let (count, columns) = (rows.len(), rows[0].len());
        let centre: Vec<f64> =
            (0..columns).map(|j| mean(rows.iter().map(|row| row[j].into()))).collect();
        let design =
            Array2::from_shape_fn((count, columns), |(i, j)| f64::from(rows[i][j]) - centre[j]);
        let mut gram = design.t().dot(&design);
        let faint = basis.axes.deviations.last().map_or(0.0, |&d| FAINT * f64::from(d).powi(2));
        for j in 0..columns {
            let is_slope = j >= columns - logs[0].len();
            gram[(j, j)] += RIDGE + if is_slope { count as f64 * faint } else { 0.0 };
        }
        let factor =
            Cholesky::of(gram).ok_or(FitError::Learner("distilling: no solution".into()))?;
        let level = mean(answers.iter().copied());
        let offsets = Array2::from_shape_fn((count, 1), |(i, _)| answers[i] - level);
        let weights = factor.solve(design.t().dot(&offsets));
        let weights: Vec<f32> = weights.iter().map(|&weight| weight as f32).collect();
        let at_centre: f64 = weights.iter().zip(centre).map(|(&w, c)| f64::from(w) * c).sum();
        Ok(Distilled { basis, weights, level: level - at_centre })
    }
}

impl Basis {
    fn of(logs: &[Vec<f32>]) -> Result<Basis, FitError> {
        let axes = Axes::of(&logs.iter().map(Vec::as_slice).collect::<Vec<_>>(), MAX_AXES)?;
        let squares = axes.deviations.iter().map(|deviation| deviation.powf(2.0 - 2.0 * WHITENING));
        let typical_length = squares.sum::<f32>().sqrt();
        let factor = |deviation: &f32| (deviation.powf(-WHITENING) / typical_length, Vec::new());
        let mut bumps: Vec<(f32, Vec<f32>)> = axes.deviations.iter().map(factor).collect();
        let count = logs.len().min(MAX_BUMPS);
        for offsets in (0..count).map(|at| axes.offsets(&logs[at * logs.len() / count])) {
            for ((factor, along), score) in bumps.iter_mut().zip(axes.scores(&offsets)) {
                along.push(*factor * score);
            }
        }
        Ok(Basis { axes, bumps })
    }

    /// The height of each bump at a log spectrum, then that spectrum less the mean one.
    fn expand(&self, log: &[f32]) -> Vec<f32> {
        let offsets = self.axes.offsets(log);
        let mut heights = vec![0.0; self.bumps[0].1.len()];
        for ((factor, along), score) in self.bumps.iter().zip(self.axes.scores(&offsets)) {
            let own = factor * score;
            heights.iter_mut().zip(along).for_each(|(sum, at)| *sum += (at - own) * (at - own));
        }
        heights.iter_mut().for_each(|squared: &mut f32| *squared = (-DECAY * squared.sqrt()).exp());
        [heights, offsets].concat()
    }
}

vectorised_fn! {
    /// The height of each bump at a block's scores, which it whitens.
    fn heights(basis: &Basis, scores: &mut [Lanes], heights: &mut Vec<Lanes>) {
        Lanes::set_rows(scores, &basis.bumps, |score, (factor, _), _| factor * score);
        heights.resize(basis.bumps[0].1.len(), Lanes::default());
        for (bump, height) in heights.iter_mut().enumerate() {
            let mut squared = Lanes::default();
            for (own, (_, along)) in scores.iter().zip(&basis.bumps) {
                let at = along[bump];
                squared = Lanes::each(|l| squared.0[l] + (at - own.0[l]) * (at - own.0[l]));
            }
            *height = squared;
        }
        for height in heights {
            *height = Lanes::each(|l| decay(DECAY * height.0[l].sqrt()));
        }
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
