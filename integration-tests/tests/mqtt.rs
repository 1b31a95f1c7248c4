//! Uplinks that come by MQTT.

mod kills;
mod mosquitto;

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::TcpListener;

use serde_json::{Value, json};
use soilflow_settings::Settings;

use crate::support::{Farm, assert_has, hour, wait_until};
use mosquitto::{Mosquitto, PASSWORD};

const RUN: [&str; 3] = ["run", "--http", "127.0.0.1:0"];
// What Mosquitto logs of a farm.
const SUBSCRIBED: &str = "Sending SUBACK to soilflow";
const SENT: &str = "Sending PUBLISH to soilflow";
const ACKNOWLEDGED: &str = "Received PUBACK from soilflow";

fn reading(percent: u8) -> Value {
    json!({ "water_SOIL": percent })
}

/// The topic and payload of an uplink.
fn chirpstack(node: &str, hours: i64, decoded: Value) -> (String, String) {
    let message = json!({
        "deviceInfo": { "deviceName": node, "devEui": node },
        "time": hour(hours), "fPort": 2, "fCnt": hours, "object": decoded,
    });
    (format!("application/1/device/{node}/event/up"), message.to_string())
}

fn things_stack(node: &str, hours: i64, decoded: Value) -> (String, String) {
    let message = json!({
        "end_device_ids": { "device_id": node, "dev_eui": node }, "received_at": hour(hours),
        "uplink_message": { "f_port": 2, "f_cnt": hours, "decoded_payload": decoded },
    });
    (format!("v3/soil@ttn/devices/{node}/up"), format!("{message:#}"))
}

fn readings(farm: &Farm) -> Vec<String> {
    farm.lines("SELECT node_id, moisture FROM readings ORDER BY 1, time")
}

/// A broker that stalls passes for drained, and leaves the rest to the next run.
fn drain(farm: &Farm, readings: usize) {
    wait_until("the broker is drained", || {
        farm.run();
        farm.count("readings") == readings
    });
}

fn has_problem(farm: &Farm, words: &str) {
    wait_until(words, || {
        farm.count(&format!("problems WHERE subject = 'MQTT' AND problem LIKE '%{words}%'")) == 1
    });
}

fn has_no_problem(farm: &Farm) {
    wait_until("MQTT is no problem", || farm.count("problems WHERE subject = 'MQTT'") == 0);
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_bad_message_costs_no_other_and_a_retained_one_counts_once() {
    let broker = Mosquitto::new();
    let settings = format!("{}topics = '#'\n", broker.settings());
    let farm = Farm::new(&settings);
    let (topic, good) = chirpstack("a", 0, reading(21));
    let other = |event: &str| topic.replace("event/up", event);
    let retained = [
        (topic.clone(), good),
        ("junk".into(), "\u{a}\u{24}protobuf".into()),
        ("huge".into(), "x".repeat(3 << 20)),
        ("object".into(), r#"{"hello": 1}"#.into()),
        (other("event/log"), "any other event".into()),
        (other("command/down"), "{}".into()),
        chirpstack("mapped", 0, json!({ "wet": 0.23 })),
        things_stack("z", 0, reading(22)),
    ];
    broker.publish(&retained, true);
    let live = farm.start(&RUN);
    broker.logs(ACKNOWLEDGED, retained.len());
    assert_eq!(readings(&farm), ["a,0.21", "z,0.22"]);
    live.stop();

    let live = farm.start(&RUN);
    broker.logs(ACKNOWLEDGED, 2 * retained.len());
    wait_until("the kept uplink is rejected", || farm.count("rejects WHERE source <> 'mqtt'") > 0);
    let rejects = farm.rejects();
    assert_eq!((readings(&farm).len(), farm.count("rejects")), (2, 4), "{rejects}");
    for words in ["mqtt, junk", "encoding to JSON", "3145728 bytes", "mqtt, object", "\"mqtt/*\""] {
        assert_has(&rejects, words);
    }

    let kept = std::fs::read_dir(farm.root().join("data/rejected-mqtt")).unwrap();
    let kept = kept.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_none());
    let kept = BTreeSet::from_iter(kept.map(|path| {
        assert_has(&rejects, path.file_name().unwrap().to_str().unwrap());
        std::fs::read_to_string(path).unwrap()
    }));
    assert!(kept == retained[1..4].iter().map(|(_, payload)| payload.clone()).collect());

    // The broker has forgotten that uplink, but a mapping still mends it, and those that follow.
    let mapping = "[[mappings]]\nfiles = 'mqtt/*'\nkind = 'probes'\n\
                   columns = { moisture = 'wet' }\nunits = { moisture = 'm3/m3' }";
    farm.write("farm.toml", format!("{settings}{mapping}"));
    wait_until("the kept uplink is read", || readings(&farm).len() == 3);
    broker.publish(&[chirpstack("mapped", 1, json!({ "wet": 0.24 }))], false);
    broker.logs(ACKNOWLEDGED, 2 * retained.len() + 1);
    assert_eq!(readings(&farm), ["a,0.21", "mapped,0.23", "mapped,0.24", "z,0.22"]);
    assert_eq!(farm.count("rejects"), 3);
    live.stop();
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_rejected_message_that_cannot_be_kept_stays_with_the_broker() {
    let broker = Mosquitto::new();
    let farm = Farm::new(&format!("{}topics = '#'", broker.settings()));
    farm.write("data/rejected-mqtt", "a file in the way of the folder");
    let live = farm.start(&RUN);
    broker.logs(SUBSCRIBED, 1);
    broker.publish(&[("junk".into(), "junk".into()), chirpstack("a", 0, reading(21))], false);
    has_problem(&farm, "cannot be kept");
    wait_until("the uplink behind it is in", || readings(&farm) == ["a,0.21"]);
    live.stop();

    let folder = farm.root().join("data/rejected-mqtt");
    std::fs::remove_file(&folder).unwrap();
    let live = farm.start(&RUN);
    let file = folder.join(soilflow_records::Digest::of_bytes(b"junk").to_string());
    wait_until("it comes again, and is kept", || file.exists());
    has_no_problem(&farm);
    assert_eq!(farm.count("rejects"), 1);
    live.stop();
}

#[test]
#[ignore = "needs Mosquitto"]
fn each_fault_is_a_problem_while_it_lasts() {
    let mut broker = Mosquitto::new();
    let farm = Farm::new(&broker.settings().replace(PASSWORD, "hunter2-mistyped"));
    assert_has(&farm.fails(&["run", "--once"]), "refuses the login");
    let live = farm.start(&RUN);
    has_problem(&farm, "refuses the login");
    farm.write("farm.toml", broker.settings());
    has_no_problem(&farm);

    broker.stop();
    has_problem(&farm, "does not answer");
    broker.start();
    broker.publish(&[chirpstack("a", 0, reading(21))], false);
    has_no_problem(&farm);
    wait_until("the uplink is in", || readings(&farm) == ["a,0.21"]);
    assert_eq!(farm.rejects(), "");

    broker.stop();
    std::fs::remove_file(broker.path("mosquitto.db")).unwrap();
    broker.start();
    wait_until("the lost session is a gap", || {
        farm.problems().contains("no longer has the farm's")
    });
    wait_until("it is one reject", || farm.count("rejects WHERE reason LIKE 'gap%'") == 1);

    farm.write("farm.toml", format!("{}topics = 'v3/#'", broker.settings()));
    broker.logs("Sending UNSUBACK to soilflow", 2);
    broker.publish(&[chirpstack("a", 1, reading(30)), things_stack("b", 1, reading(22))], false);
    wait_until("only the new topic is read", || readings(&farm) == ["a,0.21", "b,0.22"]);

    broker.stop();
    has_problem(&farm, "does not answer");
    farm.write("farm.toml", "name = 'With no broker'");
    has_no_problem(&farm);
    assert!(!live.stop().contains("hunter2"));
    assert_eq!(farm.count("observations WHERE body LIKE '%hunter2%'"), 0);
}

#[test]
#[ignore = "needs Mosquitto and openssl"]
fn tls_checks_the_broker_and_shows_a_client_certificate() {
    let broker = Mosquitto::with_tls();
    let login = format!("username = 'farm'\npassword = '{PASSWORD}'\n");
    let settings = |more: &str| format!("[mqtt]\nbroker = 'mqtts://{}'\n{login}{more}", broker.tls);
    let farm = Farm::new("");
    for name in ["ca.crt", "stranger.crt", "client.crt", "client.key"] {
        farm.copy(&broker.path(name), "tls");
    }
    let client = "tls_cert = 'tls/client.crt'\ntls_key = 'tls/client.key'\n";
    for (more, words) in [
        ("", "no trusted authority"),
        ("ca_cert = 'tls/stranger.crt'", "no trusted authority"),
        ("ca_cert = 'tls/client.key'", "ca_cert under [mqtt] holds none"),
        ("ca_cert = 'tls/ca.crt'", "no uplinks come from the broker"),
    ] {
        farm.write("farm.toml", settings(more));
        assert_has(&farm.fails(&["run", "--once"]), words);
    }

    // The system's authorities are wherever this variable says.
    farm.write("farm.toml", settings(client));
    let mut command = farm.command(&["run", "--once"]);
    let output = command.env("SSL_CERT_FILE", broker.path("ca.crt")).output().unwrap();
    assert!(output.status.success(), "{output:?}");

    // What the broker queues between two runs, the second takes in.
    let uplinks = Vec::from_iter((0..50).map(|hours| chirpstack("a", hours, reading(21))));
    broker.publish(&uplinks, false);
    farm.write("farm.toml", settings(&format!("{client}ca_cert = 'tls/ca.crt'")));
    drain(&farm, 50);
    assert_eq!(farm.rejects(), "");
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_copy_of_a_farm_takes_no_uplink_from_the_original() {
    let broker = Mosquitto::new();
    let (farm, copy) = (Farm::new(&broker.settings()), Farm::unmade());
    broker.publish(&[chirpstack("a", 0, reading(21))], true);
    drain(&farm, 1);
    broker.publish(&[chirpstack("b", 0, reading(22))], false);
    farm.ok(&["backup", copy.root().to_str().unwrap()]);
    copy.write("farm.toml", broker.settings());
    copy.run();
    assert_eq!(readings(&copy), ["a,0.21"]);
    drain(&farm, 2);
}

/// Answers as The Things Stack does: it keeps no session, refuses a filter that is not below `v3`,
/// and sends an uplink at QoS 0.
fn things_stack_server() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let answer = |packet| match packet {
        rumqttc::Packet::Connect(_) => vec![0x20, 2, 0, 0],
        rumqttc::Packet::PingReq => vec![0xd0, 0],
        rumqttc::Packet::Subscribe(rumqttc::Subscribe { pkid, filters }) => {
            let mut bytes = vec![0x90, 2 + filters.len() as u8, (pkid >> 8) as u8, pkid as u8];
            bytes.extend(
                filters.iter().map(|own| if own.path.starts_with("v3/") { 1 } else { 0x80 }),
            );
            let ((topic, payload), mut uplink) =
                (things_stack("a", 0, reading(21)), bytes::BytesMut::new());
            rumqttc::Publish::new(topic, rumqttc::QoS::AtMostOnce, payload)
                .write(&mut uplink)
                .unwrap();
            [bytes, uplink.to_vec()].concat()
        }
        _ => Vec::new(),
    };
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let (mut received, mut chunk) = (bytes::BytesMut::new(), [0; 1024]);
            while let Ok(length @ 1..) = stream.read(&mut chunk) {
                received.extend_from_slice(&chunk[..length]);
                while let Ok(packet) = rumqttc::Packet::read(&mut received, 1024) {
                    let _ = stream.write_all(&answer(packet));
                }
            }
        }
    });
    address
}

#[test]
fn a_refused_filter_is_a_problem_unless_it_is_the_other_servers_default() {
    let settings = format!("[mqtt]\nbroker = '{}'\n", things_stack_server());
    let farm = Farm::new(&format!("{settings}topics = ['v3/#', 'soil/#']"));
    let live = farm.start(&RUN);
    has_problem(&farm, "refuses the subscription to soil/#");
    wait_until("the other filter is read", || readings(&farm) == ["a,0.21"]);
    farm.write("farm.toml", settings);
    has_no_problem(&farm);
    live.stop();
}

#[test]
fn a_broker_is_named_as_the_network_servers_show_it() {
    let parse = |lines: &str| Settings::parse(&format!("[mqtt]\n{lines}")).map(|all| all.mqtt);
    for (lines, address) in [
        ("broker = 'eu1.example.org:8883'", "mqtts://eu1.example.org:8883"),
        ("server = 'tcp://127.0.0.1:1883/'", "mqtt://127.0.0.1:1883"),
        ("broker = 'SSL://[::1]'", "mqtts://[::1]:8883"),
        ("broker = 'host:8884'\nusername = 'u'\npassword = 'p'", "mqtts://host:8884"),
        ("broker = 'localhost'", "mqtt://localhost:1883"),
        ("broker = 'host'\nusername = 'u'\npassword = 'p'", "mqtts://host:8883"),
    ] {
        assert_eq!(parse(lines).unwrap().address().unwrap().to_string(), address);
    }
    for (lines, words) in [
        ("topics = 'a'", "broker is not set"),
        ("broker = 'mqtt://u:hunter2@host'", "username and password"),
        ("broker = 'wss://host'", "mqtts://HOST"),
        ("broker = 'mqtt://host'\nca_cert = 'ca.crt'", "mqtts://"),
        ("broker = 'host'\ntls_key = 'key'", "go together"),
        ("broker = 'host'\ntopics = 'a/#/b'", "not a topic filter"),
        ("broker = 'host'\ntopics = 'v3/{application id}/devices/+/up'", "not a topic filter"),
    ] {
        let message = parse(lines).unwrap_err().to_string();
        assert!(message.contains(words) && !message.contains("hunter2"), "{message}");
    }
}
