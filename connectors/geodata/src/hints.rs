//! What the user says of a scene, in a sidecar or a mapping.

use std::path::Path;
use std::sync::LazyLock;

use chrono::{NaiveDate, NaiveDateTime};
use regex::Regex;
use serde::Deserialize;
use soilflow_records::Time;
use soilflow_settings::Mapping;

use crate::error::{Result, SceneError, reject};
use crate::names::{file_name, pattern};
use crate::roots::Roots;

/// The keys of a sidecar. A mapping has the first five.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Hints {
    time: Option<toml::Value>,
    pub scale: Option<f64>,
    pub offset: Option<f64>,
    pub sensor: Option<String>,
    pub wavelengths: Option<Vec<f64>>,
    pub fwhm: Option<Vec<f64>>,
    /// Counted from 1.
    pub bad_bands: Vec<usize>,
    pub nodata: Option<f64>,
}

impl Hints {
    pub(crate) fn from_sidecar(path: &Path, roots: &Roots) -> Result<Hints> {
        toml::from_str(&roots.read_text(path)?)
            .map_err(|error| SceneError::invalid(error.message()).within(&file_name(path)))
    }

    pub(crate) fn from_mapping(mapping: &Mapping) -> Result<Hints> {
        let number = |key: &str, text: &str| match text.trim().parse::<f64>() {
            Ok(number) => Ok(number),
            Err(_) => reject!("the mapping's `{key}` holds {text:?}, which is not a number"),
        };
        let single = |key| mapping.constant(key).map(|text| number(key, &text)).transpose();
        let wavelengths = mapping.constant("wavelengths").map(|list| {
            let items = list.split([',', ';', ' ', '\n', '[', ']']).filter(|item| !item.is_empty());
            items.map(|item| number("wavelengths", item)).collect()
        });
        Ok(Hints {
            time: mapping.constant("time").map(toml::Value::String),
            scale: single("scale")?,
            offset: single("offset")?,
            sensor: mapping.constant("sensor"),
            wavelengths: wavelengths.transpose()?,
            ..Hints::default()
        })
    }

    pub(crate) fn time(&self) -> Result<Option<Time>> {
        let text = match &self.time {
            None => return Ok(None),
            Some(toml::Value::String(text)) => text.clone(),
            Some(toml::Value::Datetime(time)) => time.to_string(),
            Some(other) => other.to_string(),
        };
        match parse_time(&text) {
            Some(time) => Ok(Some(time)),
            None => reject!("`time` is {text:?}, not a time such as 2026-05-01T10:30:00Z"),
        }
    }
}

/// Reads an ISO 8601 date or time. One without a zone is in UTC.
pub(crate) fn parse_time(text: &str) -> Option<Time> {
    let text = text.trim();
    let naive = || {
        let formats = ["%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f", "%Y%m%dT%H%M%S"];
        let time = formats.iter().find_map(|form| NaiveDateTime::parse_from_str(text, form).ok());
        time.or_else(|| Some(text.parse::<NaiveDate>().ok()?.into()))
    };
    text.parse().ok().or_else(|| Some(naive()?.and_utc().into()))
}

/// The first date in a name, such as `20260501` or `2026-05-01`, with the time that follows it.
pub(crate) fn time_in_name(name: &str) -> Option<Time> {
    static DATE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?:^|\D)((?:19|20)\d\d)-?(\d\d)-?(\d\d)(?:[Tt_]?(\d{6}))?(?:\D|$)")
    });
    DATE.captures_iter(name).find_map(|found| {
        let at = |clock| parse_time(&format!("{}{}{}T{clock}", &found[1], &found[2], &found[3]));
        found.get(4).and_then(|clock| at(clock.as_str())).or_else(|| at("000000"))
    })
}
