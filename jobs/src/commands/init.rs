//! `soilflow init`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use soilflow_records::Kind;
use soilflow_runtime::Farm;

use crate::console;

const STARTING_FILES: [(&str, &str); 3] = [
    ("farm.toml", include_str!("../../templates/farm.toml")),
    ("nodes.csv", "node_id,lon,lat,placement,depth_cm,since,until\n"),
    ("fields.geojson", "{\"type\": \"FeatureCollection\", \"features\": []}\n"),
];

#[derive(clap::Args)]
pub struct Init {
    /// The folder to make. Files that it has already are kept
    dir: PathBuf,
}

impl Init {
    pub fn execute(self) -> Result<()> {
        let dir = self.dir.display();
        ensure!(
            !self.dir.join("farm.toml").exists(),
            "{dir} is a farm already: it has a farm.toml"
        );
        lay_out(&self.dir)?;
        console::say(&format!(
            "Made the farm {dir}. Next:\n  \
             1. List your nodes in nodes.csv, and put your boundaries in fields.geojson.\n  \
             2. Set your alerts in farm.toml.\n  \
             3. Put files in the folders of inbox/, and start `soilflow --farm {dir} run`."
        ));
        Ok(())
    }
}

/// Makes the folders and files of a farm that are missing.
pub fn lay_out(dir: &Path) -> Result<Farm> {
    let lay_out = || {
        fs::create_dir_all(dir)?;
        let farm = Farm::at(dir)?;
        Kind::ALL.iter().try_for_each(|kind| fs::create_dir_all(farm.inbox(*kind)))?;
        for (name, content) in STARTING_FILES.iter().filter(|(name, _)| !dir.join(name).exists()) {
            fs::write(dir.join(name), content)?;
        }
        anyhow::Ok(farm)
    };
    lay_out().with_context(|| format!("cannot make a farm in {}", dir.display()))
}
