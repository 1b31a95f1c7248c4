//! Alerts about fields, from lab results and scene models.

use serde_json::json;

use crate::support::hot_spot::{collection, open_alerts, place, rectangle};
use crate::support::{Farm, assert_has, land};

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
