//! LoRaWAN uplinks as devices and network servers send them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::support::{DRY_RULE, Farm, assert_has};

/// 2026-05-01 00:00 UTC.
const MIDNIGHT: u32 = 1_777_593_600;

/// A line from The Things Stack, from a device given as `application/name/EUI`.
fn uplink(device: &str, hour: u32, port: u8, bytes: &[u8], decoded: Value) -> String {
    let ids: Vec<&str> = device.split('/').collect();
    let message = json!({
        "end_device_ids": {
            "application_ids": { "application_id": ids[0] }, "device_id": ids[1], "dev_eui": ids[2],
        },
        "received_at": format!("2026-05-01T{hour:02}:00:00Z"),
        "uplink_message": {
            "f_port": port, "f_cnt": hour, "frm_payload": BASE64_STANDARD.encode(bytes),
            "decoded_payload": decoded,
        },
    });
    format!("{message}\n")
}

fn reading(device: &str, hour: u32, percent: u8) -> String {
    uplink(device, hour, 2, &[], json!({ "water_SOIL": percent }))
}

fn readings(farm: &Farm) -> Vec<String> {
    farm.lines("SELECT node_id, extract(hour FROM time), moisture FROM readings ORDER BY 1, 2")
}

#[test]
fn the_bytes_decide_what_an_uplink_holds() {
    let lse01 = |flags| [0x0d, 0x27, 0, 0, 0, 150, 0x05, 0xaa, 0, 9, flags];
    let smtc = [0x03, 0x67, 0x91, 0, 0x04, 0xca, 0x0a, 0x0a, 0x05, 0x7f, 0xf0, 0];
    let logged = |hour: u32| {
        [&[0x0c, 0x1c, 0x05, 0xaa, 0, 9, 0x40][..], &(MIDNIGHT + 3600 * hour).to_be_bytes()]
            .concat()
    };
    let calibrated = json!({ "water_SOIL": "1.50", "Moisture_After_Cal": 22.5 });
    let lines = [
        uplink("a/raw/01", 6, 2, &lse01(0x90), json!({ "water_SOIL": "1.50" })),
        uplink("a/calibrated/02", 6, 2, &lse01(0x10), calibrated),
        uplink("a/smtc/03", 6, 85, &smtc, json!({ "temperature": 14.5, "moisture": 5 })),
        uplink(
            "a/gap/04",
            5,
            5,
            &[0x26, 1, 0, 1, 0xff, 13, 39],
            json!({ "SENSOR_MODEL": "SE01-LB" }),
        ),
        uplink("a/gap/04", 6, 3, &[logged(1), logged(2)].concat(), json!({ "DATALOG": "[31,…]" })),
    ];
    let farm = Farm::new(DRY_RULE);
    farm.write("inbox/probes/uplinks.jsonl", lines.concat());
    farm.run();
    assert_eq!(readings(&farm), ["calibrated,6,0.225", "gap,1,0.31", "gap,2,0.31", "smtc,6,0.257"]);
    assert_eq!((farm.count("alerts"), farm.count("rejects")), (0, 1));
    assert_has(&farm.rejects(), "raw values");
}

#[test]
fn devices_that_share_a_name_stay_apart_until_they_are_named() {
    let farm = Farm::new(DRY_RULE);
    let clashes = || farm.count("problems WHERE subject = 'device B2'");
    farm.write("inbox/probes/orchard.jsonl", reading("orchard/p1/A1", 1, 10));
    farm.run();
    farm.write("inbox/probes/barley.jsonl", reading("barley/p1/B2", 2, 30));
    farm.run();
    assert_eq!(readings(&farm), ["p1,1,0.1", "p1-B2,2,0.3"]);
    assert_eq!(farm.lines("SELECT node_id FROM alerts WHERE resolved_at IS NULL"), ["p1"]);
    assert_has(&farm.problems(), "devices = { B2 = ");
    farm.run();
    assert_eq!(clashes(), 1);

    let mapping = "[[mappings]]\nkind = 'probes'\ndevices = { b2 = 'barley' }";
    farm.write("farm.toml", format!("{DRY_RULE}\n{mapping}"));
    farm.run();
    assert_eq!((readings(&farm), clashes()), (vec!["barley,2,0.3".into(), "p1,1,0.1".into()], 0));
}

#[test]
fn a_replacement_goes_on_under_the_old_name() {
    let farm = Farm::new("[[mappings]]\nkind = 'probes'\ndevices = { C3 = 'p1' }");
    let lines = [
        reading("orchard/p1/A1", 1, 20),
        // An application of The Things Stack has one device of a name at a time.
        reading("orchard/p1/B2", 2, 21),
        reading("barley/spare/C3", 3, 22),
    ];
    farm.write("inbox/probes/uplinks.jsonl", lines.concat());
    farm.run();
    assert_eq!(readings(&farm), ["p1,1,0.2", "p1,2,0.21", "p1,3,0.22"]);
    assert_eq!(farm.count("problems WHERE subject LIKE 'device %'"), 0);
}
