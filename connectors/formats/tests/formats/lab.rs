mod layouts;
mod modus;
mod shuffled;

use soilflow_formats::{Sheet, lab_sheet, property_of};
use soilflow_records::{Censored, Place};

use crate::{assert_says, with};

fn read(text: impl AsRef<[u8]>, toml: &str) -> Result<Sheet, String> {
    with(toml, |context| lab_sheet(text.as_ref(), context))
}

/// A semicolon sheet with these columns after the id and field.
fn sheet(header: &str, rows: &[&str], toml: &str) -> Sheet {
    let rows: String =
        rows.iter().enumerate().map(|(id, row)| format!("s{id};north;{row}\n")).collect();
    read(format!("Sample_ID;Field;{header}\n{rows}"), toml).unwrap()
}

fn values(sheet: &Sheet) -> Vec<(&str, f64)> {
    sheet.samples.iter().map(|(_, s)| (s.property.as_str(), s.value.unwrap().0)).collect()
}

/// A sheet's results as `property value`, in the order of their names. Fails on any reject.
#[track_caller]
fn results(sheet: &Sheet) -> String {
    assert_eq!(sheet.rejects, []);
    let mut results: Vec<_> = values(sheet).iter().map(|(name, v)| format!("{name} {v}")).collect();
    results.sort();
    results.join(", ")
}

#[test]
fn headers_give_property_unit_and_method() {
    let cases = [
        ("lead", "pb", "mg/kg", 1.0, None),
        ("As ppb", "as", "mg/kg", 0.001, None),
        ("Mg_mg_kg", "mg", "mg/kg", 1.0, None),
        ("P2O5 mg/100g", "p2o5", "mg/kg", 10.0, None),
        ("Potassium (as K₂O)", "k2o", "mg/kg", 1.0, None),
        ("K (cmol(+)/kg)", "k", "mg/kg", 390.98, None),
        ("OlsenP", "p", "mg/kg", 1.0, Some("olsen")),
        ("Mehlich III P (mg kg-1)", "p", "mg/kg", 1.0, Some("mehlich-3")),
        ("pH (CaCl2)", "ph", "pH", 1.0, Some("cacl2")),
        ("Total N (%)", "n", "mg/kg", 1e4, Some("total")),
        ("NO3-N", "no3_n", "mg/kg", 1.0, None),
        ("Organic carbon g/kg", "soc", "%", 0.1, None),
        ("EC 1:5 (µS/cm)", "ec", "dS/m", 0.001, Some("1:5")),
        ("K saturation (%)", "k_saturation", "%", 1.0, None),
        ("K (% of CEC)", "k_saturation", "%", 1.0, None),
        ("%Ca Sat", "ca_saturation", "%", 1.0, None),
        ("Mg M3 ppm", "mg", "mg/kg", 1.0, Some("mehlich-3")),
        ("Mg_g_kg", "mg", "mg/kg", 1e3, None),
        ("Bray P1", "p", "mg/kg", 1.0, Some("bray-1")),
        ("Bray P-2 ppm P", "p", "mg/kg", 1.0, Some("bray-2")),
        ("2N KCl NO3-N ppm N", "no3_n", "mg/kg", 1.0, Some("kcl")),
        ("Nitrate ppm N", "no3_n", "mg/kg", 1.0, None),
        ("Sulfate-S ppm S", "so4_s", "mg/kg", 1.0, None),
        ("pH 0.01M CaCl2", "ph", "pH", 1.0, Some("cacl2")),
        ("Paste Ca ppm", "paste_ca", "mg/kg", 1.0, Some("paste")),
        ("Organic C H2O ppm", "organic_c_h2o", "mg/kg", 1.0, Some("h2o")),
        ("Kalium (K2O) [mg/100 g Boden]", "k2o", "mg/kg", 10.0, None),
        ("Moisture (%)", "lab_moisture", "%", 1.0, None),
    ];
    for (header, property, unit, factor, method) in cases {
        let expected = (property.into(), unit.into(), factor, method.map(String::from));
        assert_eq!(property_of(header), Some(expected), "{header}");
    }
    for header in [
        "elev",
        "elev (m)",
        "notes",
        "N",
        "C/N",
        "Pb error (ppm)",
        "Pb +/-",
        "P2O5 Rec",
        "Ksat",
        "B2",
        "P (lb/ac)",
        "Pb (\u{fffd}g/kg)",
        "",
    ] {
        assert_eq!(property_of(header), None, "{header}");
    }
}

#[test]
fn non_detects_are_censored_and_never_zero() {
    let sheet =
        sheet("Pb;pH", &["<0.5;7", "<LOD;7", ";7", "12,3;7", "> 1000;7", "n.d.;7", "-9999;7"], "");
    let lead = sheet.samples.iter().filter(|(_, sample)| sample.property == "pb");
    let found: Vec<_> = lead.map(|(_, s)| (s.value.map(|value| value.0), s.censored)).collect();
    let (below, above) = (Some(Censored::Below), Some(Censored::Above));
    assert_eq!(
        found,
        [
            (Some(0.5), below),
            (None, below),
            (Some(12.3), None),
            (Some(1000.0), above),
            (None, below)
        ]
    );
    assert_eq!(
        (&sheet.samples[0].1.place, sheet.rejects.len()),
        (&Place::Field("north".into()), 0)
    );
}

#[test]
fn a_thousands_mark_needs_evidence() {
    let unsettled = sheet("Pb", &["1,234", "50"], "");
    assert_eq!(unsettled.rejects[0].position, "line 2");
    assert_says(&unsettled.rejects[0].reason, &["\"1,234\"", "decimal ="]);
    assert_eq!(values(&sheet("Pb", &["1,234", "50.5"], ""))[0].1, 1234.0);
    assert_eq!(values(&sheet("Pb", &["1,234", "50,5"], ""))[0].1, 1.234);
    assert_eq!(values(&sheet("Pb", &["1.234"], "decimal = ','"))[0].1, 1234.0);
    let mixed = [&["1.234", "0.5"][..], &["50,5"; 20]].concat();
    assert_says(&sheet("Pb", &mixed, "").rejects[0].reason, &["ambiguous"]);
}

#[test]
fn a_column_that_needs_a_unit_costs_only_itself() {
    let (header, row) = ("N;K;P (lb/ac);clay;Pb;elev;Uran", ["0.2;0.4;30;250;20;7.5;3"]);
    let bare = sheet(header, &row, "");
    assert_eq!((values(&bare), bare.rejects.len()), (vec![("pb", 20.0)], 4));
    for reject in &bare.rejects {
        assert_says(&reject.reason, &["\nconstants = { soil_lb_per_acre", "\n# units = { K = "]);
    }
    let toml = "units = { n = '%', K = 'meq/100g', clay = 'g/kg' }\ncolumns = { u = 'Uran' }\n\
        constants.soil_lb_per_acre = 2_000_000";
    let expected = "clay 25, k 156.392, n 2000, p 15, pb 20, u 3";
    assert_eq!(results(&sheet(header, &row, toml)), expected);
}

#[test]
fn impossible_results_cost_only_themselves() {
    let sheet = sheet(
        "pH;Pb;date",
        &["65;3;1955-06-01", "6.5;-3;", "6.5;3;1949-06-01", ";;", "7;lost;"],
        "",
    );
    assert_eq!(values(&sheet), [("pb", 3.0), ("ph", 6.5), ("ph", 7.0)]);
    assert_eq!(sheet.rejects.len(), 5);
    for (reject, cause) in
        sheet.rejects.iter().zip(["impossible", "negative", "1950", "no result", "not a number"])
    {
        assert_says(&reject.reason, &[cause]);
    }
}

#[test]
fn depths_become_ranges_in_cm() {
    let cases = [
        ("Depth", "0-20", (0.0, 20.0)),
        ("Depth (in)", "0 to 6", (0.0, 15.24)),
        ("depth", "6–12 in", (15.24, 30.48)),
        ("depth_from;depth_to (m)", "0,1;0,3", (10.0, 30.0)),
    ];
    for (header, cell, expected) in cases {
        let depth =
            sheet(&format!("{header};pH"), &[&format!("{cell};7")], "").samples[0].1.depth.unwrap();
        assert_eq!((depth.top_cm.0, depth.bottom_cm.0), expected);
    }
    let rejects = sheet("depth;pH", &["0-5;7", "15-May;7", "20-10;7"], "").rejects;
    assert_says(&rejects[0].reason, &["made a date"]);
    assert_says(&rejects[1].reason, &["upside down"]);
}

#[test]
fn contradictions_reject_both_results() {
    let sheet = read("id,field,Pb,pH\na,f,10,7\na,f,11,7\n", "").unwrap();
    assert_eq!(values(&sheet), [("ph", 7.0)]);
    assert_eq!(
        sheet.rejects.iter().map(|r| r.position.as_str()).collect::<Vec<_>>(),
        ["line 2", "line 3"]
    );
    assert_eq!(
        values(&read("id,field,Pb,revision\na,f,10,2\na,f,11,1\n", "").unwrap()),
        [("pb", 10.0)]
    );
    let methods = read("id,field,pH CaCl2,pH water\na,f,6.1,6.8\n", "").unwrap();
    assert_eq!(values(&methods), [("ph", 6.8), ("ph_cacl2", 6.1)]);
}

#[test]
fn layouts_read_the_same() {
    let samples = |text: &str| {
        let sheet = read(text, "").unwrap();
        assert_eq!(sheet.rejects, [], "{text}");
        sheet.samples.into_iter().map(|(_, sample)| sample).collect::<Vec<_>>()
    };
    let wide = samples("id,lon,lat,P Olsen (mg/kg),Zn DTPA\na,5.1,50.2,12,<0.5\n");
    assert_eq!(wide.len(), 2);
    let layouts = [
        "Report 7\nid,lon,lat,P,Zn\nMethod,,,Olsen,DTPA\nUnits,,,mg/100g,ppm\nLOR,,,0.1,0.5\na,5.1,50.2,1.2,<0.5\n",
        "Sample,lon,lat,Analyte,Qualifier,Result,Units,Method\na,5.1,50.2,Phosphorus,,12,ppm,Olsen\na,5.1,50.2,Zinc,<,500,µg/kg,DTPA\n",
        "id,lon,lat,Analyte,Value,Unit\na,5.1,50.2,P,12,Olsen mg/kg (ppm)\na,5.1,50.2,Zn,<0.5,DTPA ppm\n",
        "Parameter;Unit;a\nlon;;5,1\nlat;;50,2\nP Olsen;mg/100g;1,2\nZn DTPA;ppm;<0,5\n",
        r#"[{"id":"a","lon":5.1,"lat":50.2,"p_olsen":12},{"id":"a","lon":5.1,"lat":50.2,"zn":"<0.5","method":"DTPA"}]"#,
    ];
    for layout in layouts {
        assert_eq!(samples(layout), wide, "{layout}");
    }
}

#[test]
fn a_sheet_that_cannot_be_understood_shows_its_mapping() {
    assert_says(&read("id,pH\na,7\n", "").unwrap_err(), &["kind = \"samples\"", "field_id"]);
    assert_says(&read("id,x,y,pH\na,181072,333611,7\n", "").unwrap_err(), &["crs ="]);
    assert_says(
        &read("id,field,Plomo\na,f,7\n", "").unwrap_err(),
        &["\"Plomo\"", "columns = { pb"],
    );
}

#[test]
fn a_row_with_a_zone_and_no_position_is_a_composite_of_that_zone() {
    let text = "sample_id,field_id,Zone,zoning_id,lon,lat,cores,K (NH4NO3) mg/kg\n\
        a,north,Zone 2,abc,,,20,110\nb,north,,,,,20,120\nc,north,2,abc,10,50,1,130\nd,north,3,abc,,,20,\n";
    let sheet = read(text, "").unwrap();
    assert_eq!(results(&sheet), "k 110, k 120, k 130");
    assert_eq!(sheet.samples[0].1.method.as_deref(), Some("nh4no3"));
    let places: Vec<_> = sheet.samples.into_iter().map(|(_, sample)| sample.place).collect();
    let (field, zoning_id) = ("north".to_string(), Some("abc".into()));
    assert_eq!(places[0], Place::Zone { field: field.clone(), zone: "Zone 2".into(), zoning_id });
    assert_eq!(places[1], Place::Field(field));
    assert!(places[2].point().is_some());
    assert_eq!(
        ["Zone 2", "Z2", "02", "2.0", "Zeta"].map(Place::zone_key),
        ["2", "2", "2", "2", "zeta"]
    );
}
