//! The settings in `farm.toml`.

mod alerts;
mod kafka;
mod mapping;
mod notify;
mod photos;
mod rules;
mod scenes;
mod secret;
mod server;
mod storage;
mod zones;

use std::time::Duration;

use serde::{Deserialize, Deserializer, Serializer};
use soilflow_records::Curve;

pub use alerts::Alerts;
pub use kafka::Kafka;
pub use mapping::*;
pub use notify::{Channel, Destination, Notify, TOPIC_DESTINATION};
pub use photos::{Photos, Resnet};
pub use rules::{FieldRule, NodeRule, RootZone, Scope, Severity, Threshold, Trigger};
pub use scenes::*;
pub use secret::Secret;
pub use server::Server;
pub use storage::Bucket;
pub use zones::Zones;

/// The widest `pair_within`. A day is loaded with twice this margin on either side.
pub const MAX_PAIR_WITHIN: Duration = Duration::from_secs(15 * 60);

/// Why `farm.toml` cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidSettings(String);

/// All of `farm.toml`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// What the farm is called. Only people read it.
    pub name: Option<String>,
    /// The brokers, if the farm reads Kafka.
    pub kafka: Kafka,
    /// Defaults for buried nodes.
    pub nodes: Nodes,
    /// Where scenes may be read from, and where to look for new ones.
    pub scenes: Scenes,
    /// How to read files and topics that do not explain themselves.
    pub mappings: Vec<Mapping>,
    /// The alert rules.
    pub alerts: Alerts,
    /// What to map.
    pub maps: Maps,
    /// How to divide the fields.
    pub zones: Zones,
    /// How to label photos and learn from them.
    pub photos: Photos,
    /// The pretrained network.
    pub resnet: Resnet,
    /// Where notices go.
    pub notify: Notify,
    /// The dashboard, and SQL over the network.
    pub server: Server,
    /// Where the tables are, if not in the farm's folder.
    pub storage: Option<Bucket>,
}

/// The `[maps]` section.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Maps {
    /// The properties to map, beside those that a rule watches.
    pub properties: Vec<String>,
    /// The side of a cell in a map that uses no scene. `None` fits it to the farm's size.
    pub cell_m: Option<f64>,
}

impl Default for Maps {
    fn default() -> Self {
        Maps { properties: vec!["pb".into()], cell_m: None }
    }
}

/// The `[nodes]` section.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Nodes {
    /// The curve for nodes that name none in `nodes.csv`.
    pub curve: Option<Curve>,
    /// How far apart a chirp and a VNIR row may be and still make one reading.
    #[serde(deserialize_with = "duration")]
    pub pair_within: Duration,
}

impl Default for Nodes {
    fn default() -> Self {
        Nodes { curve: None, pair_within: Duration::from_secs(5 * 60) }
    }
}

impl Settings {
    /// Reads and checks the text of `farm.toml`.
    pub fn parse(text: &str) -> Result<Settings, InvalidSettings> {
        // toml's own message quotes the line, which may hold a password.
        let settings: Settings = toml::from_str(text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            // So may a value in the wrong place, which serde quotes.
            let message = error.message();
            let cause =
                match message.split_once("invalid type: ").zip(message.rsplit_once(", expected")) {
                    Some(((place, _), (_, wanted))) => {
                        format!("{place}this value is of the wrong type, expected{wanted}")
                    }
                    None => message.to_string(),
                };
            InvalidSettings(format!("line {}: {cause}", before.split('\n').count()))
        })?;
        settings.check().map_err(InvalidSettings)?;
        Ok(settings)
    }

    /// Valid settings without the sections that may hold passwords.
    pub fn without_secrets(text: &str) -> String {
        let mut table: toml::Table = text.parse().unwrap_or_default();
        table.retain(|section, _| !["kafka", "notify", "server"].contains(&section));
        table.to_string()
    }

    fn check(&self) -> Result<(), String> {
        if self.nodes.pair_within > MAX_PAIR_WITHIN {
            let most = humantime::format_duration(MAX_PAIR_WITHIN);
            return Err(format!("pair_within may be {most} at most"));
        }
        if self.maps.cell_m.is_some_and(|side| !(side > 0.0 && side.is_finite())) {
            return Err("cell_m under [maps] must be above 0".into());
        }
        self.kafka.check()?;
        self.photos.check()?;
        self.notify.check()?;
        self.server.check()?;
        self.storage.iter().try_for_each(Bucket::check)?;
        self.scenes.check()?;
        self.mappings.iter().try_for_each(Mapping::check)
    }
}

/// Reads a list, or one item without the brackets.
fn one_or_more<'de, D: Deserializer<'de>, T: serde::de::DeserializeOwned>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    let values = match toml::Value::deserialize(deserializer)? {
        toml::Value::Array(values) => values,
        value => vec![value],
    };
    let read = |value| {
        T::deserialize(value)
            .map_err(|error: toml::de::Error| serde::de::Error::custom(error.message()))
    };
    values.into_iter().map(read).collect()
}

fn write_duration<S: Serializer>(span: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&humantime::format_duration(*span))
}

/// Reads a span of time such as `"90m"`.
fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let text = String::deserialize(deserializer)?;
    humantime::parse_duration(&text).map_err(|_| {
        serde::de::Error::custom(format!(
            "{text:?} is not a span of time such as \"90m\" or \"2h\""
        ))
    })
}
