//! One step of the fit under each size of the oscillator's wander, and the average over them.
//!
//! How much the oscillator wanders, and whether the rest of the packet comes from antenna 1 or 4,
//! are unknown: the result is the Bayesian average over those cases, so its error includes the
//! doubt between them.

use super::cholesky::{Cholesky, dot};
use crate::lanes::{Doubles, Isa, LANES, Number};
use crate::wrap;

/// The parameters are the phases of the five turns, then these.
pub(super) const OFFSET: usize = 5;
pub(super) const DELAY: usize = 6;
pub(super) const CLOCK: usize = 7;
pub(super) const DRIFT: usize = 8;
pub(super) const PARAMETERS: usize = 16;
pub(super) type Parameters = [f64; PARAMETERS];

/// Sizes in radians of a steady drift and of a wander, with their chances.
///
/// Mode 1 is the drift's parabola over the packet. Mode m of the wander is sin(πmu) / m², which
/// makes the frequency a random walk.
const WANDERS: [([f64; 2], f64); 6] = [
    ([1e-3, 1e-3], 0.56),
    ([0.08, 1e-3], 0.23),
    ([0.6, 1e-3], 0.06),
    ([0.15, 0.15], 0.05),
    ([2.0, 0.6], 0.07),
    ([5.0, 3.0], 0.03),
];
/// How closely an antenna repeats its phase when it is switched on again.
const REPEAT_SIGMA_RAD: f64 = 0.005;

/// The phases of antennas 2, 3 and 4 against antenna 1.
pub(super) struct Estimate {
    pub radians: [f64; 3],
    pub covariance: [[f64; 3]; 3],
    /// The carrier offset that was left in the blocks.
    pub turns_per_chirp: f64,
    /// Whether the rest of the packet has the phase of antenna 1 or 4.
    pub rest_matches: bool,
    /// Whether the oscillator seems to wander.
    pub wanders: bool,
}

/// The posterior under one size of wander.
#[derive(Clone, Copy, Default)]
struct Case {
    /// Minus infinity if the case has no solution.
    log_evidence: f64,
    step: Parameters,
    /// Of the four later turns' phases against the first's.
    covariance: [[f64; 4]; 4],
}

/// The posteriors under every size of wander.
pub(super) struct Cases {
    all: [Case; WANDERS.len()],
    best: usize,
}

impl Cases {
    /// Solves the normal equations, of which the lower triangle is read, with one case in each lane.
    ///
    /// `removed` is the sum of the earlier steps.
    #[inline(always)]
    pub fn solve<S: Isa>(
        isa: S,
        normal: &[Parameters; PARAMETERS],
        gradient: &Parameters,
        removed: &Parameters,
    ) -> Option<Cases> {
        let (zero, one) = (Doubles::all(isa, 0.0), Doubles::all(isa, 1.0));
        let mut precisions = [zero; PARAMETERS];
        precisions[CLOCK] = one;
        precisions[DRIFT] = Doubles::new(isa, const { precisions_of(0) });
        precisions[DRIFT + 1..].fill(Doubles::new(isa, const { precisions_of(1) }));

        let (mut factor, mut pulls, mut gain) = (Cholesky::zero(zero), [zero; PARAMETERS], zero);
        for (row, &precision) in precisions.iter().enumerate() {
            let entries = factor.row(row);
            for (entry, &value) in entries.iter_mut().zip(&normal[row]) {
                *entry = zero.like(value);
            }
            entries[row] = entries[row] + precision;
            let removed = zero.like(removed[row]);
            pulls[row] = zero.like(gradient[row]).sub_product(precision, removed);
            gain = gain.sub_product(precision * removed, removed);
        }
        factor.decompose();
        let steps = factor.solve(pulls);
        let gains = (gain + dot(&pulls, &steps)).values();
        let volumes = factor.inverse_root_determinant().values();

        let mut all = [Case::default(); WANDERS.len()];
        let mut contrasts = [[zero; PARAMETERS]; 4];
        for turn in 0..4 {
            (contrasts[turn][0], contrasts[turn][turn + 1]) = (zero - one, one);
            contrasts[turn] = factor.whiten(contrasts[turn]);
            for other in 0..=turn {
                let covariances = dot(&contrasts[turn], &contrasts[other]).values();
                for (case, covariance) in all.iter_mut().zip(covariances) {
                    case.covariance[turn][other] = covariance;
                    case.covariance[other][turn] = covariance;
                }
            }
        }
        for (lane, (case, ([drift_rad, wander_rad], chance))) in
            all.iter_mut().zip(WANDERS).enumerate()
        {
            for (step, steps) in case.step.iter_mut().zip(&steps) {
                *step = steps.values()[lane];
            }
            let prior_volume = drift_rad * wander_rad.powi((PARAMETERS - DRIFT - 1) as i32);
            let log_evidence = (chance * volumes[lane] / prior_volume).ln() + gains[lane] / 2.0;
            case.log_evidence =
                if log_evidence.is_finite() { log_evidence } else { f64::NEG_INFINITY };
        }
        let best =
            (0..all.len()).max_by(|&a, &b| all[a].log_evidence.total_cmp(&all[b].log_evidence))?;
        all[best].log_evidence.is_finite().then_some(Cases { all, best })
    }

    /// The step of the likeliest case.
    pub fn step(&self) -> &Parameters {
        &self.all[self.best].step
    }

    /// Averages over the wanders and over the antenna that sends the rest.
    ///
    /// `phases` are those of the five turns before the step.
    pub fn average(&self, phases: [f64; 5], turns_per_chirp: f64) -> Estimate {
        let mut parts = [(f64::NEG_INFINITY, [0.0; 3], [[0.0; 3]; 3]); 2 * WANDERS.len()];
        let mut rest_matches = false;
        let cases = self.all.iter().zip(parts.as_chunks_mut::<2>().0).enumerate();
        for (number, (case, parts)) in cases.filter(|(_, (case, _))| case.log_evidence.is_finite())
        {
            let phase = |turn: usize| phases[turn] + case.step[turn];
            let covariance = &case.covariance;
            for (part, (sender, is_last)) in parts.iter_mut().zip([(0, 0.0), (3, 1.0)]) {
                // The covariance of each turn with the gap between the rest and its sender.
                let shared = covariance.map(|row| row[3] - is_last * row[2]);
                let gap = wrap(phase(4) - phase(sender));
                let variance = shared[3] - is_last * shared[2] + REPEAT_SIGMA_RAD.powi(2);
                rest_matches |= number == self.best && gap.abs() < 0.1 + 4.5 * variance.sqrt();
                part.0 = case.log_evidence - (gap * gap / variance + variance.ln()) / 2.0;
                for i in 0..3 {
                    let gain = shared[i] / variance;
                    part.1[i] = phase(i + 1) - phase(0) - gain * gap;
                    part.2[i] = [0, 1, 2].map(|j| covariance[i][j] - gain * shared[j]);
                }
            }
        }
        let top = parts.iter().map(|part| part.0).fold(f64::NEG_INFINITY, f64::max);
        let weights = parts.map(|part| (part.0 - top).exp());
        let total: f64 = weights.iter().sum();
        let (mut radians, mut covariance) = ([0.0; 3], [[0.0; 3]; 3]);
        for ((_, mean, _), weight) in parts.iter().zip(weights) {
            radians = [0, 1, 2].map(|i| radians[i] + weight / total * mean[i]);
        }
        for ((_, mean, own), weight) in parts.iter().zip(weights) {
            let off = [0, 1, 2].map(|i| mean[i] - radians[i]);
            for (i, row) in covariance.iter_mut().enumerate() {
                for (j, entry) in row.iter_mut().enumerate() {
                    *entry += weight / total * (own[i][j] + off[i] * off[j]);
                }
            }
        }
        let wanders = self.best > 0;
        Estimate { radians: radians.map(wrap), covariance, turns_per_chirp, rest_matches, wanders }
    }
}

/// The inverse variance of the drift (0) or the wander (1) in each case. Spare lanes have 1.
const fn precisions_of(kind: usize) -> [f64; LANES] {
    let (mut precisions, mut case) = ([1.0; LANES], 0);
    while case < WANDERS.len() {
        precisions[case] /= WANDERS[case].0[kind] * WANDERS[case].0[kind];
        case += 1;
    }
    precisions
}
