//! A field's mean, its area over a limit and its change since an earlier campaign, with 90% intervals.

use std::sync::Arc;

use rayon::prelude::*;
use soilflow_geostat::{Kriging, Point, Realisations, Transform};
use soilflow_records::{Estimate, LonLat};

use crate::forecast::{COVERAGE, Forecast};
use crate::interpolator::Interpolator;
use crate::joint::{JointErrors, cells};
use crate::land::Part;
use crate::{FitError, Land, MapModel, quantile};

/// Rounds of simulation that the fields of a map share. Each gets at least one.
const ROUNDS: usize = 100;
/// A field's bounds are then within about 3% of the interval's half-width.
const MOST_ROUNDS: usize = 4;
/// An earlier campaign must reach this share of the mapped land to be compared with.
const LEAST_COMPARED_SHARE: f64 = 0.5;

/// What a map says of some land as a whole.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Figures {
    /// The mean of its cells' estimates.
    pub mean: Estimate,
    /// How many cells are over their limit: the sum of their probabilities. The bounds are whole cells.
    pub cells_over: Option<Estimate>,
    /// The mean less an earlier campaign's, on the land that both reach.
    pub change: Option<Estimate>,
}

/// Earlier samples, ready to be compared with the map whose [`MapModel::campaign`] made this.
#[derive(Debug)]
pub struct Campaign {
    transform: Transform,
    errors: JointErrors,
}

impl MapModel {
    /// Kriges an earlier campaign. It needs no pattern, and far fewer samples than a map.
    pub fn campaign(&self, samples: &[(LonLat, f64)]) -> Result<Campaign, FitError> {
        let plane = self.plane.ok_or(FitError::Invalid("a change needs coordinates".into()))?;
        let transform = Transform::fit(&samples.iter().map(|sample| sample.1).collect::<Vec<_>>());
        let (points, scores): (Vec<Point>, Vec<f64>) = samples
            .iter()
            .map(|&(place, value)| (plane.project(place), transform.forward(value)))
            .unzip();
        let scores = Interpolator::of_scores(Kriging::fit(&points, &scores)?, transform);
        Ok(Campaign { transform, errors: JointErrors::of_kriging(Arc::new(scores)) })
    }

    /// The figures of each field, or `None` if it has no cell. Work runs on the current rayon pool,
    /// and the same fields always give the same figures.
    pub fn figures(&self, fields: &[(&Land, Option<&Campaign>)]) -> Vec<Option<Figures>> {
        let rounds = (ROUNDS / fields.len().max(1)).clamp(1, MOST_ROUNDS);
        fields.par_iter().map(|&(land, earlier)| self.sum_up(land, earlier, rounds)).collect()
    }

    fn sum_up(&self, land: &Land, earlier: Option<&Campaign>, rounds: usize) -> Option<Figures> {
        let parts = self.parts(land);
        let Realisations { means, shares_over } = self.simulate(&parts, rounds)?;
        let mean = self.estimate(mean_of(&parts), bounds(means))?;
        let over: f64 = parts.iter().map(|part| part.cells * part.chance).sum();
        let [low, high] = bounds(shares_over).map(|share| share * cells(&parts));
        let cells_over = self.estimate(over, [low.floor(), high.ceil().min(cells(&parts))]);
        Some(Figures {
            mean,
            cells_over: cells_over.filter(|_| land.has_limit()),
            change: earlier.and_then(|earlier| self.change(&parts, mean, earlier, rounds)),
        })
    }

    /// Kriged cells and those from spectra are simulated apart, and added up.
    fn simulate(&self, parts: &[Part], rounds: usize) -> Option<Realisations> {
        let mut total: Option<Realisations> = None;
        for is_from_spectrum in [false, true] {
            let own: Vec<Part> = parts
                .iter()
                .copied()
                .filter(|part| part.is_from_spectrum == is_from_spectrum)
                .collect();
            if own.is_empty() {
                continue;
            }
            let (errors, share) = (self.errors(is_from_spectrum)?, cells(&own) / cells(parts));
            let found =
                errors.simulate(&own, self.surface.transform, rounds, is_from_spectrum.into());
            let total = total.get_or_insert_default();
            for (sums, more) in
                [(&mut total.means, found.means), (&mut total.shares_over, found.shares_over)]
            {
                sums.resize(more.len(), 0.0);
                sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += share * more);
            }
        }
        total
    }

    fn errors(&self, is_from_spectrum: bool) -> Option<&JointErrors> {
        if is_from_spectrum { self.spectral_errors.as_ref() } else { self.kriged_errors.as_ref() }
    }

    /// The two means' intervals are combined with the correlation of their errors, each side on its
    /// own, which keeps their skew (Zou and Donner 2008).
    fn change(
        &self,
        parts: &[Part],
        mean: Estimate,
        earlier: &Campaign,
        rounds: usize,
    ) -> Option<Estimate> {
        let Campaign { transform, errors } = earlier;
        let points: Vec<Point> = parts.iter().map(|part| part.point).collect();
        let kriged = errors.samples.kriging.cursor().at_each(&points);
        let (now, then): (Vec<Part>, Vec<Part>) = (parts.iter().zip(kriged))
            .filter(|(_, kriged)| kriged.nearest_m <= errors.samples.tested_reach_m())
            .map(|(part, kriged)| {
                let forecast =
                    Forecast { transform: *transform, score: errors.samples.score(kriged) };
                (*part, Part { estimate: forecast.estimate(), ..*part })
            })
            .unzip();
        if cells(&now) < LEAST_COMPARED_SHARE * cells(parts) {
            return None;
        }
        let after = if now.len() == parts.len() {
            mean
        } else {
            self.estimate(mean_of(&now), bounds(self.simulate(&now, rounds)?.means))?
        };
        let before = self.estimate(
            mean_of(&then),
            bounds(errors.simulate(&then, *transform, rounds, 0).means),
        )?;
        let from_spectra: f64 =
            now.iter().filter(|part| part.is_from_spectrum).map(|part| part.cells).sum();
        let correlation = self.errors(2.0 * from_spectra > cells(&now))?.correlation(errors, &now);
        let reach = |a: f64, b: f64| (a * a + b * b - 2.0 * correlation * a * b).max(0.0).sqrt();
        let down = reach((after.value - after.low).0, (before.high - before.value).0);
        let up = reach((after.high - after.value).0, (before.value - before.low).0);
        let change = (after.value - before.value).0;
        self.estimate(change, [change - down, change + up])
    }

    /// An expected value can lie outside the middle 90%, as for an area that is most likely nil.
    fn estimate(&self, value: f64, [low, high]: [f64; 2]) -> Option<Estimate> {
        Estimate::new(value, low.min(value), high.max(value), self.validated())
    }
}

fn mean_of(parts: &[Part]) -> f64 {
    parts.iter().map(|part| part.cells * part.estimate).sum::<f64>() / cells(parts)
}

fn bounds(realised: Vec<f64>) -> [f64; 2] {
    [-COVERAGE, COVERAGE].map(|side| quantile(realised.clone(), (1.0 + side) / 2.0))
}
