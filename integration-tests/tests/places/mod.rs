//! Boundaries, surveys and scenes as their programs write them, and what is made of the land.

mod boundaries;
mod cover;
mod surveys;
mod unzoned;

use std::path::{Path, PathBuf};

/// The folder of a case's files.
fn case(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../integration-tests/cases/geo").join(name)
}
