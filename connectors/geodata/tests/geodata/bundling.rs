//! Grouping files into scenes.

use std::path::PathBuf;

use serde_json::json;
use soilflow_geodata::{bundles, companions};

use crate::support::*;

#[test]
fn files_are_grouped_whatever_their_order() {
    let product = "S2B_MSIL2A_20230630T165849_N0509_R069_T15TVG_20230630T213917";
    let (metadata, image) = (
        format!("{product}/MTD_MSIL2A.xml"),
        format!("{product}/GRANULE/x/T15TVG_20230630T165849_B04_10m.jp2"),
    );
    let groups: [&[&str]; 11] = [
        &["cube", "cube.hdr", "cube.soilflow.toml"],
        &["a.b.bsq", "a.b.bsq.hdr", "a.b.bsq.aux.xml"],
        &["item.json", "assets/red band.tif", "assets/red band.tif.aux.xml"],
        &[
            "20190415_160340_11_105f_3B_AnalyticMS_SR_clip.tif",
            "20190415_160340_11_105f_3B_AnalyticMS_clip.tif",
            "20190415_160340_11_105f_3B_udm2_clip.tif",
            "20190415_160340_11_105f_metadata.json",
        ],
        &["20190420_151228_1052_3B_AnalyticMS_SR.tif"],
        &[
            "LT52240631988227CUB02_MTL.txt",
            "LT52240631988227CUB02_B1.TIF",
            "LT52240631988227CUB02_B2.TIF",
        ],
        &["MTD_MSIL2A.xml", "T15TVG_20230703T170859_B04_10m.tif", "MSK_CLASSI_B00.jp2"],
        &["cube.png"],
        &["S2A_MSIL2A_20240501T100031_N0510_R122_T33UVU_20240501T150000/product.zip"],
        &["orphan.hdr"],
        &[&metadata, &image],
    ];
    let farm = Farm::new();
    groups.concat().iter().for_each(|name| farm.put(name, ""));
    let assets = json!({"red": {"href": "./assets/red%20band.tif"}});
    farm.put("item.json", json!({"type": "Feature", "id": "a", "assets": assets}).to_string());

    let mut files: Vec<PathBuf> = groups.concat().iter().map(|name| farm.path(name)).collect();
    let found = bundles(&files);
    files.reverse();
    assert_eq!((found.len(), &found), (groups.len(), &bundles(&files)));
    for group in groups {
        let main = farm.path(if group[0] == metadata { product } else { group[0] });
        let mut expected: Vec<PathBuf> = group.iter().map(|name| farm.path(name)).collect();
        expected.sort();
        assert_eq!(found.iter().find(|bundle| bundle.main == main).unwrap().files, expected);
        assert_eq!(companions(&main), expected);
    }
}

#[test]
fn a_stray_file_is_rejected() {
    for (name, words) in [
        ("notes.txt", "not a scene"),
        ("cube.hdr", "raster is missing"),
        ("a.json", "not valid JSON"),
        ("a.tif", "not a GeoTIFF"),
        ("a.zip", "damaged"),
        ("20190420_151228_1052_3B_udm2.tif", "missing its AnalyticMS_SR"),
        ("T15TVG_20230703T170859_B04_10m.tif", "MTD_MSIL2A.xml is missing"),
    ] {
        let farm = Farm::new();
        farm.put(name, "hello");
        farm.rejects(words);
    }
}
