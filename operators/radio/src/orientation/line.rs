//! The search for lines that pass through an alias of each packet.

use std::collections::HashSet;

use soilflow_numeric::simd::{Isa, LANES};
use soilflow_numeric::vectorised;
use soilflow_records::real;

use super::Orientation;
use super::guesses::{Guess, MISSED, OUTLIER_GATE, Pair, Pick};
use super::observation::Observation;
use crate::vector::Vector;

/// Two packets make a line, and a third tests it.
const LEAST_POINTS: usize = 3;
/// An end of a line may be false if its √ε is this far from the next packet but one.
const LOOSE_END: f64 = 0.2;
/// With more aliases than this to a packet, several lines always fit.
const MOST_ALIASES: usize = 400;
/// The same, when no packet has a prior.
const MOST_ALIASES_WITHOUT_PRIORS: usize = 60;

/// A line, with the alias that it takes from each packet that is on it.
pub(super) struct Line {
    picks: Vec<Pick>,
    pub orientation: Orientation,
}

/// A false packet at an end pulls a line onto itself, so shorter lines may be tried too.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ends {
    Kept,
    AlsoDropped,
}

struct Search<'a> {
    observations: &'a [Observation],
    most_misses: usize,
    ends: Ends,
    /// Most guesses pick the same aliases as an earlier one.
    tried: HashSet<Vec<Pick>>,
    found: Vec<Line>,
}

/// The lines through the aliases of some pairs of packets that miss at most so many packets.
pub(super) fn lines(
    observations: &[Observation],
    pairs: impl IntoIterator<Item = (usize, usize)>,
    most_misses: usize,
    ends: Ends,
) -> Vec<Line> {
    let has_priors = observations.iter().any(|observation| observation.prior.is_some());
    let most = if has_priors { MOST_ALIASES } else { MOST_ALIASES_WITHOUT_PRIORS };
    if observations.iter().any(|observation| observation.candidates.len() > most) {
        return Vec::new();
    }
    let tried = HashSet::with_capacity(MOST_ALIASES);
    let mut search = Search { observations, most_misses, ends, tried, found: Vec::new() };
    let (mut guesses, mut picks) = (Vec::new(), vec![MISSED; LANES * observations.len()]);
    for (a, b) in pairs {
        search.try_pair(Pair(&observations[a], &observations[b]), &mut guesses, &mut picks);
    }
    search.found
}

impl Search<'_> {
    fn try_pair(&mut self, pair: Pair, guesses: &mut Vec<Guess>, picks: &mut [Pick]) {
        vectorised!(|isa| pair.guess(isa, guesses));
        for group in guesses.chunks(LANES) {
            let misses = vectorised!(|isa| self.pick(isa, pair, group, picks));
            let lines = picks.chunks(self.observations.len()).zip(misses).take(group.len());
            for (picks, misses) in lines {
                if misses <= self.most_misses {
                    self.add(picks);
                }
            }
        }
    }

    /// Writes each guess's picks, and counts its misses. Stops once all have too many.
    #[inline(always)]
    fn pick<S: Isa>(
        &self,
        isa: S,
        pair: Pair,
        group: &[Guess],
        picks: &mut [Pick],
    ) -> [usize; LANES] {
        let (lines, mut misses) = (pair.lines(isa, group), [0; LANES]);
        for (position, observation) in self.observations.iter().enumerate() {
            for (lane, pick) in lines.pick(observation).into_iter().enumerate() {
                picks[lane * self.observations.len() + position] = pick;
                misses[lane] += usize::from(pick == MISSED);
            }
            if misses.iter().all(|&misses| misses > self.most_misses) {
                break;
            }
        }
        misses
    }

    /// Fits a line to some picks, and keeps it if it is new.
    fn add(&mut self, picks: &[Pick]) {
        if picks.iter().filter(|&&pick| pick != MISSED).count() < LEAST_POINTS
            || !self.is_new(picks)
        {
            return;
        }
        let Some(line) = Line::fit(picks.to_vec(), self.observations) else { return };
        if line.picks != picks && !self.is_new(&line.picks) {
            return;
        }
        if self.ends == Ends::AlsoDropped && line.misses().count() < self.most_misses {
            for end in line.loose_ends(self.observations) {
                let mut shorter = line.picks.clone();
                shorter[end] = MISSED;
                self.add(&shorter);
            }
        }
        self.found.push(line);
    }

    fn is_new(&mut self, picks: &[Pick]) -> bool {
        !self.tried.contains(picks) && self.tried.insert(picks.to_vec())
    }
}

/// The packets that have a pick, each with its position and its alias.
fn picked<'a>(
    picks: &'a [Pick],
    observations: &'a [Observation],
) -> impl Iterator<Item = (usize, &'a Observation, Vector)> {
    observations.iter().zip(picks).enumerate().filter_map(|(position, (observation, &pick))| {
        Some((position, observation, *observation.candidates.get(usize::from(pick))?))
    })
}

impl Line {
    /// Weighted total least squares, dropping the worst packet until the rest fit.
    fn fit(mut picks: Vec<Pick>, observations: &[Observation]) -> Option<Line> {
        loop {
            let points = || {
                picked(&picks, observations)
                    .map(|(at, observation, index)| (at, index, observation.aliases.sigma.powi(-2)))
            };
            let (mut count, mut total, mut sum) = (0, 0.0, Vector::default());
            for (_, index, weight) in points() {
                (count, total, sum) = (count + 1, total + weight, sum + index * weight);
            }
            if count < LEAST_POINTS {
                return None;
            }
            let centre = sum * total.recip();
            let mut rows = [Vector::default(); 3];
            for (_, index, weight) in points() {
                let offset = index - centre;
                for (row, part) in rows.iter_mut().zip(offset.0) {
                    *row = *row + offset * (weight * part);
                }
            }
            let scatter = |Vector([x, y, z])| rows[0] * x + rows[1] * y + rows[2] * z;
            // Power iteration. It starts from the ray, which is never far from the vertical.
            let up = (0..8).fold(centre, |axis, _| scatter(axis)).unit();
            let up_sigma_rad = scatter(up).dot(up).sqrt().recip();
            if !up_sigma_rad.is_finite() {
                return None;
            }
            let (mut most, mut worst) = (OUTLIER_GATE, None);
            for (at, index, weight) in points() {
                let aside = (index - centre).across(up);
                if weight * aside.dot(aside) > most {
                    (most, worst) = (weight * aside.dot(aside), Some(at));
                }
            }
            let Some(worst) = worst else {
                let orientation = Orientation {
                    up: up.stored(),
                    centre: centre.stored(),
                    up_sigma_rad: real(up_sigma_rad),
                    centre_sigma: real(total.sqrt().recip()),
                };
                return Some(Line { picks, orientation });
            };
            picks[worst] = MISSED;
        }
    }

    /// The lowest packet and the highest, where that one lies far from the rest.
    fn loose_ends(&self, observations: &[Observation]) -> impl Iterator<Item = usize> + use<> {
        let up = Vector::from(self.orientation.up);
        let mut heights = Vec::with_capacity(observations.len());
        heights.extend(picked(&self.picks, observations).map(|(at, _, index)| (index.dot(up), at)));
        heights.sort_by(|a, b| a.0.total_cmp(&b.0));
        let last = heights.len() - 1;
        [(heights[0], heights[2]), (heights[last], heights[last - 2])]
            .into_iter()
            .filter_map(|(end, inner)| ((end.0 - inner.0).abs() > LOOSE_END).then_some(end.1))
    }

    /// The packets on the line, each with its alias.
    pub fn points<'a>(
        &'a self,
        observations: &'a [Observation],
    ) -> impl Iterator<Item = (&'a Observation, Vector)> {
        picked(&self.picks, observations).map(|(_, observation, index)| (observation, index))
    }

    /// The positions of the packets that are not on the line.
    pub fn misses(&self) -> impl Iterator<Item = usize> {
        (0..self.picks.len()).filter(|&position| self.picks[position] == MISSED)
    }

    /// Whether two lines read some packet differently, or have none in common.
    pub fn disagrees_with(&self, other: &Line) -> bool {
        let pairs = self.picks.iter().zip(&other.picks);
        let mut shared = pairs.filter(|&(&a, &b)| a != MISSED && b != MISSED).peekable();
        shared.peek().is_none() || shared.any(|(a, b)| a != b)
    }
}
