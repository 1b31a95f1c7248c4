//! Lab sheets as labs write them.

use std::path::Path;

use crate::support::{Farm, assert_has};

const CASES: &str = "../integration-tests/cases/labs";

/// A farm that has read some of the sheets in `cases/labs`.
fn farm_with(sheets: &[&str], settings: &str) -> Farm {
    let (farm, cases) = (Farm::new(settings), Path::new(env!("CARGO_MANIFEST_DIR")).join(CASES));
    sheets.iter().for_each(|name| farm.copy(&cases.join(name), "inbox/samples"));
    farm.run();
    farm
}

/// One sample's results as `property value`, each with its method if it has one.
fn results(farm: &Farm, sample_id: &str) -> String {
    let rows = farm.sql(&format!(
        "SELECT property, value, method FROM samples WHERE sample_id = '{sample_id}' ORDER BY 1"
    ));
    let result = |row: &serde_json::Value| {
        let value = row["value"].as_f64().map_or("censored".into(), |value| value.to_string());
        let method = row["method"].as_str().map(|name| format!(" ({name})")).unwrap_or_default();
        format!("{} {value}{method}", row["property"].as_str().unwrap())
    };
    rows.iter().map(result).collect::<Vec<_>>().join(", ")
}

/// Each sample's field, day and depths.
fn origins(farm: &Farm) -> Vec<String> {
    farm.lines(
        "SELECT DISTINCT sample_id, field_id, CAST(time AS DATE), depth_from_cm, depth_cm FROM samples \
         ORDER BY 1",
    )
}

/// The mapping at the end of the first reject that has one.
fn advice(farm: &Farm) -> String {
    let reasons = farm.sql("SELECT reason FROM rejects WHERE reason LIKE '%[[mappings]]%'");
    let reason = reasons[0]["reason"].as_str().unwrap();
    reason[reason.find("[[mappings]]").unwrap()..].into()
}

#[test]
fn wards_and_soiltests_sheets_give_their_depths_dates_and_all_results() {
    let farm = farm_with(&["ward.csv", "stfc.csv"], "");
    assert_eq!(farm.rejects(), "");
    assert_eq!(
        origins(&farm),
        [
            "L-1,stfc,2026-08-16,0.0,30.48",
            "L-2,stfc,2026-08-16,0.0,30.48",
            "W1,ward,2026-03-14,0.0,20.32",
            "W2,ward,2026-03-14,20.32,60.96",
        ]
    );
    assert_eq!(
        results(&farm, "W1"),
        "buffer_ph 6.6 (woodruff), ca 1850, ca_saturation 57, cec 16.2, ec 0.3 (1:1), k 210, \
         k_saturation 3, no3_n 8.2, om 3.4 (loi), p 14.5 (olsen), ph 6.1 (1:1)"
    );
    assert_eq!(results(&farm, "L-1"), "k 240, nh4_n 2.5, no3_n 18.5, p 31 (bray), ph 6.4 (1:1)");
    let by_layer = "SELECT depth_cm, value FROM latest WHERE property = 'om' ORDER BY 1";
    assert_eq!(farm.lines(by_layer), ["20.32,3.4", "60.96,1.2"]);
}

#[test]
fn saturations_and_methods_stay_apart_from_the_element() {
    let mapping = "[[mappings]]\nfiles = 'al.csv'\nconstants = { field_id = 'al' }";
    let farm = farm_with(&["al.csv", "al2.csv"], mapping);
    assert_eq!(
        results(&farm, "A1"),
        "ca 1600, ca_saturation 66.7, cec 12, k 156, k_saturation 3.3, mg 240, \
         mg_saturation 16.7, om 2.1, p 28 (bray-1), p_bray2 45 (bray-2), p_olsen 14 (olsen), ph 6.5"
    );
    let shares = "ca_saturation 66.7, cec 12, k_saturation 3.3, mg_saturation 16.7, ph 6.5";
    assert_eq!(results(&farm, "C1"), shares);
    farm.write("farm.toml", format!("{mapping}\n{}", advice(&farm)));
    farm.run();
    let elements = "SELECT value FROM samples WHERE sample_id = 'C1' AND unit = 'mg/kg' ORDER BY 1";
    assert_eq!(farm.lines(elements), ["156.0", "240.0", "1600.0"]);
}

#[test]
fn pounds_per_acre_wait_for_advice_that_is_right() {
    let farm = farm_with(&["pounds.csv"], "");
    assert_eq!(results(&farm, "U1"), "ph 6.1");
    farm.write("farm.toml", advice(&farm));
    farm.run();
    assert_eq!(results(&farm, "U1"), "k 70, p 30, ph 6.1");
}

#[test]
fn german_sheets_two_units_and_xrf_exports_need_no_mapping() {
    let farm = farm_with(&["lufa.csv", "two.csv", "xrf.csv"], "");
    assert_eq!(farm.rejects(), "");
    assert_eq!(results(&farm, "D1"), "k2o 180, mg 75, om 2.4, p2o5 140, ph 6.2 (cacl2)");
    assert_eq!(origins(&farm)[0], "D1,lufa,2026-03-14,,");
    assert_eq!(results(&farm, "T1"), "bulk_density 1.31, ca 1500, nh4_n 3.5, p 21 (olsen)");
    assert_eq!(results(&farm, "X1"), "pb 142 (xrf), rb 41 (xrf), zr 210 (xrf)");
    assert_eq!(results(&farm, "X2"), "pb censored (xrf), rb 38 (xrf), zr 190 (xrf)");
}

#[test]
fn samples_with_no_field_ask_for_one() {
    let farm = farm_with(&["blank.csv", "result.xml"], "");
    assert_eq!((origins(&farm), &*results(&farm, "1")), (vec!["1,result.xml,,,".into()], "ph 6.4"));
    assert_eq!(farm.count("rejects WHERE reason LIKE '%# constants = { field_id = %'"), 2);
    assert_has(&farm.rejects(), "neither a position nor a field_id");
    farm.write("farm.toml", "[[mappings]]\nkind = 'samples'\nconstants = { field_id = 'blank' }");
    farm.run();
    assert_eq!(origins(&farm), ["1,blank,,,", "B1,blank,,,", "B2,blank,,,"]);
    assert_eq!((&*results(&farm, "B1"), &*results(&farm, "B2")), ("ph 6.1", "ph 6.4"));
}

#[test]
fn one_sheet_may_number_each_fields_samples_from_1() {
    let farm = Farm::new("");
    farm.write("inbox/samples/lab.csv", "sample,field,Pb\n1,north,400\n1,south,10\n");
    farm.run();
    let stored = farm.lines("SELECT field_id, value FROM samples ORDER BY 1");
    assert_eq!(stored, ["north,400.0", "south,10.0"]);
}
