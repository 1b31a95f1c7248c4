//! What becomes of a node's alerts and values when it leaves its place.

use super::{Dashboard, deliver, farm, install, installed, run_at, statuses};
use crate::support::{DRY_RULE, Receiver, assert_has, hour};

const ENDINGS: &str = "SELECT field_id, resolved_at, resolution FROM alerts";
const MEAN: &str = "SELECT value FROM latest WHERE node_id IS NULL AND field_id = 'f00'";

#[test]
fn an_alert_stays_with_the_dry_field_when_its_probe_is_moved() {
    let farm = farm(DRY_RULE, 2, &[]);
    let others = installed("left", 0, None, None) + &installed("right", 1, None, None);
    install(&farm, &[others, installed("dry", 0, None, None), installed("dry", 1, Some(2), None)]);
    deliver(&farm, "a", [("dry", 0, 20, 0.1), ("left", 0, 20, 0.3), ("right", 0, 20, 0.3)]);
    let dashboard = Dashboard::at(&farm, 3);
    dashboard
        .get("")
        .says("f00 Warning Moisture below 20% at 20 cm · dry")
        .says("f01 Within limits");
    dashboard.get("field?id=f00").says("The node has been moved since");
    let words = dashboard.get("field?id=f01").says("dry No readings").words();
    assert!(!words.contains("Warning") && !words.contains("10.0%"), "{words}");
    dashboard.get("node?id=dry").says("Where it lay before Warning Moisture below 20%");
    assert_eq!(farm.lines(MEAN), ["0.3"]);
    drop(dashboard);

    // Its cable was cut in the move.
    deliver(&farm, "others", [("left", 30, 20, 0.3), ("right", 30, 20, 0.3)]);
    run_at(&farm, 30);
    assert_eq!(statuses(&farm), ["Warning", "Stale"]);

    deliver(&farm, "b", [("dry", 31, 20, 0.3)]);
    let dashboard = Dashboard::at(&farm, 31);
    assert_eq!(farm.lines(ENDINGS), [format!("f00,{},moved", hour(31))]);
    dashboard.get("alerts").says("Ended because the node was moved");
    let overview = dashboard.get("");
    overview.says(
        "f00 Watch Moisture at 20 cm was past the limit of the rule “dry” when the node was moved",
    );
    overview.says("Moved from field f00 on 1 May 2026").says("f01 Within limits");
    drop(dashboard);

    let week_later = 31 + 7 * 24;
    deliver(&farm, "c", ["left", "right", "dry"].map(|node| (node, week_later, 20, 0.3)));
    run_at(&farm, week_later);
    assert_eq!(statuses(&farm), ["Within limits"; 2]);
}

#[test]
fn an_until_ends_a_probes_alert_and_its_part_in_the_mean_and_says_so() {
    let receiver = Receiver::new();
    let farm = farm(&format!("{DRY_RULE}{}", receiver.settings("webhook")), 1, &[]);
    install(&farm, &[installed("dry", 0, None, Some(5)), installed("wet", 0, None, None)]);
    deliver(&farm, "a", [("dry", 3, 20, 0.1), ("wet", 3, 20, 0.3)]);
    run_at(&farm, 4);
    assert_eq!([statuses(&farm), farm.lines(MEAN)], [["Warning"], ["0.2"]]);

    deliver(&farm, "b", [("wet", 6, 20, 0.3)]);
    let dashboard = Dashboard::at(&farm, 6);
    let ended = [format!("f00,{},removed", hour(5))];
    assert_eq!(farm.lines(ENDINGS), ended);
    assert_eq!([statuses(&farm), farm.lines(MEAN)], [["Within limits"], ["0.3"]]);
    let field = dashboard.get("field?id=f00");
    field.says("Removed from field f00 on 1 May 2026").says("30.0% Mean of its nodes");
    assert_eq!(field.chart("Moisture").values("line"), [20.0, 30.0]);
    dashboard.get("node?id=dry").says("dry Removed").says("Ended because the node was removed");
    assert_eq!(receiver.heard(), ["firing dry dry", "resolved dry dry"]);
    assert_has(&receiver.alerts()[1].to_string(), "the node was removed");
    drop(dashboard);

    // It goes on reporting from the shed, and is put in again a month later.
    deliver(&farm, "c", [("dry", 30, 20, 0.02), ("wet", 30, 20, 0.3)]);
    farm.append("nodes.csv", &installed("dry", 0, Some(700), None));
    run_at(&farm, 30);
    assert_eq!(farm.lines(ENDINGS), ended);
    assert_eq!(receiver.heard().len(), 2);
}
