//! The coherent fit of antenna phases, carrier offset, timing, clock offset and drift.
//!
//! A block's phase is linear in all of them. How much the oscillator wanders, and whether the rest
//! of the packet comes from antenna 1 or 4, are unknown: the result is the Bayesian average over
//! those cases, so its error includes the doubt between them.

use std::f64::consts::TAU;
use std::ops::Range;

use rustfft::num_complex::Complex64;

use super::cholesky::{Cholesky, dot};
use super::dechirp::{BLOCKS_PER_CHIRP, Block, phasor};
use super::lock::CLOCK_SIGMA;
use crate::{RadioError, wrap};

/// The parameters are the phases of the five turns, then these.
const OFFSET: usize = 5;
const DELAY: usize = 6;
const CLOCK: usize = 7;
const DRIFT: usize = 8;
const PARAMETERS: usize = 16;
type Parameters = [f64; PARAMETERS];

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
/// The fit is linear enough once no block turns further than this in a step.
const CONVERGED_RAD: f64 = 0.3;
const MOST_STEPS: usize = 8;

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
struct Case {
    drift_rad: f64,
    log_evidence: f64,
    factor: Cholesky<PARAMETERS>,
    step: Parameters,
}

/// The mean of a sample over some blocks.
pub(super) fn mean(blocks: &[Block]) -> Complex64 {
    let samples: f64 = blocks.iter().map(|block| block.samples).sum();
    blocks.iter().map(|block| block.sum).sum::<Complex64>() / samples.max(1.0)
}

/// Fits by Gauss–Newton steps, and turns the blocks back by all but the antenna phases.
pub(super) fn fit(
    blocks: &mut [Block],
    turns: &[Range<usize>; 5],
    noise_power: f64,
    chips_per_chirp: f64,
) -> Result<Estimate, RadioError> {
    let length_chirps = (blocks.len() - turns[0].start) as f64 / BLOCKS_PER_CHIRP as f64;
    let first_chirps = blocks[turns[0].start].chirps - 0.5 / BLOCKS_PER_CHIRP as f64;
    let design = |block: &Block| {
        let mut row = [0.0; PARAMETERS];
        row[OFFSET] = TAU * block.chirps;
        row[DELAY] = -TAU * block.turns_per_chip;
        row[CLOCK] = row[DELAY] * block.chirps * CLOCK_SIGMA * chips_per_chirp;
        let progress = ((block.chirps - first_chirps) / length_chirps).max(0.0);
        row[DRIFT] = 4.0 * progress * (1.0 - progress);
        let turn = phasor(progress / 2.0);
        let (mut previous, mut sine) = (0.0, turn.im);
        for (mode, entry) in (2..).zip(&mut row[DRIFT + 1..]) {
            (previous, sine) = (sine, 2.0 * turn.re * sine - previous);
            *entry = sine / f64::from(mode * mode);
        }
        row
    };

    let mut removed = [0.0; PARAMETERS];
    for _ in 0..MOST_STEPS {
        let means = turns.clone().map(|turn| mean(&blocks[turn]));
        let mut normal = [[0.0; PARAMETERS]; PARAMETERS];
        let mut gradient = [0.0; PARAMETERS];
        for (turn, (range, mean)) in turns.iter().zip(means).enumerate() {
            for block in &blocks[range.clone()] {
                let mut row = design(block);
                row[turn] = 1.0;
                let weight = 2.0 * mean.norm_sqr() * block.samples / noise_power;
                let pull = 2.0 * (block.sum * mean.conj()).im / noise_power;
                normal[turn][turn] += weight;
                gradient.iter_mut().zip(&row).for_each(|(sum, entry)| *sum += pull * entry);
                for (sums, entry) in normal.iter_mut().zip(row).skip(OFFSET) {
                    sums.iter_mut()
                        .zip(&row)
                        .for_each(|(sum, other)| *sum += weight * entry * other);
                }
            }
        }
        let cases = WANDERS.map(|wander| Case::solve(normal, gradient, &removed, wander));
        let best = cases.iter().flatten().max_by(|a, b| a.log_evidence.total_cmp(&b.log_evidence));
        let best = best.ok_or(RadioError::Misfit)?;

        let mut largest_rad: f64 = 0.0;
        for (position, block) in blocks.iter_mut().enumerate() {
            let radians = dot(&design(block), &best.step);
            block.sum *= phasor(-radians / TAU);
            if let Some(turn) = turns.iter().position(|turn| turn.contains(&position)) {
                largest_rad = largest_rad.max((radians + best.step[turn]).abs());
            }
        }
        removed = std::array::from_fn(|i| removed[i] + best.step[i]);
        if largest_rad < CONVERGED_RAD {
            return Ok(average(&cases, best, means.map(Complex64::arg), removed[OFFSET]));
        }
    }
    Err(RadioError::Misfit)
}

impl Case {
    fn solve(
        mut normal: [Parameters; PARAMETERS],
        mut gradient: Parameters,
        removed: &Parameters,
        ([drift_rad, wander_rad], chance): ([f64; 2], f64),
    ) -> Option<Case> {
        let mut penalty = 0.0;
        for i in CLOCK..PARAMETERS {
            let precision = match i {
                CLOCK => 1.0,
                DRIFT => drift_rad.powi(-2),
                _ => wander_rad.powi(-2),
            };
            normal[i][i] += precision;
            gradient[i] -= precision * removed[i];
            penalty += precision * removed[i] * removed[i];
        }
        let factor = Cholesky::of(normal)?;
        let step = factor.solve(gradient);
        let log_evidence =
            chance.ln() - drift_rad.ln() - (PARAMETERS - DRIFT - 1) as f64 * wander_rad.ln()
                + (dot(&gradient, &step) - penalty - factor.log_determinant()) / 2.0;
        Some(Case { drift_rad, log_evidence, factor, step })
    }
}

/// Averages over the wanders and over the antenna that sends the rest.
fn average(
    cases: &[Option<Case>],
    best: &Case,
    phases: [f64; 5],
    turns_per_chirp: f64,
) -> Estimate {
    let mut parts = [(f64::NEG_INFINITY, [0.0; 3], [[0.0; 3]; 3]); 2 * WANDERS.len()];
    let mut rest_matches = false;
    for (case, parts) in cases.iter().flatten().zip(parts.as_chunks_mut::<2>().0) {
        let phase = |turn: usize| phases[turn] + case.step[turn];
        let contrast = |turn: usize, against: usize| {
            let mut vector = [0.0; PARAMETERS];
            (vector[turn], vector[against]) = (1.0, -1.0);
            case.factor.whiten(vector)
        };
        let antennas = [1, 2, 3].map(|turn| contrast(turn, 0));
        for (part, sender) in parts.iter_mut().zip([0, 3]) {
            let (rest, gap) = (contrast(4, sender), wrap(phase(4) - phase(sender)));
            let variance = dot(&rest, &rest) + REPEAT_SIGMA_RAD.powi(2);
            rest_matches |= std::ptr::eq(case, best) && gap.abs() < 0.1 + 4.5 * variance.sqrt();
            let shared = antennas.map(|antenna| dot(&antenna, &rest));
            *part = (
                case.log_evidence - (gap * gap / variance + variance.ln()) / 2.0,
                [0, 1, 2].map(|i| phase(i + 1) - phase(0) - shared[i] * gap / variance),
                [0, 1, 2].map(|i| {
                    [0, 1, 2]
                        .map(|j| dot(&antennas[i], &antennas[j]) - shared[i] * shared[j] / variance)
                }),
            );
        }
    }
    let top = parts.iter().map(|part| part.0).fold(f64::NEG_INFINITY, f64::max);
    let weights = parts.map(|part| (part.0 - top).exp());
    let total: f64 = weights.iter().sum();
    let radians = [0, 1, 2].map(|i| dot(&weights, &parts.map(|part| part.1[i])) / total);
    let covariance = [0, 1, 2].map(|i| {
        [0, 1, 2].map(|j| {
            let spreads = parts.map(|(_, mean, covariance)| {
                covariance[i][j] + (mean[i] - radians[i]) * (mean[j] - radians[j])
            });
            dot(&weights, &spreads) / total
        })
    });
    let wanders = best.drift_rad > WANDERS[0].0[0];
    Estimate { radians: radians.map(wrap), covariance, turns_per_chirp, rest_matches, wanders }
}
