//! Chooses among a panel's candidates by their error on held-out folds.

use std::collections::BTreeMap;
use std::sync::Arc;

use soilflow_geostat::{Kriging, Point};

use crate::folds::{Folds, Split};
use crate::forecast::{Forecast, Outcome, Score};
use crate::interpolator::Interpolator;
use crate::joint::Slope;
use crate::panel::{Bench, Entrant, Panel};
use crate::skill::{cross_calibrated, self_calibrated, squared_error};
use crate::surface::{Errors, Spectral, Surface};
use crate::survey::Samples;
use crate::{Candidate, FitError, mean};

/// A more involved candidate must bring the squared error down to this share of a simpler one's.
const CLEAR_GAIN: f64 = 0.95;

/// Simpler ones sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Choice {
    Kriging,
    Spectral(Entrant),
    KrigedResiduals(Entrant),
}

impl Choice {
    pub fn name(self) -> String {
        match self {
            Choice::Kriging => "kriging".into(),
            Choice::Spectral(entrant) => entrant.name(),
            Choice::KrigedResiduals(entrant) => format!("{}+kriging", entrant.name()),
        }
    }

    pub fn entrant(self) -> Option<Entrant> {
        match self {
            Choice::Kriging => None,
            Choice::Spectral(entrant) | Choice::KrigedResiduals(entrant) => Some(entrant),
        }
    }
}

pub(crate) struct Contest<'a> {
    samples: &'a Samples,
    bench: &'a Bench,
    /// The candidates, fitted to all samples of the contest.
    pub panel: &'a Panel,
    splits: Vec<Split>,
    /// Each candidate's forecasts of all those samples. Kriging fills in where a spectrum lacks.
    pub outcomes: BTreeMap<Choice, Vec<Outcome>>,
    errors: BTreeMap<Entrant, Errors>,
    pub winner: Choice,
}

impl<'a> Contest<'a> {
    /// The contest among all samples, on the outer folds.
    pub fn overall(
        samples: &'a Samples,
        bench: &'a Bench,
        folds: &Folds,
    ) -> Result<Contest<'a>, FitError> {
        let rows = Vec::from_iter(0..samples.all.len());
        Contest::hold(
            samples,
            bench,
            &rows,
            folds.outer.iter().map(|(split, _)| split.clone()).collect(),
        )
    }

    pub fn hold(
        samples: &'a Samples,
        bench: &'a Bench,
        rows: &[usize],
        splits: Vec<Split>,
    ) -> Result<Contest<'a>, FitError> {
        let (panel, outcomes, errors) = (bench.panel(rows), BTreeMap::new(), BTreeMap::new());
        let mut contest =
            Contest { samples, bench, panel, splits, outcomes, errors, winner: Choice::Kriging };
        if panel.kriging.is_some() {
            contest.outcomes.insert(Choice::Kriging, contest.held_out(Choice::Kriging));
        }
        panel.regressions.keys().for_each(|&entrant| contest.enter(entrant));

        let is_constant = |entrant| panel.regression(entrant).is_some_and(|r| r.is_constant());
        let rank =
            |&entrant: &Entrant| (is_constant(entrant), contest.error(Choice::Spectral(entrant)));
        let best = panel
            .regressions
            .keys()
            .copied()
            .reduce(|a, b| if rank(&b) < rank(&a) { b } else { a });
        match best {
            Some(entrant) if panel.kriging.is_none() => contest.winner = Choice::Spectral(entrant),
            Some(entrant) if !is_constant(entrant) => {
                let (plain, kriged) = (Choice::Spectral(entrant), Choice::KrigedResiduals(entrant));
                contest.outcomes.insert(kriged, contest.with_kriged_residuals(entrant)?);
                let beats = |a, b| contest.error(a) < CLEAR_GAIN * contest.error(b);
                let best = if beats(kriged, plain) { kriged } else { plain };
                contest.winner = if beats(best, Choice::Kriging) { best } else { Choice::Kriging };
            }
            None if panel.kriging.is_none() => {
                let reason = bench.dropped.values().next().cloned();
                return Err(reason.unwrap_or(FitError::TooFewSamples(rows.len())));
            }
            _ => {}
        }
        Ok(contest)
    }

    /// A candidate, fitted to all samples of the contest.
    pub fn surface(&self, choice: Choice) -> Result<Surface, FitError> {
        let mut surface = plain(self.panel, choice);
        if let Some((spectral, entrant)) = surface.spectral.as_mut().zip(choice.entrant()) {
            spectral.errors = self.errors[&entrant];
            if choice == Choice::KrigedResiduals(entrant) {
                spectral.residuals = Some(self.kriged_residuals(entrant)?);
            }
        }
        Ok(surface)
    }

    /// The held-out residuals of a regression. The samples must have places.
    pub fn kriged_residuals(&self, entrant: Entrant) -> Result<Arc<Interpolator>, FitError> {
        let (points, residuals) = self.residuals(self.outcomes[&Choice::Spectral(entrant)].iter());
        Ok(Arc::new(Interpolator::of(Kriging::fit(&points, &residuals)?)))
    }

    /// How a candidate's held-out errors go with its forecasts from spectra.
    pub fn slope(&self, choice: Choice) -> Slope {
        let outcomes = self.outcomes[&choice].iter().filter(|o| self.has_spectrum(o));
        let pair =
            |o: &Outcome| (self.panel.transform.forward(o.forecast.median()), self.residual(o));
        Slope::of(&outcomes.map(pair).collect::<Vec<_>>())
    }

    /// Every candidate with its held-out skill, and those that dropped out with the reason.
    pub fn candidates(&self, chosen: Choice, groups: &[usize]) -> Vec<Candidate> {
        let judged = self.outcomes.iter().map(|(&choice, outcomes)| Candidate {
            name: choice.name(),
            chosen: choice == chosen,
            skill: Some(match choice {
                Choice::Kriging => self_calibrated(outcomes, groups),
                _ => cross_calibrated(outcomes, groups),
            }),
            note: match choice.entrant() {
                None => self.panel.kriging.as_ref().map(|own| own.kriging.variogram().to_string()),
                Some(Entrant::Paper(_)) => self.selection_note(),
                Some(Entrant::Ensemble) => None,
            },
        });
        let dropped = self.bench.dropped.iter().map(|(entrant, reason)| Candidate {
            name: entrant.name(),
            chosen: false,
            skill: None,
            note: Some(reason.to_string()),
        });
        judged.chain(dropped).collect()
    }

    fn selection_note(&self) -> Option<String> {
        let selection = self.panel.selection.as_ref()?;
        let by_fold = self.splits.iter().flat_map(|split| &self.bench.panel(&split.seen).selection);
        Some(match by_fold.filter(|selection| selection.is_empty()).count() {
            0 => selection.to_string(),
            empty => format!("{selection}; {empty} of {} folds selected none", self.splits.len()),
        })
    }

    fn error(&self, choice: Choice) -> f64 {
        squared_error(&self.outcomes[&choice])
    }

    fn held_out(&self, choice: Choice) -> Vec<Outcome> {
        let of_fold = |(fold, split): (usize, &Split)| {
            let panel = self.bench.panel(&split.seen);
            outcomes(self.samples, &plain(panel, choice), panel, fold, &split.unseen)
        };
        self.splits.iter().enumerate().flat_map(of_fold).collect()
    }

    fn enter(&mut self, entrant: Entrant) {
        let mut outcomes = self.held_out(Choice::Spectral(entrant));
        let residuals =
            || outcomes.iter().filter(|o| self.has_spectrum(o)).map(|o| self.residual(o));
        let shift = mean(residuals());
        let variance = mean(residuals().map(|residual| (residual - shift).powi(2)));
        for outcome in outcomes.iter_mut().filter(|outcome| self.has_spectrum(outcome)) {
            outcome.forecast = self.rescaled(outcome, Score::normal(shift, variance));
        }
        self.errors.insert(entrant, Errors { shift, variance });
        self.outcomes.insert(Choice::Spectral(entrant), outcomes);
    }

    /// Each fold's forecasts, corrected by kriging the held-out residuals of the other folds.
    fn with_kriged_residuals(&self, entrant: Entrant) -> Result<Vec<Outcome>, FitError> {
        let plain = &self.outcomes[&Choice::Spectral(entrant)];
        let (points, residuals) = self.residuals(plain.iter());
        let variogram = *Kriging::fit(&points, &residuals)?.variogram();
        let mut outcomes = plain.clone();
        for (fold, split) in self.splits.iter().enumerate() {
            let seen = plain.iter().filter(|o| split.seen.binary_search(&o.sample).is_ok());
            let (points, residuals) = self.residuals(seen);
            let kriging = Interpolator::of(Kriging::with(variogram, &points, &residuals)?);
            for outcome in outcomes.iter_mut().filter(|o| o.fold == fold && self.has_spectrum(o)) {
                if let Some(point) = self.samples.all[outcome.sample].point {
                    outcome.forecast = self.rescaled(outcome, kriging.at(point));
                }
            }
        }
        Ok(outcomes)
    }

    /// A fold's forecast on the scale of the whole contest, plus what is expected of its residual.
    fn rescaled(&self, outcome: &Outcome, residual: Score) -> Forecast {
        let transform = self.panel.transform;
        let mean = transform.forward(outcome.forecast.median()) + residual.mean;
        Forecast { transform, score: Score { mean, ..residual } }
    }

    pub fn has_spectrum(&self, outcome: &Outcome) -> bool {
        self.samples.all[outcome.sample].spectrum.is_some()
    }

    fn residual(&self, outcome: &Outcome) -> f64 {
        let transform = self.panel.transform;
        transform.forward(outcome.observed) - transform.forward(outcome.forecast.median())
    }

    fn residuals<'b>(&self, outcomes: impl Iterator<Item = &'b Outcome>) -> (Vec<Point>, Vec<f64>) {
        let residual = |o: &Outcome| Some((self.samples.all[o.sample].point?, self.residual(o)));
        outcomes.filter(|o| self.has_spectrum(o)).filter_map(residual).unzip()
    }
}

/// A candidate without kriged residuals.
fn plain(panel: &Panel, choice: Choice) -> Surface {
    let regression = choice.entrant().and_then(|entrant| panel.regression(entrant)).cloned();
    let spectral = regression.map(|regression| Spectral {
        regression,
        errors: Errors::default(),
        residuals: None,
    });
    Surface { transform: panel.transform, kriging: panel.kriging.clone(), spectral }
}

pub(crate) fn outcomes(
    samples: &Samples,
    surface: &Surface,
    panel: &Panel,
    fold: usize,
    unseen: &[usize],
) -> Vec<Outcome> {
    let outcome = |&at: &usize| {
        let sample = &samples.all[at];
        let forecast = surface.forecast(sample.point, sample.spectrum.as_ref())?;
        Some(Outcome { sample: at, fold, observed: sample.value, baseline: panel.mean, forecast })
    };
    unseen.iter().filter_map(outcome).collect()
}
