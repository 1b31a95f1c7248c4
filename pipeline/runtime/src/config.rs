//! The three files that describe a farm, and edits to them while it runs.
//!
//! Each accepted version is journaled. After an invalid edit the last good one stays in force,
//! also across a restart.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use serde::Serialize;
use soilflow_inbox::Stamp;
use soilflow_records::{Digest, Field, Installation, Texture, Time};
use soilflow_settings::{Settings, Trigger};

use crate::Farm;
use crate::journal::{Additions, State};

const SETTINGS: &str = "farm.toml";
const NODES: &str = "nodes.csv";
const FIELDS: &str = "fields";
const FIELD_FORMATS: [&str; 4] = ["geojson", "shp", "gpkg", "kml"];
const SHAPEFILE_PARTS: [&str; 3] = ["dbf", "shx", "prj"];
/// An editor may empty a file before it writes it, so a change must last this long to count.
const SETTLE: Duration = Duration::from_millis(400);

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
    /// False while the settings are the journal's, which lack the sections with secrets.
    pub(crate) has_secrets: bool,
}

impl Config {
    /// Names in the settings and the fields file that will have no effect.
    pub(crate) fn doubts(&self) -> Vec<String> {
        let Settings { alerts, zones, .. } = &*self.settings;
        let scopes = alerts
            .nodes
            .iter()
            .map(|rule| &rule.scope)
            .chain(alerts.fields.iter().map(|rule| &rule.scope));
        let named: BTreeSet<_> =
            scopes.flat_map(|scope| &scope.fields).chain(zones.named_fields()).collect();
        let is_unknown = |name: &&String| {
            !self.fields.iter().any(|field| field.field_id.to_lowercase() == name.to_lowercase())
        };
        let unknown = named.into_iter().filter(is_unknown).map(|name| {
            format!("farm.toml names the field {name:?}, which the farm does not have")
        });
        let needs_texture =
            alerts.nodes.iter().any(|rule| matches!(rule.trigger, Trigger::RootZone(_)));
        let textures = self.fields.iter().filter(|_| needs_texture).filter_map(|field| {
            Some(format!(
                "field {}: {}",
                field.field_id,
                field.texture.as_ref()?.parse::<Texture>().err()?
            ))
        });
        unknown.chain(textures).collect()
    }
}

pub(crate) struct ConfigFiles {
    farm: Farm,
    pub config: Config,
    /// For each of the three, the hash of the version in force. `None` before there is one.
    accepted: [Option<Digest>; 3],
    read: Option<Vec<Option<Stamp>>>,
    seen: (Vec<Option<Stamp>>, Instant),
}

pub(crate) fn read_bytes(path: &Path) -> Result<Option<Vec<u8>>> {
    match std::fs::read(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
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

impl ConfigFiles {
    /// Starts from what the journal has. The first [`ConfigFiles::refresh`] reads the files.
    pub fn restore(farm: &Farm, state: &State) -> Result<ConfigFiles> {
        let settings: Option<String> = state.get(SETTINGS)?;
        let installations: Option<Vec<Installation>> = state.get(NODES)?;
        let fields: Option<Vec<Field>> = state.get(FIELDS)?;
        let accepted = [
            settings.as_ref().map(Digest::of),
            installations.as_ref().map(Digest::of),
            fields.as_ref().map(Digest::of),
        ];
        let text = settings.unwrap_or_default();
        let config = Config {
            name: String::new(),
            settings: parse_settings(&text).context("the stored farm.toml")?.into(),
            text,
            has_secrets: false,
            installations: installations.unwrap_or_default().into(),
            fields: fields.unwrap_or_default().into(),
        };
        Ok(ConfigFiles {
            farm: farm.clone(),
            config,
            accepted,
            read: None,
            seen: (Vec::new(), Instant::now()),
        })
    }

    /// Reads the files if any has changed, and says whether it did.
    ///
    /// An invalid file is rejected, or is an error if there is no good version to go on with.
    pub fn refresh(&mut self, additions: &mut Additions, now: Time) -> Result<bool> {
        let fields =
            FIELD_FORMATS.iter().chain(&SHAPEFILE_PARTS).map(|format| self.fields_file(format));
        let files =
            [self.farm.settings_file(), self.farm.root().join(NODES)].into_iter().chain(fields);
        let stamps: Vec<_> = files.map(|file| Stamp::of(&file)).collect();
        if self.seen.0 != stamps {
            self.seen = (stamps, Instant::now());
        }
        if self
            .read
            .as_ref()
            .is_some_and(|read| *read == self.seen.0 || self.seen.1.elapsed() < SETTLE)
        {
            return Ok(false);
        }
        self.read = Some(self.seen.0.clone());

        let settings =
            self.read_settings().map(|(settings, text)| ((settings, text.clone()), text));
        if let Some((settings, text)) = self.accept(0, SETTINGS, settings, additions, now)? {
            (self.config.settings, self.config.text) = (settings.into(), text);
            self.config.has_secrets = true;
        }
        self.config.name = self.farm.name(&self.config.settings);
        let installations = self.read_nodes(now).map(|list| (list.clone(), list));
        if let Some(installations) = self.accept(1, NODES, installations, additions, now)? {
            self.config.installations = installations.into();
        }
        let fields = self.read_fields().map(|fields| (fields.clone(), fields));
        if let Some(fields) = self.accept(2, FIELDS, fields, additions, now)? {
            self.config.fields = fields.into();
        }
        Ok(true)
    }

    /// `read` is a file's value, with the form in which it is journaled.
    fn accept<T>(
        &mut self,
        index: usize,
        name: &str,
        read: Result<(T, impl Serialize)>,
        additions: &mut Additions,
        now: Time,
    ) -> Result<Option<T>> {
        match read {
            Ok((value, stored)) => {
                let digest = Some(Digest::of(&stored));
                if std::mem::replace(&mut self.accepted[index], digest) != digest {
                    additions.set(name.into(), &stored)?;
                }
                Ok(Some(value))
            }
            Err(error) if self.accepted[index].is_none() => {
                Err(error.context(format!("cannot use {name}")))
            }
            Err(error) => {
                let reason = format!("{error:#}. The last good version stays in force");
                additions.reject(name, "file".into(), reason, now).map(|()| None)
            }
        }
    }

    fn read_settings(&self) -> Result<(Settings, String)> {
        let text = match read_text(&self.farm.settings_file())? {
            Some(text) => text,
            None if *self.config.settings == Settings::default() => String::new(),
            None => bail!("the file is gone"),
        };
        Ok((parse_settings(&text)?, Settings::without_secrets(&text)))
    }

    fn read_nodes(&self, now: Time) -> Result<Vec<Installation>> {
        let bytes = read_bytes(&self.farm.root().join(NODES))?.unwrap_or_default();
        let context =
            crate::sources::file_context(NODES, self.config.settings.nodes_mapping(), now);
        soilflow_formats::installations(&bytes, &context).map_err(|cause| anyhow!(cause))
    }

    fn fields_file(&self, format: &str) -> PathBuf {
        self.farm.root().join(FIELDS).with_extension(format)
    }

    /// `init` leaves an empty `fields.geojson`, which does not count beside a file of another format.
    fn read_fields(&self) -> Result<Vec<Field>> {
        let mut found: Option<(String, Vec<Field>)> = None;
        for path in
            FIELD_FORMATS.map(|format| self.fields_file(format)).iter().filter(|path| path.exists())
        {
            let name = self.farm.name_of(path);
            let fields = soilflow_geodata::fields(path).map_err(|error| anyhow!("{error}"))?;
            match &found {
                _ if fields.is_empty() => {}
                Some((other, _)) => bail!("both {other} and {name} hold fields; keep one"),
                None => found = Some((name, fields)),
            }
        }
        Ok(found.map(|(_, fields)| fields).unwrap_or_default())
    }
}
