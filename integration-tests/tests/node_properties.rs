//! A probe's bulk EC, tension and soil temperature, and its records in the journal.

use crate::support::{Farm, Receiver, assert_has, hour, land};

const RULES: &str = "
[[alerts]]
name = 'salty'
property = 'bulk_ec'
above = 2
clear_at = 1.5
for = '1h'

[[alerts]]
name = 'thirsty'
property = 'tension'
above = 60

[[alerts]]
name = 'frost'
property = 'soil_temperature'
below = 1

[[alerts]]
name = 'silent'
silent_for = '6h'
";

/// Nodes `a` and `b` lie in one field, at 20 cm.
fn farm(settings: &str) -> Farm {
    let (farm, (lon, lat)) = (Farm::new(settings), land::centre(0));
    farm.write("fields.geojson", land::fields(1));
    farm.write(
        "nodes.csv",
        format!("node_id,lon,lat,depth_cm\na,{lon},{lat},20\nb,{lon},{lat},20\n"),
    );
    farm
}

/// Each row is a node, an hour and the other cells.
fn file(columns: &str, rows: &[(&str, i64, &str)]) -> String {
    let rows = rows.iter().map(|(node, hours, cells)| format!("{node},{},{cells}\n", hour(*hours)));
    format!("node_id,time,{columns}\n{}", rows.collect::<String>())
}

#[test]
fn probes_without_a_moisture_reach_latest_alerts_and_notices() {
    let receiver = Receiver::new();
    let farm = farm(&format!("{RULES}{}", receiver.settings("webhook")));
    let rows = [
        ("a", 0, "1.0,20,9"),
        ("a", 1, "2.5,70,9"),
        ("a", 2, "3.0,50,9"),
        ("a", 3, "700,50,0.5"),
        ("b", 3, "1.0,30,7.5"),
    ];
    farm.write("inbox/probes/a.csv", file("bulk_ec,tension,soil_temperature", &rows));
    farm.ok(&["run", "--once", "--now", &hour(4)]);
    assert_eq!(farm.problems() + &farm.rejects(), "");
    assert_eq!(farm.lines("SELECT bulk_ec, flags FROM readings WHERE flags <> ''"), [",bad_ec"]);
    assert_eq!(
        farm.lines("SELECT property, value, unit FROM latest WHERE node_id IS NULL ORDER BY 1"),
        ["bulk_ec,2.0,dS/m", "soil_temperature,4.0,°C", "tension,40.0,kPa"]
    );
    assert_eq!(
        farm.lines("SELECT rule, subject, value, resolved_at IS NULL FROM alerts ORDER BY 1"),
        ["frost,a,0.5,true", "salty,a,3.0,true", "thirsty,a,70.0,false"]
    );
    assert_eq!(farm.count("limits WHERE node_id = 'a'"), 4);
    let told =
        farm.lines("SELECT detail FROM notifications WHERE event = 'queued' AND rule = 'salty'");
    assert_has(&told.concat(), "Bulk EC");
    assert_has(&told.concat(), "dS/m");

    farm.ok(&["run", "--once", "--now", &hour(10)]);
    assert_eq!(farm.count("alerts WHERE rule = 'silent'"), 2);
}

#[test]
fn separate_rows_and_files_make_one_reading_and_are_corrected_apart() {
    let farm = farm("");
    let reading =
        || farm.lines("SELECT moisture, bulk_ec, tension, soil_temperature FROM readings");
    farm.write(
        "inbox/probes/wet.csv",
        file("moisture,tension", &[("a", 0, "0.3,"), ("a", 0, ",25")]),
    );
    farm.write(
        "inbox/probes/salt.csv",
        file("depth_cm,bulk_ec,soil_temperature", &[("a", 0, "20,1.2,8")]),
    );
    farm.run();
    assert_eq!(reading(), ["0.3,1.2,25.0,8.0"]);

    farm.write("inbox/probes/fix.csv", file("moisture", &[("a", 0, "0.31")]));
    farm.run();
    assert_eq!(reading(), ["0.31,1.2,25.0,8.0"]);
    farm.ok(&["retract", "file", "salt.csv"]);
    farm.ok(&["rebuild"]);
    assert_eq!(reading(), ["0.31,,25.0,"]);
    assert_eq!(
        farm.lines(
            "SELECT sensor, change, bulk_ec, body FROM observations \
             WHERE section = 'nodes' AND source LIKE '%salt.csv' ORDER BY sequence"
        ),
        ["probe,,1.2,", "probe,withdraw,,"]
    );
}

#[test]
fn a_rule_on_what_no_sensor_reports_is_a_problem() {
    let farm = farm("[[alerts]]\nname = 'salty'\nproperty = 'bulk_ec'\nabove = 2\n");
    farm.write("inbox/probes/a.csv", file("moisture", &[("a", 0, "0.3")]));
    farm.run();
    assert_has(&farm.problems(), "no sensor reports bulk_ec");
    farm.write("inbox/probes/b.csv", file("bulk_ec", &[("a", 1, "0.4")]));
    farm.run();
    assert_eq!(farm.problems(), "");
}
