//! From claims to what was sensed: the winning records, each chirp with its VNIR row.

use std::ops::{Range, RangeInclusive};
use std::time::Duration;

use soilflow_records::{Day, Measurement, NodeId, Phases, Probe, Time, Vnir, record};
use soilflow_settings::MAX_PAIR_WITHIN;
use soilflow_tables::{PhasesRow, Row};

use super::setup::Setup;
use super::{NodeClaim, NodeKey, Sensor};
use crate::combine::group;
use crate::{Collection, winner};

/// A record's partner may lie in the next day, and so may that partner's nearer neighbour.
const MARGIN: Duration = MAX_PAIR_WITHIN.saturating_mul(2);

/// The days that need a record: its own, and a neighbour in which it may find a partner.
pub fn days_of(key: &NodeKey) -> impl Iterator<Item = Day> + use<> {
    let margin = if matches!(key.sensor, Sensor::Probe(_)) { Duration::ZERO } else { MARGIN };
    let days: RangeInclusive<i32> = (key.time - margin).day().0..=(key.time + margin).day().0;
    days.map(Day)
}

/// The times of the records that a day may need.
pub fn span_of(day: Day) -> Range<Time> {
    day.start() - MARGIN..day.end() + MARGIN
}

record! {
    /// The makings of one reading.
    pub(crate) struct Sensed {
        pub time: Time,
        pub what: What,
    }

    pub(crate) enum What {
        Node { phases: Option<Phases>, vnir: Option<Vnir> },
        Probe(Probe),
    }

    /// Records that are each other's nearest in time, or one that has no such partner.
    enum Neighbours {
        Both((Time, Phases), (Time, Vnir)),
        One(Sensed),
    }
}

fn alone(time: Time, measurement: Measurement) -> Sensed {
    let what = match measurement {
        Measurement::Phases(phases) => What::Node { phases: Some(phases), vnir: None },
        Measurement::Vnir(vnir) => What::Node { phases: None, vnir: Some(vnir) },
        Measurement::Probe(probe) => What::Probe(probe),
    };
    Sensed { time, what }
}

pub(crate) fn sense<'s>(
    claims: Collection<'s, (Day, NodeClaim)>,
    setups: Collection<'s, (NodeId, Setup)>,
) -> Collection<'s, (NodeId, Sensed)> {
    let by_day = claims.map(|(day, claim)| ((claim.key.node_id.clone(), day), claim));
    let neighbours = group(by_day, |_, claims| {
        let keys = claims.chunk_by(|a, b| a.key == b.key);
        pair(keys.filter_map(|claims| Some((claims[0].key.time, winner(claims.iter().copied())?))))
    });
    let by_node = neighbours.map(|((node, day), neighbours)| (node, (day, neighbours)));
    by_node.join_core(setups.arrange_by_key(), |node, (day, neighbours), setup| {
        let sensed = match neighbours.clone() {
            Neighbours::One(sensed) => vec![sensed],
            Neighbours::Both((time, phases), (vnir_time, vnir)) => {
                let same_stay = setup.stay_at(time).id == setup.stay_at(vnir_time).id;
                if same_stay && time.distance(vnir_time) <= setup.settings.pair_within {
                    vec![Sensed {
                        time,
                        what: What::Node { phases: Some(phases), vnir: Some(vnir) },
                    }]
                } else {
                    vec![
                        alone(time, Measurement::Phases(phases)),
                        alone(vnir_time, Measurement::Vnir(vnir)),
                    ]
                }
            }
        };
        let own = sensed.into_iter().filter(|sensed| sensed.time.day() == *day);
        own.map(|sensed| (node.clone(), sensed)).collect::<Vec<_>>()
    })
}

/// Pairs records that come in order of time. Of two that are equally near, the earlier is taken.
fn pair<'a>(records: impl Iterator<Item = (Time, &'a Measurement)>) -> Vec<Neighbours> {
    let (mut chirps, mut rows, mut found) = (Vec::new(), Vec::new(), Vec::new());
    for (time, measurement) in records {
        match measurement {
            Measurement::Phases(phases) => chirps.push((time, phases.clone())),
            Measurement::Vnir(vnir) => rows.push((time, vnir.clone())),
            Measurement::Probe(_) => found.push(Neighbours::One(alone(time, measurement.clone()))),
        }
    }
    let mut is_paired = vec![false; rows.len()];
    for (index, (time, phases)) in chirps.iter().enumerate() {
        match nearest(&rows, *time).filter(|&row| nearest(&chirps, rows[row].0) == Some(index)) {
            Some(row) => {
                is_paired[row] = true;
                found.push(Neighbours::Both((*time, phases.clone()), rows[row].clone()));
            }
            None => found.push(Neighbours::One(alone(*time, Measurement::Phases(phases.clone())))),
        }
    }
    let unpaired = rows.into_iter().zip(is_paired).filter(|(_, is_paired)| !is_paired);
    found.extend(
        unpaired.map(|((time, vnir), _)| Neighbours::One(alone(time, Measurement::Vnir(vnir)))),
    );
    found
}

fn nearest<T>(records: &[(Time, T)], time: Time) -> Option<usize> {
    let after = records.partition_point(|(other, _)| *other < time);
    (after.saturating_sub(1)..records.len().min(after + 1))
        .min_by_key(|&index| records[index].0.distance(time))
}

pub(crate) fn phase_rows(sensed: Collection<'_, (NodeId, Sensed)>) -> Collection<'_, Row> {
    sensed.flat_map(|(node_id, Sensed { time, what })| {
        let What::Node { phases: Some(phases), .. } = what else { return None };
        let Phases {
            radians: [phase_2, phase_3, phase_4],
            sigma_rad,
            snr_db,
            carrier_hz,
            carrier_offset_hz,
        } = phases;
        Some(Row::PhasesRow(PhasesRow {
            node_id,
            time,
            phase_2,
            phase_3,
            phase_4,
            snr_db,
            phase_sigma: sigma_rad,
            carrier_hz,
            carrier_offset_hz,
        }))
    })
}
