//! What a decoder knows about its input.

use std::sync::LazyLock;

use chrono_tz::Tz;
use soilflow_records::{Kind, LonLat, Time};
use soilflow_settings::{Mapping, Zone};

use crate::account::Ledger;

/// What a decoder needs besides the bytes.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// The file's name or the topic, for messages and the suggested mapping.
    pub name: &'a str,
    /// Whether `name` is a topic.
    pub from_topic: bool,
    /// The input's mapping in `farm.toml`.
    pub mapping: Option<&'a Mapping>,
    /// The Kafka key: the node id for rows without one.
    pub key: Option<&'a str>,
    /// The present, against which times are checked.
    pub now: Time,
    /// Turns a CRS, an easting and a northing into degrees.
    pub to_lon_lat: &'a dyn Fn(&str, f64, f64) -> Result<LonLat, String>,
    /// The farm's zone: that of times which name none, unless their mapping does.
    pub time_zone: Option<Tz>,
    /// Where the input's account is written. [`Context::accounted`] sets it.
    pub ledger: Option<&'a Ledger>,
}

impl<'a> Context<'a> {
    /// The context of a file, on a farm with no time zone.
    pub fn new(
        name: &'a str,
        mapping: Option<&'a Mapping>,
        now: Time,
        to_lon_lat: &'a dyn Fn(&str, f64, f64) -> Result<LonLat, String>,
    ) -> Self {
        let (key, time_zone, ledger) = (None, None, None);
        Context { name, from_topic: false, mapping, key, now, to_lon_lat, time_zone, ledger }
    }

    /// The zone of times that name none: the mapping's, else the farm's. `None` stands for UTC.
    pub fn zone(&self) -> Option<Zone> {
        self.mapping.and_then(|mapping| mapping.time_zone).or(self.time_zone.map(Zone::Named))
    }
}

/// A part of an input that gave no record.
#[derive(Clone, Debug, PartialEq)]
pub struct Reject {
    /// Where it is, such as `line 7`.
    pub position: String,
    /// The cause, and the fix where there is one.
    pub reason: String,
    /// The number of its line, sheet row or JSON item, if it is one.
    pub row: Option<u64>,
}

/// A context with the kind of its input, and an empty mapping in place of none.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub context: &'a Context<'a>,
    pub mapping: &'a Mapping,
    pub kind: Option<Kind>,
}

impl<'a> Input<'a> {
    pub fn new(context: &'a Context<'a>, kind: Option<Kind>) -> Self {
        static EMPTY: LazyLock<Mapping> = LazyLock::new(Mapping::default);
        Input { context, mapping: context.mapping.unwrap_or(&EMPTY), kind }
    }
}

/// Text as a TOML string, cut short so that a runaway cell cannot fill a message.
pub(crate) fn quoted(text: &str) -> String {
    let mut short: String = text.chars().take(120).collect();
    if short.len() < text.len() {
        short.push('…');
    }
    serde_json::Value::from(short).to_string()
}
