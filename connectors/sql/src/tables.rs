//! The farm's Delta tables as DataFusion sees them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::datatypes::{Field, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{SchemaProvider, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::{Result, ScalarValue, Statistics};
use datafusion::datasource::MemTable;
use datafusion::datasource::listing::PartitionedFile;
use soilflow_records::Time;
use soilflow_store::{DataFile, DeltaLog, Storage};
use soilflow_tables::Layout;
use tokio::sync::{Mutex, OnceCell};

use crate::scan::Version;

const COLUMNS: &str = "columns";

/// Every table, and `columns`, which describes them.
#[derive(Debug)]
pub(crate) struct Tables {
    stored: BTreeMap<&'static str, Arc<Stored>>,
    columns: Arc<MemTable>,
}

impl Tables {
    pub fn new(storage: &Storage, layouts: Vec<Layout>) -> Result<Tables> {
        let columns = describe(&layouts)?;
        let held = Arc::new(HeldStorage::new(storage)?);
        let stored = layouts.into_iter().map(|layout| (layout.name, Stored::new(layout, &held)));
        Ok(Tables {
            stored: stored.collect(),
            columns: Arc::new(MemTable::try_new(columns.schema(), vec![vec![columns]])?),
        })
    }

    /// Starts to read the log of each table whose name is a word of the text.
    pub fn read_ahead(&self, text: &str) {
        let words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        for table in words.filter_map(|word| self.stored.get(word).cloned()) {
            let runtime = table.storage().runtime().clone();
            // The query meets any error again.
            runtime.spawn(async move { table.newest().await.ok() });
        }
    }

    pub fn layouts(&self) -> impl Iterator<Item = &Layout> {
        self.stored.values().map(|table| &table.layout)
    }
}

#[async_trait]
impl SchemaProvider for Tables {
    fn table_names(&self) -> Vec<String> {
        self.stored.keys().chain([&COLUMNS]).map(|name| name.to_string()).collect()
    }

    /// The planner asks once for each table of a statement, however often that names it.
    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        if name == COLUMNS {
            return Ok(Some(self.columns.clone()));
        }
        Ok(self.stored.get(name).map(|table| Arc::new(Version::of(table)) as _))
    }

    fn table_exist(&self, name: &str) -> bool {
        name == COLUMNS || self.stored.contains_key(name)
    }
}

/// Each column's meaning and unit.
fn describe(layouts: &[Layout]) -> Result<RecordBatch> {
    let columns =
        || layouts.iter().flat_map(|table| table.schema.fields().iter().map(move |f| (table, f)));
    let metadata =
        |key: &str| -> StringArray { columns().map(|(_, f)| f.metadata().get(key)).collect() };
    let arrays = [
        ("table_name", columns().map(|(table, _)| Some(table.name)).collect()),
        ("column_name", columns().map(|(_, field)| Some(field.name())).collect()),
        ("unit", metadata("unit")),
        ("description", metadata("comment")),
        ("table_description", columns().map(|(table, _)| Some(table.description)).collect()),
    ];
    Ok(RecordBatch::try_from_iter(arrays.map(|(name, array)| (name, Arc::new(array) as ArrayRef)))?)
}

/// Storage that may be dropped inside a runtime, where dropping its own runtime would panic.
struct HeldStorage {
    storage: Storage,
    /// Dropped after `storage`, which lets a plain thread drop the last reference.
    _release: std::sync::mpsc::Sender<()>,
}

impl HeldStorage {
    fn new(storage: &Storage) -> std::io::Result<HeldStorage> {
        let (release, released) = std::sync::mpsc::channel();
        let last = storage.clone();
        std::thread::Builder::new().name("sql-storage".into()).spawn(move || {
            let _ = released.recv();
            drop(last);
        })?;
        Ok(HeldStorage { storage: storage.clone(), _release: release })
    }
}

/// A table at one commit.
#[derive(Debug, Default)]
pub(crate) struct Snapshot {
    pub files: Vec<PartitionedFile>,
    /// Of a small table, once it has been read. `None` if they turned out too large to keep.
    pub rows: OnceCell<Option<Vec<RecordBatch>>>,
}

struct Listing {
    log: DeltaLog,
    snapshot: Arc<Snapshot>,
    /// It holds every commit made before this.
    read_at: Instant,
}

/// A table, with its files as last read.
pub(crate) struct Stored {
    pub layout: Layout,
    pub schema: SchemaRef,
    listing: Mutex<Option<Listing>>,
    /// After `listing`, so that it outlives the log's own reference.
    held: Arc<HeldStorage>,
}

impl std::fmt::Debug for Stored {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.layout.name)
    }
}

impl Stored {
    fn new(layout: Layout, held: &Arc<HeldStorage>) -> Arc<Stored> {
        // Without the descriptions, which DataFusion would compare in a union or join. Any column
        // can be NULL, in a file from before it was added.
        let bare = |field: &Arc<Field>| Field::new(field.name(), field.data_type().clone(), true);
        let schema = Schema::new(layout.schema.fields().iter().map(bare).collect::<Vec<_>>());
        Arc::new(Stored {
            layout,
            schema: schema.into(),
            listing: Mutex::new(None),
            held: held.clone(),
        })
    }

    pub fn storage(&self) -> &Storage {
        &self.held.storage
    }

    pub async fn newest(&self) -> anyhow::Result<Arc<Snapshot>> {
        let asked_at = Instant::now();
        let mut listing = self.listing.lock().await;
        if let Some(known) = listing.as_ref()
            && (known.read_at > asked_at || known.log.is_current().await?)
        {
            return Ok(known.snapshot.clone());
        }
        let read_at = Instant::now();
        let Some(log) = DeltaLog::read(&self.held.storage, &self.layout).await? else {
            return Ok(Arc::default());
        };
        let mut files: Vec<_> = log.files().iter().collect();
        files.sort_by_key(|file| (file.times.as_ref().map(|times| *times.start()), &file.location));
        let files = files.into_iter().map(|file| self.with_statistics(file)).collect();
        let snapshot = Arc::new(Snapshot { files, rows: OnceCell::new() });
        *listing = Some(Listing { log, snapshot: snapshot.clone(), read_at });
        Ok(snapshot)
    }

    /// With its range of times, by which a filter skips the file unread.
    fn with_statistics(&self, file: &DataFile) -> PartitionedFile {
        let mut statistics = Statistics::new_unknown(&self.schema);
        statistics.num_rows = Precision::Exact(file.rows);
        let column =
            self.layout.node_and_time.and_then(|(_, time)| self.schema.index_of(time).ok());
        if let Some((column, times)) = column.zip(file.times.as_ref()) {
            let bound = |time: &Time| Precision::Exact(timestamp(*time));
            let column = &mut statistics.column_statistics[column];
            (column.min_value, column.max_value) = (bound(times.start()), bound(times.end()));
            column.null_count = Precision::Exact(0);
        }
        let mut described =
            PartitionedFile::new("", file.size).with_statistics(Arc::new(statistics));
        described.object_meta.location = file.location.clone();
        described
    }
}

/// A time, of the type that the tables' columns have.
pub(crate) fn timestamp(time: Time) -> ScalarValue {
    ScalarValue::TimestampMicrosecond(Some(time.0), Some("UTC".into()))
}
