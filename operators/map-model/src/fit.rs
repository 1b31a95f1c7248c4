//! From a survey to a model: fit, judge, choose and calibrate.

use crate::contest::{Choice, Contest};
use crate::domain::Domain;
use crate::folds::{Folds, gaps_m};
use crate::forecast::{Calibration, Outcome};
use crate::interpolator::Interpolator;
use crate::joint::JointErrors;
use crate::panel::Bench;
use crate::skill::cross_calibrated;
use crate::survey::Samples;
use crate::trial::Trial;
use crate::{FitError, MapModel, MapRecipe, Survey, quantile};

/// A sample informs the map for at least and at most this many times the wider gaps between samples.
const INFORMED_GAPS: [f64; 2] = [1.0, 3.0];
/// Cells are kriged this far. Beyond what the samples inform, they have the local mean and a wide interval.
const MAPPED_GAPS: [f64; 2] = [2.0, 6.0];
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
    let is_trusted = |outcomes: &[Outcome]| {
        trial.skill.validated && cross_calibrated(outcomes, &folds.groups).validated
    };
    let trusts_kriging = contest.outcomes.get(&Choice::Kriging).is_some_and(|own| is_trusted(own));
    let with_spectra: Vec<Outcome> =
        trial.outcomes.iter().map(|pair| pair.0).filter(|o| contest.has_spectrum(o)).collect();
    let spectral = match contest.winner {
        Choice::Kriging => None,
        // The winner's own errors are flattered by its win, and those of the whole procedure may
        // be other candidates'. The interval must hold for both.
        winner => is_trusted(&with_spectra).then(|| {
            let own = contest.outcomes[&winner].iter().filter(|o| contest.has_spectrum(o));
            Calibration::of(&with_spectra).wider(Calibration::of(own))
        }),
    };
    let chosen =
        if spectral.is_none() && trusts_kriging { Choice::Kriging } else { contest.winner };

    let mut skill = trial.skill.clone();
    skill.validated &= spectral.is_some() || trusts_kriging;
    let spectral_errors = (spectral.filter(|_| samples.plane.is_some()).zip(chosen.entrant()))
        .map(|(calibration, entrant)| {
            let residuals = contest.kriged_residuals(entrant)?;
            let are_kriged = chosen == Choice::KrigedResiduals(entrant);
            let slope = contest.slope(chosen);
            Ok::<_, FitError>(JointErrors::of_regression(residuals, are_kriged, calibration, slope))
        })
        .transpose()?;
    let kriging = contest.panel.kriging.as_ref();
    let [informed_m, reach_m] = kriging.map_or([0.0; 2], |own| reaches_m(&samples, &folds, own));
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
        trusts_kriging,
        kriged_errors: kriging.cloned().map(JointErrors::of_kriging),
        spectral_errors,
        spectral: spectral
            .map(|c| domain(&samples, &folds).map(|domain| (c, domain)))
            .transpose()?,
        reach_m,
        informed_m,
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

/// How far a sample informs the map, and how far cells are kriged. Each is the variogram's range,
/// kept in scale with the gaps between samples. The latter is also as far as errors were measured.
fn reaches_m(samples: &Samples, folds: &Folds, scores: &Interpolator) -> [f64; 2] {
    let leaders = samples.all.iter().enumerate().filter(|&(at, _)| folds.groups[at] == at);
    let gap_m = quantile(gaps_m(leaders.map(|(_, sample)| sample), 1), 0.95);
    let range_m = scores.kriging.variogram().mean_range_m();
    let [informed_m, mapped_m] = [INFORMED_GAPS, MAPPED_GAPS]
        .map(|[least, most]| range_m.clamp(least * gap_m, most * gap_m));
    [informed_m, mapped_m.min(scores.tested_reach_m()).max(informed_m)]
}
