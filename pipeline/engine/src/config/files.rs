//! Following `farm.toml`, `nodes.csv` and the fields file as people edit them.
//!
//! Each accepted version is journaled. One that is invalid is a reject, and so is one that is
//! gone or empty until a person confirms it. Meanwhile the last good version stays in force.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};
use soilflow_inbox::Stamp;
use soilflow_records::{Digest, Field, Installation, Time};
use soilflow_settings::Settings;

use super::fields::read_here;
use super::{Config, parse_settings, read_bytes, read_text};
use crate::{Additions, Farm, FieldsFile, State, Until};

/// In the journal's state: whether the settings have sections that are too secret to be there.
const HAS_SECRETS: &str = "farm.toml/secrets";
/// An editor may empty a file before it writes it, so a change must last this long to count.
const SETTLE: Duration = Duration::from_millis(400);

/// One of the three files that describe a farm.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum FarmFile {
    /// `farm.toml`.
    Settings,
    /// `nodes.csv`.
    Nodes,
    /// `fields.geojson`, or the same in another format.
    Fields,
}

impl FarmFile {
    pub(crate) const ALL: [FarmFile; 3] = [FarmFile::Settings, FarmFile::Nodes, FarmFile::Fields];

    /// Its name in `rejects`, `problems` and the journal's state.
    pub fn name(self) -> &'static str {
        match self {
            FarmFile::Settings => "farm.toml",
            FarmFile::Nodes => "nodes.csv",
            FarmFile::Fields => "fields",
        }
    }

    /// The file that a name stands for, whatever its ending.
    pub fn named(name: &str) -> Option<FarmFile> {
        let stem = |name: &str| Some(PathBuf::from(name).file_stem()?.to_ascii_lowercase());
        FarmFile::ALL.into_iter().find(|file| stem(file.name()) == stem(name))
    }

    fn emptied(self) -> anyhow::Error {
        let (what, held) = match self {
            FarmFile::Settings => ("farm.toml", "settings"),
            FarmFile::Nodes => ("nodes.csv", "nodes"),
            FarmFile::Fields => ("the fields file (fields.geojson)", "fields"),
        };
        anyhow!(
            "{what} is gone or has no {held}. Put it back, or if you meant that, \
             run `soilflow confirm {}`",
            self.name()
        )
    }
}

pub(crate) struct ConfigFiles {
    farm: Farm,
    read_fields: fn(&Farm) -> Result<FieldsFile>,
    pub config: Config,
    /// For each [`FarmFile`], the hash of the version in force. `None` before there is one.
    accepted: [Option<Digest>; 3],
    has_secrets: bool,
    /// The file that a person has said may be empty, until it has been read.
    confirmed: Option<FarmFile>,
    /// The stamps of the files when they were last read. `None` until this run has read them.
    read: Option<Vec<Option<Stamp>>>,
    seen: (Vec<Option<Stamp>>, Instant),
}

impl ConfigFiles {
    /// Starts from what the journal has. The first [`ConfigFiles::refresh`] reads the files.
    pub fn restore(farm: &Farm, state: &State, until: Until) -> Result<ConfigFiles> {
        let settings: Option<String> = state.get(FarmFile::Settings.name())?;
        let installations: Option<Vec<Installation>> = state.get(FarmFile::Nodes.name())?;
        let fields: Option<Vec<Field>> = state.get(FarmFile::Fields.name())?;
        let accepted = [
            settings.as_ref().map(Digest::of),
            installations.as_ref().map(Digest::of),
            fields.as_ref().map(Digest::of),
        ];
        let config = Config {
            text: settings.unwrap_or_default(),
            installations: installations.unwrap_or_default().into(),
            fields: fields.unwrap_or_default().into(),
            ..Config::default()
        };
        Ok(ConfigFiles {
            farm: farm.clone(),
            read_fields: if until == Until::Stopped { Farm::read_fields } else { read_here },
            config,
            accepted,
            has_secrets: state.get(HAS_SECRETS)?.unwrap_or_default(),
            confirmed: None,
            read: None,
            seen: (Vec::new(), Instant::now()),
        })
    }

    /// Lets the next reading of a file find it gone or empty.
    pub fn confirm(&mut self, file: FarmFile) {
        self.confirmed = Some(file);
    }

    /// Reads the files if any has changed, and says whether it did.
    pub fn refresh(&mut self, additions: &mut Additions, now: Time) -> Result<bool> {
        let fields = self.farm.field_files();
        let files = [self.farm.settings_file(), self.nodes_file()].into_iter().chain(fields);
        let stamps: Vec<_> = files.map(|file| Stamp::of(&file)).collect();
        if self.seen.0 != stamps {
            self.seen = (stamps, Instant::now());
        }
        let can_wait = |read: &Vec<_>| *read == self.seen.0 || self.seen.1.elapsed() < SETTLE;
        if self.confirmed.is_none() && self.read.as_ref().is_some_and(can_wait) {
            return Ok(false);
        }
        let is_start = self.read.replace(self.seen.0.clone()).is_none();

        for file in FarmFile::ALL {
            let taken = match file {
                FarmFile::Settings => self.take_settings(additions),
                FarmFile::Nodes => self.take_nodes(additions, now),
                FarmFile::Fields => self.take_fields(additions),
            };
            // The journal has no passwords, so a run that started from it would read no topics
            // and tell nobody.
            let can_go_on =
                self.accepted[file as usize].is_some() && !(is_start && file == FarmFile::Settings);
            let rejects = match taken {
                Ok(rejects) => rejects,
                Err(error) if can_go_on => {
                    vec![(
                        "file".into(),
                        format!("{error:#}. The last good version stays in force"),
                    )]
                }
                Err(error) => return Err(error.context(format!("cannot use {}", file.name()))),
            };
            additions.set_rejects(file.name(), rejects, now)?;
        }
        self.confirmed = None;
        Ok(true)
    }

    fn refuse_emptied(&self, file: FarmFile, is_emptied: bool) -> Result<()> {
        if is_emptied && self.confirmed != Some(file) { Err(file.emptied()) } else { Ok(()) }
    }

    /// Journals a version, unless it is the one in force.
    fn accept(
        &mut self,
        file: FarmFile,
        stored: &impl Serialize,
        additions: &mut Additions,
    ) -> Result<()> {
        let digest = Some(Digest::of(stored));
        if std::mem::replace(&mut self.accepted[file as usize], digest) != digest {
            additions.set(file.name().into(), stored)?;
        }
        Ok(())
    }

    fn take_settings(&mut self, additions: &mut Additions) -> Result<Rejects> {
        let text = read_text(&self.farm.settings_file())?.unwrap_or_default();
        let had_settings = self.has_secrets || !self.config.text.is_empty();
        self.refuse_emptied(FarmFile::Settings, had_settings && text.trim().is_empty())?;
        let settings = parse_settings(&text)?;
        let stored = Settings::without_secrets(&text);
        self.accept(FarmFile::Settings, &stored, additions)?;
        let has_secrets = settings.has_secret_sections();
        if std::mem::replace(&mut self.has_secrets, has_secrets) != has_secrets {
            additions.set(HAS_SECRETS.into(), &has_secrets)?;
        }
        self.config.name = self.farm.name(&settings);
        (self.config.settings, self.config.text) = (settings.into(), stored);
        Ok(Vec::new())
    }

    fn take_nodes(&mut self, additions: &mut Additions, now: Time) -> Result<Rejects> {
        let bytes = read_bytes(&self.nodes_file())?.unwrap_or_default();
        let nodes = self.farm.read_nodes(&bytes, &self.config.settings, now).0?;
        let is_emptied = nodes.is_empty() && !self.config.installations.is_empty();
        self.refuse_emptied(FarmFile::Nodes, is_emptied)?;
        self.accept(FarmFile::Nodes, &nodes, additions)?;
        self.config.installations = nodes.into();
        Ok(Vec::new())
    }

    fn take_fields(&mut self, additions: &mut Additions) -> Result<Rejects> {
        let FieldsFile { name: file, mut fields, unusable } = (self.read_fields)(&self.farm)?;
        let mut rejects = Vec::new();
        for (field_id, cause) in unusable {
            let last_good = self.config.fields.iter().find(|field| *field.field_id == *field_id);
            let last_good = last_good.filter(|_| fields.iter().all(|it| *it.field_id != *field_id));
            let kept =
                if last_good.is_some() { ". Its last good outline stays in force" } else { "" };
            rejects.push((format!("{file}, field {field_id:?}"), format!("{cause}{kept}")));
            fields.extend(last_good.cloned());
        }
        self.refuse_emptied(FarmFile::Fields, fields.is_empty() && !self.config.fields.is_empty())?;
        self.accept(FarmFile::Fields, &fields, additions)?;
        self.config.fields = fields.into();
        Ok(rejects)
    }

    fn nodes_file(&self) -> PathBuf {
        self.farm.root().join(FarmFile::Nodes.name())
    }
}

/// The position and reason of each part of a file that could not be used.
type Rejects = Vec<(String, String)>;
