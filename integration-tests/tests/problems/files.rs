//! Slips in `farm.toml`, `nodes.csv` and the fields file.

use std::fs;

use super::{
    FIELDS, NODES, healthy_farm, open_alerts, readings, settings, wait_for_no_problems,
    wait_for_problem,
};
use crate::support::{Farm, PROBE_HEADER, assert_has, http, wait_until};

#[test]
fn a_problem_shows_everywhere_until_it_is_mended() {
    let farm = healthy_farm();
    let live = farm.start(&["run", "--http", "127.0.0.1:0"]);
    let get = |path: &str| http(&format!("{}{path}", live.dashboard()), &[], None);
    wait_until("the farm is healthy", || get("healthz").0 == 200 && open_alerts(&farm).len() == 2);

    farm.write("farm.toml", format!("{}<b>belwo = 1\n", settings()));
    wait_for_problem(&farm, "line 12");
    wait_until("it is a reject", || farm.rejects().contains("farm.toml, file: line 12"));
    assert_has(&farm.ok(&["status"]), "Problem with farm.toml, since 20");
    assert_has(&get("").1, "This farm has 1 problem");
    assert_eq!(get("healthz").0, 503);
    wait_until("the metric counts it", || get("metrics").1.contains("soilflow_problems 1\n"));
    assert_eq!(open_alerts(&farm), ["dry", "lead"]);

    farm.write("farm.toml", settings());
    wait_for_no_problems(&farm);
    assert!(!farm.ok(&["status"]).contains("Problem with"));
    assert!(!get("").1.contains("This farm has 1"));
    assert_eq!(get("healthz").0, 200);
    wait_until("the metric is 0", || get("metrics").1.contains("soilflow_problems 0\n"));
    assert_eq!(farm.count("observations WHERE section = 'rejects'"), 1);
}

#[test]
fn a_run_does_not_start_on_faulty_settings() {
    let farm = healthy_farm();
    farm.run();
    for slip in ["[server]\nToken = 'x'", "[Server]\ntoken = 'x'", "[server]\ntokn = 'x'"] {
        farm.write("farm.toml", format!("{}{slip}\n", settings()));
        for run in [&["run", "--http", "127.0.0.1:0"][..], &["run", "--once"]] {
            assert_has(&farm.fails(run), "farm.toml: line 1");
        }
        assert_has(&farm.ok(&["status"]), "soilflow will not start");
    }
    assert_eq!(open_alerts(&farm), ["dry", "lead"]);
}

#[test]
fn a_setting_that_waits_for_a_restart_is_a_problem_until_then() {
    let with_url = |host: &str| format!("{}[server]\nurl = 'https://{host}'\n", settings());
    let farm = healthy_farm();
    farm.write("farm.toml", with_url("first.example"));
    let live = farm.start(&["run", "--http", "127.0.0.1:0"]);
    wait_until("the alerts open", || open_alerts(&farm).len() == 2);
    farm.write("farm.toml", with_url("second.example"));
    wait_for_problem(&farm, "[server] has changed");
    let host = [("Host", "second.example")];
    assert_eq!(http(&format!("{}metrics", live.dashboard()), &host, None).0, 403);
    live.stop();

    let live = farm.start(&["run", "--http", "127.0.0.1:0"]);
    wait_for_no_problems(&farm);
    assert_eq!(http(&format!("{}metrics", live.dashboard()), &host, None).0, 200);
}

#[test]
fn a_rule_for_an_unknown_field_is_a_problem_that_keeps_its_age() {
    let farm = healthy_farm();
    farm.write("farm.toml", settings().replacen("north", "nroth", 1));
    farm.ok(&["run", "--once", "--now", "2026-05-01T07:00:00Z"]);
    farm.ok(&["run", "--once", "--now", "2026-05-01T09:00:00Z"]);
    let rows = farm.lines("SELECT subject, since FROM problems WHERE problem LIKE '%nroth%'");
    assert_eq!(rows, ["rule dry,2026-05-01T07:00:00Z"]);
}

#[test]
fn a_file_that_is_gone_or_empty_ends_no_alert_until_it_is_confirmed() {
    let no_fields = r#"{"type": "FeatureCollection", "features": []}"#;
    for (file, good, empty) in
        [("nodes.csv", NODES, "node_id,lon,lat\n"), ("fields.geojson", FIELDS, no_fields)]
    {
        let farm = healthy_farm();
        farm.run();
        for content in [None, Some(""), Some(empty)] {
            match content {
                Some(content) => farm.write(file, content),
                None => fs::remove_file(farm.root().join(file)).unwrap(),
            }
            farm.run();
            assert_has(&farm.problems(), "soilflow confirm");
            assert_eq!(open_alerts(&farm), ["dry", "lead"], "{file} as {content:?}");
        }
        farm.write(file, good);
        farm.run();
        assert_eq!(farm.problems() + &farm.rejects(), "");

        farm.write(file, empty);
        farm.ok(&["confirm", file]);
        farm.run();
        assert_eq!(farm.rejects(), "");
        assert!(!open_alerts(&farm).contains(&"dry".into()));
    }
}

#[test]
fn a_farm_does_without_its_settings_only_once_that_is_confirmed() {
    let farm = healthy_farm();
    farm.run();
    fs::remove_file(farm.root().join("farm.toml")).unwrap();
    assert_has(&farm.fails(&["run", "--once"]), "soilflow confirm farm.toml");
    assert_eq!(open_alerts(&farm), ["dry", "lead"]);
    farm.ok(&["confirm", "farm.toml"]);
    farm.run();
    assert_eq!(farm.count("alerts"), 0);
}

#[test]
fn a_new_farm_has_the_zone_of_its_machine_and_a_lead_limit_that_follows_ph() {
    let farm = Farm::unmade();
    let mut init = farm.command(&["init", farm.root().to_str().unwrap()]);
    assert!(init.env("TZ", "America/Chicago").output().unwrap().status.success());
    farm.run();
    assert_eq!(farm.problems(), "");

    farm.write("fields.geojson", FIELDS);
    farm.write("inbox/probes/a.csv", format!("{PROBE_HEADER}p1,2026-05-01 06:00,0.3\n"));
    let sheet = "sample_id,lon,lat,pH,Pb (mg/kg)\ns1,10.001,50.001,5.9,105\n";
    farm.write("inbox/samples/lab.csv", sheet);
    farm.ok(&["run", "--once", "--now", "2026-05-01T12:00:00Z"]);
    assert_eq!(farm.lines("SELECT time FROM readings"), ["2026-05-01T11:00:00Z"]);
    assert_eq!(farm.lines("SELECT rule, threshold FROM alerts"), ["lead-limit,90.0"]);
}

#[test]
fn a_bad_reading_is_a_problem_for_a_day_and_a_bad_lab_result_until_it_is_mended() {
    let farm = Farm::new("");
    farm.write("inbox/probes/a.csv", format!("{}p1,2026-05-01 09:00,wet\n", readings(6)));
    farm.write("inbox/samples/b.csv", "sample_id,field,Pb (mg/kg)\ns1,north,30\ns2,north,1O5\n");
    let subjects = |now| {
        farm.ok(&["run", "--once", "--now", now]);
        farm.lines("SELECT subject FROM problems ORDER BY subject")
    };
    assert_eq!(subjects("2026-05-01T12:00:00Z"), ["inbox/probes/a.csv", "inbox/samples/b.csv"]);
    assert_eq!(subjects("2026-05-02T13:00:00Z"), ["inbox/samples/b.csv"]);
    assert_eq!(farm.count("rejects"), 2);
}
