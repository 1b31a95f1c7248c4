//! From a survey to a model: fit, judge, choose and calibrate.

use soilflow_geostat::Kriging;

use crate::contest::{Choice, Contest};
use crate::domain::Domain;
use crate::folds::{Folds, gaps_m};
use crate::forecast::{Calibration, Outcome};
use crate::panel::Bench;
use crate::skill::cross_calibrated;
use crate::survey::Samples;
use crate::trial::Trial;
use crate::{FitError, MapModel, MapRecipe, Survey, quantile};

/// Held-out samples vouch for kriging up to about this many times their own distance from others.
const REACH_IN_GAPS: f64 = 3.0;
/// The share of the work that fitting the candidates takes.
const FITTING_SHARE: f32 = 0.95;

/// Fits a map of the survey's analyte. A survey without a pattern is no error: its model is not
/// [`MapModel::validated`].
///
/// `progress` gets a stage's name and the share done, from 0 to 1. Work runs on the current rayon
/// pool. The result depends neither on that pool's size nor on the order of the samples.
pub fn fit(survey: &Survey, progress: &(dyn Fn(&str, f32) + Sync)) -> Result<MapModel, FitError> {
    let arrange = |recipe| {
        let samples = Samples::of(survey, recipe)?;
        Folds::dealt(&samples.all).map(|folds| (samples, folds))
    };
    // A scene so coarse that the samples share a few pixels must not stand in the way of kriging.
    let (samples, folds) =
        arrange(MapRecipe::Map).or_else(|error| arrange(MapRecipe::Kriging).map_err(|_| error))?;
    progress("fitting", 0.0);
    let bench = Bench::fit(&samples, &folds, &|done| progress("fitting", FITTING_SHARE * done))?;
    let trial = Trial::run(&samples, &bench, &folds)?;
    let contest = Contest::overall(&samples, &bench, &folds)?;

    // Each of the two ways to a cell's value must earn its trust on the samples that it would serve.
    let trusted = |outcomes: &[Outcome]| {
        (trial.skill.validated && cross_calibrated(outcomes, &folds.groups).validated)
            .then(|| Calibration::of(outcomes))
    };
    let kriging = contest.outcomes.get(&Choice::Kriging).and_then(|outcomes| trusted(outcomes));
    let with_spectra = trial.outcomes.iter().map(|pair| pair.0).filter(|o| contest.has_spectrum(o));
    let spectral = match contest.winner {
        Choice::Kriging => None,
        // The winner's own errors are flattered by its win, and those of the whole procedure may
        // be other candidates'. The interval must hold for both.
        winner => trusted(&with_spectra.collect::<Vec<_>>()).map(|procedure| {
            let own = contest.outcomes[&winner].iter().filter(|o| contest.has_spectrum(o));
            procedure.wider(Calibration::of(own))
        }),
    };
    let chosen =
        if spectral.is_none() && kriging.is_some() { Choice::Kriging } else { contest.winner };

    let mut skill = trial.skill.clone();
    skill.validated &= spectral.is_some() || kriging.is_some();
    let model = MapModel {
        candidates: contest.candidates(chosen, &folds.groups),
        skill,
        plane: samples.plane,
        window: samples.window.clone(),
        surface: contest.surface(chosen)?,
        fold_surfaces: trial
            .contests
            .iter()
            .map(|fold| fold.surface(chosen))
            .collect::<Result<_, _>>()?,
        kriging,
        spectral: spectral
            .map(|c| domain(&samples, &folds).map(|domain| (c, domain)))
            .transpose()?,
        reach_m: contest
            .panel
            .kriging
            .as_ref()
            .map_or(0.0, |kriging| reach_m(&samples, &folds, kriging)),
    };
    progress("fitting", 1.0);
    Ok(model)
}

fn domain(samples: &Samples, folds: &Folds) -> Result<Domain, FitError> {
    let (logs, groups): (Vec<&[f32]>, Vec<usize>) = (samples.all.iter().zip(&folds.groups))
        .filter_map(|(sample, &group)| Some((&*sample.spectrum.as_ref()?.log, group)))
        .unzip();
    Domain::of(&logs, &groups)
}

/// The variogram's range, but no less than the wider gaps between samples, nor far more.
fn reach_m(samples: &Samples, folds: &Folds, kriging: &Kriging) -> f64 {
    let leaders = samples.all.iter().enumerate().filter(|&(at, _)| folds.groups[at] == at);
    let gap_m = quantile(gaps_m(leaders.map(|(_, sample)| sample), 1), 0.95);
    kriging.variogram().mean_range_m().clamp(gap_m, REACH_IN_GAPS * gap_m)
}
