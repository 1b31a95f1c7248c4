//! The matched filter: each eighth of a chirp, at the full sample rate, becomes one complex sum.

use std::ops::Range;

use rustfft::num_complex::{Complex, Complex64};

use super::phasor::{add_product, conjugates, in_all_lanes, times};
use super::samples::{PADDING, Recording};
use super::spectrum::Sweep;
use super::track::{BLOCKS_PER_CHIRP, Block, Track, mean};
use crate::lanes::{Doubles, Isa, LANES, Number, Singles, vectorised};

/// The most samples that are summed on one single-precision phase recurrence.
const STRETCH: usize = 256;
/// The samples in one step of the recurrence. With two vectors, neither waits for its last step.
const STRIDE: usize = PADDING;
const LANE_NUMBERS: [f64; LANES] = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0];
/// A symbol that explains this part of a chirp's energy leaves too little for any other.
const CLEAR_SHARE: f64 = 0.7;

type Chirp = [Block; BLOCKS_PER_CHIRP];
type Stride = [[f32; LANES]; 2];

/// A stretch of each block, with the chirp's phase and frequency at its start.
#[derive(Default)]
struct Stretches {
    samples: [Range<usize>; BLOCKS_PER_CHIRP],
    turns: [f64; BLOCKS_PER_CHIRP],
    turns_per_sample: [f64; BLOCKS_PER_CHIRP],
}

/// A matched filter for one track.
#[repr(align(64))]
pub(super) struct Dechirper {
    /// The conjugate of a chirp's quadratic phase, which is the same for every stretch: its cosine,
    /// its sine for an up-chirp, and its sine for a down-chirp.
    bend: [[f32; STRETCH]; 3],
    track: Track,
}

impl Dechirper {
    pub fn new(track: Track) -> Self {
        let mut dechirper = Dechirper { bend: [[0.0; STRETCH]; 3], track };
        vectorised!(|isa| dechirper.fill_bend(isa));
        dechirper
    }

    #[inline(always)]
    fn fill_bend<S: Isa>(&mut self, isa: S) {
        let curvature = 0.5 / (self.track.samples_per_chirp() * self.track.samples_per_chip);
        let longest_block = self.track.samples_per_chirp().abs() as usize / BLOCKS_PER_CHIRP + 2;
        for first in (0..longest_block.min(STRETCH)).step_by(LANES) {
            let samples = Doubles::new(isa, LANE_NUMBERS) + Doubles::all(isa, first as f64);
            let Complex { re: cos, im: sin } =
                conjugates(isa, (samples * samples).values(), curvature);
            for (table, values) in self.bend.iter_mut().zip([cos, sin, sin.like(0.0) - sin]) {
                table[first..first + LANES].copy_from_slice(&values.values());
            }
        }
    }

    /// The blocks of one chirp that carries a symbol. Phase is continuous from chirp to chirp.
    pub fn chirp(&self, recording: &Recording, chirp: isize, sweep: Sweep, symbol: f64) -> Chirp {
        vectorised!(|isa| self.blocks(isa, recording, chirp as f64, sweep, symbol))
    }

    /// The blocks of an up-chirp, for whichever of the symbols either side of a bin fits better.
    pub fn symbol_near(&self, recording: &Recording, chirp: isize, bin: f64) -> Chirp {
        let read = |symbol: f64| {
            self.chirp(recording, chirp, Sweep::Up, symbol.rem_euclid(self.track.chips_per_chirp))
        };
        let nearest = read(bin.round());
        let power = mean(&nearest).norm_sqr();
        let unexplained = |block: &Block| {
            CLEAR_SHARE * block.sum.norm_sqr() / block.samples.max(1.0) - power * block.samples
        };
        if nearest.iter().map(unexplained).sum::<f64>() < 0.0 {
            return nearest;
        }
        let other = read(bin.round() + (bin - bin.round()).signum());
        if mean(&other).norm_sqr() > power { other } else { nearest }
    }

    #[inline(always)]
    fn blocks<S: Isa>(
        &self,
        isa: S,
        recording: &Recording,
        chirp: f64,
        sweep: Sweep,
        symbol: f64,
    ) -> Chirp {
        let Track { chips_per_chirp: size, samples_per_chip, turns_per_sample: carrier, .. } =
            self.track;
        let (chirps_per_chip, chips_per_sample) = (size.recip(), samples_per_chip.recip());
        let (start, sign) = (self.track.sample_at(chirp), sweep.sign());
        let len = recording.len() as i64;
        let sample_of = |chip: f64| ((start + chip * samples_per_chip + 1.0) as i64).clamp(0, len);
        let chip_of = |sample: f64| (sample - start) * chips_per_sample;
        let (width, wrap) = (size / BLOCKS_PER_CHIRP as f64, size - symbol);

        let mut blocks = [Block::default(); BLOCKS_PER_CHIRP];
        // Each block's samples that are still to be summed, and its frequency at the chirp's start.
        let mut left = [(0, 0, 0.0); BLOCKS_PER_CHIRP];
        for ((number, block), left) in (0..).zip(&mut blocks).zip(&mut left) {
            // A block in which the frequency wraps keeps only its longer side.
            let (low, high) = (f64::from(number) * width, f64::from(number + 1) * width);
            let wrapped = wrap < low + 0.5 * width;
            let (low, high) = if wrapped { (low.max(wrap), high) } else { (low, high.min(wrap)) };
            let (from, to) = (sample_of(low), sample_of(high));
            let lowest = symbol * chirps_per_chip - if wrapped { 1.5 } else { 0.5 };
            let middle = if from < to { chip_of((from + to - 1) as f64 / 2.0) } else { low };
            block.samples = (to - from) as f64;
            block.chirps = chirp + middle * chirps_per_chip;
            block.turns_per_chip = sign * (lowest + middle * chirps_per_chip);
            *left = (from, to.max(from), lowest);
        }
        while left.iter().any(|(from, to, _)| from < to) {
            let mut stretches = Stretches::default();
            for (lane, (from, to, lowest)) in left.iter_mut().enumerate() {
                let chip = chip_of(*from as f64);
                let risen = chip * chirps_per_chip;
                stretches.turns[lane] = sign * chip * (*lowest + 0.5 * risen)
                    + carrier * (*from as f64 - self.track.origin_sample);
                stretches.turns_per_sample[lane] =
                    sign * (*lowest + risen) * chips_per_sample + carrier;
                let end = (*from + STRETCH as i64).min(*to);
                stretches.samples[lane] = *from as usize..end as usize;
                *from = end;
            }
            let sums = self.correlate(isa, recording, &stretches, sweep);
            for ((block, re), im) in blocks.iter_mut().zip(sums.re.values()).zip(sums.im.values()) {
                block.sum += Complex64::new(re.into(), im.into());
            }
        }
        blocks
    }

    /// Correlates each stretch with its chirp, by Horner's rule: within lanes, then across them.
    #[inline(always)]
    fn correlate<S: Isa>(
        &self,
        isa: S,
        recording: &Recording,
        stretches: &Stretches,
        sweep: Sweep,
    ) -> Complex<Singles<S>> {
        let steps = conjugates(isa, stretches.turns_per_sample, LANES as f64);
        let (steps_re, steps_im) = (steps.re.values(), steps.im.values());
        let (mut parts_re, mut parts_im) = ([[0.0; LANES]; LANES], [[0.0; LANES]; LANES]);
        for (at, samples) in stretches.samples.iter().enumerate() {
            let step =
                Complex::new(Singles::all(isa, steps_re[at]), Singles::all(isa, steps_im[at]));
            let sums = self.lane_sums(isa, recording, samples.clone(), sweep, step);
            for (lane, (re, im)) in sums.re.values().into_iter().zip(sums.im.values()).enumerate() {
                (parts_re[lane][at], parts_im[lane][at]) = (re, im);
            }
        }
        let step = conjugates(isa, stretches.turns_per_sample, 1.0);
        let mut total = in_all_lanes(isa, Complex64::ZERO);
        for (&re, &im) in parts_re.iter().zip(&parts_im).rev() {
            total = add_product(
                Complex::new(Singles::new(isa, re), Singles::new(isa, im)),
                total,
                step,
            );
        }
        times(total, conjugates(isa, stretches.turns, 1.0))
    }

    /// Each lane sums every eighth sample, without the bend, and turned by `step` for each eight.
    #[inline(always)]
    fn lane_sums<S: Isa>(
        &self,
        isa: S,
        recording: &Recording,
        samples: Range<usize>,
        sweep: Sweep,
        step: Complex<Singles<S>>,
    ) -> Complex<Singles<S>> {
        let (whole, left) = (samples.len() / STRIDE, samples.len() % STRIDE);
        let [(i, mean_i), (q, mean_q)] = recording.samples();
        let (mean_i, mean_q) = (Singles::all(isa, mean_i), Singles::all(isa, mean_q));
        let (i, q) = (strides(&i[samples.start..]), strides(&q[samples.start..]));
        let cos = strides(&self.bend[0]);
        let sin = strides(&self.bend[if sweep == Sweep::Up { 1 } else { 2 }]);
        let stride = times(step, step);

        let mut sums = [in_all_lanes(isa, Complex64::ZERO); 2];
        if left > 0 {
            let kept = &strides(&[[1.0; STRIDE], [0.0; STRIDE]].as_flattened()[STRIDE - left..])[0];
            for (half, sum) in sums.iter_mut().enumerate() {
                let Complex { re, im } = load(isa, &i[whole], &q[whole], half);
                let kept = Singles::new(isa, kept[half]);
                let bend = load(isa, &cos[whole], &sin[whole], half);
                *sum = times(Complex::new((re - mean_i) * kept, (im - mean_q) * kept), bend);
            }
        }
        let (i, q, cos, sin) = (&i[..whole], &q[..whole], &cos[..whole], &sin[..whole]);
        for at in (0..whole).rev() {
            for (half, sum) in sums.iter_mut().enumerate() {
                let Complex { re, im } = load(isa, &i[at], &q[at], half);
                let bend = load(isa, &cos[at], &sin[at], half);
                *sum =
                    add_product(times(Complex::new(re - mean_i, im - mean_q), bend), *sum, stride);
            }
        }
        add_product(sums[0], sums[1], step)
    }
}

#[inline(always)]
fn strides(values: &[f32]) -> &[Stride] {
    values.as_chunks().0.as_chunks().0
}

#[inline(always)]
fn load<S: Isa>(isa: S, re: &Stride, im: &Stride, half: usize) -> Complex<Singles<S>> {
    Complex::new(Singles::new(isa, re[half]), Singles::new(isa, im[half]))
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use soilflow_records::Time;

    use super::*;
    use crate::synth::Transmitter;

    /// A block's sum, sample by sample in double precision.
    fn plain_sum(recording: &Recording, track: Track, block: &Block, sweep: Sweep) -> Complex64 {
        let [(i, mean_i), (q, mean_q)] = recording.samples();
        let first = (track.sample_at(block.chirps) - (block.samples - 1.0) / 2.0).round() as usize;
        let terms = (first..first + block.samples as usize).map(|sample| {
            let since = sample as f64 - track.origin_sample;
            let part = (since / track.samples_per_chirp()).rem_euclid(1.0);
            let turns = sweep.sign() * track.chips_per_chirp * part * (part - 1.0) / 2.0
                + track.turns_per_sample * since;
            Complex64::new((i[sample] - mean_i).into(), (q[sample] - mean_q).into())
                * Complex64::cis(-TAU * turns)
        });
        terms.sum()
    }

    #[test]
    fn blocks_match_a_plain_correlation() {
        let link = Transmitter { dc_offset: 0.2, ..Transmitter::default() };
        let mut recording = Recording::default();
        recording.decode(&link.capture("node".into(), Time(0), [0.0; 3], 0), 2.0).unwrap();
        for (chips_per_chirp, samples_per_chip) in [(128.0, 1.0), (512.0, 2.0), (1024.0, 8.192)] {
            let (origin_sample, turns_per_sample) = (100.3, 0.037);
            let track =
                Track { chips_per_chirp, origin_sample, samples_per_chip, turns_per_sample };
            let dechirper = Dechirper::new(track);
            for (chirp, sweep) in [(-1, Sweep::Up), (0, Sweep::Down), (1, Sweep::Up)] {
                let chosen = dechirper.chirp(&recording, chirp, sweep, 0.0);
                let portable =
                    dechirper.blocks(pulp::Scalar256b, &recording, chirp as f64, sweep, 0.0);
                for block in chosen.iter().chain(&portable) {
                    let error = block.sum - plain_sum(&recording, track, block, sweep);
                    assert!(error.norm() <= 0.1 * block.samples, "{chips_per_chirp} {chirp}");
                }
                assert!(chosen.iter().any(|block| block.sum.norm() > 1e4));
            }
        }
    }
}
