//! A farm's folder.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use soilflow_records::{Digest, Kind};
use soilflow_settings::{Bucket, Settings};
use soilflow_store::{Journal, Storage, write_synced};

use crate::{Registry, State};

/// In `data/`, of a farm whose tables are elsewhere.
const BUCKET: &str = "storage.json";

/// Where a farm keeps what, and the features that it is run with.
#[derive(Clone)]
pub struct Farm {
    root: PathBuf,
    registry: &'static Registry,
}

impl Farm {
    /// The farm in an existing folder.
    pub fn at(folder: &Path, registry: &'static Registry) -> Result<Farm> {
        let missing =
            || format!("there is no farm at {0}; `soilflow init {0}` makes one", folder.display());
        let root = folder.canonicalize().with_context(missing)?;
        ensure!(root.is_dir(), missing());
        Ok(Farm { root, registry })
    }

    /// Its features.
    pub fn registry(&self) -> &'static Registry {
        self.registry
    }

    /// The folder's real path.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Whether the folder has settings, an inbox or stored data, and so is more than a folder.
    pub fn exists(&self) -> bool {
        [
            self.settings_file(),
            self.root.join("inbox"),
            self.data().join("tables"),
            self.data().join(BUCKET),
        ]
        .iter()
        .any(|path| path.exists())
    }

    /// `farm.toml`.
    pub fn settings_file(&self) -> PathBuf {
        self.root.join("farm.toml")
    }

    /// The settings as they stand in the file now. Without a file, the defaults.
    pub fn settings(&self) -> Result<Settings> {
        let text = crate::config::read_text(&self.settings_file())?.unwrap_or_default();
        Settings::parse(&text).context("farm.toml")
    }

    /// What the farm is called: as its settings say, or else as its folder is.
    pub fn name(&self, settings: &Settings) -> String {
        let folder = || self.root.file_name().unwrap_or_default().to_string_lossy().into();
        settings.name.clone().unwrap_or_else(folder)
    }

    /// The inbox folder of one kind of input.
    pub fn inbox(&self, kind: Kind) -> PathBuf {
        self.root.join("inbox").join(kind.name())
    }

    /// This program, set to work on this farm in another process.
    pub(crate) fn program(&self) -> std::io::Result<Command> {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("--farm").arg(&self.root);
        Ok(command)
    }

    /// The tables and blobs.
    pub fn storage(&self) -> Result<Storage> {
        match self.bucket()? {
            Some(Bucket { url, endpoint }) => Storage::s3(&url, endpoint.as_deref()),
            None => Storage::local(&self.data()),
        }
    }

    /// As [`Farm::storage`], for a run: it notes where that is.
    pub(crate) fn storage_to_write(&self) -> Result<Storage> {
        let storage = self.storage()?;
        storage.check_exclusive_writes()?;
        // What is synced into a folder outlasts a power cut only if the folder's own name does.
        [self.layers(), self.archive(), self.maps()]
            .iter()
            .try_for_each(std::fs::create_dir_all)?;
        [&self.data(), &self.root].iter().try_for_each(|folder| File::open(folder)?.sync_all())?;
        if let Some(bucket) = self.bucket()? {
            // A farm of a later format must be refused before it is taken over.
            Journal::read(&storage)?.as_ref().map(State::load).transpose()?;
            write_synced(&self.data().join(BUCKET), &*serde_json::to_vec(&bucket)?, true)?;
        }
        Ok(storage)
    }

    /// An edit must not make a farm start again, empty, somewhere else.
    fn bucket(&self) -> Result<Option<Bucket>> {
        let noted = crate::config::read_bytes(&self.data().join(BUCKET))?;
        let noted: Option<Bucket> = noted.map(|json| serde_json::from_slice(&json)).transpose()?;
        let Ok(Settings { storage: set, .. }) = self.settings() else { return Ok(noted) };
        let url = |bucket: &Option<Bucket>| bucket.as_ref().map(|bucket| bucket.url.clone());
        let in_use =
            url(&noted).or_else(|| self.data().join("tables").exists().then(|| "data/".into()));
        if let Some(in_use) = in_use.filter(|_| url(&noted) != url(&set)) {
            bail!(
                "this farm's tables are in {in_use}, but [storage] in farm.toml names another place. \
                 To move them, copy tables/, blobs/ and photos/ there, and take data/tables and data/{BUCKET} away"
            );
        }
        Ok(set)
    }

    /// Where a run says how it is doing.
    pub fn status_file(&self) -> PathBuf {
        self.data().join("status.json")
    }

    /// Where the SQL shell keeps its history.
    pub fn history_file(&self) -> PathBuf {
        self.data().join("sql-history")
    }

    /// Where some training keeps what it needs to go on after an interruption.
    pub fn checkpoint(&self, purpose: &str) -> PathBuf {
        self.data().join("training").join(Digest::of(&purpose).short())
    }

    /// Whether a run has the farm.
    pub fn is_running(&self) -> bool {
        // A shared lock, so that two who ask do not take each other for a run.
        let file = File::open(self.data().join("lock"));
        file.is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Where survey layers and orthomosaics are kept, by the hash of their content.
    pub fn layers(&self) -> PathBuf {
        self.data().join("layers")
    }

    /// Where all is kept that soilflow writes.
    pub fn data(&self) -> PathBuf {
        self.root.join("data")
    }

    /// Where local scenes are kept, by the hash of their content.
    pub fn archive(&self) -> PathBuf {
        self.data().join("scenes")
    }

    /// Where the maps are.
    pub fn maps(&self) -> PathBuf {
        self.data().join("maps")
    }

    /// Where files wait that travel over Kafka by reference.
    pub(crate) fn outbox(&self) -> PathBuf {
        self.data().join("outbox")
    }

    /// A file as the tables name it: by its path from the farm's folder.
    pub fn name_of(&self, path: &Path) -> String {
        path.strip_prefix(&self.root).unwrap_or(path).to_string_lossy().into_owned()
    }

    /// Takes the right to write the tables, for as long as the file is kept. `None` if a run has it.
    pub(crate) fn lock(&self) -> Result<Option<File>> {
        let path = self.data().join("lock");
        let file = std::fs::create_dir_all(self.data()).and_then(|()| File::create(&path));
        let file = file.with_context(|| format!("cannot write to {}", self.data().display()))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => {
                Err(error).with_context(|| format!("cannot lock {}", path.display()))
            }
        }
    }
}
