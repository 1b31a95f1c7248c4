//! What the tests share.

pub mod again;
mod broker;
mod farm;
pub mod hot_spot;
pub mod land;
mod receiver;
pub mod survey;

use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use broker::Broker;
pub use farm::{Farm, Live};
pub use receiver::{Receiver, http};
use serde_json::Value;

/// Fires below 0.20, and clears at 0.23.
pub const DRY_RULE: &str =
    "[[alerts]]\nname = 'dry'\nproperty = 'moisture'\nbelow = 0.20\nclear_at = 0.23\n";
pub const PROBE_HEADER: &str = "node_id,time,moisture\n";
pub const VNIR_HEADER: &str =
    "node_id,time,vnir_460,vnir_620,vnir_1200,vnir_1300,vnir_1450,vnir_1550,vnir_1650";
/// The voltages of a moist mineral soil.
pub const VOLTS: &str = "1.8,1.7,0.2,0.9,0.1,0.6,0.1";

/// A file or folder of the real test data.
pub fn data(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("SOILFLOW_TEST_DATA").expect("SOILFLOW_TEST_DATA is not set"))
        .join(path)
}

/// A script of `integration-tests/python`, ready to run.
pub fn python(script: &str) -> std::process::Command {
    let mut python = std::process::Command::new(
        std::env::var_os("SOILFLOW_TEST_PYTHON").expect("SOILFLOW_TEST_PYTHON is not set"),
    );
    python.arg(format!("{}/../integration-tests/python/{script}", env!("CARGO_MANIFEST_DIR")));
    python
}

/// A CSV file's rows, by column name.
pub fn read_csv(path: &std::path::Path) -> Vec<std::collections::HashMap<String, String>> {
    csv::ReaderBuilder::new()
        .trim(csv::Trim::All)
        .from_path(path)
        .unwrap()
        .deserialize()
        .map(Result::unwrap)
        .collect()
}

/// The time so many hours after the start of May 2026, as the tables print it.
pub fn hour(hours: i64) -> String {
    let start = chrono::DateTime::parse_from_rfc3339("2026-05-01T00:00:00Z").unwrap();
    (start + chrono::TimeDelta::hours(hours)).format("%FT%TZ").to_string()
}

pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

/// The limit only keeps a broken build from hanging.
pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_so() {
        assert!(started.elapsed() < Duration::from_secs(300), "waited in vain until {what}");
        std::thread::sleep(
            (started.elapsed() / 10).clamp(Duration::from_millis(200), Duration::from_secs(2)),
        );
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
