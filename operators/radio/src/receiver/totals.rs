//! Running sums over a packet's blocks, which give those of any stretch at once.

use std::ops::Range;

use rustfft::num_complex::Complex64;
use soilflow_numeric::simd::Quad;
use soilflow_numeric::vectorised;

use super::track::{BLOCKS_PER_CHIRP, Chirp};

/// Sums over some blocks.
#[derive(Clone, Copy)]
pub(super) struct Total {
    pub sum: Complex64,
    pub samples: f64,
    /// What a separate mean for each block would explain.
    pub energy: f64,
}

impl Total {
    /// The mean of a sample.
    #[inline(always)]
    pub fn mean(self) -> Complex64 {
        self.sum / self.samples.max(1.0)
    }

    /// The energy of the mean.
    #[inline(always)]
    pub fn explained(self) -> f64 {
        self.sum.norm_sqr() / if self.samples > 1.0 { self.samples } else { 1.0 }
    }

    /// The energy about the mean. It never falls as blocks are added.
    #[inline(always)]
    pub fn unexplained(self) -> f64 {
        self.energy - self.explained()
    }
}

/// The total of all blocks before each: its sum's two parts, its samples and its energy.
#[derive(Default)]
pub(super) struct Totals(Vec<[f64; 4]>);

impl Totals {
    pub fn fill(&mut self, chirps: &[Chirp]) {
        self.0.resize(1 + chirps.len() * BLOCKS_PER_CHIRP, [0.0; 4]);
        let totals = self.0[1..].as_chunks_mut::<BLOCKS_PER_CHIRP>().0;
        vectorised!(|isa| {
            let mut total = Quad::all(isa, 0.0);
            for (totals, chirp) in totals.iter_mut().zip(chirps) {
                let energies = chirp.energies(isa).values();
                for (block, out) in totals.iter_mut().enumerate() {
                    let own =
                        [chirp.re[block], chirp.im[block], chirp.samples[block], energies[block]];
                    total = total + Quad::new(isa, own);
                    *out = total.values();
                }
            }
        });
    }

    /// How many blocks the packet has.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.0.len() - 1
    }

    #[inline(always)]
    pub fn of(&self, blocks: Range<usize>) -> Total {
        let (from, to) = (&self.0[blocks.start], &self.0[blocks.end]);
        let sum = Complex64::new(to[0] - from[0], to[1] - from[1]);
        Total { sum, samples: to[2] - from[2], energy: to[3] - from[3] }
    }
}
