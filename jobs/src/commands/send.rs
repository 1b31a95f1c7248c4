//! `soilflow send`.

use std::path::PathBuf;

use anyhow::Result;
use soilflow_engine::Farm;
use soilflow_engine::send::Sender;
use soilflow_records::Kind;

use crate::console;

#[derive(clap::Args)]
pub struct Send {
    /// chirps, vnir, probes, samples, scenes, eca, elevation, soil-maps, drone, yield, photos, weather or irrigation
    kind: Kind,
    /// Files, or folders of them. A recording's, scene's or layer's other files go with it
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

impl Send {
    pub fn execute(self, farm: &Farm) -> Result<()> {
        let sender = Sender::new(farm, self.kind)?;
        let count = sender.send(&self.files)?;
        console::say(&format!("Sent {count} to {}.", sender.destination()));
        Ok(())
    }
}
