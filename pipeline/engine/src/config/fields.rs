//! Reading the fields file of a live run in a process of its own.
//!
//! That takes GDAL, whose libraries would otherwise stay in the run's memory for good, and which a
//! damaged file can crash.

use std::os::unix::process::CommandExt;

use anyhow::{Result, anyhow};

use crate::{Farm, FieldsFile};

/// The program's command that prints [`describe_fields`].
pub const READ_FIELDS: &str = "read-fields";

/// A farm's fields file as JSON, or why it cannot be read.
pub fn describe_fields(farm: &Farm) -> Result<Vec<u8>> {
    Ok(serde_json::to_vec(&read_here(farm).map_err(|error| format!("{error:#}")))?)
}

pub(super) fn read_here(farm: &Farm) -> Result<FieldsFile> {
    (farm.registry().places.fields)(farm.root())
}

impl Farm {
    /// The fields file as it is now, read by another process.
    pub fn read_fields(&self) -> Result<FieldsFile> {
        // In a group of its own, so that Ctrl-C is not taken for a crash.
        let output =
            self.program().and_then(|mut it| it.arg(READ_FIELDS).process_group(0).output());
        // An upgrade may have taken the program's file away.
        let Ok(output) = output else { return read_here(self) };
        let read = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| {
            Err(format!(
                "reading it failed ({}). It may be damaged: save or export it again",
                output.status
            ))
        });
        read.map_err(|cause: String| anyhow!(cause))
    }
}
