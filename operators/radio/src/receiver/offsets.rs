//! The energy that a schedule explains at each carrier offset, with one offset in each lane.

use std::ops::Range;

use rustfft::num_complex::{Complex, Complex32, Complex64};
use soilflow_numeric::simd::{Isa, LANES, Number, Singles};

use super::phasor::{add_product, in_all_lanes, phasor, times};
use super::track::{BLOCKS_PER_CHIRP, Chirp};

/// How far the carrier offset may still be out, in turns a chirp.
const OFFSET_REACH: f64 = 0.3;

/// The first block of each of the five turns, and the end of the last.
pub(super) type Edges = [usize; 6];
/// Each turn's energy at each offset, and its samples.
type Turns = [([f32; LANES], f64); 5];

/// A packet's blocks, and their totals at some offsets.
#[derive(Default)]
pub(super) struct Offsets {
    sums: Vec<Complex32>,
    /// The samples of all blocks before each.
    samples: Vec<f64>,
    /// The sum of all blocks before each, at the offsets being tried.
    totals: Vec<Complex<[f32; LANES]>>,
    /// The turns a chirp between one offset and the next.
    step: f64,
    /// How many offsets there are on each side of zero.
    steps: usize,
}

impl Offsets {
    pub fn keep(&mut self, chirps: &[Chirp]) {
        let (blocks, mut total) = (chirps.len() * BLOCKS_PER_CHIRP, 0.0);
        self.sums.resize(blocks, Complex32::ZERO);
        self.samples.resize(blocks + 1, 0.0);
        let outs = self
            .sums
            .as_chunks_mut::<LANES>()
            .0
            .iter_mut()
            .zip(self.samples[1..].as_chunks_mut::<LANES>().0);
        for ((sums, samples), chirp) in outs.zip(chirps) {
            for at in 0..BLOCKS_PER_CHIRP {
                total += chirp.samples[at];
                (sums[at], samples[at]) =
                    (Complex32::new(chirp.re[at] as f32, chirp.im[at] as f32), total);
            }
        }
        self.totals.resize(blocks + 1, Complex::default());
        // A step turns the packet by a quarter turn from end to end.
        self.step = 0.25 / chirps.len() as f64;
        self.steps = (OFFSET_REACH / self.step).ceil() as usize;
    }

    /// The groups of offsets, from zero outwards.
    pub fn groups(&self) -> Range<usize> {
        0..(2 * self.steps + 1).div_ceil(LANES)
    }

    /// Turns the blocks back by a group of offsets, and gives those in turns a chirp.
    #[inline(always)]
    pub fn try_group<S: Isa>(&mut self, isa: S, group: usize) -> [f64; LANES] {
        let (mut offsets, mut turns_per_block) = ([0.0; LANES], [0.0; LANES]);
        for (lane, offset) in offsets.iter_mut().enumerate() {
            let steps = (group * LANES + lane).div_ceil(2).min(self.steps);
            *offset = steps as f64 * if lane % 2 == 0 { self.step } else { -self.step };
            turns_per_block[lane] = (-*offset / BLOCKS_PER_CHIRP as f64) as f32;
        }
        let turn = phasor(Singles::new(isa, turns_per_block));
        let mut turned = in_all_lanes(isa, Complex64::ONE);
        let mut total = in_all_lanes(isa, Complex64::ZERO);
        for (sum, out) in self.sums.iter().zip(&mut self.totals[1..]) {
            let sum = Complex::new(Singles::all(isa, sum.re), Singles::all(isa, sum.im));
            total = add_product(total, sum, turned);
            turned = times(turned, turn);
            *out = Complex::new(total.re.values(), total.im.values());
        }
        offsets
    }

    /// The energy of the means between some edges, in all and turn by turn.
    #[inline(always)]
    pub fn explained<S: Isa>(&self, isa: S, edges: Edges) -> (Singles<S>, Turns) {
        let (mut all, mut turns) = (Singles::all(isa, 0.0), Turns::default());
        for (turn, out) in turns.iter_mut().enumerate() {
            let (from, to) = (edges[turn], edges[turn + 1]);
            let samples = self.samples[to] - self.samples[from];
            let (from, to) = (&self.totals[from], &self.totals[to]);
            let re = Singles::new(isa, to.re) - Singles::new(isa, from.re);
            let im = Singles::new(isa, to.im) - Singles::new(isa, from.im);
            let energy = (re * re).add_product(im, im) / re.like(samples.max(1.0));
            all = all + energy;
            *out = (energy.values(), samples);
        }
        (all, turns)
    }
}
