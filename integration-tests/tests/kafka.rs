//! Input from Kafka.

use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};

use crate::support::again::alone;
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
fn each_message_is_read_once_however_many_workers_share_the_partitions() {
    let broker = Broker::new(&["probes"]);
    let farm = Farm::new(&broker.settings());
    for (round, workers) in [(0, "3"), (1, "1"), (2, "2")] {
        for (partition, node) in (0..).zip(["a", "b", "c"]) {
            broker.send("probes", partition, node, &[], &rows(node, 2 * round..2 * round + 2));
        }
        let said = farm.ok(&["run", "--once", "--workers", workers]);
        assert_has(&said, "Records taken in: 6 probes");
    }
    assert_eq!((farm.count("readings"), farm.rejects()), (18, "".into()));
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

fn wait_for_problem(farm: &Farm, parts: &[&str]) {
    wait_until(&format!("a problem says {parts:?}"), || {
        farm.problems().lines().any(|problem| parts.iter().all(|part| problem.contains(part)))
    });
}

fn wait_for_health(farm: &Farm, readings: usize) {
    wait_until("all is read and well", || {
        farm.count("readings") == readings && farm.problems().is_empty()
    });
}

#[test]
fn a_user_with_no_right_on_any_group_reads() {
    let broker = Broker::mock(1, &["probes"]);
    broker.send("probes", 0, "a", &[], &rows("a", 0..5));
    let denial = RDKafkaRespErr::RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED;
    broker.cluster().request_errors(RDKafkaApiKey::FindCoordinator, &[denial; 5000]);
    let farm = Farm::new(&broker.settings());
    assert_has(&farm.run(), "Records taken in: 5 probes");
    let _live = farm.start(&["run"]);
    broker.send("probes", 0, "a", &[], &rows("a", 5..8));
    wait_for_health(&farm, 8);
}

#[test]
fn a_topic_that_may_not_be_described_is_a_problem_until_it_may_and_costs_no_other() {
    let broker = Broker::mock(1, &["probes", "samples"]);
    let (farm, probes) = (Farm::new(&broker.settings()), broker.topic("probes"));
    broker.send("probes", 0, "a", &[], &rows("a", 0..5));
    broker.send("samples", 0, "", &[], &["sample_id,lon,lat,pH\na,15,52,6.5\n"]);
    let set = |error| broker.cluster().topic_error(&probes, error).unwrap();
    set(RDKafkaRespErr::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED);
    assert_has(
        &farm.fails(&["run", "--once"]),
        &format!("not authorized to read the topic {probes}"),
    );
    assert_eq!((farm.count("samples"), farm.count("readings")), (1, 0));
    assert_has(&farm.problems(), "not authorized");

    Farm::new(&format!("{}unused_topics = ['{probes}']", broker.settings())).run();

    let _live = farm.start(&["run"]);
    set(RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR);
    wait_for_health(&farm, 5);
    for (error, words, readings) in [
        (RDKafkaRespErr::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED, "not authorized", 6),
        (RDKafkaRespErr::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART, "has had messages", 7),
    ] {
        set(error);
        wait_for_problem(&farm, &[&probes, words]);
        set(RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR);
        broker.send("probes", 0, "a", &[], &rows("a", readings - 1..readings));
        wait_for_health(&farm, readings as usize);
    }
}

#[test]
fn a_topic_that_may_be_described_but_not_read_is_a_problem() {
    let broker = Broker::mock(1, &["probes"]);
    broker.send("probes", 0, "a", &[], &rows("a", 0..5));
    let denial = RDKafkaRespErr::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
    broker.cluster().request_errors(RDKafkaApiKey::Fetch, &[denial; 5000]);
    let farm = Farm::new(&broker.settings());
    let _live = farm.start(&["run"]);
    wait_for_problem(&farm, &[&broker.topic("probes"), "not authorized"]);
    broker.cluster().clear_request_errors(RDKafkaApiKey::Fetch);
    wait_for_health(&farm, 5);
}

#[test]
fn a_partition_with_no_leader_is_a_problem_and_holds_up_no_other() {
    let broker = Broker::mock(2, &["probes"]);
    let (farm, probes) = (Farm::new(&broker.settings()), broker.topic("probes"));
    broker.send("probes", 0, "a", &[], &rows("a", 0..5));
    broker.send("probes", 1, "b", &[], &rows("b", 0..3));
    broker.cluster().partition_leader(&probes, 1, None).unwrap();
    assert_has(&farm.fails(&["run", "--once"]), "no leader for partition 1 ");
    assert_eq!(farm.count("readings"), 5);

    let _live = farm.start(&["run"]);
    broker.send("probes", 2, "c", &[], &rows("c", 0..2));
    wait_until("another partition is read", || farm.count("readings") == 7);
    assert_has(&farm.problems(), "no leader for partition 1 ");
    broker.cluster().partition_leader(&probes, 1, Some(2)).unwrap();
    wait_for_health(&farm, 10);
}

#[test]
fn brokers_that_are_down_or_cannot_be_logged_in_to_are_a_problem_for_as_long_as_that_lasts() {
    // A mock broker that goes down binds its port anew, and aborts if a child still listens there.
    alone(go_through_an_outage_and_failed_logins);
}

fn go_through_an_outage_and_failed_logins() {
    let broker = Broker::mock(1, &["probes"]);
    broker.send("probes", 0, "a", &[], &rows("a", 0..5));
    let farm = Farm::new(&broker.settings());
    let _live = farm.start(&["run"]);
    wait_for_health(&farm, 5);
    broker.cluster().broker_down(1).unwrap();
    wait_for_problem(&farm, &["no answer from the Kafka brokers", "connection refused"]);
    // Each reader finds out by itself, and one may first miss only a partition's leader.
    wait_until("the outage is one problem", || farm.count("problems") == 1);
    broker.cluster().broker_up(1).unwrap();
    wait_for_health(&farm, 5);

    let login = "security.protocol = 'sasl_plaintext'\nsasl.mechanism = 'PLAIN'\n\
                 sasl.username = 'farm'\nsasl.password = 'hunter2'";
    for (more, cause) in
        [(login, "authentication failed"), ("security.protocol = 'ssl'", "TLS failed")]
    {
        farm.write("farm.toml", broker.settings() + more);
        wait_for_problem(&farm, &[cause]);
        assert!(!farm.problems().contains("hunter2"));
    }
    farm.write("farm.toml", broker.settings());
    wait_for_health(&farm, 5);
}

#[test]
fn each_move_to_brokers_of_another_cluster_is_one_gap() {
    let brokers = [Broker::mock(1, &[]), Broker::mock(1, &[])];
    let farm = Farm::new("");
    for (node, broker) in ["a", "b"].iter().zip(&brokers) {
        broker.cluster().create_topic("soil.probes", 3, 1).unwrap();
        let file = farm.script(&format!("{PROBE_HEADER}{node},{},0.3\n", hour(0)));
        farm.write(
            "farm.toml",
            format!("[kafka]\nbrokers = '{}'", broker.cluster().bootstrap_servers()),
        );
        farm.ok(&["send", "probes", &file]);
    }
    for (at, gaps) in [(0, 0), (1, 1), (1, 1), (0, 2)] {
        let address = brokers[at].cluster().bootstrap_servers();
        farm.write("farm.toml", format!("[kafka]\nbrokers = '{address}'"));
        farm.run();
        assert_eq!(farm.count("rejects WHERE reason LIKE 'gap: %cluster id%'"), gaps);
    }
    assert_eq!((farm.count("readings"), farm.count("rejects")), (2, 2));
}
