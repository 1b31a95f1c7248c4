//! Maps that leave the dashboard: in a report, as a PNG, or as a GeoTIFF.
//!
//! A [`layer::NamedLayer`] becomes a [`layer::Picture`] of some fields, which each format draws.

pub mod frame;
mod geotiff;
pub mod land;
pub mod layer;
mod png;
pub mod svg;

use anyhow::{Context, Result, ensure};

use crate::FarmTables;
use land::Land;

/// What a map is written as.
#[derive(Clone, Copy)]
pub enum MapFormat {
    /// A picture with a title, legend, scale bar and north arrow.
    Png,
    /// The values themselves, for a GIS.
    Tif,
}

impl FarmTables {
    /// The file of one layer, over one field or all. The name may be left out if there is one layer.
    pub async fn map(
        &self,
        name: Option<String>,
        field_id: Option<&str>,
        format: MapFormat,
    ) -> Result<Vec<u8>> {
        let land = Land::load(self, field_id).await?.found()?;
        let draw = move || {
            let layers = land.layers();
            ensure!(
                !layers.is_empty(),
                "there is no map, zone or rate yet; the table models says what is missing"
            );
            let chosen = layers.iter().find(|layer| match &name {
                Some(name) => layer.name.eq_ignore_ascii_case(name),
                None => layers.len() == 1,
            });
            let layer = chosen.with_context(|| {
                let fault = name.map_or("name a layer with --layer".into(), |name| {
                    format!("there is no layer {name:?}")
                });
                let lines =
                    layers.iter().map(|layer| format!("\n  {:24} {}", layer.name, layer.title));
                format!("{fault}. The layers are:{}", String::from_iter(lines))
            })?;
            let layer = layer.open(&land)?;
            let picture = layer.picture(&land.fields)?;
            match format {
                MapFormat::Png => png::draw(&picture, &land.title()),
                MapFormat::Tif => geotiff::write(&picture, land.field_id.is_some()),
            }
        };
        tokio::task::spawn_blocking(draw).await?
    }
}
