//! Which blocks come from which antenna.
//!
//! A schedule is scored by the energy that it explains when each antenna, and the rest of the
//! packet, has one amplitude and phase. Over the noise power, that is its log likelihood.

use std::ops::Range;

use rustfft::num_complex::Complex64;

use super::dechirp::{BLOCKS_PER_CHIRP, Block, Slip, phasor};
use crate::RadioError;

const CHIRP: isize = BLOCKS_PER_CHIRP as isize;
/// The log likelihood by which the chosen start must beat every other.
const START_MARGIN: f64 = 8.0;
/// The log likelihood by which another way of switching must win to be believed.
const RIVAL_MARGIN: f64 = 10.0;
/// A real radio departs from the model by up to this part of a chirp's energy, at any noise level.
const MODEL_ERROR: f64 = 0.03;
/// How far the carrier offset may still be out, in turns a chirp.
const OFFSET_REACH: f64 = 0.3;

/// When the antennas send, in blocks.
#[derive(Clone, Copy)]
pub(super) struct Schedule {
    /// Negative before the first block.
    pub start: isize,
    pub dwell: f64,
}

impl Schedule {
    /// The blocks that lie wholly in each antenna's turn, and then in the rest of the packet.
    pub fn turns(self, blocks: usize) -> [Range<usize>; 5] {
        let edge = |turn: usize| self.start as f64 + turn as f64 * self.dwell;
        std::array::from_fn(|turn| {
            let end = if turn < 4 { (edge(turn + 1) as usize).min(blocks) } else { blocks };
            (edge(turn).ceil() as usize).min(end)..end
        })
    }
}

/// The buffers of the search for a schedule.
#[derive(Default)]
pub(super) struct Scheduler {
    /// The sum and the samples of all blocks before each.
    before: Vec<(Complex64, f64)>,
    /// Each block's sum at the offset being tried, and the turn to the next offset.
    trial: Vec<(Complex64, Complex64)>,
}

impl Scheduler {
    /// The likeliest schedule that starts on a chirp, with the carrier offset that is left.
    pub fn find(&mut self, blocks: &[Block], dwell: f64) -> Option<(Schedule, Slip)> {
        // A step turns the packet by a quarter turn from end to end.
        let step = 0.25 * BLOCKS_PER_CHIRP as f64 / blocks.len() as f64;
        let steps = (OFFSET_REACH / step).ceil() as i32;
        self.trial.clear();
        self.trial.extend(blocks.iter().map(|block| {
            let turn = phasor(-step * block.chirps);
            (block.sum * turn.conj().powu(steps as u32), turn)
        }));
        let mut best = (0.0, None);
        for offset in -steps..=steps {
            accumulate(&mut self.before, self.trial.iter().map(|trial| trial.0), blocks);
            for schedule in starts(blocks.len(), dwell) {
                let energy = self.explained(schedule);
                if energy > best.0 {
                    let slip =
                        Slip { turns_per_chirp: f64::from(offset) * step, ..Slip::default() };
                    best = (energy, Some((schedule, slip)));
                }
            }
            self.trial.iter_mut().for_each(|(sum, turn)| *sum *= *turn);
        }
        best.1
    }

    /// Checks a schedule against every other start, and against other lengths of turn.
    pub fn confirm(
        &mut self,
        blocks: &[Block],
        chosen: Schedule,
        noise_power: f64,
    ) -> Result<(), RadioError> {
        accumulate(&mut self.before, blocks.iter().map(|block| block.sum), blocks);
        let energy = self.explained(chosen);
        let slack =
            MODEL_ERROR * energy * CHIRP as f64 / (blocks.len() as isize - chosen.start) as f64;

        let longest = (2.0 * chosen.dwell).max(3.0 * CHIRP as f64) as isize;
        for start in (-2..=2).map(|halves| chosen.start + halves * CHIRP / 2) {
            for dwell in CHIRP / 2..=longest {
                let rival = self.explained(Schedule { start, dwell: dwell as f64 });
                // A switch that is a block early or late hardly moves a phase.
                let near = start == chosen.start && (dwell as f64 - chosen.dwell).abs() < 1.0;
                if !near && rival > energy + RIVAL_MARGIN * noise_power + slack {
                    return Err(RadioError::WrongSwitching);
                }
            }
        }
        let rivals = starts(blocks.len(), chosen.dwell).filter(|rival| rival.start != chosen.start);
        let floor = energy - START_MARGIN * noise_power - slack;
        match rivals.filter(|&rival| self.explained(rival) > floor).map(|rival| rival.start).min() {
            None => Ok(()),
            Some(start) if misses_start(blocks, start) => Err(RadioError::StartsLate),
            Some(_) => Err(RadioError::UncertainStart),
        }
    }

    fn explained(&self, schedule: Schedule) -> f64 {
        let end = self.before.len() - 1;
        let edge =
            |turn: f64| ((schedule.start as f64 + turn * schedule.dwell + 0.5) as usize).min(end);
        let edges = [edge(0.0), edge(1.0), edge(2.0), edge(3.0), edge(4.0), end];
        let edges = edges.map(|edge| self.before[edge]);
        let turns = edges.iter().zip(&edges[1..]);
        turns.map(|(from, to)| (to.0 - from.0).norm_sqr() / (to.1 - from.1).max(1.0)).sum()
    }
}

/// Whether a preamble that starts at this block starts before the recording.
pub(super) fn misses_start(blocks: &[Block], start: isize) -> bool {
    let pair = usize::try_from(start).ok().and_then(|start| blocks.get(start..start + 2));
    pair.is_none_or(|pair| pair[0].samples <= pair[1].samples / 2.0)
}

fn accumulate(
    before: &mut Vec<(Complex64, f64)>,
    sums: impl Iterator<Item = Complex64>,
    blocks: &[Block],
) {
    let mut total = (Complex64::ZERO, 0.0);
    before.clear();
    before.push(total);
    before.extend(sums.zip(blocks).map(|(sum, block)| {
        total = (total.0 + sum, total.1 + block.samples);
        total
    }));
}

/// Every start on a chirp from which the switching ends before the down-chirps.
///
/// Starts before the first block are among them, so that a late recording is seen to be late.
fn starts(blocks: usize, dwell: f64) -> impl Iterator<Item = Schedule> {
    let switching = (4.0 * dwell / CHIRP as f64).ceil() as isize;
    let latest = blocks as isize / CHIRP - 2 - switching.max(6);
    (-switching..=latest).map(move |chirp| Schedule { start: chirp * CHIRP, dwell })
}
