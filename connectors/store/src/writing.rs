//! Writing rows as Parquet files: which go together, in what order, and how they are encoded.

use anyhow::Result;
use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::compute::{max, min, take_record_batch};
use arrow::datatypes::{DataType, Schema, SchemaRef, TimestampMicrosecondType};
use arrow::row::{RowConverter, SortField};
use foldhash::HashSet;
use object_store::{ObjectStoreExt, PutResult};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::{Compression, Encoding, ZstdLevel};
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
/// It would not with more distinct values than this among them.
const VARIED_VALUES: usize = SAMPLE_ROWS / 3;
/// The mean bytes from which a column's texts are worth zstd, as JSON is.
const LONG_TEXT: usize = 64;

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
/// A piece may lack nullable columns, and its file then does. Each piece is sorted by itself. The
/// files are sorted if the pieces follow each other.
pub(crate) struct Files<'a> {
    storage: &'a Storage,
    layout: &'a Layout,
    most_rows: usize,
    open: Option<OpenFile>,
    closed: Vec<(DataFile, JoinHandle<object_store::Result<PutResult>>)>,
}

struct OpenFile {
    file: DataFile,
    columns: SchemaRef,
    writer: ArrowWriter<Vec<u8>>,
}

impl<'a> Files<'a> {
    pub fn new(storage: &'a Storage, layout: &'a Layout) -> Files<'a> {
        Files { storage, layout, most_rows: MAX_FILE_ROWS, open: None, closed: Vec::new() }
    }

    pub fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut rest = sorted(self.layout, batch)?;
        while rest.num_rows() > 0 {
            let lane = lane_of(self.layout, &rest, 0);
            let is_done = |OpenFile { file, columns, .. }: &OpenFile| {
                file.lane() != lane
                    || file.rows == self.most_rows
                    || !names(columns).eq(names(rest.schema_ref()))
            };
            if self.open.as_ref().is_some_and(is_done) {
                self.close()?;
            }
            let OpenFile { mut file, columns, mut writer } = match self.open.take() {
                Some(open) => open,
                None => self.start(&lane, &rest)?,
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
            self.open = Some(OpenFile { file, columns, writer });
            rest = rest.slice(count, rest.num_rows() - count);
        }
        Ok(())
    }

    fn start(&self, lane: &Lane, first: &RecordBatch) -> Result<OpenFile> {
        let name = format!("part-{}.parquet", uuid::Uuid::new_v4());
        let location = self.storage.folder(&["tables", self.layout.name, &name]);
        let file =
            DataFile { location, size: 0, rows: 0, times: None, section: lane.section.clone() };
        let schema = self
            .layout
            .schema
            .fields()
            .iter()
            .filter(|field| first.column_by_name(field.name()).is_some());
        let columns = SchemaRef::new(Schema::new(Vec::from_iter(schema.cloned())));
        Ok(OpenFile { file, writer: writer(self.layout, &columns, first)?, columns })
    }

    /// Ends the file that is being written. It is stored and synced while the next is encoded.
    pub fn close(&mut self) -> Result<()> {
        let Some(OpenFile { mut file, writer, .. }) = self.open.take() else { return Ok(()) };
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
        let mut files = Vec::new();
        for (file, put) in self.closed {
            self.storage.block_on(put)?.map_err(crate::unwritten)?;
            files.push(file);
        }
        Ok(files)
    }
}

/// The dataflow's rows come in order, and are not copied.
fn sorted(layout: &Layout, batch: &RecordBatch) -> Result<RecordBatch> {
    let keys = Keys::of(layout, batch);
    let sections = layout.part.map(|part| batch[part].as_string::<i32>());
    let place = |row: usize| {
        let key = keys.get(row).map(|(node, time)| (time.day(), node, time));
        (sections.map(|column| column.value(row)), key)
    };
    // Most rows follow one of the same node, which is quick to see.
    let follows = |row: usize| {
        let is_later =
            keys.get(row - 1).zip(keys.get(row)).is_some_and(|(a, b)| a.1 <= b.1 && a.0 == b.0);
        is_later && sections.is_none_or(|all| all.value(row - 1) == all.value(row))
            || place(row - 1) <= place(row)
    };
    if (1..batch.num_rows()).all(follows) {
        return Ok(batch.clone());
    }
    let mut places: Vec<_> = (0..batch.num_rows()).map(place).zip(0..).collect();
    places.sort();
    Ok(take_record_batch(batch, &places.into_iter().map(|(_, row)| row).collect::<UInt32Array>())?)
}

fn names(schema: &Schema) -> impl Iterator<Item = &String> {
    schema.fields().iter().map(|field| field.name())
}

fn lane_of(layout: &Layout, batch: &RecordBatch, row: usize) -> Lane {
    Lane {
        section: layout.part.map(|part| batch[part].as_string::<i32>().value(row).to_string()),
        period: Keys::of(layout, batch).get(row).map(|(_, time)| period(time)),
    }
}

/// With the encodings that suit the file's first rows.
///
/// Snappy is the default, since it passes over the noise in measured numbers at little cost.
fn writer(
    layout: &Layout,
    columns: &SchemaRef,
    first: &RecordBatch,
) -> Result<ArrowWriter<Vec<u8>>> {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_data_page_row_count_limit(PAGE_ROWS)
        .set_write_batch_size(PAGE_ROWS)
        .set_max_row_group_row_count(Some(ROW_GROUP_ROWS));
    for field in columns.fields() {
        let name = field.name().as_str();
        let sample = first[name].slice(0, first.num_rows().min(SAMPLE_ROWS));
        // Several rows in a row may have one time, and hide that no time comes again.
        let is_time = layout.node_and_time.is_some_and(|(_, time)| time == name);
        let is_varied = is_time || is_varied(&sample)?;
        if is_varied {
            properties = properties.set_column_dictionary_enabled(name.into(), false);
        }
        properties = match field.data_type() {
            DataType::Int64 | DataType::Timestamp(..) if is_varied => {
                properties.set_column_encoding(name.into(), Encoding::DELTA_BINARY_PACKED)
            }
            DataType::Utf8 if is_long(&sample) => properties
                .set_column_compression(name.into(), Compression::ZSTD(ZstdLevel::try_new(1)?)),
            _ => properties,
        };
        // The bounds of a column that rows are not sorted by take long to find, and rule out no page.
        if let Some((node, time)) = layout.node_and_time
            && ![Some(node), Some(time), layout.part].contains(&Some(name))
        {
            properties =
                properties.set_column_statistics_enabled(name.into(), EnabledStatistics::None);
        }
    }
    // The Delta log holds the schema; a copy in each file would be most of a small file.
    let options = ArrowWriterOptions::new()
        .with_properties(properties.build())
        .with_skip_arrow_metadata(true);
    Ok(ArrowWriter::try_new_with_options(Vec::new(), SchemaRef::clone(columns), options)?)
}

/// Whether it has so many values that a dictionary would not pay.
fn is_varied(sample: &ArrayRef) -> Result<bool> {
    if sample.len() - sample.null_count() <= VARIED_VALUES {
        return Ok(false);
    }
    let converter = RowConverter::new(vec![SortField::new(sample.data_type().clone())])?;
    let rows = converter.convert_columns(std::slice::from_ref(sample))?;
    Ok(rows.iter().collect::<HashSet<_>>().len() > VARIED_VALUES)
}

fn is_long(texts: &ArrayRef) -> bool {
    let bytes: usize = texts.as_string::<i32>().iter().flatten().map(str::len).sum();
    bytes > LONG_TEXT * texts.len()
}
