//! The dashboard, SQL over the network, the uplink webhook, and what operators read.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{DRY_RULE, Farm, PROBE_HEADER, assert_has, data, hour, http, wait_until};

const TOKEN: &str = "correct-horse-battery-staple";

fn psql(address: &str, query: &str) -> Result<String, String> {
    let mut psql = Command::new("psql");
    psql.args([&format!("postgresql://any:{TOKEN}@{address}/farm"), "--no-psqlrc", "-Atc", query]);
    let output = psql.output().expect("psql is not installed");
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_string();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

#[test]
fn queries_are_refused_or_stopped_while_ingest_goes_on() {
    let farm = Farm::new(&format!("[server]\nquery_time = '8s'\ntoken = '{TOKEN}'"));
    let live = farm.start(&["run", "--postgres", "127.0.0.1:0"]);
    let (url, address) = (live.dashboard(), live.printed_after("PostgreSQL: "));
    let copy = farm.outside("copy.csv");
    let settings = farm.root().join("farm.toml");
    let bearer = format!("Bearer {TOKEN}");
    let over_http = |query: &str| {
        http(&format!("{url}sql?format=csv"), &[("Authorization", &bearer)], Some(query))
    };
    for statement in [
        format!("COPY readings TO '{copy}'"),
        format!("CREATE EXTERNAL TABLE t STORED AS CSV LOCATION '{}'", settings.display()),
    ] {
        assert_has(&psql(&address, &statement).unwrap_err(), "read");
        assert_eq!(over_http(&statement).0 / 100, 4);
    }
    assert!(!std::path::Path::new(&copy).exists());

    // Either side fits in memory, so it is the time limit that stops it.
    let runaway = "SELECT max(a.value * b.value) FROM range(2000000) a, range(2000000) b";
    std::thread::scope(|scope| {
        let stopped = scope.spawn(|| psql(&address, runaway));
        farm.write("inbox/probes/a.csv", format!("{PROBE_HEADER}=cmd(),{},0.25\n", hour(0)));
        wait_until("the reading is in", || {
            psql(&address, "SELECT moisture FROM readings") == Ok("0.25".into())
        });
        assert_has(&stopped.join().unwrap().unwrap_err(), "limit");
    });
    assert_eq!(over_http("SELECT node_id FROM readings"), (200, "node_id\n'=cmd()\n".into()));
    assert_eq!(http(&format!("{url}sql"), &[], Some("SELECT 1")).0, 401);
    assert!(!live.stop().contains(TOKEN));
}

#[test]
fn nothing_listens_beyond_loopback_without_a_token() {
    let farm = Farm::new("");
    for option in ["--http", "--postgres"] {
        assert_has(&farm.fails(&["run", option, "0.0.0.0:0"]), "needs a token");
    }
    farm.run();
    farm.write("farm.toml", format!("[server]\ntoken = '{TOKEN}'\noops"));
    assert_has(&farm.fails(&["run"]), "farm.toml: line 3");
}

#[test]
fn operators_get_status_health_metrics_and_json_logs() {
    let farm = Farm::new(DRY_RULE);
    assert_has(&farm.ok(&["status"]), "Not running");
    farm.write("inbox/probes/a.csv", format!("{PROBE_HEADER}a,{},0.1\na,never,0.1\n", hour(0)));
    let live = farm.start(&["run", "--json-logs", "--now", &hour(1)]);
    let url = live.dashboard();
    let metrics = || http(&format!("{url}metrics"), &[], None).1;
    wait_until("the alert is counted", || metrics().contains("soilflow_open_alerts 1"));
    // An alert counts once it is derived, and a reject once its epoch is in every table.
    wait_until("the reject is counted", || metrics().contains("soilflow_rejects_total 1"));
    for line in
        ["soilflow_records_total{kind=\"probes\"} 1", "age_seconds 3600", "commit_seconds_count"]
    {
        assert_has(&metrics(), line);
    }
    assert_eq!(http(&format!("{url}healthz"), &[], None).0, 200);
    assert_eq!(
        farm.lines("SELECT subject, severity FROM problems"),
        ["inbox/probes/a.csv,warning"]
    );
    assert_has(&farm.ok(&["status"]), &url);
    assert_has(&farm.fails(&["run"]), "already running");

    let lines: Vec<Value> =
        live.stop().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for event in ["alert", "reject", "commit", "stopped"] {
        assert!(
            lines.iter().any(|line| line["event"] == event && line["timestamp"].is_string()),
            "{event}"
        );
    }
    assert_has(&farm.ok(&["completions", "bash"]), "rebuild");
    let shell = farm
        .command(&["sql", "--format", "csv"])
        .stdin(std::fs::File::open(farm.script("SELECT 1 AS one;")).unwrap())
        .output();
    assert_eq!(String::from_utf8(shell.unwrap().stdout).unwrap().trim(), "one\n1");
}

#[test]
fn an_uplink_that_comes_twice_is_one_reading_and_after_a_rejoin_is_new() {
    let farm = Farm::new("");
    let live = farm.start(&["run"]);
    let url = format!("{}uplinks", live.dashboard());
    for (time, session) in [("10:00:00", "first"), ("10:00:48", "first"), ("10:20:00", "second")] {
        let uplink = json!({
            "end_device_ids": {"device_id": "probe-1"},
            "received_at": format!("2026-05-01T{time}Z"),
            "uplink_message": {"session_key_id": session, "f_cnt": 7, "frm_payload": "AAEC", "decoded_payload": {"water_SOIL": "31.5"}},
        });
        let (status, answer) =
            http(&url, &[("Content-Type", "application/json")], Some(&uplink.to_string()));
        assert_eq!(status / 100, 2, "{answer}");
    }
    // What cannot be stored is refused, and the operator hears of it.
    let (folder, aside) = (farm.root().join("inbox/probes/webhook"), farm.outside("webhook"));
    std::fs::rename(&folder, &aside).unwrap();
    std::os::unix::fs::symlink("nowhere", &folder).unwrap();
    assert_eq!(http(&url, &[("Content-Type", "application/json")], Some("{}")).0, 503);
    assert_has(&live.printed(), "an uplink was not stored");
    // What was answered is on disk.
    drop(live);
    std::fs::remove_file(&folder).and_then(|()| std::fs::rename(aside, folder)).unwrap();
    farm.run();
    assert_eq!(farm.rejects(), "");
    assert_eq!(
        farm.lines("SELECT time, moisture FROM readings ORDER BY 1"),
        ["2026-05-01T10:00:00Z,0.315", "2026-05-01T10:20:00Z,0.315"]
    );
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn real_uplinks_replay_to_the_moisture_that_they_hold() {
    let file = data("field/uplinks/tts-lse01-storage.jsonl");
    let farm = Farm::new("");
    farm.copy(&file, "inbox/probes");
    farm.copy(&data("field/uplinks/tts-se01lb-uplink.json"), "inbox/probes");
    farm.run();
    // The device's own bytes: hundredths of a percent, after the battery and one temperature.
    let moisture = |line: &str| {
        let uplink = serde_json::from_str::<Value>(line).unwrap()["result"].take();
        let payload = uplink["uplink_message"]["frm_payload"]
            .as_str()
            .filter(|_| uplink["end_device_ids"]["device_id"] == "device-1")?;
        let bytes = base64::Engine::decode(&base64::prelude::BASE64_STANDARD, payload).unwrap();
        Some(u16::from_be_bytes([bytes[4], bytes[5]]))
    };
    let mut held: Vec<_> = std::fs::read_to_string(&file)
        .unwrap()
        .lines()
        .filter_map(moisture)
        .chain([3619])
        .collect();
    held.sort();
    let found = farm.lines("SELECT CAST(round(moisture * 1e4) AS INT) FROM readings ORDER BY 1");
    assert_eq!(found, held.iter().map(u16::to_string).collect::<Vec<_>>());
    assert_eq!((found.len(), farm.count("rejects")), (42, 55));
}
