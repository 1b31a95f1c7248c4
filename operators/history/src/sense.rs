//! From claims to what was sensed: the winning records, each chirp with its VNIR row.

use std::time::Duration;

use soilflow_records::{Change, Day, Measurement, Phases, Probe, Time, Vnir, winner};

use crate::days::place;
use crate::series::{Series, Timed};
use crate::{Claims, NodeClaim, Sensor, Setup};

/// The makings of one reading.
#[derive(PartialEq)]
pub(crate) struct Sensed<'a> {
    pub time: Time,
    pub what: What<'a>,
}

#[derive(PartialEq)]
pub(crate) enum What<'a> {
    Node { phases: Option<&'a Phases>, vnir: Option<&'a Vnir> },
    Probe(&'a Probe),
}

/// The claims in one open day and its margins.
pub(crate) struct Records {
    day: Day,
    claims: Series<NodeClaim>,
    pub has_chirps: bool,
}

impl Timed for NodeClaim {
    fn time(&self) -> Time {
        self.key.time
    }
}

impl Records {
    pub fn new(day: Day) -> Records {
        Records { day, claims: Series::default(), has_chirps: false }
    }

    /// How far from a reading the claims that bear on it may be.
    fn reach(&self, setup: &Setup) -> Duration {
        if self.has_chirps { setup.settings.pair_within * 2 } else { Duration::ZERO }
    }

    /// Takes in claims, and returns the first time at which something else is now sensed.
    pub fn add(&mut self, claims: Claims, setup: &Setup) -> Option<Time> {
        let first = claims.first()?.key.time;
        self.has_chirps |= claims.iter().any(|claim| claim.key.sensor == Sensor::Radio);
        let reach = self.reach(setup);
        let before = Records { claims: self.claims.tail(first - reach - reach), ..*self };
        let merged = if self.claims.ends_before(first) {
            claims
        } else {
            let mut all: Vec<_> = self.claims.since(first).chain(&*claims).cloned().collect();
            all.sort_by_key(place);
            all.into()
        };
        self.claims.replace(first, merged);

        let (old, new) = (before.sensed(first - reach, setup), self.sensed(first - reach, setup));
        let same = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
        old.get(same).into_iter().chain(new.get(same)).map(|sensed| sensed.time).min()
    }

    /// What was sensed in the day from some time on, in order.
    pub fn sensed(&self, from: Time, setup: &Setup) -> Vec<Sensed<'_>> {
        let claims: Vec<_> = self.claims.since(from - self.reach(setup)).collect();
        let keys = claims.chunk_by(|a, b| (a.key.time, a.key.sensor) == (b.key.time, b.key.sensor));
        let winners = keys.filter_map(|claims| match claims {
            [NodeClaim { key, change: Change::Assert { value, .. }, .. }] => {
                Some((key.time, value))
            }
            _ => Some((claims[0].key.time, winner(claims.iter().copied())?)),
        });
        let mut sensed = pair(winners, setup);
        let own = from.max(self.day.start())..self.day.end();
        sensed.retain(|sensed| own.contains(&sensed.time));
        sensed.sort_by_key(|sensed| sensed.time);
        sensed
    }
}

/// Pairs each chirp and VNIR row that are each other's nearest, from records in order of time.
fn pair<'a>(
    records: impl Iterator<Item = (Time, &'a Measurement)>,
    setup: &Setup,
) -> Vec<Sensed<'a>> {
    let (mut chirps, mut rows, mut found) = (Vec::new(), Vec::new(), Vec::new());
    for (time, measurement) in records {
        match measurement {
            Measurement::Phases(phases) => chirps.push((time, phases)),
            Measurement::Vnir(vnir) => rows.push((time, Some(vnir))),
            Measurement::Probe(probe) => found.push(Sensed { time, what: What::Probe(probe) }),
        }
    }
    for (index, &(time, phases)) in chirps.iter().enumerate() {
        let is_partner = |&row: &usize| {
            let row_time = rows[row].0;
            nearest(&chirps, row_time) == Some(index)
                && time.distance(row_time) <= setup.settings.pair_within
                && setup.stay_at(time).id == setup.stay_at(row_time).id
        };
        let vnir = nearest(&rows, time).filter(is_partner).and_then(|row| rows[row].1.take());
        found.push(Sensed { time, what: What::Node { phases: Some(phases), vnir } });
    }
    let unpaired = rows.into_iter().filter(|(_, vnir)| vnir.is_some());
    found.extend(
        unpaired.map(|(time, vnir)| Sensed { time, what: What::Node { phases: None, vnir } }),
    );
    found
}

/// Of two that are equally near, the earlier.
fn nearest<T>(records: &[(Time, T)], time: Time) -> Option<usize> {
    let after = records.partition_point(|(other, _)| *other < time);
    (after.saturating_sub(1)..records.len().min(after + 1))
        .min_by_key(|&index| records[index].0.distance(time))
}
