//! Where a packet lies in a recording, and the blocks that are read along it.

use rustfft::num_complex::Complex;
use soilflow_numeric::simd::{Doubles, Isa, LANES, Number};

use super::phasor::{conjugates, times, widened};

/// One for each lane, so that a chirp's blocks are worked on together.
pub(super) const BLOCKS_PER_CHIRP: usize = LANES;
pub(super) const LANE_NUMBERS: [f64; LANES] = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0];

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

/// A chirp's blocks. Each is an eighth of it, summed with the expected waveform divided out.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
pub(super) struct Chirp {
    pub re: [f64; LANES],
    pub im: [f64; LANES],
    /// How many samples are in each sum. None are, outside the recording.
    pub samples: [f64; LANES],
    /// Each block's middle, in chirps from the first down-chirp.
    pub middles: [f64; LANES],
    /// The chirp's frequency there.
    pub turns_per_chip: [f64; LANES],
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

impl Chirp {
    #[inline(always)]
    pub fn sums<S: Isa>(&self, isa: S) -> Complex<Doubles<S>> {
        Complex::new(Doubles::new(isa, self.re), Doubles::new(isa, self.im))
    }

    /// The energy of each block's mean.
    #[inline(always)]
    pub fn energies<S: Isa>(&self, isa: S) -> Doubles<S> {
        let Complex { re, im } = self.sums(isa);
        (re * re).add_product(im, im) / Doubles::new(isa, self.samples).max(re.like(1.0))
    }

    /// The energy of the whole chirp's mean.
    #[inline(always)]
    pub fn explained<S: Isa>(&self, isa: S) -> f64 {
        let Complex { re, im } = self.sums(isa);
        (re.sum().powi(2) + im.sum().powi(2)) / Doubles::new(isa, self.samples).sum().max(1.0)
    }

    /// Takes a phase off each block.
    #[inline(always)]
    pub fn turn_back<S: Isa>(&mut self, isa: S, turns: Doubles<S>) {
        let turned = times(self.sums(isa), widened(isa, conjugates(isa, turns, 1.0)));
        (self.re, self.im) = (turned.re.values(), turned.im.values());
    }
}

/// Takes the phase that a slip leaves, and so many turns more, off each block.
#[inline(always)]
pub(super) fn remove_slip<S: Isa>(isa: S, chirps: &mut [Chirp], slip: Slip, more_turns: f64) {
    for chirp in chirps {
        let middles = Doubles::new(isa, chirp.middles);
        let delay_chips = middles
            .like(slip.delay_chips)
            .add_product(middles.like(slip.delay_chips_per_chirp), middles);
        let turns =
            middles.like(more_turns).add_product(middles.like(slip.turns_per_chirp), middles);
        chirp.turn_back(
            isa,
            turns.sub_product(Doubles::new(isa, chirp.turns_per_chip), delay_chips),
        );
    }
}
