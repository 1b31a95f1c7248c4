//! Which blocks come from which antenna.
//!
//! A schedule is scored by the energy that it explains when each antenna, and the rest of the
//! packet, has one amplitude and phase. Over the noise power, that is its log likelihood.

use std::ops::Range;

use soilflow_numeric::simd::{Isa, LANES, Singles};
use soilflow_numeric::vectorised;

use super::offsets::{Edges, Offsets};
use super::totals::Totals;
use super::track::{BLOCKS_PER_CHIRP, Chirp, Slip};
use crate::RadioError;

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
/// A schedule that explains this part of all energy leaves too little for a distant offset.
const CLEAR_SHARE: f64 = 0.95;
/// Nearly all radios send eight up-chirps. That start has this head start in log likelihood.
const USUAL_PREAMBLE: (isize, f64) = (8, 5.0);

/// When the antennas send, in blocks.
#[derive(Clone, Copy)]
pub(super) struct Schedule {
    /// Negative before the first block.
    pub start: isize,
    dwell: f64,
    /// The nearest whole number of blocks from the start to each turn.
    offsets: [isize; 5],
}

impl Schedule {
    fn new(start: isize, dwell: f64) -> Schedule {
        let offsets = [0.0, 1.0, 2.0, 3.0, 4.0].map(|turn: f64| (turn * dwell + 0.5) as isize);
        Schedule { start, dwell, offsets }
    }

    /// The blocks that lie wholly in each antenna's turn, and then in the rest of the packet.
    pub fn turns(self, blocks: usize) -> [Range<usize>; 5] {
        let edge = |turn: usize| self.start as f64 + turn as f64 * self.dwell;
        std::array::from_fn(|turn| {
            let end = if turn < 4 { (edge(turn + 1) as usize).min(blocks) } else { blocks };
            let before = edge(turn) as usize;
            before.saturating_add(usize::from(edge(turn) > before as f64)).min(end)..end
        })
    }

    /// The nearest block to the start of each turn, and then to the end of the packet.
    #[inline(always)]
    fn edges(self, blocks: usize) -> Edges {
        edges(self.start, |turn| self.offsets[turn as usize], blocks)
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

    /// The edges of the schedules that start up to a chirp away, or whose dwell is a block or more
    /// away and which start here or on an earlier chirp. They come by start, and then by rising
    /// dwell. Those whose switching ends before `earliest_rest` are left out.
    fn rivals(
        self,
        blocks: usize,
        earliest_rest: usize,
    ) -> impl Iterator<Item = impl Iterator<Item = Edges>> {
        let longest = (2.0 * self.dwell).max(3.0 * CHIRP as f64) as isize;
        let near = [-2, -1, 0, 1, 2].map(|halves| halves * CHIRP / 2);
        let earlier = (2..RIVAL_REACH.min(self.start / CHIRP) + 1).map(|chirps| -chirps * CHIRP);
        near.into_iter().chain(earlier).map(move |shift| {
            // Dwells are in quarters of a block, and only this start tries all of them.
            let (start, step) = (self.start + shift, if shift == 0 { 1 } else { 4 });
            let least =
                ((earliest_rest as isize - start).max(2 * CHIRP) as usize).next_multiple_of(step);
            let is_near = (1..=CHIRP).contains(&shift.abs());
            (least as isize..4 * (longest + 1))
                .step_by(step)
                .filter(move |&quarters| {
                    is_near || (quarters as f64 / 4.0 - self.dwell).abs() >= 1.0
                })
                .map(move |quarters| edges(start, |turn| (turn * quarters + 2) / 4, blocks))
        })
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
    /// The blocks as they were before the fit bent them.
    rigid: Offsets,
    rivals: Vec<Edges>,
}

impl Scheduler {
    /// The likeliest schedule that starts on a chirp, with the carrier offset that is left.
    pub fn find(&mut self, chirps: &[Chirp], dwell: f64) -> Option<(Schedule, Slip)> {
        self.rigid.keep(chirps);
        vectorised!(|isa| self.likeliest(isa, chirps, dwell))
    }

    #[inline(always)]
    fn likeliest<S: Isa>(
        &mut self,
        isa: S,
        chirps: &[Chirp],
        dwell: f64,
    ) -> Option<(Schedule, Slip)> {
        let (blocks, mut all_energy) = (chirps.len() * BLOCKS_PER_CHIRP, 0.0);
        for chirp in chirps {
            all_energy += chirp.energies(isa).sum();
        }
        let (mut best, mut found, mut best_offset) = (0.0, None, 0);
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
                        best_offset = group * LANES + lane;
                    }
                }
            }
            // Offsets go outwards on either side in turn, so the last three lack a neighbour.
            if best > CLEAR_SHARE * all_energy && best_offset + 3 < (group + 1) * LANES {
                break;
            }
        }
        found
    }

    /// Checks a fitted schedule against other lengths of turn, and starts between chirps.
    pub fn check_turns(
        &mut self,
        totals: &Totals,
        chosen: Schedule,
        noise_power: f64,
        wanders: bool,
    ) -> Result<(), RadioError> {
        let (energy, model_error) = (totals.explained(chosen), totals.model_error(chosen));
        let margin = RIVAL_MARGIN * noise_power + model_error;
        let ceiling = energy + FITTED_RIVAL_MARGIN * noise_power + model_error;
        let mut is_beaten =
            totals.has_rival_above(ceiling, chosen) || totals.gain_of_near_dwell(chosen) > margin;
        if wanders && !is_beaten {
            // A misplaced switch can pass for wander. Does another schedule do without it?
            self.rivals.clear();
            self.rivals.extend(chosen.rivals(totals.len(), 0).flatten());
            let [rigid, rival] = vectorised!(|isa| self.most_explained(isa, totals.len(), chosen));
            is_beaten = rival > rigid + margin.max(0.7 * (energy - rigid));
        }
        if is_beaten { Err(RadioError::WrongSwitching) } else { Ok(()) }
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

/// Checks a fitted schedule against every other start on a chirp.
pub(super) fn check_start(
    totals: &Totals,
    chosen: Schedule,
    noise_power: f64,
) -> Result<(), RadioError> {
    let usual_start = totals.len() as isize - (USUAL_PREAMBLE.0 + 4) * CHIRP;
    let score_and_energy = |schedule: Schedule| {
        let favour = if schedule.start == usual_start { USUAL_PREAMBLE.1 } else { 0.0 };
        let turns = totals.turns(schedule);
        (energy_of(turns) - silence(turns) + favour * noise_power, energy_of(turns))
    };
    let margin = START_MARGIN * noise_power + totals.model_error(chosen);
    let (own_score, own_energy) = score_and_energy(chosen);
    let rival = starts(totals.len(), chosen.dwell)
        .filter(|rival| rival.start != chosen.start)
        .find(|&rival| {
            let (score, energy) = score_and_energy(rival);
            score > own_score - margin || energy > own_energy + margin
        });
    match rival {
        None => Ok(()),
        Some(rival) if misses_start(totals, rival.start) => Err(RadioError::StartsLate),
        Some(_) => Err(RadioError::UncertainStart),
    }
}

impl Totals {
    /// The energy of each turn's mean, and its samples.
    #[inline(always)]
    fn between(&self, edges: &Edges) -> [(f64, f64); 5] {
        let mut turns = [(0.0, 0.0); 5];
        for (turn, out) in turns.iter_mut().enumerate() {
            let total = self.of(edges[turn]..edges[turn + 1]);
            *out = (total.explained(), total.samples);
        }
        turns
    }

    /// Whether any of a schedule's rivals explains more energy than `ceiling`.
    ///
    /// Most need no trial, since their first turn or their last alone leaves too much unexplained.
    fn has_rival_above(&self, ceiling: f64, chosen: Schedule) -> bool {
        let blocks = self.len();
        let slack = self.of(0..blocks).energy - ceiling;
        let mut earliest_rest = chosen.edges(blocks)[4];
        while earliest_rest > 0 && self.of(earliest_rest - 1..blocks).unexplained() < slack {
            earliest_rest -= 1;
        }
        let may_win = |&[first, second, ..]: &Edges| {
            self.of(0..first).energy + self.of(first..second).unexplained() < slack
        };
        let wins = |rival: Edges| energy_of(self.between(&rival)) > ceiling;
        chosen.rivals(blocks, earliest_rest).any(|by_dwell| by_dwell.take_while(may_win).any(wins))
    }

    #[inline(always)]
    fn turns(&self, schedule: Schedule) -> [(f64, f64); 5] {
        self.between(&schedule.edges(self.len()))
    }

    fn explained(&self, schedule: Schedule) -> f64 {
        energy_of(self.turns(schedule))
    }

    /// The most that a dwell within a block of a schedule's own explains beyond it.
    fn gain_of_near_dwell(&self, chosen: Schedule) -> f64 {
        // A quarter of a block in each turn moves the last switch by a whole one.
        let gain = |quarters: i32| {
            let dwell = chosen.dwell + f64::from(quarters) / 4.0;
            let rival = Schedule::new(chosen.start, dwell).edges(self.len());
            energy_of(self.between(&rival)) - energy_of(self.between(&chosen.edges_towards(rival)))
        };
        [-3, -2, -1, 1, 2, 3].into_iter().map(gain).fold(0.0, f64::max)
    }

    fn model_error(&self, schedule: Schedule) -> f64 {
        let chirps = (self.len() as isize + 1 - schedule.start) as f64 / CHIRP as f64;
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
pub(super) fn misses_start(totals: &Totals, start: isize) -> bool {
    let samples = |block: usize| totals.of(block..block + 1).samples;
    let start = usize::try_from(start).ok().filter(|start| start + 2 <= totals.len());
    start.is_none_or(|start| samples(start) <= samples(start + 1) / 2.0)
}

/// Every start on a chirp from which the switching ends before the down-chirps.
///
/// Starts before the first block are among them, so that a late recording is seen to be late.
fn starts(blocks: usize, dwell: f64) -> impl DoubleEndedIterator<Item = Schedule> {
    let switching = (4.0 * dwell / CHIRP as f64).ceil() as isize;
    let latest = blocks as isize / CHIRP - 2 - switching.max(6);
    let first = Schedule::new(0, dwell);
    (-switching..latest + 1).map(move |chirp| Schedule { start: chirp * CHIRP, ..first })
}
