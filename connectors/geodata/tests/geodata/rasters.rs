//! GeoTIFF, JPEG 2000 and ENVI files, with their sidecars.

use std::fs;

use gdal::Metadata;
use soilflow_geodata::{Area, Scene, SceneGrid, companions, write_scene};
use soilflow_records::{Band, real};
use soilflow_settings::Settings;

use crate::support::*;

fn red_and_nir() -> Tif {
    Tif::flat(2, &[2000, 4000]).named(&["red", "nir"])
}

/// An ENVI scene of 2 × 2 pixels whose value is its band's plus its own index.
fn envi(name: &str, interleave: &str, bands: &[f32], extra: &str) -> Farm {
    let mut cells: Vec<_> =
        (0..bands.len()).flat_map(|band| (0..4).map(move |at| (band, at))).collect();
    match interleave {
        "bil" => cells.sort_by_key(|&(band, at)| (at / 2, band, at)),
        "bip" => cells.sort_by_key(|&(band, at)| (at, band)),
        _ => {}
    }
    let data = cells.iter().flat_map(|&(band, at)| (bands[band] + at as f32).to_be_bytes());
    let farm = Farm::new();
    farm.put(name, data.collect::<Vec<u8>>());
    let header = format!(
        "ENVI\ndescription = {{{}}}\nsamples = 2\nlines = 2\nbands = {}\ndata type = 4\n\
         interleave = {interleave}\nbyte order = 1\nreflectance scale factor = 10000\n\
         acquisition time = 2024-05-01T10:00:00Z\n{extra}\n\
         map info = {{UTM, 1, 1, {EAST}, {NORTH}, 10, 10, 33, North, WGS-84}}\n",
        "a line too long for GDAL ".repeat(500),
        bands.len(),
    );
    farm.put("cube.hdr", header);
    farm
}

#[test]
fn envi_gives_the_same_bands_in_any_interleave_unit_and_order() {
    let (rising, falling) = ([1000.0, 2000.0, 3000.0], [3000.0, 2000.0, 1000.0]);
    let farms = [
        envi(
            "cube.bsq",
            "bsq",
            &rising,
            "wavelength units = Nanometers\nwavelength = {450.1, 700, 2200}",
        ),
        envi(
            "cube",
            "bil",
            &rising,
            "wavelength units = Micrometers\nwavelength = {0.4501,\n0.7,\n2.2}",
        ),
        envi("cube.dat", "bip", &falling, "Wavelength = {2.2, 0.7, 0.4501}"),
        envi("cube.img", "bsq", &falling, "band names = {2200 nm, 700 nm, 450.1 nm}"),
    ];
    for farm in farms {
        let scene = farm.scene();
        assert_eq!(wavelengths(&scene), [450.1, 700.0, 2200.0]);
        let values: Vec<f64> =
            farm.whole(&scene).patch.reflectance.into_iter().map(f64::from).collect();
        let expected = [0.1, 0.2, 0.3].map(|base| [0.0, 1e-4, 2e-4, 3e-4].map(|step| base + step));
        assert_close(&values, expected.as_flattened());
    }
}

#[test]
fn bad_empty_and_repeated_bands_change_nothing() {
    let clean = envi("cube", "bsq", &[1000.0, 3000.0], "wavelength = {450, 2200}");
    for (garbage, extra) in [
        (-3e9, "wavelength = {450, 1400, 2200}\nbbl = {1, 0, 1}"),
        (f32::NAN, "wavelength = {450, 1400, 2200}"),
        (5000.0, "wavelength = {450, 450, 2200}"),
    ] {
        let farm = envi("cube", "bsq", &[1000.0, garbage, 3000.0], extra);
        assert_eq!(farm.scene().bands, clean.scene().bands);
        assert_eq!(farm.whole(&farm.scene()), clean.whole(&clean.scene()));
    }
}

#[test]
fn faulty_headers_are_explained() {
    for (extra, words) in [
        ("wavelength = {450}", "1 values for 2 bands"),
        ("wavelength = {1, 2}", "no wavelengths"),
        ("wavelength = {450, x}", "not a number"),
        ("wavelength = {450, 700}\ndata units = W/m2/sr/um", "radiance"),
        ("wavelength = {450, 700}\nreflectance scale factor = 0", "scale"),
        ("wavelength = {450, 700}\nlines = 2000000000", "truncated"),
    ] {
        envi("cube", "bsq", &[1000.0, 3000.0], extra).rejects(words);
    }
}

#[test]
fn a_truncated_raster_is_rejected_and_not_kept() {
    let noisy = || Tif::new(200, &[&noise(40_000), &noise(40_000)]).named(&["red", "nir"]);
    let cog = Tif { driver: "COG", options: vec!["BLOCKSIZE=64"], ..noisy() };
    for (name, tif) in [("a.tif", noisy()), ("a.tif", cog), ("a.jp2", noisy().lossless_jp2())] {
        let (farm, bytes) = (Farm::new(), tif.bytes());
        farm.put("a.soilflow.toml", format!("{DATE_AND_SCALE}wavelengths = [665, 842]"));
        for kept in [bytes.len() / 2, bytes.len() - 100] {
            farm.put(name, &bytes[..kept]);
            farm.rejects("truncated");
        }
        assert_eq!(fs::read_dir(&farm.archive).unwrap().count(), 0);
        farm.put(name, &bytes);
        assert_eq!(usable(&farm.whole(&farm.scene())), 40_000);
    }
}

#[test]
fn what_a_scene_lacks_is_named_and_a_sidecar_or_mapping_gives_it() {
    let mut farm = Farm::new();
    Tif::flat(2, &[2000, 4000]).write(&farm.path("flight.tif"));
    farm.rejects("no date and no scale to reflectance and no offset and no wavelengths");
    farm.rejects("flight.soilflow.toml");

    let mapping = "[[mappings]]\nfiles = '*.tif'\nkind = 'scenes'\n[mappings.constants]\n\
                   time = '2024-04-01'\nscale = 0.0001\nwavelengths = '665, 842'";
    farm.mapping = Settings::parse(mapping).unwrap().mappings.pop();
    let scene = farm.scene();
    assert_eq!(
        (scene.scene_id.as_str(), wavelengths(&scene)),
        ("flight@2024-04-01", vec![665.0, 842.0])
    );
    assert_close(&means(&farm.whole(&scene)), &[0.2, 0.4]);

    farm.put(
        "flight.soilflow.toml",
        "time = 2024-05-01T10:00:00+02:00\noffset = -0.1\nbad_bands = [1]",
    );
    assert_eq!(farm.scene().time, time("2024-05-01T08:00:00Z"));
    assert_close(&means(&farm.whole(&farm.scene())), &[0.3]);
}

#[test]
fn a_mapping_leaves_a_scene_that_explains_itself_alone() {
    let mapping = "[[mappings]]\nfiles = '*'\nkind = 'scenes'\n[mappings.constants]\n\
                   time = '2020-01-01'\nscale = 0.001\noffset = -0.1\nwavelengths = [500, 600]";
    let mut farm = envi("cube", "bsq", &[2000.0, 4000.0], "wavelength = {450, 700}");
    let alone = farm.scene();
    farm.mapping = Settings::parse(mapping).unwrap().mappings.pop();
    assert_eq!(farm.scene(), alone);
}

#[test]
fn impossible_sidecars_are_rejected() {
    let farm = Farm::new();
    red_and_nir().write(&farm.path("a_20240501.tif"));
    for (sidecar, words) in [
        ("scale = 0.0001\noffset = -0.3", "offset -0.3 makes most pixels negative"),
        ("scale = 1", "not reflectance"),
        ("scale = 1e-8", "not reflectance"),
        ("scale = nan", "scale"),
        ("scale = 0.0001\ntime = 2099-01-01", "future"),
        ("scale = 0.0001\ntime = 'May'", "not a time"),
        ("wavelengths = [665]", "1 values for 2 bands"),
        ("wavelengths = [nan, 842]", "not reflected sunlight"),
        ("bad_bands = [0]", "bad_bands"),
        ("scael = 1", "unknown field `scael`"),
    ] {
        farm.put("a_20240501.soilflow.toml", sidecar);
        farm.rejects(words);
    }
}

#[test]
fn named_bands_in_another_order_give_the_same_result() {
    let farm = Farm::new();
    red_and_nir().write(&farm.path("a.tif"));
    Tif::flat(2, &[4000, 2000]).named(&["NIR", "Red"]).lossless_jp2().write(&farm.path("b.jp2"));
    farm.put("a.soilflow.toml", DATE_AND_SCALE);
    farm.put("b.jp2.soilflow.toml", DATE_AND_SCALE);
    let scenes: Vec<Scene> = farm.scenes().into_iter().map(Result::unwrap).collect();
    assert_eq!(scenes[0].bands, scenes[1].bands);
    assert_eq!(farm.whole(&scenes[0]), farm.whole(&scenes[1]));
}

#[test]
fn an_alpha_band_is_a_mask() {
    let farm = Farm::new();
    let tif = Tif::new(2, &[&[2000, 9000], &[255, 0]]).named(&["red"]);
    Tif { options: vec!["ALPHA=YES"], ..tif }.write(&farm.path("a.tif"));
    farm.put("a.soilflow.toml", DATE_AND_SCALE);
    assert_close(&means(&farm.whole(&farm.scene())), &[0.2]);
}

#[test]
fn large_blocks_are_retiled_with_the_same_values_names_and_mask() {
    let read_with = |blocks: Vec<&'static str>| {
        let farm = Farm::new();
        let tif = Tif::new(90, &[&noise(9000), &[4000; 9000]]).named(&["red", "nir"]);
        Tif { driver: "COG", options: blocks, ..tif }.write_with(&farm.path("a.tif"), |dataset| {
            let mut first = dataset.rasterband(1).unwrap();
            first.create_mask_band(true).unwrap();
            let mut shown = gdal::raster::Buffer::new((90, 50), vec![255_u8; 4500]);
            first.open_mask_band().unwrap().write((0, 0), (90, 50), &mut shown).unwrap();
        });
        farm.put("a.soilflow.toml", DATE_AND_SCALE);
        let cutout = farm.whole(&farm.scene());
        let kept = gdal::Dataset::open(&companions(&farm.archive)[0]).unwrap();
        (cutout, kept.rasterband(1).unwrap().block_size().0)
    };
    let (small, large) = (read_with(vec!["BLOCKSIZE=128"]), read_with(vec!["BLOCKSIZE=2048"]));
    assert_eq!((small.1, large.1, usable(&small.0)), (128, 64, 4500));
    assert_eq!(small.0, large.0);
}

#[test]
fn a_world_file_and_aux_xml_are_honoured() {
    let farm = Farm::new();
    Tif { options: vec!["PROFILE=BASELINE", "TFW=YES"], ..red_and_nir() }
        .write(&farm.path("a.tif"));
    farm.put("a.soilflow.toml", format!("{DATE_AND_SCALE}wavelengths = [665, 842]"));
    assert_close(&means(&farm.whole(&farm.scene())), &[0.2, 0.4]);
    fs::remove_file(farm.path("a.tif.aux.xml")).unwrap();
    farm.rejects("no position");
}

#[test]
fn a_raster_cannot_draw_on_another_file() {
    let farm = Farm::new();
    let secret = farm.folder.path().join("secret.tif");
    red_and_nir().write(&secret);
    farm.put("a.soilflow.toml", DATE_AND_SCALE);
    let (driver, source) = (
        gdal::DriverManager::get_driver_by_name("VRT").unwrap(),
        gdal::Dataset::open(&secret).unwrap(),
    );
    source.create_copy(&driver, farm.path("a.tif"), &Default::default()).unwrap().close().unwrap();
    farm.rejects("not a GeoTIFF");

    fs::remove_file(farm.path("a.tif")).unwrap();
    red_and_nir().write(&farm.path("a.tif"));
    let options = gdal::DatasetOptions {
        open_flags: gdal::GdalOpenFlags::GDAL_OF_UPDATE,
        ..Default::default()
    };
    let mut pointing = gdal::Dataset::open_ex(farm.path("a.tif"), options).unwrap();
    pointing.set_metadata_item("OVERVIEW_FILE", secret.to_str().unwrap(), "OVERVIEWS").unwrap();
    pointing.close().unwrap();
    farm.rejects("OVERVIEW_FILE");

    fs::remove_file(farm.path("a.tif")).unwrap();
    std::os::unix::fs::symlink(&secret, farm.path("a.tif")).unwrap();
    farm.rejects("outside the allowed roots");
}

#[test]
fn a_written_scene_outlives_the_inbox_and_a_move_of_the_farm() {
    let farm = Farm::new();
    let bands =
        [500.0, 1650.5].map(|nm| Band { wavelength_nm: real(nm), fwhm_nm: Some(real(9.0)) });
    let grid = SceneGrid { origin: place(0.0, 0.0), pixel_m: 30.0, width: 20, height: 10 };
    let slope = |lon: f64| 0.1 + (lon - 15.0) * 20.0;
    write_scene(
        &farm.path("demo.tif"),
        grid,
        &bands,
        time("2024-05-01T10:00:00Z"),
        |at, spectrum| {
            spectrum.copy_from_slice(&[slope(at.lon.0) as f32, 0.3]);
        },
    )
    .unwrap();
    let scene = farm.scene();
    assert_eq!(scene, farm.scene());
    assert_eq!(
        (&scene.bands[..], scene.pixel_m.0, scene.crs.as_str()),
        (&bands[..], 30.0, "EPSG:32633")
    );
    assert_eq!(companions(&farm.inbox), [farm.path("demo.tif")]);

    let json = serde_json::to_string(&scene).unwrap();
    assert!(!json.contains(farm.folder.path().to_str().unwrap()));
    assert_eq!(serde_json::from_str::<Scene>(&json).unwrap(), scene);
    assert_eq!(
        postcard::from_bytes::<Scene>(&postcard::to_stdvec(&scene).unwrap()).unwrap(),
        scene
    );

    let moved = Farm::new();
    fs::rename(&farm.archive, &moved.archive).unwrap();
    drop(farm);
    let centre = place(315.0, 165.0);
    let found = means(&moved.read(&scene, &Area::Around(centre)));
    assert!((found[0] - slope(centre.lon.0)).abs() < 1e-4 && (found[1] - 0.3).abs() < 1e-6);
}
