//! What the pages say.

use soilflow_dashboard::page_of;
use soilflow_records::{Installation, real};
use soilflow_tables::{
    Acknowledgement, Alert, FieldChange, FieldEstimate, Forecast, Latest, LimitRow, Model,
    NodeEstimate, Notification, Reject,
};

use crate::charts::trace;
use crate::rows::{NOW, alert, field, hours_ago, installation, latest, limit, reading};
use crate::server::Server;

/// Fields of these names, in each of which a node `in-NAME` is listed.
fn farm(names: &[&str]) -> Server {
    let fields = names.iter().enumerate().map(|(index, name)| field(name, index));
    let node =
        |(index, name)| installation(&format!("in-{name}"), 10.005 + index as f64 * 0.011, 60.005);
    Server::of(fields.collect(), names.iter().enumerate().map(node).collect())
}

#[test]
fn an_empty_farm_has_every_page_and_none_says_that_all_is_well() {
    let server = farm(&[]);
    for path in ["/", "/alerts", "/nodes", "/models", "/inputs", "/sql"] {
        assert_eq!(server.get(path).status, 200, "{path}");
    }
    server.get("/").says("No fields or nodes yet");
    server.get("/alerts").says("none can fire");
    assert_eq!([server.get("/node?id=a").status, server.get("/field").status], [404, 404]);
}

#[test]
fn fields_come_in_order_of_urgency_with_their_reasons() {
    let names = ["well", "bare", "free", "old", "drying", "held", "dry", "parched"];
    let server = farm(&names);
    let state = [
        ("well", 0.0, 0.3),
        ("free", 0.0, 0.3),
        ("old", 72.0, 0.3),
        ("drying", 4.0, 0.2),
        ("held", 0.0, 0.17),
        ("dry", 0.0, 0.14),
        ("parched", 72.0, 0.1),
    ];
    server.write(
        state.map(|(name, age, value)| latest(&format!("in-{name}"), name, hours_ago(age), value)),
    );
    server.write(
        names.iter().filter(|name| **name != "free").map(|name| limit(&format!("in-{name}"), name)),
    );
    let critical = Alert { severity: "critical".into(), ..alert("in-parched", "parched", 0.1) };
    server.write([alert("in-dry", "dry", 0.14), critical]);
    server.write([Forecast {
        rule: "dry".into(),
        node_id: Some("in-drying".into()),
        depth_cm: Some(real(20.0)),
        field_id: Some("drying".into()),
        time: hours_ago(4.0),
        moisture: real(0.2),
        threshold: real(0.18),
        hours: real(24.0),
        hours_low: real(14.0),
        hours_high: real(44.0),
    }]);

    let page = server.get("/");
    let words = page.says("3 of 8 fields need attention").words();
    let places = [
        "parched Critical Moisture below 18% at 20 cm",
        "dry Warning Moisture below 18% at 20 cm",
        "old Stale No trusted reading for 3 days",
        "drying Watch Dries to 18% at 20 cm in about 20 h (10 h to 40 h)",
        "held Watch Moisture below 18% at 20 cm, not yet an alert",
        "bare No readings",
        "free No limit set",
        "well Within limits",
    ];
    assert!(places.map(|place| page.says(place).words().find(place)).is_sorted(), "{words}");
}

#[test]
fn all_is_well_only_on_fresh_readings_under_a_rule() {
    let server = farm(&["a", "b"]);
    server.get("/").says("All 2 fields are not being watched");
    server.write([latest("in-a", "a", NOW, 0.3), latest("in-b", "b", hours_ago(3.0), 0.3)]);
    server.write([limit("in-a", "a")]);
    server.get("/").says("1 of 2 fields is not being watched");
    server.write([limit("in-b", "b")]);
    server.get("/").says("All 2 fields are within limits");

    let silent = LimitRow {
        property: "silent".into(),
        depth_cm: None,
        threshold: Some(real(2.0)),
        ..limit("in-b", "b")
    };
    server.write([silent]);
    server.get("/").says("1 of 2 fields needs attention");
    server.write([Alert { field_id: None, ..alert("stray", "", 0.1) }]);
    server.get("/").says("2 of 3 places need attention");
}

#[test]
fn what_a_node_read_before_it_was_moved_or_removed_is_not_shown_as_current() {
    let moved = Some(hours_ago(1.0));
    let stays = vec![
        Installation { until: moved, ..installation("moved", 10.005, 60.005) },
        Installation { since: moved, ..installation("moved", 10.016, 60.005) },
        Installation { until: moved, ..installation("gone", 10.005, 60.005) },
    ];
    let server = Server::of(vec![field("a", 0), field("b", 1)], stays);
    server.write(["moved", "gone"].map(|node| latest(node, "a", hours_ago(2.0), 0.3)));
    let page = server.get("/");
    page.says("a No readings No node lies in this field")
        .says("b No readings No trusted reading yet");
    assert!(!page.words().contains("30%"));
    server.get("/nodes").says("gone Removed");
}

#[test]
fn numbers_have_the_digits_that_their_intervals_support() {
    let cases = [
        ("pb", "mg/kg", [Some(181.4), Some(131.2), Some(248.9)], "180 mg/kg (130–250)"),
        ("ph", "pH", [Some(6.9664), Some(6.8569), Some(7.0761)], "6.97 (6.85–7.08)"),
        ("k", "mg/kg", [Some(221.4916), None, None], "221 mg/kg"),
        ("cd", "mg/kg", [None, Some(0.0), Some(0.5)], "< 0.5 mg/kg"),
        ("share_fertile", "1", [Some(0.3412), Some(0.29), Some(0.3901)], "34% (29–40)"),
    ];
    let server = farm(&["a"]);
    server.write(cases.map(|(property, unit, numbers, _)| {
        let [value, low, high] = numbers.map(|number| number.map(real));
        let (property, unit) = (property.into(), unit.into());
        Latest { node_id: None, property, unit, value, low, high, ..latest("", "a", NOW, 0.0) }
    }));
    let page = server.get("/field?id=a");
    for (.., shown) in cases {
        page.says(shown);
    }
    // Rounded as its interval allows, this would read as 18%, which is not below 18%.
    server.write([alert("in-a", "a", 0.1796)]);
    server.get("/alerts").says("Read 17.96% (12–23) when it fired");
}

#[test]
fn a_soil_value_says_where_it_comes_from_and_how_it_has_changed() {
    let server = farm(&["a"]);
    let (depth_from_cm, depth_cm) = (Some(real(0.0)), Some(real(30.0)));
    server.write([Latest {
        node_id: None,
        property: "ph".into(),
        unit: "pH".into(),
        value: Some(real(5.8)),
        low: None,
        high: None,
        basis: "measured".into(),
        method: Some("cacl2".into()),
        depth_from_cm,
        depth_cm,
        samples: Some(11),
        ..latest("", "a", NOW, 0.0)
    }]);
    server.write([FieldChange {
        field_id: "a".into(),
        property: "ph".into(),
        method: Some("cacl2".into()),
        depth_from_cm,
        depth_cm,
        earlier_time: hours_ago(9000.0),
        time: NOW,
        change: real(-0.6),
        low: Some(real(-0.7)),
        high: Some(real(-0.5)),
        unit: "pH".into(),
        basis: "measured".into(),
        earlier_samples: 20,
        samples: 11,
    }]);
    let page = server.get("/field?id=a");
    page.says("Lab, 11 samples").says("20 and 11 samples");
    page.says("pH · 0–30 cm · cacl2 -0.60 (-0.70 to -0.50) a fall");
}

#[test]
fn any_name_has_a_page_and_stays_text_on_all_of_them() {
    let names = [
        "<script>alert(1)</script>",
        "\"><img src=x>",
        "..",
        "a/b",
        "a&id=b#c+%",
        "x' OR '1'='1",
        "Süd 畑",
    ];
    let server = farm(&names);
    server.write(names.map(|name| latest(name, name, NOW, 0.1)));
    server.write(names.map(|name| reading(name, name, NOW, 0.1)));
    server.write(names.map(|name| LimitRow { rule: name.into(), ..limit(name, name) }));
    server.write(names.map(|name| Alert { rule: name.into(), ..alert(name, name, 0.1) }));
    server.write(names.map(|name| Reject {
        source: name.into(),
        position: name.into(),
        reason: name.into(),
        received_at: NOW,
    }));
    server.write(names.map(|name| Model::new("soil", name, name, 0).waiting(name.into())));

    let mut pages =
        Vec::from(["/", "/alerts", "/nodes", "/models", "/inputs"].map(|path| server.get(path)));
    pages.push(server.send("POST", "/preview", &[], "SELECT node_id AS \"<script>\" FROM latest"));
    for name in names {
        for path in [page_of(Some(name), Some("other")), page_of(None, Some(name))] {
            let page = server.get(&path);
            page.says(&format!("{name} Warning"));
            assert_eq!(
                page.specs("history-chart")[0]["traces"][0]["points"].as_array().unwrap().len(),
                1
            );
            pages.push(page);
        }
    }
    for page in pages {
        assert!(
            page.status == 200
                && !page.text().contains("<script>")
                && !page.text().contains("<img src=x")
        );
    }
    assert_eq!(server.get(&page_of(None, None)).status, 200);
}

#[test]
fn an_acknowledged_alert_stays_open_and_a_notice_shows_its_last_state() {
    let server = farm(&["a"]);
    let open = alert("in-a", "a", 0.1);
    let event = |event: &str, destination: Option<&str>| Notification {
        time: NOW,
        event: event.into(),
        notice_id: destination.map(|_| "n1".into()),
        status: Some("firing".into()),
        destination: destination.map(String::from),
        alert_id: open.alert_id.clone(),
        rule: "dry".into(),
        subject: "in-a".into(),
        detail: Some("connection refused".into()),
        depth_cm: open.depth_cm,
        depth_from_cm: None,
    };
    server.write([open.clone()]);
    assert!(
        server.get("/alerts").text().contains(&format!("data-acknowledge=\"{}\"", open.alert_id))
    );
    server.write([Acknowledgement {
        alert_id: open.alert_id.clone(),
        rule: "dry".into(),
        subject: "in-a".into(),
        acknowledged_at: NOW,
        acknowledged_by: Some("<b>Ana".into()),
    }]);
    let events = [
        ("acknowledged", None),
        ("queued", Some("mail")),
        ("failing", Some("mail")),
        ("queued", Some("chat")),
        ("delivered", Some("chat")),
    ];
    server.write(events.map(|(name, destination)| event(name, destination)));
    let page = server.get("/alerts");
    page.says("1 open alert").says("Acknowledged by <b>Ana").says("Delivered chat");
    page.says("Failing mail dry at in-a, 20 cm: firing connection refused");
    assert!(!page.text().contains("data-acknowledge") && !page.words().contains("Queued"));
}

#[test]
fn an_estimate_that_is_not_validated_is_set_apart() {
    let server = farm(&["a"]);
    server.write([NodeEstimate {
        node_id: "in-a".into(),
        time: NOW,
        property: "k".into(),
        value: Some(real(3123.0)),
        low: Some(real(0.0)),
        high: Some(real(7838.0)),
        unit: "mg/kg".into(),
        validated: false,
        model_id: "m".into(),
    }]);
    let words = server.get("/node?id=in-a").words();
    let (before, after) = words.split_once("Not validated, so not to be acted on").unwrap();
    assert!(
        !before.contains("Potassium") && after.contains("Potassium 3000 mg/kg (0–8000)"),
        "{words}"
    );

    let (mae, baseline_mae, coverage) = (Some(real(0.0259)), Some(real(0.0645)), Some(real(0.909)));
    server.write([Model {
        mae,
        baseline_mae,
        coverage,
        validated: true,
        ..Model::new("node", "lab", "moisture", 55)
    }]);
    server
        .get("/models")
        .says("Typically off by 2.6 points")
        .says("55 held-out samples, of which 91%");
}

#[test]
fn long_lists_come_in_pages() {
    let server = farm(&[]);
    server.write((0..120).map(|index| latest(&format!("n{index:03}"), "a", NOW, 0.3)));
    server.get("/nodes?page=2").says("51–100 of 120").says("n099");
    server.get("/nodes?page=18446744073709551615").says("101–120 of 120");
    assert_eq!(server.get("/nodes?find=N11").text().matches("node?id=").count(), 10);

    server.write((1..=45).map(|line| Reject {
        source: "inbox/a.csv".into(),
        position: format!("line {line}"),
        reason: "no time".into(),
        received_at: NOW,
    }));
    server.get("/inputs").says("45 rejected inputs").says("no time");
    server.get("/inputs?source=inbox%2Fa.csv&page=3").says("41–45 of 45").says("line 41");

    let resolved = |hours: u32| Alert {
        resolved_at: Some(hours_ago(f64::from(hours) / 60.0)),
        ..alert(&format!("n{hours:03}"), "a", 0.1)
    };
    server.write((1..=30).map(resolved));
    server.get("/alerts?past=2").says("No open alerts").says("21–30 of 30").says("n021");
}

#[test]
fn each_figure_for_lead_says_what_it_is() {
    let server = farm(&["a"]);
    let [value, low, high] = [67.0, 48.0, 87.0].map(|number| Some(real(number)));
    let scene = FieldEstimate {
        field_id: "a".into(),
        time: Some(NOW),
        property: "pb".into(),
        value,
        low,
        high,
        unit: "mg/kg".into(),
        validated: true,
        model_id: "soil".into(),
        scene_id: Some("s".into()),
        method: Some("lab".into()),
        depth_from_cm: None,
        depth_cm: Some(real(20.0)),
        mapped_share: None,
        threshold: None,
        area_over_limit_ha: None,
        area_over_limit_low_ha: None,
        area_over_limit_high_ha: None,
        samples: Some(60),
    };
    let (property, unit, samples) = ("pb".into(), "mg/kg".into(), scene.samples);
    let newest = latest("", "a", NOW, 0.0);
    server.write([Latest { node_id: None, property, unit, value, low, high, samples, ..newest }]);
    let [value, low, high, area] = [100.0, 50.0, 190.0, 2.2].map(|number| Some(real(number)));
    let map = FieldEstimate { time: Some(hours_ago(900.0)), value, low, high, ..scene.clone() };
    server.write([
        scene,
        FieldEstimate { mapped_share: Some(real(1.0)), area_over_limit_ha: area, ..map },
    ]);
    server.write([Alert {
        node_id: None,
        property: "pb".into(),
        direction: "above".into(),
        threshold: real(120.0),
        area_ha: area,
        low: Some(real(110.0)),
        high: Some(real(270.0)),
        ..alert("a", "a", 180.0)
    }]);
    let page = server.get("/field?id=a");
    page.says("The map’s worst spot is estimated at 180 mg/kg (110–270)");
    page.says("67 mg/kg (48–87) the map’s mean is 100 mg/kg (50–190)");
    page.says("past it on the map Scene, by a model of 60 samples");
    let chart = &page.specs("history-chart")[0];
    assert_eq!(
        ["dots", "mapped"].map(|style| trace(chart, style)[0][0]),
        [Some(67.0), Some(100.0)]
    );
}
