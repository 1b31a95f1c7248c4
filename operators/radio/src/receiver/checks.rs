//! The tests that a fitted packet must pass before its phases are believed.

use std::ops::Range;

use soilflow_numeric::dot;

use super::elimination::solve;
use super::totals::{Total, Totals};
use super::track::BLOCKS_PER_CHIRP;
use super::wander::Estimate;
use crate::{RadioError, wrap};

/// An antenna's energy over the noise power, below which its phase is no longer Gaussian.
const LEAST_ANTENNA_SNR: f64 = 10.0;
/// The down-chirps' energy over the noise power. The best of a search through noise is below it.
const LEAST_DOWN_CHIRP_SNR: f64 = 20.0;
/// Below this part of the strongest antenna's power, what is heard may be leakage in the switch.
const LEAST_ANTENNA_POWER: f64 = 0.01;
/// The χ² that an unswitched packet's three phases reach once in a million.
const SWITCHING_GATE: f64 = 30.7;
/// Smaller phase steps may be the oscillator's own.
const LEAST_STEP_RAD: f64 = 0.25;

/// Powers of one sample.
pub(super) struct Powers {
    /// The mean of the four antennas.
    pub signal: f64,
    /// What the fit leaves.
    pub residual: f64,
}

impl Powers {
    /// The turns have so many blocks in all.
    pub fn of(turns: &[Total; 5], blocks: usize) -> Powers {
        let signal = turns[..4].iter().map(|turn| turn.mean().norm_sqr() / 4.0).sum();
        let left = turns.iter().map(|turn| turn.unexplained()).sum::<f64>().max(f64::MIN_POSITIVE);
        // Five complex means and three real parameters have each taken their share of the noise.
        Powers { signal, residual: left / f64::max(blocks as f64 - 6.5, 1.0) }
    }

    /// Whether the fit leaves little but noise.
    pub fn is_noise(&self, noise_power: f64, samples_per_block: f64) -> bool {
        self.residual < 1.6 * noise_power + 0.01 * self.signal * samples_per_block
    }
}

/// Whether both down-chirps are there, in step with the rest of the packet.
pub(super) fn has_down_chirps(totals: &Totals, rest: Range<usize>, noise_power: f64) -> bool {
    let [first, second, end] = [2, 1, 0].map(|chirps| totals.len() - chirps * BLOCKS_PER_CHIRP);
    let expected = totals.of(rest).mean();
    let is_in_step =
        |chirp| (totals.of(chirp).mean() * expected.conj()).re > 0.5 * expected.norm_sqr();
    totals.of(first..end).explained() > LEAST_DOWN_CHIRP_SNR * noise_power
        && is_in_step(first..second)
        && is_in_step(second..end)
}

/// Checks that every antenna is heard.
pub(super) fn antennas(turns: &[Total; 5], noise_power: f64) -> Result<(), RadioError> {
    let powers = turns.map(|turn| turn.mean().norm_sqr());
    let strongest = powers.into_iter().fold(0.0, f64::max);
    for ((antenna, turn), power) in (1..=4).zip(turns).zip(powers) {
        if turn.explained() < LEAST_ANTENNA_SNR * noise_power
            || power < LEAST_ANTENNA_POWER * strongest
        {
            return Err(RadioError::WeakAntenna(antenna));
        }
    }
    Ok(())
}

/// Whether the phases differ by more than noise and wander explain.
pub(super) fn is_switched(estimate: &Estimate) -> bool {
    let [second, third, fourth] = estimate.radians;
    let steps = [second, third - second, fourth - third];
    solve(estimate.covariance, estimate.radians)
        .is_some_and(|solved| dot(&solved, &estimate.radians) > SWITCHING_GATE)
        && steps.iter().any(|&step| wrap(step).abs() > LEAST_STEP_RAD)
}
