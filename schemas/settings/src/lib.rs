//! The settings in `farm.toml`.

mod alerts;
mod base_map;
mod kafka;
mod lines;
mod mapping;
mod mqtt;
mod notify;
mod photos;
mod recommendations;
mod rules;
mod scenes;
mod secret;
mod server;
mod storage;
mod water;
mod zones;

use std::time::Duration;

use serde::{Deserialize, Deserializer, Serializer};
use soilflow_records::Curve;

pub use alerts::*;
pub use base_map::BaseMap;
pub use kafka::Kafka;
pub use mapping::*;
pub use mqtt::{BrokerAddress, Mqtt};
pub use notify::*;
pub use photos::{Photos, Resnet};
pub use recommendations::Recommendation;
pub use rules::*;
pub use scenes::*;
pub use secret::Secret;
pub use server::*;
pub use storage::Bucket;
pub use water::{FieldWater, NodeWater, Water};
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
    /// What the farm is called, on the dashboard and in notices.
    pub name: Option<String>,
    /// Whom its prescriptions and reports are for.
    pub client: Option<String>,
    /// The zone of the farm's days, and of times that name none unless their mapping does, such as
    /// `"America/Chicago"`. Default: UTC.
    pub time_zone: Option<chrono_tz::Tz>,
    /// The brokers, if the farm reads Kafka.
    pub kafka: Kafka,
    /// The MQTT broker, if the farm reads one.
    pub mqtt: Mqtt,
    /// Defaults for buried nodes.
    pub nodes: Nodes,
    /// Where scenes may be read from, and where to look for new ones.
    pub scenes: Scenes,
    /// How to read files and topics that do not explain themselves.
    pub mappings: Vec<Mapping>,
    /// The alert rules.
    pub alerts: Alerts,
    /// The water balance, and where weather comes from.
    pub water: Water,
    /// What to map.
    pub maps: Maps,
    /// How to divide the fields.
    pub zones: Zones,
    /// The rates to work out.
    pub recommendations: Vec<Recommendation>,
    /// How to label photos and learn from them.
    pub photos: Photos,
    /// The pretrained network.
    pub resnet: Resnet,
    /// Where notices go.
    pub notify: Notify,
    /// The dashboard, and SQL over the network.
    pub server: Server,
    /// The tiles under the dashboard's maps.
    pub base_map: Option<BaseMap>,
    /// Where the tables are, if not in the farm's folder.
    pub storage: Option<Bucket>,
}

/// What to map.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Maps {
    /// The properties to map, beside those that a rule watches. Default: `["pb"]`.
    pub properties: Vec<String>,
    /// The side of a cell in a map that uses no scene. Default: fitted to the farm's size.
    pub cell_m: Option<f64>,
}

impl Default for Maps {
    fn default() -> Self {
        Maps { properties: vec!["pb".into()], cell_m: None }
    }
}

/// Defaults for buried nodes.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Nodes {
    /// How permittivity becomes moisture at nodes that name no curve in `nodes.csv`: `lab`, `topp`
    /// or `soilx`. Default: `"lab"`.
    pub curve: Option<Curve>,
    /// A chirp and a VNIR row make one reading, at the chirp's time, if each is the other's nearest
    /// and they are at most this far apart, up to 15 minutes. Either alone gives what it can.
    /// Default: `"5m"`.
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
        lines::parse(text).map_err(InvalidSettings)
    }

    /// Valid settings without the sections that may hold passwords.
    pub fn without_secrets(text: &str) -> String {
        let mut table: toml::Table = text.parse().unwrap_or_default();
        table.retain(|section, _| !["kafka", "mqtt", "notify", "server"].contains(&section));
        table.to_string()
    }

    /// Whether [`Settings::without_secrets`] would lose any.
    pub fn has_secret_sections(&self) -> bool {
        let Settings { kafka, mqtt, notify, server, .. } = &Settings::default();
        (kafka, mqtt, notify, server) != (&self.kafka, &self.mqtt, &self.notify, &self.server)
    }

    fn check(&self) -> Result<(), String> {
        if self.nodes.pair_within > MAX_PAIR_WITHIN {
            let most = humantime::format_duration(MAX_PAIR_WITHIN);
            return Err(format!("pair_within may be {most} at most"));
        }
        if self.maps.cell_m.is_some_and(|side| !(side > 0.0 && side.is_finite())) {
            return Err("cell_m under [maps] must be above 0".into());
        }
        Recommendation::check_all(&self.recommendations)?;
        self.kafka.check()?;
        self.mqtt.check()?;
        self.base_map.iter().try_for_each(BaseMap::check)?;
        self.photos.check()?;
        self.water.check()?;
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
