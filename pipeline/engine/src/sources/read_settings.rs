//! The settings by which one input is read.

use serde::{Deserialize, Deserializer, Serialize};
use soilflow_formats::Context;
use soilflow_records::{Digest, Time};
use soilflow_settings::{Mapping, Settings, Zone};

use super::feed::InputFormat;

/// A file's mapping and the farm's time zone. A file is read again when these change.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct ReadSettings {
    #[serde(default, deserialize_with = "if_valid", skip_serializing_if = "Option::is_none")]
    pub mapping: Option<Mapping>,
    /// Only where it can bear on the file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    farm_zone: Option<Zone>,
}

/// A stored mapping that a later version no longer takes must not keep the farm from opening.
fn if_valid<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Mapping>, D::Error> {
    Ok(serde_json::from_value(serde_json::Value::deserialize(from)?).ok())
}

impl ReadSettings {
    /// `name` is the file's path below its kind's folder.
    pub fn of(settings: &Settings, format: InputFormat, name: &str) -> ReadSettings {
        let mapping = settings.mapping(format.kind, Some(name), None).cloned();
        let has_own_zone = mapping.as_ref().is_some_and(|own| own.time_zone.is_some());
        let farm_zone = settings.time_zone.filter(|_| format.has_local_times && !has_own_zone);
        ReadSettings { mapping, farm_zone: farm_zone.map(Zone::Named) }
    }

    /// With no zone, this is what format 1 stored.
    pub fn digest(&self) -> Digest {
        match self.farm_zone {
            None => Digest::of(&self.mapping),
            Some(zone) => Digest::of(&(zone, &self.mapping)),
        }
    }

    pub fn context<'a>(&'a self, format: &'a InputFormat, name: &'a str, now: Time) -> Context<'a> {
        let time_zone = match self.farm_zone {
            Some(Zone::Named(zone)) => Some(zone),
            _ => None,
        };
        Context { time_zone, ..format.context(name, self.mapping.as_ref(), now) }
    }
}

/// The problem of a stored file that new settings would lose rows of.
pub(super) fn refusal(loss: &str) -> String {
    format!(
        "it no longer reads under its new mapping or time zone, so it stays as it was read before. \
         Mend farm.toml or the file; if both are right, `soilflow rejects retry` with the file's \
         name applies them. {loss}"
    )
}
