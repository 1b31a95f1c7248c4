//! Each field's NDVI, from the scenes that the farm stores.

use std::path::Path;

use serde_json::Value;
use soilflow_geodata::{SceneGrid, write_scene};
use soilflow_records::{Band, LonLat, real};

use crate::support::{Farm, assert_has, data, http, land, number, python, wait_until};

const BLUE_TO_INFRARED: [f64; 4] = [490.0, 565.0, 665.0, 865.0];
const CROP: [f32; 4] = [0.03, 0.07, 0.05, 0.45];
const SOIL: [f32; 4] = [0.08, 0.12, 0.16, 0.24];
const CLOUD: [f32; 4] = [0.5, 0.5, 0.5, 0.52];
const SHADOW: [f32; 4] = [0.03, 0.03, 0.03, 0.06];
const NO_DATA: [f32; 4] = [0.0; 4];

/// A scene with no cloud mask. Each field has one cover, and another on its northern third.
fn scene(farm: &Farm, day: &str, wavelengths: &[f64], covers: &[[[f32; 4]; 2]]) {
    let band = |nm: &f64| Band { wavelength_nm: real(*nm), fwhm_nm: None };
    let bands = Vec::from_iter(wavelengths.iter().map(band));
    let origin = LonLat { lon: real(15.0), lat: real(52.0) };
    let grid = SceneGrid { origin, pixel_m: 5.0, width: 14 * covers.len(), height: 24 };
    let (path, time) = (farm.outside(&format!("{day}.tif")), format!("{day}T10:00:00Z"));
    write_scene(Path::new(&path), grid, &bands, time.parse().unwrap(), |place, values| {
        let field = (((place.lon.0 - 15.0) * 1000.0) as usize).min(covers.len() - 1);
        let cover = covers[field][usize::from(place.lat.0 > 51.99963)];
        values.copy_from_slice(&cover[..values.len()]);
    })
    .unwrap();
    farm.ok(&["send", "scenes", &path]);
}

#[test]
fn only_clear_ground_counts_and_the_rows_follow_scenes_and_boundaries() {
    let farm = Farm::new("");
    let covers =
        [[CROP; 2], [CROP, SOIL], [CROP, CLOUD], [CROP, SHADOW], [CROP, NO_DATA], [NO_DATA, CROP]];
    farm.write("fields.geojson", land::fields(covers.len()));
    scene(&farm, "2026-06-01", &BLUE_TO_INFRARED, &covers);
    scene(&farm, "2026-06-02", &BLUE_TO_INFRARED[..3], &[[SOIL; 2]; 6]);
    farm.run();
    assert_eq!(farm.count("scenes"), 2, "{}", farm.rejects());
    let rows = || {
        farm.lines(
            "SELECT field_id, round(ndvi, 1), ndvi_p10, ndvi_p90, round(3 * clear_share) \
             FROM field_ndvi ORDER BY 1",
        )
    };
    let expected = [
        "f00,0.8,0.8,0.8,3.0",
        "f01,0.6,0.2,0.8,3.0",
        "f02,,,,2.0",
        "f03,0.8,0.8,0.8,2.0",
        "f04,0.8,0.8,0.8,2.0",
        "f05,,,,1.0",
    ];
    assert_eq!(rows(), expected);

    let live = farm.start(&["run", "--http", "127.0.0.1:0"]);
    let page = |id: &str| http(&format!("{}field?id={id}", live.dashboard()), &[], None).1;
    wait_until("the farm has started", || page("f00").contains("Greenness"));
    assert_has(&page("f00"), "NDVI 0.80");
    assert_has(&page("f02"), "1 scene with too little of the field clear");
    live.stop();

    // The one field that is left moves onto the ground of the second.
    let mut fields: Value = serde_json::from_str(&land::fields(2)).unwrap();
    fields["features"][1]["properties"]["field_id"] = "f00".into();
    fields["features"].as_array_mut().unwrap().remove(0);
    farm.write("fields.geojson", fields.to_string());
    farm.run();
    assert_eq!(rows(), ["f00,0.6,0.2,0.8,3.0"]);
    farm.ok(&["retract", "scene", &farm.lines("SELECT scene_id FROM field_ndvi")[0]]);
    assert_eq!(farm.count("field_ndvi"), 0);
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA and SOILFLOW_TEST_PYTHON"]
fn two_seasons_in_georgia_are_as_rasterio_has_them() {
    let (farm, folder) = (Farm::new(""), data("field/georgia-cotton"));
    farm.write("fields.geojson", std::fs::read(folder.join("boundary.geojson")).unwrap());
    farm.copy(&folder.join("planetscope"), "inbox/scenes");
    farm.run();
    let output = python("ndvi.py").arg(&folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let expected: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
    let rows = farm.sql("SELECT * FROM field_ndvi ORDER BY time");
    assert_eq!((rows.len(), expected.len()), (45, 45));
    for (row, expected) in rows.iter().zip(&expected) {
        let is_clear = number(&expected["clear_share"]) >= 0.5;
        assert_eq!(row["ndvi"].is_number(), is_clear, "{row}");
        let names = ["clear_share", "ndvi", "ndvi_p10", "ndvi_p90"];
        for name in names.into_iter().take(if is_clear { 4 } else { 1 }) {
            let error = (number(&row[name]) - number(&expected[name])).abs();
            assert!(error < 2e-4, "{name} of {row} is not that of {expected}");
        }
    }
}
