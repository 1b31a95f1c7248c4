//! Tension, bulk EC and soil temperature, with or without a moisture.

use soilflow_records::real;
use soilflow_watch::Reading;

use crate::support::{Node, probe};

const SALTY: &str = "name = 'salty'\nproperty = 'bulk_ec'\nabove = 2\nclear_at = 1.5\nfor = '2h'";
const SILENT: &str = "name = 'silent'\nsilent_for = '6h'";

fn bare(hour: u8) -> Reading<'static> {
    Reading { moisture: None, ..probe(hour.into(), 10.0, 0.0) }
}

fn newest(node: &Node) -> Vec<(&str, f64)> {
    node.watch.latest().map(|(_, value)| (&*value.property, value.value.0)).collect()
}

fn failures(node: &Node) -> Vec<String> {
    node.watch.failures(&node.context()).into_iter().map(|(fault, _)| fault.problem).collect()
}

#[test]
fn a_probe_without_moisture_fires_and_clears_and_has_not_failed() {
    let mut node = Node::new(&[SALTY, SILENT]);
    for (hour, ec) in (0..).zip([1.0, 2.5, 2.5, 2.5, 1.8, 900.0, 1.4, 1.4, 1.4]) {
        let verdict = node.observe(Reading { bulk_ec: Some(real(ec)), ..bare(hour) }).unwrap();
        assert_eq!(verdict.flags.text(), if ec > 50.0 { "bad_ec" } else { "" });
    }
    assert_eq!(node.episodes(), [(1.0, 3.0, Some(6.0))]);
    assert_eq!((newest(&node), failures(&node)), (vec![("bulk_ec", 1.4)], vec![]));
}

#[test]
fn in_frost_only_the_temperature_counts() {
    let mut node = Node::new(&["name = 'frost'\nproperty = 'soil_temperature'\nbelow = 0"]);
    for (hour, [celsius, ec, kpa]) in (0..).zip([[4.0, 1.0, 30.0], [-2.0, 0.1, 900.0]]) {
        let [temperature_c, bulk_ec, tension_kpa] = [celsius, ec, kpa].map(|x| Some(real(x)));
        node.observe(Reading { temperature_c, bulk_ec, tension_kpa, ..bare(hour) });
    }
    assert_eq!(newest(&node), [("bulk_ec", 1.0), ("soil_temperature", -2.0), ("tension", 30.0)]);
    assert_eq!(node.episodes(), [(1.0, 1.0, None)]);
}

#[test]
fn temperatures_do_not_hide_that_the_moisture_has_stopped() {
    let mut node = Node::new(&[SILENT]);
    let temperature_c = Some(real(15.0));
    node.observe(Reading { temperature_c, ..probe(0.0, 10.0, 0.3) });
    (1..10).for_each(|hour| drop(node.observe(Reading { temperature_c, ..bare(hour) })));
    node.observe(probe(10.0, 10.0, 0.3));
    assert_eq!(node.episodes(), [(0.0, 6.0, Some(10.0))]);
}

#[test]
fn one_property_can_fail_beside_a_good_moisture() {
    for (rule, ec, cause) in [
        (SILENT, Some(real(-1.0)), Some("bulk_ec is outside 0 to 50")),
        (SALTY, None, Some("no trusted bulk_ec")),
        (SILENT, None, None),
    ] {
        let mut node = Node::new(&[rule]);
        node.observe(Reading { bulk_ec: Some(real(1.0)), ..probe(0.0, 10.0, 0.3) });
        for hour in 1..40 {
            let reading = Reading { bulk_ec: ec, ..probe(hour.into(), 10.0, 0.3) };
            assert!(node.observe(reading).unwrap().trusted);
        }
        let found = failures(&node);
        assert_eq!(found.len(), cause.iter().len(), "{found:?}");
        assert!(found.iter().zip(cause).all(|(problem, cause)| problem.contains(cause)));
        node.observe(Reading { bulk_ec: Some(real(1.0)), ..probe(40.0, 10.0, 0.3) });
        assert!(failures(&node).is_empty());
    }
}
