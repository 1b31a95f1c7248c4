//! A node's claims give the same rows and findings a few at a time, in any order, as all at once.

#![allow(clippy::unwrap_used)]

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::TimestampMicrosecondType;
use arrow::util::display::array_value_to_string;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use soilflow_history::{
    DayRows, DayState, DayUpdate, Finding, History, NodeSettings, Setup, by_day, needed_by,
    recalibrations,
};
use soilflow_node_model::NodeModel;
use soilflow_radio::synth::Burial;
use soilflow_records::{
    Change, Day, Measurement, NodeClaim, NodeKey, Phases, Probe, Sensor, Shared, Time, Vnir, real,
};
use soilflow_settings::Settings;
use soilflow_tables::Alert;

const RULE: &str = "[[alerts]]\nname = 'dry'\nproperty = 'moisture'\nbelow = 0.25\nclear_at = 0.27";

/// A node with days 0 to 3 open, and all that it has put out.
struct Node {
    history: History,
    ends: BTreeMap<Day, Arc<DayState>>,
    /// Each row is its time and its text.
    tables: [Vec<(Time, String)>; 3],
    resolved: BTreeMap<Alert, isize>,
    findings: BTreeMap<Finding, isize>,
}

fn apply<T: Ord>(all: &mut BTreeMap<T, isize>, changes: Vec<(T, isize)>) {
    changes.into_iter().for_each(|(one, count)| *all.entry(one).or_default() += count);
    all.retain(|_, count| *count != 0);
}

impl Node {
    fn new() -> Node {
        let settings =
            NodeSettings::new(Shared::new(NodeModel::shipped()), &Settings::parse(RULE).unwrap());
        let setup = Setup::new(&"n".into(), [].into(), [].into(), &settings, &Arc::default());
        Node {
            history: History::new("n".into(), setup.into()),
            ends: BTreeMap::new(),
            tables: Default::default(),
            resolved: BTreeMap::new(),
            findings: BTreeMap::new(),
        }
    }

    /// Returns how many readings it gave rows for.
    fn take(&mut self, claims: &[NodeClaim]) -> usize {
        let kept: Vec<_> = (0..4).map(Day).collect();
        let seeded = |day: &Day| (*day, (day.0 == 0).then(Arc::default));
        let open = kept.iter().chain([&Day::END]).map(seeded).collect();
        let claims =
            by_day(claims.to_vec()).into_iter().flat_map(|(day, own)| needed_by(day, &own));
        self.history.estimate(Some(DayUpdate {
            open,
            claims: claims.collect(),
            kept,
            future_from: None,
        }));
        let mut findings = Vec::new();
        let revision = self.history.check(&recalibrations([]), &mut findings);
        self.ends.extend(revision.ends);
        apply(&mut self.findings, findings);
        apply(&mut self.resolved, revision.resolved);
        let batches =
            [DayRows::phases, DayRows::readings, DayRows::estimates].map(|of| of(&revision.rows));
        for (batch, table) in batches.iter().zip(&mut self.tables) {
            for DayRows { day, replaces, .. } in &revision.rows {
                table
                    .retain(|(time, _)| time.day() != *day || replaces.is_none_or(|at| *time < at));
            }
            let times = batch["time"].as_primitive::<TimestampMicrosecondType>();
            for (row, time) in times.values().iter().enumerate() {
                let cells =
                    batch.columns().iter().map(|one| array_value_to_string(one, row).unwrap());
                table.push((Time(*time), cells.collect::<Vec<_>>().join(",")));
            }
            table.sort();
        }
        batches[1].num_rows()
    }
}

/// Bursts of records a few minutes apart, some of them across midnight, with corrections.
fn claims(random: &mut ChaCha8Rng) -> Vec<NodeClaim> {
    let (burial, mut claims) = (Burial::random(random.random()), Vec::new());
    for sequence in 0..400 {
        let minute = 1440 + 120 * (sequence / 16) + random.random_range(-12..12);
        let wet = 0.5 + 0.5 * (minute as f64 / 200.0).sin();
        let permittivity = 8.0 + 12.0 * wet;
        let value = match random.random_range(0..5) {
            0 => Measurement::Probe(Probe {
                depth_cm: [None, Some(real(30.0))][random.random_range(0..2)],
                moisture: Some(real(0.2 + 0.1 * wet + random.random_range(0.0..0.01)))
                    .filter(|_| sequence % 4 > 0),
                bulk_ec: (sequence % 2 == 0).then_some(real(wet)),
                ..Probe::default()
            }),
            1 | 2 => Measurement::Vnir(Vnir {
                volts: Some([1.5, 1.6, 0.2, 0.9, 0.16 - 0.08 * wet, 0.5, 0.15].map(real)),
                permittivity: random.random_bool(0.5).then_some(real(permittivity)),
                soil_temperature_c: None,
            }),
            _ => Measurement::Phases(Phases {
                radians: burial.phases(permittivity, 0.132, 915e6).map(real),
                sigma_rad: real(0.02),
                snr_db: real(5.0),
                carrier_hz: real(915e6),
                carrier_offset_hz: real(0.0),
            }),
        };
        let time = Time(minute * 60_000_000);
        let key = NodeKey { node_id: "n".into(), time, sensor: Sensor::of(&value) };
        let change = match random.random_bool(0.05) {
            true => Change::Withdraw,
            false => Change::Assert { revision: None, value },
        };
        claims.push(NodeClaim {
            key,
            sequence,
            source: "f".into(),
            delivery: <_>::default(),
            change,
        });
    }
    claims
}

#[test]
fn in_order_or_shuffled_and_in_batches_of_any_size() {
    for seed in 0..6 {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let (mut claims, mut whole, mut piecemeal) =
            (claims(&mut random), Node::new(), Node::new());
        whole.take(&claims);
        assert!(whole.tables.iter().all(|table| table.len() > 80) && !whole.resolved.is_empty());
        match seed % 3 {
            0 => claims.shuffle(&mut random),
            1 => claims.sort(),
            _ => {}
        }
        for some in claims.chunks(1 + seed as usize) {
            piecemeal.take(some);
        }
        assert_eq!(piecemeal.tables, whole.tables, "seed {seed}");
        assert_eq!(piecemeal.ends, whole.ends, "seed {seed}");
        assert_eq!((piecemeal.resolved, piecemeal.findings), (whole.resolved, whole.findings));
    }
}

#[test]
fn a_new_reading_gives_one_row_however_full_its_day_and_a_repeat_none() {
    let mut claims = claims(&mut ChaCha8Rng::seed_from_u64(0));
    claims.retain(|claim| claim.key.sensor == Sensor::Vnir && claim.change.is_assertion());
    claims.sort();
    claims.dedup_by_key(|claim| claim.key.time);
    let mut node = Node::new();
    for claim in claims.chunks(1) {
        assert_eq!((node.take(claim), node.take(claim)), (1, 0));
    }
}
