//! The decoders, through their public functions.

#![allow(clippy::unwrap_used)]

mod account;
mod advice;
mod fuzz;
mod growing;
mod installations;
mod lab;
mod limits;
mod loggers;
mod mappings;
mod properties;
mod real_files;
mod recordings;
mod resuming;
mod rows;
mod times;
mod training;
mod uplinks;
mod workbooks;

use soilflow_formats::{Context, Rows, node_rows};
use soilflow_records::{Kind, LonLat, Measurement, real};
use soilflow_settings::{Mapping, Settings};

const NOW: &str = "2026-12-01T00:00:00Z";

/// Stands in for a projection: 100 km to the degree.
fn grid(_: &str, x: f64, y: f64) -> Result<LonLat, String> {
    Ok(LonLat { lon: real(x / 1e5), lat: real(y / 1e5) })
}

fn context(mapping: Option<&Mapping>) -> Context<'_> {
    let now = NOW.parse().unwrap();
    Context::new("north.csv", mapping, now, &grid)
}

/// Decodes under a mapping with these lines, or under none if there are none.
fn under<T>(toml: &str, decode: impl FnOnce(&Context) -> T) -> T {
    let settings = Settings::parse(&format!("[[mappings]]\nfiles = 'north.csv'\n{toml}")).unwrap();
    decode(&context(settings.mappings.first().filter(|_| !toml.is_empty())))
}

/// The same, and whatever advice the decoder gives is pasted and checked.
fn with<T>(toml: &str, mut decode: impl FnMut(&Context) -> T) -> T {
    let (result, account) = under(toml, |context| context.accounted(&mut decode));
    advice::check(toml, &account.needs, |context| drop(decode(context)));
    result
}

fn probes(text: impl AsRef<[u8]>, toml: &str) -> Result<Rows, String> {
    with(toml, |context| node_rows(Kind::Probes, text.as_ref(), None, usize::MAX, context))
}

/// The depth, moisture and temperature of each probe record that has a moisture.
fn layers(rows: &Rows) -> Vec<(Option<f64>, f64, Option<f64>)> {
    let layer = |measurement: &Measurement| match measurement {
        Measurement::Probe(probe) => Some((
            probe.depth_cm.map(|depth| depth.0),
            probe.moisture?.0,
            probe.soil_temperature_c.map(|celsius| celsius.0),
        )),
        other => panic!("{other:?} is no probe"),
    };
    rows.records.iter().filter_map(|(_, record)| layer(&record.measurement)).collect()
}

#[track_caller]
fn assert_says(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}
