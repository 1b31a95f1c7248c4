//! A farm's folder.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use soilflow_records::Kind;
use soilflow_settings::Settings;
use soilflow_store::Storage;

/// Where a farm keeps what.
#[derive(Clone, Debug)]
pub struct Farm {
    root: PathBuf,
}

impl Farm {
    /// The farm in an existing folder.
    pub fn at(folder: &Path) -> Result<Farm> {
        let missing =
            || format!("there is no farm at {0}; `soilflow init {0}` makes one", folder.display());
        let root = folder.canonicalize().with_context(missing)?;
        ensure!(root.is_dir(), missing());
        Ok(Farm { root })
    }

    /// The folder's real path.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Whether the folder has settings, an inbox or stored data, and so is more than a folder.
    pub fn exists(&self) -> bool {
        [self.settings_file(), self.root.join("inbox"), self.data().join("tables")]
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

    /// The inbox folder of one kind of input.
    pub fn inbox(&self, kind: Kind) -> PathBuf {
        self.root.join("inbox").join(kind.name())
    }

    /// The tables and blobs.
    pub fn storage(&self) -> Result<Storage> {
        Storage::local(&self.data())
    }

    pub(crate) fn data(&self) -> PathBuf {
        self.root.join("data")
    }

    /// Where local scenes are kept, by the hash of their content.
    pub(crate) fn archive(&self) -> PathBuf {
        self.data().join("scenes")
    }

    /// Where the maps are.
    pub(crate) fn maps(&self) -> PathBuf {
        self.data().join("maps")
    }

    /// Where files wait that travel over Kafka by reference.
    pub(crate) fn outbox(&self) -> PathBuf {
        self.data().join("outbox")
    }

    /// A file as the tables name it: by its path from the farm's folder.
    pub(crate) fn name_of(&self, path: &Path) -> String {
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
