//! Real products, against rasterio and their own metadata.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use geo::Polygon;
use serde_json::{Value, json};
use soilflow_geodata::{Area, Scene, SceneError, bundles, companions, inspect};
use soilflow_settings::Settings;

use crate::support::*;

#[derive(serde::Deserialize)]
struct Reference {
    main: PathBuf,
    ring: Vec<(f64, f64)>,
    inside: usize,
    usable: usize,
    means: Option<Vec<f64>>,
}

fn take(farm: &Farm, main: &Path) -> Result<Scene, SceneError> {
    let [bundle] = bundles(&companions(main)).try_into().unwrap();
    inspect(&bundle, main.parent().unwrap(), farm.mapping.as_ref(), &farm.access(), now())?
        .remove(0)
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA and SOILFLOW_TEST_PYTHON"]
fn real_scenes_give_the_reflectance_that_rasterio_gives() {
    let python = std::env::var("SOILFLOW_TEST_PYTHON").expect("SOILFLOW_TEST_PYTHON is set");
    let output =
        Command::new(python).arg("tests/geodata/reference.py").arg(test_data("")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let references: Vec<Reference> = serde_json::from_slice(&output.stdout).unwrap();

    // The HySpex subset states neither a date nor a scale; the others must ignore these.
    let mapping = "[[mappings]]\nfiles = '*'\nkind = 'scenes'\nconstants = { time = '2017-01-01', scale = 0.0001 }";
    let farm = Farm { mapping: Settings::parse(mapping).unwrap().mappings.pop(), ..Farm::new() };
    let (mut ids, mut band_lists, mut days) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for reference in references {
        let scene = take(&farm, &reference.main).unwrap();
        let cutout =
            farm.read(&scene, &Area::Field(Polygon::new(reference.ring.into(), vec![]).into()));
        assert_eq!(
            (cutout.inside, usable(&cutout)),
            (reference.inside, reference.usable),
            "{}",
            scene.scene_id
        );
        reference.means.inspect(|expected| assert_close(&means(&cutout), expected));
        days.insert(scene.time.to_string()[..10].to_owned());
        ids.insert(scene.scene_id);
        band_lists.insert(scene.bands);
    }
    assert_eq!(ids.len(), 6 + 1 + 45 + 2);
    assert_eq!(BTreeSet::from_iter(band_lists.iter().map(Vec::len)), [4, 9, 218, 325].into());
    assert_eq!(band_lists.len(), 4);
    assert!(["2022-07-24", "2019-04-15", "2023-07-03"].iter().all(|day| days.contains(*day)));
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn real_scenes_that_cannot_be_used_say_why() {
    for (main, words) in [
        ("landsat5/LT52240631988227CUB02_B4.TIF", "not reflectance"),
        ("emit/emit20250324t221005_jpl_unmix_ex", "no position"),
        ("hyspex-bavaria/Bavaria_farmland_LMU_Hyspex_subset.bsq", "no date and no scale"),
    ] {
        assert_rejected(take(&Farm::new(), &test_data("spectra/scenes").join(main)), words);
    }
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn real_items_of_every_catalogue_give_the_same_bands_and_their_own_offset() {
    let mut farm = Farm::new();
    farm.settings.roots = vec!["inbox".into()];
    Tif::flat(2, &[2000]).write(&farm.path("band.tif"));
    Tif::new(2, &[&[5, 5, 3, 8]]).write(&farm.path("scl.tif"));
    let local = |name: &str| {
        let text = std::fs::read(test_data("field/stac-items").join(name)).unwrap();
        let document: Value = serde_json::from_slice(&text).unwrap();
        let mut item = document.pointer("/features/0").unwrap_or(&document).clone();
        for (key, asset) in item["assets"].as_object_mut().unwrap() {
            asset["href"] =
                json!(farm.path(if key.to_lowercase() == "scl" { "scl.tif" } else { "band.tif" }));
        }
        item["links"] = json!([]);
        farm.item(&item)
    };
    for (name, reflectance) in [
        ("earthsearch-c1-l2a-items.json", 0.1),
        ("earthsearch-v0-2020-item.json", 0.2),
        ("planetary-computer-2019-item.json", 0.2),
        ("planetary-computer-2024-items.json", 0.1),
    ] {
        let scene = local(name).unwrap();
        let centres = [490, 560, 665, 704, 740, 783, 842, 865, 1610, 2190].map(f64::from);
        assert_eq!((wavelengths(&scene), usable(&farm.whole(&scene))), (centres.into(), 2));
        assert_close(&means(&farm.whole(&scene)), &[reflectance; 10]);
    }
    assert_rejected(local("planet-disaster-2017-item.json"), "not surface reflectance");
}
