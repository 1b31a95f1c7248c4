//! The page, the command and the reminders agree on what is acknowledged.

use serde_json::{Value, json};
use soilflow_store::{Journal, Storage};
use soilflow_tables::{Observation, Table};

use super::{LEAD_RULE, deliver, farm, read, run_at};
use crate::support::{DRY_RULE, Farm, Receiver, hour, http};

/// Whether the page shows its one open alert as acknowledged, and so without a button.
fn is_acknowledged(farm: &Farm, hours: i64) -> bool {
    let live = farm.start(&["run", "--http", "127.0.0.1:0", "--now", &hour(hours)]);
    let (_, page) = http(&format!("{}alerts", live.dashboard()), &[], None);
    live.stop();
    let says_so = page.contains(">Acknowledged ");
    assert_eq!(page.contains("data-acknowledge="), !says_so, "{page}");
    assert_eq!(farm.count("alerts JOIN acknowledgements USING (alert_id)"), usize::from(says_so));
    says_so
}

#[test]
fn a_worse_result_needs_a_new_acknowledgement() {
    let receiver = Receiver::new();
    let farm = farm(&format!("{LEAD_RULE}{}", receiver.settings("webhook")));
    let result = |id: &str, value: u32, hours| {
        let sheet = format!("sample_id,field_id,date,Pb (mg/kg)\n{id},f00,2026-04-01,{value}\n");
        farm.write(&format!("inbox/samples/{id}.csv"), sheet);
        run_at(&farm, hours);
    };
    result("first", 200, 0);
    farm.ok(&["alerts", "ack", "lead"]);
    result("milder", 150, 13);
    assert!(is_acknowledged(&farm, 13));
    assert_eq!(receiver.heard().len(), 1);

    result("worse", 400, 14);
    assert!(!is_acknowledged(&farm, 14));
    run_at(&farm, 27);
    farm.ok(&["alerts", "ack", "lead"]);
    run_at(&farm, 50);
    let told = "SELECT status FROM notifications WHERE event = 'delivered' ORDER BY time";
    assert_eq!(farm.lines(told), ["firing", "firing", "repeat"]);
}

#[test]
fn an_acknowledgement_outlasts_a_late_reading_but_not_its_episode() {
    let receiver = Receiver::new();
    let farm = farm(&format!("{DRY_RULE}{}", receiver.settings("webhook")));
    read(&farm, "a", 5, 0.1);
    let first_id = farm.lines("SELECT alert_id FROM alerts");
    farm.ok(&["alerts", "ack", &first_id[0]]);
    deliver(&farm, "late", &[("a", 3, 0.1)]);
    run_at(&farm, 30);
    assert_ne!(farm.lines("SELECT alert_id FROM alerts"), first_id);
    assert!(is_acknowledged(&farm, 30));
    assert_eq!(receiver.heard(), ["firing dry a"]);

    deliver(&farm, "next", &[("a", 31, 0.3), ("a", 32, 0.1)]);
    run_at(&farm, 32);
    assert_eq!(farm.count("acknowledgements"), 0);
    assert_eq!(receiver.heard()[1..], ["resolved dry a", "firing dry a"]);
}

#[test]
fn an_acknowledgement_as_format_1_stored_it_still_holds() {
    let receiver = Receiver::new();
    let farm = farm(&format!("{DRY_RULE}{}", receiver.settings("webhook")));
    read(&farm, "a", 5, 0.1);
    let told = &farm.sql("SELECT * FROM observations WHERE key LIKE 'told/%' LIMIT 1")[0];
    let mut stored: Value = serde_json::from_str(told["body"].as_str().unwrap()).unwrap();
    // The columns that were added since are all NULL in this alert.
    let alert = stored["alert"].as_object_mut().unwrap();
    alert.retain(|_, value| !value.is_null());
    let body = json!({"alert": alert, "at": 1, "is_acknowledged": true, "ended": null});
    let mut journal = Journal::open(&Storage::local(&farm.root().join("data")).unwrap()).unwrap();
    let last = journal.section("state").unwrap().pop().unwrap();
    let entry = Observation {
        sequence: last.sequence + 1,
        epoch: last.epoch + 1,
        section: "state".into(),
        key: told["key"].as_str().map(String::from),
        node_id: None,
        time: None,
        source: None,
        body: body.to_string(),
    };
    let staged = journal.stage([Ok(Observation::batch(&[&entry]))]).unwrap();
    journal.append(entry.epoch, staged).unwrap();

    run_at(&farm, 30);
    farm.ok(&["rebuild"]);
    assert_eq!(
        farm.count("acknowledgements JOIN alerts USING (alert_id) WHERE acknowledged_by IS NULL"),
        1
    );
    assert_eq!(receiver.heard(), ["firing dry a"]);
}
