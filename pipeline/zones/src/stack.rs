//! All of a field's features.

use std::path::Path;

use anyhow::{Result, ensure};
use geo::MultiPolygon;
use soilflow_records::{Digest, Grid, ZoneRecipe, ZoneSource};
use soilflow_zones::{Composite, Sources, divide, scatter};

use crate::features::read;
use crate::{GridSpec, Zoning};

/// The features of one field's cells, from every source that it has.
pub struct Stack {
    pub(crate) boundary: MultiPolygon,
    pub(crate) grid: Grid,
    pub(crate) sources: Sources,
}

impl Stack {
    /// `blobs` yields each source's bytes one at a time; [`ZoneSource::Scenes`] once per scene.
    pub fn new(
        ground: &GridSpec,
        blobs: impl Iterator<Item = Result<(ZoneSource, Vec<u8>)>>,
    ) -> Result<Stack> {
        let (grid, mut sources, mut scenes) =
            (ground.grid()?, Sources::new(), Composite::default());
        let digest = Digest::of(&grid);
        for blob in blobs {
            let (source, bytes) = blob?;
            if source == ZoneSource::Scenes {
                scenes.add(read(source, digest, &bytes)?, Digest::of_bytes(&bytes));
            } else {
                let earlier = sources.insert(source, read(source, digest, &bytes)?);
                ensure!(earlier.is_none(), "the features of {source} were given twice");
            }
        }
        let scenes = Some(scenes.features()).filter(|features| !features.columns.is_empty());
        sources.extend(scenes.map(|features| (ZoneSource::Scenes, features)));
        Ok(Stack { boundary: (*ground.boundary).clone(), grid, sources })
    }

    /// Divides the field.
    pub fn zone(&self, field_id: &str, recipe: &ZoneRecipe) -> Result<Zoning> {
        Zoning::new(field_id, self, divide(&self.grid, &self.sources, recipe)?)
    }

    /// Writes every feature as a named band of one GeoTIFF.
    pub fn write_features(&self, path: &Path) -> Result<()> {
        let columns = self.sources.values().flat_map(|source| &source.columns);
        let planes: Vec<_> =
            columns.map(|it| (&it.name, scatter(&self.grid, &it.values, f32::NAN))).collect();
        ensure!(!planes.is_empty(), "no layer has a usable value inside the field");
        let bands: Vec<_> = planes.iter().map(|(name, it)| (name.to_string(), &it[..])).collect();
        Ok(soilflow_surveys::write_bands(path, &self.grid.lattice, &bands)?)
    }
}
