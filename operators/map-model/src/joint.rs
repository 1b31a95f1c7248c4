//! How the errors of a map's cells go together, and with those of another campaign's map.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use soilflow_geostat::{
    Block, Node, Plausible, Point, Predictor, Realisations, Transform, distance_m,
};

use crate::forecast::{Calibration, margin};
use crate::interpolator::{Interpolator, surprise};
use crate::land::Part;
use crate::mean;

/// The errors of the cells that come about in one way.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct JointErrors {
    /// Of the samples' scores, or of their held-out residuals from a regression.
    pub samples: Arc<Interpolator>,
    plausible: Plausible,
    predictor: Predictor,
    calibration: Calibration,
    slope: Slope,
}

/// How far a regression may overstate or understate its scores' contrasts.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Slope {
    /// The score about which it turns.
    centre: f64,
    /// The slope of held-out errors on scores, or that slope's standard error if it is larger.
    error: f64,
}

impl Slope {
    /// From pairs of a score and its error.
    pub fn of(pairs: &[(f64, f64)]) -> Slope {
        let centre = mean(pairs.iter().map(|pair| pair.0));
        let terms = || pairs.iter().map(|(score, error)| (score - centre) * error);
        let spread: f64 = pairs.iter().map(|(score, _)| (score - centre).powi(2)).sum();
        let noise = terms().map(|term| term * term).sum::<f64>().sqrt();
        Slope {
            centre,
            error: terms().sum::<f64>().abs().max(noise) / spread.max(f64::MIN_POSITIVE),
        }
    }
}

impl JointErrors {
    pub fn of_kriging(scores: Arc<Interpolator>) -> JointErrors {
        JointErrors::of_regression(scores, true, Calibration::NORMAL, Slope::default())
    }

    pub fn of_regression(
        residuals: Arc<Interpolator>,
        are_kriged: bool,
        calibration: Calibration,
        slope: Slope,
    ) -> JointErrors {
        let predictor = if are_kriged { Predictor::Kriging } else { Predictor::Mean };
        let plausible = residuals.kriging.plausible();
        JointErrors { samples: residuals, plausible, predictor, calibration, slope }
    }

    /// The mean of some parts, and their share over the limit. The rest is as for [`Block::simulate`].
    pub fn simulate(
        &self,
        parts: &[Part],
        transform: Transform,
        rounds: usize,
        stream: u64,
    ) -> Realisations {
        let (kriging, cells) = (&self.samples.kriging, cells(parts));
        // A cell's interval follows a quantile of the errors, and a mean feels their variance. So one
        // that is narrower than the variogram's narrows no mean's, and a wider one counts by half.
        let spreads: Vec<(f64, f64)> = match self.predictor {
            Predictor::Kriging => {
                let points: Vec<Point> = parts.iter().map(|part| part.point).collect();
                let spread = |kriged| {
                    let score = self.samples.score(kriged);
                    let scale = score.widening.sqrt() * self.calibration.scale();
                    let local = kriged.roughness.sqrt();
                    (score.deviation(), (local * scale.max(local)).sqrt())
                };
                kriging.cursor().at_each(&points).into_iter().map(spread).collect()
            }
            Predictor::Mean => {
                let deviation = mean(kriging.values().iter().map(|value| value * value)).sqrt();
                vec![(deviation, self.calibration.scale().max(1.0)); parts.len()]
            }
        };
        let node = |(part, (deviation, scale)): (&Part, (f64, f64))| Node {
            point: part.point,
            share: part.cells / cells,
            estimate: part.estimate,
            deviation: deviation * self.calibration.scale(),
            margin: margin(part.chance),
            scale,
            shared_error: self.slope.error * (transform.forward(part.estimate) - self.slope.centre),
            pixels: if part.is_from_spectrum { part.cells } else { f64::INFINITY },
        };
        let nodes: Vec<Node> = parts.iter().zip(spreads).map(node).collect();
        let (plausible, predictor) = (&self.plausible, self.predictor);
        Block { nodes: &nodes, kriging, plausible, predictor, transform }.simulate(rounds, stream)
    }

    /// The correlation between the errors in two campaigns' means of these parts.
    ///
    /// Where a place is sampled again, much of what made it unlike its surroundings is still there,
    /// and drops out of the change. Samples that are each other's nearest are paired, and their
    /// held-out errors show how much.
    pub fn correlation(&self, other: &JointErrors, parts: &[Part]) -> f64 {
        let (ours, theirs) = (self.weighted(parts), other.weighted(parts));
        let nearest = |among: &[Weighted], to: &Weighted| {
            let away = |at: &usize| distance_m(among[*at].point, to.point);
            (0..among.len()).min_by(|a, b| away(a).total_cmp(&away(b)))
        };
        let [mut total, mut squares, mut both, mut own, mut others] = [0.0; 5];
        for (at, one) in ours.iter().enumerate() {
            let paired = nearest(&theirs, one).map(|at| &theirs[at]);
            if let Some(two) = paired.filter(|two| nearest(&ours, two) == Some(at)) {
                let weight = one.weight * two.weight;
                let (a, b) = (self.surprise(one.sample), other.surprise(two.sample));
                total += weight;
                squares += weight * weight;
                both += weight * a * b;
                own += weight * a * a;
                others += weight * b * b;
            }
        }
        let (pairs, found) = (total * total / squares, both / (own * others).sqrt());
        if !(pairs > 3.0 && found > 0.0) {
            return 0.0;
        }
        // On Fisher's scale, a correlation of two standard errors is halved.
        let score = found.min(0.999).atanh();
        let shrunk = (score.powi(3) / (score * score + 4.0 / (pairs - 3.0))).tanh();
        let length =
            |all: &[Weighted]| all.iter().map(|one| one.weight.powi(2)).sum::<f64>().sqrt();
        shrunk * total / (length(&ours) * length(&theirs))
    }

    /// The samples that count in the kriged mean of these parts.
    fn weighted(&self, parts: &[Part]) -> Vec<Weighted> {
        let kriging = &self.samples.kriging;
        let (mut cursor, mut weights) = (kriging.cursor(), BTreeMap::<usize, f64>::new());
        for part in parts {
            for (sample, weight) in cursor.weights(part.point) {
                *weights.entry(sample).or_default() += part.cells * weight;
            }
        }
        let counted = weights.into_iter().filter(|(_, weight)| *weight > 0.0);
        counted
            .map(|(sample, weight)| Weighted { sample, point: kriging.points()[sample], weight })
            .collect()
    }

    fn surprise(&self, sample: usize) -> f64 {
        let kriging = &self.samples.kriging;
        let held_out = kriging.held_out(sample, 1);
        held_out.first().map_or(0.0, |gap| surprise(kriging.values()[sample], gap.kriged))
    }
}

struct Weighted {
    sample: usize,
    point: Point,
    weight: f64,
}

pub(crate) fn cells(parts: &[Part]) -> f64 {
    parts.iter().map(|part| part.cells).sum()
}
