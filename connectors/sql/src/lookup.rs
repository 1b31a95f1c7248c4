//! Reading one node's rows from files that are sorted by day and node.
//!
//! They are a page or two of each file. DataFusion's scan finds the same pages, but plans its
//! filters again for each file, which takes longer than reading them.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions, StringArray, new_null_array};
use arrow::compute::cast;
use arrow::compute::kernels::cmp::eq;
use arrow::datatypes::{FieldRef, SchemaRef};
use datafusion::common::{Result, ScalarValue};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileGroup, ParquetFileReaderFactory};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use datafusion::parquet::arrow::arrow_reader::{
    ArrowPredicateFn, ArrowReaderMetadata, ArrowReaderOptions, RowFilter, RowSelection,
};
use datafusion::parquet::arrow::async_reader::AsyncFileReader;
use datafusion::parquet::arrow::{ParquetRecordBatchStreamBuilder, ProjectionMask};
use datafusion::parquet::file::metadata::{PageIndexPolicy, ParquetMetaData};
use datafusion::parquet::file::page_index::column_index::ColumnIndexMetaData;
use datafusion::parquet::file::page_index::offset_index::PageLocation;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use crate::guard::BATCH_ROWS;

/// The node in a filter `column = 'node'`, which is how the optimiser writes all its forms.
pub(crate) fn node_in<'a>(filter: &'a Expr, column: &str) -> Option<&'a str> {
    let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) = filter else {
        return None;
    };
    match (left.try_as_col()?, right.as_literal()?) {
        (named, ScalarValue::Utf8(node)) if named.name == column => node.as_deref(),
        _ => None,
    }
}

/// Some columns of all the rows of one node.
#[derive(Debug)]
pub(crate) struct Lookup {
    pub node_column: &'static str,
    pub node: String,
    pub columns: SchemaRef,
    pub readers: Arc<dyn ParquetFileReaderFactory>,
}

impl Lookup {
    /// With a thread for each group of files.
    pub fn plan(self, groups: Vec<FileGroup>) -> Result<Arc<dyn ExecutionPlan>> {
        let (columns, lookup) = (self.columns.clone(), Arc::new(self));
        let share = |files: FileGroup| Arc::new(Share(lookup.clone(), files.into_inner())) as _;
        let shares = groups.into_iter().map(share).collect();
        Ok(Arc::new(StreamingTableExec::try_new(columns, shares, None, [], false, None)?))
    }

    async fn read(
        self: Arc<Self>,
        file: PartitionedFile,
    ) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let mut reader: Box<dyn AsyncFileReader> =
            self.readers.create_reader(0, file, None, &ExecutionPlanMetricsSet::new())?;
        let options = ArrowReaderOptions::new().with_page_index_policy(PageIndexPolicy::Optional);
        let footer = reader.get_metadata(Some(&options)).await?;
        let leaves = footer.file_metadata().schema_descr();
        let leaf =
            |name: &str| leaves.columns().iter().position(|leaf| leaf.path().parts() == [name]);
        let Some(node_leaf) = leaf(self.node_column) else { return Ok(stream::empty().boxed()) };
        let (groups, rows) = pages_of(&footer, node_leaf, self.node.as_bytes());
        if groups.is_empty() {
            return Ok(stream::empty().boxed());
        }

        let is_all_null = |leaf: usize| {
            groups.iter().map(|&group| footer.row_group(group)).all(|group| {
                let nulls = group.column(leaf).statistics().and_then(|all| all.null_count_opt());
                nulls == u64::try_from(group.num_rows()).ok()
            })
        };
        let names = self.columns.fields().iter().map(|field| field.name().as_str());
        let unknown =
            names.filter(|&name| name != self.node_column && !leaf(name).is_some_and(is_all_null));
        let projection = ProjectionMask::columns(leaves, unknown);
        let node = StringArray::new_scalar(&self.node);
        let is_node = move |nodes: RecordBatch| eq(nodes.column(0), &node);
        let is_node = ArrowPredicateFn::new(ProjectionMask::leaves(leaves, [node_leaf]), is_node);
        let footer = ArrowReaderMetadata::try_new(footer, options)?;
        let batches = ParquetRecordBatchStreamBuilder::new_with_metadata(reader, footer)
            .with_row_groups(groups)
            .with_row_selection(rows)
            .with_row_filter(RowFilter::new(vec![Box::new(is_node)]))
            .with_projection(projection)
            .with_batch_size(BATCH_ROWS)
            .build()?;
        Ok(batches.map(move |read| self.complete(&read?)).boxed())
    }

    /// Adds the node, and NULLs for the columns that are empty in the file or that it lacks.
    fn complete(&self, read: &RecordBatch) -> Result<RecordBatch> {
        let rows = read.num_rows();
        let column = |field: &FieldRef| match read.column_by_name(field.name()) {
            Some(column) => cast(column, field.data_type()),
            None if field.name() == self.node_column => {
                Ok(Arc::new(StringArray::new_repeated(&self.node, rows)) as _)
            }
            None => Ok(new_null_array(field.data_type(), rows)),
        };
        let columns = self.columns.fields().iter().map(column).collect::<Result<_, _>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(self.columns.clone(), columns, &options)?)
    }
}

/// The row groups in whose column `leaf` a value may be, and their rows in which it may.
fn pages_of(footer: &ParquetMetaData, leaf: usize, value: &[u8]) -> (Vec<usize>, RowSelection) {
    let may_hold = |least: Option<&[u8]>, most: Option<&[u8]>| {
        least.is_none_or(|least| least <= value) && most.is_none_or(|most| value <= most)
    };
    let (mut groups, mut ranges, mut total) = (Vec::new(), Vec::<Range<usize>>::new(), 0);
    for (number, group) in footer.row_groups().iter().enumerate() {
        let bounds = footer.column_index().and_then(|index| index.get(number)?.get(leaf));
        let places = footer.offset_index().and_then(|index| index.get(number)?.get(leaf));
        let (end, found) = (total + group.num_rows() as usize, ranges.len());
        match (bounds, places.map(|places| places.page_locations())) {
            (Some(ColumnIndexMetaData::BYTE_ARRAY(bounds)), Some(pages))
                if bounds.num_pages() == pages.len() as u64 =>
            {
                let start = |page| {
                    pages
                        .get(page)
                        .map_or(end, |at: &PageLocation| total + at.first_row_index as usize)
                };
                let held = (0..pages.len())
                    .filter(|&page| may_hold(bounds.min_value(page), bounds.max_value(page)));
                ranges.extend(held.map(|page| start(page)..start(page + 1)));
            }
            _ => ranges.push(total..end),
        }
        if ranges.len() > found {
            groups.push(number);
            total = end;
        }
    }
    (groups, RowSelection::from_consecutive_ranges(ranges.into_iter(), total))
}

/// The files that one thread reads.
#[derive(Debug)]
struct Share(Arc<Lookup>, Vec<PartitionedFile>);

impl PartitionStream for Share {
    fn schema(&self) -> &SchemaRef {
        &self.0.columns
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let lookup = self.0.clone();
        let files = stream::iter(self.1.clone()).then(move |file| lookup.clone().read(file));
        Box::pin(RecordBatchStreamAdapter::new(self.schema().clone(), files.try_flatten()))
    }
}
