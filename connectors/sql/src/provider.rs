//! A Delta table as DataFusion sees it.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::{Result, ScalarValue, Statistics};
use datafusion::datasource::TableType;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::DataFusionError;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::Expr;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use soilflow_store::{DataFile, DeltaLog, Storage};
use soilflow_tables::Layout;
use tokio::sync::OnceCell;

/// Reads the table's log when it is first scanned, so one query sees one version of it.
pub(crate) struct DeltaFiles {
    storage: Storage,
    layout: Layout,
    schema: SchemaRef,
    files: OnceCell<Vec<DataFile>>,
}

impl DeltaFiles {
    pub fn new(storage: &Storage, layout: Layout) -> DeltaFiles {
        // Without the descriptions, which DataFusion would compare in a union or join.
        let bare = |field: &Arc<Field>| {
            Field::new(field.name(), field.data_type().clone(), field.is_nullable())
        };
        let schema =
            Arc::new(Schema::new(layout.schema.fields().iter().map(bare).collect::<Vec<_>>()));
        DeltaFiles { storage: storage.clone(), layout, schema, files: OnceCell::new() }
    }

    /// With its range of times, by which a filter skips the file unread.
    fn describe(&self, file: &DataFile) -> PartitionedFile {
        let mut statistics = Statistics::new_unknown(&self.schema);
        statistics.num_rows = Precision::Exact(file.rows);
        let column =
            self.layout.node_and_time.and_then(|(_, time)| self.schema.index_of(time).ok());
        if let Some((column, times)) = column.zip(file.times.as_ref()) {
            let bound = |micros| {
                Precision::Exact(ScalarValue::TimestampMicrosecond(
                    Some(micros),
                    Some("UTC".into()),
                ))
            };
            let column = &mut statistics.column_statistics[column];
            (column.min_value, column.max_value) = (bound(times.start().0), bound(times.end().0));
            column.null_count = Precision::Exact(0);
        }
        let mut described =
            PartitionedFile::new("", file.size).with_statistics(Arc::new(statistics));
        described.object_meta.location = file.location.clone();
        described
    }
}

impl std::fmt::Debug for DeltaFiles {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.layout.name)
    }
}

#[async_trait]
impl TableProvider for DeltaFiles {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let read_log = || async {
            let log = DeltaLog::read(&self.storage, &self.layout).await;
            let log = log.map_err(|error| DataFusionError::Execution(format!("{error:#}")))?;
            Ok::<_, DataFusionError>(log.map(|log| log.files().to_vec()).unwrap_or_default())
        };
        let files = self.files.get_or_try_init(read_log).await?;
        if files.is_empty() {
            let schema = datafusion::common::project_schema(&self.schema, projection)?;
            return Ok(Arc::new(EmptyExec::new(schema)));
        }
        let groups = FileGroup::new(files.iter().map(|file| self.describe(file)).collect())
            .split_files(state.config().target_partitions());
        // The physical optimiser hands the query's filters down to this source.
        let source = Arc::new(ParquetSource::new(self.schema()));
        let scan = FileScanConfigBuilder::new(ObjectStoreUrl::local_filesystem(), source)
            .with_file_groups(groups)
            .with_projection_indices(projection.cloned())?
            .with_limit(limit);
        Ok(DataSourceExec::from_data_source(scan.build()))
    }
}
