//! Copying a farm's storage as it was at one commit, while a run goes on writing it.
//!
//! The copy is made in rounds. Each takes the journal's newest version, and copies what is still
//! missing. A writer deletes a replaced file, or a blob that it no longer uses, no sooner than
//! [`RETAIN_FILES`] after it was replaced or written. A blob that a version needs was therefore
//! either copied in the round before, or is too young to be gone in this one, if both were quick.

use std::collections::BTreeSet;
use std::path::Path as FsPath;
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use deltalake_core::DeltaTable;
use deltalake_core::kernel::{Action, Add};
use futures::{StreamExt, TryStreamExt, future, stream};
use object_store::{Error, ObjectStoreExt};
use soilflow_tables::{Observation, Table};

use crate::log::{RETAIN_FILES, epoch_of, load, table_url};
use crate::{Storage, definition};

const MOST_ROUNDS: usize = 8;
const FILES_AT_ONCE: usize = 8;
const BLOB_FOLDERS: [&str; 2] = ["blobs", "photos"];

/// A file's place under a storage's root.
type Name = Vec<String>;

/// A table at one version. Its columns are the stored ones, which may be an earlier format's.
struct Version {
    name: String,
    table: DeltaTable,
    epoch: Option<i64>,
    files: Vec<Add>,
}

impl Version {
    /// The newest version, or the last that is not ahead of a journal.
    async fn read(from: &Storage, name: &str, journal: Option<&Version>) -> Result<Option<Self>> {
        let Some(mut table) = load(from, name).await? else { return Ok(None) };
        let mut epoch = epoch_of(&table).await?;
        while journal.is_some_and(|journal| epoch > journal.epoch) {
            let Some(earlier) = table.snapshot()?.version().checked_sub(1) else { return Ok(None) };
            table.load_version(earlier).await?;
            epoch = epoch_of(&table).await?;
        }
        let files = table.snapshot()?.log_data().into_iter().map(|file| Add {
            path: file.path().into(),
            size: file.size(),
            modification_time: file.modification_time(),
            data_change: true,
            stats: file.stats(),
            ..Add::default()
        });
        let files = files.collect();
        Ok(Some(Version { name: name.into(), table, epoch, files }))
    }

    fn names(&self) -> impl Iterator<Item = Name> {
        self.files.iter().map(|file| vec!["tables".into(), self.name.clone(), file.path.clone()])
    }

    /// Starts a log that has this version alone.
    async fn write_log(self, to: &Storage) -> Result<()> {
        let stored = self.table.snapshot()?;
        let (protocol, metadata) = (stored.protocol().clone(), stored.metadata().clone());
        let mut entry = definition::first_entry(protocol, metadata, table_url(to, &self.name)?);
        entry.actions.extend(self.files.into_iter().map(Action::Add));
        entry.epoch = self.epoch;
        ensure!(entry.write(to, &self.name, 0).await?, "something else is writing the copy");
        Ok(())
    }
}

struct Copier<'a> {
    from: &'a Storage,
    to: &'a Storage,
    copied: BTreeSet<Name>,
}

impl Copier<'_> {
    /// The journal, then each other table as of the journal's last epoch. Empty without a journal.
    async fn versions(&self) -> Result<Vec<Version>> {
        let tables = self.from.folder(&["tables"]);
        let Some(journal) = Version::read(self.from, Observation::NAME, None).await? else {
            return Ok(Vec::new());
        };
        let folders = self.from.objects.list_with_delimiter(Some(&tables)).await?.common_prefixes;
        let names = folders.iter().filter_map(|folder| folder.filename());
        let derived = names
            .filter(|name| *name != Observation::NAME)
            .map(|name| Version::read(self.from, name, Some(&journal)));
        // One that cannot be read, as while it is being rebuilt, is derived again from the copy.
        let derived = future::join_all(derived).await.into_iter().flatten().flatten();
        Ok([journal].into_iter().chain(derived).collect())
    }

    async fn blobs(&self) -> Result<Vec<Name>> {
        let mut names = Vec::new();
        for folder in BLOB_FOLDERS {
            let mut listing = self.from.objects.list(Some(&self.from.folder(&[folder])));
            while let Some(blob) = listing.try_next().await? {
                // A file that is still being written has a name that starts with a dot.
                let name = blob.location.filename().filter(|name| !name.starts_with('.'));
                names.extend(name.map(|name| vec![folder.to_string(), name.to_string()]));
            }
        }
        Ok(names)
    }

    /// Copies those that are not copied yet, but for any that are gone.
    async fn copy(&mut self, mut names: Vec<Name>) -> Result<()> {
        names.retain(|name| !self.copied.contains(name));
        let (from, to) = (self.from, self.to);
        let copy = |name: Name| async move {
            let parts: Vec<_> = name.iter().map(String::as_str).collect();
            let read = async { from.objects.get(&from.folder(&parts)).await?.bytes().await };
            match read.await {
                Err(Error::NotFound { .. }) => return Ok(None),
                read => to.objects.put(&to.folder(&parts), read?.into()).await?,
            };
            anyhow::Ok(Some(name))
        };
        let copied = stream::iter(names).map(copy).buffer_unordered(FILES_AT_ONCE);
        self.copied.extend(copied.try_collect::<Vec<_>>().await?.into_iter().flatten());
        Ok(())
    }

    fn missing(&self, version: &Version) -> Option<Name> {
        version.names().find(|name| !self.copied.contains(name))
    }

    async fn run(mut self) -> Result<Option<i64>> {
        let mut previous_start: Option<SystemTime> = None;
        let mut missing = None;
        for _ in 0..MOST_ROUNDS {
            let start = SystemTime::now();
            let versions = self.versions().await?;
            let Some(journal) = versions.first() else { return Ok(None) };
            self.copy(self.blobs().await?).await?;
            self.copy(versions.iter().flat_map(Version::names).collect()).await?;
            missing = self.missing(journal);
            let took = previous_start.replace(start).and_then(|start| start.elapsed().ok());
            if missing.is_none() && took.is_some_and(|took| took < RETAIN_FILES / 2) {
                return self.finish(versions).await;
            }
        }
        match missing {
            Some(name) => bail!("the journal needs {}, which is gone", name.join("/")),
            None => bail!("the farm grows faster than it can be copied; stop it for the copy"),
        }
    }

    /// The journal's log goes first, so a copy that is cut short has no table ahead of it.
    async fn finish(self, mut versions: Vec<Version>) -> Result<Option<i64>> {
        versions.retain(|version| self.missing(version).is_none());
        let used: BTreeSet<Name> = versions.iter().flat_map(Version::names).collect();
        let epoch = versions.first().and_then(|journal| journal.epoch);
        for version in versions {
            version.write_log(self.to).await?;
        }
        for name in self.copied.difference(&used).filter(|name| name[0] == "tables") {
            let parts: Vec<_> = name.iter().map(String::as_str).collect();
            self.to.objects.delete(&self.to.folder(&parts)).await?;
        }
        Ok(epoch)
    }
}

impl Storage {
    /// Copies the tables, blobs and photos into a local `data` folder that has no tables yet, and
    /// returns the last epoch in the copy. `None` if nothing has been committed.
    ///
    /// It only reads this storage, and a run may be writing it. The copy is what a crash just after
    /// one commit could have left: the journal with every blob and photo that it needs, and each
    /// derived table as of that epoch or the one before. A derived table that is damaged is left
    /// out. The next run in the copy completes the tables. All files are synced.
    pub fn copy_snapshot(&self, data: &FsPath) -> Result<Option<i64>> {
        ensure!(!data.join("tables").exists(), "{} holds tables already", data.display());
        let to = Storage::local(data)?;
        self.block_on(Copier { from: self, to: &to, copied: BTreeSet::new() }.run())
            .with_context(|| format!("cannot copy the tables to {}", data.display()))
    }
}
