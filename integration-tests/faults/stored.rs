//! Farms that earlier versions wrote, which every later one must open.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use soilflow_store::{Journal, Storage};
use soilflow_tables::{Observation, Table};

use crate::rig::season::{self, PIECES};
use crate::rig::{self, Process, Tables, soilflow};
use crate::support::{Farm, PROBE_HEADER, Receiver, assert_has, hour};

/// What came in. Estimates are left out, since a later version may improve on them.
const INPUTS: [(&str, &str); 10] = [
    ("probes", "node_id, time, moisture FROM readings WHERE node_id LIKE 'p%'"),
    ("readings", "node_id, time FROM readings"),
    ("phases", "node_id, time FROM phases"),
    ("node_estimates", "node_id, count(DISTINCT time) FROM node_estimates GROUP BY node_id"),
    ("samples", "sample_id, property, value FROM samples"),
    ("scenes", "scene_id, time, bands FROM scenes"),
    ("layers", "layer_id, kind FROM layers"),
    ("photos", "photo_id, time, lon, lat FROM photos"),
    ("rejects", "source, position FROM rejects WHERE source LIKE 'inbox/%'"),
    (
        "notifications",
        "notice_id, event, rule, subject FROM notifications WHERE destination = 'webhook'",
    ),
];

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../integration-tests/stored")
}

fn tar(farm: &Farm, archive: &Path, options: &[&str]) {
    let mut tar = Command::new("tar");
    tar.arg("--gzip").arg("--file").arg(archive).arg("--directory").arg(farm.root()).args(options);
    Process::start(tar).succeeds();
}

fn unpacked(stored: &Path) -> Farm {
    let farm = Farm::unmade();
    fs::create_dir(farm.root()).unwrap();
    tar(&farm, &stored.join("farm.tar.gz"), &["--extract"]);
    farm
}

fn inputs(farm: &Farm) -> Tables {
    Tables::select(farm, INPUTS.map(|(name, query)| (name, query.to_string())))
}

/// Writes a farm and its rows into a folder. The inbox is left out, so only `data/` has the input.
fn store(into: &Path) {
    let receiver = Receiver::new();
    let farm = season::farm("");
    // A photo model would be five times the size of all the rest.
    let settings = fs::read_to_string(farm.root().join("farm.toml")).unwrap();
    let settings = settings.split("[photos]").next().unwrap();
    farm.write("farm.toml", format!("{settings}{}", receiver.settings("webhook")));
    PIECES.iter().for_each(|piece| piece.deliver(&farm, None));
    rig::run(&farm);
    farm.write("farm.toml", settings);
    fs::remove_dir_all(farm.root().join("inbox")).unwrap();
    rig::run(&farm);
    let rows: String = inputs(&farm).0.into_values().flatten().map(|row| row + "\n").collect();
    // A table's first commit notes where it was made, which no reader goes by.
    let scratch = farm.root().parent().unwrap().display().to_string();
    for path in
        rig::walk(&farm.root()).iter().filter(|path| path.ends_with(format!("{:020}.json", 0)))
    {
        fs::write(path, fs::read_to_string(path).unwrap().replace(&scratch, "")).unwrap();
    }
    fs::create_dir_all(into).unwrap();
    fs::write(into.join("rows.txt"), rows).unwrap();
    let options = [
        "--create",
        "--sort=name",
        "--owner=0",
        "--group=0",
        "--numeric-owner",
        "--exclude=status.json",
        "--exclude=sql-history",
        ".",
    ];
    tar(&farm, &into.join("farm.tar.gz"), &options);
}

fn check(stored: &Path) {
    let mut held: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for row in fs::read_to_string(stored.join("rows.txt")).unwrap().lines() {
        held.entry(row.split(',').next().unwrap().into()).or_default().push(row.into());
    }
    assert_eq!(held.len(), INPUTS.len());
    // Format 1 kept no columns, and its scenes have too few bands to tell residue from soil. That
    // farm has no weather and no recommendation.
    let without_rows: &[&str] = match stored.ends_with("format-1") {
        true => &[
            "field_changes",
            "input_columns",
            "maps",
            "rate_totals",
            "rates",
            "water_balance",
            "weather",
        ],
        false => &["field_changes"],
    };
    let (held, farm) = (Tables(held), unpacked(stored));
    for command in [&rig::ONCE[..], &["rebuild"]] {
        Process::start(soilflow(&farm, command)).succeeds();
        inputs(&farm).assert_are(&held, &format!("{} after {command:?}", stored.display()));
        assert_eq!(Tables::of(&farm).empty(), without_rows, "after {command:?}");
    }

    let (oldest, new) = (hour(-96), hour(71));
    farm.write(
        "inbox/probes/later.csv",
        format!("{PROBE_HEADER}p0,{oldest},0.111\np0,{new},0.222\n"),
    );
    rig::run(&farm);
    let rows = Tables::rows(
        &farm,
        &format!("moisture FROM readings WHERE node_id = 'p0' AND time IN ('{oldest}', '{new}')"),
    );
    assert_eq!(rows, ["0.111", "0.222"]);
    assert_eq!(farm.count("readings"), held.0["readings"].len() + 1);
}

#[test]
fn every_stored_farm_opens_with_all_its_input() {
    let formats = fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path());
    let formats: Vec<_> = formats.filter(|path| path.is_dir()).collect();
    assert!(!formats.is_empty());
    formats.iter().for_each(|stored| check(stored));
}

/// `make stored-farm` keeps what this writes.
#[test]
fn so_does_one_that_is_stored_now() {
    let scratch = tempfile::tempdir().unwrap();
    let into = std::env::var("SOILFLOW_STORE_AS")
        .map_or(scratch.path().into(), |name| folder().join(name));
    assert!(!into.join("farm.tar.gz").exists(), "a stored farm is never replaced");
    store(&into);
    check(&into);
}

#[test]
fn a_farm_of_a_later_format_is_refused_and_left_as_it_is() {
    let farm = unpacked(&folder().join("format-1"));
    let data = farm.root().join("data");
    let mut journal = Journal::open(&Storage::local(&data).unwrap()).unwrap();
    let last = journal.section("state").unwrap().pop().unwrap();
    let later = Observation {
        sequence: last.sequence + 1,
        epoch: last.epoch + 1,
        section: "state".into(),
        key: last.key,
        node_id: None,
        time: None,
        source: None,
        body: r#"{"format": 1000}"#.into(),
    };
    let staged = journal.stage([Ok(Observation::batch(&[&later]))]).unwrap();
    journal.append(later.epoch, staged).unwrap();
    let before = rig::walk(&data.join("tables"));
    for command in [&rig::ONCE[..], &["rebuild"]] {
        assert_has(&Process::start(soilflow(&farm, command)).fails(), "needs a newer soilflow");
    }
    assert_eq!(rig::walk(&data.join("tables")), before);
}
