//! Alerts about fields, from lab results, maps and scene models.

use serde_json::json;

use crate::support::hot_spot::{self, collection, open_alerts, place, rectangle};
use crate::support::{Farm, assert_has, land};

#[test]
fn one_lab_result_alerts_under_the_rule_that_init_writes_until_its_spot_is_found_clean() {
    let farm = Farm::unmade();
    farm.ok(&["init", farm.root().to_str().unwrap()]);
    farm.write("fields.geojson", land::fields(2));
    let [(west, lat), (east, _)] = [land::centre(0), land::centre(1)];
    let rows = format!(
        "hot,2025-04-01,{west},{lat},121\nfine,2025-04-01,{east},{lat},70\nverge,2025-04-01,14,50,500\n"
    );
    farm.write("inbox/samples/2025.csv", format!("sample_id,date,lon,lat,Pb\n{rows}"));
    assert_has(
        &farm.run(),
        "f00: pb 121 mg/kg (measured), above 70 since 2025-04-01T00:00:00Z, in sample hot",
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
fn a_samples_own_ph_sets_its_limit_and_one_with_none_is_judged_strictly_with_a_problem() {
    let farm = Farm::unmade();
    farm.ok(&["init", farm.root().to_str().unwrap()]);
    farm.run();
    assert_eq!(farm.problems(), "");

    let header = "sample_id,lon,lat,pH,Pb (mg/kg)";
    let rows = "acid,14.0,50,5.9,105\nneutral,14.1,50,7.0,105\nbare,14.2,50,,105\nlow,14.3,50,,20";
    farm.write("inbox/samples/lab.csv", format!("{header}\n{rows}\n"));
    farm.run();
    let alerts = || farm.lines("SELECT subject, threshold FROM alerts ORDER BY 1");
    assert_eq!(alerts(), ["acid,90.0", "bare,70.0"]);
    assert_has(&farm.problems(), "no sample gives the pH of sample bare. ");

    farm.write("inbox/samples/ph.csv", "sample_id,lon,lat,pH\nbare,14.2,50,7.2\n");
    farm.run();
    assert_eq!((alerts(), farm.problems()), (vec!["acid,90.0".into()], String::new()));
}

#[test]
fn a_rule_whose_limit_is_under_the_labs_detection_limit_is_a_problem() {
    let farm = hot_spot::farm(hot_spot::RULE);
    farm.write("inbox/samples/lab.csv", "sample_id,field_id,Pb (mg/kg)\n1,a1,<200\n2,a2,<50\n");
    farm.run();
    assert_has(&farm.problems(), "rule lead: it cannot fire for field a1: ");
}

#[test]
fn a_maps_alert_outlasts_a_failed_task_and_a_lost_validation_but_not_a_retraction() {
    let farm = hot_spot::farm(hot_spot::RULE);
    let values = hot_spot::sampled().into_iter().map(hot_spot::lead);
    farm.write("inbox/samples/lab.csv", hot_spot::sheet(values));
    farm.run();
    let b3 = || farm.lines("SELECT * FROM alerts WHERE subject = 'b3' AND basis = 'estimated'");
    let open = b3();
    assert_eq!(open.len(), 1);
    let areas = "alerts a JOIN field_estimates e USING (field_id) WHERE a.area_ha = area_over_limit_ha \
                 AND area_low_ha = area_over_limit_low_ha AND area_high_ha > area_ha AND subject = 'b3'";
    assert_eq!(farm.count(areas), 1);
    let outlasted = "its alert in field b3 rests on a map";

    farm.write("farm.toml", format!("{}[maps]\ncell_m = 0.01\n", hot_spot::RULE));
    farm.run();
    assert_eq!((farm.count("maps"), b3()), (0, open.clone()));
    assert_has(&farm.problems(), outlasted);

    farm.write("farm.toml", hot_spot::RULE);
    farm.run();
    assert!(b3() == open && !farm.problems().contains(outlasted));

    // Beside each of some samples, two whose values have nothing to do with the place.
    let wild =
        hot_spot::sampled().into_iter().filter(|at| at.0 < 780.0).enumerate().map(|(index, at)| {
            let [a, b] = [1.0, 2.0].map(|metres| place((at.0 + metres, at.1)));
            format!(
                "a{index},2026-03-10,{},{},1\nb{index},2026-03-10,{},{},9000\n",
                a.lon, a.lat, b.lon, b.lat
            )
        });
    farm.write(
        "inbox/samples/wild.csv",
        format!("sample_id,date,lon,lat,Pb (mg/kg)\n{}", String::from_iter(wild)),
    );
    farm.run();
    assert_eq!((farm.count("maps"), b3()), (0, open));
    assert_has(&farm.problems(), outlasted);

    farm.ok(&["retract", "file", "lab.csv"]);
    assert!(b3().is_empty() && !farm.problems().contains(outlasted));
}
