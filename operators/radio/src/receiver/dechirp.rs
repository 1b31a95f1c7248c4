//! The matched filter: each eighth of a chirp, at the full sample rate, becomes one complex sum.

use std::f64::consts::TAU;

use rustfft::num_complex::{Complex32, Complex64};

use super::samples::{LANES, Samples};
use super::spectrum::Sweep;

pub(super) const BLOCKS_PER_CHIRP: usize = 8;
/// The most samples that are summed on one single-precision phase recurrence.
const STRETCH: usize = 256;

/// Where a packet's chirps lie in a recording.
#[derive(Clone, Copy)]
pub(super) struct Track {
    pub chips_per_chirp: f64,
    /// The sample at which the first down-chirp starts. Chirps are counted from there.
    pub origin_sample: f64,
    pub samples_per_chip: f64,
    /// The carrier offset.
    pub turns_per_sample: f64,
}

/// A small error of a [`Track`].
#[derive(Clone, Copy, Default)]
pub(super) struct Slip {
    pub turns_per_chirp: f64,
    pub delay_chips: f64,
    pub delay_chips_per_chirp: f64,
}

/// An eighth of a chirp, with the expected waveform divided out.
#[derive(Clone, Copy, Default)]
pub(super) struct Block {
    pub sum: Complex64,
    /// How many samples are in the sum. None are, outside the recording.
    pub samples: f64,
    /// Its middle, in chirps from the first down-chirp.
    pub chirps: f64,
    /// The chirp's frequency there.
    pub turns_per_chip: f64,
}

impl Track {
    pub fn samples_per_chirp(&self) -> f64 {
        self.chips_per_chirp * self.samples_per_chip
    }

    pub fn sample_at(&self, chirps: f64) -> f64 {
        self.origin_sample + chirps * self.samples_per_chirp()
    }

    pub fn correct(&mut self, slip: Slip) {
        self.turns_per_sample += slip.turns_per_chirp / self.samples_per_chirp();
        self.origin_sample += slip.delay_chips * self.samples_per_chip;
        self.samples_per_chip *= 1.0 + slip.delay_chips_per_chirp / self.chips_per_chirp;
    }
}

impl Slip {
    /// The phase that this error leaves in a block.
    pub fn radians(&self, block: &Block) -> f64 {
        let delay_chips = self.delay_chips + self.delay_chips_per_chirp * block.chirps;
        TAU * (self.turns_per_chirp * block.chirps - block.turns_per_chip * delay_chips)
    }
}

/// The unit phasor of an angle in turns, to single precision however many they are.
pub(super) fn phasor(turns: f64) -> Complex64 {
    let (sin, cos) = (((turns - turns as i64 as f64) * TAU) as f32).sin_cos();
    Complex64::new(cos.into(), sin.into())
}

/// A matched filter for one track.
pub(super) struct Dechirper<'a> {
    recording: &'a Samples,
    track: Track,
    /// The conjugate of an up-chirp's quadratic phase, which is the same for every stretch.
    bend_i: [f32; STRETCH],
    bend_q: [f32; STRETCH],
}

impl<'a> Dechirper<'a> {
    pub fn new(recording: &'a Samples, track: Track) -> Self {
        let curvature = -TAU / (2.0 * track.samples_per_chirp() * track.samples_per_chip);
        let (mut bend_i, mut bend_q) = ([0.0; STRETCH], [0.0; STRETCH]);
        let (mut bend, mut step) = (Complex64::ONE, Complex64::cis(curvature));
        let growth = step * step;
        for (i, q) in bend_i.iter_mut().zip(&mut bend_q) {
            (*i, *q) = (bend.re as f32, bend.im as f32);
            bend *= step;
            step *= growth;
        }
        Dechirper { recording, track, bend_i, bend_q }
    }

    /// The blocks of one chirp that carries a symbol. Phase is continuous from chirp to chirp.
    pub fn chirp(&self, chirp: isize, sweep: Sweep, symbol: f64) -> [Block; BLOCKS_PER_CHIRP] {
        let Track { chips_per_chirp: size, samples_per_chip, .. } = self.track;
        let (start, sign) = (self.track.sample_at(chirp as f64), sweep.sign());
        let sample_of = |chip: f64| {
            ((start + chip * samples_per_chip + 1.0).max(0.0) as usize).min(self.recording.len())
        };
        let (width, wrap) = (size / BLOCKS_PER_CHIRP as f64, size - symbol);
        std::array::from_fn(|block| {
            // A block in which the frequency wraps keeps only its longer side.
            let (low, high) = (block as f64 * width, (block + 1) as f64 * width);
            let wrapped = wrap < low.midpoint(high);
            let (low, high) = if wrapped { (low.max(wrap), high) } else { (low, high.min(wrap)) };
            let (from, to) = (sample_of(low), sample_of(high));
            let chip_of = |sample: f64| (sample - start) / samples_per_chip;
            let lowest = symbol / size - if wrapped { 1.5 } else { 0.5 };

            let mut sum = Complex64::ZERO;
            for first in (from..to).step_by(STRETCH) {
                let chip = chip_of(first as f64);
                let carrier = self.track.turns_per_sample;
                let turns = sign * chip * (lowest + chip / (2.0 * size))
                    + carrier * (first as f64 - self.track.origin_sample);
                let turns_per_sample = sign * (lowest + chip / size) / samples_per_chip + carrier;
                let stretch =
                    self.correlate(first, to.min(first + STRETCH), sign, turns_per_sample);
                sum += stretch * phasor(-turns);
            }
            let middle = if from < to { chip_of((from + to - 1) as f64 / 2.0) } else { low };
            Block {
                sum,
                samples: (to - from) as f64,
                chirps: chirp as f64 + middle / size,
                turns_per_chip: sign * (lowest + middle / size),
            }
        })
    }

    /// Correlates a stretch with a chirp that starts at phase zero, by Horner's rule in lanes.
    #[inline(never)]
    fn correlate(&self, from: usize, to: usize, sign: f64, turns_per_sample: f64) -> Complex64 {
        let sign = sign as f32;
        let (i, tail_i) = self.recording.i[from..to].as_chunks::<LANES>();
        let (q, tail_q) = self.recording.q[from..to].as_chunks::<LANES>();
        let (bend_i, tail_bend_i) = self.bend_i[..to - from].as_chunks::<LANES>();
        let (bend_q, tail_bend_q) = self.bend_q[..to - from].as_chunks::<LANES>();

        let step = phasor(-turns_per_sample);
        let stride = step.powu(LANES as u32);
        let stride = Complex32::new(stride.re as f32, stride.im as f32);
        let (mut sum_i, mut sum_q) = ([0.0_f32; LANES], [0.0_f32; LANES]);
        for lane in 0..tail_i.len() {
            let (cos, sin) = (tail_bend_i[lane], tail_bend_q[lane] * sign);
            sum_i[lane] = tail_i[lane] * cos - tail_q[lane] * sin;
            sum_q[lane] = tail_i[lane] * sin + tail_q[lane] * cos;
        }
        for ((i, q), (cos, sin)) in i.iter().zip(q).zip(bend_i.iter().zip(bend_q)).rev() {
            for lane in 0..LANES {
                let (cos, sin) = (cos[lane], sin[lane] * sign);
                let (old_i, old_q) = (sum_i[lane], sum_q[lane]);
                sum_i[lane] =
                    old_i * stride.re - old_q * stride.im + (i[lane] * cos - q[lane] * sin);
                sum_q[lane] =
                    old_i * stride.im + old_q * stride.re + (i[lane] * sin + q[lane] * cos);
            }
        }
        gather(&sum_i, &sum_q, step)
    }
}

/// Joins the lanes. Inlined, it would make the compiler interleave I and Q in the loop above.
#[inline(never)]
fn gather(sum_i: &[f32; LANES], sum_q: &[f32; LANES], step: Complex64) -> Complex64 {
    let lanes = sum_i.iter().zip(sum_q).rev();
    lanes.fold(Complex64::ZERO, |sum, (&i, &q)| sum * step + Complex64::new(i.into(), q.into()))
}
