//! One step of the fit under each size of the oscillator's wander, and the average over them.
//!
//! How much the oscillator wanders, and whether the rest of the packet comes from antenna 1 or 4,
//! are unknown: the result is the Bayesian average over those cases, so its error includes the
//! doubt between them.

use soilflow_numeric::exp;
use soilflow_numeric::simd::{Doubles, Isa, LANES, Number};

use super::elimination::{eliminate, is_definite, solution};
use crate::wrap;

/// The parameters are the phases of the five turns, then these.
pub(super) const OFFSET: usize = 5;
pub(super) const DELAY: usize = 6;
pub(super) const CLOCK: usize = 7;
pub(super) const DRIFT: usize = 8;
pub(super) const PARAMETERS: usize = 16;
pub(super) type Parameters = [f64; PARAMETERS];
/// After the parameters' columns come the gradient, and each later turn's phase less the first's.
pub(super) const GRADIENT: usize = PARAMETERS;
const CONTRASTS: usize = GRADIENT + 1;
const ROWS: usize = CONTRASTS + 4;
/// The upper triangle of the normal equations, with rows that are padded to whole vectors.
pub(super) type Equations = [[f64; 24]; ROWS];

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
    /// The step of the four later turns' phases against the first's.
    contrasts: [f64; 4],
    /// Of those.
    covariance: [[f64; 4]; 4],
}

/// The posteriors under every size of wander.
pub(super) struct Cases {
    all: [Case; WANDERS.len()],
    best: usize,
    /// That of the likeliest case.
    pub step: Parameters,
}

impl Cases {
    /// Solves the normal equations under each case's prior. `removed` is the sum of the earlier steps.
    #[inline(always)]
    pub fn solve<S: Isa>(isa: S, equations: &mut Equations, removed: &Parameters) -> Option<Cases> {
        // The parameters before the drift have one prior in all cases, and are eliminated once.
        equations[CLOCK][CLOCK] += 1.0;
        equations[CLOCK][GRADIENT] -= removed[CLOCK];
        for turn in 0..4 {
            (equations[0][CONTRASTS + turn], equations[turn + 1][CONTRASTS + turn]) = (-1.0, 1.0);
        }
        eliminate::<f64, _, true>(equations, DRIFT);

        // What is left has one case in each lane.
        const MODES: usize = PARAMETERS - DRIFT;
        let zero = Doubles::all(isa, 0.0);
        let mut left = [[zero; ROWS - DRIFT]; ROWS - DRIFT];
        for (row, shared) in left.iter_mut().zip(&equations[DRIFT..]) {
            for (entry, &value) in row.iter_mut().zip(&shared[DRIFT..]) {
                *entry = zero.like(value);
            }
        }
        let mut precisions = [Doubles::new(isa, const { precisions_of(1) }); MODES];
        precisions[0] = Doubles::new(isa, const { precisions_of(0) });
        for (mode, (&precision, &removed)) in precisions.iter().zip(&removed[DRIFT..]).enumerate() {
            let pull = precision * zero.like(removed);
            left[mode][mode] = left[mode][mode] + precision;
            left[mode][MODES] = left[mode][MODES] - pull;
            left[MODES][MODES] = left[MODES][MODES].add_product(pull, zero.like(removed));
        }
        eliminate::<_, _, false>(&mut left, MODES);

        // The posterior's volume over the prior's, squared. It is zero unless every pivot is positive.
        let mut shrinkage = zero.like(1.0);
        for (mode, &precision) in precisions.iter().enumerate() {
            shrinkage = shrinkage * (left[mode][mode] * precision).max(zero);
        }
        let (mut solved, shrinkage) =
            ([[[0.0; LANES]; ROWS - GRADIENT]; ROWS - GRADIENT], shrinkage.values());
        for row in 0..solved.len() {
            for column in row..solved.len() {
                solved[row][column] = (zero - left[MODES + row][MODES + column]).values();
                solved[column][row] = solved[row][column];
            }
        }
        let mut all = [Case::default(); WANDERS.len()];
        for (lane, (case, (_, chance))) in all.iter_mut().zip(WANDERS).enumerate() {
            for (turn, [contrast, covariances @ ..]) in solved[1..].iter().enumerate() {
                case.contrasts[turn] = contrast[lane];
                for (entry, covariance) in case.covariance[turn].iter_mut().zip(covariances) {
                    *entry = covariance[lane];
                }
            }
            let log_evidence =
                ((chance * chance * shrinkage[lane]).ln() + solved[0][0][lane]) / 2.0;
            case.log_evidence =
                if log_evidence.is_finite() { log_evidence } else { f64::NEG_INFINITY };
        }
        let best =
            (0..all.len()).max_by(|&a, &b| all[a].log_evidence.total_cmp(&all[b].log_evidence))?;
        for (shared, row) in equations[DRIFT..PARAMETERS].iter_mut().zip(&left) {
            for (value, entry) in shared[DRIFT..=GRADIENT].iter_mut().zip(row) {
                *value = entry.values()[best];
            }
        }
        let is_solved = all[best].log_evidence.is_finite() && is_definite(&equations[..DRIFT]);
        is_solved.then_some(Cases { all, best, step: solution(equations) })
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
            let phase = |turn: usize| {
                phases[turn] + turn.checked_sub(1).map_or(0.0, |later| case.contrasts[later])
            };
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
        let weights = parts.map(|part| exp((part.0 - top).max(-100.0)));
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
