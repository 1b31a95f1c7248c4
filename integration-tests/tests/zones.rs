//! Survey layers in, zones and prescriptions out.

mod locks;
mod season;

use std::process::Command;

use crate::support::survey::{GEORGIA, eca_stripes, georgia};
use crate::support::{Broker, Farm, assert_has, data, land, number};

fn ogrinfo(path: &str, query: &str) -> String {
    let output = Command::new("ogrinfo")
        .args(["-q", "-dialect", "sqlite", "-sql", query, path])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Two fields, of which the first has an ECa survey that is low in the north and high in the south.
fn surveyed(settings: &str) -> Farm {
    let farm = Farm::new(settings);
    farm.write("fields.geojson", land::fields(2));
    farm.write("inbox/eca/survey.csv", eca_stripes(0, 0.0));
    farm
}

#[test]
fn zones_follow_a_survey_and_know_their_samples_and_nodes() {
    let farm = surveyed("");
    let (lon, lat) = land::centre(0);
    farm.write("nodes.csv", format!("node_id,lon,lat\nnorth,{lon},{}\n", lat + 0.0003));
    farm.write(
        "inbox/samples/a.csv",
        format!(
            "sample_id,lon,lat,pH\na,{lon},{},5.5\nb,{lon},{},7.5\n",
            lat + 0.0003,
            lat - 0.0003
        ),
    );
    farm.run();
    assert_eq!(farm.rejects(), "");
    let zones = farm
        .lines("SELECT field_id, zone, round(eca_shallow / 20) * 20, nodes FROM zones ORDER BY 2");
    assert_eq!(zones, ["f00,1,20.0,north", "f00,2,60.0,"]);
    assert_eq!(farm.lines("SELECT zone, value FROM zone_estimates ORDER BY 1"), ["1,5.5", "2,7.5"]);
    let area = number(&farm.sql("SELECT sum(area_ha) AS ha FROM zones")[0]["ha"]);
    assert!(
        (area - 0.489).abs() < 0.01 && (farm.count("zone_cells") as f64 * 9e-4 - area).abs() < 0.02,
        "{area}"
    );
    assert_eq!(
        farm.count(&format!(
            "zone_cells WHERE abs(lat - {lat}) > 0.00006 AND (zone = 1) != (lat > {lat})"
        )),
        0
    );

    // Another field's layer leaves this one's zones and cells alone.
    let before = farm.lines("SELECT DISTINCT cells_id FROM zone_cells");
    farm.write("inbox/eca/other.csv", eca_stripes(1, 0.0));
    assert_has(&farm.run(), "1 fields zoned");
    assert_eq!(
        farm.lines("SELECT DISTINCT cells_id FROM zone_cells WHERE field_id = 'f00'"),
        before
    );

    farm.ok(&["retract", "file", "survey.csv"]);
    assert_eq!(
        farm.lines("SELECT field_id FROM zone_cells UNION SELECT field_id FROM zones"),
        ["f01"]
    );
}

#[test]
fn rates_make_a_prescription_until_the_zones_change() {
    let farm = surveyed("");
    assert_has(
        &farm.fails(&["export", "zones", "--out", &farm.outside("none.gpkg")]),
        "no field has zones",
    );
    farm.run();
    for name in ["zones.geojson", "zones.gpkg", "zones.tif", "rates.csv"] {
        farm.ok(&["export", "zones", "--out", &farm.outside(name)]);
    }
    let output = farm.output(&["export", "zones", "--out", &farm.outside("zones.shp")]);
    assert_has(&String::from_utf8_lossy(&output.stderr), "no zones, and are left out: f01.");
    farm.ok(&["export", "zones", "--features", "--out", &farm.outside("features.tif")]);
    let sheet = crate::support::read_csv(farm.outside("rates.csv").as_ref());
    let row = |row: &std::collections::HashMap<String, String>| {
        format!("f00;{0};{1};{0}20,5;kg/ha\n", row["zone"], row["zoning_id"])
    };
    let rates = farm.script(&format!(
        "Field_ID;Zone;zoning_id;Rate;Unit\n{}",
        sheet.iter().map(row).collect::<String>()
    ));
    let prescribe = |name: &str| {
        farm.output(&["export", "zones", "--rates", &rates, "--out", &farm.outside(name)])
    };
    for name in ["spread.shp", "task.zip"] {
        let output = prescribe(name);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    let found = ogrinfo(
        &farm.outside("spread.shp"),
        "SELECT sum(rate) AS total, min(ST_IsValid(geometry)) AS valid FROM spread",
    );
    assert_has(&found, "= 341");
    assert_has(&found, "valid (Integer) = 1");

    farm.write("inbox/eca/survey.csv", eca_stripes(0, 0.0002));
    farm.run();
    assert_has(&String::from_utf8_lossy(&prescribe("stale.shp").stderr), "zoning");
    assert!(!std::path::Path::new(&farm.outside("stale.shp")).exists());
}

#[test]
fn what_stops_zoning_is_named() {
    let farm = surveyed("[zones]\ncell_m = 0.01\n[resnet]\nweights = ''");
    farm.write("inbox/elevation/unnamed.csv", "F1,F2,F3\n15.0005,51.9995,50\n");
    farm.append("inbox/eca/survey.csv", "east,52,20\n");
    farm.run();
    assert_has(&farm.rejects(), "[[mappings]]");
    assert_has(&farm.rejects(), "survey.csv, file: 1 row unusable");
    assert_has(&farm.lines("SELECT note FROM models WHERE kind = 'zones'")[0], "cells");
    assert_eq!(farm.count("zones"), 0);
}

#[test]
fn a_layer_gives_the_same_zones_by_kafka_as_by_the_inbox() {
    let by_inbox = surveyed("");
    by_inbox.run();
    let broker = Broker::new(&["eca"]);
    let farm = Farm::new(&broker.settings());
    farm.write("fields.geojson", land::fields(2));
    farm.ok(&["send", "eca", by_inbox.root().join("inbox/eca/survey.csv").to_str().unwrap()]);
    farm.run();
    assert_eq!(farm.count("zones"), 2);
    farm.assert_tables_are(&by_inbox.tables(), "by Kafka");
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn three_zones_in_georgia_explain_more_of_its_yield_than_plain_k_means() {
    let farm = Farm::new(GEORGIA);
    georgia(&farm, &data("field/georgia-cotton"));
    farm.run();
    assert_eq!(farm.count("rejects WHERE source NOT LIKE '%scenes%'"), 0, "{}", farm.rejects());
    assert_eq!(
        farm.lines("SELECT zone FROM zones ORDER BY eca_shallow + eca_deep"),
        ["1", "2", "3"]
    );

    // Judged here from the cells and the raw yield points, apart from soilflow's own scoring.
    let mut points: Vec<[f64; 3]> =
        (crate::support::read_csv(&data("field/georgia-cotton/yield17.csv")).iter())
            .map(|row| crate::support::survey::YIELD_COLUMNS.map(|name| row[name].parse().unwrap()))
            .collect();
    points.sort_by(|a, b| a[2].total_cmp(&b[2]));
    let trimmed = points.len() / 40;
    let cells = farm.sql("SELECT lon, lat, zone FROM zone_cells");
    let scale = points[0][1].to_radians().cos();
    let cell = |row: &serde_json::Value| {
        rstar::primitives::GeomWithData::new(
            [number(&row["lon"]) * scale, number(&row["lat"])],
            number(&row["zone"]) as usize,
        )
    };
    let tree = rstar::RTree::bulk_load(cells.iter().map(cell).collect());
    let mut by_zone = [const { Vec::new() }; 4];
    for [lon, lat, harvest] in &points[trimmed..points.len() - trimmed] {
        by_zone[tree.nearest_neighbor(&[lon * scale, *lat]).unwrap().data].push(*harvest);
    }
    let squares = |values: &[f64]| {
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        values.iter().map(|value| (value - mean).powi(2)).sum::<f64>()
    };
    let explained = 1.0
        - by_zone.iter().map(|values| squares(values)).sum::<f64>() / squares(&by_zone.concat());
    println!("variance explained {explained:.3}");
    assert!(explained >= 0.147, "{explained}");
    let report = farm.ok(&[
        "evaluate",
        "zones",
        "--yield",
        data("field/georgia-cotton/yield17.csv").to_str().unwrap(),
    ]);
    println!("{report}");
    assert_has(&report, "scenes");
}
