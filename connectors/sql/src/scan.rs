//! Which files a statement reads of a table, and how.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use arrow::record_batch::RecordBatch;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::pruning::PrunableStatistics;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, DataFusionError, Result, Statistics, project_schema};
use datafusion::datasource::TableType;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::physical_plan::parquet::CachedParquetFileReaderFactory;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown};
use datafusion::physical_optimizer::pruning::PruningPredicateBuilder;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use futures::TryStreamExt;
use tokio::sync::OnceCell;

use crate::lookup::{Lookup, node_in};
use crate::refusal::Refusal;
use crate::tables::{Snapshot, Stored};

/// A table within all these, as `latest` is, stays in memory until its next commit.
const MOST_KEPT_ROWS: usize = 16_384;
const MOST_KEPT_FILE_BYTES: u64 = 512 << 10;
const MOST_KEPT_BYTES: usize = 2 << 20;

/// A table as one statement sees it: at the newest commit when it is first scanned.
#[derive(Debug)]
pub(crate) struct Version {
    table: Arc<Stored>,
    snapshot: OnceCell<Arc<Snapshot>>,
}

impl Version {
    pub fn of(table: &Arc<Stored>) -> Version {
        Version { table: table.clone(), snapshot: OnceCell::new() }
    }

    async fn snapshot(&self) -> Result<&Arc<Snapshot>, Refusal> {
        let read = || async {
            // On storage's runtime, since the log is kept after this query's runtime has gone.
            let table = self.table.clone();
            let runtime = self.table.storage().runtime();
            let read = runtime.spawn(async move { table.newest().await }).await;
            read.map_err(Refusal::internal)?.map_err(|e| Refusal::new("58030", format!("{e:#}")))
        };
        self.snapshot.get_or_try_init(read).await
    }

    /// All rows, if the table is a small one that does not grow with time.
    async fn kept_rows(&self, state: &dyn Session) -> Result<Option<&Vec<RecordBatch>>> {
        let Snapshot { files, rows } = &**self.snapshot().await?;
        let is_small = self.table.layout.node_and_time.is_none()
            && count_rows(files)
                .get_value()
                .is_some_and(|rows| (1..=MOST_KEPT_ROWS).contains(rows))
            && files.iter().map(|file| file.object_meta.size).sum::<u64>() <= MOST_KEPT_FILE_BYTES;
        if !is_small {
            return Ok(None);
        }
        let read = || async {
            let scan = self.parquet(state, vec![FileGroup::new(files.clone())]).build();
            let mut batches =
                DataSourceExec::from_data_source(scan).execute(0, state.task_ctx())?;
            let (mut kept, mut bytes) = (Vec::new(), 0);
            while let Some(batch) = batches.try_next().await? {
                bytes += batch.get_array_memory_size();
                if bytes > MOST_KEPT_BYTES {
                    return Ok(None);
                }
                kept.push(batch);
            }
            Ok::<_, DataFusionError>(Some(kept))
        };
        Ok(rows.get_or_try_init(read).await?.as_ref())
    }

    fn readers(&self, state: &dyn Session) -> Arc<CachedParquetFileReaderFactory> {
        let footers = state.runtime_env().cache_manager.get_file_metadata_cache();
        Arc::new(CachedParquetFileReaderFactory::new(self.table.storage().objects(), footers))
    }

    fn parquet(&self, state: &dyn Session, groups: Vec<FileGroup>) -> FileScanConfigBuilder {
        // Only the count: the bounds on times are rounded, and must not answer `max(time)`.
        let mut statistics = Statistics::new_unknown(&self.schema());
        statistics.num_rows = count_rows(groups.iter().flat_map(FileGroup::files));
        // The physical optimiser hands all filters to this source, for its row groups and pages.
        let source = ParquetSource::new(self.schema())
            .with_table_parquet_options(state.default_table_options().parquet)
            .with_parquet_file_reader_factory(self.readers(state));
        FileScanConfigBuilder::new(ObjectStoreUrl::local_filesystem(), Arc::new(source))
            .with_file_groups(groups)
            .with_statistics(statistics)
    }

    /// Drops files before they are shared among threads, and with one test for all of them.
    async fn files_for(
        &self,
        state: &dyn Session,
        filter: &[Expr],
    ) -> Result<Vec<PartitionedFile>> {
        let files = &self.snapshot().await?.files;
        let Some(filter) = conjunction(filter.iter().cloned()).filter(|_| files.len() > 1) else {
            return Ok(files.to_vec());
        };
        let filter = state.create_physical_expr(filter, &DFSchema::try_from(self.schema())?)?;
        let pruning =
            PruningPredicateBuilder::new().with_file_schema(self.schema()).try_build(filter)?;
        let statistics = files.iter().filter_map(|file| file.statistics.clone()).collect();
        let may_match = pruning.prune(&PrunableStatistics::new(statistics, self.schema()))?;
        Ok(files.iter().zip(may_match).filter(|(_, may)| *may).map(|(f, _)| f.clone()).collect())
    }
}

#[async_trait]
impl TableProvider for Version {
    fn schema(&self) -> SchemaRef {
        self.table.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, all: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        let (node, time) = self.table.layout.node_and_time.unzip();
        let pushdown = |filter: &&Expr| {
            let columns = filter.column_refs();
            let is_on_time = columns.iter().any(|column| Some(column.name()) == time);
            let has_subquery = |part: &Expr| {
                Ok(matches!(part, Expr::ScalarSubquery(_) | Expr::InSubquery(_) | Expr::Exists(_)))
            };
            let names_node = node.is_some_and(|column| node_in(filter, column).is_some());
            match names_node || is_on_time && matches!(filter.exists(has_subquery), Ok(false)) {
                true => TableProviderFilterPushDown::Inexact,
                false => TableProviderFilterPushDown::Unsupported,
            }
        };
        Ok(all.iter().map(pushdown).collect())
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        if let Some(rows) = self.kept_rows(state).await? {
            let rows = std::slice::from_ref(rows);
            return Ok(MemorySourceConfig::try_new_exec(rows, self.schema(), projection.cloned())?);
        }
        let files = self.files_for(state, filters).await?;
        let columns = project_schema(&self.schema(), projection)?;
        if files.is_empty() {
            return Ok(Arc::new(EmptyExec::new(columns)));
        }
        let groups = FileGroup::new(files).split_files(state.config().target_partitions());
        if let Some((node_column, _)) = self.table.layout.node_and_time
            && let Some(node) = filters.iter().find_map(|filter| node_in(filter, node_column))
        {
            let readers = self.readers(state);
            return Lookup { node_column, node: node.into(), columns, readers }.plan(groups);
        }
        let scan = self.parquet(state, groups).with_projection_indices(projection.cloned())?;
        Ok(DataSourceExec::from_data_source(scan.with_limit(limit).build()))
    }
}

fn count_rows<'a>(files: impl IntoIterator<Item = &'a PartitionedFile>) -> Precision<usize> {
    let counts = files.into_iter().filter_map(|file| Some(file.statistics.as_ref()?.num_rows));
    counts.fold(Precision::Exact(0), |sum, rows| sum.add(&rows))
}
