//! Uplinks that are written into the inbox, where they are read as any file is.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;
use soilflow_engine::Farm;
use soilflow_records::{Digest, Kind, Time};

/// Below the inbox of probes.
const MQTT_FOLDER: &str = "mqtt";

/// Adds a line to this hour's file, and returns once it is on disk.
pub fn keep_from_webhook(farm: &Farm, uplink: &Value, now: Time) -> Result<()> {
    append(farm, &now.to_utc().format("webhook/%FT%H.jsonl").to_string(), &uplink.to_string())
}

/// The day's file of the uplinks from MQTT that gave no reading.
pub(crate) fn mqtt_file(now: Time) -> String {
    format!("{MQTT_FOLDER}/{}.jsonl", now.to_utc().date_naive())
}

/// The hashes of the lines in those files, once one has had to be written.
#[derive(Default)]
pub(crate) struct Kept(Option<HashSet<Digest>>);

impl Kept {
    /// Adds an uplink to a file, unless a redelivery finds it in one. Says whether it is new.
    pub fn add(&mut self, farm: &Farm, file: &str, uplink: &Value) -> Result<bool> {
        let (folder, line) = (farm.inbox(Kind::Probes).join(MQTT_FOLDER), uplink.to_string());
        let known = self.0.get_or_insert_with(|| lines_in(&folder));
        let digest = Digest::of_bytes(line.as_bytes());
        if !known.contains(&digest) {
            append(farm, file, &line)?;
        }
        Ok(known.insert(digest))
    }
}

/// The inbox itself reports a file that cannot be read.
fn lines_in(folder: &Path) -> HashSet<Digest> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let files = paths.filter(|path| path.is_file()).flat_map(File::open);
    let lines = files.flat_map(|file| BufReader::new(file).split(b'\n').map_while(io::Result::ok));
    lines.map(|line| Digest::of_bytes(&line)).collect()
}

fn append(farm: &Farm, file: &str, line: &str) -> Result<()> {
    let path = farm.inbox(Kind::Probes).join(file);
    let append = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut file = File::options().create(true).read(true).append(true).open(&path)?;
        let mut last = [b'\n'];
        let is_new = file.seek(SeekFrom::End(-1)).and_then(|_| file.read_exact(&mut last)).is_err();
        // A line that a crash or a full disk cut short must not spoil this one.
        let start = if last == [b'\n'] { "" } else { "\n" };
        file.write_all(format!("{start}{line}\n").as_bytes())?;
        file.sync_data()?;
        let mut folders = path.ancestors().skip(1).take(if is_new { 2 } else { 0 });
        folders.try_for_each(|folder| File::open(folder)?.sync_all())
    };
    append().with_context(|| format!("cannot write {}", path.display()))
}
