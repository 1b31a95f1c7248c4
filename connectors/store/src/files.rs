//! The Parquet files of a table: what the log says of each, and reading them.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::{Context, Result};
use arrow::array::{
    Array, AsArray, BooleanArray, RecordBatch, StringArray, TimestampMicrosecondArray,
    new_null_array,
};
use arrow::compute::concat_batches;
use arrow::datatypes::Schema;
use deltalake_core::kernel::{Add, Remove};
use object_store::ObjectStoreExt;
use object_store::path::Path;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowPredicateFn, ParquetRecordBatchReaderBuilder, RowFilter};
use serde_json::{Value, json};
use soilflow_records::Time;
use soilflow_tables::Layout;

use crate::Storage;

pub(crate) const ROW_GROUP_ROWS: usize = 16_384;
/// No file spans two such periods, so a late row never widens a recent file's range of times.
const PERIOD_DAYS: i32 = 32;

/// What all rows of a file have in common. Only files of one lane are merged.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Lane {
    pub section: Option<String>,
    pub period: Option<i32>,
}

/// One live file of a table.
#[derive(Clone, Debug)]
pub struct DataFile {
    /// Where it is in [`Storage::objects`].
    pub location: Path,
    /// Its size in bytes.
    pub size: u64,
    /// Its number of rows.
    pub rows: usize,
    /// Bounds on its rows' times. `None` in a file of rows that have no node-day.
    pub times: Option<RangeInclusive<Time>>,
    /// Its value of [`Layout::part`].
    pub(crate) section: Option<String>,
}

pub(crate) fn period(time: Time) -> i32 {
    time.day().0.div_euclid(PERIOD_DAYS)
}

/// The columns of a batch that say whose rows they are, and when.
pub(crate) struct Keys<'a>(Option<(&'a StringArray, &'a TimestampMicrosecondArray)>);

impl<'a> Keys<'a> {
    pub fn of(layout: &Layout, batch: &'a RecordBatch) -> Keys<'a> {
        Keys(layout.node_and_time.and_then(|(node, time)| {
            Some((
                batch.column_by_name(node)?.as_string(),
                batch.column_by_name(time)?.as_primitive(),
            ))
        }))
    }

    pub fn get(&self, row: usize) -> Option<(&'a str, Time)> {
        let (nodes, times) = self.0?;
        (nodes.is_valid(row) && times.is_valid(row))
            .then(|| (nodes.value(row), Time(times.value(row))))
    }

    /// Gives a row's time and what `look_up` says of its node-day, which is asked once for a run.
    pub fn by_day<T: Copy>(
        &self,
        look_up: impl Fn(&str, Time) -> T,
    ) -> impl FnMut(usize) -> Option<(Time, T)> {
        let mut last = None;
        move |row| {
            let (node, time) = self.get(row)?;
            let known = last.filter(|(key, _)| *key == (node, time.day()));
            last = known.or_else(|| Some(((node, time.day()), look_up(node, time))));
            last.map(|(_, found)| (time, found))
        }
    }
}

impl DataFile {
    pub(crate) fn lane(&self) -> Lane {
        Lane {
            section: self.section.clone(),
            period: self.times.as_ref().map(|t| period(*t.start())),
        }
    }

    fn name(&self) -> String {
        self.location.filename().unwrap_or_default().to_string()
    }

    /// The file as a Delta log describes it.
    pub(crate) fn from_log(
        layout: &Layout,
        location: Path,
        size: u64,
        stats: &str,
    ) -> Result<Self> {
        let stats: Value = serde_json::from_str(stats)?;
        let bound =
            |side: &str| stats[side][layout.node_and_time?.1].as_str()?.parse::<Time>().ok();
        // Delta keeps times to the millisecond, rounded down.
        let within_millisecond = std::time::Duration::from_micros(999);
        Ok(DataFile {
            location,
            size,
            rows: stats["numRecords"].as_u64().context("no row count")? as usize,
            times: bound("minValues")
                .zip(bound("maxValues"))
                .map(|(a, b)| a..=b + within_millisecond),
            section: layout
                .part
                .and_then(|part| stats["minValues"][part].as_str())
                .map(String::from),
        })
    }

    pub(crate) fn add_action(&self, layout: &Layout, data_change: bool) -> Add {
        let mut stats =
            json!({"numRecords": self.rows, "minValues": {}, "maxValues": {}, "nullCount": {}});
        if let Some((_, column)) = layout.node_and_time {
            let text = |time: &Time| json!(time.to_utc().format("%FT%T%.3fZ").to_string());
            if let Some(times) = &self.times {
                stats["nullCount"][column] = json!(0);
                stats["minValues"][column] = text(times.start());
                // Rounded up, for readers that do not allow for Delta's rounding down.
                stats["maxValues"][column] = text(&Time(times.end().0 + 999));
            }
        }
        if let Some((part, section)) = layout.part.zip(self.section.as_ref()) {
            stats["minValues"][part] = json!(section);
            stats["maxValues"][part] = json!(section);
            stats["nullCount"][part] = json!(0);
        }
        Add {
            path: self.name(),
            size: self.size as i64,
            modification_time: chrono::Utc::now().timestamp_millis(),
            data_change,
            stats: Some(stats.to_string()),
            ..Add::default()
        }
    }

    pub(crate) fn remove_action(&self, data_change: bool) -> Remove {
        Remove {
            path: self.name(),
            data_change,
            deletion_timestamp: Some(chrono::Utc::now().timestamp_millis()),
            extended_file_metadata: Some(true),
            partition_values: Some(HashMap::new()),
            size: Some(self.size as i64),
            ..Remove::default()
        }
    }

    /// Fetches the file, for one or more reads.
    pub(crate) fn fetch<'a>(
        &'a self,
        storage: &Storage,
        layout: &'a Layout,
    ) -> Result<Fetched<'a>> {
        let bytes =
            storage.block_on(async { storage.objects.get(&self.location).await?.bytes().await });
        Ok(Fetched { bytes: bytes?, file: self, layout })
    }
}

/// The bytes of a file.
pub(crate) struct Fetched<'a> {
    bytes: bytes::Bytes,
    file: &'a DataFile,
    layout: &'a Layout,
}

impl Fetched<'_> {
    /// All rows.
    pub fn all(&self) -> Result<RecordBatch> {
        self.decode(|reader| reader)
    }

    /// The rows that `pick` chooses from `columns`. Other columns are decoded for those alone.
    pub fn select(
        &self,
        columns: &[&str],
        pick: impl Fn(&RecordBatch) -> BooleanArray + Send + 'static,
    ) -> Result<RecordBatch> {
        self.decode(|reader| {
            let mask = ProjectionMask::columns(reader.parquet_schema(), columns.iter().copied());
            let predicate = ArrowPredicateFn::new(mask, move |batch| Ok(pick(&batch)));
            reader.with_row_filter(RowFilter::new(vec![Box::new(predicate)]))
        })
    }

    /// The rows that `pick` chooses by their nodes and times, of which it gets some at a time.
    pub fn select_by_key(
        &self,
        pick: impl Fn(Keys, usize) -> Vec<bool> + Send + 'static,
    ) -> Result<RecordBatch> {
        let layout = self.layout.clone();
        let (node, time) = layout.node_and_time.context("the table has no times")?;
        self.select(&[node, time], move |batch| {
            pick(Keys::of(&layout, batch), batch.num_rows()).into()
        })
    }

    /// All rows, a row group at a time.
    pub fn pieces(&self) -> Result<impl Iterator<Item = Result<RecordBatch>>> {
        self.read(|reader| reader)
    }

    fn decode(&self, narrow: impl FnOnce(Reader) -> Reader) -> Result<RecordBatch> {
        concat(self.layout, &self.read(narrow)?.collect::<Result<Vec<_>>>()?)
    }

    fn read(
        &self,
        narrow: impl FnOnce(Reader) -> Reader,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>>> {
        let cause = || format!("cannot read /{}", self.file.location);
        let pieces = Reader::try_new(self.bytes.clone())
            .and_then(|reader| narrow(reader).with_batch_size(ROW_GROUP_ROWS).build());
        Ok(pieces.with_context(cause)?.map(move |piece| piece.with_context(cause)))
    }
}

/// Joins batches of a table. It leaves out the nullable columns that all of them lack, as the
/// journal's files do. Without any batch, it has every column.
pub(crate) fn concat(layout: &Layout, batches: &[RecordBatch]) -> Result<RecordBatch> {
    let is_used = |name: &str| {
        batches.is_empty() || batches.iter().any(|batch| batch.column_by_name(name).is_some())
    };
    let fields = layout.schema.fields().iter().filter(|field| is_used(field.name()));
    let schema = Arc::new(Schema::new(Vec::from_iter(fields.cloned())));
    let filled = batches.iter().map(|batch| {
        let columns =
            schema.fields().iter().map(|field| match batch.column_by_name(field.name()) {
                Some(column) => Arc::clone(column),
                None => new_null_array(field.data_type(), batch.num_rows()),
            });
        RecordBatch::try_new(Arc::clone(&schema), columns.collect())
    });
    Ok(concat_batches(&schema, &filled.collect::<Result<Vec<_>, _>>()?)?)
}

type Reader = ParquetRecordBatchReaderBuilder<bytes::Bytes>;
