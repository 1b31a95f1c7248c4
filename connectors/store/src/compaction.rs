//! Merging small files, so that their number follows the data and not the commits.

use std::collections::BTreeMap;

use anyhow::Result;
use arrow::array::RecordBatch;

use crate::files::concat;
use crate::writing::{self, MAX_FILE_ROWS};
use crate::{DataFile, DeltaLog};

/// Files are merged with others of their size class, so a row is rewritten only a few times.
const CLASS_ROWS: [usize; 3] = [1_024, 8_192, MAX_FILE_ROWS / 2];
const FILES_PER_MERGE: usize = 8;
/// Past periods get few new files, and would keep seven of each class for good.
const FILES_PER_MERGE_IN_THE_PAST: usize = 3;

impl DeltaLog {
    /// Merges the files that are due, each group through `thin`, which may drop rows.
    ///
    /// `epoch` is for a `thin` that does; see [`DeltaLog::commit`].
    pub(crate) fn compact(
        &mut self,
        epoch: Option<i64>,
        thin: impl Fn(RecordBatch) -> Result<RecordBatch>,
    ) -> Result<()> {
        let groups = due(self.files());
        let mut merged = Vec::new();
        for group in &groups {
            let batches = group.iter().map(|file| file.fetch(&self.storage, &self.layout)?.all());
            let rows = concat(&self.layout, &batches.collect::<Result<Vec<_>>>()?)?;
            merged.extend(writing::write(&self.storage, &self.layout, &thin(rows)?)?);
        }
        if groups.is_empty() { Ok(()) } else { self.commit(&groups.concat(), merged, epoch) }
    }
}

fn due(files: &[DataFile]) -> Vec<Vec<DataFile>> {
    let mut groups: BTreeMap<_, Vec<&DataFile>> = BTreeMap::new();
    for file in files {
        if let Some(class) = CLASS_ROWS.iter().position(|&rows| file.rows < rows) {
            groups.entry((file.lane(), class)).or_default().push(file);
        }
    }
    let newest = groups.keys().filter_map(|(lane, _)| lane.period).max();
    groups.retain(|(lane, _), group| {
        let is_past = lane.period.is_some() && lane.period < newest;
        group.len() >= if is_past { FILES_PER_MERGE_IN_THE_PAST } else { FILES_PER_MERGE }
    });
    groups.into_values().map(|group| group.into_iter().cloned().collect()).collect()
}
