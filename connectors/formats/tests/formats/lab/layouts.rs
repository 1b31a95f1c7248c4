//! What only a whole sheet shows: whose layout it is, and what its columns mean beside each other.

use soilflow_formats::{Context, Sheet, lab_sheet};
use soilflow_records::Place;

use super::{read, results, sheet, values};
use crate::{assert_says, context};

fn depth(sheet: &Sheet) -> Option<(f64, f64)> {
    sheet.samples[0].1.depth.map(|depth| (depth.top_cm.0, depth.bottom_cm.0))
}

fn dates(sheet: &Sheet) -> Vec<String> {
    sheet.samples.iter().map(|(_, s)| s.time.unwrap().to_string()[..10].into()).collect()
}

#[test]
fn a_cation_in_percent_is_a_saturation_only_beside_signs_of_one() {
    for (header, row, expected) in [
        ("CEC;%K;%Ca", "12;3.3;66.7", "ca_saturation 66.7, cec 12, k_saturation 3.3"),
        ("K (%);Mg (%)", "3.3;16.7", "k_saturation 3.3, mg_saturation 16.7"),
        ("K ppm;K_pct", "156;3.3", "k 156, k_saturation 3.3"),
        ("K (%);Ca (%)", "1.5;2", "ca 20000, k 15000"),
        ("CEC;Total K (%)", "12;1.5", "cec 12, k 15000"),
        ("CEC;K ppm;K (%)", "12;15040;1.5", "cec 12, k 15040"),
    ] {
        assert_eq!(results(&sheet(header, &[row], "")), expected, "{header}");
    }
    let (header, row) = ("CEC;K (%);Ca (%)", ["12;1.5;2"]);
    let either = sheet(header, &row, "");
    assert_eq!((values(&either), either.rejects.len()), (vec![("cec", 12.0)], 2));
    let toml = "columns = { k = 'K (%)', ca = 'Ca (%)' }";
    assert_eq!(results(&sheet(header, &row, toml)), "ca 20000, cec 12, k 15000");
}

#[test]
fn results_per_area_or_volume_need_the_mass_of_the_soil() {
    // No unit of concentration can stand in for pounds per acre.
    assert!(sheet("P (lb/ac)", &["60"], "units.p = 'mg/kg'").samples.is_empty());
    assert_eq!(results(&sheet("P (lb/ac)", &["60"], "constants.soil_lb_per_acre = 2e6")), "p 30");
    assert_eq!(results(&sheet("P (kg/ha)", &["60"], "constants.soil_kg_per_ha = 3e6")), "p 20");
    assert_eq!(results(&sheet("P (mg/l)", &["60"], "constants.soil_kg_per_litre = 1.2")), "p 50");
    assert_eq!(results(&sheet("P (lb/ac);P (ppm)", &["72;30"], "")), "p 30");
    let deep = sheet("Depth (in);P (lb/ac)", &["0-12;60"], "");
    assert_says(&deep.rejects[0].reason, &["\n# constants = { soil_lb_per_acre"]);
    let nitrate = sheet("NO3-N (lbs/A)", &["60"], "constants.soil_lb_per_acre = 2e6");
    assert_eq!((&*results(&nitrate), &*nitrate.samples[0].1.unit), ("no3_n_stock 60", "lb/ac"));
}

#[test]
fn two_units_agree_within_their_rounding_or_contradict() {
    assert_eq!(results(&sheet("K (meq/100g);K (ppm)", &["0.4;141"], "")), "k 141");
    let apart = sheet("K (meq/100g);K (ppm);pH", &["0.4;200;7"], "");
    assert_eq!((values(&apart), apart.rejects.len()), (vec![("ph", 7.0)], 1));
    assert_says(&apart.rejects[0].reason, &["\"K (ppm)\" and \"K (meq/100g)\""]);
}

#[test]
fn the_method_that_limits_are_meant_for_keeps_the_name() {
    let row = ["2;90;14;1;600"];
    let found = results(&sheet("Pb DTPA;Total Pb;Olsen P;H2O P;Total P", &row, ""));
    assert_eq!(found, "p 14, p_h2o 1, p_total 600, pb 90, pb_dtpa 2");
}

#[test]
fn depths_are_inches_where_the_sheet_shows_it() {
    for (header, row, expected) in [
        ("B Depth;E Depth;pH", "0;10;7", Some((0.0, 25.4))),
        ("B Depth;E Depth;pH", "0;0;7", None),
        ("Date;Depth;pH", "3/14/2026;6-24;7", Some((15.24, 60.96))),
        ("Date;Depth;pH", "3/14/2026;0-30;7", Some((0.0, 30.0))),
        ("Depth;Depth Unit;pH", "0-6;in;7", Some((0.0, 15.24))),
        ("DepthInches;pH", "0-6;7", Some((0.0, 15.24))),
        ("Tiefe von;Tiefe bis (cm);pH", "0;30;7", Some((0.0, 30.0))),
        ("NO3-N 6-24 in (ppm)", "7", Some((15.24, 60.96))),
        ("Sand 0.05-2 mm (%)", "7", None),
    ] {
        let sheet = sheet(header, &[row], "");
        assert_eq!((depth(&sheet), sheet.rejects), (expected, Vec::new()), "{header} {row}");
    }
    let open = sheet("Depth;pH", &["0-6;7"], "");
    assert_eq!(depth(&open), Some((0.0, 6.0)));
    assert_says(&open.rejects[0].reason, &["stored as cm", "# units = { depth_cm = \"in\" }"]);
    assert_eq!(results(&sheet("Depth;pH", &["0-6;7"], "units.depth_cm = 'cm'")), "ph 7");
}

#[test]
fn the_labs_dates_stand_in_for_the_day_of_sampling() {
    let rows = ["3/2/2026;3/9/2026;3/16/2026;7", ";3/9/2026;3/16/2026;7"];
    let found = sheet("Sample Date;Date Received;Date Reported;pH", &rows, "");
    assert_eq!(dates(&found), ["2026-03-02", "2026-03-09"]);
    assert_eq!(dates(&sheet("Year;pH", &["2021;7"], "")), ["2021-01-01"]);
    let german = read("Probe;Schlag;Datum;pH\na;b;04.03.2026;7\n", "").unwrap();
    assert_eq!(dates(&german), ["2026-03-04"]);
    assert_eq!(sheet("Datum;pH", &["WGS84;7"], "").samples[0].1.time, None);
}

#[test]
fn nothing_is_stored_past_an_unread_depth_or_date() {
    for (header, cells, cure) in [
        ("Core depth code", ["1", "1"], "ignore = ['Core depth code']"),
        ("Horizon", ["Ap", "Bt"], "ignore = ['Horizon']"),
        ("Incr", ["0-15", "15-30"], "columns.depth_cm = 'Incr'"),
        ("Visit", ["2012-05-01", "2026-05-01"], "columns.date = 'Visit'"),
    ] {
        let text = format!("id,field,{header},pH\na,f,{},6\nb,f,{},7\n", cells[0], cells[1]);
        assert_says(&read(&text, "").unwrap_err(), &[header, "# ignore = "]);
        assert_eq!(results(&read(&text, cure).unwrap()), "ph 6, ph 7");
    }
    assert_eq!(results(&sheet("Depth to bedrock;pH", &["80;7"], "")), "ph 7");
}

#[test]
fn one_id_may_name_a_sample_in_each_field() {
    let sheet = read("id,field,Pb\n1,north,10\n1,south,400\n", "").unwrap();
    assert_eq!(results(&sheet), "pb 10, pb 400");
    assert_eq!(sheet.samples[1].1.place, Place::Field("south".into()));
}

#[test]
fn a_german_nutrient_needs_its_unit() {
    let sheet = read("Probe;Schlag;Mg;Humus\na;b;16;2,4\n", "").unwrap();
    assert_eq!(values(&sheet), [("om", 2.4)]);
    assert_says(&sheet.rejects[0].reason, &["\"Mg\" has no unit"]);
}

#[test]
fn an_xrf_export_gives_its_elements_in_the_unit_that_it_shows() {
    let export = |rows: &str, toml: &str| {
        let text = format!("Reading No,Field,Units,Fe,Fe Error,Y,Y +/-,Zr,Zr Error\n{rows}");
        read(text, toml).unwrap()
    };
    let mixed = export("1,,cps,,,,,,\n2,f,ppm,21000,90,20,2,210,4\n3,f,%,2.2,0.1,,,0.02,0\n", "");
    assert_eq!(results(&mixed), "fe 21000, fe 22000, y 20, zr 200, zr 210");
    assert_eq!(mixed.samples[0].1.method.as_deref(), Some("xrf"));
    assert_eq!(results(&export("2,f,,21000,90,,,210,4\n", "")), "fe 21000, zr 210");
    assert_says(&sheet("Zn", &["0.0451"], "").rejects[0].reason, &["unusual in mg/kg"]);
    let bare = "3,f,,2.2,0.1,,,0.02,0\n";
    assert_says(&export(bare, "").rejects[0].reason, &["# constants = { unit = "]);
    assert_eq!(results(&export(bare, "constants.unit = '%'")), "fe 22000, zr 200");
}

#[test]
fn the_farms_zone_moves_a_time_of_day_and_no_date() {
    let berlin = Context { time_zone: "Europe/Berlin".parse().ok(), ..context(None) };
    for (header, cells, expected) in [
        ("Date", "2020-02-10", "2020-02-10T00:00:00Z"),
        ("Date Received", "2020-02-10 00:00:00", "2020-02-10T00:00:00Z"),
        ("Year,Month", "2020,10", "2020-10-01T00:00:00Z"),
        ("Year,Month", "2020,March", "2020-03-01T00:00:00Z"),
        ("Date,Time", "2020-02-10,12:30", "2020-02-10T11:30:00Z"),
    ] {
        let text = format!("id,field,{header},pH\na,f,{cells},7\n");
        let sheet = lab_sheet(text.as_bytes(), &berlin).unwrap();
        assert_eq!(sheet.samples[0].1.time.unwrap().to_string(), expected, "{header}");
    }
}

#[test]
fn targets_limits_and_checks_are_no_results() {
    let beside = sheet("pH;Target pH;Optimum K;Pb RL (mg/kg)", &["6;6.8;150;0.5"], "");
    assert_eq!(results(&beside), "ph 6");
    let rows = read("id,field,pH\na,f,6\nOptimum,f,6.5\n", "").unwrap();
    assert_eq!(values(&rows), [("ph", 6.0)]);
    assert_says(&rows.rejects[0].reason, &["no sample"]);
    let salts = sheet("pH;Soluble Salts (ppm)", &["6;200"], "");
    assert_says(&salts.rejects[0].reason, &["# ignore = "]);
    assert!(sheet("Ca (%);Mg (%);K (%)", &["35;8;3"], "").samples.is_empty());
}
