//! What a Delta log says of a table as a whole: its columns and properties.

use std::collections::HashMap;

use anyhow::Result;
use deltalake_core::TableProperty;
use deltalake_core::kernel::engine::arrow_conversion::TryIntoKernel;
use deltalake_core::kernel::{Action, Metadata, MetadataExt, Protocol, StructType, new_metadata};
use deltalake_core::protocol::{DeltaOperation, SaveMode};
use serde_json::json;
use soilflow_tables::{Layout, Observation, Table};
use url::Url;

use crate::entries::LogEntry;

pub(crate) fn columns(layout: &Layout) -> Result<StructType> {
    Ok(layout.schema.as_ref().try_into_kernel()?)
}

/// The columns whose bounds the log has for every file.
///
/// Readers assume bounds for the first 32 columns unless they are told otherwise, and `deltalake`
/// with pyarrow before 27 skips a file that lacks one. A column that may be NULL throughout a file
/// has no bounds there, so it is never named.
fn bounded_columns(layout: &Layout) -> Vec<&'static str> {
    let is_required =
        |name: &str| layout.schema.field_with_name(name).is_ok_and(|field| !field.is_nullable());
    let time = layout.node_and_time.filter(|(node, _)| is_required(node)).map(|(_, time)| time);
    time.into_iter().chain(layout.part).filter(|name| is_required(name)).collect()
}

fn properties(layout: &Layout) -> HashMap<String, String> {
    let bounded = bounded_columns(layout).join(",");
    [
        (TableProperty::LogRetentionDuration, "interval 10 minutes"),
        (TableProperty::DeletedFileRetentionDuration, "interval 1 hour"),
        // This counts only where there is no list, and a list cannot be empty.
        (TableProperty::DataSkippingNumIndexedCols, "0"),
        (TableProperty::DataSkippingStatsColumns, bounded.as_str()),
    ]
    .into_iter()
    .filter(|(_, value)| !value.is_empty())
    .map(|(property, value)| (property.as_ref().to_string(), value.to_string()))
    .collect()
}

/// The first entry of a new table.
pub(crate) fn create(layout: &Layout, location: Url) -> Result<LogEntry> {
    let protocol = serde_json::from_value(json!({"minReaderVersion": 1, "minWriterVersion": 2}))?;
    let metadata = new_metadata(&columns(layout)?, Vec::<String>::new(), properties(layout))?
        .with_name(layout.name.into())?
        .with_description(layout.description.into())?;
    Ok(first_entry(protocol, metadata, location))
}

/// The entry that starts a table, with no files.
pub(crate) fn first_entry(protocol: Protocol, metadata: Metadata, location: Url) -> LogEntry {
    let actions = vec![Action::Protocol(protocol.clone()), Action::Metadata(metadata.clone())];
    let mode = SaveMode::ErrorIfExists;
    let operation = DeltaOperation::Create { mode, location, protocol, metadata };
    LogEntry { actions, operation, epoch: None }
}

/// The entry that gives a stored table the properties that it lacks, and the journal its newer
/// columns, which are NULL in the files that it has. `None` if nothing is lacking.
pub(crate) fn update(layout: &Layout, stored: &Metadata) -> Result<Option<LogEntry>> {
    let mut properties = properties(layout);
    properties.retain(|key, value| stored.configuration().get(key) != Some(value));
    let (known, wanted) = (stored.parse_schema()?, columns(layout)?);
    let new = wanted.fields().filter(|field| known.field(&field.name).is_none());
    let fields = Vec::from_iter(new.filter(|_| layout.name == Observation::NAME).cloned());
    if properties.is_empty() && fields.is_empty() {
        return Ok(None);
    }
    let mut metadata = stored.clone();
    for (key, value) in properties.clone() {
        metadata = metadata.add_config_key(key, value)?;
    }
    let operation = if fields.is_empty() {
        DeltaOperation::SetTableProperties { properties }
    } else {
        metadata = metadata.with_schema(&wanted)?;
        DeltaOperation::AddColumn { fields }
    };
    Ok(Some(LogEntry { actions: vec![Action::Metadata(metadata)], operation, epoch: None }))
}
