//! A field's value from its samples, and the alert that follows it.

use super::at;
use crate::support::hot_spot::{farm, open_alerts, sampled};
use crate::support::{Farm, number};

const LIME: &str = "[[alerts]]\nname = 'lime'\nproperty = 'ph'\nbelow = 6.0\n";

/// Nine samples spread evenly over the field `a1`, moved `shift_m` off the middles of their squares.
fn campaign(farm: &Farm, date: &str, shift_m: f64, ph: [f64; 9]) {
    let row = |(index, ph): (usize, f64)| {
        let [east, south] = [index % 3, index / 3].map(|step| 70.0 + 130.0 * step as f64 + shift_m);
        format!("{index},{date},{},{ph}\n", at(east, south))
    };
    let rows: String = ph.into_iter().enumerate().map(row).collect();
    farm.write(&format!("inbox/samples/{date}.csv"), format!("sample_id,date,lon,lat,pH\n{rows}"));
    farm.run();
}

fn value(farm: &Farm) -> f64 {
    number(&farm.sql("SELECT value FROM latest WHERE field_id = 'a1'")[0]["value"])
}

#[test]
fn an_alert_on_low_ph_ends_when_a_campaign_lifts_the_fields_value() {
    let farm = farm(LIME);
    campaign(&farm, "2024-03-01", 0.0, [5.2, 5.3, 5.4, 5.2, 5.3, 5.4, 5.2, 5.3, 5.4]);
    let spot = format!("sample_id,date,lon,lat,pH\nx,2024-06-01,{},6.9\n", at(135.0, 135.0));
    farm.write("inbox/samples/spot.csv", spot);
    farm.run();
    assert!((5.3..5.5).contains(&value(&farm)) && open_alerts(&farm) == ["a1,measured"]);

    campaign(&farm, "2026-03-01", 35.0, [6.4, 6.5, 6.6, 6.4, 5.9, 6.6, 6.4, 6.5, 6.6]);
    assert!((value(&farm) - 6.42).abs() < 0.03);
    assert_eq!(
        farm.lines("SELECT started_at, resolved_at FROM alerts"),
        ["2024-03-01T00:00:00Z,2026-03-01T00:00:00Z"]
    );
    let rise = "field_changes WHERE low BETWEEN 0.7 AND change AND high BETWEEN change AND 1.3";
    assert_eq!((farm.count("field_changes"), farm.count(rise)), (1, 1));
}

#[test]
fn follow_ups_at_a_hot_spot_leave_the_fields_value_and_lead_still_alerts() {
    let farm = farm("[[alerts]]\nname = 'lead'\nproperty = 'pb'\nabove = 120\n");
    let header = "sample_id,date,lon,lat,Pb (mg/kg)\n";
    let grid = (0..9).map(|index| {
        let [east, south] = [index % 3, index / 3].map(|step| 70.0 + 130.0 * f64::from(step));
        format!("g{index},2025-03-01,{},{}\n", at(east, south), if index == 4 { 400 } else { 40 })
    });
    let around = [(-8.0, 0.0), (8.0, 0.0), (0.0, -8.0), (0.0, 8.0)].map(|(east, south)| {
        format!("f{east}{south},2025-06-01,{},400\n", at(200.0 + east, 200.0 + south))
    });
    farm.write("inbox/samples/grid.csv", format!("{header}{}", String::from_iter(grid)));
    farm.write("inbox/samples/follow-up.csv", format!("{header}{}", around.concat()));
    farm.run();
    // The hot spot has a ninth of the land, and a strip 4 m wide around it. The plain mean is 178.
    let expected = 40.0 + 360.0 * (138.0_f64 / 390.0).powi(2);
    assert!((value(&farm) - expected).abs() < 3.0, "{}", value(&farm));
    assert_eq!(open_alerts(&farm), ["a1,measured"]);
}

#[test]
fn layers_and_methods_each_have_their_own_value_and_do_not_end_each_others_alert() {
    let farm = farm(LIME);
    for (name, header, row) in [
        ("top", "depth,pH (CaCl2)", "2025-03-01,0-20,5.2"),
        ("deep", "depth,pH (CaCl2)", "2026-03-01,20-60,6.8"),
        ("water", "depth,pH (H2O)", "2026-03-01,0-20,6.3"),
        ("salt", "depth,pH (KCl)", "2026-03-01,0-20,6.1"),
        ("unknown", "pH (CaCl2)", "2026-03-01,7.1"),
    ] {
        let sheet = format!("sample_id,field_id,date,{header}\n{name},a1,{row}\n");
        farm.write(&format!("inbox/samples/{name}.csv"), sheet);
    }
    farm.run();
    assert_eq!(
        farm.lines("SELECT value, depth_cm, method = 'cacl2', samples FROM latest ORDER BY 1"),
        ["6.1,20.0,false,1", "6.3,20.0,false,1", "6.8,60.0,true,1", "7.1,,true,1"]
    );
    assert_eq!(farm.lines("SELECT value, depth_cm, resolved_at FROM alerts"), ["5.2,20.0,"]);

    // The composites of 2026 took the place of the older method's value. One spot does not.
    let spot = format!(
        "sample_id,lon,lat,date,depth,pH (CaCl2)\nspot,{},2026-09-01,0-20,5.2\n",
        at(99.0, 99.0)
    );
    farm.write("inbox/samples/spot.csv", spot);
    farm.run();
    assert_eq!(farm.count("latest WHERE depth_cm = 20"), 3);
}

#[test]
fn a_map_of_its_neighbours_does_not_overrule_a_fields_composite() {
    let farm = farm(&format!("{LIME}[maps]\ncell_m = 40\n"));
    let in_b2 = |at: &(f64, f64)| [at.0, at.1].iter().all(|metres| (400.0..800.0).contains(metres));
    let rows =
        sampled().into_iter().filter(|at| !in_b2(at)).enumerate().map(|(index, (east, south))| {
            format!("{index},2026-03-10,{},{:.1}\n", at(east, south), 4.8 + east / 1500.0)
        });
    farm.write(
        "inbox/samples/grid.csv",
        format!("sample_id,date,lon,lat,pH\n{}", String::from_iter(rows)),
    );
    farm.run();
    let b2 = |table: &str| format!("{table} WHERE field_id = 'b2'");
    assert_eq!(farm.lines(&b2("SELECT basis, value < 5.4 FROM alerts")), ["estimated,true"]);

    farm.write("inbox/samples/limed.csv", "sample_id,date,field_id,pH\nmixed,2026-03-01,b2,6.6\n");
    farm.run();
    assert_eq!(farm.lines(&b2("SELECT basis, value FROM latest")), ["measured,6.6"]);
    assert_eq!(farm.count(&b2("alerts")), 0);
}
