//! Scenes and lab samples, and the models and estimates that follow from them.

use std::path::Path;

use crate::support::land::{self, FIELDS};
use crate::support::{
    Broker, Farm, PROBE_HEADER, assert_has, data, hour, number, read_csv, wait_until,
};

const MARCH: &str = "2026-03-12T10:00:00Z";
const SAMPLED: usize = 30;

fn farm(settings: &str) -> Farm {
    let farm = Farm::new(settings);
    farm.write("fields.geojson", land::fields(FIELDS));
    farm
}

fn send_scene(farm: &Farm, name: &str, time: &str, wavelengths: &[f64]) {
    land::scene(Path::new(&farm.outside(name)), time, wavelengths);
    farm.ok(&["send", "scenes", &farm.outside(name)]);
}

fn send_sheet(farm: &Farm, sheet: String) {
    std::fs::write(farm.outside("lab.csv"), sheet).unwrap();
    farm.ok(&["send", "samples", &farm.outside("lab.csv")]);
}

/// Checks the estimates of the bare fields that have no sample.
fn assert_estimates_are_near_the_truth(farm: &Farm) {
    assert_estimates(farm, true);
}

fn assert_estimates(farm: &Farm, are_validated: bool) {
    let rows = farm.sql(&format!(
        "SELECT * FROM field_estimates WHERE field_id >= 'f{SAMPLED}' ORDER BY field_id"
    ));
    assert_eq!(
        rows.len(),
        FIELDS - SAMPLED - 1,
        "{}",
        farm.ok(&["sql", "SELECT * FROM models WHERE kind = 'soil'"])
    );
    for (field, row) in (SAMPLED..).zip(&rows) {
        assert!((number(&row["value"]) - land::potassium(field)).abs() < 15.0, "{row}");
        assert_eq!(
            (&row["property"], &row["unit"], &row["validated"]),
            (&"k".into(), &"mg/kg".into(), &are_validated.into())
        );
    }
}

/// The summary's line when one scene is read for so many fields, and nothing is trained.
fn tasks_of_one_scene(fields: usize) -> String {
    format!(
        "Tasks: {fields} areas measured, {fields} fields zoned, {fields} layers gridded, 1 scenes estimated\n"
    )
}

#[test]
fn through_kafka_the_order_of_scene_and_samples_does_not_matter_and_nothing_is_measured_twice() {
    let brokers = [Broker::new(&[]), Broker::new(&[])];
    let [scene_first, samples_first] = brokers.each_ref().map(|broker| farm(&broker.settings()));
    let missing = |farm: &Farm| farm.lines("SELECT note FROM models WHERE kind = 'soil'");

    send_scene(&scene_first, "march.tif", MARCH, &land::wavelengths());
    scene_first.run();
    assert_eq!(missing(&scene_first), ["20 more samples on bare soil"]);
    send_sheet(&scene_first, land::sheet(8, land::potassium));
    scene_first.run();
    assert_eq!(missing(&scene_first), ["12 more samples on bare soil"]);
    send_sheet(&scene_first, land::sheet(SAMPLED, land::potassium));
    scene_first.run();
    assert_estimates_are_near_the_truth(&scene_first);

    send_sheet(&samples_first, land::sheet(SAMPLED, land::potassium));
    samples_first.run();
    assert_eq!(
        samples_first.lines("SELECT value, basis FROM latest WHERE field_id = 'f00'"),
        ["100.0,measured"]
    );
    send_scene(&samples_first, "march.tif", MARCH, &land::wavelengths());
    samples_first.ok(&["run", "--once", "--workers", "3", "--serialise"]);
    samples_first.assert_tables_are(&scene_first.tables(), "samples first");

    send_scene(&scene_first, "august.tif", "2026-08-20T10:00:00Z", &land::wavelengths());
    assert_has(&scene_first.run(), &tasks_of_one_scene(FIELDS));
    assert_eq!(
        scene_first.lines("SELECT time, basis FROM latest WHERE field_id = 'f00'"),
        ["2026-08-20T10:00:00Z,estimated"]
    );
    assert!(!scene_first.run().contains("Tasks"));
}

#[test]
fn four_bands_train_a_model_and_a_field_added_later_gets_estimates_from_a_scene_long_gone_from_the_inbox()
 {
    let farm = Farm::new("");
    farm.write("fields.geojson", land::fields(SAMPLED));
    send_scene(&farm, "march.tif", MARCH, &[490.0, 565.0, 665.0, 865.0]);
    send_sheet(&farm, land::sheet(SAMPLED, land::potassium));
    farm.run();
    std::fs::remove_dir_all(farm.root().join("inbox/scenes")).unwrap();
    farm.write("fields.geojson", land::fields(FIELDS));
    assert_has(&farm.run(), &tasks_of_one_scene(FIELDS - SAMPLED));
    assert_estimates(&farm, false);
    assert_has(&farm.lines("SELECT note FROM models WHERE kind = 'soil'")[0], "crop residue");
    assert_eq!(farm.count("latest WHERE basis = 'estimated'"), 0);
    assert_eq!(
        farm.lines("SELECT clear_pixels > 30, bare_pixels FROM spectra WHERE field_id = 'f39'"),
        ["true,0"]
    );

    farm.ok(&["retract", "scene", &farm.lines("SELECT scene_id FROM scenes")[0]]);
    assert_eq!(
        farm.count("field_estimates")
            + farm.count("spectra")
            + farm.count("latest WHERE basis = 'estimated'"),
        0
    );
}

#[test]
fn with_shuffled_labels_only_measured_values_are_trusted() {
    let farm = farm("");
    send_scene(&farm, "march.tif", MARCH, &land::wavelengths());
    send_sheet(&farm, land::sheet(SAMPLED, |field| land::potassium(field * field * 7 % 37)));
    farm.run();
    assert_eq!(
        farm.lines("SELECT validated, count(*) FROM field_estimates GROUP BY 1"),
        ["false,39"]
    );
    assert_eq!(farm.lines("SELECT basis, count(*) FROM latest GROUP BY 1"), ["measured,30"]);
}

#[test]
fn an_analyte_that_never_varies_does_not_cost_the_others_their_model() {
    let farm = farm("");
    send_scene(&farm, "march.tif", MARCH, &land::wavelengths());
    send_sheet(
        &farm,
        land::sheet(SAMPLED, land::potassium).replace('\n', ",7\n").replacen(",7\n", ",pH\n", 1),
    );
    farm.run();
    assert_estimates_are_near_the_truth(&farm);
    assert_has(&farm.lines("SELECT note FROM models WHERE property = 'ph'")[0], "nothing to learn");
}

#[test]
fn readings_keep_flowing_and_the_old_model_serves_while_a_new_one_trains() {
    let farm = farm("");
    send_scene(&farm, "march.tif", MARCH, &land::wavelengths());
    send_sheet(&farm, land::sheet(SAMPLED, land::potassium));
    farm.run();
    let old = farm.lines("SELECT DISTINCT model_id FROM field_estimates");

    // Training reads stored features. With pipes in their place, it cannot end.
    for blob in std::fs::read_dir(farm.root().join("data/blobs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        std::fs::remove_file(&blob).unwrap();
        assert!(std::process::Command::new("mkfifo").arg(blob).status().unwrap().success());
    }
    let _live = farm.start(&["run"]);
    send_sheet(&farm, land::sheet(SAMPLED, |field| land::potassium(field) + 1.0));
    wait_until("training has begun", || farm.count("models WHERE status = 'training'") == 1);
    farm.write("inbox/probes/a.csv", format!("{PROBE_HEADER}a,{},0.3\n", hour(0)));
    wait_until("the reading is in", || farm.count("readings") == 1);
    assert_eq!(farm.count("models WHERE status = 'training'"), 1);
    assert_eq!(farm.lines("SELECT DISTINCT model_id FROM field_estimates"), old);
}

#[test]
fn lab_values_are_converted_censored_corrected_and_never_pooled_across_methods() {
    let farm = farm("");
    let sheet = |last: &str| {
        format!(
            "Sample ID;Field;Date;Cd (mg/kg);K (mg/100g);Method\n\
             a;f00;10.03.2026;<0,5;12,3;CAL\nb;f01;10.03.2026;<LOD;;CAL\nc;F00;25.03.2026;;{last};Mehlich-3\n\
             d;f02;25.03.2026;1;;CAL\nd;f02;25.03.2026;2;;CAL\n"
        )
    };
    farm.write("inbox/samples/lab.csv", sheet("20"));
    farm.run();
    farm.write("inbox/samples/lab.csv", sheet("30"));
    farm.run();
    let samples = farm.lines(
        "SELECT sample_id, property, round(value, 6), unit, censored FROM samples ORDER BY 1, 2",
    );
    assert_eq!(
        samples,
        [
            "a,cd,0.5,mg/kg,true",
            "a,k,123.0,mg/kg,false",
            "b,cd,,mg/kg,true",
            "c,k,300.0,mg/kg,false"
        ]
    );
    let latest =
        farm.lines("SELECT property, value, high FROM latest WHERE field_id = 'f00' ORDER BY 1");
    assert_eq!(latest, ["cd,,0.5", "k,300.0,"]);
    assert_has(&farm.rejects(), "line 6");

    farm.ok(&["retract", "sample", "c"]);
    assert_eq!(farm.lines("SELECT round(value, 6) FROM latest WHERE property = 'k'"), ["123.0"]);
}

#[test]
fn a_library_is_judged_by_evaluate_and_once_trained_applies_only_to_scenes_that_cover_its_bands() {
    let farm = farm("");
    let wavelengths = &land::wavelengths()[1..22];
    let mut random = <rand_chacha::ChaCha8Rng as rand::SeedableRng>::seed_from_u64(1);
    let mut table = format!(
        "fold,K (%),{}\n",
        wavelengths.iter().map(f64::to_string).collect::<Vec<_>>().join(",")
    );
    for row in 0..60 {
        let potassium = 80.0 + 4.0 * f64::from(row);
        let noisy = |nm: &f64| {
            (land::reflectance(potassium, *nm)
                + rand::Rng::random_range(&mut random, -0.001..0.001))
            .to_string()
        };
        table += &format!(
            "{},{},{}\n",
            row % 5,
            potassium / 1e4,
            wavelengths.iter().map(noisy).collect::<Vec<_>>().join(",")
        );
    }
    let (library, out) = (farm.outside("library.csv"), farm.outside("out.csv"));
    std::fs::write(&library, table).unwrap();

    assert_has(
        &farm.ok(&[
            "evaluate", "soil", &library, "--target", "K (%)", "--folds", "fold", "--out", &out,
        ]),
        "RMSE",
    );
    let predictions = read_csv(Path::new(&out));
    let [observed, predicted] =
        ["observed", "predicted"].map(|column| predictions[30][column].parse::<f64>().unwrap());
    assert_eq!((predictions.len(), &*predictions[30]["row"], observed), (60, "30", 0.02));
    assert!((predicted - observed).abs() < 0.002);

    send_scene(&farm, "wide.tif", MARCH, &land::wavelengths());
    send_scene(&farm, "narrow.tif", MARCH, &land::wavelengths()[5..]);
    farm.run();
    farm.ok(&["train", "soil", &library, "--target", "k"]);
    assert_estimates_are_near_the_truth(&farm);
    assert_has(
        &farm.lines("SELECT note FROM models WHERE input = 'library.csv'")[0],
        "not applied",
    );

    let narrow = farm.lines("SELECT scene_id FROM scenes WHERE bands = 19").remove(0);
    farm.ok(&["retract", "model", "library.csv"]);
    farm.ok(&["train", "soil", &library, "--for-scene", &narrow]);
    assert_eq!(farm.count("field_estimates"), 2 * (FIELDS - 1));
}

/// A STAC Item with one asset that has the test scene's bands.
fn item(id: &str, href: &str) -> serde_json::Value {
    let bands: Vec<_> = land::wavelengths()
        .iter()
        .map(|nm| serde_json::json!({"center_wavelength": nm / 1000.0}))
        .collect();
    serde_json::json!({
        "type": "Feature", "stac_version": "1.0.0", "id": id, "collection": "test",
        "bbox": [15.0, 51.998, 15.05, 52.0],
        "geometry": {"type": "Polygon", "coordinates": [[[15.0, 51.998], [15.05, 51.998], [15.05, 52.0], [15.0, 52.0], [15.0, 51.998]]]},
        "properties": {"datetime": MARCH, "eo:cloud_cover": 0},
        "assets": {"image": {"href": href, "roles": ["data"], "eo:bands": bands}}, "links": [],
    })
}

#[test]
fn broken_scenes_are_rejected_and_one_outside_the_roots_is_taken_once_they_allow_it() {
    let farm = farm("");
    let elsewhere = farm.outside("scene.tif");
    land::scene(Path::new(&elsewhere), MARCH, &land::wavelengths());
    let raster = std::fs::read(&elsewhere).unwrap();
    farm.write("inbox/scenes/cut.tif", &raster[..raster.len() / 2]);
    farm.write("inbox/scenes/missing.json", item("missing", "nowhere.tif").to_string());
    farm.write("inbox/scenes/outside.json", item("outside", &elsewhere).to_string());
    farm.run();
    let rejects = farm.rejects();
    for (file, cause) in
        [("cut.tif", "truncated"), ("missing.json", "nowhere.tif"), ("outside.json", "roots")]
    {
        assert!(
            rejects.lines().any(|line| line.contains(file) && line.contains(cause)),
            "{rejects}"
        );
    }
    assert_eq!(farm.count("scenes"), 0);

    farm.write("farm.toml", format!("[scenes]\nroots = ['{}']\n", farm.outside("")));
    farm.run();
    assert_eq!((farm.count("scenes"), farm.count("spectra")), (1, FIELDS));
}

#[test]
fn a_raster_and_the_item_that_comes_after_it_are_one_scene() {
    let farm = farm("");
    send_scene(&farm, "scene.tif", MARCH, &land::wavelengths());
    farm.run();
    farm.write("inbox/scenes/item.json", item("described", "scene.tif").to_string());
    farm.run();
    assert_eq!(farm.lines("SELECT scene_id FROM scenes"), ["described"]);
}

#[test]
fn retracted_files_stay_so_in_a_restored_copy_of_the_farm() {
    let farm = farm("");
    send_scene(&farm, "march.tif", MARCH, &land::wavelengths());
    send_scene(&farm, "april.tif", "2026-04-12T10:00:00Z", &land::wavelengths());
    send_sheet(&farm, land::sheet(5, land::potassium));
    farm.run();
    farm.ok(&["retract", "file", "lab.csv"]);
    farm.ok(&["retract", "file", "march.tif"]);

    let restored = Farm::unmade();
    restored.copy(&farm.root(), ".");
    restored.run();
    assert_eq!((restored.count("samples"), restored.count("scenes")), (0, 1));
    restored.assert_tables_are(&farm.tables(), "the copy");
}

#[test]
fn a_search_brings_new_scenes_by_itself_and_remembers_them() {
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let farm = farm("");
    land::scene(Path::new(&farm.outside("scene.tif")), MARCH, &land::wavelengths());
    let (address, root) = (server.server_addr(), farm.outside(""));
    let search =
        format!("url = 'http://{address}/search'\ncollection = 'test'\nsince = '2026-01-01'\n");
    farm.write("farm.toml", format!("[scenes]\nroots = ['{root}']\n[[scenes.searches]]\n{search}"));
    let page = serde_json::json!({"type": "FeatureCollection", "features": [item("found", &farm.outside("scene.tif"))], "links": []});
    std::thread::spawn(move || {
        server.incoming_requests().for_each(|request| {
            drop(request.respond(tiny_http::Response::from_string(page.to_string())))
        });
    });
    assert_has(
        &farm.ok(&["run", "--once", "--now", "2026-03-13T00:00:00Z"]),
        "Records taken in: 1 scenes",
    );
    assert_eq!(farm.count("spectra WHERE scene_id = 'found'"), FIELDS);
    assert_has(
        &farm.ok(&["run", "--once", "--now", "2026-03-14T00:00:00Z"]),
        "Records taken in: none",
    );
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn real_scenes_go_in_as_they_come_or_are_rejected_for_what_they_lack() {
    let farm = Farm::new(
        "[[mappings]]\nfiles = '*Hyspex*'\nconstants = { time = '2011-05-01', scale = 0.0001 }\n",
    );
    farm.write(
        "fields.geojson",
        std::fs::read(data("field/georgia-cotton/boundary.geojson")).unwrap(),
    );
    farm.copy(&data("field/georgia-cotton/planetscope"), "inbox/scenes/georgia");
    for folder in ["hyspex-bavaria", "landsat5", "emit"] {
        farm.ok(&["send", "scenes", data("spectra/scenes").join(folder).to_str().unwrap()]);
    }
    farm.ok(&[
        "send",
        "scenes",
        data("field/sentinel2-iowa/S2B_MSIL2A_20230630T165849_N0509_R069_T15TVG_20230630T213917")
            .to_str()
            .unwrap(),
    ]);
    farm.run();
    assert_eq!(
        (farm.count("scenes"), farm.count("spectra"), farm.count("rejects")),
        (47, 45, 2),
        "{}",
        farm.rejects()
    );
    assert_has(&farm.rejects(), "not reflectance");
    assert_has(&farm.rejects(), "position");
    // Cotton is sown in May, and has closed its canopy by August.
    let bare = |month| {
        number(&farm.sql(&format!("SELECT max(bare_pixels * 1.0 / clear_pixels) AS share FROM spectra WHERE clear_pixels > 20000 AND date_part('month', time) = {month}"))[0]["share"])
    };
    assert!(bare(5) > 0.3 && bare(8) < 0.1, "{} and {}", bare(5), bare(8));
}
