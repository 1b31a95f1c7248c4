//! A probe's bulk EC, tension and temperature, with and without a moisture.

use soilflow_formats::Rows;
use soilflow_records::{Measurement, Probe};

use crate::{assert_says, probes};

/// Each record as its depth, moisture, temperature, bulk EC and tension.
pub fn shown(rows: &Rows) -> String {
    let show = |measurement: &Measurement| {
        let Measurement::Probe(probe) = measurement else { panic!("{measurement:?} is no probe") };
        let Probe { depth_cm, moisture, soil_temperature_c, bulk_ec, tension_kpa, .. } = *probe;
        let values = [depth_cm, moisture, soil_temperature_c, bulk_ec, tension_kpa];
        values.map(|value| value.map_or("-".into(), |own| own.to_string())).join(" ")
    };
    rows.records.iter().map(|own| show(&own.1.measurement)).collect::<Vec<_>>().join("; ")
}

fn read(headers: &str, values: &str, toml: &str) -> String {
    let file = format!("node,time,{headers}\na,2026-05-14 06:00,{values}\n");
    match probes(file, toml) {
        Ok(rows) => [shown(&rows)]
            .into_iter()
            .chain(rows.rejects.into_iter().map(|own| own.reason))
            .collect(),
        Err(reason) => reason,
    }
}

#[test]
fn each_property_is_read_in_its_unit() {
    for (headers, values, expected) in [
        ("moisture,bulk_ec,tension,soil_temperature", "0.2,0.4,30,12", "- 0.2 12 0.4 30"),
        ("moisture,bulk_ec,tension,soil_temperature", ",,30,", "- - - - 30"),
        ("bulk_ec", "0.4", "- - - 0.4 -"),
        ("depth_cm,tension", "20,30", "20 - - - 30"),
        ("soil_temperature", "12", "- - 12 - -"),
        ("Soil Temp (°F)", "50", "- - 10 - -"),
        ("Bulk EC (µS/cm)", "350", "- - - 0.35 -"),
        ("soil_ec_uS_cm", "350", "- - - 0.35 -"),
        ("mS/cm Bulk EC", "0.35", "- - - 0.35 -"),
        ("BULK EC (ΜS/CM)", "350", "- - - 0.35 -"),
        ("vwc,tension_30cm", "0.2,9", "- 0.2 - - -; 30 - - - 9"),
        ("Bulk EC [mS/m]", "35", "- - - 0.35 -"),
        ("Bulk EC (S/m)", "0.035", "- - - 0.35 -"),
        ("VWC,EC (dS m-1),temp", "0.2,0.35,9", "- 0.2 9 0.35 -"),
        ("Soil Moisture (cb)", "34", "- - - - 34"),
        ("Tension (hPa),Temp (C)", "340,9", "- - 9 - 34"),
        ("kPa Matric Potential,°C Soil Temperature", "-34.5,9", "- - 9 - 34.5"),
        ("Water potential (MPa)", "-1.5", "- - - - 1500"),
        ("tension", "-34", "- - - - -34"),
    ] {
        assert_eq!(read(headers, values, ""), expected, "{headers}");
    }
}

#[test]
fn sensors_go_together_by_depth_or_port() {
    for (headers, toml, expected) in [
        ("VWC_5cm,BulkEC_5cm,VWC_20cm,BulkEC_20cm", "", "5 0.1 - 0.2 -; 20 0.3 - 0.4 -"),
        ("tension_15cm,T_15cm,tension_45cm,T_45cm", "", "15 - 0.2 - 0.1; 45 - 0.4 - 0.3"),
        ("VWC_5cm,T_5cm,tension_30cm,T_30cm", "", "5 0.1 0.2 - -; 30 - 0.4 - 0.3"),
        ("VWC_5cm,Temp_5cm,Temp_2m,soil_temp_50cm", "", "5 0.1 0.2 - -; 50 - 0.4 - -"),
        (
            "Port1VW,Port1EC,Port2VW,Port2EC",
            "depths = [{ depth_cm = 5, moisture = 'Port 1' }, { depth_cm = 9, moisture = 'Port 2' }]",
            "5 0.1 - 0.2 -; 9 0.3 - 0.4 -",
        ),
        (
            "a,b,c,d",
            "depths = [{ depth_cm = 5, tension = 'a', bulk_ec = 'b' }, { depth_cm = 9, soil_temperature = 'c' }]\n\
             units = { tension = 'bar', bulk_ec = 'mS/cm' }",
            "5 - - 0.2 10; 9 - 0.3 - -",
        ),
    ] {
        assert_eq!(read(headers, "0.1,0.2,0.3,0.4", toml), expected, "{headers}");
    }
    let ports = read("WM1 (cb),WM2 (cb)", "10,20", "");
    assert_says(&ports, &["no depth tells them apart", "{ depth_cm = ?, tension = \"WM1 (cb)\" }"]);
}

#[test]
fn no_unit_is_guessed() {
    assert_eq!(read("vwc,EC", "0.2,350", ""), "- 0.2 - - -");
    assert_eq!(read("vwc,EC", "0.2,350", "units.bulk_ec = 'uS/cm'"), "- 0.2 - 0.35 -");
    assert_eq!(read("vwc,bulk_ec (counts)", "0.2,350", ""), "- 0.2 - - -");
    assert_says(&read("matric potential", "-30", ""), &["has no unit", "# units = { tension ="]);
    assert_says(&read("x", "3", "columns.bulk_ec = 'x'"), &["has no unit", "µS/cm"]);
    assert_says(&read("tension (pF)", "2.5", ""), &["unknown unit \"pF\""]);
}

#[test]
fn the_conductivity_of_water_is_not_the_bulk_soils() {
    for header in [
        "Pore water EC (dS/m)",
        "mS/cm Saturation Extract EC",
        "EC (dS/m) (pore)",
        "ECp (mS/m)",
        "EC_e (dS/m)",
    ] {
        assert_eq!(read(&format!("vwc,{header}"), "0.2,3", ""), "- 0.2 - - -", "{header}");
    }
    let mapped = read("vwc,Pore EC (dS/m)", "0.2,3", "columns.bulk_ec = 'Pore EC'");
    assert_says(&mapped, &["not of the bulk soil"]);
    assert_says(&read("EC (dS/m)", "3", ""), &["no column holds moisture"]);
}

#[test]
fn a_temperature_does_not_hide_a_moisture_that_is_not_understood() {
    let refusal = read("soil_temperature,moisture sensor raw", "9,0.2", "");
    assert_says(&refusal, &["no column holds moisture"]);
    assert_says(&read("temp", "9", ""), &["no column holds moisture"]);
}

#[test]
fn fahrenheit_with_no_unit_does_not_pass_for_celsius() {
    let file = |header: &str, values: &[u8]| {
        let row = |(day, value)| format!("a,2026-03-1{day},0.2,{value}\n");
        let rows: String = values.iter().enumerate().map(row).collect();
        format!("node,time,vwc,{header}\n{rows}")
    };
    assert_says(&probes(file("temp", &[38, 41, 44, 47]), "").unwrap_err(), &["may be in °F"]);
    let stated = probes(file("temp", &[41]), "units.soil_temperature = 'F'").unwrap();
    assert_eq!(shown(&stated), "- 0.2 5 - -");
    for (header, values) in [("temp", [38, 41, 44, 30]), ("soil_temperature", [38, 41, 44, 47])] {
        let rows = probes(file(header, &values), "").unwrap();
        assert_eq!((rows.records.len(), rows.rejects), (4, Vec::new()));
    }
    // A file that starts in frost has settled on °C by the time that spring comes.
    let spring = probes(file("temp", &[28, 30, 31, 62]), "").unwrap();
    assert!(shown(&spring).ends_with("- 0.2 31 - -; - 0.2 - - -"));
    assert_says(&spring.rejects[0].reason, &["62 is too warm for °C", "soil_temperature = \"F\""]);
}
