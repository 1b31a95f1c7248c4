//! The `[scenes]` section.

use serde::{Deserialize, Serialize};

/// Where scenes may be read from, and where to look for new ones.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scenes {
    /// Folders and URL prefixes under which assets may lie.
    pub roots: Vec<String>,
}

impl Scenes {
    pub(crate) fn check(&self) -> Result<(), String> {
        Ok(())
    }
}
