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
const RIVAL_MARGIN: f64 = 8.0;
/// A real radio departs from the model by up to this part of a chirp's energy, at any noise level.
const MODEL_ERROR: f64 = 0.02;
/// An antenna is expected to have at least this part of the amplitude of the rest of the packet.
const USUAL_AMPLITUDE: f64 = 0.5;
/// Nearly all radios send eight up-chirps. That start has this head start in log likelihood.
const USUAL_PREAMBLE: (isize, f64) = (8, 5.0);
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

/// The search for a schedule.
#[derive(Default)]
pub(super) struct Scheduler {
    totals: Totals,
    /// The blocks as they were before the fit bent them.
    rigid: Vec<Block>,
    /// Each block's sum at the offset being tried, and the turn to the next offset.
    trial: Vec<(Complex64, Complex64)>,
}

/// The sum and the samples of all blocks before each.
#[derive(Default)]
struct Totals(Vec<(Complex64, f64)>);

impl Scheduler {
    /// The likeliest schedule that starts on a chirp, with the carrier offset that is left.
    pub fn find(&mut self, blocks: &[Block], dwell: f64) -> Option<(Schedule, Slip)> {
        blocks.clone_into(&mut self.rigid);
        let mut best = (0.0, None);
        self.try_offsets(|totals, turns_per_chirp| {
            for schedule in starts(blocks.len(), dwell) {
                let energy = totals.explained(schedule);
                if energy > best.0 && energy - totals.silence(schedule) > best.0 {
                    let slip = Slip { turns_per_chirp, ..Slip::default() };
                    best = (energy - totals.silence(schedule), Some((schedule, slip)));
                }
            }
        });
        best.1
    }

    /// Checks a fitted schedule against other lengths of turn, and starts between chirps.
    pub fn check_turns(
        &mut self,
        blocks: &[Block],
        chosen: Schedule,
        noise_power: f64,
        wanders: bool,
    ) -> Result<(), RadioError> {
        self.totals.fill(blocks.iter().map(|block| block.sum), blocks);
        let energy = self.totals.explained(chosen);
        let margin = RIVAL_MARGIN * noise_power + self.totals.model_error(chosen);
        let mut is_beaten = self.totals.best_rival(chosen) > energy + margin;
        if wanders && !is_beaten {
            // A misplaced switch can pass for wander. Does another schedule do without it?
            let (mut rigid, mut rival) = (0.0, 0.0);
            self.try_offsets(|totals, _| {
                rigid = totals.explained(chosen).max(rigid);
                rival = totals.best_rival(chosen).max(rival);
            });
            is_beaten = rival > rigid + margin.max(0.7 * (energy - rigid));
        }
        if is_beaten { Err(RadioError::WrongSwitching) } else { Ok(()) }
    }

    /// Checks a fitted schedule against every other start on a chirp.
    pub fn check_start(
        &mut self,
        blocks: &[Block],
        chosen: Schedule,
        noise_power: f64,
    ) -> Result<(), RadioError> {
        self.totals.fill(blocks.iter().map(|block| block.sum), blocks);
        let totals = &self.totals;
        let usual_start = blocks.len() as isize - (USUAL_PREAMBLE.0 + 4) * CHIRP;
        let score = |schedule: Schedule| {
            let favour = if schedule.start == usual_start { USUAL_PREAMBLE.1 } else { 0.0 };
            totals.explained(schedule) - totals.silence(schedule) + favour * noise_power
        };
        let margin = START_MARGIN * noise_power + totals.model_error(chosen);
        let (floor, ceiling) = (score(chosen) - margin, totals.explained(chosen) + margin);
        let rival = starts(blocks.len(), chosen.dwell)
            .filter(|rival| rival.start != chosen.start)
            .find(|&rival| score(rival) > floor || totals.explained(rival) > ceiling);
        match rival {
            None => Ok(()),
            Some(rival) if misses_start(blocks, rival.start) => Err(RadioError::StartsLate),
            Some(_) => Err(RadioError::UncertainStart),
        }
    }

    /// Visits the rigid blocks' totals at each carrier offset, in turns a chirp.
    fn try_offsets(&mut self, mut visit: impl FnMut(&Totals, f64)) {
        // A step turns the packet by a quarter turn from end to end.
        let step = 0.25 * BLOCKS_PER_CHIRP as f64 / self.rigid.len() as f64;
        let steps = (OFFSET_REACH / step).ceil() as i32;
        self.trial.clear();
        self.trial.extend(self.rigid.iter().map(|block| {
            let turn = phasor(-step * block.chirps);
            (block.sum * turn.conj().powu(steps as u32), turn)
        }));
        for offset in -steps..=steps {
            self.totals.fill(self.trial.iter().map(|trial| trial.0), &self.rigid);
            visit(&self.totals, f64::from(offset) * step);
            self.trial.iter_mut().for_each(|(sum, turn)| *sum *= *turn);
        }
    }
}

impl Totals {
    fn fill(&mut self, sums: impl Iterator<Item = Complex64>, blocks: &[Block]) {
        let mut total = (Complex64::ZERO, 0.0);
        self.0.clear();
        self.0.push(total);
        self.0.extend(sums.zip(blocks).map(|(sum, block)| {
            total = (total.0 + sum, total.1 + block.samples);
            total
        }));
    }

    /// The energy of each turn's mean, and its samples.
    fn turns(&self, schedule: Schedule) -> [(f64, f64); 5] {
        let end = self.0.len() - 1;
        let edge = |turn: u8| schedule.start as f64 + f64::from(turn) * schedule.dwell + 0.5;
        let mut from = self.0[(edge(0) as usize).min(end)];
        [1, 2, 3, 4, 5].map(|turn| {
            let to = self.0[if turn < 5 { (edge(turn) as usize).min(end) } else { end }];
            let (sum, samples) = (to.0 - from.0, to.1 - from.1);
            from = to;
            (sum.norm_sqr() / samples.max(1.0), samples)
        })
    }

    fn explained(&self, schedule: Schedule) -> f64 {
        self.turns(schedule).iter().map(|turn| turn.0).sum()
    }

    /// The energy that a schedule loses if its antennas must have a usual amplitude.
    ///
    /// Without it, a start that is whole turns too early would fit as well as the true one.
    fn silence(&self, schedule: Schedule) -> f64 {
        let [antennas @ .., rest] = self.turns(schedule);
        let usual_power = USUAL_AMPLITUDE.powi(2) * rest.0 / rest.1.max(1.0);
        let lack = |(energy, samples): (f64, f64)| (usual_power * samples).sqrt() - energy.sqrt();
        antennas.map(|turn| lack(turn).max(0.0).powi(2)).iter().sum()
    }

    fn model_error(&self, schedule: Schedule) -> f64 {
        let chirps = (self.0.len() as isize - schedule.start) as f64 / CHIRP as f64;
        MODEL_ERROR * self.explained(schedule) / chirps
    }

    /// The most that a schedule explains which has another dwell, or starts up to a chirp away.
    fn best_rival(&self, chosen: Schedule) -> f64 {
        let longest = (2.0 * chosen.dwell).max(3.0 * CHIRP as f64) as isize;
        let mut best = 0.0;
        for start in (-2..=2).map(|halves| chosen.start + halves * CHIRP / 2) {
            for dwell in (CHIRP / 2..=longest).map(|blocks| blocks as f64) {
                if start != chosen.start || (dwell - chosen.dwell).abs() >= 1.0 {
                    best = self.explained(Schedule { start, dwell }).max(best);
                }
            }
        }
        best
    }
}

/// Whether a preamble that starts at this block starts before the recording.
pub(super) fn misses_start(blocks: &[Block], start: isize) -> bool {
    let pair = usize::try_from(start).ok().and_then(|start| blocks.get(start..start + 2));
    pair.is_none_or(|pair| pair[0].samples <= pair[1].samples / 2.0)
}

/// Every start on a chirp from which the switching ends before the down-chirps.
///
/// Starts before the first block are among them, so that a late recording is seen to be late.
fn starts(blocks: usize, dwell: f64) -> impl Iterator<Item = Schedule> {
    let switching = (4.0 * dwell / CHIRP as f64).ceil() as isize;
    let latest = blocks as isize / CHIRP - 2 - switching.max(6);
    (-switching..=latest).map(move |chirp| Schedule { start: chirp * CHIRP, dwell })
}
