//! One table's Delta log: its live files, commits and upkeep.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use deltalake_core::kernel::{Action, StructField};
use deltalake_core::operations::vacuum::VacuumMode;
use deltalake_core::protocol::{DeltaOperation, SaveMode};
use deltalake_core::{DeltaTable, DeltaTableBuilder, DeltaTableError, checkpoints};
use object_store::{ObjectStoreExt, path::Path};
use soilflow_tables::Layout;
use url::Url;

use crate::entries::{APP_ID, LogEntry};
use crate::{DataFile, Storage, definition};

/// A reader replays at most this many commits after a checkpoint.
const COMMITS_PER_CHECKPOINT: u64 = 40;
const CHECKPOINTS_PER_VACUUM: u64 = 10;
/// How long a replaced file stays, for queries that began before it was replaced.
pub(crate) const RETAIN_FILES: Duration = Duration::from_secs(3600);

/// Well inside the time for which log entries are kept.
const TRUST_VERSION_FOR: Duration = Duration::from_secs(60);
const TAKEOVER_TRIES: usize = 20;
const READ_TRIES: usize = 4;

/// Another writer has committed.
#[derive(Debug, thiserror::Error)]
#[error("another soilflow has taken this farm over, so this one stops")]
struct Overtaken;

/// A table at its newest version.
pub struct DeltaLog {
    pub(crate) storage: Storage,
    pub(crate) layout: Layout,
    table: DeltaTable,
    version: u64,
    /// Only a writer looks it up, since that replays the log once more.
    epoch: Option<i64>,
    files: Vec<DataFile>,
    /// When this was last known to be the newest version.
    confirmed: Instant,
}

pub(crate) fn table_url(storage: &Storage, name: &str) -> Result<Url> {
    let folder = format!("/{}", storage.folder(&["tables", name]));
    let url = Url::from_directory_path(&folder).ok().context("the farm's path is not usable")?;
    // delta-rs needs a scheme that it knows, and only looks at a `file` one itself.
    Ok(if storage.is_shared { Url::parse(&format!("memory://{}", url.path()))? } else { url })
}

async fn list_log(storage: &Storage, name: &str) -> Result<BTreeSet<Path>> {
    let log = storage.folder(&["tables", name, "_delta_log"]);
    let listing = storage.objects.list_with_delimiter(Some(&log)).await?;
    Ok(listing.objects.into_iter().map(|file| file.location).collect())
}

fn version_of(entry: &Path) -> Option<u64> {
    entry.filename()?.strip_suffix(".json")?.parse().ok()
}

/// A table at its newest version. `None` if nothing has created it yet.
///
/// A writer can fail a read: a large folder is listed in parts, which may show a new entry without
/// the one before it, and a checkpoint has old entries deleted. So if the log has changed, it is
/// read again up to a version that has been seen. No later commit can leave a gap below that.
pub(crate) async fn load(storage: &Storage, name: &str) -> Result<Option<DeltaTable>> {
    let mut listed = list_log(storage, name).await?;
    let (mut version, mut tries) = (None, 1);
    while !listed.is_empty() {
        let url = table_url(storage, name)?;
        let mut table = DeltaTableBuilder::from_url(url.clone())?
            .with_storage_backend(storage.objects(), url)
            .build()?;
        let loaded = table.update_incremental(version).await;
        let Err(error) = loaded else { return Ok(Some(table)) };
        let later = list_log(storage, name).await?;
        if later == listed || tries == READ_TRIES {
            return match error {
                DeltaTableError::NotATable(_) => Ok(None),
                error => Err(error.into()),
            };
        }
        version = later.iter().filter_map(version_of).max();
        listed = later;
        tries += 1;
    }
    Ok(None)
}

/// The last journal epoch that changed a table.
pub(crate) async fn epoch_of(table: &DeltaTable) -> Result<Option<i64>> {
    Ok(table.snapshot()?.transaction_version(table.log_store().as_ref(), APP_ID).await?)
}

fn unread(layout: &Layout) -> String {
    format!("cannot read the table {}", layout.name)
}

impl DeltaLog {
    /// Reads a table's log. `None` if nothing has created the table yet.
    pub async fn read(storage: &Storage, layout: &Layout) -> Result<Option<DeltaLog>> {
        let read = async {
            let Some(table) = load(storage, layout.name).await? else { return Ok(None) };
            DeltaLog::loaded(storage, layout, table).map(Some)
        };
        let read: Result<_> = read.await;
        read.with_context(|| unread(layout))
    }

    /// Opens a table for writing, and creates it if need be.
    ///
    /// In a shared store it takes the next version, which an earlier writer would have to use.
    pub(crate) fn open(storage: &Storage, layout: &Layout) -> Result<DeltaLog> {
        let mut tries = 1;
        loop {
            let mut log = DeltaLog::read_or_create(storage, layout)?;
            log.epoch = storage.block_on(epoch_of(&log.table)).with_context(|| unread(layout))?;
            let taken = match definition::update(layout, log.table.snapshot()?.metadata())? {
                Some(entry) => log.append(entry),
                None if storage.is_shared => log.commit(&[], Vec::new(), None),
                None => Ok(()),
            };
            match taken {
                Err(error) if error.is::<Overtaken>() && tries < TAKEOVER_TRIES => tries += 1,
                taken => return taken.map(|()| log),
            }
        }
    }

    /// As [`DeltaLog::open`], for a table that can be derived again if its columns have changed.
    pub(crate) fn open_derived(storage: &Storage, layout: &Layout) -> Result<DeltaLog> {
        let log = DeltaLog::open(storage, layout)?;
        let (stored, wanted) = (log.table.snapshot()?.schema(), definition::columns(layout)?);
        let shape = |of: &StructField| (of.name.clone(), of.data_type.clone(), of.nullable);
        if stored.fields().map(shape).eq(wanted.fields().map(shape)) {
            return Ok(log);
        }
        storage.drop_table(layout.name)?;
        DeltaLog::open(storage, layout)
    }

    fn read_or_create(storage: &Storage, layout: &Layout) -> Result<DeltaLog> {
        storage.block_on(async {
            if let Some(log) = DeltaLog::read(storage, layout).await? {
                return Ok(log);
            }
            let cause = || format!("cannot create the table {}", layout.name);
            let first = definition::create(layout, table_url(storage, layout.name)?)?;
            // If another writer was first, its table serves as well.
            first.write(storage, layout.name, 0).await.with_context(cause)?;
            DeltaLog::read(storage, layout).await?.with_context(cause)
        })
    }

    fn loaded(storage: &Storage, layout: &Layout, table: DeltaTable) -> Result<DeltaLog> {
        let snapshot = table.snapshot()?;
        let mut files = Vec::new();
        for file in snapshot.log_data() {
            let location = storage.folder(&["tables", layout.name, &file.path()]);
            let stats = file.stats().with_context(|| format!("{location} has no statistics"))?;
            files.push(DataFile::from_log(layout, location, file.size() as u64, &stats)?);
        }
        Ok(DeltaLog {
            storage: storage.clone(),
            layout: layout.clone(),
            version: snapshot.version(),
            epoch: None,
            files,
            table,
            confirmed: Instant::now(),
        })
    }

    /// Whether no commit has followed the one that this was read at.
    pub async fn is_current(&self) -> Result<bool> {
        let mut exists = Vec::new();
        for version in [self.version + 1, self.version] {
            let entry = LogEntry::location(&self.storage, self.layout.name, version);
            exists.push(match self.storage.objects.head(&entry).await {
                Err(object_store::Error::NotFound { .. }) => false,
                found => found.map(|_| true)?,
            });
        }
        // Old entries are deleted, so the next one's absence means nothing without this one.
        Ok(exists == [false, true])
    }

    /// Fails if another writer has committed since this one did.
    pub(crate) fn check_still_writer(&self) -> Result<()> {
        ensure!(self.storage.block_on(self.is_current())?, Overtaken);
        Ok(())
    }

    /// The live files.
    pub fn files(&self) -> &[DataFile] {
        &self.files
    }

    /// The last journal epoch that changed a table which is open for writing.
    pub(crate) fn epoch(&self) -> Option<i64> {
        self.epoch
    }

    /// Swaps files in one commit. Without an epoch, the commit leaves the rows as they were.
    pub(crate) fn commit(
        &mut self,
        gone: &[DataFile],
        new: Vec<DataFile>,
        epoch: Option<i64>,
    ) -> Result<()> {
        let data_change = epoch.is_some();
        let removes = gone.iter().map(|file| Action::Remove(file.remove_action(data_change)));
        let adds = new.iter().map(|file| Action::Add(file.add_action(&self.layout, data_change)));
        let operation = match epoch {
            Some(_) if gone.is_empty() => DeltaOperation::Write {
                mode: SaveMode::Append,
                partition_by: None,
                predicate: None,
            },
            Some(_) => DeltaOperation::Update { predicate: None },
            None => DeltaOperation::Optimize { predicate: None, target_size: 0 },
        };
        self.append(LogEntry { actions: removes.chain(adds).collect(), operation, epoch })?;

        self.epoch = epoch.or(self.epoch);
        let gone: BTreeSet<&Path> = gone.iter().map(|file| &file.location).collect();
        self.files.retain(|file| !gone.contains(&file.location));
        self.files.extend(new);
        Ok(())
    }

    /// Writes the next log entry, and fails if another writer was first.
    fn append(&mut self, entry: LogEntry) -> Result<()> {
        // After a long pause, a successor may have written the next entry and deleted it again.
        if self.confirmed.elapsed() > TRUST_VERSION_FOR {
            self.check_still_writer()?;
        }
        let name = self.layout.name;
        let is_ours = self.storage.block_on(entry.write(&self.storage, name, self.version + 1));
        ensure!(is_ours.with_context(|| format!("cannot commit to the table {name}"))?, Overtaken);
        self.version += 1;
        self.confirmed = Instant::now();
        if self.version.is_multiple_of(COMMITS_PER_CHECKPOINT) {
            let storage = self.storage.clone();
            let upkeep = storage.block_on(self.upkeep());
            upkeep.with_context(|| format!("cannot checkpoint the table {}", self.layout.name))?;
        }
        Ok(())
    }

    /// Writes a checkpoint, and deletes old log entries and, now and then, dead files.
    async fn upkeep(&mut self) -> Result<()> {
        let table = load(&self.storage, self.layout.name).await?.context("its log is gone")?;
        // Vacuum goes first: a checkpoint drops the expired tombstones that it goes by.
        if self.version.is_multiple_of(COMMITS_PER_CHECKPOINT * CHECKPOINTS_PER_VACUUM) {
            // A dry run only lists the files. A real one would add commits of its own.
            let (_, dead) =
                table.clone().vacuum().with_mode(VacuumMode::Full).with_dry_run(true).await?;
            for name in dead.files_deleted {
                let location = self.storage.folder(&["tables", self.layout.name, &name]);
                match self.storage.objects.delete(&location).await {
                    Ok(()) | Err(object_store::Error::NotFound { .. }) => {}
                    Err(error) => return Err(error.into()),
                }
            }
        }
        checkpoints::create_checkpoint(&table, None).await?;
        checkpoints::cleanup_metadata(&table, None).await?;
        Ok(())
    }
}
