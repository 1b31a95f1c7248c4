//! STAC Items with local assets.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

/// An item whose one asset holds red and NIR.
pub fn item(href: &str) -> Value {
    json!({
        "type": "Feature",
        "id": "flight",
        "properties": {"datetime": "2024-05-01T10:00:00Z"},
        "assets": {"image": {
            "href": href,
            "file:checksum": "1220abcd",
            "eo:bands": [{"center_wavelength": 0.665}, {"center_wavelength": 0.842}],
            "raster:bands": [{"scale": 0.0001}, {"scale": 0.0001}],
        }},
    })
}

fn sentinel2(properties: &Value, band: &Value) -> Farm {
    let farm = Farm::new();
    Tif::flat(2, &[2000]).write(&farm.path("B04.tif"));
    Tif::flat(2, &[4000]).write(&farm.path("B08.tif"));
    let asset = |href| json!({"href": href, "raster:bands": [band]});
    let assets = json!({"nir": asset("B08.tif"), "red": asset("B04.tif"), "red-jp2": asset("s3://a/b.jp2"), "aot": asset("none.tif")});
    let mut item =
        json!({"type": "Feature", "id": "a", "properties": properties, "assets": assets});
    item["properties"]["datetime"] = json!("2024-05-01T10:00:00Z");
    item["properties"]["platform"] = json!("Sentinel-2B");
    farm.put("item.json", item.to_string());
    farm
}

#[test]
fn a_sentinel2_item_has_its_offset_applied_once() {
    let declared = json!({"scale": 0.0001, "offset": -0.1});
    for (properties, band, expected) in [
        (json!({}), &declared, [0.1, 0.3]),
        (json!({"s2:processing_baseline": "05.11"}), &json!({}), [0.1, 0.3]),
        (json!({"s2:processing_baseline": "02.12"}), &json!({}), [0.2, 0.4]),
        (json!({"earthsearch:boa_offset_applied": true}), &declared, [0.2, 0.4]),
    ] {
        let farm = sentinel2(&properties, band);
        assert_close(&means(&farm.whole(&farm.scene())), &expected);
    }
    sentinel2(&json!({}), &json!({})).rejects("s2:processing_baseline");
    sentinel2(&json!({}), &json!({"scale": 0.0001, "offset": -0.25})).rejects("offset -0.25");
    sentinel2(&json!({"s2:product_type": "S2MSI1C"}), &declared).rejects("Level-1C");
}

#[test]
fn stac_1_1_bands_and_a_landsat_mask() {
    let farm = Farm::new();
    Tif::new(3, &[&[10_000, 20_000, 30_000]]).write(&farm.path("red.tif"));
    Tif::new(3, &[&[21_824, 22_280, 23_888]]).write(&farm.path("qa.tif"));
    let mut item = item("");
    item["assets"] = json!({
        "red": {"href": "red.tif", "bands": [{"eo:center_wavelength": 0.655}], "raster:scale": 2.75e-5, "raster:offset": -0.2},
        "lwir11": {"href": "none.tif", "bands": [{"eo:center_wavelength": 10.9}]},
        "qa_pixel": {"href": "qa.tif"},
    });
    farm.put("item.json", item.to_string());
    assert_close(&means(&farm.whole(&farm.scene())), &[0.075]);
}

#[test]
fn one_bad_item_does_not_stop_its_collection() {
    let farm = Farm::new();
    Tif::flat(2, &[2000, 4000]).write(&farm.path("a.tif"));
    let features = [item("gone.tif"), json!(7), item("a.tif")];
    farm.put("all.json", json!({"type": "FeatureCollection", "features": features}).to_string());
    let [missing, nonsense, good] = farm.scenes().try_into().unwrap();
    assert_rejected(missing, "gone.tif is missing");
    assert_rejected(nonsense, "not a STAC Item");
    assert_close(&means(&farm.whole(&good.unwrap())), &[0.2, 0.4]);
}

#[test]
fn local_assets_must_be_under_a_root() {
    let mut farm = Farm::new();
    let top = farm.folder.path().to_owned();
    for folder in ["store", "store-private"] {
        fs::create_dir(top.join(folder)).unwrap();
        Tif::flat(2, &[2000, 4000]).write(&top.join(folder).join("a.tif"));
    }
    std::os::unix::fs::symlink(top.join("store-private"), top.join("store/link")).unwrap();
    assert_rejected(farm.item(&item("store/a.tif")), "outside the allowed roots");

    farm.settings.roots = vec!["store".into()];
    let top = top.display();
    for href in
        ["store/a.tif".into(), format!("{top}/store/a.tif"), format!("file://{top}/store/a.tif")]
    {
        assert_close(&means(&farm.whole(&farm.item(&item(&href)).unwrap())), &[0.2, 0.4]);
    }
    for href in [
        "store-private/a.tif".into(),
        "store-private/none.tif".into(),
        "store/../store-private/a.tif".into(),
        "store/..%2fstore-private/a.tif".into(),
        "store/link/a.tif".into(),
        format!("/vsisubfile/0,{top}/store-private/a.tif"),
        format!("vrt://{top}/store-private/a.tif"),
    ] {
        assert_rejected(farm.item(&item(&href)), "outside the allowed roots");
    }
}
