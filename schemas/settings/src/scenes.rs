//! The `[scenes]` section.

use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use soilflow_records::Time;

/// Where scenes may be read from, and where to look for new ones.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scenes {
    /// The folders and URL prefixes under which assets outside the inbox may lie.
    pub roots: Vec<String>,
    /// The catalogues to poll.
    pub searches: Vec<Search>,
}

/// A standing search of a STAC API.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// The API's landing page, or its `/search` endpoint.
    pub url: String,
    /// The collection's id.
    pub collection: String,
    /// The most cloud that a scene may have, in percent. Default: `30`.
    #[serde(default = "default_max_cloud")]
    pub max_cloud: f64,
    /// The date of the earliest scene wanted. Default: a year before the first search.
    #[serde(default, deserialize_with = "read_since", serialize_with = "write_since")]
    pub since: Option<Time>,
    /// The pause between searches. Default: `"6h"`.
    #[serde(default = "default_every")]
    #[serde(deserialize_with = "crate::duration", serialize_with = "crate::write_duration")]
    pub every: Duration,
}

impl Scenes {
    pub(crate) fn check(&self) -> Result<(), String> {
        self.roots.iter().try_for_each(|root| check_root(root))?;
        self.searches.iter().try_for_each(Search::check)
    }
}

fn check_root(root: &str) -> Result<(), String> {
    match root.split_once("://") {
        Some(("http" | "https" | "s3", rest)) if rest.contains(['@', '?', '#']) => {
            Err("a URL in [scenes] roots may hold no user name, password or query".into())
        }
        Some(("http" | "https" | "s3", rest)) if !rest.is_empty() && !rest.starts_with('/') => {
            Ok(())
        }
        None if !root.is_empty() && !root.starts_with("/vsi") => Ok(()),
        _ => Err(format!(
            "{root:?} in [scenes] roots is neither a folder nor an http://, https:// or s3:// prefix"
        )),
    }
}

impl Search {
    fn check(&self) -> Result<(), String> {
        let fault = if !matches!(self.url.split_once("://"), Some(("http" | "https", _))) {
            "url must start with http:// or https://"
        } else if self.collection.trim().is_empty() {
            "collection is empty"
        } else if !(0.0..=100.0).contains(&self.max_cloud) {
            "max_cloud is a percentage, from 0 to 100"
        } else if self.every < Duration::from_secs(1) {
            "every must be 1s or more"
        } else {
            return Ok(());
        };
        Err(format!("[[scenes.searches]]: {fault}"))
    }
}

fn default_max_cloud() -> f64 {
    30.0
}

fn default_every() -> Duration {
    Duration::from_secs(6 * 3600)
}

/// Reads a date or an instant, quoted or not.
fn read_since<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Time>, D::Error> {
    let text = match Option::<toml::Value>::deserialize(deserializer)? {
        None => return Ok(None),
        Some(toml::Value::String(text)) => text,
        Some(toml::Value::Datetime(time)) => time.to_string(),
        Some(other) => other.to_string(),
    };
    let time = text.parse().or_else(|_| format!("{text}T00:00:00Z").parse());
    time.map(Some)
        .map_err(|_| D::Error::custom(format!("{text:?} is not a date such as 2026-03-01")))
}

fn write_since<S: Serializer>(since: &Option<Time>, serializer: S) -> Result<S::Ok, S::Error> {
    since.map(|time| time.to_string()).serialize(serializer)
}
