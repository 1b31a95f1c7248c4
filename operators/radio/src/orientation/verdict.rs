//! Whether the kept packets settle the orientation.

use soilflow_records::{Placement, real};

use super::line::{Ends, Line, lines};
use super::observation::Observation;
use super::{Orientation, evidence};
use crate::array::Aliases;

/// Two packets make a line, and two more test it.
const LEAST_PACKETS: usize = 4;
/// How far √ε must have moved: about two points of moisture...
const LEAST_SPAN: f64 = 0.2;
/// ...and this many standard errors.
const LEAST_SPAN_SIGMAS: f64 = 9.0;
/// The natural log of the odds by which a line must beat all others together, and chance.
const LOG_ODDS: f64 = 8.0;

pub(super) enum Verdict {
    Settled(Orientation),
    /// No line fits, so many of the packets are false, or from before the node was moved.
    NoLine,
    /// The best line is in doubt, and misses this packet.
    Stray(usize),
    /// More packets are needed. This one adds least.
    Crowded(usize),
}

/// Weighs the lines through the packets, the newest of which is last.
pub(super) fn judge(observations: &[Observation], placement: Placement) -> Verdict {
    if !has_moved(&observations.iter().collect::<Vec<_>>()) {
        return Verdict::Crowded(most_crowded(observations));
    }
    // A quick search, from three pairs of which no one packet is in all, rules most sets out.
    let count = observations.len();
    let by_distance: Vec<usize> =
        neighbours(observations, count - 1).iter().map(|near| near.1).collect();
    let pairs = [
        (count - 1, by_distance[count - 2]),
        (count - 1, by_distance[(count - 2) / 2]),
        (by_distance[0], by_distance[count - 3]),
    ];
    match weigh(&lines(observations, pairs, count / 3, Ends::Kept), observations, placement) {
        // It may have missed the true line, so only a wider search can settle.
        Verdict::Settled(_) => {
            let ring = (0..count).flat_map(|a| [1, count / 2].map(|step| (a, (a + step) % count)));
            let found = lines(observations, ring.chain(pairs), count / 2, Ends::AlsoDropped);
            weigh(&found, observations, placement)
        }
        open => open,
    }
}

fn weigh(lines: &[Line], observations: &[Observation], placement: Placement) -> Verdict {
    let weighed = evidence::contenders(lines, observations, placement, 2.0 * LOG_ODDS);
    let best = weighed.iter().max_by(|a, b| a.0.total_cmp(&b.0));
    let Some((log_odds, best)) = best.filter(|(log_odds, _)| *log_odds > 0.0) else {
        return Verdict::NoLine;
    };
    let shows_direction = |line: &Line| {
        has_moved(
            &line.points(observations).map(|(observation, _)| observation).collect::<Vec<_>>(),
        )
    };
    let rivals = weighed.iter().filter(|(odds, line)| {
        *odds > log_odds - 2.0 * LOG_ODDS && (line.disagrees_with(best) || !shows_direction(line))
    });
    let doubt = (-log_odds).exp() + rivals.map(|(odds, _)| (odds - log_odds).exp()).sum::<f64>();
    if doubt < (-LOG_ODDS).exp() && evidence::fits_priors(best, observations) {
        return Verdict::Settled(best.orientation.clone());
    }
    let outlier = best.misses().next();
    outlier.map_or_else(|| Verdict::Crowded(most_crowded(observations)), Verdict::Stray)
}

/// Whether moisture has moved enough to show a direction, even if any one packet is false.
fn has_moved(observations: &[&Observation]) -> bool {
    let far_apart = |a: &Aliases, b: &Aliases| {
        a.distance(b) >= LEAST_SPAN.max(LEAST_SPAN_SIGMAS * a.sigma.midpoint(b.sigma))
    };
    let count = observations.len();
    let moved_without = |skipped: usize| {
        (0..count).flat_map(|a| (0..a).map(move |b| (a, b))).any(|(a, b)| {
            a != skipped
                && b != skipped
                && far_apart(&observations[a].aliases, &observations[b].aliases)
        })
    };
    count >= LEAST_PACKETS && (0..count).all(moved_without)
}

/// The other packets with their distances from one, nearest first.
fn neighbours(observations: &[Observation], of: usize) -> Vec<(f64, usize)> {
    let mut others: Vec<(f64, usize)> = (0..observations.len())
        .filter(|&other| other != of)
        .map(|other| (observations[of].aliases.distance(&observations[other].aliases), other))
        .collect();
    others.sort_by(|a, b| a.0.total_cmp(&b.0));
    others
}

/// The packet that is nearest to two others.
fn most_crowded(observations: &[Observation]) -> usize {
    let room = |of| real(neighbours(observations, of).iter().take(2).map(|near| near.0).sum());
    (0..observations.len()).min_by_key(|&of| room(of)).unwrap_or(0)
}
