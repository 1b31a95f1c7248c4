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

#[test]
fn a_planet_order_keeps_its_mask_and_its_tables_of_contents_are_no_scenes() {
    let (farm, id) = (Farm::new(), "20240501_100000_11_105f");
    let (bands, mask) = (format!("{id}_3B_AnalyticMS_SR_clip"), format!("{id}_3B_udm2_clip"));
    Tif::flat(2, &[900, 1200, 1600, 2300]).write(&farm.path(&format!("PSScene/{bands}.tif")));
    Tif::new(2, &[&[1, 0, 0, 0]]).write(&farm.path(&format!("PSScene/{mask}.tif")));
    let mut item = item("");
    item["properties"]["pl:item_type"] = json!("PSScene");
    let asset = |name: String| (format!("{name}_tif"), json!({"href": format!("./{name}.tif")}));
    item["assets"] = Value::from_iter([bands, mask].map(asset));
    farm.put(&format!("PSScene/{id}.json"), item.to_string());
    farm.put("catalog.json", r#"{"type": "Catalog"}"#);
    farm.put("manifest.json", r#"{"files": []}"#);
    farm.put("PSScene/PSScene_collection.json", r#"{"type": "Collection"}"#);
    let scene = farm.scene();
    assert!(scene.has_cloud_mask());
    assert_eq!(usable(&farm.whole(&scene)), 1);
}

#[test]
fn a_usgs_landsat_download_is_scaled_and_masked_though_its_item_links_to_the_server() {
    let id = "LC08_L2SP_192023_20240501_20240511_02_T1";
    let described = [0.44, 0.65, 0.86].map(|centre| json!({"center_wavelength": centre}));
    for is_before_stac_1 in [false, true] {
        let farm = Farm::new();
        Tif::new(3, &[&[12_000, 30_000, 0]]).write(&farm.path(&format!("{id}_SR_B4.TIF")));
        Tif::new(3, &[&[16_000, 30_000, 0]]).write(&farm.path(&format!("{id}_SR_B5.TIF")));
        Tif::new(3, &[&[21_824, 22_280, 21_824]]).write(&farm.path(&format!("{id}_QA_PIXEL.TIF")));
        let href = |part: &str| format!("https://landsat.example/{id}/{id}_{part}.TIF");
        let mut item = item("");
        item["properties"]["eo:bands"] = json!(described);
        item["assets"] = json!({"QA_PIXEL.TIF": {"href": href("QA_PIXEL")}});
        for (index, part) in ["SR_B1", "SR_B4", "SR_B5"].into_iter().enumerate() {
            let band = if is_before_stac_1 { json!(index) } else { described[index].clone() };
            item["assets"][format!("{part}.TIF")] = json!({"href": href(part), "eo:bands": [band]});
        }
        farm.put(&format!("{id}_SR_stac.json"), item.to_string());
        item["collection"] = json!("landsat-c2l2-st");
        item["assets"] = json!({"lwir11": {"href": href("ST_B10")}});
        farm.put(&format!("{id}_ST_stac.json"), item.to_string());
        let scene = farm.scene();
        assert_eq!(wavelengths(&scene), [650.0, 860.0]);
        assert_close(&means(&farm.whole(&scene)), &[0.13, 0.24]);
    }
}

#[test]
fn a_scale_that_nothing_states_is_asked_for() {
    let farm = Farm::new();
    Tif::flat(2, &[12_000, 16_000]).write(&farm.path("a.tif"));
    let mut item = item("a.tif");
    item["assets"]["image"]["raster:bands"].take();
    farm.put("a.json", item.to_string());
    farm.rejects("`scale = ITS SCALE` and `offset = ITS OFFSET`");
}
