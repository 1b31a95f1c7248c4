//! Sheets that share sample ids, sheets that correct each other, and samples in no field.

use super::at;
use crate::support::hot_spot::{RULE, farm, open_alerts, place};
use crate::support::{Farm, assert_has};

const BY_FIELD: &str = "sample_id,field_id,Pb (mg/kg)\n";
const BY_PLACE: &str = "sample_id,lon,lat,Pb (mg/kg)\n";

fn add(farm: &Farm, name: &str, header: &str, rows: &str) {
    farm.write(&format!("inbox/samples/{name}.csv"), format!("{header}{rows}\n"));
    farm.run();
}

fn samples(farm: &Farm) -> Vec<String> {
    farm.lines("SELECT sample_id, field_id, value FROM samples ORDER BY 1, 2, 3")
}

#[test]
fn one_id_in_two_fields_is_two_samples_each_with_its_own_alert_and_corrections() {
    let farm = farm(RULE);
    add(&farm, "first", BY_FIELD, "1,a1,500");
    add(&farm, "second", BY_FIELD, "1,a2,20");
    add(&farm, "third", BY_PLACE, &format!("1,{},300", at(1000.0, 200.0)));
    assert_eq!(samples(&farm), ["1,a1,500.0", "1,a2,20.0", "1,a3,300.0"]);
    assert_eq!(open_alerts(&farm), ["a1,measured", "a3,measured"]);

    add(&farm, "mended", BY_FIELD, "1,A1,50");
    assert_eq!(samples(&farm), ["1,a1,50.0", "1,a2,20.0", "1,a3,300.0"]);
    farm.ok(&["retract", "file", "mended.csv"]);
    assert_eq!(open_alerts(&farm), ["a1,measured", "a3,measured"]);
    farm.ok(&["retract", "sample", "1", "--field", "a3"]);
    assert_eq!(samples(&farm), ["1,a1,500.0", "1,a2,20.0"]);
}

#[test]
fn another_sheets_sample_elsewhere_in_the_field_stays_beside_its_namesake() {
    let farm = farm(RULE);
    add(&farm, "first", BY_PLACE, &format!("1,{},500", at(50.0, 50.0)));
    add(&farm, "second", BY_PLACE, &format!("1,{},20", at(350.0, 350.0)));
    add(&farm, "second", BY_PLACE, &format!("1,{},25", at(350.0, 250.0)));
    assert_eq!(samples(&farm), ["1,a1,25.0", "1,a1,500.0"]);
}

#[test]
fn on_a_farm_without_fields_each_place_of_an_id_has_its_own_alert() {
    let farm = Farm::new(RULE);
    add(&farm, "north", BY_PLACE, &format!("A1,{},500", at(0.0, 0.0)));
    let ids = || farm.lines("SELECT DISTINCT alert_id FROM alerts");
    let first = ids().remove(0);
    add(&farm, "south", BY_PLACE, &format!("A1,{},300", at(0.0, 900.0)));
    assert!(ids().len() == 2 && ids().contains(&first));
    assert_eq!(farm.problems(), "");
}

#[test]
fn a_sheet_corrects_a_samples_field_under_its_own_name_or_a_new_one() {
    let farm = farm(RULE);
    add(&farm, "lab", BY_FIELD, "1,a1,500\n2,a1,30");
    add(&farm, "lab", BY_FIELD, "1,a2,500\n2,a1,30");
    assert_eq!(samples(&farm), ["1,a2,500.0", "2,a1,30.0"]);
    add(&farm, "lab-v2", BY_FIELD, "1,a3,450\n2,a1,30");
    assert_eq!(samples(&farm), ["1,a3,450.0", "2,a1,30.0"]);
    assert_eq!(open_alerts(&farm), ["a3,measured"]);
}

#[test]
fn samples_that_count_towards_no_field_are_problems_until_they_are_mended() {
    let farm = farm(RULE);
    let spot = place((200.0, 200.0));
    let strays = format!("s,{},{},31\no1,14,50,32\no2,14.1,50,33", spot.lat, spot.lon);
    add(&farm, "points", BY_PLACE, &strays);
    add(&farm, "named", BY_FIELD, "n,nort,34");
    let problems = farm.problems();
    assert_has(
        &problems,
        "points.csv: sample s lies in no field, and its lon and lat look swapped",
    );
    assert_has(&problems, "points.csv: sample o1 (like o2) lies in no field");
    assert_has(&problems, "named.csv: sample n names the field \"nort\"");

    let [s, o1, o2] = [200.0, 600.0, 1000.0].map(|east| at(east, 200.0));
    add(&farm, "mended", BY_PLACE, &format!("s,{s},31\no1,{o1},32\no2,{o2},33"));
    add(&farm, "named", BY_FIELD, "n,b1,34");
    assert_eq!((samples(&farm).len(), farm.problems()), (4, String::new()));
}
