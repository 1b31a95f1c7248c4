//! The `[water]` section.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use soilflow_records::{Crop, Day, Time};

/// The water balance, its advice, and where weather comes from.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Water {
    /// The share of applied water that enters the soil, in fields that give none. Default: 0.85.
    pub efficiency: Option<f64>,
    /// The elevation of weather stations that give none. Default: sea level.
    pub elevation_m: Option<f64>,
    /// Whether to fetch weather from Open-Meteo, which is told the farm's position. Default:
    /// `false`.
    pub open_meteo: bool,
    /// Open-Meteo's forecast endpoint. Default: the public one.
    pub open_meteo_url: Option<String>,
    /// The environment variable that holds a customer's API key.
    pub open_meteo_key_env: Option<String>,
    /// By name, in any letter case.
    pub fields: BTreeMap<String, FieldWater>,
    /// By id.
    pub nodes: BTreeMap<String, NodeWater>,
}

/// One field, by its name in any letter case. This wins over the fields file and FAO-56's tables.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FieldWater {
    /// What grows there. With `kcb`, `stage_days`, `root_depth_cm` and `depletion`, any crop will
    /// do. Default: the fields file's.
    pub crop: Option<String>,
    /// When it was planted, or when a tree, vine or forage starts to grow each year. Default: the
    /// fields file's, else for a perennial a typical day.
    #[serde(deserialize_with = "date")]
    pub planted: Option<Day>,
    /// The share of applied water that enters the soil. Default: that under `[water]`.
    pub efficiency: Option<f64>,
    /// The share of the surface that irrigation wets. Drip wets about 0.3. Default: 1.
    pub wetted: Option<f64>,
    /// In m³/m³. Default: learnt by each node, starting from the texture's.
    pub field_capacity: Option<f64>,
    /// In m³/m³. Default: as far below field capacity as the texture's is.
    pub wilting_point: Option<f64>,
    /// Of the full-grown crop. Default: FAO-56's table 22.
    pub root_depth_cm: Option<f64>,
    /// The share of the available water that the crop may use. Default: FAO-56's table 22.
    pub depletion: Option<f64>,
    /// The basal crop coefficients at first, in mid-season and at the end. Default: FAO-56's table
    /// 17.
    pub kcb: Option<[f64; 3]>,
    /// The days of the initial, development, middle and late stage. Default: FAO-56's table 11.
    pub stage_days: Option<[u16; 4]>,
    /// Its weather station. Default: the nearest.
    pub station: Option<String>,
}

/// One node, by its id.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NodeWater {
    /// In m³/m³, as the node measures it. Default: learnt.
    pub field_capacity: Option<f64>,
    /// The m³/m³ that moist soil loses for each mm of ET₀, in its moisture forecasts. Default:
    /// learnt.
    pub drying_rate: Option<f64>,
    /// Its weather station. Default: the nearest.
    pub station: Option<String>,
}

fn date<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Day>, D::Error> {
    let text = match toml::Value::deserialize(from)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    };
    let midnight = format!("{text}T00:00:00Z").parse::<Time>();
    let refuse = |_| D::Error::custom(format!("{text:?} is not a date such as 2026-04-20"));
    midnight.map(|time| Some(time.day())).map_err(refuse)
}

fn within(name: &str, value: Option<f64>, range: RangeInclusive<f64>) -> Result<(), String> {
    match value.filter(|value| !range.contains(value)) {
        Some(_) => Err(format!("{name} must be from {} to {}", range.start(), range.end())),
        None => Ok(()),
    }
}

impl FieldWater {
    fn check(&self) -> Result<(), String> {
        within("efficiency", self.efficiency, 0.2..=1.0)?;
        within("wetted", self.wetted, 0.05..=1.0)?;
        within("field_capacity", self.field_capacity, 0.03..=0.7)?;
        let driest = self.field_capacity.map_or(0.6, |capacity| capacity - 0.01);
        within("wilting_point", self.wilting_point, 0.0..=driest)?;
        within("root_depth_cm", self.root_depth_cm, 5.0..=500.0)?;
        within("depletion", self.depletion, 0.05..=0.95)?;
        self.kcb.into_iter().flatten().try_for_each(|kcb| within("kcb", Some(kcb), 0.0..=1.5))?;
        let is_described = self.kcb.is_some() && self.stage_days.is_some();
        match self.crop.as_ref().filter(|name| !is_described && Crop::known_name(name).is_none()) {
            Some(name) => Err(format!(
                "soilflow does not know the crop {name:?}; \
                 give its kcb, stage_days, root_depth_cm and depletion"
            )),
            None => Ok(()),
        }
    }
}

impl Water {
    /// What is set for a field.
    pub fn field(&self, field_id: &str) -> FieldWater {
        let mut all = self.fields.iter();
        let own = all.find(|(name, _)| name.to_lowercase() == field_id.to_lowercase());
        own.map(|(_, own)| own.clone()).unwrap_or_default()
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        within("efficiency under [water]", self.efficiency, 0.2..=1.0)?;
        within("elevation_m under [water]", self.elevation_m, -450.0..=6000.0)?;
        let is_http = |url: &String| url.starts_with("http://") || url.starts_with("https://");
        if !self.open_meteo_url.as_ref().is_none_or(is_http) {
            return Err("open_meteo_url must start with https:// or http://".into());
        }
        for (name, field) in &self.fields {
            field.check().map_err(|cause| format!("[water.fields.{name}]: {cause}"))?;
        }
        self.nodes.iter().try_for_each(|(name, node)| {
            within("field_capacity", node.field_capacity, 0.03..=0.7)
                .and(within("drying_rate", node.drying_rate, 0.0..=0.013))
                .map_err(|cause| format!("[water.nodes.{name}]: {cause}"))
        })
    }
}
