mod bytes;

use std::fs;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use soilflow_formats::{Context, Rows, is_line_based, node_rows};
use soilflow_records::{Digest, Kind, Measurement};

use crate::{assert_says, context, layers, probes};

pub fn things_stack(decoded: Value) -> Value {
    json!({
        "end_device_ids": { "device_id": "north", "dev_eui": "A8404100", "dev_addr": "2600AA01" },
        "received_at": "2026-05-01T06:07:00Z",
        "uplink_message": {
            "session_key_id": "AQ==", "f_port": 2, "f_cnt": 7, "frm_payload": "AAEC",
            "decoded_payload": decoded,
            "rx_metadata": [{ "time": "2011-01-01T00:00:00Z" }, { "rssi": -90 }],
            "received_at": "2026-05-01T06:00:00.123456789Z",
        },
    })
}

pub fn chirpstack(decoded: Value) -> Value {
    json!({
        "time": "2026-05-01T07:00:00+00:00",
        "deviceInfo": { "deviceName": "south", "devEui": "24e12400", "tags": { "depth": "30" } },
        "devAddr": "00bb0001", "fCnt": 7, "fPort": 85, "data": "AAEC", "object": decoded,
        "rxInfo": [{ "rssi": -80 }, { "rssi": -90 }],
    })
}

pub fn dragino() -> Value {
    json!({ "water_SOIL": "25.70 %", "temp_SOIL": "14.50 °C", "temp_DS18B20": "327.60", "s_flag": 1 })
}

pub fn milesight() -> Value {
    json!({ "battery": 90.0, "temperature": -1.5, "moisture": 0.5, "ec": 240.0 })
}

fn changed(mut message: Value, pointer: &str, value: Value) -> Value {
    *message.pointer_mut(pointer).unwrap() = value;
    message
}

/// An uplink that the server has not decoded.
pub fn raw(port: u8, bytes: &[u8]) -> Value {
    let message = changed(chirpstack(Value::Null), "/fPort", port.into());
    changed(message, "/data", BASE64_STANDARD.encode(bytes).into())
}

fn read(message: &Value, toml: &str) -> Rows {
    probes(message.to_string(), toml).unwrap()
}

fn stamps(rows: &Rows) -> Vec<String> {
    rows.records.iter().map(|(_, record)| format!("{} {}", record.node_id, record.time)).collect()
}

fn frames(rows: &Rows) -> Vec<Digest> {
    let frames = rows.records.iter().map(|(_, record)| match &record.measurement {
        Measurement::Probe(probe) => probe.frame.unwrap(),
        other => panic!("{other:?}"),
    });
    frames.collect()
}

#[track_caller]
fn assert_rejected(message: &Value, toml: &str, parts: &[&str]) {
    let rows = read(message, toml);
    assert_eq!((rows.records.len(), rows.rejects.len()), (0, 1), "{rows:?}");
    assert_says(&rows.rejects[0].reason, parts);
}

#[test]
fn every_way_of_saving_them_gives_the_same_readings() {
    let (one, two) = (things_stack(dragino()), chirpstack(milesight()));
    let (stored, shown) = (json!({ "result": one }), json!({ "name": "as.up", "data": one }));
    for file in [
        format!("{one}\n{two}\n"),
        format!("\u{feff}{stored}\r\n\r\n{two}"),
        format!("{one:#}{two:#}"),
        format!("{:#}", json!([shown, two])),
        json!({ "count": 2, "result": [one, two] }).to_string(),
    ] {
        let rows = probes(&file, "").unwrap();
        assert_eq!(layers(&rows), [(None, 0.257, Some(14.5)), (None, 0.005, Some(-1.5))], "{file}");
        let expected = ["north 2026-05-01T06:00:00.123456Z", "south 2026-05-01T07:00:00Z"];
        assert_eq!((stamps(&rows), rows.rejects), (expected.map(String::from).into(), Vec::new()));
    }
}

#[test]
fn a_growing_file_may_mix_uplinks_with_rows_and_strays() {
    let row = json!({ "node_id": "a", "time": "2026-05-01", "moisture": 0.2 });
    let lines = [json!({ "hello": 1 }), things_stack(dragino()), row, chirpstack(milesight())];
    let lines = lines.map(|line| format!("{line}\n"));
    let (whole, mut all) = (probes(lines.concat(), "").unwrap(), Rows::default());
    assert_eq!((whole.records.len(), whole.rejects.len()), (3, 1));
    for count in [2, 2, 3, 4] {
        let file = lines[..count].concat();
        assert!(is_line_based(file.as_bytes()));
        let rows = node_rows(Kind::Probes, file.as_bytes(), Some(&all.bookmark), 1, &context(None));
        let rows = rows.unwrap();
        all.records.extend(rows.records);
        all.rejects.extend(rows.rejects);
        all.bookmark = rows.bookmark;
    }
    assert_eq!(all, whole);
}

#[test]
fn the_network_servers_clock_and_the_devices_name_are_taken() {
    let heard = ["06:00:02", "06:00:01"].map(|at| json!({ "nsTime": format!("2026-05-01T{at}Z") }));
    let message = changed(chirpstack(milesight()), "/rxInfo", json!(heard)).to_string();
    let key = Some("application.1.device.24e12400.event.up");
    let topic = Context { from_topic: true, key, ..context(None) };
    let rows = node_rows(Kind::Probes, message.as_bytes(), None, 9, &topic).unwrap();
    assert_eq!(stamps(&rows), ["south 2026-05-01T06:00:01Z"]);
    let at = |time: &str| changed(chirpstack(milesight()), "/time", time.into());
    assert_rejected(&at("1980-01-06T00:00:00Z"), "", &["absurd"]);
    assert_rejected(&at(""), "", &["time of reception"]);
}

#[test]
fn only_a_repeat_shares_a_frame() {
    let first = changed(things_stack(dragino()), "/uplink_message/f_cnt", 0.into());
    let frame = |pointer, value| frames(&read(&changed(first.clone(), pointer, value), ""));
    let original = frames(&read(&first, ""));
    assert_eq!(frame("/uplink_message/received_at", "2026-05-01T06:00:48Z".into()), original);
    assert_eq!(frame("/uplink_message/f_cnt", Value::Null), original);
    for (pointer, value) in [
        ("/uplink_message/f_cnt", json!(1)),
        ("/uplink_message/session_key_id", json!("Ag==")),
        ("/uplink_message/frm_payload", json!("AAED")),
        ("/end_device_ids/dev_addr", json!("2600AA02")),
        ("/end_device_ids/dev_eui", json!("A8404101")),
    ] {
        assert_ne!(frame(pointer, value), original, "{pointer}");
    }
    let frame =
        |pointer, value| frames(&read(&changed(chirpstack(milesight()), pointer, value), ""));
    let later = frame("/time", "2026-05-01T07:00:48Z".into());
    assert_eq!(frame("/rxInfo", json!([])), later);
    assert_ne!(frame("/devAddr", "00bb0002".into()), later);
    assert_ne!(frame("/fCnt", 8.into()), later);
}

#[test]
fn routine_events_are_passed_over() {
    let event = |mut fields: Value| {
        fields["deviceInfo"] = chirpstack(Value::Null)["deviceInfo"].take();
        fields
    };
    for message in [
        event(json!({ "devAddr": "00bb0001" })),
        event(json!({ "margin": 6, "batteryLevel": 75.5 })),
        event(json!({ "queueItemId": "1", "acknowledged": true })),
        event(json!({ "queueItemId": "1", "downlinkId": 3, "txInfo": {} })),
        json!({ "end_device_ids": { "device_id": "north" }, "join_accept": {} }),
        raw(0, &[]),
    ] {
        let rows = read(&message, "");
        assert_eq!((rows.records, rows.rejects), (Vec::new(), Vec::new()), "{message}");
    }
    let log = event(json!({ "code": "UPLINK_CODEC", "description": "bad script" }));
    assert_rejected(&log, "", &["ChirpStack", "bad script", "south"]);
    assert_rejected(&event(json!({})), "", &["no known event", "south"]);
    let mut simulated = things_stack(dragino());
    simulated["simulated"] = true.into();
    assert_rejected(&simulated, "", &["simulated"]);
}

#[test]
fn a_code_or_another_quantity_is_never_a_moisture() {
    for (decoded, cause) in [
        (json!({ "water_SOIL": "0.00", "s_flag": 0.0 }), "found no probe"),
        (json!({ "water_SOIL": "655.35" }), "absent or has failed"),
        (json!({ "water_SOIL": "NULL" }), "missing"),
        (json!({ "water_SOIL": "31 kPa" }), "unknown unit"),
        (json!({ "Soil_dielectric_constant": "9.1", "Raw_water_SOIL": 31 }), "raw values"),
        (json!({ "soil_moisture1_error": "collection failed" }), "collection failed"),
        (json!({ "battery": 90, "temperature": 20, "humidity": 45.5 }), "no moisture"),
    ] {
        assert_rejected(&chirpstack(decoded), "", &[cause, "south"]);
    }
    // An impossible temperature is kept, so that its reading is flagged.
    for (written, kept) in [("327.60", None), ("-127", Some(-127.0))] {
        let rows = read(&things_stack(json!({ "water_SOIL": 0, "temp_SOIL": written })), "");
        assert_eq!((layers(&rows), rows.rejects), (vec![(None, 0.0, kept)], Vec::new()));
    }
}

#[test]
fn older_and_newer_milesight_decoders_need_no_mapping() {
    for decoded in [
        json!({ "humidity": 57.5, "conductivity": 240, "temperature": 28.1 }),
        json!({ "soil_moisture1": 57.5, "temperature1": 28.1 }),
    ] {
        assert_eq!(layers(&read(&chirpstack(decoded), "")), [(None, 0.575, Some(28.1))]);
    }
    let elsewhere = things_stack(json!({ "moisture": 0.5 }));
    assert_rejected(&elsewhere, "", &["columns = { moisture = \"moisture\" }"]);
    assert_eq!(layers(&read(&elsewhere, "preset = 'Milesight'")), [(None, 0.005, None)]);
    assert_rejected(&things_stack(dragino()), "preset = 'milesight'", &["no moisture"]);
    assert_says(&probes("{}", "preset = 'acme'").unwrap_err(), &["dragino, milesight"]);
}

#[test]
fn a_preset_reads_the_bytes_that_the_server_did_not() {
    // 15.00% and −1.29 °C are the examples in Dragino's manual.
    let lse01 = raw(2, &[0x0b, 0x45, 0, 0, 0x05, 0xdc, 0xff, 0x7e, 0, 0, 0x10]);
    assert_rejected(&lse01, "", &["no decoded payload", "preset = \"dragino\""]);
    assert_eq!(layers(&read(&lse01, "preset = 'dragino'")), [(None, 0.15, Some(-1.29))]);
    assert_rejected(&raw(2, &[0x10; 12]), "preset = 'dragino'", &["do not fit"]);
    assert_rejected(&raw(2, &[0x10; 12]), "", &["12 bytes on port 2", "decoder"]);

    let past =
        |time: u32| [&[0x20, 0xce][..], &time.to_le_bytes(), &[9, 0, 200, 0, 0xc4, 9]].concat();
    let present = vec![0x03, 0x67, 0xf1, 0xff, 0x04, 0xca, 0x0a, 0x0a];
    let smtc = raw(85, &[present, past(1_777_593_600), past(1_777_597_200)].concat());
    let rows = read(&smtc, "preset = 'milesight'");
    let earlier = (None, 0.25, Some(20.0));
    assert_eq!(layers(&rows), [(None, 0.257, Some(-1.5)), earlier, earlier]);
    assert_eq!(stamps(&rows)[1..], ["south 2026-05-01T00:00:00Z", "south 2026-05-01T01:00:00Z"]);
    assert_ne!(frames(&rows)[1], frames(&rows)[2]);
    let air = raw(85, &[0x03, 0x67, 0x34, 0x01, 0x04, 0x68, 0x65]);
    assert_rejected(&air, "preset = 'milesight'", &["no moisture"]);
}

#[test]
fn the_advised_depths_read_a_logger_with_several_probes() {
    let logger = things_stack(json!({ "water_SOIL1": 30, "temp_SOIL1": 9, "water_SOIL2": "30" }));
    let reason = read(&logger, "").rejects.remove(0).reason;
    let asked = &reason[reason.find("depths = ").unwrap()..];
    let rows = read(&logger, &asked.replacen('?', "20", 1).replacen('?', "40", 1));
    assert_eq!(layers(&rows), [(Some(20.0), 0.3, Some(9.0)), (Some(40.0), 0.3, None)]);
    assert_ne!(frames(&rows)[0], frames(&rows)[1]);
    let apart = asked.replacen('?', "20", 1).replacen('?', "20, node_id = 'east'", 1);
    assert_eq!(&*read(&logger, &apart).records[1].1.node_id, "east");
    assert_rejected(&things_stack(json!({ "water_SOIL2": 30 })), "", &["depths"]);
}

#[test]
fn a_mapping_reads_any_decoder_and_spares_the_known_ones() {
    let other = chirpstack(json!({ "soil": [{ "vwc": 0.31, "t": 50 }] }));
    assert_rejected(&other, "", &["columns = { moisture = \"soil.0.vwc\" }"]);
    assert_rejected(&other, "columns.moisture = 'soil.0.vwc'", &["units = { moisture"]);
    let toml = "units = { moisture = 'm3/m3', soil_temperature = 'F' }\nconstants.depth_cm = 10\n\
        [mappings.columns]\nmoisture = 'soil.0.VWC'\nsoil_temperature = 'object.soil.0.t'\n\
        node_id = 'deviceInfo.devEui'\ndepth_cm = 'deviceInfo.tags.depth'";
    let rows = read(&json!([other, things_stack(dragino())]), toml);
    assert_eq!(layers(&rows), [(Some(30.0), 0.31, Some(10.0)), (Some(10.0), 0.257, Some(14.5))]);
    assert_eq!(&*rows.records[0].1.node_id, "24e12400");
}

#[test]
fn a_normalized_payload_serves_for_any_maker() {
    let mut message = things_stack(json!({ "channel_7": 22 }));
    message["uplink_message"]["normalized_payload"] =
        json!([{ "air": {} }, { "soil": { "depth": 15, "moisture": 22, "temperature": 8 } }]);
    assert_eq!(layers(&read(&message, "")), [(Some(15.0), 0.22, Some(8.0))]);
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn real_uplinks_replay_to_the_moisture_in_their_bytes() {
    let folder = Path::new(&std::env::var_os("SOILFLOW_TEST_DATA").unwrap()).join("field/uplinks");
    let file = |name| fs::read_to_string(folder.join(name)).unwrap();
    let stored = file("tts-lse01-storage.jsonl");
    let (mut expected, mut undecoded) = (Vec::new(), String::new());
    for line in stored.lines() {
        let mut message: Value = serde_json::from_str(line).unwrap();
        let uplink = &mut message["result"]["uplink_message"];
        if uplink["decoded_payload"].take().is_object() {
            let bytes = BASE64_STANDARD.decode(uplink["frm_payload"].as_str().unwrap()).unwrap();
            let word = |at: usize| f64::from(u16::from_be_bytes([bytes[at], bytes[at + 1]]));
            expected.push((None, word(4) / 1e4, Some(word(6) / 100.0)));
        }
        undecoded += &format!("{message}\n");
    }
    let rows = probes(&stored, "").unwrap();
    assert_eq!((layers(&rows), rows.records.len(), rows.rejects.len()), (expected, 41, 55));
    rows.rejects.iter().for_each(|r| assert_says(&r.reason, &["device-2", "no decoded payload"]));
    assert_eq!(probes(undecoded, "preset = 'dragino'").unwrap().records, rows.records);

    let rows = probes(file("tts-se01lb-uplink.json"), "").unwrap();
    assert_eq!((layers(&rows), rows.rejects.len()), (vec![(None, 0.3619, Some(24.29))], 0));
    assert_eq!(crate::properties::shown(&rows), "- 0.3619 24.29 0.318 -");
    let example = file("chirpstack4-em500smtc-vendor-example.json");
    assert_says(&probes(&example, "").unwrap().rejects[0].reason, &["preset = \"milesight\""]);
    let rows = probes(&example, "preset = 'milesight'").unwrap();
    assert_eq!(crate::properties::shown(&rows), "- 0.575 28.1 0.24 -");
}

#[test]
fn the_manuals_mappings_work() {
    let manual = include_str!("../../../../docs/uplinks.md").rsplit_once("```toml").unwrap().1;
    let settings = soilflow_settings::Settings::parse(manual.split_once("```").unwrap().0).unwrap();
    let decoded = json!({ "soil": [{ "vwc": 0.31, "t": 5 }], "water_SOIL2": 12 });
    let message = chirpstack(decoded).to_string();
    for (file, topic, layer) in [
        (Some("webhook/2026-05-01.jsonl"), None, (Some(30.0), 0.31, Some(5.0))),
        (None, Some("orchard-uplinks"), (Some(50.0), 0.12, None)),
    ] {
        let context = context(settings.mapping(Kind::Probes, file, topic));
        let rows = node_rows(Kind::Probes, message.as_bytes(), None, 9, &context).unwrap();
        assert_eq!(layers(&rows), [layer]);
    }
}

#[test]
fn a_temperature_beside_a_mapped_moisture_is_read_or_shown() {
    let mapping = "columns.moisture = 'vwc'\nunits.moisture = '%'";
    let read = |name: &str, toml: &str| {
        let message = chirpstack(json!({ "vwc": 7, name: -3 })).to_string();
        let (rows, account) = crate::with(toml, |context| {
            context.accounted(|own| node_rows(Kind::Probes, message.as_bytes(), None, 9, own))
        });
        let unread = account.columns.iter().any(|own| own.header == name && own.is_unread_data());
        (layers(&rows.unwrap())[0].2, unread)
    };
    assert_eq!(read("soilTemperature", mapping), (Some(-3.0), false));
    assert_eq!(read("soil_temp_F", mapping), (None, true));
    assert_eq!(read("temp", mapping), (None, true));
    assert_eq!(read("temp", &format!("{mapping}\nignore = ['temp']")), (None, false));
}
