//! The flags and episodes of real stations. These tests print the figures of docs/alerts.md.

use soilflow_records::real;
use soilflow_watch::{Flag, Flags};

use crate::stations::{Record, ismn, kings_creek};
use crate::support::Node;

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn kings_creek_has_its_dry_episodes() {
    let rule = "name = 'dry'\nproperty = 'moisture'\nbelow = 0.25\nclear_at = 0.27\nfor = '6h'";
    let mut node = Node::new(&[rule]);
    for record in kings_creek() {
        node.observe(record.reading());
    }
    let alerts = [node.open(), node.resolved].concat();
    let count = |cm| alerts.iter().filter(|alert| alert.depth_cm == Some(real(cm))).count();
    assert_eq!([5.0, 20.0, 40.0].map(count), [28, 6, 2]);
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn the_flags_find_what_the_ismn_flagged() {
    let mut rows: Vec<(String, Flags)> = Vec::new();
    for station in ismn() {
        let mut node = Node::new(&[""; 0]);
        let flags =
            |record: Record| (record.flags.clone(), node.observe(record.reading()).unwrap().flags);
        rows.extend(station.into_iter().map(flags));
    }
    println!("{} readings", rows.len());
    for (theirs, ours, lag, least_recall, most_others) in [
        (&["D06"][..], Flag::AfterSpike, 1, 1.0, 0.001),
        (&["D07"], Flag::Drop, 0, 1.0, 0.002),
        (&["D08"], Flag::Jump, 0, 0.9, 0.01),
        (&["D09", "D10"], Flag::Plateau, 0, 0.3, 0.03),
    ] {
        let pairs = rows.iter().zip(&rows[lag..]).map(|((flags, _), (_, found))| {
            (theirs.iter().any(|flag| flags.contains(flag)), found.has(ours))
        });
        let [both, missed, others] = [(true, true), (true, false), (false, true)]
            .map(|kind| pairs.clone().filter(|pair| *pair == kind).count() as f64);
        println!("{ours:?}: {both} of {} {theirs:?}, and {others} others", both + missed);
        assert!(
            both / (both + missed) >= least_recall && others / rows.len() as f64 <= most_others
        );
    }
}
