//! Which results speak for the land now, and which a later campaign has replaced.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use soilflow_records::{Sample, Time};

use crate::Land;
use crate::land::zone_key;
use crate::spots::{Position, SAME_SPOT_M, Spots, point, position, positions};

const DAY: Duration = Duration::from_hours(24);
/// Samples within this time of the first of them are one round of sampling.
const ONE_ROUND: Duration = DAY.saturating_mul(30);
/// Half a year.
pub const SEASON: Duration = DAY.saturating_mul(180);
/// After this, pH and nutrients have moved on.
const YEARS: Duration = DAY.saturating_mul(3 * 365);

/// A sample this near an earlier one was taken from the same place.
const SAME_PLACE_M: f64 = 1.0;
/// Fewer spots than this are a follow-up, and show no spacing.
const LEAST_SPOTS: usize = 3;
/// A campaign covers the land within this many of its spacings,
const REACH_SPACINGS: f64 = 1.5;
/// and no further than this.
const MOST_REACH_M: f64 = 375.0;
/// A campaign that covers more of the earlier spots than this replaces them all. So it is with the
/// ground of a composite.
pub(crate) const MOST_COVERED: f64 = 0.75;
/// A composite is as hard to replace as this many spots.
const COMPOSITE_SPOTS: usize = 6;

/// Whether a property hardly changes over decades, so that results of all years may be pooled.
pub fn is_lasting(property: &str) -> bool {
    ["pb", "cd", "as", "hg", "cr", "ni", "clay", "silt", "sand"].contains(&property)
}

/// When the newest of some samples was taken.
pub fn newest(samples: &[&Sample]) -> Option<Time> {
    samples.iter().map(|sample| sample.time).max().flatten()
}

/// Tells some results from equal ones elsewhere.
pub(crate) fn addresses(samples: &[&Sample]) -> BTreeSet<*const Sample> {
    samples.iter().map(|sample| std::ptr::from_ref(*sample)).collect()
}

/// One round of sampling.
pub(crate) struct Round<'a> {
    pub taken: Vec<&'a Sample>,
    /// The results that count after it, its own included.
    pub counting: Vec<&'a Sample>,
}

/// One series of results, round by round. The undated ones come first.
pub struct History<'a> {
    pub(crate) rounds: Vec<Round<'a>>,
}

impl<'a> History<'a> {
    /// Follows the results, which may come in any order.
    pub fn new(samples: &[&'a Sample], land: &Land) -> History<'a> {
        let mut sorted = samples.to_vec();
        sorted.sort_by_key(|sample| (sample.time, *sample));
        let (mut rounds, mut left) = (Vec::<Round>::new(), sorted.as_slice());
        while let Some(first) = left.first() {
            let end = first.time.map(|time| time + ONE_ROUND);
            let (taken, rest) = left.split_at(left.partition_point(|sample| sample.time <= end));
            let mut counting =
                rounds.last().map_or(Vec::new(), |last| not_replaced(&last.counting, taken, land));
            counting.extend(not_repeated(taken));
            rounds.push(Round { taken: taken.to_vec(), counting });
            left = rest;
        }
        History { rounds }
    }

    /// The results that count now, oldest first.
    pub fn current(&self) -> &[&'a Sample] {
        self.rounds.last().map(|round| round.counting.as_slice()).unwrap_or_default()
    }

    /// Whether another series of the field has later results that cover all the land of this one's.
    pub fn is_outdated_by(&self, other: &History, land: &Land) -> bool {
        let (own, mut later) = (self.current(), other.current().to_vec());
        let time = newest(own);
        later.retain(|sample| sample.time > time);
        !later.is_empty() && not_replaced(own, &later, land).is_empty()
    }

    /// The results that counted at each time when all those of the time before had been replaced.
    ///
    /// Samples that add to a campaign within a season belong to it.
    pub fn campaigns(&self) -> Vec<&[&'a Sample]> {
        let mut campaigns: Vec<&[&Sample]> = Vec::new();
        for Round { counting, .. } in &self.rounds {
            let now = addresses(counting);
            match campaigns.last_mut().filter(|last| !addresses(last).is_disjoint(&now)) {
                Some(last) => {
                    let end = newest(last).map(|time| time + SEASON);
                    if addresses(last).is_subset(&now) && newest(counting) <= end {
                        *last = counting;
                    }
                }
                None => campaigns.push(counting),
            }
        }
        campaigns
    }
}

/// Of one round, the newest results of each place, and of each composite by its name.
fn not_repeated<'a>(taken: &[&'a Sample]) -> Vec<&'a Sample> {
    let what =
        |sample: &'a Sample| point(sample).ok_or_else(|| (&sample.sample_id, zone_key(sample)));
    let last: BTreeMap<_, _> = taken.iter().map(|sample| (what(sample), sample.time)).collect();
    taken.iter().copied().filter(|sample| last[&what(sample)] == sample.time).collect()
}

/// How many spots a round needs, to replace so many of some age. The older they are, the fewer.
fn spots_to_replace(earlier: usize, age: Duration) -> usize {
    let needed = match age {
        _ if age >= YEARS => 0,
        _ if age >= SEASON => earlier.div_ceil(2).min(8),
        _ => (3 * earlier).div_ceil(4).min(20),
    };
    needed.max(LEAST_SPOTS)
}

/// The earlier results that still count after a round.
fn not_replaced<'a>(earlier: &[&'a Sample], taken: &[&Sample], land: &Land) -> Vec<&'a Sample> {
    let (by_zone, others): (Vec<&Sample>, Vec<&Sample>) =
        taken.iter().partition(|it| zone_key(it).is_some());
    let mut left = earlier.to_vec();
    if !by_zone.is_empty() {
        left.retain(|sample| {
            point(sample).is_some() && is_lasting(&sample.property)
                || land.share_in_zones(sample, &by_zone) <= MOST_COVERED
        });
    }
    if others.is_empty() { left } else { not_replaced_in_field(&left, &others, land) }
}

/// The same, for a round of spots and composites of the whole field.
fn not_replaced_in_field<'a>(
    earlier: &[&'a Sample],
    taken: &[&Sample],
    land: &Land,
) -> Vec<&'a Sample> {
    let places = Spots::all(positions(taken));
    let has_composite = |samples: &[&Sample]| samples.iter().any(|sample| point(sample).is_none());
    let beyond = |reach_m: f64, keeps_composites: bool| {
        let counts = |sample: &&Sample| {
            point(sample).map_or(keeps_composites, |at| !places.reach(position(at), reach_m))
        };
        earlier.iter().copied().filter(counts).collect()
    };
    if is_lasting(&taken[0].property) {
        return beyond(SAME_PLACE_M, !has_composite(taken));
    }
    if has_composite(taken) {
        return Vec::new();
    }

    let middle = earlier.get(earlier.len() / 2).and_then(|sample| sample.time);
    let age = middle.zip(taken[0].time).map_or(SEASON, |(then, now)| now.distance(then));
    let (new, old) = (Spots::distinct(positions(taken)), Spots::distinct(positions(earlier)));
    // One or two samples a year are how some farms sample a whole field.
    let were_few = old.count() < LEAST_SPOTS && !has_composite(earlier);
    if were_few && old.count() <= new.count() && age >= SEASON {
        return Vec::new();
    }

    let reach_m = (REACH_SPACINGS * new.spacing_m()).min(MOST_REACH_M);
    let covered = |all: &mut dyn Iterator<Item = Position>| {
        all.filter(|place| places.reach(*place, reach_m)).count()
    };
    let is_most = |count: usize, of: usize| count as f64 > MOST_COVERED * of as f64;
    let replaces_composites = has_composite(earlier)
        && new.count() >= spots_to_replace(COMPOSITE_SPOTS, age)
        && is_most(covered(&mut land.cells().iter().copied()), land.cells().len());
    let near = covered(&mut old.iter());
    let reach_m = match new.count() >= spots_to_replace(near, age) {
        true if is_most(near, old.count()) => f64::INFINITY,
        true => reach_m,
        false => SAME_SPOT_M,
    };
    beyond(reach_m, !replaces_composites)
}
