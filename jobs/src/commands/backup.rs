//! `soilflow backup`.

use std::path::PathBuf;

use anyhow::Result;
use soilflow_engine::Farm;

use crate::console::{say, warn};

#[derive(clap::Args)]
pub struct Backup {
    /// A new or empty folder, outside the farm
    #[arg(value_name = "DEST")]
    destination: PathBuf,
}

impl Backup {
    pub fn execute(self, farm: &Farm) -> Result<()> {
        soilflow_engine::backup(farm, &self.destination)?.iter().for_each(|cause| warn(cause));
        let folder = self.destination.display();
        say(&format!("Backed up. To restore it, start `soilflow --farm {folder} run`."));
        if farm.settings().is_ok_and(|settings| settings.storage.is_some()) {
            say("The copy has its tables in data/, so first take [storage] out of its farm.toml.");
        }
        Ok(())
    }
}
