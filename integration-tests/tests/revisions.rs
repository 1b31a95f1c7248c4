//! Corrections, retractions and edits to the farm revise the rows that they affect, and no others.

use crate::support::{DRY_RULE, Farm, PROBE_HEADER, assert_has, hour, land, wait_until};

/// Two nodes, with a reading of 0.3 every six hours for forty days.
fn farm_with_history(settings: &str) -> Farm {
    let farm = Farm::new(settings);
    let rows: String =
        (0..160).map(|step| format!("a,{0},0.3\nb,{0},0.3\n", hour(6 * step))).collect();
    farm.write("inbox/probes/history.csv", format!("{PROBE_HEADER}{rows}"));
    farm.run();
    farm
}

/// Runs the farm, whose summary must give these counts. Forecasts and advice follow any reading.
fn assert_revises(farm: &Farm, counts: [&str; 2]) {
    let printed = farm.run();
    let line = printed.lines().find_map(|line| line.strip_prefix("Rows added or revised: "));
    let of_water = ["models", "forecasts", "irrigation_advice"];
    let mut found: Vec<_> = line.unwrap().split(", ").collect();
    found.retain(|count| !of_water.iter().any(|table| count.ends_with(table)));
    assert_eq!(found, counts);
}

#[test]
fn a_correction_revises_its_row_and_retracting_its_file_undoes_it() {
    let farm = farm_with_history(DRY_RULE);
    let before = farm.tables();
    farm.write("inbox/probes/fix.csv", format!("{PROBE_HEADER}a,{},0.1\n", hour(18)));
    assert_revises(&farm, ["1 alerts", "1 readings"]);
    assert_eq!(
        farm.lines("SELECT subject, started_at, resolved_at FROM alerts"),
        [format!("a,{},{}", hour(18), hour(24))]
    );

    farm.copy(&farm.root().join("inbox/probes/history.csv"), "inbox/probes/again");
    assert_has(&farm.run(), "Rows added or revised: none");

    assert_has(&farm.ok(&["retract", "file", "fix.csv"]), "Retracted 1 record.");
    farm.run();
    farm.assert_tables_are(&before, "after the retraction");
    assert_has(&farm.fails(&["retract", "file", "fix.csv"]), "no stored record matches");
    assert_has(&farm.fails(&["retract", "file", "history.csv"]), "several files have that name");
}

#[test]
fn a_correction_is_followed_for_as_many_days_as_it_matters() {
    let farm = farm_with_history(
        "[[alerts]]\nname = 'dry'\nproperty = 'moisture'\nbelow = 0.2\nclear_at = 0.35\n",
    );
    farm.write("inbox/probes/fix.csv", format!("{PROBE_HEADER}a,{},0.1\n", hour(1)));
    assert_has(&farm.run(), "ALERT  dry: a");
    assert_has(&farm.ok(&["retract", "reading", "a", &hour(1)]), "void   dry: a");
    assert_eq!((farm.count("alerts"), farm.count("readings")), (0, 320));
}

#[test]
fn a_sent_file_that_goes_back_to_an_old_value_gives_that_value() {
    let farm = Farm::new("");
    let file = farm.outside("probe.csv");
    for moisture in ["0.3", "0.2", "0.3"] {
        std::fs::write(&file, format!("{PROBE_HEADER}a,{},{moisture}\n", hour(0))).unwrap();
        farm.ok(&["send", "probes", &file]);
        farm.run();
        assert_eq!(farm.lines("SELECT moisture FROM readings"), [moisture]);
    }
    farm.ok(&["retract", "file", &file]);
    assert_eq!(farm.count("readings") + farm.count("latest"), 0);
}

#[test]
fn moving_a_node_leaves_its_past_where_it_was() {
    let farm = farm_with_history("");
    let [(west, lat), (east, _)] = [land::centre(0), land::centre(1)];
    farm.write("fields.geojson", land::fields(2));
    farm.write("nodes.csv", format!("node_id,lon,lat\na,{west},{lat}\n"));
    assert_revises(&farm, ["2 latest", "160 readings"]);

    farm.write(
        "nodes.csv",
        format!("node_id,lon,lat,since\na,{west},{lat},\na,{east},{lat},{}\n", hour(6 * 150)),
    );
    assert_revises(&farm, ["2 latest", "10 readings"]);
    assert_eq!(
        farm.lines("SELECT field_id, count(*) FROM readings GROUP BY 1 ORDER BY 1"),
        ["f00,150", "f01,10", ",160"]
    );
}

#[test]
fn edits_and_retractions_take_effect_while_it_runs_and_an_invalid_edit_does_not() {
    let farm = farm_with_history("");
    let live = farm.start(&["run"]);
    wait_until("it runs", || live.printed().contains("Running"));
    farm.write("farm.toml", "[[alerts]]\nname = 'wet'\nproperty = 'moisture'\nabove = 0.25\n");
    wait_until("the rule applies to the past", || {
        farm.count(&format!("alerts WHERE started_at = '{}'", hour(0))) == 2
    });
    assert_has(&farm.fails(&["run", "--once"]), "already running");

    farm.write("farm.toml", "[[alerts]]\nname = 'wet'\nproperty = 'moisture'\nabove = 25\n");
    wait_until("the edit is reported", || farm.rejects().contains("write 18% as 0.18"));
    assert_has(
        &farm.ok(&["retract", "reading", "b", &hour(0), "--to", &hour(2000)]),
        "160 records",
    );
    assert_has(&live.stop(), "ALERT  wet: a");

    assert_has(&farm.fails(&["run", "--once"]), "write 18% as 0.18");
    assert_eq!(farm.lines("SELECT rule, subject FROM alerts"), ["wet,a"]);
}

#[test]
fn a_table_that_was_deleted_is_derived_again() {
    let farm = farm_with_history("");
    let before = farm.tables();
    std::fs::remove_dir_all(farm.root().join("data/tables/readings")).unwrap();
    farm.run();
    farm.assert_tables_are(&before, "after the loss");
}
