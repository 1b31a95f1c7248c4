//! Sentinel-2 and PlanetScope products.

use std::fs;

use crate::support::*;

const PRODUCT: &str = "S2A_MSIL2A_20240501T100031_N0510_R122_T33UVU_20240501T150000.SAFE";
const IMAGES: &str = "GRANULE/L2A_T33UVU_A046000_20240501T100031/IMG_DATA";

fn image(name: &str) -> String {
    format!("{IMAGES}/R{}/T33UVU_20240501T100031_{name}", &name[4..])
}

fn metadata(baseline: &str, offset: Option<i32>) -> String {
    let offset =
        |id| Some(format!("<BOA_ADD_OFFSET band_id=\"{id}\">{}</BOA_ADD_OFFSET>", offset?));
    let listed = ["B04_10m", "B08_10m", "B11_20m", "SCL_20m"]
        .map(|name| format!("<IMAGE_FILE>{}</IMAGE_FILE>", image(name)));
    format!(
        "<n1:Level-2A_User_Product xmlns:n1=\"https://psd-14.sentinel2.eo.esa.int/PSD/User_Product_Level-2A.xsd\">\
         <n1:General_Info><Product_Info><PRODUCT_START_TIME>2024-05-01T10:00:31.024Z</PRODUCT_START_TIME>\
         <PROCESSING_BASELINE>{baseline}</PROCESSING_BASELINE>\
         <Query_Options><PRODUCT_FORMAT>SAFE_COMPACT</PRODUCT_FORMAT></Query_Options>\
         <Product_Organisation><Granule_List><Granule>{}</Granule></Granule_List></Product_Organisation>\
         </Product_Info><Product_Image_Characteristics>\
         <BOA_QUANTIFICATION_VALUE>10000</BOA_QUANTIFICATION_VALUE>{}\
         </Product_Image_Characteristics></n1:General_Info></n1:Level-2A_User_Product>",
        listed.concat(),
        (0..13).filter_map(offset).collect::<String>(),
    )
}

/// 6 × 2 pixels at 10 m, of which the last four are cloud and the first is nodata.
fn safe(metadata: &str) -> Farm {
    let farm = Farm::new();
    let put = |name, tif: Tif| {
        farm.put(&format!("{PRODUCT}/{}.jp2", image(name)), tif.lossless_jp2().bytes())
    };
    let mut red = [2000; 12];
    red[0] = 0;
    put("B04_10m", Tif::new(6, &[&red]));
    put("B04_20m", Tif::new(3, &[&[7000; 3]]).pixel_m(20.0));
    put("B08_10m", Tif::new(6, &[&[4000; 12]]));
    put("B11_20m", Tif::new(3, &[&[3000, 3700, 9000]]).pixel_m(20.0));
    put("B01_20m", Tif::new(3, &[&[1500; 3]]).pixel_m(20.0));
    put("SCL_20m", Tif::new(3, &[&[5, 4, 9]]).pixel_m(20.0));
    farm.put(&format!("{PRODUCT}/MTD_MSIL2A.xml"), metadata);
    farm
}

#[test]
fn the_sentinel2_offset_comes_from_metadata_or_baseline_and_never_the_date() {
    for (baseline, offset, expected) in [
        ("05.10", Some(-1000), [0.1, 0.3, 0.24]),
        ("05.10", Some(-500), [0.15, 0.35, 0.29]),
        ("04.00", None, [0.1, 0.3, 0.24]),
        ("03.01", None, [0.2, 0.4, 0.34]),
    ] {
        let farm = safe(&metadata(baseline, offset));
        let (scene, cutout) = (farm.scene(), farm.whole(&farm.scene()));
        assert_eq!((scene.scene_id.as_str(), scene.pixel_m.0), ("S2_T33UVU_20240501T100031", 10.0));
        assert_eq!(wavelengths(&scene), [665.0, 842.0, 1610.0]);
        assert_eq!((cutout.inside, usable(&cutout)), (12, 7));
        assert_close(&means(&cutout), &expected);
    }
}

#[test]
fn a_zipped_or_renamed_product_reads_as_its_folder() {
    let (farm, zipped) = (safe(&metadata("05.10", Some(-500))), Farm::new());
    let expected = farm.whole(&farm.scene());
    let zip = zipped.path("product.zip");
    fs::write(&zip, zip_of(&farm)).unwrap();
    assert_eq!(zipped.scene().scene_id, farm.scene().scene_id);
    assert_eq!(zipped.whole(&zipped.scene()), expected);
    fs::write(&zip, &zip_of(&farm)[..2000]).unwrap();
    zipped.rejects("truncated");

    fs::rename(farm.path(PRODUCT), farm.path("may")).unwrap();
    assert_eq!(farm.whole(&farm.scene()), expected);
}

/// The inbox as a zip without compression. Readers that seek do not check its zeroed CRCs.
fn zip_of(farm: &Farm) -> Vec<u8> {
    let (mut zip, mut directory, files) =
        (Vec::new(), Vec::new(), soilflow_geodata::companions(&farm.inbox));
    for path in &files {
        let (name, data) = (
            path.strip_prefix(&farm.inbox).unwrap().to_str().unwrap().as_bytes(),
            fs::read(path).unwrap(),
        );
        let (size, at) = ((data.len() as u32).to_le_bytes(), (zip.len() as u32).to_le_bytes());
        let common =
            [&[20, 0][..], &[0; 12], &size, &size, &(name.len() as u16).to_le_bytes(), &[0; 2]]
                .concat();
        zip.extend([b"PK\x03\x04", &common[..], name, &data].concat());
        directory.extend([b"PK\x01\x02\x14\0", &common[..], &[0; 10], &at, name].concat());
    }
    let (count, size, at) =
        ((files.len() as u16).to_le_bytes(), directory.len() as u32, zip.len() as u32);
    [
        &zip[..],
        &directory,
        b"PK\x05\x06\0\0\0\0",
        &count,
        &count,
        &size.to_le_bytes(),
        &at.to_le_bytes(),
        &[0; 2],
    ]
    .concat()
}

#[test]
fn faulty_sentinel2_products_are_rejected() {
    safe(&metadata("05.10", Some(-2500))).rejects("offset -0.25 makes most pixels negative");
    safe("<unfinished").rejects("not valid XML");
    let farm = safe(&metadata("05.10", Some(-1000)));
    fs::remove_file(farm.path(&format!("{PRODUCT}/{}.jp2", image("SCL_20m")))).unwrap();
    farm.rejects("SCL_20m is missing");
    fs::rename(farm.path(PRODUCT), farm.path(&PRODUCT.replace("L2A", "L1C"))).unwrap();
    farm.rejects("Level-1C");
}

const ACQUISITION: &str = "20240501_100031_12_24a1_3B";

#[test]
fn nodata_and_cloud_are_left_out_of_the_mean() {
    let farm = Farm::new();
    let values: &[u16] = &[2000, 4000, 0, 9000];
    Tif::new(4, &[values; 4]).write(&farm.path(&format!("{ACQUISITION}_AnalyticMS_SR.tif")));
    let mask = farm.path(&format!("{ACQUISITION}_udm2.tif"));
    Tif::new(4, &[&[1, 1, 1, 0]]).write(&mask);
    let (scene, cutout) = (farm.scene(), farm.whole(&farm.scene()));
    assert_eq!((cutout.inside, usable(&cutout), scene.time), (4, 2, time("2024-05-01T10:00:31Z")));
    assert_close(&means(&cutout), &[0.3; 4]);

    Tif::new(4, &[&[0; 4]]).write(&mask);
    assert_eq!((farm.scene().scene_id, usable(&farm.whole(&farm.scene()))), (scene.scene_id, 0));
}

#[test]
fn planetscope_bands_go_by_name_or_else_by_order() {
    for tif in [
        Tif::flat(2, &[500, 500, 1000, 3000]),
        Tif::flat(2, &[500, 500, 500, 500, 500, 1000, 500, 3000]),
        Tif::flat(2, &[3000, 1000, 500, 500]).named(&["nir", "red", "green", "blue"]),
    ] {
        let farm = Farm::new();
        tif.write(&farm.path(&format!("{ACQUISITION}_AnalyticMS_SR_clip.tif")));
        let (centres, means) = (wavelengths(&farm.scene()), means(&farm.whole(&farm.scene())));
        let at = |nm| means[centres.iter().position(|centre| *centre == nm).unwrap()];
        assert_close(&[at(665.0), at(865.0)], &[0.1, 0.3]);
    }
    let farm = Farm::new();
    Tif::flat(2, &[500; 4]).write(&farm.path(&format!("{ACQUISITION}_AnalyticMS.tif")));
    farm.rejects("not surface reflectance");
}
