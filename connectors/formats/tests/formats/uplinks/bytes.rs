//! Decoded fields against the bytes that they were made of.

use serde_json::{Value, json};

use super::{assert_rejected, changed, raw, read, stamps};
use crate::properties::shown;
use crate::{assert_says, layers};

/// 2026-05-01 00:00 UTC.
const MIDNIGHT: u32 = 1_777_593_600;

fn decoded(port: u8, bytes: &[u8], fields: Value) -> Value {
    changed(raw(port, bytes), "/object", fields)
}

fn lse01(water: u16, flags: u8) -> Vec<u8> {
    [&[0x0d, 0x27, 0x0c, 0xcc][..], &water.to_be_bytes(), &[0x05, 0xaa, 0x01, 0x3e, flags]].concat()
}

fn logged(water: u16, celsius: i16, hour: u32) -> Vec<u8> {
    let time = (MIDNIGHT + 3600 * hour).to_be_bytes();
    [&water.to_be_bytes()[..], &celsius.to_be_bytes(), &[0, 200, 0x40], &time].concat()
}

#[test]
fn a_permittivity_is_never_a_moisture() {
    // A decoder from before the raw mode makes 1.5% of a permittivity of 15.
    let old = json!({ "water_SOIL": "1.50", "temp_SOIL": "14.50" });
    for toml in ["", "preset = 'dragino'", "columns.moisture = 'water_SOIL'"] {
        assert_rejected(&decoded(2, &lse01(150, 0x90), old.clone()), toml, &["AT+MOD=0"]);
    }
    let without_bytes = decoded(2, &[], json!({ "water_SOIL": "1.50", "Sensor_flag": 9 }));
    assert_rejected(&without_bytes, "", &["raw values"]);
}

#[test]
fn the_bytes_overrule_a_wrong_decoder() {
    let smtc = [0x01, 0x75, 0x5a, 0x03, 0x67, 0x91, 0, 0x04, 0xca, 0x0a, 0x0a, 0x05, 0x7f, 0xf0, 0];
    for fields in [
        json!({ "battery": 90, "temperature": 14.5, "moisture": 5 }),
        json!({ "battery": 90, "temperature": 58.1, "humidity": 5, "ec": 240 }),
        json!({ "battery": 90, "temperature": 14.5 }),
    ] {
        for toml in ["", "preset = 'milesight'"] {
            let rows = read(&decoded(85, &smtc, fields.clone()), toml);
            assert_eq!(layers(&rows), [(None, 0.257, Some(14.5))], "{fields}");
        }
    }
    let tenfold = decoded(2, &lse01(2570, 0x10), json!({ "moisture_soil": 2.57, "temp_soil": 1 }));
    assert_eq!(layers(&read(&tenfold, "")), [(None, 0.257, Some(14.5))]);
}

#[test]
fn a_calibration_is_preferred_unless_it_was_made_of_a_code() {
    let calibrated = |water: u16, percent: f64| {
        let fields =
            json!({ "water_SOIL": f64::from(water) / 100.0, "Moisture_After_Cal": percent });
        decoded(2, &lse01(water, 0x10), fields)
    };
    let message = calibrated(1500, 29.94);
    assert_eq!(layers(&read(&message, "")), [(None, 0.2994, Some(14.5))]);
    assert_eq!(layers(&read(&message, "columns.moisture = 'water_SOIL'"))[0].1, 0.15);
    assert_rejected(&calibrated(0xffff, 100.0), "", &["absent or has failed"]);
}

#[test]
fn a_status_is_neither_a_reading_nor_a_reject() {
    let status = [0x26, 0x01, 0x00, 0x01, 0xff, 0x0d, 0x27];
    for message in [
        raw(5, &status),
        decoded(5, &status, json!({ "SENSOR_MODEL": "SE01-LB", "BAT": 3.367 })),
        // The LSE01's decoder takes any frame for a reading.
        decoded(5, &status, json!({ "water_SOIL": "0.13", "temp_SOIL": "99.84" })),
        decoded(3, &[0; 11], json!({ "DATALOG": "[0,0,0,1970-01-01 00:00:00]," })),
        raw(85, &[0xff, 0x0b, 0xff, 0xff, 0x01, 0x01, 0xff, 0x09, 0x01, 0x40, 0x01, 0x75, 0x64]),
        decoded(85, &[0x01, 0x75, 0x64], json!({ "battery": 100 })),
    ] {
        let rows = read(&message, "");
        assert_eq!((rows.records, rows.rejects), (Vec::new(), Vec::new()), "{message}");
    }
}

#[test]
fn a_datalog_gives_each_reading_at_its_own_time() {
    let log = [logged(2570, 1450, 0), logged(2400, -130, 1)].concat();
    let text = json!({ "DATALOG": "[25.7,14.5,20,2026-05-01 08:00:00]," });
    for (message, toml) in [
        (decoded(3, &log, text.clone()), ""),
        (decoded(3, &log, json!({ "water_SOIL": "2.00" })), ""),
        (raw(3, &log), "preset = 'dragino'"),
    ] {
        let rows = read(&message, toml);
        assert_eq!(layers(&rows), [(None, 0.257, Some(14.5)), (None, 0.24, Some(-1.29))]);
        assert_eq!(stamps(&rows), ["south 2026-05-01T00:00:00Z", "south 2026-05-01T01:00:00Z"]);
    }
    // As many bytes as 11 entries of two probes.
    let long: Vec<u8> = (0..17).flat_map(|hour| logged(2570, 1450, hour)).collect();
    assert_eq!(layers(&read(&decoded(3, &long, text), "")), [(None, 0.257, Some(14.5)); 17]);
    let air = json!({ "DATALOG": "[25.7,14.5,20,2026-05-01 08:00:00],", "Node_type": "LHT65N" });
    assert_rejected(&decoded(3, &log, air), "", &["DATALOG"]);
}

#[test]
fn loggers_with_several_probes_are_read_from_their_bytes() {
    let probe = |water: u16| [&water.to_be_bytes()[..], &[0x05, 0xaa, 0, 9]].concat();
    let toml = |second: u8, first: &str| {
        format!(
            "preset = 'dragino'\ndepths = [{{ depth_cm = 20, moisture = 'water_SOIL{first}' }}, \
             {{ depth_cm = 50, moisture = 'water_SOIL{second}' }}]"
        )
    };
    let expected = [(Some(20.0), 0.3, Some(14.5)), (Some(50.0), 0.35, Some(14.5))];
    let se02 = [vec![0; 4], probe(3000), probe(3500), vec![0x10]].concat();
    assert_eq!(layers(&read(&raw(2, &se02), &toml(2, ""))), expected);
    let se0x = [vec![0, 0, 0, 0, 0b1010], probe(3000), probe(0), probe(3500), probe(0)].concat();
    assert_eq!(layers(&read(&raw(2, &se0x), &toml(3, "1"))), expected);
}

#[test]
fn the_makers_conductivities_are_read_in_microsiemens() {
    let smtc = |ec: [u8; 2]| {
        [&[0x03, 0x67, 0x91, 0, 0x04, 0xca, 0x0a, 0x0a, 0x05, 0x7f][..], &ec].concat()
    };
    let past =
        [&[0x20, 0xce][..], &MIDNIGHT.to_le_bytes(), &[0xf0, 0, 0x91, 0, 0x0a, 0x0a]].concat();
    let wrong = json!({ "water_SOIL": 25.7, "temp_SOIL": 14.5, "conduct_SOIL": 3.18 });
    let text = json!({ "water_SOIL": "25.7", "temp_SOIL": "14.5", "conduct_SOIL": "318 uS/cm" });
    for (message, toml, expected) in [
        (raw(2, &lse01(2570, 0x10)), "preset = 'dragino'", "0.318"),
        (decoded(2, &lse01(2570, 0x10), wrong), "", "0.318"),
        (decoded(2, &[], text), "", "0.318"),
        (raw(3, &logged(2570, 1450, 0)), "preset = 'dragino'", "0.2"),
        (raw(85, &smtc([0xf0, 0])), "preset = 'milesight'", "0.24"),
        (raw(85, &past), "preset = 'milesight'", "0.24"),
        (
            decoded(85, &[], json!({ "temperature": 14.5, "moisture": 25.7, "electricity": 240 })),
            "",
            "0.24",
        ),
    ] {
        assert_eq!(shown(&read(&message, toml)), format!("- 0.257 14.5 {expected} -"), "{message}");
    }
    let failed = read(&raw(85, &smtc([0xff, 0xff])), "preset = 'milesight'");
    assert_eq!(shown(&failed), "- 0.257 14.5 - -");
    assert_says(&failed.rejects[0].reason, &["failed measurement"]);
}

#[test]
fn a_mapping_gives_properties_with_no_moisture() {
    let message = decoded(1, &[], json!({ "psi": -340, "soil_temp": 9, "bulk_ec": 0.4 }));
    let toml = "columns = { tension = 'psi', bulk_ec = 'bulk_ec' }\nunits.tension = 'hPa'";
    assert_eq!(shown(&read(&message, toml)), "- - 9 0.4 34");
    let depths = "depths = [{ depth_cm = 30, soil_temperature = 'soil_temp' }]";
    assert_eq!(shown(&read(&message, depths)), "30 - 9 - -");
    assert_says(
        &read(&message, "columns.tension = 'psi'").rejects[0].reason,
        &["\"psi\" has no unit"],
    );
}
