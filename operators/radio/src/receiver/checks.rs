//! The tests that a fitted packet must pass before its phases are believed.

use std::ops::Range;

use super::cholesky::{Cholesky, dot};
use super::track::{BLOCKS_PER_CHIRP, Block, mean};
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
    pub fn of(blocks: &[Block], turns: &[Range<usize>; 5]) -> Powers {
        let (mut signal, mut left, mut count) = (0.0, 0.0, 0.0);
        for (turn, range) in turns.iter().enumerate() {
            let mean = mean(&blocks[range.clone()]);
            signal += if turn < 4 { mean.norm_sqr() / 4.0 } else { 0.0 };
            for block in blocks[range.clone()].iter().filter(|block| block.samples > 0.0) {
                left += (block.sum - mean * block.samples).norm_sqr() / block.samples;
                count += 1.0;
            }
        }
        // Five complex means and three real parameters have each taken their share of the noise.
        Powers { signal, residual: left / f64::max(count - 6.5, 1.0) }
    }

    /// Whether the fit leaves little but noise.
    pub fn is_noise(&self, noise_power: f64, samples_per_block: f64) -> bool {
        self.residual < 1.6 * noise_power + 0.01 * self.signal * samples_per_block
    }
}

/// Whether both down-chirps are there, in step with the rest of the packet.
pub(super) fn has_down_chirps(blocks: &[Block], rest: Range<usize>, noise_power: f64) -> bool {
    let expected = mean(&blocks[rest]);
    let both = &blocks[blocks.len() - 2 * BLOCKS_PER_CHIRP..];
    let samples: f64 = both.iter().map(|block| block.samples).sum();
    let is_in_step = |chirp| (mean(chirp) * expected.conj()).re > 0.5 * expected.norm_sqr();
    mean(both).norm_sqr() * samples > LEAST_DOWN_CHIRP_SNR * noise_power
        && both.chunks(BLOCKS_PER_CHIRP).all(is_in_step)
}

/// Checks that every antenna is heard.
pub(super) fn antennas(
    blocks: &[Block],
    turns: &[Range<usize>; 5],
    noise_power: f64,
) -> Result<(), RadioError> {
    let powers = turns.clone().map(|turn| mean(&blocks[turn]).norm_sqr());
    let strongest = powers.into_iter().fold(0.0, f64::max);
    for ((antenna, turn), power) in (1..=4).zip(turns).zip(powers) {
        let samples: f64 = blocks[turn.clone()].iter().map(|block| block.samples).sum();
        if power * samples < LEAST_ANTENNA_SNR * noise_power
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
    let whitened =
        Cholesky::of_matrix(&estimate.covariance).map(|factor| factor.whiten(estimate.radians));
    whitened.is_some_and(|whitened| dot(&whitened, &whitened) > SWITCHING_GATE)
        && steps.iter().any(|&step| wrap(step).abs() > LEAST_STEP_RAD)
}
