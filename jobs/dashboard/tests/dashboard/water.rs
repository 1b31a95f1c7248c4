//! What the pages say of irrigation, and of what probes read beside moisture.

use serde_json::json;
use soilflow_records::{Time, real};
use soilflow_tables::{Latest, LimitRow, Reading};
use soilflow_water::{IrrigationAdvice, WaterBalance};

use crate::charts::trace;
use crate::rows::{NOW, field, hours_ago, installation, latest, limit, reading};
use crate::server::Server;

/// The start of a day in the test farm's zone, which is 12 hours ahead. Its today is Thursday 21 May.
fn day(from_today: i64) -> Time {
    Time(NOW.0 + from_today * 86_400_000_000)
}

fn advice(field: &str, made: i64, due: Option<i64>) -> IrrigationAdvice {
    let amount = |number: f64| due.map(|_| real(number));
    IrrigationAdvice {
        field_id: field.into(),
        time: Some(day(made)),
        due: due.map(day),
        due_earliest: due.map(|due| day(due - 1)),
        due_latest: due.map(|due| day(due + 2)),
        days: due.map(|due| due - made),
        amount_mm: amount(31.2),
        amount_low_mm: amount(24.6),
        amount_high_mm: amount(38.1),
        volume_m3: amount(3120.0),
        volume_low_m3: amount(2460.0),
        volume_high_m3: amount(3810.0),
        efficiency: real(0.85),
        rain_expected: None,
        basis: Some("model".into()),
        missing: None,
        note: None,
    }
}

#[test]
fn fields_are_ranked_by_the_days_from_today_until_they_need_water() {
    let names = ["a-wet", "b-unknown", "c-old", "d-later", "e-soon", "f-overdue", "g-rain"];
    let server =
        Server::of(names.iter().zip(0..).map(|(name, at)| field(name, at)).collect(), vec![]);
    let missing = Some("give its planting date".into());
    server.write([
        advice("a-wet", -1, None),
        IrrigationAdvice { time: None, basis: None, missing, ..advice("b-unknown", 0, None) },
        advice("c-old", -9, Some(2)),
        IrrigationAdvice { amount_mm: Some(real(0.0)), ..advice("g-rain", 0, Some(1)) },
        advice("d-later", 0, Some(5)),
        advice("e-soon", -2, Some(4)),
        advice("f-overdue", -2, Some(-1)),
    ]);
    let words = server.get("/").says("f-overdue Watch Needs water now").words();
    let (_, ranking) = words.split_once("Next to irrigate").unwrap();
    let places = [
        "f-overdue Needs water now",
        "e-soon Needs water in 4 days Mon 25 May (Sun 24 May to Wed 27 May) 31 mm (24–39) 3100 m³ (2400–3900)",
        "d-later Needs water in 5 days",
        "c-old No advice: its weather and readings are 9 days old Weather alone",
        "g-rain Needs no water if the forecast rain comes",
        "a-wet Not expected to need water for 13 days",
        "b-unknown No advice yet give its planting date",
    ];
    assert!(places.map(|place| ranking.find(place).expect(ranking)).is_sorted(), "{ranking}");
    for name in ["b-unknown", "c-old"] {
        assert!(!server.get(&format!("/field?id={name}")).words().contains("Apply"));
    }
}

#[test]
fn a_root_zone_is_drawn_against_its_lines_with_what_came_and_what_is_forecast() {
    let server = Server::of(vec![field("a", 0)], vec![]);
    let balance = |subject: &str, at: i64, water: f64, rain: f64, irrigation: f64| WaterBalance {
        subject: subject.into(),
        field_id: "a".into(),
        node_id: subject.strip_prefix("node ").map(Into::into),
        time: day(at),
        forecast: at > 0,
        water: real(water),
        low: real(water - 5.0),
        high: real(water + 5.0),
        field_capacity: real(150.0),
        refill: real(110.0),
        wilting_point: real(70.0),
        depletion: real(150.0 - water),
        root_depth_cm: real(50.0),
        rain: Some(real(rain)),
        irrigation: real(irrigation),
        unlogged: real(0.0),
        et0: real(4.0),
        et: real(4.0),
        drainage: real(0.0),
        kcb: real(1.0),
        stress: real(0.0),
        basis: "model".into(),
    };
    server.write([
        balance("field a", -1, 140.0, 0.0, 25.0),
        balance("field a", 0, 139.0, 3.0, 0.0),
        balance("field a", 1, 142.0, 7.0, 0.0),
        balance("node n", 0, 90.0, 3.0, 0.0),
    ]);
    server.write([advice("a", 0, Some(9))]);
    let page = server.get("/field?id=a");
    page.says("Needs water in 9 days")
        .says("Weather alone, with no current probe, up to Thu 21 May");
    let [stored, added] = &page.specs("history-chart")[..] else { panic!("{}", page.words()) };
    let values =
        |chart, style| Vec::from_iter(trace(chart, style).iter().filter_map(|point| point[0]));
    assert_eq!(trace(stored, "forecast")[1], [142.0, 137.0, 147.0].map(Some));
    assert_eq!(values(stored, "line"), [140.0, 139.0]);
    assert_eq!([values(stored, "capacity"), values(stored, "refill")], [[150.0; 3], [110.0; 3]]);
    assert_eq!(
        ["rain", "rain-ahead", "irrigation"].map(|style| values(added, style)),
        [[3.0], [7.0], [25.0]]
    );
}

#[test]
fn a_tensiometer_is_watched_and_drawn_with_no_moisture_beside_it() {
    let server = Server::of(vec![field("a", 0)], vec![installation("t", 10.005, 60.005)]);
    let sensed = |property: &str, unit: &str, value| Latest {
        property: property.into(),
        unit: unit.into(),
        low: None,
        high: None,
        ..latest("t", "a", NOW, value)
    };
    let mean = Latest { node_id: None, ..sensed("tension", "kPa", 71.0) };
    server.write([sensed("tension", "kPa", 71.0), sensed("soil_temperature", "°C", 14.0), mean]);
    let read = |hours, tension, flags: &str| Reading {
        moisture: None,
        trusted: false,
        flags: flags.into(),
        tension: Some(real(tension)),
        soil_temperature: Some(real(14.0)),
        ..reading("t", "a", hours_ago(hours), 0.0)
    };
    server.write([read(0.0, 71.0, ""), read(30.0, 900.0, "frozen")]);
    let rule = |property: &str, threshold| LimitRow {
        rule: property.into(),
        property: property.into(),
        direction: "above".into(),
        threshold: Some(real(threshold)),
        ..limit("t", "a")
    };
    server.write([rule("soil_temperature", 30.0)]);
    server.get("/").says("No rule watches its water tension");
    server.write([rule("tension", 60.0)]);
    server.get("/").says("Water tension above 60 kPa at 20 cm, not yet an alert");

    let (node, field) = (server.get("/node?id=t"), server.get("/field?id=a"));
    node.says("Water tension at 20 cm 71.0 kPa").says("14.0 °C Trusted").says("Flagged: frozen");
    field.says("71.0 kPa Mean of its nodes").says("This field has no lab result");
    for page in [&node, &field] {
        let chart = &page.specs("history-chart")[0];
        assert_eq!(trace(chart, "line"), [[Some(71.0), None, None]]);
        assert_eq!(
            chart["limits"],
            json!([{"value": 60.0, "label": "tension: above 60\u{a0}kPa"}])
        );
    }
    assert_eq!(trace(&node.specs("history-chart")[0], "doubtful")[0][0], Some(900.0));
    let warmth = &server.get("/field?id=a&reading=soil_temperature").specs("history-chart")[0];
    assert_eq!((&warmth["unit"], &warmth["limits"][0]["value"]), (&json!("°C"), &json!(30.0)));
}
