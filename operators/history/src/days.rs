//! A node's claims, the days that they belong to, and the state between days.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use soilflow_records::{Claim, Day, Kind, Measurement, NodeId, Real, Time, record};
use soilflow_settings::MAX_PAIR_WITHIN;
use soilflow_watch::Watch;

use crate::orient::Fits;
use crate::recalibrate::Witnesses;

/// A record's partner may lie in the next day, and so may that partner's nearer neighbour.
const MARGIN: Duration = MAX_PAIR_WITHIN.saturating_mul(2);

/// A claim about one measurement by a node.
pub type NodeClaim = Claim<NodeKey, Measurement>;

/// At least one claim about one node, in order of time, sensor and arrival.
pub type Claims = Arc<[NodeClaim]>;

record! {
    /// What tells one measurement from another.
    pub struct NodeKey {
        /// The node.
        pub node_id: NodeId,
        /// The time.
        pub time: Time,
        /// The sensor.
        pub sensor: Sensor,
    }

    /// One of the sensors that can report at one time.
    #[derive(Copy)]
    #[serde(rename_all = "snake_case")]
    pub enum Sensor {
        /// The antenna array.
        Radio,
        /// The VNIR module.
        Vnir,
        /// A probe, at a depth in cm.
        Probe(Option<Real>),
    }

    /// What one round brings to one node.
    pub struct Visit {
        /// All its open days in order, and then [`Day::END`]. Any other day is closed.
        pub marks: Arc<[Mark]>,
        /// New claims, each under an open day that needs them.
        pub claims: Vec<(Day, Claims)>,
    }

    /// Says that a day is open.
    pub struct Mark {
        /// The day, or [`Day::END`] for the node as it now stands.
        pub day: Day,
        /// The state that it starts in, unless the node's day before it is open too.
        pub seed: Option<Arc<DayState>>,
    }

    /// All that one day of a node hands to the next.
    #[derive(Default)]
    #[serde(default)]
    pub struct DayState {
        pub(crate) orientation: Fits,
        pub(crate) witnesses: Witnesses,
        pub(crate) watch: Watch,
    }

    /// One fold's part of a [`DayState`].
    pub struct DayEnd(pub(crate) Part);

    pub(crate) enum Part {
        Orientation(Fits),
        Witnesses(Witnesses),
        Watch(Watch),
    }
}

impl Sensor {
    /// The sensor that a measurement comes from.
    pub fn of(measurement: &Measurement) -> Sensor {
        match measurement {
            Measurement::Phases(_) => Sensor::Radio,
            Measurement::Vnir(_) => Sensor::Vnir,
            Measurement::Probe(probe) => Sensor::Probe(probe.depth_cm),
        }
    }

    /// The kind of input that it reports by.
    pub fn kind(self) -> Kind {
        match self {
            Sensor::Radio => Kind::Chirps,
            Sensor::Vnir => Kind::Vnir,
            Sensor::Probe(_) => Kind::Probes,
        }
    }
}

impl DayState {
    /// Replaces one part, and says whether that changed it.
    pub fn set(&mut self, end: DayEnd) -> bool {
        fn replace<T: PartialEq>(part: &mut T, new: T) -> bool {
            std::mem::replace(part, new) != *part
        }
        match end.0 {
            Part::Orientation(fits) => replace(&mut self.orientation, fits),
            Part::Witnesses(witnesses) => replace(&mut self.witnesses, witnesses),
            Part::Watch(watch) => replace(&mut self.watch, watch),
        }
    }
}

/// The days that need some claims of one day: that day, and a neighbour in which some may pair.
pub fn needed_by(day: Day, claims: &Claims) -> Vec<(Day, Claims)> {
    let lent = |other: Day| {
        let span = span_of(other);
        let may_pair =
            |key: &NodeKey| key.sensor.kind() != Kind::Probes && span.contains(&key.time);
        let near: Claims = claims.iter().filter(|claim| may_pair(&claim.key)).cloned().collect();
        (!near.is_empty()).then_some((other, near))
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
    claims.sort_by_key(place);
    let days = claims.chunk_by(|a, b| a.key.time.day() == b.key.time.day());
    let days: Vec<_> = days.map(|own| (own[0].key.time.day(), own.len())).collect();
    let mut claims = claims.into_iter();
    days.into_iter().map(|(day, count)| (day, claims.by_ref().take(count).collect())).collect()
}
