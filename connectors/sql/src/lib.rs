//! Read-only SQL over a farm's tables.

mod provider;

use std::sync::Arc;

use anyhow::Result;
use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::datatypes::SchemaRef;
use datafusion::execution::context::SQLOptions;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::prelude::{SessionConfig, SessionContext};
use futures::StreamExt;
use soilflow_store::Storage;
use soilflow_tables::Layout;

/// Runs one query on the newest commit of each table that it names.
///
/// Returns the columns, and the rows as they are computed.
pub fn query(
    storage: &Storage,
    sql: &str,
) -> Result<(SchemaRef, impl Iterator<Item = Result<RecordBatch>> + use<>)> {
    let config = SessionConfig::new()
        .with_information_schema(true)
        .set_str("datafusion.execution.time_zone", "UTC");
    let context = SessionContext::new_with_config(config);
    context.register_object_store(ObjectStoreUrl::local_filesystem().as_ref(), storage.objects());
    let layouts = soilflow_tables::layouts();
    context.register_batch("columns", describe(&layouts)?)?;
    for layout in layouts {
        context
            .register_table(layout.name, Arc::new(provider::DeltaFiles::new(storage, layout)))?;
    }

    let read_only =
        SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false);
    let mut rows = storage
        .block_on(async { context.sql_with_options(sql, read_only).await?.execute_stream().await })
        .map_err(explain)?;
    let storage = storage.clone();
    Ok((
        rows.schema(),
        std::iter::from_fn(move || Some(storage.block_on(rows.next())?.map_err(explain))),
    ))
}

/// DataFusion's message holds its causes already; as a chain, each would be printed twice.
fn explain(error: datafusion::error::DataFusionError) -> anyhow::Error {
    anyhow::anyhow!(error.strip_backtrace())
}

/// The `columns` table: each column's meaning and unit.
fn describe(layouts: &[Layout]) -> Result<RecordBatch> {
    let columns =
        || layouts.iter().flat_map(|table| table.schema.fields().iter().map(|f| (table.name, f)));
    let metadata =
        |key: &str| -> StringArray { columns().map(|(_, f)| f.metadata().get(key)).collect() };
    let arrays = [
        ("table_name", columns().map(|(table, _)| Some(table)).collect()),
        ("column_name", columns().map(|(_, field)| Some(field.name())).collect()),
        ("unit", metadata("unit")),
        ("description", metadata("comment")),
    ];
    Ok(RecordBatch::try_from_iter(arrays.map(|(name, array)| (name, Arc::new(array) as ArrayRef)))?)
}
