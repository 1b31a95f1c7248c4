//! Writing one entry of a Delta log.
//!
//! delta-rs's own commit path would list and replay the log each time, and takes every refusal by
//! the store for another writer.

use std::collections::HashMap;

use anyhow::Result;
use deltalake_core::kernel::transaction::CommitData;
use deltalake_core::kernel::{Action, Transaction};
use deltalake_core::protocol::DeltaOperation;
use object_store::path::Path;

use crate::Storage;

/// The Delta transaction id whose version is the journal epoch that a table reflects.
pub(crate) const APP_ID: &str = "soilflow";

/// One commit to a table.
pub(crate) struct LogEntry {
    pub actions: Vec<Action>,
    pub operation: DeltaOperation,
    /// The journal epoch that the table reflects from now on, if that changes.
    pub epoch: Option<i64>,
}

impl LogEntry {
    pub fn location(storage: &Storage, table: &str, version: u64) -> Path {
        storage.folder(&["tables", table, "_delta_log", &format!("{version:020}.json")])
    }

    /// Makes it a version of a table. `false` if another writer has made that version.
    pub async fn write(self, storage: &Storage, table: &str, version: u64) -> Result<bool> {
        // With this, no two writers' entries have the same bytes.
        let id = HashMap::from([("txnId".to_string(), uuid::Uuid::new_v4().to_string().into())]);
        let epoch = self.epoch.map(|epoch| Transaction::new(APP_ID, epoch));
        let entry = CommitData::new(self.actions, self.operation, id, epoch.into_iter().collect());
        let location = LogEntry::location(storage, table, version);
        storage.create(&location, entry.get_bytes()?).await.map_err(crate::unwritten)
    }
}
