//! The search for the one line that passes through an alias of every packet.

use soilflow_records::{Placement, real};

use super::{Orientation, evidence};
use crate::array::{Aliases, INDEX_RANGE};
use crate::vector::Vector;
use crate::{Packet, Prior};

/// Two packets make a line, and two more test it.
const LEAST_PACKETS: usize = 4;
/// How far √ε must have moved: about two points of moisture...
const LEAST_SPAN: f64 = 0.2;
/// ...and this many standard errors.
const LEAST_SPAN_SIGMAS: f64 = 9.0;
/// The natural log of the odds by which a line must beat all others together, and chance.
const LOG_ODDS: f64 = 8.0;
/// The χ² beyond which a packet is off a line: 1 in 1,000 on two degrees of freedom.
const OUTLIER_GATE: f64 = 13.8;
/// Aliases are tried this many standard errors either side of the prior.
const PRIOR_REACH: f64 = 6.0;
/// With more aliases than this to a packet, several lines always fit.
const MOST_ALIASES: usize = 400;

/// A kept packet, ready for the search.
pub(super) struct Sighting {
    pub aliases: Aliases,
    pub prior: Option<Prior>,
}

/// A line, with the alias that it takes from each packet that is on it.
pub(super) struct Line {
    pub picks: Vec<Option<Vector>>,
    pub orientation: Orientation,
}

pub(super) enum Verdict {
    Settled(Orientation),
    Open { least_useful: usize },
}

impl Sighting {
    pub fn of(packet: &Packet, spacing_m: f64) -> Option<Sighting> {
        Some(Sighting { aliases: Aliases::of(&packet.phases, spacing_m)?, prior: packet.prior })
    }

    fn candidates(&self) -> Vec<Vector> {
        self.aliases.within(self.prior.map_or(INDEX_RANGE, |prior| {
            let (centre, reach) = (prior.sqrt_permittivity.0, PRIOR_REACH * prior.sigma.0);
            (centre - reach).max(*INDEX_RANGE.start())..=(centre + reach).min(*INDEX_RANGE.end())
        }))
    }
}

/// Weighs every line through the packets, the newest of which is last.
pub(super) fn judge(sightings: &[Sighting], placement: Placement) -> Verdict {
    let everyone: Vec<&Sighting> = sightings.iter().collect();
    if !has_moved(&everyone) {
        return Verdict::Open { least_useful: most_crowded(sightings) };
    }
    let weighed: Vec<(f64, Line)> = lines(sightings)
        .into_iter()
        .map(|line| (evidence::log_odds(&line, sightings, placement), line))
        .collect();
    let best = weighed.iter().max_by(|a, b| a.0.total_cmp(&b.0));
    let Some((log_odds, best)) = best.filter(|(log_odds, _)| *log_odds > 0.0) else {
        return Verdict::Open { least_useful: 0 };
    };
    let rivals = weighed.iter().filter(|(_, line)| line.disagrees_with(best));
    let doubt = (-log_odds).exp() + rivals.map(|(odds, _)| (odds - log_odds).exp()).sum::<f64>();
    let on_line: Vec<&Sighting> = best.points(sightings).map(|(sighting, _)| sighting).collect();
    if doubt < (-LOG_ODDS).exp() && has_moved(&on_line) && evidence::fits_priors(best, sightings) {
        return Verdict::Settled(best.orientation.clone());
    }
    let outlier = best.picks.iter().position(Option::is_none);
    Verdict::Open { least_useful: outlier.unwrap_or_else(|| most_crowded(sightings)) }
}

/// Whether moisture has moved enough to show a direction, even if any one packet is false.
fn has_moved(sightings: &[&Sighting]) -> bool {
    let far_apart = |a: &Aliases, b: &Aliases| {
        a.distance(b) >= LEAST_SPAN.max(LEAST_SPAN_SIGMAS * a.sigma.midpoint(b.sigma))
    };
    let count = sightings.len();
    let moved_without = |skipped: usize| {
        let mut pairs = (0..count).flat_map(|a| (0..a).map(move |b| (a, b)));
        pairs.any(|(a, b)| {
            a != skipped && b != skipped && far_apart(&sightings[a].aliases, &sightings[b].aliases)
        })
    };
    count >= LEAST_PACKETS && (0..count).all(moved_without)
}

/// The other packets with their distances from one, nearest first.
fn neighbours(sightings: &[Sighting], of: usize) -> Vec<(f64, usize)> {
    let mut others: Vec<(f64, usize)> = (0..sightings.len())
        .filter(|&other| other != of)
        .map(|other| (sightings[of].aliases.distance(&sightings[other].aliases), other))
        .collect();
    others.sort_by(|a, b| a.0.total_cmp(&b.0));
    others
}

/// The packet that is nearest to two others.
fn most_crowded(sightings: &[Sighting]) -> usize {
    let room = |of| real(neighbours(sightings, of).iter().take(2).map(|near| near.0).sum());
    (0..sightings.len()).min_by_key(|&of| room(of)).unwrap_or(0)
}

/// The lines through the aliases of a few pairs of packets. No one packet is in every pair.
fn lines(sightings: &[Sighting]) -> Vec<Line> {
    let candidates: Vec<Vec<Vector>> = sightings.iter().map(Sighting::candidates).collect();
    let mut found: Vec<Line> = Vec::new();
    if candidates.iter().any(|aliases| aliases.len() > MOST_ALIASES) {
        return found;
    }
    let newest = sightings.len() - 1;
    let others = neighbours(sightings, newest);
    let (farthest, middle) = (others[newest - 1].1, others[(newest - 1) / 2].1);
    for (a, b) in [(newest, farthest), (newest, middle), (others[0].1, others[newest - 2].1)] {
        let sigmas = [a, b].map(|end| sightings[end].aliases.sigma);
        for &from in &candidates[a] {
            for &to in &candidates[b] {
                let Some(guess) = through([from, to], sigmas) else { continue };
                let bias =
                    sightings[a].prior.map(|prior| prior.sqrt_permittivity.0 - from.length());
                let Some(picks) = pick(&guess, bias.unwrap_or(0.0), sightings, &candidates) else {
                    continue;
                };
                let line = Line::fit(picks, sightings);
                found.extend(line.filter(|line| found.iter().all(|old| old.picks != line.picks)));
            }
        }
    }
    found
}

/// The line through two waves, unless Snell's law rules it out.
fn through([from, to]: [Vector; 2], sigmas: [f64; 2]) -> Option<Orientation> {
    let (step, moment) = (to - from, from.cross(to));
    let sigma = (sigmas[0].powi(2) + sigmas[1].powi(2)).sqrt();
    // The line passes the origin at |moment| / |step|.
    let limit = step.length() + 4.0 * sigma * from.length();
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

/// Each packet's alias on a line, unless more than a third of them have none.
fn pick(
    guess: &Orientation,
    prior_bias: f64,
    sightings: &[Sighting],
    candidates: &[Vec<Vector>],
) -> Option<Vec<Option<Vector>>> {
    let mut misses_left = sightings.len() / 3;
    let mut picks = Vec::with_capacity(sightings.len());
    for (sighting, aliases) in sightings.iter().zip(candidates) {
        let surprise = |index: Vector| match sighting.prior {
            Some(prior) => {
                (prior.sqrt_permittivity.0 - prior_bias - index.length()) / prior.sigma.0
            }
            None => (index - guess.centre.into()).length(),
        };
        let nearest = aliases
            .iter()
            .map(|&index| (guess.misfit(index, sighting.aliases.sigma), index))
            .filter(|(misfit, _)| *misfit < OUTLIER_GATE)
            .min_by_key(|&(misfit, index)| real(misfit + surprise(index).powi(2)));
        if nearest.is_none() {
            misses_left = misses_left.checked_sub(1)?;
        }
        picks.push(nearest.map(|(_, index)| index));
    }
    Some(picks)
}

impl Line {
    /// Weighted total least squares, dropping the worst packet until the rest fit.
    fn fit(mut picks: Vec<Option<Vector>>, sightings: &[Sighting]) -> Option<Line> {
        loop {
            let points: Vec<(usize, Vector, f64)> = (0..picks.len())
                .filter_map(|i| Some((i, picks[i]?, sightings[i].aliases.sigma.powi(-2))))
                .collect();
            if points.len() < LEAST_PACKETS - 1 {
                return None;
            }
            let total: f64 = points.iter().map(|point| point.2).sum();
            let centre = points.iter().fold(Vector::default(), |sum, p| sum + p.1 * (p.2 / total));
            let scatter = |axis: Vector| {
                points.iter().fold(Vector::default(), |sum, &(_, index, weight)| {
                    sum + (index - centre) * (weight * (index - centre).dot(axis))
                })
            };
            // Power iteration. It starts from the ray, which is never far from the vertical.
            let up = (0..8).fold(centre.unit(), |axis, _| scatter(axis).unit());
            let up_sigma_rad = scatter(up).dot(up).sqrt().recip();
            if !up_sigma_rad.is_finite() {
                return None;
            }
            let misfits = points.iter().map(|&(i, index, weight)| {
                (real(weight * (index - centre).across(up).length().powi(2)), i)
            });
            match misfits.max() {
                Some((misfit, worst)) if misfit.0 > OUTLIER_GATE => picks[worst] = None,
                _ => {
                    let orientation = Orientation {
                        up: up.stored(),
                        centre: centre.stored(),
                        up_sigma_rad: real(up_sigma_rad),
                        centre_sigma: real(total.sqrt().recip()),
                    };
                    return Some(Line { picks, orientation });
                }
            }
        }
    }

    /// The packets on the line, each with its alias.
    pub fn points<'a>(
        &'a self,
        sightings: &'a [Sighting],
    ) -> impl Iterator<Item = (&'a Sighting, Vector)> {
        sightings.iter().zip(&self.picks).filter_map(|(sighting, pick)| Some((sighting, (*pick)?)))
    }

    /// Whether two lines read some packet differently, or have none in common.
    fn disagrees_with(&self, other: &Line) -> bool {
        let shared = || self.picks.iter().zip(&other.picks).filter_map(|(a, b)| a.zip(*b));
        shared().next().is_none() || shared().any(|(a, b)| a != b)
    }
}
