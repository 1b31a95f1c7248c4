//! Sensors that fail while their node goes on reporting.

use soilflow_records::real;
use soilflow_watch::Reading;

use crate::support::{DRY, Node, hour_of, hours, probe};

const SILENT: &str = "name = 'quiet'\nsilent_for = '6h'";

/// The hour from which each failure holds.
fn failures(node: &Node) -> Vec<f64> {
    node.watch.failures(&node.context()).into_iter().map(|(_, from)| hour_of(from)).collect()
}

#[test]
fn untrusted_values_are_silence_and_end_no_alert() {
    for bad in [0.0, 0.9, -0.1] {
        let mut node = Node::new(&[DRY, SILENT]);
        node.hourly(&[&[0.1, 0.1][..], &[bad; 10]].concat());
        assert_eq!(node.silences().iter().map(hours).collect::<Vec<_>>(), [(1.0, 7.0, None)]);
        assert_eq!((node.episodes(), failures(&node)), (vec![(0.0, 0.0, None)], vec![3.0]));

        node.observe(probe(12.0, 10.0, 0.1));
        assert_eq!(node.episodes(), [(1.0, 7.0, Some(12.0)), (0.0, 0.0, None)]);
        assert!(failures(&node).is_empty());
    }
}

#[test]
fn one_bad_value_is_no_failure_and_a_probe_that_never_worked_is() {
    let mut node = Node::new(&[SILENT]);
    node.hourly(&[0.3, 0.0]);
    assert!(failures(&node).is_empty());

    let mut node = Node::new(&[SILENT]);
    node.hourly(&[0.0; 9]);
    assert_eq!((hours(&node.silences()[0]), failures(&node)), ((0.0, 6.0, None), vec![1.0]));
}

#[test]
fn frost_is_no_failure_and_hides_none() {
    let at = |hour: u8, celsius, moisture| Reading {
        temperature_c: Some(real(celsius)),
        ..probe(hour.into(), 10.0, moisture)
    };
    let mut frozen = Node::new(&[SILENT]);
    frozen.observe(at(0, 1.0, 0.0));
    (1..30).for_each(|hour| drop(frozen.observe(at(hour, -3.0, 0.0))));
    assert_eq!((hours(&frozen.silences()[0]).0, failures(&frozen)), (29.0, vec![]));

    let mut in_the_open = Node::new(&[SILENT]);
    (0..30).for_each(|hour| drop(in_the_open.observe(at(hour, 10.0 - f64::from(hour), 0.0))));
    assert_eq!((hours(&in_the_open.silences()[0]).0, failures(&in_the_open)), (0.0, vec![1.0]));
}

#[test]
fn a_depth_that_reads_zero_or_nothing_is_silent_beside_a_live_one() {
    for (dead, fails_at) in [(Some(0.0), 3.0), (None, 38.0)] {
        let mut node = Node::new(&[SILENT]);
        for hour in (0..40).map(f64::from) {
            node.observe(probe(hour, 10.0, 0.3));
            if let Some(deep) = if hour < 2.0 { Some(0.3) } else { dead } {
                node.observe(probe(hour, 30.0, deep));
            }
        }
        let silent = node.silences().pop().unwrap();
        assert_eq!((silent.depth_cm, hours(&silent)), (Some(real(30.0)), (1.0, 8.0, None)));
        assert_eq!(failures(&node), [fails_at]);

        node.observe(probe(40.0, 30.0, 0.3));
        assert_eq!((node.episodes(), failures(&node)), (vec![(1.0, 8.0, Some(40.0))], vec![]));
        assert_eq!(node.resolved[0].alert_id, silent.alert_id);
    }
}

#[test]
fn a_gap_of_the_whole_node_is_one_episode_though_its_depths_report_in_turn() {
    let mut node = Node::new(&[SILENT]);
    for hour in [0.0, 1.0, 50.0, 51.0] {
        node.observe(probe(hour, 10.0, 0.3));
        node.observe(probe(hour + 0.25, 30.0, 0.3));
    }
    assert_eq!(node.episodes(), [(1.25, 7.25, Some(50.0))]);
}
