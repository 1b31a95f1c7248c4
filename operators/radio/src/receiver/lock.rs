//! Refining a track from the tone that is left inside each chirp, which switching hardly moves.

use std::f64::consts::TAU;

use rustfft::num_complex::Complex64;
use soilflow_numeric::dot;
use soilflow_numeric::simd::{Doubles, Isa, LANES, Number};

use super::elimination::solve;
use super::track::{BLOCKS_PER_CHIRP, Chirp, LANE_NUMBERS, Slip};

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
    fn of(chirp: &Chirp) -> Tone {
        let block = |at: usize| Complex64::new(chirp.re[at], chirp.im[at]);
        let turn: Complex64 =
            (LAG..BLOCKS_PER_CHIRP).map(|at| block(at) * block(at - LAG).conj()).sum();
        let middle = 0.5 * (chirp.middles[0] + chirp.middles[BLOCKS_PER_CHIRP - 1]);
        // Single precision is quicker, and this is only the fit's starting point.
        let turns = f64::from((turn.im as f32).atan2(turn.re as f32)) / TAU;
        Tone { turns, strength: turn.norm_sqr(), middle }
    }
}

/// The error of the track that gave these blocks. The last chirp must be the last down-chirp.
pub(super) fn slip(chirps: &[Chirp], chips_per_chirp: f64, tones: &mut Vec<Tone>) -> Option<Slip> {
    let turns_per_bin = LAG as f64 / BLOCKS_PER_CHIRP as f64;
    tones.clear();
    tones.extend(chirps.iter().rev().map(Tone::of));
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
        let step = solve(normal, gradient)?;
        estimate = std::array::from_fn(|i| estimate[i] + step[i]);
        if reach >= tones.len() {
            let [turns_per_chirp, delay_chips, delay_chips_per_chirp] = estimate;
            return Some(Slip { turns_per_chirp, delay_chips, delay_chips_per_chirp });
        }
        reach *= 2;
    }
}

/// The noise power of one sample, from the differences between neighbouring blocks from `first` on.
///
/// Differences far above the rest are switches, and are left out.
#[inline(always)]
pub(super) fn noise_power<S: Isa>(
    isa: S,
    chirps: &[Chirp],
    first: usize,
    differences: &mut Vec<[f64; LANES]>,
) -> Option<f64> {
    let (zero, never, end) =
        (Doubles::all(isa, 0.0), Doubles::all(isa, f64::INFINITY), Chirp::default());
    differences.clear();
    for (at, chirp) in chirps.iter().enumerate().skip(first / LANES) {
        let next = chirps.get(at + 1).unwrap_or(&end);
        let [re, next_re] = with_next(isa, &chirp.re, &next.re);
        let [im, next_im] = with_next(isa, &chirp.im, &next.im);
        let [samples, next_samples] = with_next(isa, &chirp.samples, &next.samples);
        let (re, im) =
            (re * next_samples - next_re * samples, im * next_samples - next_im * samples);
        let weight = samples * next_samples * (samples + next_samples);
        let difference = zero.if_below(weight, (re * re + im * im) / weight, never);
        let skipped = zero.like(first.saturating_sub(at * LANES) as f64);
        differences
            .push(Doubles::new(isa, LANE_NUMBERS).if_below(skipped, never, difference).values());
    }
    let mut power = f64::INFINITY;
    for _ in 0..4 {
        let (limit, mut total, mut count) = (zero.like(6.0 * power), zero, zero);
        for &difference in differences.iter() {
            let difference = Doubles::new(isa, difference);
            total = total + difference.if_below(limit, difference, zero);
            count = count + difference.if_below(limit, zero.like(1.0), zero);
        }
        if std::mem::replace(&mut power, total.sum() / count.sum()) == power {
            break;
        }
    }
    (power > 0.0).then_some(power)
}

/// Each block's value, and that of the block after it.
#[inline(always)]
fn with_next<S: Isa>(isa: S, own: &[f64; LANES], next: &[f64; LANES]) -> [Doubles<S>; 2] {
    let [_, b, c, d, e, f, g, h] = *own;
    [Doubles::new(isa, *own), Doubles::new(isa, [b, c, d, e, f, g, h, next[0]])]
}
