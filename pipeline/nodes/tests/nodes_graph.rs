//! The nodes' graph, round by round against from scratch.

#![allow(clippy::unwrap_used)]

use std::sync::Arc;

use geo::Rect;
use soilflow_engine::{Graph, Harness};
use soilflow_history::{DayUpdate, NodeSettings, Revision, by_day};
use soilflow_node_model::NodeModel;
use soilflow_nodes::{Now, Reporting};
use soilflow_records::{
    Change, Day, Field, Installation, LocatedSample, LonLat, Measurement, NodeClaim, NodeId,
    NodeKey, Place, Probe, Sample, Sensor, Shared, Time, Vnir, real,
};
use soilflow_settings::Settings;
use soilflow_tables::{Alert, LimitRow, Model};

const NODES: usize = 6;
const HOUR: i64 = 3_600_000_000;
const ROOTS: &str = "name = 'roots'\nproperty = 'moisture'\nlimit = 'FAO-56'";
const SALTY: &str = "name = 'salty'\nproperty = 'bulk_ec'\nabove = 2\nfields = 'f1'";
const SILENT: &str = "name = 'silent'\nsilent_for = '6h'";
const POOR: &str = "name = 'poor'\nproperty = 'k'\nbelow = 150";

fn graph(graph: &Graph) {
    let places = soilflow_places::derive(graph);
    let nodes = soilflow_nodes::derive(graph, &places, graph.input(), graph.input(), graph.input());
    graph.table(nodes.latest);
}

fn settings(rules: &[&str]) -> NodeSettings {
    let text: String = rules.iter().map(|rule| format!("[[alerts]]\n{rule}\n")).collect();
    NodeSettings::new(Shared::new(NodeModel::shipped()), &Settings::parse(&text).unwrap())
}

fn id(node: usize) -> NodeId {
    format!("n{node}").into()
}

/// Each field has two nodes.
fn position(node: usize) -> LonLat {
    LonLat { lon: real(10.002 + 0.005 * node as f64), lat: real(50.005) }
}

fn field(number: usize, texture: &str) -> Field {
    let west = 10.0 + 0.01 * number as f64;
    let outline = Rect::new((west, 50.0), (west + 0.01, 50.01)).to_polygon();
    let (crop, texture) = (Some("potatoes".into()), Some(texture.into()));
    Field { crop, texture, ..Field::new(&format!("f{number}"), outline.into()) }
}

fn installation(node: usize) -> Installation {
    let (position, depth_cm) = (Some(position(node)), Some(real(20.0)));
    Installation { position, depth_cm, ..Installation::unlisted(id(node)) }
}

fn sample(node: usize) -> LocatedSample {
    let sample = Sample {
        sample_id: format!("s{node}"),
        time: Some(Time(HOUR)),
        depth: None,
        property: "k".into(),
        place: Place::Point(position(node)),
        value: Some(real(100.0 + 20.0 * node as f64)),
        unit: "mg/kg".into(),
        censored: None,
        method: None,
        revision: None,
    };
    LocatedSample { sample, field_id: None }
}

/// Gives each node a day of drying soil, which stays open.
fn with_readings() -> Harness {
    let mut harness = Harness::new(graph);
    for node in 0..NODES {
        let claims = (0..8).map(|hour| {
            let value = match hour {
                0 => Measurement::Vnir(Vnir {
                    volts: Some(
                        [1.5, 1.6, 0.2, 0.9, 0.08 + 0.01 * node as f64, 0.5, 0.15].map(real),
                    ),
                    permittivity: Some(real(15.0)),
                    soil_temperature_c: None,
                }),
                _ => Measurement::Probe(Probe {
                    moisture: Some(real(0.3 - 0.02 * hour as f64)),
                    bulk_ec: Some(real(node as f64)),
                    ..Probe::default()
                }),
            };
            let key =
                NodeKey { node_id: id(node), time: Time(hour * HOUR), sensor: Sensor::of(&value) };
            let change = Change::Assert { revision: None, value };
            NodeClaim { key, sequence: hour, source: "f".into(), delivery: <_>::default(), change }
        });
        let update = DayUpdate {
            open: vec![(Day(0), Some(Arc::default())), (Day::END, None)],
            claims: by_day(claims.collect()),
            kept: vec![Day(0)],
            future_from: None,
        };
        harness.updates.insert(Reporting(id(node)));
        harness.updates.send((id(node), update));
    }
    harness
}

#[test]
fn any_changes_to_fields_nodes_samples_rules_and_the_time_give_what_a_new_run_would() {
    let mut harness = with_readings();
    harness.one_of([
        settings(&[ROOTS, SALTY, SILENT, POOR]),
        settings(&[SALTY]),
        settings(&[ROOTS, POOR]),
    ]);
    harness.one_of([Now(Time(24 * HOUR)), Now(Time(8 * HOUR))]);
    harness.one_of([field(0, "loam"), field(0, "sand")]).vary([field(1, "clay"), field(2, "loam")]);
    harness.vary((0..NODES).map(installation)).vary((0..NODES).map(sample)).settle();

    let alerts = harness.rows::<Alert>();
    let count = |rule: &str| alerts.iter().filter(|alert| alert.rule == rule).count();
    assert_eq!([count("roots"), count("salty"), count("silent")], [NODES, 1, NODES]);
    assert!(harness.rows::<Model>().iter().any(|row| row.samples == NODES as i64));
    harness.shuffle(0, 12);
}

#[test]
fn a_change_to_one_field_or_installation_costs_only_its_nodes() {
    let mut harness = with_readings();
    harness.updates.set(settings(&[ROOTS]));
    harness.updates.set(Now(Time(0)));
    (0..NODES).for_each(|node| harness.updates.insert(installation(node)));
    (0..3).for_each(|number| harness.updates.insert(field(number, "loam")));
    let revised = |harness: &mut Harness| {
        let revisions = harness.settle().outputs.take::<Revision>();
        let mut nodes = Vec::from_iter(revisions.into_iter().map(|revision| revision.node));
        nodes.sort();
        nodes
    };
    assert_eq!(revised(&mut harness).len(), NODES);

    harness.updates.remove(field(1, "loam"));
    harness.updates.insert(field(1, "sand"));
    assert_eq!(revised(&mut harness), [id(2), id(3)]);
    assert_eq!(
        harness.rows::<LimitRow>().iter().filter(|row| row.threshold < Some(real(0.1))).count(),
        2
    );

    harness.updates.remove(installation(5));
    assert_eq!(revised(&mut harness), [id(5)]);
}
