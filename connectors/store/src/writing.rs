//! Writing rows as Parquet files: which go together, in what order, and how they are encoded.

use std::collections::HashSet;

use anyhow::Result;
use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::compute::{max, min, take_record_batch};
use arrow::datatypes::{DataType, TimestampMicrosecondType};
use arrow::row::{RowConverter, SortField};
use object_store::ObjectStoreExt;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use soilflow_records::Time;
use soilflow_tables::Layout;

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
    let put = async |(lane, rows): (Lane, RecordBatch)| {
        let times = lane.period.and(layout.node_and_time).and_then(|(_, time)| {
            let times = rows[time].as_primitive::<TimestampMicrosecondType>();
            Some(Time(min(times)?)..=Time(max(times)?))
        });
        let (count, own) = (rows.num_rows(), layout.clone());
        let bytes = tokio::task::spawn_blocking(move || encode(&own, &rows)).await??;
        let name = format!("part-{}.parquet", uuid::Uuid::new_v4());
        let (location, size) =
            (storage.folder(&["tables", layout.name, &name]), bytes.len() as u64);
        storage.objects.put(&location, bytes.into()).await?;
        Ok(DataFile { location, size, rows: count, times, section: lane.section })
    };
    let files = split(layout, &sorted(layout, batch)?);
    storage.block_on(futures::future::try_join_all(files.into_iter().map(put)))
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

/// Cuts each lane of sorted rows into files of one size.
fn split(layout: &Layout, batch: &RecordBatch) -> Vec<(Lane, RecordBatch)> {
    let keys = Keys::of(layout, batch);
    let lane_of = |row: usize| Lane {
        section: layout.part.map(|part| batch[part].as_string::<i32>().value(row).to_string()),
        period: keys.get(row).map(|(_, time)| period(time)),
    };
    let all: Vec<usize> = (0..batch.num_rows()).collect();
    let (mut rest, mut files) = (&all[..], Vec::new());
    while let Some(lane) = rest.first().map(|row| lane_of(*row)) {
        let own;
        (own, rest) = rest.split_at(rest.partition_point(|row| lane_of(*row) == lane));
        let parts = own.chunks(own.len().div_ceil(own.len().div_ceil(MAX_FILE_ROWS)));
        files.extend(parts.map(|rows| (lane.clone(), batch.slice(rows[0], rows.len()))));
    }
    files
}

fn encode(layout: &Layout, batch: &RecordBatch) -> Result<Vec<u8>> {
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
    let mut writer = ArrowWriter::try_new_with_options(Vec::new(), batch.schema(), options)?;
    writer.write(batch)?;
    Ok(writer.into_inner()?)
}

/// Whether a large column's values mostly differ, to judge by its first.
fn is_varied(column: &ArrayRef) -> Result<bool> {
    if column.len() < PAGE_ROWS {
        return Ok(false);
    }
    let converter = RowConverter::new(vec![SortField::new(column.data_type().clone())])?;
    let sample = converter.convert_columns(&[column.slice(0, SAMPLE_ROWS)])?;
    Ok(sample.iter().collect::<HashSet<_>>().len() > SAMPLE_ROWS / 2)
}
