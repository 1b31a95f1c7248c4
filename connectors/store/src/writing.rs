//! Writing rows as Parquet files: which go together, in what order, and how they are encoded.

use std::collections::HashSet;

use anyhow::Result;
use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::compute::{max, min, take_record_batch};
use arrow::datatypes::{DataType, TimestampMicrosecondType};
use arrow::row::{RowConverter, SortField};
use object_store::{ObjectStoreExt, PutResult};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use soilflow_records::Time;
use soilflow_tables::Layout;
use tokio::task::JoinHandle;

use crate::files::{Keys, Lane, ROW_GROUP_ROWS, period};
use crate::{DataFile, Storage};

/// Changing one row rewrites its file, so files stay small enough for that to be quick.
pub(crate) const MAX_FILE_ROWS: usize = 100_000;
/// A query for one node decodes a page of each file.
const PAGE_ROWS: usize = 2_048;
/// How many values of a column show whether a dictionary would pay.
const SAMPLE_ROWS: usize = 128;

/// Writes rows as new files: one lane to a file, sorted by day, node and time.
pub(crate) fn write(
    storage: &Storage,
    layout: &Layout,
    batch: &RecordBatch,
) -> Result<Vec<DataFile>> {
    let rows = batch.num_rows().max(1);
    let even = rows.div_ceil(rows.div_ceil(MAX_FILE_ROWS));
    let mut files = Files { most_rows: even, ..Files::new(storage, layout) };
    files.push(batch)?;
    files.finish()
}

/// Writes rows a piece at a time, so that each is encoded while it is in the processor's cache.
///
/// Each piece is sorted by itself. The files are sorted if the pieces follow each other.
pub(crate) struct Files<'a> {
    storage: &'a Storage,
    layout: &'a Layout,
    most_rows: usize,
    open: Option<(DataFile, ArrowWriter<Vec<u8>>)>,
    closed: Vec<(DataFile, JoinHandle<object_store::Result<PutResult>>)>,
}

impl<'a> Files<'a> {
    pub fn new(storage: &'a Storage, layout: &'a Layout) -> Files<'a> {
        Files { storage, layout, most_rows: MAX_FILE_ROWS, open: None, closed: Vec::new() }
    }

    pub fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut rest = sorted(self.layout, batch)?;
        while rest.num_rows() > 0 {
            let lane = lane_of(self.layout, &rest, 0);
            let is_done = |file: &DataFile| file.lane() != lane || file.rows == self.most_rows;
            if self.open.as_ref().is_some_and(|(file, _)| is_done(file)) {
                self.close()?;
            }
            let (mut file, mut writer) = match self.open.take() {
                Some(open) => open,
                None => (self.name(&lane), writer(self.layout, &rest)?),
            };
            let room = Vec::from_iter(0..rest.num_rows().min(self.most_rows - file.rows));
            let count = room.partition_point(|row| lane_of(self.layout, &rest, *row) == lane);
            let rows = rest.slice(0, count);
            writer.write(&rows)?;
            file.rows += count;
            if let Some((_, column)) = lane.period.and(self.layout.node_and_time) {
                let times = rows[column].as_primitive::<TimestampMicrosecondType>();
                let known = file.times.into_iter().flat_map(|span| [*span.start(), *span.end()]);
                let ends = known.chain([min(times), max(times)].into_iter().flatten().map(Time));
                file.times = ends.clone().min().zip(ends.max()).map(|(first, last)| first..=last);
            }
            self.open = Some((file, writer));
            rest = rest.slice(count, rest.num_rows() - count);
        }
        Ok(())
    }

    fn name(&self, lane: &Lane) -> DataFile {
        let name = format!("part-{}.parquet", uuid::Uuid::new_v4());
        let location = self.storage.folder(&["tables", self.layout.name, &name]);
        DataFile { location, size: 0, rows: 0, times: None, section: lane.section.clone() }
    }

    /// Ends the file that is being written. It is stored and synced while the next is encoded.
    pub fn close(&mut self) -> Result<()> {
        let Some((mut file, writer)) = self.open.take() else { return Ok(()) };
        let (bytes, objects, location) =
            (writer.into_inner()?, self.storage.objects(), file.location.clone());
        file.size = bytes.len() as u64;
        let put = async move { objects.put(&location, bytes.into()).await };
        self.closed.push((file, self.storage.runtime().spawn(put)));
        Ok(())
    }

    /// Waits until every file is stored.
    pub fn finish(mut self) -> Result<Vec<DataFile>> {
        self.close()?;
        let stored = |(file, put)| {
            self.storage.block_on::<JoinHandle<_>>(put)??;
            Ok(file)
        };
        self.closed.into_iter().map(stored).collect()
    }
}

/// The dataflow's rows come in order, and are not copied.
fn sorted(layout: &Layout, batch: &RecordBatch) -> Result<RecordBatch> {
    let keys = Keys::of(layout, batch);
    let sections = layout.part.map(|part| batch[part].as_string::<i32>());
    let places = (0..batch.num_rows()).map(|row| {
        let key = keys.get(row).map(|(node, time)| (time.day(), node, time));
        (sections.map(|column| column.value(row)), key)
    });
    if places.clone().is_sorted() {
        return Ok(batch.clone());
    }
    let mut places: Vec<_> = places.zip(0..).collect();
    places.sort();
    Ok(take_record_batch(batch, &places.into_iter().map(|(_, row)| row).collect::<UInt32Array>())?)
}

fn lane_of(layout: &Layout, batch: &RecordBatch, row: usize) -> Lane {
    Lane {
        section: layout.part.map(|part| batch[part].as_string::<i32>().value(row).to_string()),
        period: Keys::of(layout, batch).get(row).map(|(_, time)| period(time)),
    }
}

/// With the encodings that suit the file's first rows.
fn writer(layout: &Layout, batch: &RecordBatch) -> Result<ArrowWriter<Vec<u8>>> {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::try_new(1)?))
        .set_data_page_row_count_limit(PAGE_ROWS)
        .set_max_row_group_row_count(Some(ROW_GROUP_ROWS));
    for (field, column) in layout.schema.fields().iter().zip(batch.columns()) {
        let name = field.name().as_str();
        if is_varied(column)? {
            properties = properties.set_column_dictionary_enabled(name.into(), false);
        }
        // The bounds of a text that rows are not sorted by take long to find, and rule out no page.
        if let Some((node, _)) = layout.node_and_time
            && *field.data_type() == DataType::Utf8
            && ![Some(node), layout.part].contains(&Some(name))
        {
            properties =
                properties.set_column_statistics_enabled(name.into(), EnabledStatistics::None);
        }
    }
    // The Delta log holds the schema; a copy in each file would be most of a small file.
    let options = ArrowWriterOptions::new()
        .with_properties(properties.build())
        .with_skip_arrow_metadata(true);
    Ok(ArrowWriter::try_new_with_options(Vec::new(), batch.schema(), options)?)
}

/// Whether a large column's values mostly differ, to judge by its first.
fn is_varied(column: &ArrayRef) -> Result<bool> {
    if column.len() < 8 * SAMPLE_ROWS {
        return Ok(false);
    }
    let converter = RowConverter::new(vec![SortField::new(column.data_type().clone())])?;
    let sample = converter.convert_columns(&[column.slice(0, SAMPLE_ROWS)])?;
    Ok(sample.iter().collect::<HashSet<_>>().len() > SAMPLE_ROWS / 2)
}
