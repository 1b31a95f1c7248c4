//! What the three files that describe a farm say.

mod fields;
mod files;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use soilflow_formats::Account;
use soilflow_records::{Fault, Field, Installation, Texture, Time};
use soilflow_settings::{Settings, Trigger};

pub use fields::{READ_FIELDS, describe_fields};
pub(crate) use files::ConfigFiles;
pub use files::FarmFile;

use crate::Farm;

/// What is in force.
#[derive(Clone, Default)]
pub struct Config {
    /// What the farm is called.
    pub name: String,
    /// `farm.toml`.
    pub settings: Arc<Settings>,
    /// `nodes.csv`.
    pub installations: Arc<[Installation]>,
    /// The fields file.
    pub fields: Arc<[Field]>,
    /// The text of the settings, as it is journaled.
    pub(crate) text: String,
}

impl Config {
    /// Names in the settings and the fields file that can have no effect.
    pub(crate) fn faults(&self) -> Vec<Fault> {
        let Settings { alerts, zones, recommendations, .. } = &*self.settings;
        let known: BTreeSet<_> =
            self.fields.iter().map(|field| field.field_id.to_lowercase()).collect();
        let rules = (alerts.nodes.iter().map(|rule| (&rule.name, &rule.scope)))
            .chain(alerts.fields.iter().map(|rule| (&rule.name, &rule.scope)))
            .chain(alerts.irrigation.iter().map(|rule| (&rule.name, &rule.scope)));
        let named = rules
            .flat_map(|(rule, scope)| {
                scope.fields.iter().map(move |name| (format!("rule {rule}"), name))
            })
            .chain(zones.named_fields().map(|name| ("farm.toml, [zones]".into(), name)))
            .chain(recommendations.iter().flat_map(|own| {
                own.fields.iter().map(move |name| (format!("recommendation {}", own.name), name))
            }));
        let unknown = named.filter(|(_, name)| !known.contains(&name.to_lowercase()));
        let unknown = unknown.map(|(subject, name)| {
            let problem = format!(
                "it names the field {name:?}, which the farm does not have. \
                 Mend the name in farm.toml, or add the field's boundary"
            );
            Fault::new(subject, problem)
        });
        let needs_texture =
            alerts.nodes.iter().any(|rule| matches!(rule.trigger, Trigger::RootZone(_)));
        let textures = self.fields.iter().filter(|_| needs_texture).filter_map(|field| {
            let cause = field.texture.as_ref()?.parse::<Texture>().err()?;
            Some(Fault::new(format!("field {}", field.field_id), cause))
        });
        unknown.chain(textures).collect()
    }
}

impl Farm {
    /// What a run would make of some text as `farm.toml`.
    pub fn read_settings(text: &str) -> Result<Settings> {
        parse_settings(text)
    }

    /// What a run would make of some bytes as `nodes.csv`, and what it takes each column for.
    pub fn read_nodes(
        &self,
        bytes: &[u8],
        settings: &Settings,
        now: Time,
    ) -> (Result<Vec<Installation>>, Account) {
        let (name, to_lon_lat) = (FarmFile::Nodes.name(), &self.registry().places.to_lon_lat);
        let context =
            soilflow_formats::Context::new(name, settings.nodes_mapping(), now, to_lon_lat);
        let context = soilflow_formats::Context { time_zone: settings.time_zone, ..context };
        context.accounted(|context| {
            soilflow_formats::installations(bytes, context).map_err(|cause| anyhow!(cause))
        })
    }

    /// The files that make up its fields file.
    pub fn field_files(&self) -> Vec<PathBuf> {
        (self.registry().places.field_files)(self.root())
    }
}

pub(crate) fn read_bytes(path: &Path) -> Result<Option<Vec<u8>>> {
    soilflow_inbox::read_if_present(path).with_context(|| format!("cannot read {}", path.display()))
}

pub(crate) fn read_text(path: &Path) -> Result<Option<String>> {
    Ok(read_bytes(path)?.map(|bytes| encoding_rs::UTF_8.decode(&bytes).0.into_owned()))
}

/// Reads `farm.toml`, and names each property as a lab sheet's column would be: `Lead` is `pb`.
pub(crate) fn parse_settings(text: &str) -> Result<Settings> {
    let mut settings = Settings::parse(text)?;
    let watched = settings.alerts.fields.iter_mut().map(|rule| &mut rule.property);
    for name in watched.chain(&mut settings.maps.properties) {
        *name = soilflow_formats::property_named(name).map_err(|cause| anyhow!(cause))?;
    }
    for (name, limits) in std::mem::take(&mut settings.photos.thresholds) {
        let property = soilflow_formats::property_named(&name).map_err(|cause| anyhow!(cause))?;
        settings.photos.thresholds.insert(property, limits);
    }
    Ok(settings)
}
