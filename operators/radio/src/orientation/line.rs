//! The search for lines that pass through an alias of each packet.

use std::collections::BTreeMap;

use soilflow_records::real;

use super::Orientation;
use crate::array::{Aliases, INDEX_RANGE};
use crate::vector::Vector;
use crate::{Packet, Prior};

/// Two packets make a line, and a third tests it.
const LEAST_POINTS: usize = 3;
/// The χ² beyond which a packet is off a line: 1 in 1,000 on two degrees of freedom.
const OUTLIER_GATE: f64 = 13.8;
/// An end of a line may be false if its √ε is this far from the next packet but one.
const LOOSE_END: f64 = 0.2;
/// The least √ε of a soil. A node in air has no moisture to show it a direction.
const DRIEST_SOIL: f64 = 1.4;
/// Aliases are tried this many standard errors either side of the prior.
const PRIOR_REACH: f64 = 6.0;
/// With more aliases than this to a packet, several lines always fit.
const MOST_ALIASES: usize = 400;
/// The same, when no packet has a prior.
const MOST_ALIASES_WITHOUT_PRIORS: usize = 60;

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

/// A false packet at an end pulls a line onto itself, so shorter lines may be tried too.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ends {
    Kept,
    AlsoDropped,
}

impl Sighting {
    pub fn of(packet: &Packet, spacing_m: f64) -> Option<Sighting> {
        Some(Sighting { aliases: Aliases::of(&packet.phases, spacing_m)?, prior: packet.prior })
    }

    fn candidates(&self) -> Vec<Vector> {
        let (driest, wettest) = (DRIEST_SOIL, *INDEX_RANGE.end());
        self.aliases.within(self.prior.map_or(driest..=wettest, |prior| {
            let (centre, reach) = (prior.sqrt_permittivity.0, PRIOR_REACH * prior.sigma.0);
            (centre - reach).max(driest)..=(centre + reach).min(wettest)
        }))
    }
}

/// The lines through the aliases of some pairs of packets that miss at most so many packets.
pub(super) fn lines(
    sightings: &[Sighting],
    pairs: impl IntoIterator<Item = (usize, usize)>,
    most_misses: usize,
    ends: Ends,
) -> Vec<Line> {
    let candidates: Vec<Vec<Vector>> = sightings.iter().map(Sighting::candidates).collect();
    let has_priors = sightings.iter().any(|sighting| sighting.prior.is_some());
    let most = if has_priors { MOST_ALIASES } else { MOST_ALIASES_WITHOUT_PRIORS };
    if candidates.iter().any(|aliases| aliases.len() > most) {
        return Vec::new();
    }
    let mut found = BTreeMap::new();
    let mut add = |line: Line| {
        let key: Vec<_> = line.picks.iter().map(|pick| pick.map(Vector::stored)).collect();
        found.insert(key, line).is_none()
    };
    for (a, b) in pairs {
        let sigmas = [a, b].map(|end| sightings[end].aliases.sigma);
        for &from in &candidates[a] {
            let bias =
                sightings[a].prior.map_or(0.0, |prior| prior.sqrt_permittivity.0 - from.length());
            let guesses = candidates[b].iter().filter_map(|&to| through([from, to], sigmas));
            for guess in guesses {
                let picks = pick(&guess, bias, sightings, &candidates, most_misses);
                let mut pending: Vec<_> = picks.into_iter().collect();
                while let Some(picks) = pending.pop() {
                    let Some(line) = Line::fit(picks, sightings) else { continue };
                    let misses = line.picks.iter().filter(|pick| pick.is_none()).count();
                    let shorter = (ends == Ends::AlsoDropped && misses < most_misses)
                        .then(|| line.without_loose_ends(sightings));
                    if add(line) {
                        pending.extend(shorter.unwrap_or_default());
                    }
                }
            }
        }
    }
    found.into_values().collect()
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

/// Each packet's alias on a line, unless too many have none.
fn pick(
    guess: &Orientation,
    prior_bias: f64,
    sightings: &[Sighting],
    candidates: &[Vec<Vector>],
    mut misses_left: usize,
) -> Option<Vec<Option<Vector>>> {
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
            if points.len() < LEAST_POINTS {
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

    /// The picks less the lowest, and less the highest, where that one lies far from the rest.
    fn without_loose_ends(&self, sightings: &[Sighting]) -> Vec<Vec<Option<Vector>>> {
        let up = Vector::from(self.orientation.up);
        let mut heights: Vec<_> =
            (0..sightings.len()).filter_map(|i| Some((real(self.picks[i]?.dot(up)), i))).collect();
        heights.sort();
        let last = heights.len() - 1;
        [(0, 2), (last, last - 2)]
            .into_iter()
            .filter(|&(end, inner)| (heights[end].0 - heights[inner].0).abs() > LOOSE_END)
            .map(|(end, _)| {
                let mut picks = self.picks.clone();
                picks[heights[end].1] = None;
                picks
            })
            .collect()
    }

    /// The packets on the line, each with its alias.
    pub fn points<'a>(
        &'a self,
        sightings: &'a [Sighting],
    ) -> impl Iterator<Item = (&'a Sighting, Vector)> {
        sightings.iter().zip(&self.picks).filter_map(|(sighting, pick)| Some((sighting, (*pick)?)))
    }

    /// Whether two lines read some packet differently, or have none in common.
    pub fn disagrees_with(&self, other: &Line) -> bool {
        let shared = || self.picks.iter().zip(&other.picks).filter_map(|(a, b)| a.zip(*b));
        shared().next().is_none() || shared().any(|(a, b)| a != b)
    }
}
