//! The coherent fit of antenna phases, carrier offset, timing, clock offset and drift.
//!
//! A block's phase is linear in all of them.

use std::f64::consts::TAU;
use std::ops::Range;

use rustfft::num_complex::{Complex, Complex64};
use soilflow_numeric::simd::{Doubles, Isa, LANES, Number, Quad};
use soilflow_numeric::vectorised;

use super::lock::CLOCK_SIGMA;
use super::phasor::phasor;
use super::totals::Totals;
use super::track::{BLOCKS_PER_CHIRP, Chirp, LANE_NUMBERS};
use super::wander::{
    CLOCK, Cases, DELAY, DRIFT, Equations, Estimate, GRADIENT, OFFSET, PARAMETERS, Parameters,
};
use crate::RadioError;

/// The fit is linear enough once no block turns further than this in a step.
const CONVERGED_RAD: f64 = 0.3;
const MOST_STEPS: usize = 8;

type Turns = [Range<usize>; 5];

/// A chirp's part in the fit. Each row has a number for each block.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Design {
    /// The radians that each parameter adds, and at `GRADIENT` the phase's error.
    rows: [[f64; LANES]; PARAMETERS + 1],
    /// The inverse variance of the phase. Blocks that lie in no turn have none.
    weights: [f64; LANES],
}

/// The buffer of the fit.
#[derive(Default)]
pub(super) struct Fitter(Vec<Design>);

impl Fitter {
    /// Fits by Gauss–Newton steps, and turns the blocks back by all but the antenna phases.
    /// `totals` must be those of the chirps, and stay so.
    pub fn fit(
        &mut self,
        chirps: &mut [Chirp],
        totals: &mut Totals,
        turns: &Turns,
        noise_power: f64,
        chips_per_chirp: f64,
    ) -> Result<Estimate, RadioError> {
        vectorised!(|isa| self.fill_design(isa, chirps, turns, chips_per_chirp));
        let (mut removed, precision) = ([0.0; PARAMETERS], 2.0 / noise_power);
        for _ in 0..MOST_STEPS {
            let (mut equations, mut means) = (Equations::default(), [Complex64::ZERO; 5]);
            for (at, turn) in turns.iter().enumerate() {
                let total = totals.of(turn.clone());
                (equations[at][at], means[at]) = (precision * total.explained(), total.mean());
            }
            vectorised!(|isa| self.weigh(isa, chirps, &means, precision));
            vectorised!(|isa| self.fill_equations(isa, turns, &mut equations));
            let cases = vectorised!(|isa| Cases::solve(isa, &mut equations, &removed));
            let cases = cases.ok_or(RadioError::Misfit)?;
            let largest_rad = vectorised!(|isa| self.take_step(isa, chirps, &cases.step));
            totals.fill(chirps);
            removed.iter_mut().zip(cases.step).for_each(|(removed, step)| *removed += step);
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
        chirps: &[Chirp],
        turns: &Turns,
        chips_per_chirp: f64,
    ) {
        let (first, zero) = (turns[0].start, Doubles::all(isa, 0.0));
        let length_chirps = chirps.len() as f64 - first as f64 / BLOCKS_PER_CHIRP as f64;
        let start = chirps[first / LANES].middles[first % LANES] - 0.5 / BLOCKS_PER_CHIRP as f64;
        self.0.resize_with(chirps.len(), Design::default);
        for (Design { rows, .. }, chirp) in self.0.iter_mut().zip(chirps) {
            rows[..OFFSET].fill([0.0; LANES]);
            let middles = Doubles::new(isa, chirp.middles);
            let delay = Doubles::new(isa, chirp.turns_per_chip) * zero.like(-TAU);
            rows[OFFSET] = (middles * zero.like(TAU)).values();
            rows[DELAY] = delay.values();
            rows[CLOCK] = (delay * middles * zero.like(CLOCK_SIGMA * chips_per_chirp)).values();
            let progress =
                ((middles - zero.like(start)) * zero.like(length_chirps.recip())).max(zero);
            rows[DRIFT] = (zero.like(4.0) * progress * (zero.like(1.0) - progress)).values();
            let turn = phasor(progress * zero.like(0.5));
            let (mut previous, mut sine) = (zero, turn.im);
            for (mode, row) in (2..).zip(&mut rows[DRIFT + 1..PARAMETERS]) {
                (previous, sine) = (sine, (turn.re + turn.re) * sine - previous);
                *row = (sine * sine.like(f64::from(mode * mode).recip())).values();
            }
        }
        for (turn, range) in turns.iter().enumerate() {
            let (from, to) = (zero.like(range.start as f64), zero.like(range.end as f64));
            for chirp in range.start / LANES..range.end.div_ceil(LANES) {
                let blocks = Doubles::new(isa, LANE_NUMBERS) + zero.like((chirp * LANES) as f64);
                let is_before_end = blocks.if_below(to, zero.like(1.0), zero);
                self.0[chirp].rows[turn] = blocks.if_below(from, zero, is_before_end).values();
            }
        }
    }

    /// Sets each block's weight, and its phase's error against its turn's mean.
    #[inline(always)]
    fn weigh<S: Isa>(&mut self, isa: S, chirps: &[Chirp], means: &[Complex64; 5], precision: f64) {
        let zero = Doubles::all(isa, 0.0);
        for (Design { rows, weights }, chirp) in self.0.iter_mut().zip(chirps) {
            let (mut re, mut im) = (zero, zero);
            for (&is_in_turn, mean) in rows.iter().zip(means) {
                re = re.add_product(Doubles::new(isa, is_in_turn), zero.like(mean.re));
                im = im.add_product(Doubles::new(isa, is_in_turn), zero.like(mean.im));
            }
            let energy = (re * re).add_product(im, im) * Doubles::new(isa, chirp.samples);
            let Complex { re: own_re, im: own_im } = chirp.sums(isa);
            let across = (own_im * re).sub_product(own_re, im);
            rows[GRADIENT] = (across / energy.max(zero.like(f64::MIN_POSITIVE))).values();
            *weights = (energy * zero.like(precision)).values();
        }
    }

    /// Fills in the columns from `OFFSET` to `GRADIENT`, four at a time. No two turns share a block.
    #[inline(always)]
    fn fill_equations<S: Isa>(&self, isa: S, turns: &Turns, equations: &mut Equations) {
        for (row, entries) in equations[..PARAMETERS].iter_mut().enumerate() {
            let blocks = turns.get(row).cloned().unwrap_or(turns[0].start..turns[4].end);
            let chirps = &self.0[blocks.start / LANES..blocks.end.div_ceil(LANES)];
            let groups = entries[OFFSET..=GRADIENT].as_chunks_mut::<4>().0;
            let first = row.saturating_sub(OFFSET) / 4;
            for (group, entries) in (first..).zip(&mut groups[first..]) {
                *entries = products(isa, chirps, row, OFFSET + 4 * group);
            }
        }
    }

    /// Turns the blocks back, and gives the most that the step moves one that lies in a turn.
    #[inline(always)]
    fn take_step<S: Isa>(&self, isa: S, chirps: &mut [Chirp], step: &Parameters) -> f64 {
        let zero = Doubles::all(isa, 0.0);
        let mut largest_rad = zero;
        for (Design { rows, .. }, chirp) in self.0.iter().zip(chirps) {
            let (mut shared, mut own, mut in_turn) = (zero, zero, zero);
            for (&row, &step) in rows[OFFSET..].iter().zip(&step[OFFSET..]) {
                shared = shared.add_product(Doubles::new(isa, row), zero.like(step));
            }
            for (&row, &step) in rows[..OFFSET].iter().zip(step) {
                own = own.add_product(Doubles::new(isa, row), zero.like(step));
                in_turn = in_turn + Doubles::new(isa, row);
            }
            chirp.turn_back(isa, shared * zero.like(TAU.recip()));
            largest_rad = largest_rad.max(own.add_product(shared, in_turn).abs());
        }
        largest_rad.largest()
    }
}

/// The weighted dot product of one row of the design with each of four in a run.
#[inline(always)]
fn products<S: Isa>(isa: S, chirps: &[Design], row: usize, first: usize) -> [f64; 4] {
    let mut sums = [Doubles::all(isa, 0.0); 4];
    for Design { rows, weights } in chirps {
        let weighted = Doubles::new(isa, rows[row]) * Doubles::new(isa, *weights);
        for (sum, &other) in sums.iter_mut().zip(&rows[first..first + 4]) {
            *sum = sum.add_product(weighted, Doubles::new(isa, other));
        }
    }
    let mut halves = [[0.0; 4]; 4];
    for (half, sum) in halves.iter_mut().zip(sums) {
        let [a, b, c, d, e, f, g, h] = sum.values();
        *half = (Quad::new(isa, [a, b, c, d]) + Quad::new(isa, [e, f, g, h])).values();
    }
    isa.row_sums(halves)
}
