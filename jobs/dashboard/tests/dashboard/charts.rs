//! What the charts are told to draw.

use serde_json::{Value, json};
use soilflow_records::real;
use soilflow_tables::{Latest, Reading, SampleRow};

use crate::rows::{NOW, alert, field, hours_ago, latest, limit, reading};
use crate::server::Server;

/// The value, low and high of each point of a trace.
pub fn trace(chart: &Value, style: &str) -> Vec<[Option<f64>; 3]> {
    let trace = chart["traces"].as_array().unwrap().iter().find(|trace| trace["style"] == style);
    let points = trace.unwrap()["points"].as_array().unwrap().iter();
    points.map(|point| [0, 1, 2].map(|part| point[1][part].as_f64())).collect()
}

#[test]
fn a_year_is_binned_but_keeps_its_extremes_and_its_gaps() {
    let server = Server::of(vec![], vec![]);
    let hours = (0..8700).filter(|hour| !(3000..3500).contains(hour));
    server.write(hours.map(|hour| {
        let at = |moisture| reading("a", "north", hours_ago(hour.into()), moisture);
        match hour {
            1000 => at(0.07),
            2000 => at(0.44),
            5000 => Reading { trusted: false, flags: "frozen".into(), ..at(0.02) },
            _ => at(0.25),
        }
    }));
    server.write([reading("b", "north", NOW, 0.59)]);
    server.write([limit("a", "north")]);
    server.write([alert("a", "north", 0.1)]);

    let chart = &server.get("/node?id=a&range=year").specs("history-chart")[0];
    let (line, extremes) = (trace(chart, "line"), trace(chart, "extremes"));
    assert!((340..366).contains(&line.len()), "{}", line.len());
    assert_eq!(line[0], [Some(25.0), Some(20.0), Some(30.0)]);
    assert_eq!(line.iter().filter(|point| point[0].is_none()).count(), 1);
    assert_eq!(extremes.iter().filter_map(|point| point[1]).reduce(f64::min), Some(7.0));
    assert_eq!(extremes.iter().filter_map(|point| point[2]).reduce(f64::max), Some(44.0));
    assert_eq!(trace(chart, "doubtful")[0][0], Some(2.0));
    assert_eq!(chart["limits"], json!([{"value": 18.0, "label": "dry: below 18%"}]));
    assert_eq!(chart["episodes"], json!([[hours_ago(2.0).0 as f64 / 1e6, NOW.0 as f64 / 1e6]]));
}

#[test]
fn a_node_that_stopped_long_ago_shows_its_last_week_and_says_so() {
    let server = Server::of(vec![], vec![]);
    server.write([reading("a", "north", hours_ago(2400.0), 0.25)]);
    server.write([latest("a", "north", hours_ago(2400.0), 0.25)]);
    let page = server.get("/node?id=a");
    page.says("Stale: estimated 3 months ago").says("This is the past");
    assert_eq!(trace(&page.specs("history-chart")[0], "line").len(), 1);
    server.get("/node?id=a&until=0001-01-01T00:00:00Z&range=year").says("No readings from");
}

#[test]
fn each_node_counts_once_in_its_fields_mean_however_often_it_reports() {
    let server = Server::of(vec![field("north", 0)], vec![]);
    server.write(
        (1..10).map(|tenths| reading("busy", "north", hours_ago(f64::from(tenths) / 10.0), 0.4)),
    );
    let probe = Reading {
        moisture_low: None,
        moisture_high: None,
        ..reading("calm", "north", hours_ago(0.5), 0.2)
    };
    server.write([probe, reading("elsewhere", "south", hours_ago(0.5), 0.1)]);
    let chart = &server.get("/field?id=north").specs("history-chart")[0];
    assert_eq!(trace(chart, "line"), [[Some(30.0), None, None]]);
    assert_eq!(trace(chart, "extremes"), [[None, Some(20.0), Some(40.0)]]);
}

#[test]
fn lab_results_of_another_method_or_beyond_the_labs_range_are_not_averaged_in() {
    let server = Server::of(vec![field("north", 0)], vec![]);
    let sample = |method: &str, days: f64, value: f64, censored| SampleRow {
        sample_id: value.to_string(),
        time: Some(hours_ago(days * 24.0)),
        lon: None,
        lat: None,
        property: "k".into(),
        value: Some(real(value)),
        unit: "mg/kg".into(),
        censored,
        method: Some(method.into()),
        qualifier: censored.then(|| "<".into()),
        field_id: Some("north".into()),
        depth_from_cm: None,
        depth_cm: Some(real(20.0)),
        zone: None,
    };
    server.write([
        sample("lab", 1.0, 100.0, false),
        sample("lab", 1.0, 200.0, false),
        sample("other", 1.0, 900.0, false),
        sample("lab", 9.0, 5.0, true),
    ]);
    server.write([Latest {
        node_id: None,
        property: "k".into(),
        unit: "mg/kg".into(),
        ..latest("", "north", NOW, 150.0)
    }]);
    let chart = &server.get("/field?id=north").specs("history-chart")[0];
    assert_eq!(trace(chart, "lab"), [[Some(150.0), Some(100.0), Some(200.0)]]);
}
