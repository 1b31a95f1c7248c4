//! From claims to what was sensed: the winning records, each chirp with its VNIR row.

use std::borrow::Cow;
use std::time::Duration;

use soilflow_records::{
    Change, Day, Measurement, NodeClaim, Phases, Probe, Sensor, Time, Vnir, winner,
};

use crate::claims::place;
use crate::series::{Series, Timed};
use crate::{Claims, Setup, probes};

/// The makings of one reading.
#[derive(PartialEq)]
pub(crate) struct Sensed<'a> {
    pub time: Time,
    pub what: What<'a>,
}

#[derive(PartialEq)]
pub(crate) enum What<'a> {
    Node { phases: Option<&'a Phases>, vnir: Option<&'a Vnir> },
    Probe(Cow<'a, Probe>),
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
        if reach.is_zero() && self.claims.ends_before(first) {
            let own = claims.iter().map(|claim| claim.key.time).find(|time| time.day() == self.day);
            self.claims.replace(first, claims);
            return own;
        }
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
        let (mut chirps, mut rows) = (Vec::new(), Vec::new());
        let mut sensed = Vec::with_capacity(claims.len());
        for claims in keys {
            let (time, sensor) = (claims[0].key.time, claims[0].key.sensor);
            let standing = match claims {
                [NodeClaim { change: Change::Assert { value, .. }, .. }] => Some(value),
                _ if matches!(sensor, Sensor::Probe(_)) => {
                    let probe =
                        probes::standing(claims).map(|probe| What::Probe(Cow::Owned(probe)));
                    sensed.extend(probe.map(|what| Sensed { time, what }));
                    continue;
                }
                _ => winner(claims.iter().copied()),
            };
            match standing {
                Some(Measurement::Phases(phases)) => chirps.push((time, phases)),
                Some(Measurement::Vnir(vnir)) => rows.push((time, Some(vnir))),
                Some(Measurement::Probe(probe)) => {
                    sensed.push(Sensed { time, what: What::Probe(Cow::Borrowed(probe)) })
                }
                None => {}
            }
        }
        pair(&chirps, rows, setup, &mut sensed);
        let own = from.max(self.day.start())..self.day.end();
        sensed.retain(|sensed| own.contains(&sensed.time));
        sensed.sort_by_key(|sensed| sensed.time);
        sensed
    }
}

/// Pairs each chirp and VNIR row that are each other's nearest, from records in order of time.
fn pair<'a>(
    chirps: &[(Time, &'a Phases)],
    mut rows: Vec<(Time, Option<&'a Vnir>)>,
    setup: &Setup,
    found: &mut Vec<Sensed<'a>>,
) {
    for (index, &(time, phases)) in chirps.iter().enumerate() {
        let is_partner = |&row: &usize| {
            let row_time = rows[row].0;
            nearest(chirps, row_time) == Some(index)
                && time.distance(row_time) <= setup.settings.pair_within
                && setup.installation_at(time).id == setup.installation_at(row_time).id
        };
        let vnir = nearest(&rows, time).filter(is_partner).and_then(|row| rows[row].1.take());
        found.push(Sensed { time, what: What::Node { phases: Some(phases), vnir } });
    }
    let unpaired = rows.into_iter().filter(|(_, vnir)| vnir.is_some());
    found.extend(
        unpaired.map(|(time, vnir)| Sensed { time, what: What::Node { phases: None, vnir } }),
    );
}

/// Of two that are equally near, the earlier.
fn nearest<T>(records: &[(Time, T)], time: Time) -> Option<usize> {
    let after = records.partition_point(|(other, _)| *other < time);
    (after.saturating_sub(1)..records.len().min(after + 1))
        .min_by_key(|&index| records[index].0.distance(time))
}
