//! The coherent fit of antenna phases, carrier offset, timing, clock offset and drift.
//!
//! A block's phase is linear in all of them.

use std::f64::consts::TAU;
use std::ops::Range;

use rustfft::num_complex::Complex64;

use super::aligned::Aligned;
use super::lock::CLOCK_SIGMA;
use super::phasor::phasor;
use super::track::{BLOCKS_PER_CHIRP, Block, mean, turn_back};
use super::wander::{CLOCK, Cases, DELAY, DRIFT, Estimate, OFFSET, PARAMETERS, Parameters};
use crate::RadioError;
use crate::lanes::{Doubles, Isa, LANES, Number, vectorised};

/// The fit is linear enough once no block turns further than this in a step.
const CONVERGED_RAD: f64 = 0.3;
const MOST_STEPS: usize = 8;

/// A number for each block of a chirp.
type Chirp = [f64; LANES];
type Turns = [Range<usize>; 5];

/// The buffers of the fit.
#[derive(Default)]
pub(super) struct Fitter {
    /// For each chirp, the radians that each parameter adds to its blocks.
    design: Aligned<f64>,
    /// For each block, the inverse variance of its phase.
    weights: Vec<f64>,
    /// For each block, its phase's error times its weight.
    pulls: Vec<f64>,
    /// One parameter's design, times the weights.
    weighted: Vec<Chirp>,
}

impl Fitter {
    /// Fits by Gauss–Newton steps, and turns the blocks back by all but the antenna phases.
    pub fn fit(
        &mut self,
        blocks: &mut [Block],
        turns: &Turns,
        noise_power: f64,
        chips_per_chirp: f64,
    ) -> Result<Estimate, RadioError> {
        vectorised!(|isa| self.fill_design(isa, blocks, turns, chips_per_chirp));
        let mut removed = [0.0; PARAMETERS];
        for _ in 0..MOST_STEPS {
            let means = turns.clone().map(|turn| mean(&blocks[turn]));
            self.weigh(blocks, turns, means, noise_power);
            let (normal, gradient) = vectorised!(|isa| self.normal_equations(isa, turns));
            let cases = vectorised!(|isa| Cases::solve(isa, &normal, &gradient, &removed));
            let cases = cases.ok_or(RadioError::Misfit)?;
            let largest_rad = vectorised!(|isa| self.take_step(isa, blocks, cases.step()));
            removed.iter_mut().zip(cases.step()).for_each(|(removed, step)| *removed += step);
            if largest_rad < CONVERGED_RAD {
                return Ok(cases.average(means.map(Complex64::arg), removed[OFFSET]));
            }
        }
        Err(RadioError::Misfit)
    }

    #[inline(always)]
    fn fill_design<S: Isa>(
        &mut self,
        isa: S,
        blocks: &[Block],
        turns: &Turns,
        chips_per_chirp: f64,
    ) {
        let length_chirps = (blocks.len() - turns[0].start) as f64 / BLOCKS_PER_CHIRP as f64;
        let first_chirps = blocks[turns[0].start].chirps - 0.5 / BLOCKS_PER_CHIRP as f64;
        self.design.reuse(blocks.len() * PARAMETERS);
        let design = self.design.as_chunks_mut::<LANES>().0.as_chunks_mut::<PARAMETERS>().0;
        for (rows, chirp) in design.iter_mut().zip(blocks.as_chunks::<LANES>().0) {
            rows[..OFFSET].fill([0.0; LANES]);
            let mut progress = [0.0; LANES];
            for (lane, block) in chirp.iter().enumerate() {
                rows[OFFSET][lane] = TAU * block.chirps;
                rows[DELAY][lane] = -TAU * block.turns_per_chip;
                rows[CLOCK][lane] =
                    rows[DELAY][lane] * block.chirps * (CLOCK_SIGMA * chips_per_chirp);
                progress[lane] = ((block.chirps - first_chirps) * length_chirps.recip()).max(0.0);
            }
            let progress = Doubles::new(isa, progress);
            rows[DRIFT] =
                (progress.like(4.0) * progress * (progress.like(1.0) - progress)).values();
            let turn = phasor(progress * progress.like(0.5));
            let (mut previous, mut sine) = (progress.like(0.0), turn.im);
            for (mode, row) in (2..).zip(&mut rows[DRIFT + 1..]) {
                (previous, sine) = (sine, (turn.re + turn.re) * sine - previous);
                *row = (sine * sine.like(f64::from(mode * mode).recip())).values();
            }
        }
        for (turn, range) in turns.iter().enumerate() {
            for block in range.clone() {
                design[block / LANES][turn][block % LANES] = 1.0;
            }
        }
    }

    #[inline(always)]
    fn design(&self) -> &[[Chirp; PARAMETERS]] {
        self.design.as_chunks().0.as_chunks().0
    }

    /// Blocks that lie in no turn get no weight.
    fn weigh(&mut self, blocks: &[Block], turns: &Turns, means: [Complex64; 5], noise_power: f64) {
        for buffer in [&mut self.weights, &mut self.pulls] {
            buffer.clear();
            buffer.resize(blocks.len(), 0.0);
        }
        let precision = 2.0 / noise_power;
        for (turn, mean) in turns.iter().zip(means) {
            let outs = self.weights[turn.clone()].iter_mut().zip(&mut self.pulls[turn.clone()]);
            for ((weight, pull), block) in outs.zip(&blocks[turn.clone()]) {
                *weight = precision * mean.norm_sqr() * block.samples;
                *pull = precision * (block.sum * mean.conj()).im;
            }
        }
    }

    /// The lower triangle of the normal matrix, and the gradient.
    #[inline(always)]
    fn normal_equations<S: Isa>(
        &mut self,
        isa: S,
        turns: &Turns,
    ) -> ([Parameters; PARAMETERS], Parameters) {
        let mut weighted = std::mem::take(&mut self.weighted);
        let (design, weights) = (self.design(), self.weights.as_chunks::<LANES>().0);
        weighted.resize(design.len(), [0.0; LANES]);
        // The chirps that each parameter bears on.
        let mut spans = [(turns[0].start / LANES, design.len()); PARAMETERS];
        for (span, turn) in spans.iter_mut().zip(turns) {
            *span = (turn.start / LANES, turn.end.div_ceil(LANES));
        }
        let (mut normal, mut gradient) = ([[0.0; PARAMETERS]; PARAMETERS], [0.0; PARAMETERS]);
        for (row, &(from, to)) in spans.iter().enumerate() {
            let pulls = &self.pulls.as_chunks().0[from..to];
            gradient[row] = project(isa, pulls, &design[from..to], row);
            for chirp in from..to {
                let entries = Doubles::new(isa, design[chirp][row]);
                weighted[chirp] = (entries * Doubles::new(isa, weights[chirp])).values();
            }
            // No two turns share a block.
            for column in if row < OFFSET { row } else { 0 }..row + 1 {
                let (from, to) = spans[column];
                normal[row][column] = project(isa, &weighted[from..to], &design[from..to], column);
            }
        }
        self.weighted = weighted;
        (normal, gradient)
    }

    /// Turns the blocks back, and gives the most that the step moves one that lies in a turn.
    #[inline(always)]
    fn take_step<S: Isa>(&self, isa: S, blocks: &mut [Block], step: &Parameters) -> f64 {
        let zero = Doubles::all(isa, 0.0);
        let mut largest_rad = [0.0; LANES];
        for (rows, chirp) in self.design().iter().zip(blocks.as_chunks_mut().0) {
            let (mut shared, mut own, mut in_turn) = (zero, zero, zero);
            for (&row, &step) in rows.iter().zip(step).skip(OFFSET) {
                shared = shared.add_product(Doubles::new(isa, row), zero.like(step));
            }
            for (&row, &step) in rows[..OFFSET].iter().zip(step) {
                own = own.add_product(Doubles::new(isa, row), zero.like(step));
                in_turn = in_turn + Doubles::new(isa, row);
            }
            turn_back(isa, chirp, (shared * zero.like(TAU.recip())).values());
            for (largest, moved) in
                largest_rad.iter_mut().zip(own.add_product(shared, in_turn).values())
            {
                *largest = moved.abs().max(*largest);
            }
        }
        largest_rad.into_iter().fold(0.0, f64::max)
    }
}

/// The dot product of a number for each block with one parameter's design.
#[inline(always)]
fn project<S: Isa>(
    isa: S,
    values: &[Chirp],
    design: &[[Chirp; PARAMETERS]],
    parameter: usize,
) -> f64 {
    let mut sum = Doubles::all(isa, 0.0);
    for (&values, rows) in values.iter().zip(design) {
        sum = sum.add_product(Doubles::new(isa, values), Doubles::new(isa, rows[parameter]));
    }
    sum.sum()
}
