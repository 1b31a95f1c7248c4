//! Where a packet lies in a recording, and the blocks that are read along it.

use rustfft::num_complex::Complex64;

use super::phasor::conjugates;
use crate::lanes::{Isa, LANES};

/// One for each lane, so that a chirp's blocks are worked on together.
pub(super) const BLOCKS_PER_CHIRP: usize = LANES;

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
    #[inline(always)]
    pub fn turns(&self, block: &Block) -> f64 {
        let delay_chips = self.delay_chips + self.delay_chips_per_chirp * block.chirps;
        self.turns_per_chirp * block.chirps - block.turns_per_chip * delay_chips
    }
}

/// The mean of a sample over some blocks.
pub(super) fn mean(blocks: &[Block]) -> Complex64 {
    let add = |(sum, samples), block: &Block| (sum + block.sum, samples + block.samples);
    let (sum, samples): (Complex64, f64) = blocks.iter().fold((Complex64::ZERO, 0.0), add);
    sum / samples.max(1.0)
}

/// Takes a phase off each block of a chirp.
#[inline(always)]
pub(super) fn turn_back<S: Isa>(isa: S, chirp: &mut [Block; LANES], turns: [f64; LANES]) {
    let phasors = conjugates(isa, turns, 1.0);
    let (cos, sin) = (phasors.re.values(), phasors.im.values());
    for (lane, block) in chirp.iter_mut().enumerate() {
        block.sum *= Complex64::new(cos[lane].into(), sin[lane].into());
    }
}

/// Takes the phase that a slip leaves, and so many turns more, off whole chirps of blocks.
#[inline(always)]
pub(super) fn remove_slip<S: Isa>(isa: S, blocks: &mut [Block], slip: Slip, more_turns: f64) {
    for chirp in blocks.as_chunks_mut().0 {
        let mut turns = [more_turns; LANES];
        for (turns, block) in turns.iter_mut().zip(&*chirp) {
            *turns += slip.turns(block);
        }
        turn_back(isa, chirp, turns);
    }
}
