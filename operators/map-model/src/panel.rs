//! Every candidate, fitted to one set of samples.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};

use ndarray::Array2;
use rayon::prelude::*;
use soilflow_geostat::{Kriging, Transform};

use crate::ensemble::Distilled;
use crate::folds::{Folds, pick};
use crate::interpolator::Interpolator;
use crate::paper::{Method, Selection};
use crate::spectrum::{Spectrum, Window};
use crate::surface::{Regression, Rule};
use crate::survey::Samples;
use crate::{FitError, MapRecipe, mean};

/// The fewest independent spectra that the innermost fit may have.
const MIN_SPECTRA: usize = 12;
/// Spectral models learn from no more samples than this, since their cost grows with its cube.
const MAX_SPECTRA: usize = 500;
/// Trials per learner: in the contest, and where the paper's recipe is judged alone.
const TRIALS: (usize, usize) = (10, 40);

/// A way to predict from a spectrum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Entrant {
    Paper(Method),
    Ensemble,
}

impl Entrant {
    pub fn all(recipe: MapRecipe) -> impl Iterator<Item = Entrant> {
        let ensemble = (recipe == MapRecipe::Map).then_some(Entrant::Ensemble);
        Method::ALL.map(Entrant::Paper).into_iter().chain(ensemble)
    }

    pub fn name(self) -> String {
        match self {
            Entrant::Paper(method) => format!("boruta-{}", method.name()),
            Entrant::Ensemble => "ensemble".into(),
        }
    }
}

/// What spectral models learn from.
pub(crate) struct Lessons<'a> {
    pub window: &'a Window,
    pub spectra: Vec<&'a Spectrum>,
    pub values: Vec<f64>,
    /// The values, transformed.
    pub scores: Vec<f64>,
    pub groups: Vec<usize>,
}

pub(crate) struct Panel {
    pub transform: Transform,
    pub mean: f64,
    pub kriging: Option<Arc<Interpolator>>,
    pub selection: Option<Selection>,
    pub regressions: BTreeMap<Entrant, Result<Arc<Regression>, FitError>>,
}

/// A panel for each set of samples that the folds call for, and one for all samples.
pub(crate) struct Bench {
    panels: BTreeMap<Vec<usize>, Panel>,
    /// Entrants that failed on some set, and why. They take part nowhere.
    pub dropped: BTreeMap<Entrant, FitError>,
}

impl Bench {
    /// `advance` hears the share done.
    pub fn fit(
        samples: &Samples,
        folds: &Folds,
        advance: &(dyn Fn(f32) + Sync),
    ) -> Result<Bench, FitError> {
        let splits = folds.outer.iter().flat_map(|(outer, inner)| inner.iter().chain([outer]));
        let mut sets: BTreeSet<Vec<usize>> = splits.map(|split| split.seen.clone()).collect();
        sets.insert((0..samples.all.len()).collect());
        let spectra = |rows: &Vec<usize>| {
            let seen = rows.iter().filter(|&&row| samples.all[row].spectrum.is_some());
            BTreeSet::from_iter(seen.map(|&row| folds.groups[row])).len()
        };
        let fewest = sets.iter().map(spectra).min().unwrap_or(0);
        let (count, done) = (sets.len() as f32, Mutex::new(0.0));
        let fit = |rows: Vec<usize>| {
            let panel = Panel::fit(samples, &rows, &folds.groups, fewest >= MIN_SPECTRA);
            let mut done = done.lock().unwrap_or_else(PoisonError::into_inner);
            *done += 1.0;
            advance(*done / count);
            Ok((rows, panel?))
        };
        let panels: Vec<Result<_, FitError>> =
            Vec::from_iter(sets).into_par_iter().with_max_len(1).map(fit).collect();
        let mut panels: BTreeMap<Vec<usize>, Panel> =
            panels.into_iter().collect::<Result<_, _>>()?;

        let mut dropped = BTreeMap::new();
        if fewest < MIN_SPECTRA && !samples.window.bands.is_empty() {
            let reason = FitError::Invalid(format!(
                "with folds held out, {fewest} distinct samples have a spectrum of bare soil, and \
                 a model needs {MIN_SPECTRA}"
            ));
            dropped.extend(Entrant::all(samples.recipe).map(|entrant| (entrant, reason.clone())));
        }
        for (&entrant, regression) in panels.values().flat_map(|panel| &panel.regressions) {
            if let Err(reason) = regression {
                dropped
                    .insert(entrant, FitError::Invalid(format!("with folds held out, {reason}")));
            }
        }
        for panel in panels.values_mut() {
            panel.regressions.retain(|entrant, _| !dropped.contains_key(entrant));
        }
        Ok(Bench { panels, dropped })
    }

    pub fn panel(&self, rows: &[usize]) -> &Panel {
        &self.panels[rows]
    }
}

impl Panel {
    fn fit(
        samples: &Samples,
        rows: &[usize],
        groups: &[usize],
        spectral: bool,
    ) -> Result<Panel, FitError> {
        let values: Vec<f64> = rows.iter().map(|&row| samples.all[row].value).collect();
        let transform = Transform::fit(&values);
        let score = |row: usize| transform.forward(samples.all[row].value);
        let (points, scores): (Vec<_>, Vec<_>) =
            rows.iter().filter_map(|&row| Some((samples.all[row].point?, score(row)))).unzip();
        let kriging = (!points.is_empty()).then(|| Kriging::fit(&points, &scores)).transpose()?;
        let mut panel = Panel {
            transform,
            mean: mean(values),
            kriging: kriging.map(|kriging| Arc::new(Interpolator::of_scores(kriging, transform))),
            selection: None,
            regressions: BTreeMap::new(),
        };
        if spectral {
            let seen = |&row: &usize| Some((row, samples.all[row].spectrum.as_ref()?));
            let seen: Vec<(usize, &Spectrum)> = rows.iter().filter_map(seen).collect();
            let kept = seen.len().min(MAX_SPECTRA);
            let (rows, spectra): (Vec<_>, _) =
                (0..kept).map(|at| seen[at * seen.len() / kept]).unzip();
            let values = rows.iter().map(|&row| samples.all[row].value).collect();
            let scores = rows.iter().map(|&row| score(row)).collect();
            let groups = pick(groups, &rows);
            panel.learn(
                &Lessons { window: &samples.window, spectra, values, scores, groups },
                samples.recipe,
            );
        }
        Ok(panel)
    }

    pub fn regression(&self, entrant: Entrant) -> Option<&Arc<Regression>> {
        self.regressions.get(&entrant)?.as_ref().ok()
    }

    pub fn learn(&mut self, lessons: &Lessons, recipe: MapRecipe) {
        let trials = if recipe == MapRecipe::Boruta { TRIALS.1 } else { TRIALS.0 };
        let selection = Selection::of(lessons);
        let paper = |method: Method| {
            let selection = selection.clone()?;
            if selection.is_empty() {
                return Ok(Rule::Constant(mean(lessons.scores.iter().copied())));
            }
            let rows: Vec<Vec<f32>> =
                lessons.spectra.iter().map(|s| selection.features(s)).collect();
            let features = Array2::from_shape_fn((rows.len(), rows[0].len()), |(i, j)| rows[i][j]);
            let learner = method.tune(features.view(), &lessons.scores, &lessons.groups, trials)?;
            Ok(Rule::Paper(selection, learner))
        };
        for entrant in Entrant::all(recipe) {
            let rule = match entrant {
                Entrant::Paper(method) => paper(method),
                Entrant::Ensemble => {
                    Distilled::fit(lessons).map(|d| Rule::Ensemble(d, self.transform))
                }
            };
            let regression = rule.map(|rule| Arc::new(Regression::new(rule, &lessons.scores)));
            self.regressions.insert(entrant, regression);
        }
        self.selection = selection.ok();
    }
}
