//! The outer level of the cross-validation.

use rayon::prelude::*;
use soilflow_soil_model::Skill;

use crate::contest::{Choice, Contest, outcomes};
use crate::folds::{Folds, Split};
use crate::forecast::{Calibration, Outcome};
use crate::panel::Bench;
use crate::skill::skill;
use crate::survey::Samples;
use crate::{FitError, mean};

/// The whole procedure, judged on folds that had no part in fitting, tuning or choosing.
pub(crate) struct Trial<'a> {
    /// Per outer fold, the contest among the other samples.
    pub contests: Vec<Contest<'a>>,
    /// Each winner's forecasts, with the calibration from its own contest.
    pub outcomes: Vec<(Outcome, Calibration)>,
    pub skill: Skill,
}

impl<'a> Trial<'a> {
    pub fn run(
        samples: &'a Samples,
        bench: &'a Bench,
        folds: &Folds,
    ) -> Result<Trial<'a>, FitError> {
        let judge = |(fold, (outer, inner)): (usize, &(Split, Vec<Split>))| {
            let contest = Contest::hold(samples, bench, &outer.seen, inner.clone())?;
            let (winner, surface) = (contest.winner, contest.surface(contest.winner)?);
            let spectral = contest.outcomes[&winner].iter().filter(|o| contest.has_spectrum(o));
            let spectral = Calibration::of(spectral);
            let calibrate = |outcome: Outcome| {
                let from_spectrum = winner != Choice::Kriging && contest.has_spectrum(&outcome);
                (outcome, if from_spectrum { spectral } else { Calibration::NORMAL })
            };
            let outcomes = outcomes(samples, &surface, contest.panel, fold, &outer.unseen);
            let outcomes: Vec<_> = outcomes.into_iter().map(calibrate).collect();
            Ok((contest, outcomes))
        };
        let by_fold: Vec<Result<_, FitError>> =
            folds.outer.par_iter().enumerate().map(judge).collect();
        let (contests, outcomes): (Vec<_>, Vec<Vec<_>>) =
            by_fold.into_iter().collect::<Result<_, _>>()?;
        let outcomes = outcomes.concat();
        let coverage = mean(outcomes.iter().map(|(o, calibration)| calibration.covers(o).into()));
        let skill =
            skill(&outcomes.iter().map(|pair| pair.0).collect::<Vec<_>>(), &folds.groups, coverage);
        Ok(Trial { contests, outcomes, skill })
    }
}
