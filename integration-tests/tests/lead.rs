//! Lead: alerts from lab results, maps, and alerts from maps.

use std::path::Path;
use std::process::Command;

use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};
use soilflow_geodata::{SceneGrid, to_lon_lat, write_scene};
use soilflow_records::{Band, LonLat, real};

use crate::support::{Farm, assert_has, data, land, number, read_csv};

const RULE: &str = "[[alerts]]\nname = 'lead'\nproperty = 'Lead'\nabove = 120\n";
/// The farm's north-west corner in UTM zone 33, and the side of each of its 3 × 3 fields.
const CORNER: (f64, f64) = (500_000.0, 5_760_000.0);
const SIDE_M: f64 = 400.0;
/// In metres east and south of the corner: near the edge of the field `b2`.
const HOT_SPOT: (f64, f64) = (700.0, 600.0);

fn place((east, south): (f64, f64)) -> LonLat {
    to_lon_lat("EPSG:32633", CORNER.0 + east, CORNER.1 - south).unwrap()
}

/// A rectangle from two corners, with some attributes.
fn rectangle(
    (x0, y0): (f64, f64),
    (x1, y1): (f64, f64),
    properties: Value,
    to_degrees: impl Fn((f64, f64)) -> LonLat,
) -> Value {
    let ring = [(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)]
        .map(to_degrees)
        .map(|at| [at.lon.0, at.lat.0]);
    json!({"type": "Feature", "properties": properties, "geometry": {"type": "Polygon", "coordinates": [ring]}})
}

fn collection(features: impl IntoIterator<Item = Value>) -> String {
    json!({"type": "FeatureCollection", "features": Vec::from_iter(features)}).to_string()
}

fn farm(settings: &str) -> Farm {
    let farm = Farm::new(settings);
    let field = |index: usize| {
        let (x, y) = ((index % 3) as f64 * SIDE_M, (index / 3) as f64 * SIDE_M);
        let name = format!("{}{}", ["a", "b", "c"][index / 3], index % 3 + 1);
        rectangle(
            (x + 5.0, y + 5.0),
            (x + SIDE_M - 5.0, y + SIDE_M - 5.0),
            json!({"field_id": name}),
            place,
        )
    };
    farm.write("fields.geojson", collection((0..9).map(field)));
    farm
}

/// 40 mg/kg or so, and up to 300 at the hot spot, which reaches over the edge of its field.
fn lead((east, south): (f64, f64)) -> f64 {
    let from_spot = (east - HOT_SPOT.0).hypot(south - HOT_SPOT.1);
    40.0 + 15.0 * (east / 300.0).sin() * (south / 350.0).cos()
        + 260.0 * (-(from_spot / 150.0).powi(2)).exp()
}

/// As `lead`, but up to a fifth more or less in patches of some 60 m, which kriging cannot know.
fn patchy_lead(at: (f64, f64)) -> f64 {
    let (column, row) = ((at.0 / 15.0).floor(), (at.1 / 15.0).floor());
    lead(at) * (1.0 + 0.2 * (column * 0.9).sin() * (row * 0.7).sin())
}

/// Eighty places over the farm, with none in the part of the hot spot that lies in `b3`.
fn sampled() -> Vec<(f64, f64)> {
    let mut random = ChaCha8Rng::seed_from_u64(3);
    let places = std::iter::repeat_with(|| {
        (random.random_range(20.0..1180.0), random.random_range(20.0..1180.0))
    });
    let around_spot =
        [(700.0, 600.0), (640.0, 560.0), (760.0, 640.0), (690.0, 700.0), (740.0, 510.0)];
    around_spot
        .into_iter()
        .chain(places.filter(|at| at.0 < 795.0 || lead(*at) < 90.0))
        .take(80)
        .collect()
}

fn sheet(values: impl IntoIterator<Item = f64>) -> String {
    let row = |(index, (at, value)): (usize, (_, f64))| {
        format!("s{index},2026-03-10,{},{},{value:.1}\n", place(at).lon, place(at).lat)
    };
    format!(
        "sample_id,date,lon,lat,Pb (mg/kg)\n{}",
        sampled().into_iter().zip(values).enumerate().map(row).collect::<String>()
    )
}

/// A scene in which lead deepens two absorption features, and a crop covers the field `c1`.
fn send_scene(farm: &Farm, wavelengths: &[f64]) {
    let bands: Vec<_> =
        wavelengths.iter().map(|nm| Band { wavelength_nm: real(*nm), fwhm_nm: None }).collect();
    let grid = SceneGrid { origin: place((0.0, 0.0)), pixel_m: 15.0, width: 80, height: 80 };
    let (mut random, mut pixel) = (ChaCha8Rng::seed_from_u64(4), 0);
    let path = farm.outside("scene.tif");
    write_scene(
        Path::new(&path),
        grid,
        &bands,
        "2026-03-12T10:00:00Z".parse().unwrap(),
        |_, values| {
            let at = ((pixel % 80) as f64 * 15.0 + 7.5, (pixel / 80) as f64 * 15.0 + 7.5);
            pixel += 1;
            let brightness = 1.0 + 0.1 * (at.0 / 170.0 + at.1 / 90.0).sin();
            for (value, nm) in values.iter_mut().zip(wavelengths) {
                let dips: f64 = [560.0, 1240.0]
                    .iter()
                    .map(|centre| (-((nm - centre) / 25.0).powi(2)).exp())
                    .sum();
                let soil = (0.1 + 0.25 * (1.0 - ((400.0 - nm) / 700.0).exp()))
                    * brightness
                    * (1.0 - 0.0004 * patchy_lead(at) * dips);
                let crop = if *nm < 720.0 { 0.04 } else { 0.45 };
                *value = (if at.0 < SIDE_M && at.1 > 2.0 * SIDE_M { crop } else { soil }
                    + random.random_range(-0.001..0.001)) as f32;
            }
        },
    )
    .unwrap();
    farm.ok(&["send", "scenes", &path]);
}

fn zy1_wavelengths() -> Vec<f64> {
    let rows = std::fs::read_to_string(data("spectra/band-tables/zy1_ahsi_166.csv")).unwrap();
    let centre = |line: &str| {
        line.split(',').filter_map(|cell| cell.parse().ok()).find(|nm: &f64| *nm > 300.0)
    };
    rows.lines().skip(1).filter_map(centre).collect()
}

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

fn open_alerts(farm: &Farm) -> Vec<String> {
    farm.lines("SELECT subject, basis FROM alerts WHERE resolved_at IS NULL ORDER BY 1")
}

#[test]
fn one_lab_result_alerts_under_the_rule_that_init_writes_until_its_spot_is_found_clean() {
    let farm = Farm::unmade();
    farm.ok(&["init", farm.root().to_str().unwrap()]);
    farm.write("fields.geojson", land::fields(2));
    let [(west, lat), (east, _)] = [land::centre(0), land::centre(1)];
    let rows = format!(
        "hot,2025-04-01,{west},{lat},121\nfine,2025-04-01,{east},{lat},120\nverge,2025-04-01,14,50,500\n"
    );
    farm.write("inbox/samples/2025.csv", format!("sample_id,date,lon,lat,Pb\n{rows}"));
    assert_has(
        &farm.run(),
        "f00: pb 121 mg/kg (measured), above 120 since 2025-04-01T00:00:00Z, in sample hot",
    );
    assert_eq!(
        (open_alerts(&farm), farm.count("maps")),
        (vec!["f00,measured".to_string(), "verge,measured".into()], 0)
    );
    assert_has(&farm.lines("SELECT note FROM models WHERE kind = 'map'")[0], "more places");

    farm.write(
        "inbox/samples/2026.csv",
        format!("sample_id,date,lon,lat,Pb\nagain,2026-04-01,{west},{lat},60\n"),
    );
    farm.run();
    farm.run();
    assert_eq!(
        farm.lines("SELECT started_at, resolved_at FROM alerts WHERE subject = 'f00'"),
        ["2025-04-01T00:00:00Z,2026-04-01T00:00:00Z"]
    );
}

#[test]
fn the_chinese_standard_follows_each_fields_ph_and_land_use() {
    let farm = Farm::new("[[alerts]]\nname = 'lead'\nproperty = 'pb'\nlimit = 'GB15618'\n");
    let fields = [
        ("acid", "", "5.2"),
        ("neutral", "", "7.0"),
        ("paddy", "paddy", "7.0"),
        ("unknown", "", ""),
        ("chalk", "", "8.1"),
    ];
    let feature = |(index, (name, land_use, _)): (usize, &(&str, &str, &str))| {
        let x = 100.0 * index as f64;
        rectangle(
            (x, 0.0),
            (x + 90.0, 90.0),
            json!({"field_id": name, "land_use": land_use}),
            place,
        )
    };
    farm.write("fields.geojson", collection(fields.iter().enumerate().map(feature)));
    let rows: String =
        fields.iter().map(|(name, _, ph)| format!("{name},{name},{ph},150\n")).collect();
    farm.write("inbox/samples/lab.csv", format!("sample_id,field_id,pH,Pb (mg/kg)\n{rows}"));
    farm.run();
    let limits = ["acid,70.0", "neutral,120.0", "paddy,140.0", "unknown,70.0"];
    assert_eq!(farm.lines("SELECT subject, threshold FROM alerts ORDER BY 1"), limits);

    farm.write("inbox/samples/ph.csv", "sample_id,field_id,pH\nlater,unknown,7.8\n");
    assert_has(&farm.run(), "void   lead: unknown");
}

#[test]
fn a_rule_on_a_nutrient_alerts_on_a_scenes_estimate_of_a_field_without_samples() {
    let farm = Farm::new("[[alerts]]\nname = 'potash'\nproperty = 'k'\nbelow = 135\n");
    farm.write("fields.geojson", land::fields(land::FIELDS));
    land::scene(
        &farm.root().join("inbox/scenes/march.tif"),
        "2026-03-12T10:00:00Z",
        &land::wavelengths(),
    );
    let rows: String = (0..30)
        .map(|field| format!("s{field},2026-03-10,f{field:02},{}\n", land::potassium(field)))
        .collect();
    farm.write("inbox/samples/lab.csv", format!("sample_id,date,field_id,K (mg/kg)\n{rows}"));
    farm.run();
    let short = (30..land::FIELDS - 1)
        .filter(|field| land::potassium(*field) < 132.0)
        .map(|field| format!("f{field},estimated"));
    let found: Vec<_> =
        open_alerts(&farm).into_iter().filter(|alert| alert.as_str() > "f30").collect();
    let clear_cut: Vec<_> = short.collect();
    assert!(
        !clear_cut.is_empty()
            && clear_cut.iter().all(|alert| found.contains(alert))
            && found.len() <= clear_cut.len() + 1,
        "{found:?}"
    );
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

    let fresh = self::farm(RULE);
    fresh.write("inbox/samples/lab.csv", sheet(sampled().into_iter().map(lead)));
    fresh.ok(&["run", "--once", "--workers", "3", "--serialise"]);
    farm.assert_tables_are(&fresh.tables(), "against a farm that never had the slip");

    farm.ok(&["export", "sampling-plan", "-n", "5", "--out", &farm.outside("plan")]);
    let plan = read_csv(Path::new(&farm.outside("plan.csv")));
    let chance: f64 = plan[0]["probability"].parse().unwrap();
    assert!(
        plan.len() == 5 && (0.1..0.9).contains(&chance) && plan[0]["field_id"].starts_with('b'),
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
    assert_has(
        &farm.fails(&["export", "sampling-plan", "--out", &farm.outside("plan")]),
        "needs a published map",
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
