//! A node's claims, and the days that they belong to.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use soilflow_records::{Day, Kind, NodeClaim, NodeKey, Sensor, Time};
use soilflow_settings::MAX_PAIR_WITHIN;

/// A record's partner may lie in the next day, and so may that partner's nearer neighbour.
const MARGIN: Duration = MAX_PAIR_WITHIN.saturating_mul(2);

/// At least one claim about one node, in order of time, sensor and arrival.
pub type Claims = Arc<[NodeClaim]>;

/// The days that need some claims of one day: that day, and a neighbour in which some may pair.
pub fn needed_by(day: Day, claims: &Claims) -> Vec<(Day, Claims)> {
    let lent = |other: Day| {
        let span = span_of(other);
        let [first, end] = [span.start, span.end]
            .map(|time| claims.partition_point(|claim| claim.key.time < time));
        let may_pair = |key: &NodeKey| key.sensor.kind() != Kind::Probes;
        let near = Vec::from_iter(claims[first..end].iter().filter(|claim| may_pair(&claim.key)));
        (!near.is_empty()).then(|| (other, near.into_iter().cloned().collect()))
    };
    let all = [lent(Day(day.0 - 1)), Some((day, Arc::clone(claims))), lent(Day(day.0 + 1))];
    all.into_iter().flatten().collect()
}

/// The times of the records that a day may need.
pub fn span_of(day: Day) -> Range<Time> {
    day.start() - MARGIN..day.end() + MARGIN
}

/// The order of [`Claims`].
pub(crate) fn place(claim: &NodeClaim) -> (Time, Sensor, i64) {
    (claim.key.time, claim.key.sensor, claim.sequence)
}

/// Sorts one node's claims, and splits them by the day that they lie in.
pub fn by_day(mut claims: Vec<NodeClaim>) -> Vec<(Day, Claims)> {
    claims.sort_unstable_by_key(place);
    let mut days = Vec::new();
    while let Some(day) = claims.last().map(|last| last.key.time.day()) {
        let first = claims.partition_point(|claim| claim.key.time < day.start());
        days.push((day, claims.drain(first..).collect()));
    }
    days.reverse();
    days
}
