//! The search for lines that pass through an alias of each packet.

use std::collections::HashSet;

use soilflow_records::real;

use super::Orientation;
use super::sighting::{LineSieve, OUTLIER_GATE, Sighting, pass_in_line};
use crate::lanes::{Isa, LANES, vectorised};
use crate::vector::Vector;

/// Two packets make a line, and a third tests it.
const LEAST_POINTS: usize = 3;
/// An end of a line may be false if its √ε is this far from the next packet but one.
const LOOSE_END: f64 = 0.2;
/// With more aliases than this to a packet, several lines always fit.
const MOST_ALIASES: usize = 400;
/// The same, when no packet has a prior.
const MOST_ALIASES_WITHOUT_PRIORS: usize = 60;

/// The number of a packet's candidate, or `MISSED`.
type Pick = u16;
const MISSED: Pick = Pick::MAX;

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
    sightings: &'a [Sighting],
    most_misses: usize,
    ends: Ends,
    /// Most guesses pick the same aliases as an earlier one.
    tried: HashSet<Vec<Pick>>,
    found: Vec<Line>,
}

/// The lines through the aliases of some pairs of packets that miss at most so many packets.
pub(super) fn lines(
    sightings: &[Sighting],
    pairs: impl IntoIterator<Item = (usize, usize)>,
    most_misses: usize,
    ends: Ends,
) -> Vec<Line> {
    let has_priors = sightings.iter().any(|sighting| sighting.prior.is_some());
    let most = if has_priors { MOST_ALIASES } else { MOST_ALIASES_WITHOUT_PRIORS };
    if sightings.iter().any(|sighting| sighting.candidates.len() > most) {
        return Vec::new();
    }
    let tried = HashSet::with_capacity(MOST_ALIASES);
    let mut search = Search { sightings, most_misses, ends, tried, found: Vec::new() };
    for (a, b) in pairs {
        vectorised!(|isa| search.try_pair(isa, &sightings[a], &sightings[b]));
    }
    search.found
}

impl Search<'_> {
    #[inline(always)]
    fn try_pair<S: Isa>(&mut self, isa: S, a: &Sighting, b: &Sighting) {
        let sigma = (a.aliases.sigma.powi(2) + b.aliases.sigma.powi(2)).sqrt();
        let mut picks = vec![MISSED; self.sightings.len()];
        for &from in &a.candidates {
            let bias = a.prior.map_or(0.0, |prior| prior.sqrt_permittivity.0 - from.length());
            let leeway = 4.0 * sigma * from.length();
            for (group, ends) in b.groups.iter().zip(b.candidates.chunks(LANES)) {
                for lane in pass_in_line(isa, group, from, leeway) {
                    if let Some(&to) = ends.get(lane)
                        && let Some(guess) = through([from, to], sigma, leeway)
                        && self.pick(isa, &guess, bias, &mut picks)
                    {
                        self.add(&picks);
                    }
                }
            }
        }
    }

    /// Writes each packet's alias on a line. False if too many have none.
    #[inline(always)]
    fn pick<S: Isa>(
        &self,
        isa: S,
        guess: &Orientation,
        prior_bias: f64,
        picks: &mut [Pick],
    ) -> bool {
        let (sieve, mut misses) = (LineSieve::new(isa, guess), 0);
        for (sighting, pick) in self.sightings.iter().zip(picks) {
            let (sigma, mut least) = (sighting.aliases.sigma, f64::INFINITY);
            *pick = MISSED;
            for (at, group) in sighting.groups.iter().enumerate() {
                for lane in sieve.pass(group, sigma) {
                    let number = at * LANES + lane;
                    let Some(&index) = sighting.candidates.get(number) else { continue };
                    let misfit = guess.misfit(index, sigma);
                    let surprise = match sighting.prior {
                        Some(prior) => {
                            (prior.sqrt_permittivity.0 - prior_bias - index.length())
                                / prior.sigma.0
                        }
                        None => (index - guess.centre.into()).length(),
                    };
                    if misfit < OUTLIER_GATE && misfit + surprise.powi(2) < least {
                        (least, *pick) = (misfit + surprise.powi(2), number as Pick);
                    }
                }
            }
            misses += usize::from(*pick == MISSED);
            if misses > self.most_misses {
                return false;
            }
        }
        true
    }

    /// Fits a line to some picks, and keeps it if it is new.
    fn add(&mut self, picks: &[Pick]) {
        if picks.iter().filter(|&&pick| pick != MISSED).count() < LEAST_POINTS
            || !self.is_new(picks)
        {
            return;
        }
        let Some(line) = Line::fit(picks.to_vec(), self.sightings) else { return };
        if line.picks != picks && !self.is_new(&line.picks) {
            return;
        }
        if self.ends == Ends::AlsoDropped && line.misses().count() < self.most_misses {
            for end in line.loose_ends(self.sightings) {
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

/// The line through two waves, unless Snell's law rules it out.
#[inline(always)]
fn through([from, to]: [Vector; 2], sigma: f64, leeway: f64) -> Option<Orientation> {
    let (step, moment) = (to - from, from.cross(to));
    // The line passes the origin at |moment| / |step|.
    let limit = step.length() + leeway;
    if moment.dot(moment) > limit * limit || step.length() == 0.0 {
        return None;
    }
    Some(Orientation {
        up: (step.unit() * step.dot(from + to).signum()).stored(),
        centre: ((from + to) * 0.5).stored(),
        up_sigma_rad: real(sigma / step.length()),
        centre_sigma: real(sigma / 2.0),
    })
}

/// The packets that have a pick, each with its position and its alias.
fn picked<'a>(
    picks: &'a [Pick],
    sightings: &'a [Sighting],
) -> impl Iterator<Item = (usize, &'a Sighting, Vector)> {
    sightings.iter().zip(picks).enumerate().filter_map(|(position, (sighting, &pick))| {
        Some((position, sighting, *sighting.candidates.get(usize::from(pick))?))
    })
}

impl Line {
    /// Weighted total least squares, dropping the worst packet until the rest fit.
    fn fit(mut picks: Vec<Pick>, sightings: &[Sighting]) -> Option<Line> {
        loop {
            let points = || {
                picked(&picks, sightings)
                    .map(|(at, sighting, index)| (at, index, sighting.aliases.sigma.powi(-2)))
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
    fn loose_ends(&self, sightings: &[Sighting]) -> impl Iterator<Item = usize> + use<> {
        let up = Vector::from(self.orientation.up);
        let mut heights = Vec::with_capacity(sightings.len());
        heights.extend(picked(&self.picks, sightings).map(|(at, _, index)| (index.dot(up), at)));
        heights.sort_by(|a, b| a.0.total_cmp(&b.0));
        let last = heights.len() - 1;
        [(heights[0], heights[2]), (heights[last], heights[last - 2])]
            .into_iter()
            .filter_map(|(end, inner)| ((end.0 - inner.0).abs() > LOOSE_END).then_some(end.1))
    }

    /// The packets on the line, each with its alias.
    pub fn points<'a>(
        &'a self,
        sightings: &'a [Sighting],
    ) -> impl Iterator<Item = (&'a Sighting, Vector)> {
        picked(&self.picks, sightings).map(|(_, sighting, index)| (sighting, index))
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
