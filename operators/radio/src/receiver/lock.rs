//! Refining a track from the tone that is left inside each chirp, which switching hardly moves.

use std::f64::consts::TAU;

use rustfft::num_complex::Complex64;

use super::cholesky::{Cholesky, dot};
use super::track::{BLOCKS_PER_CHIRP, Block, Slip};
use crate::lanes::Number;

/// The standard deviation of the clock offset between two crystals.
pub(super) const CLOCK_SIGMA: f64 = 40e-6;
/// Blocks this far apart are compared, which measures tones of up to two bins.
const LAG: usize = 2;
/// The error of one chirp's tone, with a switch inside it or at a weak signal.
const TONE_SIGMA_BINS: f64 = 0.1;
/// The down-chirps, the sync word and the last chirps of the shortest preamble.
const FIRST_REACH: usize = 8;

/// The tone that is left in a chirp.
pub(super) struct Tone {
    /// From one block to the one `LAG` later.
    turns: f64,
    strength: f64,
    /// In chirps from the first down-chirp.
    middle: f64,
}

impl Tone {
    fn of(chirp: &[Block; BLOCKS_PER_CHIRP]) -> Tone {
        let turn: Complex64 =
            chirp.iter().zip(&chirp[LAG..]).map(|(a, b)| b.sum * a.sum.conj()).sum();
        let middle = chirp[0].chirps.midpoint(chirp[BLOCKS_PER_CHIRP - 1].chirps);
        Tone { turns: turn.arg() / TAU, strength: turn.norm_sqr(), middle }
    }
}

/// The error of the track that gave these blocks. The last chirp must be the last down-chirp.
pub(super) fn slip(blocks: &[Block], chips_per_chirp: f64, tones: &mut Vec<Tone>) -> Option<Slip> {
    let turns_per_bin = LAG as f64 / BLOCKS_PER_CHIRP as f64;
    tones.clear();
    tones.extend(blocks.as_chunks().0.iter().rev().map(Tone::of));
    let typical =
        tones.iter().take(FIRST_REACH).map(|tone| tone.strength).sum::<f64>() / FIRST_REACH as f64;
    let clock_precision = (CLOCK_SIGMA * chips_per_chirp).powi(-2);

    // Far chirps may be several bins out, so the fit reaches them in steps.
    let mut estimate = [0.0; 3];
    let mut reach = FIRST_REACH;
    loop {
        let mut normal = [[0.0; 3]; 3];
        let mut gradient = [0.0, 0.0, -estimate[2] * clock_precision];
        normal[2][2] = clock_precision;
        for tone in tones.iter().take(reach) {
            let sign = tone.middle.signum();
            let design = [1.0, sign, sign * tone.middle];
            let left_turns = tone.turns - dot(&design, &estimate) * turns_per_bin;
            let error_bins = left_turns.centred_fraction() / turns_per_bin;
            let weight = (tone.strength / typical).min(1.0) / TONE_SIGMA_BINS.powi(2);
            for row in 0..3 {
                gradient[row] += weight * design[row] * error_bins;
                for column in 0..3 {
                    normal[row][column] += weight * design[row] * design[column];
                }
            }
        }
        let step = Cholesky::of_matrix(&normal)?.solve(gradient);
        estimate = std::array::from_fn(|i| estimate[i] + step[i]);
        if reach >= tones.len() {
            let [turns_per_chirp, delay_chips, delay_chips_per_chirp] = estimate;
            return Some(Slip { turns_per_chirp, delay_chips, delay_chips_per_chirp });
        }
        reach *= 2;
    }
}

/// The noise power of one sample, from the differences between neighbouring blocks.
///
/// Differences far above the rest are switches, and are left out.
pub(super) fn noise_power(blocks: &[Block]) -> Option<f64> {
    let differences = || {
        let pairs = blocks.iter().zip(&blocks[1..]).filter(|(a, b)| a.samples * b.samples > 0.0);
        pairs.map(|(a, b)| {
            (a.sum * b.samples - b.sum * a.samples).norm_sqr()
                / (a.samples * b.samples * (a.samples + b.samples))
        })
    };
    let mut power = f64::INFINITY;
    for _ in 0..4 {
        let kept = differences().filter(|&difference| difference <= 6.0 * power);
        let (total, count) = kept.fold((0.0, 0.0), |(total, count), x| (total + x, count + 1.0));
        if std::mem::replace(&mut power, total / count) == power {
            break;
        }
    }
    (power > 0.0).then_some(power)
}
