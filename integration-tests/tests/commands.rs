//! `init`, `sql` and `demo`.

use crate::support::{Farm, PROBE_HEADER, assert_has, hour, wait_until};

#[test]
fn a_new_farm_can_be_queried_and_run_and_is_not_made_twice() {
    let farm = Farm::unmade();
    assert_has(&farm.fails(&["run", "--once"]), "there is no farm at");
    let root = farm.root();
    farm.ok(&["init", root.to_str().unwrap()]);
    assert_eq!(farm.count("readings"), 0);
    assert_has(&farm.run(), "Records taken in: none");
    assert_has(&farm.run(), "Commits: 0");
    assert_has(&farm.fails(&["init", root.to_str().unwrap()]), "a farm already");
}

#[test]
fn the_examples_in_a_new_farm_toml_are_valid() {
    let farm = Farm::unmade();
    farm.ok(&["init", farm.root().to_str().unwrap()]);
    let template = std::fs::read_to_string(farm.root().join("farm.toml")).unwrap();
    let is_setting = |line: &&str| line.starts_with('[') || line.split(' ').nth(1) == Some("=");
    let examples: Vec<_> =
        template.lines().map(|line| line.trim_start_matches("# ")).filter(is_setting).collect();
    assert!(examples.len() > 20);
    farm.write("farm.toml", examples.join("\n"));
    // This reads the settings, and reaches none of the servers that they name.
    assert_has(&farm.fails(&["retract", "sample", "none"]), "no stored record matches");
}

#[test]
fn invalid_settings_with_no_good_version_before_them_stop_the_run() {
    let farm = Farm::new("[[alerts]]\nname = 'dry'\nproperty = 'moisture'\nbellow = 0.2\n");
    assert_has(&farm.fails(&["run", "--once"]), "farm.toml: line 4: unknown field `bellow`");
    farm.write("farm.toml", "[[alerts]]\nname = 'dry'\nproperty = 'moistrue'\nbelow = 0.2\n");
    assert_has(&farm.fails(&["run", "--once"]), "\"moistrue\" is not a property");
}

#[test]
fn sql_only_reads_and_keeps_names_as_text() {
    let farm = Farm::new("");
    farm.write("inbox/probes/a.csv", format!("{PROBE_HEADER}=cmd(),{},-0.01\n", hour(0)));
    farm.run();
    assert_eq!(
        farm.lines("SELECT node_id, moisture, field_id, flags FROM readings"),
        ["'=cmd(),-0.01,,out_of_range"]
    );
    assert_eq!(
        farm.sql("SELECT node_id, field_id FROM readings"),
        [serde_json::json!({"node_id": "=cmd()", "field_id": null})]
    );
    assert_has(
        &farm.ok(&["sql", "SELECT node_id FROM alerts JOIN readings USING (node_id)"]),
        "| node_id |",
    );

    let copy = farm.outside("copy.csv");
    for statement in
        [&format!("COPY readings TO '{copy}'"), "DROP TABLE readings", "SELECT * FROM 'farm.toml'"]
    {
        farm.fails(&["sql", statement]);
    }
    assert!(!std::path::Path::new(&copy).exists());
}

#[test]
fn every_column_has_a_meaning_and_every_number_has_a_unit() {
    let farm = Farm::new("");
    let bare = "columns JOIN information_schema.columns AS typed USING (table_name, column_name) \
                WHERE description = '' OR (unit IS NULL AND data_type = 'Float64')";
    assert_eq!(farm.count(bare), 0);
}

#[test]
fn the_demo_has_a_history_an_alert_and_estimates_for_a_field_without_samples() {
    let farm = Farm::unmade();
    let live = farm.start(&["demo", farm.root().to_str().unwrap()]);
    wait_until("an alert is printed", || live.printed().contains("ALERT  dry: sim-000"));
    wait_until("the scenes give estimates", || {
        farm.count("latest WHERE field_id = 'south-3' AND property = 'k'") == 1
    });
    wait_until("the hot spot is mapped", || {
        farm.count("field_estimates WHERE field_id = 'south-3' AND area_over_limit_ha > 0") == 1
    });
    wait_until("every field has zones", || {
        farm.count("(SELECT DISTINCT field_id FROM zones WHERE zone = 2)") == 6
    });
    wait_until("the photos are classified", || {
        farm.count("photos WHERE validated AND field_id = 'south-3'") >= 5
    });
    let printed = live.stop();
    assert_has(&printed, "ALERT  lead: south-2");
    assert!(farm.count("readings WHERE method = 'lab'") > 6 * 72);
    assert_eq!(farm.rejects(), "");
    let queries: Vec<_> = printed.lines().filter_map(|line| line.split('"').nth(1)).collect();
    assert!(
        queries.len() >= 3 && queries.iter().all(|query| !farm.sql(query).is_empty()),
        "{printed}"
    );

    let taken = Farm::new("");
    assert_has(&taken.fails(&["demo", taken.root().to_str().unwrap()]), "is in use");
}
