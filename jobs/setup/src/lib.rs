//! Changes a farm's settings, nodes, fields and inbox as a person would.
//!
//! Each change is made to the file as it is at that moment, touches only the text that it is about,
//! and is read by the pipeline's own reader before it is written. A change to something that exists
//! names the [`Version`] that the person saw, and is refused with a [`Conflict`] if that is gone.

mod destinations;
mod fields;
mod files;
mod geojson;
mod intake;
mod irrigation;
mod mappings;
mod nodes;
mod rules;
mod settings_file;
mod sheet;
mod text;
mod uploads;

use anyhow::{Result, ensure};
use chrono_tz::Tz;
use serde::Serialize;
pub use soilflow_engine::sources::Inspection;
use soilflow_engine::{Config, Farm, FarmFile};
pub use soilflow_formats::Setting;
use soilflow_records::Digest;
use soilflow_settings::{BaseMap, Settings};

pub use destinations::{Address, Destination};
pub use fields::FieldDetails;
pub use intake::Review;
pub use irrigation::{Irrigation, LOG as IRRIGATION_LOG};
pub use mappings::{Choices, ColumnChoice, ColumnUse};
pub use nodes::{NodeChange, Spot};
pub use rules::{Rule, Watch};
use settings_file::{At, SettingsFile};

const LONGEST_NAME: usize = 100;

/// Somebody else has changed what a change is about.
#[derive(Debug, thiserror::Error)]
#[error(
    "{0} was changed by someone else meanwhile, so nothing was saved. \
     Reload the page to see it as it is now"
)]
pub struct Conflict(String);

/// Tells one state of a rule, node, field or the like from another.
#[derive(Clone, Debug, PartialEq)]
pub struct Version(pub String);

impl Version {
    /// That of a value.
    pub fn of(value: &impl Serialize) -> Version {
        Version(Digest::of(value).to_string())
    }

    /// A [`Conflict`] about `what`, unless this is still its version.
    fn check(&self, current: &Version, what: &str) -> Result<()> {
        ensure!(self == current, Conflict(what.into()));
        Ok(())
    }
}

/// Changes one farm's files. Each call may block.
#[derive(Clone)]
pub struct Editor {
    farm: Farm,
    in_force: Config,
}

impl Editor {
    /// The editor of a farm, given what its run goes by.
    pub fn new(farm: Farm, in_force: Config) -> Editor {
        Editor { farm, in_force }
    }

    /// The settings as they stand in the file.
    pub fn settings(&self) -> Result<Settings> {
        self.farm.settings()
    }

    /// Sets the farm's name and time zone. `seen` is of both, as [`Settings`] has them.
    pub fn describe_farm(&self, seen: &Version, name: Option<&str>, zone: Tz) -> Result<()> {
        self.change_settings(|file| {
            let Settings { name: old_name, time_zone, .. } = &file.settings;
            seen.check(&Version::of(&(old_name, time_zone)), "The farm's name or time zone")?;
            file.set(&[], "name", name.map(check_name).transpose()?.map(Into::into))?;
            file.set(&[], "time_zone", Some(zone.name().into()))
        })
    }

    /// Turns the base map on or off.
    pub fn set_base_map(&self, seen: &Version, map: Option<&BaseMap>) -> Result<()> {
        self.change_settings(|file| {
            seen.check(&Version::of(&file.settings.base_map), "The base map")?;
            let Some(BaseMap { url, attribution, max_zoom }) = map else {
                return file.set(&[], "base_map", None);
            };
            if file.settings.base_map.is_none() {
                file.append("[base_map]\n");
            }
            let table = [At::Key("base_map")];
            file.set(&table, "url", Some(url.into()))?;
            file.set(&table, "attribution", Some(attribution.into()))?;
            file.set(&table, "max_zoom", Some(i64::from(*max_zoom).into()))
        })
    }

    fn change_settings(&self, edit: impl FnOnce(&mut SettingsFile) -> Result<()>) -> Result<()> {
        files::change(&self.farm, || {
            let mut file = SettingsFile::open(self)?;
            edit(&mut file)?;
            Ok(vec![file.finish()?])
        })
    }
}

/// A file that was lost is not a blank one: a change to it would stand in for all that it held.
fn check_not_lost(file: FarmFile, is_empty: bool, is_empty_in_force: bool) -> Result<()> {
    let name = file.name();
    ensure!(
        !is_empty || is_empty_in_force,
        "the file {name} is gone or empty, and its last good version is in force. \
         Put it back first, or if you meant that, run `soilflow confirm {name}`"
    );
    Ok(())
}

/// A name that a person typed, without the spaces around it.
fn check_name(name: &str) -> Result<&str> {
    let name = name.trim();
    ensure!(!name.is_empty(), "it needs a name");
    ensure!(name.chars().count() <= LONGEST_NAME, "a name has {LONGEST_NAME} letters at most");
    ensure!(!name.contains(char::is_control), "a name cannot hold a tab or a line break");
    Ok(name)
}

/// Whether two names are one to soilflow, which passes over the case of a field's name.
fn is_same_name(one: &str, other: &str) -> bool {
    one.to_lowercase() == other.to_lowercase()
}
