//! Real fields, sampled more than once.

use std::path::PathBuf;

use serde_json::Value;

use crate::support::{Farm, data, number};

fn case(path: &str) -> PathBuf {
    data(&format!("../cases/soil/{path}"))
}

/// The farm after a run for each sheet.
fn farm(name: &str, sheets: &[PathBuf]) -> Farm {
    let farm = Farm::new(&std::fs::read_to_string(case(&format!("{name}/farm.toml"))).unwrap());
    farm.copy(&case(&format!("{name}/fields.geojson")), ".");
    for sheet in sheets {
        farm.copy(sheet, "inbox/samples");
        farm.run();
    }
    farm
}

#[track_caller]
fn only_row(farm: &Farm, from: &str) -> Value {
    let mut rows = farm.sql(&format!("SELECT * FROM {from}"));
    assert_eq!(rows.len(), 1, "{rows:?}");
    println!("{}", rows[0]);
    rows.remove(0)
}

/// A figure, which must lie inside its interval.
#[track_caller]
fn bounded(row: &Value, columns: [&str; 3]) -> [f64; 3] {
    let [low, value, high] = columns.map(|column| number(&row[column]));
    assert!(low < value && value < high, "{row}");
    [low, value, high]
}

const MEAN: [&str; 3] = ["low", "value", "high"];
const AREA: [&str; 3] = ["area_over_limit_low_ha", "area_over_limit_ha", "area_over_limit_high_ha"];

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn one_later_sample_elsewhere_neither_becomes_the_fields_value_nor_ends_its_alert() {
    let farm = farm("one-spot", &[case("one-spot/october.csv"), case("one-spot/december.csv")]);
    let ph = only_row(&farm, "latest");
    assert!((number(&ph["value"]) - 5.4).abs() < 0.1 && ph["samples"] == 11, "{ph}");
    assert_eq!(
        farm.lines("SELECT rule, started_at, resolved_at, method, depth_cm, samples FROM alerts"),
        ["lime,2026-10-15T00:00:00Z,,cacl2,30.0,10"]
    );
    assert_eq!(farm.count("field_changes"), 0);
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn the_newest_campaign_is_mapped_and_the_fall_since_the_one_before_has_an_interval() {
    let sheets = [case("two-campaigns/2012.csv"), case("two-campaigns/2026.csv")];
    let farm = farm("two-campaigns", &sheets);
    let map = only_row(&farm, "field_estimates");
    assert!((bounded(&map, MEAN)[1] - 5.8).abs() < 0.05 && map["samples"] == 125, "{map}");
    let [low, area, high] = bounded(&map, AREA);
    assert!((area - 46.0).abs() < 3.0 && low < 46.0 && 46.0 < high, "{map}");
    assert_eq!(bounded(&only_row(&farm, "latest"), MEAN), bounded(&map, MEAN));

    let change = only_row(&farm, "field_changes");
    let [low, _, high] = bounded(&change, ["low", "change", "high"]);
    assert!(-0.75 < low && low < -0.6 && -0.6 < high && high < -0.45, "{change}");
    assert_eq!(farm.lines("SELECT rule FROM alerts WHERE resolved_at IS NULL"), ["lime"]);
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn the_area_over_a_limit_is_the_expected_one_and_a_follow_up_does_not_shift_the_mean() {
    let survey = data("spectra/meuse-pb/samples.csv");
    let sheets = [survey, case("meuse-area/correction.csv"), case("meuse-area/follow-up.csv")];
    let farm = farm("meuse-area", &sheets);
    let north = "WHERE field_id = 'north' AND property = 'pb'";
    let map = only_row(&farm, &format!("field_estimates {north}"));
    assert!((13.0..=20.0).contains(&bounded(&map, AREA)[1]), "{map}");
    assert!((bounded(&map, MEAN)[1] - 150.0).abs() < 15.0, "{map}");
    assert_eq!(bounded(&only_row(&farm, &format!("latest {north}")), MEAN), bounded(&map, MEAN));
    assert_eq!(farm.count("samples WHERE property = 'pb'"), 165);
}
