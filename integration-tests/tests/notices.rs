//! Who is told of an alert, when, and how often.

mod acknowledging;
mod clocks;
mod delivery;
mod news;

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::{
    Broker, DRY_RULE, Farm, PROBE_HEADER, Receiver, assert_has, hour, land, python, wait_until,
};

const LEAD_RULE: &str =
    "[[alerts]]\nname = 'lead'\nproperty = 'pb'\nabove = 120\nseverity = 'critical'\n";

const SILENT_RULE: &str = "[[alerts]]\nname = 'silent'\nsilent_for = '6h'\n";

/// A farm whose node `a` lies in the field `f00`.
fn farm(settings: &str) -> Farm {
    let farm = Farm::new(settings);
    let (lon, lat) = land::centre(0);
    farm.write("fields.geojson", land::fields(2));
    farm.write("nodes.csv", format!("node_id,lon,lat\na,{lon},{lat}\n"));
    farm
}

/// Takes in a node's reading at the hour that it was made.
fn read(farm: &Farm, node: &str, hours: i64, moisture: f64) {
    farm.write(
        &format!("inbox/probes/{hours}.csv"),
        format!("{PROBE_HEADER}{node},{},{moisture}\n", hour(hours)),
    );
    run_at(farm, hours);
}

/// Writes rows of a node, an hour and a moisture into the inbox.
fn deliver(farm: &Farm, name: &str, rows: &[(&str, i64, f64)]) {
    let line =
        |&(node, hours, value): &(&str, i64, f64)| format!("{node},{},{value}\n", hour(hours));
    let rows: String = rows.iter().map(line).collect();
    farm.write(&format!("inbox/probes/{name}.csv"), format!("{PROBE_HEADER}{rows}"));
}

fn run_at(farm: &Farm, hours: i64) {
    farm.ok(&["run", "--once", "--now", &hour(hours)]);
}

#[test]
fn an_alert_is_told_repeated_acknowledged_and_resolved() {
    let receiver = Receiver::new();
    let farm =
        farm(&format!("{DRY_RULE}[notify]\nrepeat = '6h'\n{}", receiver.settings("webhook")));
    read(&farm, "a", 0, 0.19);
    read(&farm, "a", 5, 0.18);
    assert_eq!(receiver.heard(), ["firing dry a"]);
    let body = &receiver.bodies()[0];
    let alert = &body["alerts"][0];
    assert_eq!((&body["version"], &alert["labels"]["field_id"]), (&"4".into(), &"f00".into()));
    assert_eq!(alert["startsAt"], hour(0));
    assert_has(
        alert["annotations"]["description"].as_str().unwrap(),
        "below the limit of 0.2 m3/m3",
    );
    assert_has(alert["generatorURL"].as_str().unwrap(), "/node?id=a");

    read(&farm, "a", 6, 0.17);
    assert_eq!(receiver.bodies()[1]["commonAnnotations"]["value"], "0.17");
    assert_has(&farm.fails(&["alerts", "ack", "dry", "b"]), "no open alert matches");
    farm.ok(&["alerts", "ack", "dry", "a"]);
    let acknowledged = farm.lines("SELECT time FROM notifications WHERE event = 'acknowledged'");
    assert_has(&farm.ok(&["alerts", "list"]), &acknowledged[0]);
    read(&farm, "a", 20, 0.16);
    read(&farm, "a", 21, 0.30);
    read(&farm, "a", 22, 0.10);
    assert_eq!(
        receiver.heard(),
        ["firing dry a", "firing dry a", "resolved dry a", "firing dry a"]
    );

    farm.ok(&["retract", "reading", "a", &hour(22)]);
    run_at(&farm, 23);
    let told =
        farm.lines("SELECT status FROM notifications WHERE event = 'delivered' ORDER BY time");
    assert_eq!(told, ["firing", "repeat", "resolved", "firing", "withdrawn"]);
}

#[test]
fn history_pages_nobody_but_an_old_lead_result_does() {
    let (receiver, pager) = (Receiver::new(), Receiver::new());
    let to = format!(
        "{}{}severity = 'critical'\n",
        receiver.settings("webhook"),
        pager.settings("slack")
    );
    let farm = farm(&format!("{DRY_RULE}{LEAD_RULE}{SILENT_RULE}{to}"));
    let rows = [("old", 0, 0.1), ("a", 0, 0.1), ("a", 1, 0.3), ("a", 999, 0.1), ("a", 1000, 0.3)];
    deliver(&farm, "history", &rows);
    farm.write(
        "inbox/samples/lab.csv",
        "sample_id,field_id,date,Pb (mg/kg)\n<!channel>,f01,2011-03-01,300\n",
    );
    run_at(&farm, 1000);
    assert_eq!(farm.count("alerts WHERE subject = 'old' AND resolved_at IS NULL"), 2);
    assert_eq!(receiver.heard(), ["firing lead f01"]);

    // A late reading that was dry does not make it dry now.
    farm.write("inbox/probes/late.csv", format!("{PROBE_HEADER}a,{},0.05\n", hour(998)));
    run_at(&farm, 1001);
    assert_eq!(receiver.heard().len(), 1);

    // A dry node that falls silent stays dry.
    read(&farm, "a", 1002, 0.1);
    run_at(&farm, 1009);
    assert_eq!(receiver.heard()[1..], ["firing dry a", "firing silent a"]);
    assert_eq!(farm.count("alerts WHERE subject = 'a' AND resolved_at IS NULL"), 2);
    read(&farm, "a", 1010, 0.1);
    assert_eq!(receiver.heard()[3..], ["resolved silent a"]);

    let texts: Vec<_> =
        pager.bodies().iter().map(|body| body["text"].as_str().unwrap().to_string()).collect();
    assert_eq!(texts.len(), 1);
    assert_has(&texts[0], "300 mg/kg (measured) in sample &lt;!channel&gt;");
}

#[test]
fn notices_outlast_a_receiver_that_is_down_across_a_kill_and_keep_their_ids() {
    let (down, receiver) = (Receiver::new(), Receiver::new());
    down.set_down(true);
    let farm = farm(&format!("{DRY_RULE}{}", down.settings("webhook")));
    let rows = |hours, value| format!("{PROBE_HEADER}a,{0},{value}\nb,{0},0.1\n", hour(hours));
    let live = farm.start(&["run", "--now", &hour(1)]);
    farm.write("inbox/probes/0.csv", rows(0, 0.1));
    wait_until("both are queued", || farm.count("notifications WHERE event = 'queued'") == 2);
    farm.write("inbox/probes/1.csv", rows(1, 0.3));
    wait_until("the end of one is", || farm.count("notifications WHERE event = 'queued'") == 3);
    wait_until("the failure is printed", || live.printed().contains("answered 503"));
    let printed = live.printed();
    drop(live);

    // It comes back on another port, where no last try of the killed run can still be waiting.
    farm.write("farm.toml", format!("{DRY_RULE}{}", receiver.settings("webhook")));
    let live = farm.start(&["run", "--now", &hour(1)]);
    wait_until("all are delivered", || farm.count("notifications WHERE event = 'delivered'") == 3);
    let printed = printed + &live.stop();
    let about_a: Vec<_> =
        receiver.heard().into_iter().filter(|line| line.ends_with(" a")).collect();
    assert_eq!(about_a, ["firing dry a", "resolved dry a"]);
    let id = |body: &Value| body["commonAnnotations"]["notice_id"].as_str().unwrap().to_string();
    let queued = farm.lines("SELECT notice_id FROM notifications WHERE event = 'queued'");
    assert_eq!(
        receiver.bodies().iter().map(id).collect::<BTreeSet<_>>(),
        queued.into_iter().collect()
    );

    assert_has(&printed, "503");
    assert!(!printed.contains("s3cret"));
    assert_eq!(farm.count("observations WHERE body LIKE '%s3cret%'"), 0);
}

#[test]
fn an_invalid_edit_delays_notices_and_a_test_names_the_destination_that_fails() {
    let (receiver, broken) = (Receiver::new(), Receiver::new());
    let settings = format!("{DRY_RULE}{}", receiver.settings("webhook"));
    let farm = farm(&settings);
    run_at(&farm, 0);
    farm.write("farm.toml", "notify = 'https://example.org/s3cret'");
    deliver(&farm, "dry", &[("a", 0, 0.1)]);
    let refusal = farm.fails(&["run", "--once", "--now", &hour(0)]);
    assert!(refusal.contains("line 1") && !refusal.contains("s3cret"), "{refusal}");
    farm.write("farm.toml", &settings);
    run_at(&farm, 1);
    assert_eq!(receiver.heard(), ["firing dry a"]);

    broken.set_down(true);
    farm.write("farm.toml", settings + &broken.settings("slack"));
    assert_has(&farm.fails(&["alerts", "test"]), "did not reach slack");
    assert_eq!(receiver.heard().len(), 2);
}

#[test]
fn notices_go_to_the_topic_with_their_interval() {
    let broker = Broker::new(&["alerts"]);
    let farm = farm(&format!("{DRY_RULE}{}", broker.settings()));
    farm.write("inbox/vnir/a.csv", format!("node_id,time,permittivity\na,{},5\n", hour(0)));
    run_at(&farm, 0);
    let notice: Value = serde_json::from_slice(&broker.first("alerts")).unwrap();
    let figures = ["low", "value", "high"].map(|name| notice[name].as_f64().unwrap());
    assert!(figures.is_sorted() && figures[1] < 0.2, "{notice}");
    assert_has(notice["description"].as_str().unwrap(), "90% interval");
    assert_eq!(
        [notice["notice_id"].as_str().unwrap()],
        *farm.lines("SELECT DISTINCT notice_id FROM notifications")
    );
}

#[test]
#[ignore = "needs SOILFLOW_TEST_PYTHON"]
fn an_smtp_server_gets_mail_in_which_names_stay_text() {
    let mut server: Command = python("receive_mail.py");
    let mut server = server.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines().map(Result::unwrap);
    let port = lines.next().unwrap();
    let to = format!(
        "[[notify.to]]\nname = 'mail'\nemail = 'to@example.org'\nfrom = 'farm@example.org'\nsmtp = 'smtp://127.0.0.1:{port}'\n"
    );
    let farm = farm(&format!("{DRY_RULE}{to}"));
    farm.write(
        "fields.geojson",
        land::fields(1).replace("f00", r"<script>Süd\r\nBcc: x@example.org"),
    );
    read(&farm, "a", 0, 0.1);
    assert_eq!(
        farm.count("notifications WHERE event = 'delivered'"),
        1,
        "{:?}",
        farm.lines("SELECT * FROM notifications")
    );
    let mail: Value = serde_json::from_str(&lines.next().unwrap()).unwrap();
    assert!(server.wait().unwrap().success());
    assert_eq!(
        (&mail["recipients"], &mail["type"]),
        (&vec!["to@example.org"].into(), &"text/plain".into())
    );
    assert_has(mail["subject"].as_str().unwrap(), "[WARNING] dry: field <script>Süd");
    assert_has(mail["body"].as_str().unwrap(), "The value is 0.1 m3/m3 (measured)");
}
