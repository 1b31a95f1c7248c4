//! `soilflow train mask`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use soilflow_engine::Farm;
use soilflow_soil::UseMask;

use crate::console;

#[derive(clap::Args)]
pub struct Train {
    /// GeoJSON, a Shapefile, GeoPackage or KML. The class `bare` is bare soil, and every other is not
    polygons: PathBuf,
    /// The stored scene that the polygons describe
    #[arg(long, value_name = "SCENE_ID")]
    scene: String,
    /// The attribute that holds each polygon's class
    #[arg(long, value_name = "NAME", default_value = "class")]
    class: String,
}

impl Train {
    pub fn execute(self, farm: &Farm) -> Result<()> {
        let trained = soilflow_soil::train_mask(farm, &self.polygons, &self.class, &self.scene);
        let (mask, accuracy) = trained.with_context(|| self.polygons.display().to_string())?;
        console::say(&format!(
            "It is right about {:.1}% of the pixels of polygons that it has not seen.",
            accuracy * 100.0
        ));
        super::submit(farm, &UseMask(Some(mask)))
    }
}
