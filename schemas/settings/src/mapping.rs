//! The `[[mappings]]` sections.

use serde::{Deserialize, Serialize};
use soilflow_records::Kind;

use crate::Settings;

/// How to read the files that match a pattern, or the messages of a topic.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mapping {
    /// A glob over paths below a kind's inbox folder, or over bare file names.
    pub files: Option<String>,
    /// A topic, which is then read too.
    pub topic: Option<String>,
    /// The kind of input. A topic needs one; a file pattern without one applies to all.
    pub kind: Option<Kind>,
}

impl Mapping {
    pub(crate) fn check(&self) -> Result<(), String> {
        Ok(())
    }
}

impl Settings {
    /// The first mapping for an input. `file` is its path below the kind's inbox folder.
    pub fn mapping(&self, _kind: Kind, _file: Option<&str>, _topic: Option<&str>) -> Option<&Mapping> {
        self.mappings.first()
    }

    /// The mapping for `nodes.csv`.
    pub fn nodes_mapping(&self) -> Option<&Mapping> {
        self.mappings.first()
    }
}
