//! The kriging equations of one set of neighbours, solved for several points at once.

use std::hint::black_box;

use soilflow_numeric::vectorised_fn;

use crate::cholesky::{Cholesky, factorise};
use crate::plane::squared_distance;
use crate::variogram::Stretch;
use crate::{Kriged, NEIGHBOURS, Point, Variogram};

/// In judging how rough a neighbourhood is, the whole survey counts as this many of its samples.
const SURVEYS_WEIGHT: f64 = 30.0;

/// All that depends on the neighbours alone.
pub(crate) struct System {
    variogram: Variogram,
    stretch: Stretch,
    /// Each neighbour's point in metres, and in stretched coordinates.
    points: Vec<[Point; 2]>,
    factor: Cholesky<NEIGHBOURS>,
    /// Ones, and the values less their mean, both whitened by the factor.
    whitened: [[f64; 2]; NEIGHBOURS],
    mean: f64,
    precision: f64,
    roughness: f64,
}

impl System {
    /// `members` are from 1 to [`NEIGHBOURS`] positions in `points` and `values`.
    pub fn of(
        variogram: Variogram,
        stretch: Stretch,
        (points, values): (&[Point], &[f64]),
        members: &[usize],
    ) -> System {
        let (size, level) = (members.len(), values[members[0]]);
        let (mut stretched, mut whitened) = ([[0.0; 2]; NEIGHBOURS], [[0.0; 2]; NEIGHBOURS]);
        for ((point, row), &member) in stretched.iter_mut().zip(&mut whitened).zip(members) {
            (*point, *row) = (stretch.apply(points[member]), [1.0, values[member] - level]);
        }
        let factor = factorise(&variogram, &stretched[..size]);
        factor.whiten(&mut whitened);
        let precision: f64 = whitened.iter().map(|[one, _]| one * one).sum();
        let shift = whitened.iter().map(|[one, value]| one * value).sum::<f64>() / precision;
        whitened.iter_mut().for_each(|[one, value]| *value -= shift * *one);
        let points = members.iter().zip(stretched).map(|(&at, own)| [points[at], own]).collect();
        let squares: f64 = whitened.iter().map(|[_, value]| value * value).sum();
        let roughness = (squares / variogram.sill.max(f64::MIN_POSITIVE) + SURVEYS_WEIGHT)
            / ((size - 1) as f64 + SURVEYS_WEIGHT);
        let mean = level + shift;
        System { variogram, stretch, points, factor, whitened, mean, precision, roughness }
    }

    /// Each member's weight in the prediction at a point.
    pub fn weights(&self, target: Point) -> [f64; NEIGHBOURS] {
        let (target, mut weights) = (self.stretch.apply(target), [0.0; NEIGHBOURS]);
        for (weight, [_, stretched]) in weights.iter_mut().zip(&self.points) {
            *weight = squared_distance(target, *stretched);
        }
        self.variogram.correlate(&mut weights[..self.points.len()]);
        let mut rows = weights.map(|correlation| [correlation]);
        self.factor.whiten(&mut rows);
        let total: f64 = rows.iter().zip(&self.whitened).map(|([row], [one, _])| row * one).sum();
        let to_mean = (1.0 - total) / self.precision;
        let mut weights = std::array::from_fn(|at| rows[at][0] + to_mean * self.whitened[at][0]);
        self.factor.solve_transposed(&mut weights, self.points.len());
        weights
    }
}

vectorised_fn! {
    /// The predictions at `M` points. Each takes the same steps whatever `M` is.
    ///
    /// Ordinary kriging is simple kriging about the generalised least-squares mean, plus the variance
    /// of that mean (Cressie 1993, section 3.4).
    pub(crate) fn solve<const M: usize>(system: &System, targets: &[Point; M]) -> [Kriged; M] {
        let [mut east, mut north, mut along, mut across] = [[0.0; M]; 4];
        for (at, &target) in targets.iter().enumerate() {
            ([east[at], north[at]], [along[at], across[at]]) = (target, system.stretch.apply(target));
        }
        // Unless it must store these arrays whole, the compiler takes their numbers one at a time.
        let [east, north, along, across] = black_box([east, north, along, across]);
        let (mut weights, mut nearest) = ([[0.0; M]; NEIGHBOURS], [f64::INFINITY; M]);
        for (row, [[x, y], [u, v]]) in weights.iter_mut().zip(&system.points) {
            for (at, entry) in row.iter_mut().enumerate() {
                *entry = (along[at] - u) * (along[at] - u) + (across[at] - v) * (across[at] - v);
                let squared_m = (east[at] - x) * (east[at] - x) + (north[at] - y) * (north[at] - y);
                nearest[at] = if squared_m < nearest[at] { squared_m } else { nearest[at] };
            }
        }
        system.variogram.correlate(weights.as_flattened_mut());
        system.factor.whiten(&mut weights);
        let [mut explained, mut total, mut offset] = [[0.0; M]; 3];
        for (row, [one, value]) in weights.iter().zip(&system.whitened).take(system.points.len()) {
            for (at, weight) in row.iter().enumerate() {
                explained[at] += weight * weight;
                total[at] += weight * one;
                offset[at] += weight * value;
            }
        }
        let [explained, total, offset, nearest] = black_box([explained, total, offset, nearest]);
        let mut kriged = [Kriged::UNKNOWN; M];
        for (at, kriged) in kriged.iter_mut().enumerate() {
            let of_mean = (1.0 - total[at]).powi(2) / system.precision;
            *kriged = Kriged {
                mean: system.mean + offset[at],
                variance: system.variogram.sill * (1.0 - explained[at] + of_mean).max(0.0),
                nearest_m: nearest[at].sqrt(),
                roughness: system.roughness,
            };
        }
        kriged
    }
}
