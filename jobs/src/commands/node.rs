//! `soilflow train node` and `soilflow evaluate node`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use soilflow_engine::Farm;
use soilflow_formats::LabelledBlend;
use soilflow_node_model::{Blend, NodeModel};
use soilflow_nodes::UseNodeModel;
use soilflow_store::Blobs;

use crate::console;

#[derive(clap::Args)]
pub struct Train {
    /// Lab blends: M, N, P, K, C and Al, with a permittivity and the seven voltages
    table: PathBuf,
    /// Other blends, to size the intervals and decide `validated` [default: cross-validate]
    #[arg(long, value_name = "TABLE")]
    test: Option<PathBuf>,
    /// Also write the model to this file
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Evaluate {
    /// Lab blends that the model was not trained on
    table: PathBuf,
}

fn blends(farm: &Farm, path: &Path) -> Result<Vec<Blend>> {
    let bytes = super::read(path)?;
    let rows =
        super::decode(farm, path, None, |context| soilflow_formats::blends(&bytes, context))?;
    Ok(rows
        .into_iter()
        .map(|LabelledBlend { labels, permittivity, volts }| Blend { labels, permittivity, volts })
        .collect())
}

impl Train {
    pub fn execute(self, farm: &Farm) -> Result<()> {
        let training = blends(farm, &self.table)?;
        let held_out = self.test.map(|path| blends(farm, &path)).transpose()?;
        console::warn(&format!(
            "Training on {} blends. This takes up to a minute or two.",
            training.len()
        ));
        let model = NodeModel::train(&training, held_out.as_deref())?;
        console::say("property  method        held-out R²  validated");
        for skill in model.skill() {
            let validated = if skill.validated { "yes" } else { "no" };
            console::say(&format!(
                "{:<9} {:<13} {:>11.2}  {validated}",
                skill.property, skill.method, skill.r2
            ));
        }
        if let Some(path) = self.out {
            super::write(&path, model.to_bytes())?;
        }
        let blob = Blobs::new(&farm.storage()?).put(model.to_bytes())?;
        super::submit(farm, &UseNodeModel(Some(blob)))
    }
}

impl Evaluate {
    pub fn execute(self, farm: &Farm) -> Result<()> {
        let rows = blends(farm, &self.table)?;
        console::say(&soilflow_nodes::node_model(farm)?.evaluate(&rows).to_string());
        Ok(())
    }
}
