//! `soilflow confirm`.

use anyhow::{Context, Result};
use soilflow_engine::{Command, Farm, FarmFile};

#[derive(clap::Args)]
pub struct Confirm {
    /// farm.toml, nodes.csv or fields
    file: String,
}

impl Confirm {
    pub fn execute(self, farm: &Farm) -> Result<()> {
        let file = FarmFile::named(&self.file).context("name farm.toml, nodes.csv or fields")?;
        super::order(farm, Command::Confirm(file))
    }
}
