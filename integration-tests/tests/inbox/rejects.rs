//! `rejects` shows what is still not taken in, and `problems` what no source will read.

use std::fs;

use crate::support::survey::eca_stripes;
use crate::support::{Broker, Farm, PROBE_HEADER, assert_has, hour, land, wait_until};

fn log(second: &str, third: &str) -> String {
    format!("{PROBE_HEADER}n,{},0.3\nn,{second},0.3\nn,{third},0.3\n", hour(0))
}

#[test]
fn a_mended_row_leaves_and_an_unchanged_bad_row_keeps_its_place() {
    let farm = Farm::new("");
    let rejects = || farm.lines("SELECT position, received_at FROM rejects ORDER BY 1");
    farm.write("inbox/probes/log.csv", log("never", "whenever"));
    farm.ok(&["run", "--once", "--now", &hour(10)]);
    farm.write("inbox/probes/log.csv", log(&hour(1), "whenever"));
    farm.ok(&["run", "--once", "--now", &hour(20)]);
    assert_eq!(rejects(), [format!("line 4,{}", hour(10))]);

    farm.write("inbox/probes/log.csv", log(&hour(1), &hour(2)));
    farm.run();
    assert_eq!(
        (farm.count("readings"), farm.rejects(), farm.problems()),
        (3, "".into(), "".into())
    );
    assert_eq!(farm.count("observations WHERE section = 'rejects'"), 2);
}

#[test]
fn a_file_of_any_kind_that_is_removed_or_retracted_leaves_no_reject_or_position() {
    let farm = Farm::new("");
    let files = ["probes/a.csv", "samples/b.csv", "eca/c.csv", "chirps/d.txt", "photos/e.jpg"];
    files.iter().for_each(|file| farm.write(&format!("inbox/{file}"), "nonsense\n"));
    farm.write("inbox/vnir/kept.csv", "nonsense\n");
    farm.run();
    assert_eq!(farm.count("(SELECT DISTINCT source FROM rejects)"), 6);

    files.iter().for_each(|file| fs::remove_file(farm.root().join("inbox").join(file)).unwrap());
    assert_has(&farm.ok(&["retract", "file", "kept.csv"]), "Cleared 1 reject");
    farm.run();
    assert_eq!((farm.rejects(), farm.problems()), ("".into(), "".into()));
    let positions = "SELECT key FROM observations WHERE key LIKE 'file/%' OR key LIKE 'bundle/%' \
                     GROUP BY key HAVING last_value(body ORDER BY sequence) != 'null'";
    assert_eq!(farm.lines(positions), ["file/inbox/vnir/kept.csv"]);
}

#[test]
fn a_version_that_is_sent_again_mends_the_one_before_by_the_inbox_and_by_kafka() {
    let broker = Broker::new(&["probes"]);
    for settings in [String::new(), broker.settings()] {
        let farm = Farm::new(&settings);
        for (third, rejects) in [("never".to_string(), 1), (hour(2), 0)] {
            farm.ok(&["send", "probes", &farm.script(&log(&hour(1), &third))]);
            farm.run();
            assert_eq!(farm.count("rejects"), rejects, "{}", farm.rejects());
        }
        assert_eq!(farm.count("observations WHERE section = 'nodes'"), 3);
    }
}

#[test]
fn a_last_line_that_was_rejected_while_cut_short_is_taken_in_when_it_goes_on() {
    let farm = Farm::new("");
    farm.write("inbox/probes/log.csv", format!("{PROBE_HEADER}n,{},0.3\nn,2026-0", hour(0)));
    farm.run();
    assert_eq!(farm.count("rejects"), 1);
    farm.append("inbox/probes/log.csv", "5-01T01:00:00Z,0.3\n");
    farm.run();
    assert_eq!((farm.count("readings"), farm.rejects()), (2, "".into()));
}

#[test]
fn rows_that_a_slow_clock_put_in_the_future_are_taken_in_once_it_is_right() {
    let broker = Broker::new(&["probes"]);
    let farm = Farm::new(&broker.settings());
    let message = |hours| format!(r#"{{"time": "{}", "moisture": 0.25}}"#, hour(hours));
    broker.send("probes", 0, "k", &[], &[message(0), message(50)]);
    farm.write("inbox/probes/log.csv", log(&hour(50), &hour(51)));
    farm.ok(&["run", "--once", "--now", &hour(3)]);
    assert_eq!((farm.count("readings"), farm.count("rejects")), (2, 3));
    farm.ok(&["run", "--once", "--now", &hour(60)]);
    assert_eq!((farm.count("readings"), farm.rejects()), (5, "".into()));
}

#[test]
fn a_topic_s_new_mapping_takes_its_rejected_messages_in_and_the_rest_can_be_dismissed() {
    let broker = Broker::new(&["probes"]);
    let farm = Farm::new(&broker.settings());
    let wet = format!(r#"{{"time": "{}", "wet": 0.25}}"#, hour(0));
    broker.send("probes", 0, "k", &[], &[wet.as_str(), "nonsense"]);
    farm.run();
    let topic = broker.topic("probes");
    let mapping = format!(
        "[[mappings]]\ntopic = '{topic}'\nkind = 'probes'\ncolumns = {{ moisture = 'wet' }}"
    );
    farm.write("farm.toml", format!("{}{mapping}", broker.settings()));
    farm.run();
    assert_eq!((farm.count("readings"), farm.count("rejects")), (1, 1));
    assert_has(&farm.ok(&["rejects", "dismiss", &topic]), "Dismissed 1 reject");
    assert_eq!((farm.rejects(), farm.problems()), ("".into(), "".into()));
}

#[test]
fn a_task_that_succeeds_at_last_leaves_the_rejects() {
    let farm = Farm::new("");
    farm.write("inbox/eca/survey.csv", eca_stripes(0, 0.0));
    farm.run();
    let (layers, aside) = (farm.root().join("data/layers"), farm.outside("layers"));
    fs::rename(&layers, &aside).unwrap();
    farm.write("fields.geojson", land::fields(1));
    farm.run();
    assert_has(&farm.rejects(), "eca/survey.csv, layer");
    fs::remove_dir(&layers).unwrap();
    fs::rename(&aside, &layers).unwrap();
    farm.run();
    assert_eq!(farm.rejects(), "");
    assert!(farm.count("zones") > 0);
}

#[test]
fn what_no_source_reads_is_a_problem_for_as_long_as_it_is_there() {
    let (farm, rows) = (Farm::new(""), log(&hour(1), &hour(2)));
    let inbox = farm.root().join("inbox");
    farm.write("inbox/north.csv", &rows);
    farm.write("inbox/Samples/k.csv", land::sheet(2, land::potassium));
    farm.write("inbox/spring/survey.csv", eca_stripes(0, 0.0));
    std::os::unix::fs::symlink(farm.outside("share"), inbox.join("probes/share")).unwrap();
    let pipe = inbox.join("vnir/pipe.csv");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let live = farm.start(&["run"]);
    wait_until("all are told of", || farm.count("problems") == 5);
    let about = |subject: &str| {
        farm.lines(&format!("SELECT problem FROM problems WHERE subject = 'inbox/{subject}'"))
            .concat()
    };
    assert_has(&about("north.csv"), "Move it to inbox/probes");
    assert_has(&about("Samples"), "Move them to inbox/samples");
    assert_has(&about("spring"), "Move them to inbox/eca");
    assert_has(&about("probes/share"), "where there is nothing");
    assert_has(&about("vnir/pipe.csv"), "pipe");

    fs::rename(inbox.join("north.csv"), inbox.join("probes/north.csv")).unwrap();
    ["Samples", "spring"].iter().for_each(|own| fs::remove_dir_all(inbox.join(own)).unwrap());
    fs::create_dir(farm.outside("share")).unwrap();
    fs::remove_file(pipe).unwrap();
    wait_until("all are over", || farm.count("problems") == 0 && farm.count("readings") == 3);
    live.stop();
}
