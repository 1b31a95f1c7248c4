//! The `[[mappings]]` sections.

use std::collections::BTreeMap;
use std::str::FromStr;

use chrono_tz::Tz;
use globset::{Glob, GlobBuilder};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use soilflow_records::Kind;

use crate::Settings;

const NODES_FILE: &str = "nodes.csv";

// What `columns`, `constants` and `units` may name in each kind of input.
const ROW_NAMES: &str = "node_id time date year month day hour minute time_zone revision \
                         soil_temperature";
const PROBE_NAMES: &str = "moisture moisture_unit bulk_ec tension depth_cm";
const VNIR_NAMES: &str = "permittivity vnir vnir_460 vnir_620 vnir_1200 vnir_1300 vnir_1450 \
                          vnir_1550 vnir_1650";
const CHIRP_NAMES: &str = "node_id spreading_factor bandwidth chirps_per_antenna frequency";
const SCENE_NAMES: &str = "time scale offset sensor wavelengths";
const SURVEY_NAMES: &str = "lon lat layer";
const ECA_NAMES: &str = "eca_shallow eca_deep";
const SOIL_MAP_NAMES: &str = "sand silt clay symbol";
const DRONE_NAMES: &str = "bands scale";
const PHOTO_NAMES: &str = "lon lat time";
const NODES_NAMES: &str = "node_id lon lat placement since until depth_cm antenna_spacing_cm \
                           curve moisture_offset";

/// How to read the files that match a pattern, or the messages of a topic. The first that matches
/// an input applies.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mapping {
    /// A glob over the path below the kind's inbox folder, or over the bare name, in any letter
    /// case. Exactly `nodes.csv` maps that file.
    pub files: Option<String>,
    /// A Kafka topic, which is then read too. It needs `kind`.
    pub topic: Option<String>,
    /// The name of an inbox folder, such as `probes`. Alone, it maps every input of that kind.
    /// Default: every kind.
    pub kind: Option<Kind>,
    /// For each of soilflow's names, the input's header, or its position from 1: `{ time =
    /// "LST_DATE", moisture = 4 }`.
    #[serde(deserialize_with = "columns")]
    pub columns: BTreeMap<String, String>,
    /// Values for columns that the input lacks: `{ node_id = "north", depth_cm = 10 }`.
    #[serde(deserialize_with = "constants")]
    pub constants: BTreeMap<String, String>,
    /// The columns of each depth, where one row holds several.
    pub depths: Vec<DepthColumns>,
    /// For each of soilflow's names, the input's unit, which overrides the header's: `{ moisture =
    /// "%" }`.
    pub units: BTreeMap<String, String>,
    /// The coordinate system of positions, such as `EPSG:26911`.
    pub crs: Option<String>,
    /// The zone of times that state none: `"America/Chicago"`, or a fixed offset such as
    /// `"-06:00"`. Default: the farm's.
    pub time_zone: Option<Zone>,
    /// A [strftime pattern](https://docs.rs/chrono/latest/chrono/format/strftime/), or `"excel"`
    /// for day numbers such as 46156.5.
    pub time_format: Option<String>,
    /// How to read dates such as 01/02/2024: `dmy`, `mdy` or `ymd`.
    pub date_order: Option<DateOrder>,
    /// Codes for a missing value, besides the usual ones: `[-1, "ERR"]`.
    #[serde(deserialize_with = "codes")]
    pub missing: Vec<String>,
    /// The decimal mark: `.` or `,`.
    pub decimal: Option<char>,
    /// The sheet of a workbook.
    pub sheet: Option<String>,
    /// The encoding of text that has no byte-order mark, such as `"windows-1252"`. Default: UTF-8.
    pub encoding: Option<String>,
    /// For uplinks: `dragino` or `milesight`. Only that maker's fields then count, and an uplink
    /// that the server did not decode is read from its bytes.
    // From here on, a key that is not set is left out, so that it changes no mapping's stored hash.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preset: Option<String>,
    /// Columns to leave unread, as headers, positions or the starts of headers: `["RECORD", 7,
    /// "Batt*"]`.
    #[serde(deserialize_with = "column_list", skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<String>,
    /// The curve from a TOMST logger's counts to moisture, such as `loam`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calibration: Option<String>,
    /// For uplinks: the node of each device, by its EUI.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub devices: BTreeMap<String, String>,
}

/// The columns of one depth, where a row holds several. Each is a header, a position or a logger's
/// port, and at least one is named.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DepthColumns {
    /// Below the surface.
    pub depth_cm: f64,
    /// The column of moisture.
    #[serde(default, deserialize_with = "optional_column", serialize_with = "bare")]
    pub moisture: Option<String>,
    /// The column of temperature.
    #[serde(default, deserialize_with = "optional_column")]
    pub soil_temperature: Option<String>,
    /// The node, where the sensors of one logger's table are several nodes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_id: Option<String>,
    /// The column of bulk electrical conductivity.
    #[serde(default, deserialize_with = "optional_column", serialize_with = "tagged::<1, _>")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bulk_ec: Option<String>,
    /// The column of soil water tension.
    #[serde(default, deserialize_with = "optional_column", serialize_with = "tagged::<2, _>")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tension: Option<String>,
}

impl DepthColumns {
    /// Its moisture, tension, bulk EC and temperature.
    pub fn columns(&self) -> [Option<&String>; 4] {
        [&self.moisture, &self.tension, &self.bulk_ec, &self.soil_temperature].map(Option::as_ref)
    }
}

/// In a mapping's stored hash, a moisture has no mark for being there.
fn bare<S: Serializer>(column: &Option<String>, to: S) -> Result<S::Ok, S::Error> {
    match column {
        Some(column) => to.serialize_str(column),
        None => to.serialize_none(),
    }
}

/// A hash has no names, so a tag must tell apart the keys that may be left out.
fn tagged<const TAG: u8, S: Serializer>(column: &Option<String>, to: S) -> Result<S::Ok, S::Error> {
    if to.is_human_readable() { column.serialize(to) } else { (1 + TAG, column).serialize(to) }
}

/// The order of the three numbers in a date.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    /// Day, month, year.
    Dmy,
    /// Month, day, year.
    Mdy,
    /// Year, month, day.
    Ymd,
}

/// A time zone.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Zone {
    /// A place's clock, with its daylight saving.
    Named(Tz),
    /// A clock that stays this many minutes ahead of UTC.
    Fixed(i32),
}

impl Zone {
    /// Reads `Z`, `UTC`, `-06:00`, `+0530` or `GMT-6`.
    pub fn fixed(text: &str) -> Option<Zone> {
        let text = text.to_ascii_lowercase().replace(' ', "");
        let offset = ["utc", "gmt", "z"].iter().find_map(|name| text.strip_prefix(name));
        if offset == Some("") {
            return Some(Zone::Fixed(0));
        }
        let (sign, digits) = offset.unwrap_or(&text).split_at_checked(1)?;
        let (hours, minutes) = match digits.split_once(':') {
            Some(parts) => parts,
            None if digits.len() > 2 => digits.split_at_checked(digits.len() - 2)?,
            None => (digits, "0"),
        };
        let hours = hours.parse::<u8>().ok().filter(|hours| *hours <= 14)?;
        let minutes = minutes.parse::<u8>().ok().filter(|minutes| *minutes < 60)?;
        let ahead = i32::from(hours) * 60 + i32::from(minutes);
        match sign {
            "+" => Some(Zone::Fixed(ahead)),
            "-" => Some(Zone::Fixed(-ahead)),
            _ => None,
        }
    }
}

impl FromStr for Zone {
    type Err = String;

    fn from_str(text: &str) -> Result<Zone, String> {
        let named =
            || chrono_tz::TZ_VARIANTS.iter().find(|tz| tz.name().eq_ignore_ascii_case(text));
        Zone::fixed(text).or_else(|| named().copied().map(Zone::Named)).ok_or_else(|| {
            format!("{text:?} is not a time zone such as \"America/Chicago\" or \"-06:00\"")
        })
    }
}

impl TryFrom<String> for Zone {
    type Error = String;

    fn try_from(text: String) -> Result<Zone, String> {
        text.parse()
    }
}

impl From<Zone> for String {
    fn from(zone: Zone) -> String {
        match zone {
            Zone::Named(tz) => tz.name().into(),
            Zone::Fixed(minutes) => {
                let sign = if minutes < 0 { '-' } else { '+' };
                format!("{sign}{:02}:{:02}", minutes.abs() / 60, minutes.abs() % 60)
            }
        }
    }
}

impl Mapping {
    /// A constant as text. A list is joined with commas.
    pub fn constant(&self, name: &str) -> Option<String> {
        self.constants.get(name).cloned()
    }

    /// Checks that every name means something in a kind of input.
    pub fn check_names(&self, kind: Kind) -> Result<(), String> {
        if !self.depths.is_empty() && kind != Kind::Probes {
            return Err(format!("a mapping's depths are for probes, not for {kind}"));
        }
        if (!self.devices.is_empty() || self.calibration.is_some()) && kind != Kind::Probes {
            return Err(format!(
                "a mapping's devices and calibration are for probes, not for {kind}"
            ));
        }
        match kind {
            Kind::Chirps => self.only_names(&[CHIRP_NAMES]),
            Kind::Vnir => self.only_names(&[ROW_NAMES, VNIR_NAMES]),
            Kind::Probes => self.only_names(&[ROW_NAMES, PROBE_NAMES]),
            Kind::Scenes => self.only_names(&[SCENE_NAMES]),
            Kind::Eca => self.only_names(&[SURVEY_NAMES, ECA_NAMES]),
            Kind::Elevation | Kind::Yield => self.only_names(&[SURVEY_NAMES, kind.name()]),
            Kind::SoilMaps => self.only_names(&[SURVEY_NAMES, SOIL_MAP_NAMES]),
            Kind::Drone => self.only_names(&[DRONE_NAMES]),
            Kind::Photos => self.only_names(&[PHOTO_NAMES]),
            // In a lab sheet, any other name is an analyte's. Later kinds' decoders check their own.
            _ => Ok(()),
        }
    }

    /// Checks that every name is in one of these lists, which have spaces between their names.
    pub fn only_names(&self, lists: &[&str]) -> Result<(), String> {
        let known = || lists.iter().flat_map(|list| list.split(' '));
        let mut names = self.columns.keys().chain(self.constants.keys()).chain(self.units.keys());
        match names.find(|name| !known().any(|known| known == *name)) {
            Some(name) => Err(format!(
                "a mapping names {name:?}, which is none of {}",
                known().collect::<Vec<_>>().join(", ")
            )),
            None => Ok(()),
        }
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        match (&self.files, &self.topic, self.kind) {
            (None, None, None) => return Err("a mapping needs files, a topic or a kind".into()),
            (_, Some(topic), None) => {
                return Err(format!("the mapping for topic {topic:?} needs a kind"));
            }
            (Some(files), ..) if files == NODES_FILE => self.only_names(&[NODES_NAMES])?,
            (.., Some(kind)) => self.check_names(kind)?,
            _ => {}
        }
        if let Some(files) = &self.files {
            glob(files).map_err(|error| format!("a mapping's files: {error}"))?;
        }
        if self.decimal.is_some_and(|mark| mark != '.' && mark != ',') {
            return Err("a mapping's decimal is \".\" or \",\"".into());
        }
        if let Some(format) =
            self.time_format.as_ref().filter(|f| !f.contains('%') && *f != "excel")
        {
            return Err(format!(
                "time_format {format:?} is not a pattern such as \"%d/%m/%Y %H:%M\""
            ));
        }
        for (index, depth) in self.depths.iter().enumerate() {
            if !(0.0..f64::INFINITY).contains(&depth.depth_cm) {
                return Err(format!("depth_cm = {} is not below the surface", depth.depth_cm));
            }
            let DepthColumns { depth_cm, node_id, .. } = depth;
            let Some(first) = depth.columns().into_iter().flatten().next() else {
                return Err(format!(
                    "a mapping's depth of {depth_cm} cm needs moisture, tension, bulk_ec or \
                     soil_temperature"
                ));
            };
            let repeats = |other: &DepthColumns| {
                (other.depth_cm == *depth_cm && other.node_id == *node_id)
                    || other.columns().into_iter().flatten().next() == Some(first)
            };
            if self.depths[..index].iter().any(repeats) {
                return Err(format!("a mapping's depths have {depth_cm} cm or {first:?} twice"));
            }
        }
        Ok(())
    }

    fn matches_file(&self, path: &str) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        let matcher = self.files.as_deref().and_then(|files| glob(files).ok());
        matcher
            .map(|glob| glob.compile_matcher())
            .is_some_and(|m| m.is_match(path) || m.is_match(name))
    }
}

impl Settings {
    /// The first mapping for an input. `file` is its path below the kind's inbox folder.
    ///
    /// A mapping with a kind but neither files nor a topic is for every input of that kind.
    pub fn mapping(&self, kind: Kind, file: Option<&str>, topic: Option<&str>) -> Option<&Mapping> {
        self.mappings.iter().filter(|mapping| mapping.kind.is_none_or(|own| own == kind)).find(
            |m| {
                (m.files.is_none() && m.topic.is_none())
                    || (topic.is_some() && m.topic.as_deref() == topic)
                    || file.is_some_and(|path| m.matches_file(path))
            },
        )
    }

    /// The mapping for `nodes.csv`.
    pub fn nodes_mapping(&self) -> Option<&Mapping> {
        self.mappings.iter().find(|mapping| mapping.files.as_deref() == Some(NODES_FILE))
    }
}

fn glob(pattern: &str) -> Result<Glob, globset::Error> {
    GlobBuilder::new(pattern).case_insensitive(true).build()
}

fn text_of(value: toml::Value) -> Result<String, &'static str> {
    match value {
        toml::Value::String(text) => Ok(text),
        toml::Value::Integer(number) => Ok(number.to_string()),
        toml::Value::Float(number) => Ok(number.to_string()),
        toml::Value::Datetime(time) => Ok(time.to_string()),
        toml::Value::Array(items) => {
            Ok(items.into_iter().map(text_of).collect::<Result<Vec<_>, _>>()?.join(","))
        }
        _ => Err("expected text, a number, a time or a list of them"),
    }
}

fn constants<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, String>, D::Error> {
    let values = BTreeMap::<String, toml::Value>::deserialize(from)?.into_iter();
    values.map(|(name, value)| Ok((name, text_of(value).map_err(D::Error::custom)?))).collect()
}

/// A header, or a position from 1, which is kept as `#3`.
fn column_of(value: toml::Value) -> Result<String, &'static str> {
    match value {
        toml::Value::String(header) => Ok(header),
        toml::Value::Integer(position @ 1..) => Ok(format!("#{position}")),
        _ => Err("a column is named by its header in quotes, or by its position from 1"),
    }
}

fn optional_column<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    Option::<toml::Value>::deserialize(from)?.map(column_of).transpose().map_err(D::Error::custom)
}

fn columns<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, String>, D::Error> {
    let values = BTreeMap::<String, toml::Value>::deserialize(from)?.into_iter();
    values.map(|(name, value)| Ok((name, column_of(value).map_err(D::Error::custom)?))).collect()
}

fn column_list<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let values: Vec<toml::Value> = crate::one_or_more(from)?;
    values.into_iter().map(|value| column_of(value).map_err(D::Error::custom)).collect()
}

fn codes<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let values: Vec<toml::Value> = crate::one_or_more(from)?;
    values.into_iter().map(|value| text_of(value).map_err(D::Error::custom)).collect()
}
