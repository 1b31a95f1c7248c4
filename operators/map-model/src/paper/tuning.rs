//! The tree-structured Parzen estimator (Bergstra et al. 2011), one setting at a time as Optuna
//! runs it. The densities are the `tpe` crate's; its own sampler needs another release of `rand`.

use rand::Rng;
use rand::seq::IndexedRandom;
use tpe::density_estimation::{BuildDensityEstimator, DensityEstimator};

use crate::{FitError, seeded};

/// The share of trials that count as good, and the share that are made at random first.
const GOOD_SHARE: f64 = 0.25;
const RANDOM_SHARE: f64 = 0.4;
/// Draws from the good density, of which the most promising is tried...
const DRAWS: usize = 24;
/// ...each resampled from this many uniform values, in proportion to that density.
const PROPOSALS: usize = 64;

/// The settings with the least loss, each from 0 to 1. The first trial is the centre.
pub(super) fn minimise(
    settings: usize,
    trials: usize,
    loss: impl Fn(&[f64]) -> Result<f64, FitError>,
) -> Result<Vec<f64>, FitError> {
    let mut rng = seeded();
    let centre = vec![0.5; settings];
    let mut history = vec![(loss(&centre)?, centre)];
    while history.len() < trials {
        let next = |setting: usize| match (history.len() as f64) < RANDOM_SHARE * trials as f64 {
            true => Ok(rng.random()),
            false => propose(
                &history.iter().map(|(_, tried)| tried[setting]).collect::<Vec<_>>(),
                &mut rng,
            ),
        };
        let trial: Vec<f64> = (0..settings).map(next).collect::<Result<_, _>>()?;
        history.push((loss(&trial)?, trial));
        history.sort_by(|a, b| a.0.total_cmp(&b.0));
    }
    Ok(history.swap_remove(0).1)
}

/// From one setting's values so far, best first.
fn propose(ranked: &[f64], rng: &mut impl Rng) -> Result<f64, FitError> {
    let failed = |error: &dyn std::fmt::Display| FitError::Learner(format!("tuning: {error}"));
    let range = tpe::range(0.0, 1.0).map_err(|error| failed(&error))?;
    let density = |values: &[f64]| {
        let density =
            tpe::parzen_estimator().build_density_estimator(values.iter().copied(), range);
        density.map_err(|error| failed(&error))
    };
    let (good, bad) = ranked.split_at((GOOD_SHARE * ranked.len() as f64).ceil() as usize);
    let (good, bad) = (density(good)?, density(bad)?);
    let proposals: Vec<(f64, f64)> =
        (0..PROPOSALS).map(|_| rng.random()).map(|x| (x, good.log_pdf(x).exp())).collect();
    let mut best = (f64::MIN, 0.5);
    for _ in 0..DRAWS {
        let &(x, likelihood) = proposals.choose_weighted(rng, |p| p.1).map_err(|e| failed(&e))?;
        let promise = likelihood.ln() - bad.log_pdf(x);
        if promise > best.0 {
            best = (promise, x);
        }
    }
    Ok(best.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_comes_closer_than_random_search() {
        let (mut rng, mut tuned, mut random) = (seeded(), 0.0, 0.0);
        for _ in 0..30 {
            let goal: [f64; 3] = rng.random();
            let loss = |x: &[f64]| x.iter().zip(goal).map(|(x, g)| (x - g).powi(2)).sum::<f64>();
            tuned += loss(&minimise(3, 40, |x| Ok(loss(x))).unwrap());
            random += (0..40).map(|_| loss(&rng.random::<[f64; 3]>())).fold(f64::MAX, f64::min);
        }
        assert!(tuned < 0.7 * random, "{tuned} against {random}");
    }
}
