//! Late feeds and lasting problems.

use super::{deliver, farm, run_at};
use crate::support::{DRY_RULE, Receiver, assert_has, hour};

#[test]
fn a_daily_export_that_is_always_late_pages_and_is_silent_only_once_it_stops() {
    let receiver = Receiver::new();
    let silent = "[[alerts]]\nname = 'silent'\nsilent_for = '36h'\n[notify]\nrepeat = '0s'\n";
    let farm = farm(&format!("{DRY_RULE}{silent}{}", receiver.settings("webhook")));
    // Each export comes 20 hours after its last row.
    let export = |day: i64, moisture| {
        deliver(
            &farm,
            &format!("day-{day}"),
            &[("a", day * 24 - 12, 0.3), ("a", day * 24, moisture)],
        );
        run_at(&farm, day * 24 + 20);
    };
    export(1, 0.3);
    export(2, 0.1);
    assert_eq!(receiver.heard(), ["firing dry a"]);
    run_at(&farm, 48 + 43);
    export(3, 0.3);
    assert_eq!(receiver.heard()[1..], ["resolved dry a"]);
    run_at(&farm, 72 + 20 + 36);
    assert_eq!(receiver.heard()[2..], ["firing silent a"]);
}

#[test]
fn history_that_comes_in_parts_pages_nobody() {
    let receiver = Receiver::new();
    let farm = farm(&format!("{DRY_RULE}{}", receiver.settings("webhook")));
    deliver(&farm, "spring", &[("a", 0, 0.3), ("recent", 4950, 0.1)]);
    run_at(&farm, 5000);
    deliver(&farm, "summer", &[("a", 2000, 0.1), ("recent", 4940, 0.1)]);
    run_at(&farm, 5001);
    assert_eq!((farm.count("alerts WHERE resolved_at IS NULL"), receiver.heard().len()), (2, 0));
}

#[test]
fn a_problem_is_told_once_when_it_has_lasted_and_once_when_it_ends() {
    let receiver = Receiver::new();
    // A problem can hide a critical alert, so it reaches a farm whose only destination is a pager.
    let to = format!("{}severity = 'critical'\n", receiver.settings("webhook"));
    let sound = format!("{DRY_RULE}severity = 'critical'\n");
    let (faulty, sound) = (format!("{sound}nodes = 'nowhere'\n{to}"), format!("{sound}{to}"));
    let farm = farm(&faulty);
    let run = |minutes| farm.ok(&["run", "--once", "--now", &hour(0).replace(":00:", minutes)]);
    run(":00:");
    farm.write("farm.toml", &sound);
    run(":10:");
    farm.write("farm.toml", &faulty);
    run(":20:");
    run(":24:");
    assert_eq!((farm.count("problems"), receiver.heard().len()), (1, 0));

    run(":25:");
    run_at(&farm, 30);
    assert_eq!(receiver.heard(), ["firing problem rule dry"]);
    assert_has(receiver.alerts()[0]["annotations"]["description"].as_str().unwrap(), "nowhere");
    farm.write("farm.toml", &sound);
    run_at(&farm, 31);
    run_at(&farm, 32);
    assert_eq!(receiver.heard()[1..], ["resolved problem rule dry"]);
    assert_eq!(receiver.alerts()[0]["fingerprint"], receiver.alerts()[1]["fingerprint"]);
}
