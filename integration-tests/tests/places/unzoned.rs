//! Exports of a field of which a survey covers only a part.

use std::process::Command;

use serde_json::json;

use crate::support::survey::eca_stripes;
use crate::support::{Farm, assert_has, land, number, read_csv};

fn gdal(program: &str, args: &[&str]) -> String {
    let output = Command::new(program).args(args).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// A sum over the features of a file.
fn sum(path: &str, expression: &str, layer: &str) -> f64 {
    let query = format!("SELECT sum({expression}) AS total FROM {layer}");
    let found = gdal("ogrinfo", &["-q", "-dialect", "sqlite", "-sql", &query, path]);
    found.rsplit("= ").next().unwrap().trim().parse().unwrap()
}

#[test]
fn land_without_a_zone_is_exported_and_gets_the_rate_that_the_user_gives_it() {
    let (farm, (lon, lat)) = (Farm::new(""), land::centre(0));
    let ring = [(-4., -4.), (30., -4.), (30., 4.), (-4., 4.), (-4., -4.)]
        .map(|(east, north)| [lon + 1e-4 * east, lat + 1e-4 * north]);
    let geometry = json!({"type": "Polygon", "coordinates": [ring]});
    let field = json!({"type": "Feature", "properties": {"name": "long"}, "geometry": geometry});
    farm.write("fields.geojson", field.to_string());
    farm.write("inbox/eca/survey.csv", eca_stripes(0, 0.0));
    farm.run();
    let area_ha =
        |table| number(&farm.sql(&format!("SELECT sum(area_ha) AS a FROM {table}"))[0]["a"]);
    let (whole_ha, zoned_ha) = (area_ha("fields"), area_ha("zones"));
    assert!(zoned_ha < 0.7 * whole_ha, "{zoned_ha} of {whole_ha}");
    let is_whole =
        |path: &str, layer| (sum(path, "ST_Area(geometry)", layer) / 272e-8 - 1.0).abs() < 1e-3;

    let [zones, raster, sheet] = ["zones.geojson", "zones.tif", "rates.csv"].map(|name| {
        let output = farm.output(&["export", "zones", "--out", &farm.outside(name)]);
        assert_has(&String::from_utf8_lossy(&output.stderr), "ha without a zone");
        farm.outside(name)
    });
    assert!(is_whole(&zones, "zones"));
    let far = [lon + 0.0025, lat].map(|degrees| degrees.to_string());
    let label = gdal("gdallocationinfo", &["-valonly", "-wgs84", &raster, &far[0], &far[1]]);
    assert_eq!(label.trim(), "255");

    let rows = read_csv(sheet.as_ref());
    let fill = |rest: Option<&str>| {
        let lines = rows.iter().filter_map(|row| {
            let rate = if row["zone"] == "0" { rest? } else { "100" };
            Some(format!("{},{},{rate},kg/ha\n", row["zone"], row["zoning_id"]))
        });
        farm.script(&format!("zone,zoning_id,rate,unit\n{}", lines.collect::<String>()))
    };
    let (shapes, task) = (farm.outside("spread.shp"), farm.outside("TASKDATA"));
    for (rest, words) in [(None, "add a row with the rate"), (Some(""), "the rate is missing")] {
        assert_has(
            &farm.fails(&["export", "zones", "--rates", &fill(rest), "--out", &task]),
            words,
        );
    }
    for out in [&shapes, &task] {
        farm.ok(&["export", "zones", "--rates", &fill(Some("70")), "--out", out]);
    }
    assert!(is_whole(&shapes, "spread"));
    let expected_kg = 100.0 * zoned_ha + 70.0 * (whole_ha - zoned_ha);
    assert!((sum(&shapes, "rate * area_ha", "spread") / expected_kg - 1.0).abs() < 1e-3);

    let xml = std::fs::read_to_string(format!("{task}/TASKDATA.XML")).unwrap();
    assert_has(&xml, &format!("D=\"{:.0}\"", whole_ha * 1e4));
    // A setpoint is in mg/m², and a cell has 9 m².
    let grid = std::fs::read(format!("{task}/GRD00001.BIN")).unwrap();
    let setpoints = grid.chunks(4).map(|bytes| i32::from_le_bytes(bytes.try_into().unwrap()));
    let spread_kg = setpoints.map(f64::from).sum::<f64>() * 9e-6;
    assert!((spread_kg / expected_kg - 1.0).abs() < 0.03, "{spread_kg}, not {expected_kg}");
}
