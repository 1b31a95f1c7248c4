//! Input from Kafka.

use crate::support::{Broker, Farm, PROBE_HEADER, assert_has, hour, wait_until};

fn rows(node: &str, hours: std::ops::Range<i64>) -> Vec<String> {
    hours
        .map(|at| format!(r#"{{"node_id": "{node}", "time": "{}", "moisture": 0.3}}"#, hour(at)))
        .collect()
}

#[test]
fn idle_partitions_hold_up_nothing_and_a_backlog_that_comes_late_ends_the_same() {
    let broker = Broker::new(&["probes"]);
    let farm = Farm::new(&broker.settings());
    let live = farm.start(&["run"]);
    broker.send("probes", 1, "a", &[], &rows("a", 100..110));
    wait_until("the fed partition's rows are in", || farm.count("readings") == 10);
    broker.send("probes", 2, "a", &[], &rows("a", 0..100));
    wait_until("the backlog is in", || farm.count("readings") == 110);
    drop(live);

    broker.send("probes", 0, "b", &[], &rows("b", 0..5));
    assert_has(&farm.run(), "Records taken in: 5 probes");
    let fresh = Farm::new(&broker.settings());
    fresh.run();
    farm.assert_tables_are(&fresh.tables(), "against one run over all partitions");
}

#[test]
fn send_gives_the_same_tables_by_kafka_as_by_the_inbox_also_for_a_file_too_large_for_a_message() {
    let broker = Broker::new(&[]);
    let (by_kafka, by_inbox) = (Farm::new(&broker.settings()), Farm::new(""));
    let large = by_inbox.outside("large.csv");
    let padding = "x".repeat(10_000);
    let lines: String = (0..120).map(|at| format!("p,{},0.3,{padding}\n", hour(at))).collect();
    std::fs::write(&large, format!("node_id,time,moisture,remark\n{lines}")).unwrap();
    for farm in [&by_kafka, &by_inbox] {
        farm.ok(&["simulate", "--nodes", "2", "--span", "12h", "--end", &hour(30)]);
        farm.ok(&["send", "probes", &large]);
        farm.run();
    }
    assert_eq!(by_kafka.count("readings"), 24 + 120);
    assert_eq!(std::fs::read_dir(by_kafka.root().join("inbox/chirps")).unwrap().count(), 0);
    by_kafka.assert_tables_are(&by_inbox.tables(), "Kafka against the inbox");
    assert_has(&by_kafka.ok(&["retract", "file", "large.csv"]), "120 records");
}

#[test]
fn bad_messages_are_rejected_with_their_offsets_and_a_repeated_one_changes_nothing() {
    let broker = Broker::new(&["probes", "chirps"]);
    let farm = Farm::new(&broker.settings());
    let value = |moisture| format!("{PROBE_HEADER}a,{},{moisture}", hour(0));
    broker.send(
        "probes",
        0,
        "a",
        &[],
        &["{\"time\": ".into(), value(0.3), value(0.25), value(0.3), PROBE_HEADER.into()],
    );
    broker.send("probes", 1, "a", &[("reference", b"../../farm.toml")], &["x"]);
    broker.send("chirps", 0, "a", &[], &[[0; 64]]);
    farm.run();
    assert_eq!(farm.lines("SELECT moisture FROM readings"), ["0.25"]);
    let rejects = farm.rejects();
    for part in [
        "partition 0, offset 0",
        "JSON",
        "offset 4: the message holds no rows",
        "inside data/outbox",
        "no header `sigmf`",
    ] {
        assert_has(&rejects, part);
    }
    assert_eq!(farm.count("rejects"), 4);
}

#[test]
fn brokers_that_do_not_answer_fail_the_run_after_the_inbox_is_read_and_no_password_is_shown() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let farm = Farm::new(&format!(
        "[kafka]\nbrokers = '{}'\nsasl.password = 'hunter2'\n",
        silent.local_addr().unwrap()
    ));
    farm.write("inbox/probes/a.csv", format!("{PROBE_HEADER}a,{},0.3\n", hour(0)));
    let message = farm.fails(&["run", "--once"]);
    assert_has(&message, "no answer from the Kafka brokers");
    assert_eq!(farm.count("readings"), 1);
    assert!(
        !message.contains("hunter2") && farm.count("observations WHERE body LIKE '%hunter2%'") == 0
    );
}
