//! Once the machine's clock is right, so is the farm.

use super::{SILENT_RULE, deliver, farm, read, run_at};
use crate::support::{DRY_RULE, Receiver, hour};

const OPEN: &str = "SELECT rule, subject FROM alerts WHERE resolved_at IS NULL ORDER BY 1, 2";

#[test]
fn readings_taken_in_under_a_clock_that_was_ahead_hide_nothing() {
    let receiver = Receiver::new();
    let farm = farm(&format!("{DRY_RULE}{SILENT_RULE}{}", receiver.settings("webhook")));
    deliver(&farm, "before", &[("a", 0, 0.3), ("b", 0, 0.3)]);
    run_at(&farm, 0);
    deliver(&farm, "misdated", &[("a", 200, 0.35), ("b", 200, 0.35)]);
    run_at(&farm, 200);

    read(&farm, "a", 2, 0.1);
    let latest = "SELECT node_id, time, value FROM latest ORDER BY 1 NULLS FIRST";
    let (first, then) = (hour(0), hour(2));
    assert_eq!(
        farm.lines(latest),
        [format!(",{then},0.1"), format!("a,{then},0.1"), format!("b,{first},0.3")]
    );
    assert_eq!(farm.count("readings WHERE flags = 'future' AND NOT trusted"), 2);
    assert_eq!((farm.count("alerts"), farm.count("problems")), (1, 0));
    assert_eq!(receiver.heard(), ["firing dry a"]);

    read(&farm, "a", 7, 0.3);
    let mut heard = receiver.heard().split_off(1);
    heard.sort();
    assert_eq!(heard, ["firing silent b", "resolved dry a"]);

    // They count when their time comes, as they would on a farm that got them only then.
    run_at(&farm, 200);
    assert_eq!(farm.count("readings WHERE NOT trusted"), 0);
    assert_eq!(farm.count("latest WHERE value = 0.35"), 3);
}

#[test]
fn a_reading_of_next_year_ends_no_alert_once_the_clock_is_back() {
    let farm = farm(DRY_RULE);
    read(&farm, "a", 0, 0.1);
    read(&farm, "a", 9000, 0.3);
    run_at(&farm, 1);
    assert_eq!(farm.lines(OPEN), ["dry,a"]);
    assert_eq!((farm.count("alerts"), farm.count("problems")), (1, 0));
}

#[test]
fn a_clock_that_is_behind_is_a_problem_and_ends_no_alert() {
    let receiver = Receiver::new();
    let farm = farm(&format!("{DRY_RULE}{SILENT_RULE}{}", receiver.settings("webhook")));
    deliver(&farm, "day", &[("a", 98, 0.3), ("a", 99, 0.3), ("a", 100, 0.1)]);
    run_at(&farm, 100);
    run_at(&farm, 107);
    let tables = farm.tables();
    assert_eq!(farm.lines(OPEN), ["dry,a", "silent,a"]);

    // Nor does an old reading that comes again say that the clock is right.
    deliver(&farm, "again", &[("a", 98, 0.3)]);
    for behind in [97, -9000] {
        run_at(&farm, behind);
        farm.assert_tables_are(&tables, "behind");
        assert_eq!(farm.lines("SELECT subject FROM problems"), ["clock"]);
    }
    run_at(&farm, 108);
    assert_eq!(farm.count("problems"), 0);
    assert_eq!(receiver.heard(), ["firing dry a", "firing silent a"]);
}

#[test]
fn readings_refused_under_a_clock_that_was_behind_come_in_by_themselves() {
    let receiver = Receiver::new();
    let farm = farm(&format!("{DRY_RULE}{}", receiver.settings("webhook")));
    read(&farm, "a", 100, 0.3);
    deliver(&farm, "next", &[("a", 101, 0.1)]);
    run_at(&farm, 50);
    assert_eq!((farm.count("readings"), farm.count("rejects")), (1, 1));
    run_at(&farm, 102);
    assert_eq!(["readings", "rejects", "problems"].map(|table| farm.count(table)), [2, 0, 0]);
    assert_eq!(receiver.heard(), ["firing dry a"]);
}

#[test]
fn reminders_go_on_after_a_jump_forward_and_its_false_silence_goes() {
    let receiver = Receiver::new();
    let farm = farm(&format!("{DRY_RULE}{SILENT_RULE}{}", receiver.settings("webhook")));
    read(&farm, "a", 0, 0.1);
    run_at(&farm, 9000);
    run_at(&farm, 1);
    assert_eq!(farm.lines(OPEN), ["dry,a"]);
    let before = receiver.heard().len();
    read(&farm, "a", 12, 0.1);
    assert_eq!(receiver.heard().len(), before);
    read(&farm, "a", 13, 0.1);
    assert_eq!(receiver.heard()[before..], ["firing dry a"]);
}
