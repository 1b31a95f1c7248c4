//! `soilflow init`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use chrono_tz::Tz;
use soilflow_engine::Farm;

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
        // What a farm has stored was read as UTC, and must keep its times.
        let zone = if self.dir.join("data").exists() { Tz::UTC } else { machine_zone() };
        lay_out(&self.dir, zone)?;
        console::say(&format!(
            "Made the farm {dir}, with time_zone = \"{zone}\" for times that name no zone.\n\
             Start `soilflow --farm {dir} run`, and set the farm up at the address that it prints.\n\
             Or edit farm.toml, nodes.csv and fields.geojson, and put files in the folders of inbox/."
        ));
        Ok(())
    }
}

/// The zone that `TZ` names, or else the system's.
fn machine_zone() -> Tz {
    let mut set = std::env::var("TZ").ok().into_iter().chain(iana_time_zone::get_timezone());
    set.find_map(|name| name.trim_start_matches(':').parse().ok()).unwrap_or(Tz::UTC)
}

/// Makes the folders and files of a farm that are missing.
pub fn lay_out(dir: &Path, zone: Tz) -> Result<Farm> {
    let lay_out = || {
        fs::create_dir_all(dir)?;
        let farm = super::farm(dir)?;
        for kind in farm.registry().feeds().kinds() {
            fs::create_dir_all(farm.inbox(kind))?;
        }
        for (name, content) in STARTING_FILES.iter().filter(|(name, _)| !dir.join(name).exists()) {
            fs::write(dir.join(name), content.replace("{time_zone}", zone.name()))?;
        }
        anyhow::Ok(farm)
    };
    lay_out().with_context(|| format!("cannot make a farm in {}", dir.display()))
}
