//! Brokers that die or fall silent, and topics that change under a farm.

use std::ops::Range;

use crate::rig::nisshi::Nisshi;
use crate::rig::{self, LIVE, ONCE, Process, Tables, soilflow};
use crate::support::{Farm, PROBE_HEADER, assert_has, hour};

/// A broker with one partition of probe readings, and a farm that reads it.
fn connected() -> (Nisshi, Farm) {
    let broker = Nisshi::new("127.0.0.1");
    broker.create("probes", 1);
    let farm = Farm::new(&broker.settings());
    (broker, farm)
}

/// One message for each hour.
fn send(broker: &Nisshi, partition: i32, hours: Range<i64>) {
    for at in hours {
        broker.send(
            "probes",
            partition,
            &[],
            format!("{PROBE_HEADER}p0,{},0.3\n", hour(at)).as_bytes(),
        );
    }
}

/// Stops a run, and lets the fetch that it had asked for come back empty.
fn pause(live: &Process) {
    live.signal("STOP");
    std::thread::sleep(std::time::Duration::from_secs(2));
}

fn has(farm: &Farm, hours: impl IntoIterator<Item = i64>) -> bool {
    Tables::rows(farm, "time FROM readings") == Vec::from_iter(hours.into_iter().map(hour))
}

#[track_caller]
fn assert_gaps(farm: &Farm, causes: &[&str]) {
    let rejects = farm.lines("SELECT reason FROM rejects");
    assert_eq!(rejects.len(), causes.len(), "{rejects:#?}");
    causes.iter().for_each(|cause| assert_has(&rejects.concat(), cause));
}

#[test]
#[ignore = "needs SOILFLOW_TEST_NISSHI"]
fn a_broker_that_is_killed_or_falls_silent_is_waited_for() {
    let (mut broker, farm) = connected();
    send(&broker, 0, 0..5);
    let mut live = Process::start(soilflow(&farm, &LIVE));
    live.runs_until(|| has(&farm, 0..5));

    send(&broker, 0, 5..10);
    broker.kill();
    live.says("trying again", 1);
    broker.start();
    send(&broker, 0, 10..15);
    live.runs_until(|| has(&farm, 0..15));

    // Its connections stay open and bring nothing, as across a broken network.
    live.says("Kafka answers again", 1);
    let complaints = live.printed().matches("no answer from the Kafka brokers").count();
    broker.signal("STOP");
    farm.write("inbox/probes/meanwhile.csv", format!("{PROBE_HEADER}p0,{},0.3\n", hour(15)));
    live.runs_until(|| has(&farm, 0..16));
    live.says("no answer from the Kafka brokers", complaints + 1);
    broker.signal("CONT");
    send(&broker, 0, 16..20);
    live.runs_until(|| has(&farm, 0..20));
    assert_eq!(Tables::taken_in(&farm), 20);

    drop((live, broker));
    assert_has(&Process::start(soilflow(&farm, &ONCE)).fails(), "no answer from the Kafka brokers");
}

/// Neither nisshi nor librdkafka's mock can add partitions to a topic. So the broker comes back as
/// a twin that holds the same messages, in a topic with more partitions.
#[test]
#[ignore = "needs SOILFLOW_TEST_NISSHI"]
fn added_partitions_and_topics_are_read_from_their_start() {
    let (mut broker, farm) = connected();
    let twin = Nisshi::new("127.0.0.1");
    twin.create("probes", 3);
    [&broker, &twin].iter().for_each(|broker| send(broker, 0, 0..5));
    send(&twin, 2, 5..10);
    let mut live = Process::start(soilflow(&farm, &LIVE));
    live.runs_until(|| has(&farm, 0..5));
    broker.become_like(twin);
    send(&broker, 0, 10..12);
    send(&broker, 1, 12..15);
    live.runs_until(|| has(&farm, 0..15));
    broker.create("samples", 1);
    broker.send("samples", 0, &[], b"sample_id,lon,lat,pH\na,15,52,6.5\n");
    live.runs_until(|| farm.count("samples") == 1);
    assert_eq!(Tables::taken_in(&farm), 16);
}

#[test]
#[ignore = "needs SOILFLOW_TEST_NISSHI"]
fn offsets_deleted_before_they_were_read_are_a_gap() {
    let (broker, farm) = connected();
    send(&broker, 0, 0..3);
    rig::run(&farm);
    broker.delete_before("probes", 3);
    send(&broker, 0, 3..5);
    rig::run(&farm);
    assert_gaps(&farm, &[]);

    send(&broker, 0, 5..10);
    broker.delete_before("probes", 8);
    let mut live = Process::start(soilflow(&farm, &LIVE));
    live.runs_until(|| has(&farm, (0..5).chain(8..10)) && farm.count("rejects") >= 1);
    assert_gaps(&farm, &["offsets 5 to 7"]);

    pause(&live);
    send(&broker, 0, 10..15);
    broker.delete_before("probes", 13);
    live.signal("CONT");
    let kept = (0..5).chain(8..10).chain(13..15);
    live.runs_until(|| has(&farm, kept.clone()) && farm.count("rejects") >= 2);
    assert_gaps(&farm, &["offsets 5 to 7", "offsets 10 to 12"]);
}

#[test]
#[ignore = "needs SOILFLOW_TEST_NISSHI"]
fn a_topic_made_anew_between_runs_is_a_gap() {
    let (broker, farm) = connected();
    send(&broker, 0, 0..5);
    rig::run(&farm);
    // Shorter than before, as long, and longer.
    for (gaps, hours) in (1..).zip([5..8, 8..11, 11..20]) {
        broker.recreate("probes", 1);
        send(&broker, 0, hours.clone());
        rig::run(&farm);
        assert!(has(&farm, 0..hours.end));
        assert_gaps(&farm, &vec!["made anew"; gaps]);
    }
    assert_has(&rig::run(&farm), "Records taken in: none");
    assert_eq!(Tables::taken_in(&farm), 20 + 3);
}

#[test]
#[ignore = "needs SOILFLOW_TEST_NISSHI"]
fn a_topic_made_anew_under_a_run_is_a_gap() {
    let (broker, farm) = connected();
    send(&broker, 0, 0..5);
    let mut live = Process::start(soilflow(&farm, &LIVE));
    live.runs_until(|| has(&farm, 0..5));
    for (gaps, hours) in (1..).zip([5..15, 15..18]) {
        // The run never sees the topic missing or empty.
        pause(&live);
        broker.recreate("probes", 1);
        send(&broker, 0, hours.clone());
        live.signal("CONT");
        live.runs_until(|| has(&farm, 0..hours.end) && farm.count("rejects") >= gaps);
        assert_gaps(&farm, &vec!["made anew"; gaps]);
    }
}
