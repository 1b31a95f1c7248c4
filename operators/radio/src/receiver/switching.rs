//! Which blocks come from which antenna.
//!
//! A schedule is scored by the energy that it explains when each antenna, and the rest of the
//! packet, has one amplitude and phase. Over the noise power, that is its log likelihood.

use std::ops::Range;

use rustfft::num_complex::Complex64;

use super::offsets::{Edges, Offsets};
use super::track::{BLOCKS_PER_CHIRP, Block, Slip};
use crate::RadioError;
use crate::lanes::{Isa, Singles, vectorised};

const CHIRP: isize = BLOCKS_PER_CHIRP as isize;
/// The log likelihood by which the chosen start must beat every other.
const START_MARGIN: f64 = 8.0;
/// The log likelihood by which another way of switching must win to be believed.
const RIVAL_MARGIN: f64 = 8.0;
/// The same for a distant rival on fitted blocks, which the fit has bent to suit the chosen schedule.
const FITTED_RIVAL_MARGIN: f64 = 5.0;
/// How many chirps earlier a rival may start. Too short a dwell can fit the last turns alone.
const RIVAL_REACH: isize = 8;
/// A real radio departs from the model by up to this part of a chirp's energy, at any noise level.
const MODEL_ERROR: f64 = 0.02;
/// An antenna is expected to have at least this part of the amplitude of the rest of the packet.
const USUAL_AMPLITUDE: f64 = 0.5;
/// Nearly all radios send eight up-chirps. That start has this head start in log likelihood.
const USUAL_PREAMBLE: (isize, f64) = (8, 5.0);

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

    /// The nearest block to the start of each turn, and then to the end of the packet.
    #[inline(always)]
    fn edges(self, blocks: usize) -> Edges {
        edges(self.start, |turn| (turn as f64 * self.dwell + 0.5) as isize, blocks)
    }

    /// The edges nearest to a rival's that differ from this schedule's only in a block that holds a
    /// switch, since such a block fits either turn.
    fn edges_towards(self, mut rival: Edges) -> Edges {
        let blocks = rival[5];
        for (turn, edge) in rival[..5].iter_mut().enumerate() {
            let exact = self.start as f64 + turn as f64 * self.dwell;
            let before = exact as usize;
            *edge = (*edge).clamp(before, before + usize::from(exact > before as f64)).min(blocks);
        }
        rival
    }

    /// Lists the edges of the schedules that start up to a chirp away, or whose dwell is a block or
    /// more away and which start here or on an earlier chirp.
    fn list_rivals(self, blocks: usize, rivals: &mut Vec<Edges>) {
        rivals.clear();
        let is_distant = |dwell: f64| (dwell - self.dwell).abs() >= 1.0;
        for dwell in CHIRP / 2..=(2.0 * self.dwell).max(3.0 * CHIRP as f64) as isize {
            let mut add = |start| rivals.push(edges(start, |turn| turn * dwell, blocks));
            for halves in [-2, -1, 1, 2] {
                add(self.start + halves * CHIRP / 2);
            }
            if is_distant(dwell as f64) {
                for chirps in 2..=RIVAL_REACH.min(self.start / CHIRP) {
                    add(self.start - chirps * CHIRP);
                }
            }
            for quarters in 4 * dwell..4 * (dwell + 1) {
                if is_distant(quarters as f64 / 4.0) {
                    rivals.push(edges(self.start, |turn| (turn * quarters + 2) / 4, blocks));
                }
            }
        }
    }
}

/// `after` gives the blocks from the start to a turn.
#[inline(always)]
fn edges(start: isize, after: impl Fn(isize) -> isize, blocks: usize) -> Edges {
    let edge = |turn| ((start + after(turn)).max(0) as usize).min(blocks);
    [edge(0), edge(1), edge(2), edge(3), edge(4), blocks]
}

/// The search for a schedule.
#[derive(Default)]
pub(super) struct Scheduler {
    totals: Totals,
    /// The blocks as they were before the fit bent them.
    rigid: Offsets,
    rivals: Vec<Edges>,
}

/// The sum and the samples of all blocks before each.
#[derive(Default)]
struct Totals(Vec<(Complex64, f64)>);

impl Scheduler {
    /// The likeliest schedule that starts on a chirp, with the carrier offset that is left.
    pub fn find(&mut self, blocks: &[Block], dwell: f64) -> Option<(Schedule, Slip)> {
        self.rigid.keep(blocks);
        vectorised!(|isa| self.likeliest(isa, blocks.len(), dwell))
    }

    #[inline(always)]
    fn likeliest<S: Isa>(&mut self, isa: S, blocks: usize, dwell: f64) -> Option<(Schedule, Slip)> {
        let (mut best, mut found) = (0.0, None);
        for group in self.rigid.groups() {
            let offsets = self.rigid.try_group(isa, group);
            for schedule in starts(blocks, dwell).rev() {
                let (energy, turns) = self.rigid.explained(isa, schedule.edges(blocks));
                for lane in Singles::all(isa, best as f32).below(energy) {
                    let turns = turns.map(|(energy, samples)| (energy[lane].into(), samples));
                    let score = f64::from(energy.values()[lane]) - silence(turns);
                    if score > best {
                        let slip = Slip { turns_per_chirp: offsets[lane], ..Slip::default() };
                        (best, found) = (score, Some((schedule, slip)));
                    }
                }
            }
        }
        found
    }

    /// Checks a fitted schedule against other lengths of turn, and starts between chirps.
    pub fn check_turns(
        &mut self,
        blocks: &[Block],
        chosen: Schedule,
        noise_power: f64,
        wanders: bool,
    ) -> Result<(), RadioError> {
        self.totals.fill(blocks);
        chosen.list_rivals(blocks.len(), &mut self.rivals);
        let energy = self.totals.explained(chosen);
        let model_error = self.totals.model_error(chosen);
        let margin = RIVAL_MARGIN * noise_power + model_error;
        let ceiling = energy + FITTED_RIVAL_MARGIN * noise_power + model_error;
        let beats = |rival: &Edges| energy_of(self.totals.between(rival)) > ceiling;
        let mut is_beaten =
            self.rivals.iter().any(beats) || self.totals.gain_of_near_dwell(chosen) > margin;
        if wanders && !is_beaten {
            // A misplaced switch can pass for wander. Does another schedule do without it?
            let [rigid, rival] = vectorised!(|isa| self.most_explained(isa, blocks.len(), chosen));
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
        self.totals.fill(blocks);
        let totals = &self.totals;
        let usual_start = blocks.len() as isize - (USUAL_PREAMBLE.0 + 4) * CHIRP;
        let score = |schedule: Schedule| {
            let favour = if schedule.start == usual_start { USUAL_PREAMBLE.1 } else { 0.0 };
            let turns = totals.turns(schedule);
            energy_of(turns) - silence(turns) + favour * noise_power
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

    /// The most of the rigid blocks that a schedule explains at any offset, and that a rival does.
    #[inline(always)]
    fn most_explained<S: Isa>(&mut self, isa: S, blocks: usize, chosen: Schedule) -> [f64; 2] {
        let [mut own, mut others] = [Singles::all(isa, 0.0); 2];
        for group in self.rigid.groups() {
            self.rigid.try_group(isa, group);
            own = own.max(self.rigid.explained(isa, chosen.edges(blocks)).0);
            for &rival in &self.rivals {
                others = others.max(self.rigid.explained(isa, rival).0);
            }
        }
        [own.largest().into(), others.largest().into()]
    }
}

impl Totals {
    fn fill(&mut self, blocks: &[Block]) {
        let mut total = (Complex64::ZERO, 0.0);
        self.0.clear();
        self.0.push(total);
        self.0.extend(blocks.iter().map(move |block| {
            total = (total.0 + block.sum, total.1 + block.samples);
            total
        }));
    }

    /// The energy of each turn's mean, and its samples.
    #[inline(always)]
    fn between(&self, edges: &Edges) -> [(f64, f64); 5] {
        let mut turns = [(0.0, 0.0); 5];
        for (turn, out) in turns.iter_mut().enumerate() {
            let (from, to) = (self.0[edges[turn]], self.0[edges[turn + 1]]);
            let samples = to.1 - from.1;
            *out =
                ((to.0 - from.0).norm_sqr() / if samples > 1.0 { samples } else { 1.0 }, samples);
        }
        turns
    }

    fn turns(&self, schedule: Schedule) -> [(f64, f64); 5] {
        self.between(&schedule.edges(self.0.len() - 1))
    }

    fn explained(&self, schedule: Schedule) -> f64 {
        energy_of(self.turns(schedule))
    }

    /// The most that a dwell within a block of a schedule's own explains beyond it.
    fn gain_of_near_dwell(&self, chosen: Schedule) -> f64 {
        // A quarter of a block in each turn moves the last switch by a whole one.
        let gain = |quarters: i32| {
            let dwell = chosen.dwell + f64::from(quarters) / 4.0;
            let rival = Schedule { dwell, ..chosen }.edges(self.0.len() - 1);
            energy_of(self.between(&rival)) - energy_of(self.between(&chosen.edges_towards(rival)))
        };
        [-3, -2, -1, 1, 2, 3].into_iter().map(gain).fold(0.0, f64::max)
    }

    fn model_error(&self, schedule: Schedule) -> f64 {
        let chirps = (self.0.len() as isize - schedule.start) as f64 / CHIRP as f64;
        MODEL_ERROR * self.explained(schedule) / chirps
    }
}

fn energy_of(turns: [(f64, f64); 5]) -> f64 {
    turns.iter().map(|turn| turn.0).sum()
}

/// The energy that a schedule's turns lose if its antennas must have a usual amplitude.
///
/// Without it, a start that is whole turns too early would fit as well as the true one.
fn silence([antennas @ .., rest]: [(f64, f64); 5]) -> f64 {
    let usual_power = USUAL_AMPLITUDE.powi(2) * rest.0 / rest.1.max(1.0);
    let weak = antennas.into_iter().filter(|&(energy, samples)| energy < usual_power * samples);
    weak.map(|(energy, samples)| ((usual_power * samples).sqrt() - energy.sqrt()).powi(2)).sum()
}

/// Whether a preamble that starts at this block starts before the recording.
pub(super) fn misses_start(blocks: &[Block], start: isize) -> bool {
    let pair = usize::try_from(start).ok().and_then(|start| blocks.get(start..start + 2));
    pair.is_none_or(|pair| pair[0].samples <= pair[1].samples / 2.0)
}

/// Every start on a chirp from which the switching ends before the down-chirps.
///
/// Starts before the first block are among them, so that a late recording is seen to be late.
fn starts(blocks: usize, dwell: f64) -> impl DoubleEndedIterator<Item = Schedule> {
    let switching = (4.0 * dwell / CHIRP as f64).ceil() as isize;
    let latest = blocks as isize / CHIRP - 2 - switching.max(6);
    (-switching..latest + 1).map(move |chirp| Schedule { start: chirp * CHIRP, dwell })
}
