//! Rates from a map and from a composite, in fields without zones.

use serde_json::json;

use super::at;
use crate::support::hot_spot::{collection, place, rectangle};
use crate::support::{Farm, assert_has, number};

const SETTINGS: &str = "
[maps]
properties = ['ph']
cell_m = 20

[[recommendations]]
name = 'lime'
product = 'Limestone'
unit = 't/ha'
rate = 'factor * (6.5 - ph)'
by_cell = true
";

/// From 5 in the west to 7 in the east.
fn ph(east: f64) -> f64 {
    5.0 + east / 200.0
}

#[test]
fn a_mapped_field_gets_a_rate_for_each_cell_and_the_others_one_or_a_reason() {
    let farm = Farm::new(SETTINGS);
    let field = |(name, west): (&str, f64)| {
        rectangle((west, 0.0), (west + 400.0, 400.0), json!({"name": name, "Factor": 8}), place)
    };
    let fields = [("mapped", 0.0), ("mixed", 5000.0), ("unsampled", 9000.0)];
    farm.write("fields.geojson", collection(fields.map(field)));
    let spot = |index: u32| {
        let [east, south] = [index % 6, index / 6].map(|step| 10.0 + 76.0 * f64::from(step));
        let noise = 0.05 * f64::from(index * index).sin();
        format!("s{index},,{},2026-03-10,{:.2}\n", at(east, south), ph(east) + noise)
    };
    let spots: String = (0..36).map(spot).collect();
    let sheet = format!("sample_id,field_id,lon,lat,date,pH\nc,mixed,,,2026-03-10,6.0\n{spots}");
    farm.write("inbox/samples/lab.csv", sheet);
    farm.run();

    let rows = farm.sql(
        "SELECT r.*, amount FROM rates r JOIN rate_totals t ON r.field_id = t.field_id ORDER BY r.field_id",
    );
    let [mapped, mixed, unsampled] = &rows[..] else { panic!("{rows:?}") };
    let [low, rate, high] = ["low", "rate", "high"].map(|column| number(&mapped[column]));
    assert!(low < rate && rate < high && (rate - 4.0).abs() < 0.4, "{mapped}");
    // The east quarter needs none, and cannot make up for the rest: 4.5 t/ha on 16 ha.
    assert!((number(&mapped["amount"]) - 72.0).abs() < 4.0, "{mapped}");
    let raster = farm.root().join(mapped["cell_rates"].as_str().unwrap());
    for (east, expected) in [(90.0, 8.4), (210.0, 3.6), (370.0, 0.0)] {
        let spot = place((east, 190.0));
        let mut read = std::process::Command::new("gdallocationinfo");
        read.args(["-valonly", "-wgs84"])
            .arg(&raster)
            .args([spot.lon, spot.lat].map(|it| it.to_string()));
        let rate: f64 =
            String::from_utf8(read.output().unwrap().stdout).unwrap().trim().parse().unwrap();
        assert!((rate - expected).abs() < 0.6, "{rate} at {east} m");
    }

    assert_eq!((number(&mixed["rate"]), &mixed["basis"]), (4.0, &json!("field mean")));
    assert_has(mixed["note"].as_str().unwrap(), "no validated map of ph");
    assert!(unsampled["rate"].is_null() && unsampled["amount"].is_null(), "{unsampled}");
    assert_has(unsampled["reason"].as_str().unwrap(), "no value of ph");
}
