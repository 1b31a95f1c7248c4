//! What is stored stays, and is stored once, whatever happens to its file or its mapping.

use std::fs;
use std::os::unix::fs::FileExt;
use std::process::Command;
use std::time::{Duration, SystemTime};

use crate::support::survey::eca_stripes;
use crate::support::{Broker, DRY_RULE, Farm, PROBE_HEADER, assert_has, hour, land, wait_until};

const LOG: &str = "inbox/probes/log.csv";

fn rows(hours: std::ops::Range<i64>, moisture: f64) -> String {
    hours.map(|hours| format!("n,{},{moisture}\n", hour(hours))).collect()
}

fn journaled(farm: &Farm) -> usize {
    farm.count("observations WHERE section = 'nodes'")
}

/// Few rows in many bytes, by way of a column of text.
fn padded(node: &str, hours: std::ops::Range<i64>) -> String {
    hours.map(|hours| format!("{node},{},0.31,{}\n", hour(hours), "x".repeat(2000))).collect()
}

#[test]
fn impossible_values_cost_only_their_rows_whether_read_whole_or_as_the_file_grows() {
    let (start, rest) = (format!("{PROBE_HEADER}{}", rows(0..20, 0.1)), rows(20..24, 6.5));
    let (whole, growing) = (Farm::new(DRY_RULE), Farm::new(DRY_RULE));
    growing.write(LOG, &start);
    growing.run();
    growing.append(LOG, &rest);
    whole.write(LOG, start + &rest);
    for farm in [whole, growing] {
        assert!(!farm.run().contains("void"));
        assert_eq!(farm.count("readings WHERE moisture = 0.1"), 20, "{}", farm.rejects());
        assert_eq!((farm.count("rejects"), farm.count("alerts WHERE resolved_at IS NULL")), (4, 1));
    }
}

#[test]
fn a_mapping_under_which_a_stored_file_no_longer_reads_is_a_problem_and_removes_nothing() {
    let farm = Farm::new(DRY_RULE);
    farm.write("fields.geojson", land::fields(1));
    farm.write(LOG, format!("{PROBE_HEADER}{}n,01-05-2026x09h,0.1\n", rows(0..5, 0.1)));
    farm.write("inbox/samples/k.csv", land::sheet(1, land::potassium));
    farm.write("inbox/eca/survey.csv", eca_stripes(0, 0.0));
    farm.run();
    let (before, rejects) = (farm.tables(), farm.rejects());
    let mappings = "[[mappings]]\nfiles = 'log.csv'\ntime_format = '%d-%m-%Yx%Hh'\n\
                    [[mappings]]\nfiles = 'k.csv'\ncolumns = { lon = 'absent' }\n\
                    [[mappings]]\nfiles = 'survey.csv'\ncolumns = { lon = 'absent' }\n";
    farm.write("farm.toml", format!("{DRY_RULE}{mappings}"));
    farm.run();
    farm.assert_tables_are(&before, "under the bad mappings");
    assert_eq!(farm.rejects(), rejects);
    let refusing = "problems WHERE problem LIKE '%no longer reads%'";
    assert_eq!(farm.count(refusing), 3, "{}", farm.problems());

    farm.append(LOG, &rows(5..6, 0.1));
    farm.run();
    assert_eq!((farm.count("readings"), farm.count(refusing)), (6, 3));
    farm.write("farm.toml", DRY_RULE);
    farm.run();
    assert_eq!((farm.count("readings"), farm.count(refusing)), (6, 0));
}

#[test]
fn a_last_line_without_an_end_outlasts_a_touch_and_a_bad_mapping() {
    let farm = Farm::new(DRY_RULE);
    farm.write(LOG, format!("{PROBE_HEADER}n,{},0.1", hour(0)));
    farm.run();
    fs::File::open(farm.root().join(LOG)).unwrap().set_modified(SystemTime::now()).unwrap();
    farm.write(
        "farm.toml",
        format!("{DRY_RULE}[[mappings]]\nfiles = '*'\ntime_format = '%d.%m.%Y'"),
    );
    assert!(!farm.run().contains("void"));
    assert_has(&farm.problems(), "no longer reads");
    assert_eq!(farm.count("readings"), 1);
}

#[test]
fn a_zone_that_loses_one_row_waits_until_a_person_says_that_it_is_right() {
    let farm = Farm::new("");
    let times = ["01:30", "02:30", "03:30"].map(|time| format!("n,2026-03-08 {time},0.3\n"));
    farm.write(LOG, format!("{PROBE_HEADER}{}", times.concat()));
    farm.run();
    farm.write("farm.toml", "time_zone = 'America/Chicago'\n");
    farm.run();
    assert_has(&farm.problems(), "It would lose 1 row, as in line 3");
    let times = || farm.lines("SELECT time FROM readings ORDER BY 1");
    assert_eq!(times().len(), 3);
    farm.ok(&["rejects", "retry", "log.csv"]);
    assert_eq!(times(), ["2026-03-08T07:30:00Z", "2026-03-08T08:30:00Z"]);
}

#[test]
fn the_farm_s_zone_moves_the_times_that_name_none_and_journals_no_others() {
    let farm = Farm::new("");
    farm.write("inbox/probes/local.csv", format!("{PROBE_HEADER}local,2026-05-01 06:00,0.3\n"));
    farm.write(LOG, format!("{PROBE_HEADER}{}", rows(0..3, 0.3)));
    for (settings, hours) in [("", 6), ("time_zone = 'America/Chicago'", 11), ("name = 'a'", 6)] {
        farm.write("farm.toml", settings);
        farm.run();
        assert_eq!(farm.lines("SELECT time FROM readings WHERE node_id = 'local'"), [hour(hours)]);
    }
    assert_eq!(farm.count("observations WHERE section = 'nodes' AND node_id = 'n'"), 3);
}

#[test]
fn an_export_that_is_rewritten_journals_only_what_changed() {
    let farm = Farm::new("");
    for shift in 0..3 {
        farm.write(LOG, format!("{PROBE_HEADER}{}", rows(shift..shift + 168, 0.3)));
        farm.run();
        assert_eq!(
            (journaled(&farm), farm.count("readings")),
            (168 + shift as usize, 168 + shift as usize)
        );
    }
    fs::remove_file(farm.root().join(LOG)).unwrap();
    farm.run();
    let edited = [rows(3..80, 0.3), rows(80..81, 0.25), rows(81..171, 0.3)].concat();
    farm.write(LOG, format!("{PROBE_HEADER}{edited}"));
    farm.run();
    assert_eq!(journaled(&farm), 172);
    assert_eq!(farm.lines("SELECT time FROM readings WHERE moisture = 0.25"), [hour(80)]);

    farm.write("inbox/probes/fix.csv", format!("{PROBE_HEADER}{}", rows(50..51, 0.4)));
    farm.run();
    farm.copy(&farm.root().join(LOG), "inbox/probes/archive");
    farm.run();
    assert_eq!(farm.lines("SELECT time FROM readings WHERE moisture = 0.4"), [hour(50)]);
}

#[test]
fn an_edit_in_the_middle_of_a_large_file_is_noticed_though_the_file_grows_too() {
    let farm = Farm::new("");
    let text = format!("node_id,time,moisture,note\n{}", padded("n", 0..600));
    farm.write(LOG, &text);
    let live = farm.start(&["run"]);
    wait_until("it is read", || farm.count("readings") == 600);
    let middle = text.find(&format!("{},0.31", hour(300))).unwrap() + hour(300).len();
    let file = fs::File::options().write(true).open(farm.root().join(LOG)).unwrap();
    file.write_all_at(padded("n", 600..601).as_bytes(), text.len() as u64).unwrap();
    file.write_all_at(b",0.22", middle as u64).unwrap();
    drop(file);
    wait_until("the edit is in", || farm.count("readings WHERE moisture = 0.22") == 1);
    live.stop();
    assert_eq!((farm.count("readings"), journaled(&farm)), (601, 602));
}

#[test]
fn a_correction_written_after_a_large_file_wins_though_other_files_pass_that() {
    let farm = Farm::new("");
    farm.write(LOG, format!("node_id,time,moisture,note\n{}", padded("n", 0..2200)));
    farm.write("inbox/probes/other.csv", format!("{PROBE_HEADER}other,{},0.3\n", hour(0)));
    farm.write("inbox/probes/fix.csv", format!("{PROBE_HEADER}{}", rows(2199..2200, 0.4)));
    let live = farm.start(&["run"]);
    wait_until("all is in", || journaled(&farm) == 2202);
    live.stop();
    assert_eq!(farm.lines("SELECT time FROM readings WHERE moisture = 0.4"), [hour(2199)]);
}

#[test]
fn another_field_s_survey_of_the_same_name_stays_beside_the_first_and_a_correction_replaces() {
    let broker = Broker::new(&["eca"]);
    for way in ["overwritten", "sent", "kafka"] {
        let farm = Farm::new(&if way == "kafka" { broker.settings() } else { String::new() });
        farm.write("fields.geojson", land::fields(2));
        let with_stray_point = eca_stripes(0, 0.0) + "15.3,52.2,40\n";
        for survey in [with_stray_point, eca_stripes(1, 0.0), eca_stripes(0, 0.0001)] {
            if way == "overwritten" {
                farm.write("inbox/eca/typed.csv", survey);
            } else {
                farm.ok(&["send", "eca", &farm.script(&survey)]);
            }
            farm.run();
        }
        let layers = "SELECT layer_id FROM layers WHERE content LIKE '400 points%' ORDER BY 1";
        assert_eq!(farm.lines(layers), ["eca/typed.csv", "eca/typed.csv (2)"], "{way}");
        assert_eq!(
            (farm.count("layers"), farm.count("(SELECT DISTINCT field_id FROM zones)")),
            (2, 2)
        );
        farm.ok(&["retract", "layer", "eca/typed.csv (2)"]);
        assert_eq!(farm.lines("SELECT DISTINCT field_id FROM zones"), ["f00"], "{way}");
    }
}

#[test]
fn another_logger_s_file_of_the_same_name_keeps_the_first_s_rows_and_rejects() {
    let farm = Farm::new("");
    for text in [format!("a,{},0.3\na,never,0.3\n", hour(0)), format!("b,{},0.2\n", hour(0))] {
        farm.ok(&["send", "probes", &farm.script(&format!("{PROBE_HEADER}{text}"))]);
        farm.run();
    }
    assert_eq!(farm.lines("SELECT node_id, moisture FROM readings ORDER BY 1"), ["a,0.3", "b,0.2"]);
    assert_eq!(farm.count("rejects"), 1);
}

#[test]
fn a_refused_file_is_not_lost_to_another_logger_s_of_the_same_name() {
    let broker = Broker::new(&["probes"]);
    let mapping = "[[mappings]]\nfiles = 'typed.csv'\ncolumns = { moisture = 'nass' }\n";
    let file = |header, node, value| format!("node_id,time,{header}\n{node},{},{value}\n", hour(0));
    let (north, south) = (file("nass", "north", 0.21), file("nass", "south", 0.22));
    let both = vec!["north,0.21", "south,0.22"];
    for (settings, second, expected) in [
        (String::new(), south.clone(), both.clone()),
        (broker.settings(), south, both.clone()),
        (String::new(), file("moisture", "south", 0.22), both),
        (String::new(), file("moisture", "north", 0.25), vec!["north,0.25"]),
    ] {
        let farm = Farm::new(&settings);
        for text in [&north, &second] {
            farm.ok(&["send", "probes", &farm.script(text)]);
            farm.run();
        }
        farm.write("farm.toml", format!("{settings}{mapping}"));
        farm.run();
        assert_eq!(farm.lines("SELECT node_id, moisture FROM readings ORDER BY 1"), expected);
    }
}

#[test]
fn the_outbox_keeps_only_what_is_not_yet_taken_in() {
    let broker = Broker::new(&["probes"]);
    let farm = Farm::new(&broker.settings());
    let large = format!("node_id,time,moisture,note\n{}", padded("n", 0..500));
    let waiting = || fs::read_dir(farm.root().join("data/outbox")).unwrap().count();
    (0..2).for_each(|_| drop(farm.ok(&["send", "probes", &farm.script(&large)])));
    assert_eq!(waiting(), 2);
    farm.run();
    assert_eq!((waiting(), journaled(&farm), farm.rejects()), (0, 500, "".into()));
    farm.ok(&["send", "probes", &farm.script(&format!("{large}n,never,0.3,x\n"))]);
    farm.run();
    assert_eq!((waiting(), farm.count("rejects")), (1, 1));
}

/// A farm whose run was killed while it read a file.
fn killed_while_reading() -> Farm {
    let farm = Farm::new("");
    let row = |second: i64| format!("n,{},0.3\n", 1_777_593_600 + 60 * second);
    farm.write(LOG, format!("{PROBE_HEADER}{}", (0..40_000).map(row).collect::<String>()));
    let live = farm.start(&["run"]);
    let markers = || fs::read_dir(farm.root().join("data/reading")).map_or(0, Iterator::count);
    while markers() == 0 {
        assert!(!live.printed().contains("error"), "{}", live.printed());
        std::thread::sleep(Duration::from_millis(2));
    }
    drop(live);
    assert_eq!(markers(), 1);
    farm
}

#[test]
fn a_kill_is_not_held_against_the_file_that_was_being_read() {
    let farm = killed_while_reading();
    farm.run();
    assert_eq!((journaled(&farm), farm.rejects()), (40_000, "".into()));
}

/// Waits for a run's child that has all these files among its arguments, and does to it what a
/// failed allocation does. Returns its id, which is not `earlier`.
#[cfg(target_os = "linux")]
fn crash_trial(live: &mut crate::support::Live, files: &[&str], earlier: Option<&str>) -> String {
    let threads = format!("/proc/{}/task", live.id());
    let is_meant = |child: &&str| {
        let command = fs::read_to_string(format!("/proc/{child}/cmdline")).unwrap_or_default();
        Some(*child) != earlier && files.iter().all(|file| command.contains(file))
    };
    let trial = loop {
        assert!(!live.has_ended(), "{}", live.printed());
        let threads = fs::read_dir(&threads).unwrap().flatten();
        let children =
            threads.filter_map(|own| fs::read_to_string(own.path().join("children")).ok());
        match children.collect::<String>().split_whitespace().find(is_meant) {
            Some(child) => break child.to_string(),
            None => std::thread::sleep(Duration::from_millis(2)),
        }
    };
    assert!(
        Command::new("sh").arg("-c").arg(format!("kill -ABRT {trial}")).status().unwrap().success()
    );
    trial
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_that_crashes_a_joint_trial_is_rejected_and_the_others_are_read() {
    let survey = |field: usize, side: i32| {
        let (lon, lat) = land::centre(field);
        let point = |index: i32| {
            let [east, north] =
                [index % side, index / side].map(|step| (f64::from(step) - 9.5) * 0.00004);
            serde_json::json!({
                "type": "Feature",
                "geometry": {"type": "Point", "coordinates": [lon + east, lat + north]},
                "properties": {"eca": 20.5 + f64::from(index % 7)},
            })
            .to_string()
        };
        let points = Vec::from_iter((0..side * side).map(point)).join(",");
        format!(r#"{{"type":"FeatureCollection","features":[{points}]}}"#)
    };
    let farm = Farm::new("");
    farm.write("fields.geojson", land::fields(2));
    farm.write("inbox/eca/before.geojson", survey(0, 20));
    // About 14 MB: small enough to be tried, and slow enough for its trials to be caught.
    farm.write("inbox/eca/crash.geojson", survey(0, 300));
    farm.write("inbox/eca/next.geojson", survey(1, 20));
    let mut live = farm.start(&["run", "--once"]);
    let joint = crash_trial(&mut live, &["before.geojson", "crash.geojson", "next.geojson"], None);
    crash_trial(&mut live, &["crash.geojson"], Some(&joint));
    wait_until("the run ends", || live.has_ended());
    assert_has(&farm.rejects(), "crash.geojson, file: reading it crashes the reader");
    assert_eq!((farm.count("rejects"), farm.count("layers")), (1, 2), "{}", farm.rejects());
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_that_crashes_its_reader_is_rejected_and_the_next_is_read() {
    let farm = killed_while_reading();
    farm.write("inbox/probes/next.csv", format!("{PROBE_HEADER}next,{},0.3\n", hour(0)));
    let mut live = farm.start(&["run", "--once"]);
    crash_trial(&mut live, &["log.csv"], None);
    wait_until("the run ends", || live.has_ended());
    assert_has(&farm.rejects(), "log.csv, file: reading it crashes the reader");
    assert_eq!(farm.count("readings WHERE node_id = 'next'"), 1);
}

#[test]
fn a_huge_file_is_rejected_unread() {
    let farm = Farm::new("");
    fs::File::create(farm.root().join(LOG)).unwrap().set_len(1 << 40).unwrap();
    farm.write("inbox/probes/next.csv", format!("{PROBE_HEADER}{}", rows(0..1, 0.3)));
    farm.run();
    assert_has(&farm.rejects(), "the limit is 1024");
    assert_eq!(farm.count("readings"), 1);
}
