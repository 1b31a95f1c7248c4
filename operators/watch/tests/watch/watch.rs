//! Scenarios for the checks, and for the rules on depths and on silence.

use soilflow_records::{Digest, real};
use soilflow_watch::{Observed, Reading};

use crate::support::{DRY, Node, at, estimated, hours, probe};

const SILENT: &str = "name = 'quiet'\nsilent_for = '6h'";
const STUCK: &str = "name = 'stuck'\nstuck_for = '3h'";

fn episodes(rule: &str, hourly: &[f64]) -> Vec<(f64, f64, Option<f64>)> {
    let mut node = Node::new(&[rule]);
    node.hourly(hourly);
    node.episodes()
}

#[test]
fn hysteresis_makes_one_episode_of_a_value_that_hovers() {
    let hovering = [0.19, 0.21, 0.19, 0.21, 0.24];
    assert_eq!(episodes(&format!("{DRY}clear_at = 0.23"), &hovering), [(0.0, 0.0, Some(4.0))]);
    assert_eq!(episodes(DRY, &hovering), [(0.0, 0.0, Some(1.0)), (2.0, 2.0, Some(3.0))]);
}

#[test]
fn a_dip_shorter_than_the_hold_raises_nothing() {
    let rule = format!("{DRY}clear_at = 0.23\nfor = '2h'");
    assert_eq!(episodes(&rule, &[0.19, 0.19, 0.21, 0.19, 0.19, 0.19]), [(3.0, 5.0, None)]);
}

#[test]
fn implausible_values_neither_fire_nor_clear() {
    assert_eq!(episodes(DRY, &[0.3, 0.0, -0.02, 0.3, 0.1, 0.9, 0.1]), [(4.0, 4.0, None)]);
}

#[test]
fn frost_outlasts_the_reading_that_reported_it_by_a_day() {
    let mut node = Node::new(&[DRY]);
    let mut flags = |hour, celsius: Option<f64>| {
        let reading = Reading { temperature_c: celsius.map(real), ..probe(hour, 10.0, 0.05) };
        node.observe(reading).unwrap().flags.text().into_owned()
    };
    assert_eq!(flags(0.0, Some(-2.0)), "frozen");
    assert_eq!(flags(1.0, Some(85.0)), "frozen,bad_temperature");
    assert_eq!(flags(24.0, None), "frozen");
    assert_eq!(flags(25.0, None), "");
}

#[test]
fn the_newest_values_are_in_order_and_follow_their_method_and_field() {
    let mut node = Node::new(&["name = 'low'\nproperty = 'k'\nbelow = 50"]);
    for (hour, field, method, value) in
        [(0.0, "North", "lab blend", 80.0), (1.0, "East", "Olsen", 40.0)]
    {
        let other = |property| Observed {
            property,
            value: real(value),
            interval: None,
            method: Some(method),
        };
        let others = &["p", "mg", "k"].map(other);
        node.observe(Reading { field_id: Some(field), others, ..probe(hour, 10.0, 0.3) });
        let latest: Vec<_> = node.watch.latest().collect();
        let names: Vec<_> = latest.iter().map(|(_, kept)| &*kept.property).collect();
        assert_eq!(names, ["k", "mg", "moisture", "p"]);
        let (site, kept) = latest[1];
        assert_eq!((site.field_id.as_deref(), kept.method.as_deref()), (Some(field), Some(method)));
        assert_eq!((kept.time, kept.value.0), (at(hour), value));
    }
    assert_eq!(node.episodes(), [(1.0, 1.0, None)]);
}

#[test]
fn moving_a_node_ends_the_alert_about_its_old_place() {
    let mut node = Node::new(&[DRY]);
    node.hourly(&[0.1]);
    node.observe(Reading { installation: Digest::of_bytes(b"elsewhere"), ..probe(1.0, 10.0, 0.1) });
    assert_eq!(node.episodes(), [(0.0, 0.0, Some(1.0)), (1.0, 1.0, None)]);
}

#[test]
fn every_kind_of_rule_keeps_to_its_scope_and_carries_its_severity() {
    let roots = format!("{}crop = 'potato'\ntexture = 'loam'", crate::support::ROOTS);
    for (id, scope, applies) in [
        ("N1", "fields = 'NORTH'", true),
        ("N1", "fields = 'south'", false),
        ("N1", "fields = 'south'\nnodes = ['n1', 'n2']", true),
        ("N1", "nodes = 'n2'", false),
        ("Ö1", "nodes = 'ö1'", true),
        ("Ö1", "nodes = 'o1'", false),
    ] {
        let rules =
            [DRY, STUCK, SILENT, &roots].map(|r| format!("{r}\n{scope}\nseverity = 'info'"));
        let mut node = Node::new(&rules);
        node.id = id.into();
        node.hourly(&[0.1; 5]);
        let alerts = [node.open(), node.silences()].concat();
        let expected = if applies { 4 } else { 0 };
        assert_eq!((alerts.len(), node.limits().len()), (expected, expected), "{scope}");
        assert!(alerts.iter().all(|alert| &*alert.severity == "info"));
    }
    let mut node = Node::new(&[format!("{DRY}depth_cm = 30")]);
    for depth_cm in [10.0, 30.0] {
        node.observe(probe(0.0, depth_cm, 0.1));
    }
    assert_eq!(node.open().iter().map(|a| a.depth_cm).collect::<Vec<_>>(), [Some(real(30.0))]);
}

#[test]
fn an_alert_on_an_estimate_has_its_interval_and_keeps_its_id_when_resolved() {
    let mut node = Node::new(&[DRY]);
    node.observe(estimated(probe(0.0, 10.0, 0.15)));
    let open = node.open().remove(0);
    assert_eq!((open.low, open.high), (Some(real(0.15 - 0.03)), Some(real(0.15 + 0.03))));
    assert_eq!((&*open.basis, open.alert_id.len()), ("estimated", 12));
    node.observe(probe(1.0, 10.0, 0.3));
    assert_eq!(node.resolved[0].alert_id, open.alert_id);
}

#[test]
fn a_gap_is_a_silence_that_leaves_other_alerts_open() {
    let mut node = Node::new(&[DRY, SILENT]);
    for (hour, moisture) in
        [(0.0, 0.1), (6.0, 0.1), (9.0, 0.9), (11.0, 0.1), (16.0, 0.1), (30.0, 0.1)]
    {
        node.observe(probe(hour, 10.0, moisture));
    }
    assert_eq!(node.episodes(), [(16.0, 22.0, Some(30.0)), (0.0, 0.0, None)]);
    let gap = &node.resolved[0];
    assert_eq!((&*gap.property, gap.depth_cm), ("silent", None));
    assert_eq!((gap.value.0, gap.threshold.0), (14.0, 6.0));

    let coming = node.silences().remove(0);
    assert_eq!(hours(&coming), (30.0, 36.0, None));
    node.observe(probe(40.0, 30.0, 0.3));
    assert_eq!(node.resolved[1].alert_id, coming.alert_id);
}

#[test]
fn a_node_that_was_taken_out_is_not_silent() {
    for (until, is_retired, count) in
        [(Some(5.0), false, 0), (Some(7.0), false, 1), (None, true, 0)]
    {
        let mut node = Node::new(&[SILENT]);
        node.observe(Reading { until: until.map(at), is_retired, ..probe(0.0, 10.0, 0.3) });
        assert_eq!(node.silences().len(), count);
        node.observe(Reading {
            installation: Digest::of_bytes(b"next year"),
            ..probe(9e3, 10.0, 0.3)
        });
        assert_eq!(node.resolved.len(), count);
    }
}

#[test]
fn a_value_that_never_changes_is_stuck_unless_the_soil_is_frozen() {
    let values = [0.3, 0.3, 0.3, 0.301, 0.301, 0.301, 0.301, 0.301, 0.3];
    assert_eq!(episodes(STUCK, &values), [(3.0, 6.0, Some(8.0))]);

    let mut node = Node::new(&[STUCK]);
    node.hourly(&[0.0; 9]);
    assert_eq!((&*node.open()[0].property, node.open()[0].value.0), ("stuck", 3.0));

    let mut node = Node::new(&[STUCK]);
    node.observe(Reading { temperature_c: Some(real(-3.0)), ..probe(-1.0, 10.0, 0.1) });
    node.hourly(&[0.1; 9]);
    assert_eq!(node.episodes(), []);
}

#[test]
fn a_repeated_uplink_is_one_reading_at_each_depth() {
    let mut node = Node::new(&[DRY]);
    let mut is_new = |hour, depth_cm, frame: &str| {
        let frame = Some(Digest::of_bytes(frame.as_bytes()));
        node.observe(Reading { frame, ..probe(hour, depth_cm, 0.3) }).is_some()
    };
    assert!(is_new(23.9, 10.0, "a") && is_new(23.9, 30.0, "a") && is_new(24.0, 10.0, "b"));
    assert!(!is_new(24.1, 10.0, "a") && !is_new(24.1, 30.0, "a"));
    assert!(is_new(300.0, 10.0, "a"));
}

#[test]
fn steps_spikes_and_plateaus_are_flagged_and_still_count() {
    let flags = |values: &[f64]| Node::new(&[DRY]).hourly(values);
    assert_eq!(flags(&[0.28, 0.28, 0.23, 0.28, 0.28]), ["", "", "drop", "after_spike", ""]);
    assert_eq!(flags(&[0.2, 0.2, 0.35, 0.33, 0.31]), ["", "", "jump", "", ""]);
    assert_eq!(flags(&[0.2; 40]), [""; 40]);

    let mut node = Node::new(&[DRY]);
    let found = node.hourly(&[&[0.3][..], &[0.1; 13]].concat());
    assert_eq!([&found[1], &found[12], &found[13]], ["drop", "", "plateau"]);
    assert_eq!(node.episodes(), [(1.0, 1.0, None)]);
    assert_eq!(node.watch.latest().map(|(_, value)| value.time).collect::<Vec<_>>(), [at(13.0)]);
}

#[test]
fn neither_an_estimate_nor_a_daily_value_is_tested_for_steps() {
    let mut node = Node::new(&[DRY]);
    let estimates = [(0.0, 0.3), (1.0, 0.1)].map(|(hour, v)| estimated(probe(hour, 10.0, v)));
    for reading in estimates.into_iter().chain([probe(24.0, 10.0, 0.3), probe(48.0, 10.0, 0.1)]) {
        assert_eq!(node.observe(reading).unwrap().flags.text().into_owned(), "");
    }
}
