//! Lead maps, and the alerts and sampling plans that come of them.

use std::path::Path;
use std::process::Command;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde_json::json;
use soilflow_geodata::to_lon_lat;
use soilflow_records::LonLat;

use crate::support::hot_spot::*;
use crate::support::{Farm, assert_has, data, land, number, read_csv};

fn gdal(program: &str, args: &[&str]) -> String {
    let output = Command::new(program).args(args).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn layer(farm: &Farm, name: &str) -> String {
    let path = farm.lines(&format!("SELECT path FROM maps WHERE layer = '{name}'")).remove(0);
    farm.root().join(path).to_str().unwrap().to_string()
}

/// What GDAL's own tool finds in a layer at a place.
fn value_at(layer: &str, at: LonLat) -> f64 {
    gdal(
        "gdallocationinfo",
        &["-valonly", "-wgs84", layer, &at.lon.to_string(), &at.lat.to_string()],
    )
    .trim()
    .parse()
    .unwrap()
}

#[test]
fn samples_alone_make_a_map_and_a_corrected_value_redraws_it_and_withdraws_its_alert() {
    let farm = farm(RULE);
    let mut values: Vec<f64> = sampled().into_iter().map(lead).collect();
    let slip = sampled().iter().position(|at| at.0 < 300.0 && at.1 < 300.0).unwrap();
    values[slip] *= 5.0;
    farm.write("inbox/samples/lab.csv", sheet(values));
    farm.run();
    assert!(open_alerts(&farm).contains(&"a1,measured".into()));
    let before = value_at(&layer(&farm, "estimate"), place(sampled()[slip]));

    farm.write("inbox/samples/lab.csv", sheet(sampled().into_iter().map(lead)));
    let printed = farm.run();
    assert!(
        printed.contains("void   lead: a1") && !printed.contains("ALERT  lead: a1"),
        "{printed}"
    );
    assert!(
        open_alerts(&farm).contains(&"b2,measured".into())
            && !open_alerts(&farm).concat().contains("a1")
    );
    let estimate = layer(&farm, "estimate");
    assert!(before > 80.0 && value_at(&estimate, place(sampled()[slip])) < 60.0, "{before}");

    let [low, high, spread, chance] = ["low", "high", "spread", "probability"]
        .map(|name| value_at(&layer(&farm, name), place(HOT_SPOT)));
    assert!(
        low < value_at(&estimate, place(HOT_SPOT)) && high > 250.0 && spread > 0.0 && chance > 0.9
    );
    assert_eq!(value_at(&estimate, place((400.0, 200.0))), -9999.0, "between two fields");
    let info = gdal("gdalinfo", &[&estimate]);
    assert!(info.contains("LAYOUT=COG") && info.contains("UTM zone 33N"), "{info}");

    let fresh = crate::support::hot_spot::farm(RULE);
    fresh.write("inbox/samples/lab.csv", sheet(sampled().into_iter().map(lead)));
    fresh.ok(&["run", "--once", "--workers", "3", "--serialise"]);
    farm.assert_tables_are(&fresh.tables(), "against a farm that never had the slip");

    farm.ok(&["export", "sampling-plan", "-n", "5", "--out", &farm.outside("plan")]);
    let plan = read_csv(Path::new(&farm.outside("plan.csv")));
    let best = plan.iter().find(|row| row["rank"] == "1").unwrap();
    let chance: f64 = best["probability"].parse().unwrap();
    assert!(
        plan.len() == 5 && (0.1..0.9).contains(&chance) && best["field_id"].starts_with('b'),
        "{plan:?}"
    );
    assert_has(
        &gdal("ogrinfo", &["-so", "-al", &farm.outside("plan.geojson")]),
        "Feature Count: 5",
    );
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn a_scene_with_zy1s_bands_maps_a_hot_spot_that_a_fields_mean_and_samples_would_hide() {
    let farm = farm(RULE);
    assert_eq!(zy1_wavelengths().len(), 166);
    send_scene(&farm, &zy1_wavelengths());
    farm.write("inbox/samples/lab.csv", sheet(sampled().into_iter().map(patchy_lead)));
    farm.run();
    println!(
        "{}",
        farm.ok(&[
            "sql",
            "SELECT input, status, r2, coverage, note FROM models WHERE kind = 'map' ORDER BY 1"
        ])
    );
    assert_eq!(open_alerts(&farm), ["b2,measured", "b3,estimated"]);
    assert_eq!(farm.count("maps WHERE scene_id IS NOT NULL AND cell_m = 15"), 5);

    let fields = farm.sql("SELECT * FROM field_estimates WHERE mapped_share IS NOT NULL AND field_id IN ('b2', 'b3') ORDER BY field_id");
    let cells =
        (0..1200).flat_map(|east| (400..800).map(move |south| (f64::from(east), f64::from(south))));
    let true_ha = cells.filter(|at| patchy_lead(*at) > 120.0 && (at.0 - 800.0).abs() > 5.0).count()
        as f64
        / 1e4;
    let mapped_ha: f64 = fields.iter().map(|field| number(&field["area_over_limit_ha"])).sum();
    println!("over the limit: {mapped_ha:.2} ha mapped, {true_ha:.2} ha in truth");
    assert!(number(&fields[1]["value"]) < 80.0 && (mapped_ha / true_ha - 1.0).abs() < 0.2);

    let notes =
        farm.lines("SELECT note FROM models WHERE kind = 'map' AND note LIKE '%nm%'").concat();
    let chosen: Vec<f64> = notes
        .split(|c: char| !c.is_ascii_digit() && c != '.')
        .filter_map(|word| word.parse().ok())
        .collect();
    assert!(
        [560.0, 1240.0].iter().all(|planted| chosen.iter().any(|nm| (nm - planted).abs() < 40.0)),
        "{notes}"
    );
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn with_shuffled_labels_no_map_is_published_and_only_lab_results_alert() {
    let farm = farm(RULE);
    send_scene(&farm, &zy1_wavelengths());
    let mut values: Vec<f64> = sampled().into_iter().map(lead).collect();
    values.shuffle(&mut ChaCha8Rng::seed_from_u64(5));
    farm.write("inbox/samples/lab.csv", sheet(values));
    farm.run();
    assert_eq!(farm.lines("SELECT DISTINCT basis FROM alerts"), ["measured"]);
    assert_eq!(farm.count("maps") + farm.count("field_estimates WHERE validated"), 0);
    assert_has(
        &farm.lines("SELECT note FROM models WHERE kind = 'map' AND input = 'samples'")[0],
        "no map is published",
    );
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn the_meuse_sheet_as_it_is_gives_a_map_and_alerts_and_krigs_as_well_as_is_published() {
    let farm =
        Farm::new(&format!("{RULE}[[mappings]]\nfiles = 'samples.csv'\ncrs = 'EPSG:28992'\n"));
    let dutch = |(x, y)| to_lon_lat("EPSG:28992", x, y).unwrap();
    let strip = |index: i32| {
        let south = 329_700.0 + 1000.0 * f64::from(index);
        rectangle((178_500.0, south), (181_500.0, south + 1000.0), json!({}), dutch)
    };
    farm.write("fields.geojson", collection((0..4).map(strip)));
    let file = data("spectra/meuse-pb/samples.csv");
    farm.copy(&file, "inbox/samples");
    farm.run();
    assert_eq!(
        (
            farm.count("maps"),
            farm.count("alerts WHERE basis = 'measured' AND field_id IS NOT NULL")
        ),
        (5, 4)
    );
    // The first sample, of 299 mg/kg, lies by the river.
    assert!(value_at(&layer(&farm, "probability"), dutch((181_072.0, 333_611.0))) > 0.8);

    let lines = std::fs::read_to_string(file).unwrap();
    let with_folds = lines.lines().enumerate().map(|(line, text)| {
        format!("{text},{}\n", if line == 0 { "fold".into() } else { ((line - 1) % 5).to_string() })
    });
    let (table, out) = (farm.outside("meuse.csv"), farm.outside("out.csv"));
    std::fs::write(&table, with_folds.collect::<String>()).unwrap();
    farm.ok(&[
        "evaluate",
        "soil",
        &table,
        "--target",
        "lead",
        "--folds",
        "fold",
        "--crs",
        "EPSG:28992",
        "--out",
        &out,
    ]);
    let column = |name: &str| -> Vec<f64> {
        read_csv(Path::new(&out)).iter().map(|row| row[name].parse().unwrap()).collect()
    };
    let [observed, predicted, low, high] = ["observed", "predicted", "low", "high"].map(column);
    let mean = observed.iter().sum::<f64>() / 164.0;
    let squares = |from: &dyn Fn(usize) -> f64| {
        (0..164).map(|row| (observed[row] - from(row)).powi(2)).sum::<f64>()
    };
    let r2 = 1.0 - squares(&|row| predicted[row]) / squares(&|_| mean);
    let coverage = (0..164).filter(|row| (low[*row]..=high[*row]).contains(&observed[*row])).count()
        as f64
        / 164.0;
    println!("Meuse: R² {r2:.3}, coverage {coverage:.3}");
    assert!(r2 >= 0.50 && (0.85..=0.95).contains(&coverage));
}

#[test]
fn a_map_with_too_many_cells_is_refused_with_their_number_and_one_without_fields_covers_its_samples()
 {
    let farm = Farm::new(&format!("{RULE}[maps]\ncell_m = 0.01\n"));
    farm.write("inbox/samples/lab.csv", sheet(sampled().into_iter().map(lead)));
    farm.run();
    let cells: f64 = farm
        .rejects()
        .split("would have ")
        .nth(1)
        .unwrap()
        .split(' ')
        .next()
        .unwrap()
        .parse()
        .unwrap();
    assert!((1.1e10..1.5e10).contains(&cells) && farm.count("maps") == 0, "{cells}");

    farm.write("farm.toml", format!("{RULE}[maps]\ncell_m = 20\n"));
    farm.run();
    assert!(value_at(&layer(&farm, "estimate"), place(HOT_SPOT)) > 200.0);
}

#[test]
fn a_trained_mask_replaces_the_index_rules_until_it_is_retracted() {
    let farm = farm("");
    send_scene(&farm, &land::wavelengths());
    farm.run();
    let bare = || {
        farm.lines("SELECT field_id FROM spectra WHERE bare_pixels > clear_pixels / 2 ORDER BY 1")
            .len()
    };
    assert_eq!(bare(), 8);

    // The labels are the wrong way round, so that the mask cannot agree with the rules by chance.
    let square = |(east, south, class): (f64, f64, &str)| {
        rectangle((east, south), (east + 90.0, south + 90.0), json!({"Class": class}), place)
    };
    let crop = [20.0, 150.0, 280.0].map(|east| (east, 900.0, "bare"));
    let soil = [
        (20.0, 20.0, "road"),
        (650.0, 550.0, "road"),
        (900.0, 1000.0, "yard"),
        (1000.0, 200.0, "yard"),
    ];
    std::fs::write(
        farm.outside("labels.geojson"),
        collection(crop.into_iter().chain(soil).map(square)),
    )
    .unwrap();
    let scene = farm.lines("SELECT scene_id FROM scenes").remove(0);
    assert_has(
        &farm.ok(&["train", "mask", &farm.outside("labels.geojson"), "--scene", &scene]),
        "polygons that it has not seen",
    );
    assert_eq!(bare(), 1);
    farm.ok(&["retract", "model", "mask"]);
    assert_eq!(bare(), 8);
}
