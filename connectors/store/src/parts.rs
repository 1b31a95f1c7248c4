//! A table that is written in whole parts, such as the cells of one field.

use std::collections::BTreeSet;

use anyhow::Result;
use arrow::array::RecordBatch;
use soilflow_tables::Layout;

use crate::{DeltaLog, Storage, writing};

/// The writer of a table whose [`Layout::part`] names rows that never change.
pub struct Parts(DeltaLog);

impl Parts {
    /// Opens a table, and creates it if need be.
    pub fn open(storage: &Storage, layout: &Layout) -> Result<Parts> {
        DeltaLog::open_derived(storage, layout).map(Parts)
    }

    /// Makes these parts the table's, in one commit, and says how many rows that added.
    ///
    /// `rows` is asked only for the parts that are not stored yet.
    pub fn keep<T: ToString>(
        &mut self,
        wanted: impl IntoIterator<Item = T>,
        epoch: i64,
        rows: impl Fn(&T) -> Result<RecordBatch>,
    ) -> Result<usize> {
        let stored: BTreeSet<_> = self.0.files().iter().map(|file| file.section.clone()).collect();
        let (mut names, mut new) = (BTreeSet::new(), Vec::new());
        for part in wanted {
            let name = Some(part.to_string());
            if !stored.contains(&name) {
                new.extend(writing::write(&self.0.storage, &self.0.layout, &rows(&part)?)?);
            }
            names.insert(name);
        }
        let gone = self.0.files().iter().filter(|file| !names.contains(&file.section));
        let gone: Vec<_> = gone.cloned().collect();
        let added = new.iter().map(|file| file.rows).sum();
        if !gone.is_empty() || !new.is_empty() {
            self.0.commit(&gone, new, Some(epoch))?;
        }
        Ok(added)
    }
}
