//! From a field's layers and scenes to stored features.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Error, Result, bail, ensure};
use geo::MultiPolygon;
use serde::Serialize;
use serde::de::DeserializeOwned;
use soilflow_geodata::{Access, Scene};
use soilflow_records::{Digest, Format, Grid, Lattice, Real, Shared, ZoneSource, record};
use soilflow_surveys::SurveyLayer;
use soilflow_vision::ResNet;
use soilflow_zones::{self as zones, SceneBands, Survey};

use crate::drone;

const LAYER: Format = Format { signature: "soilflow layer's features", version: 1 };
const SCENE: Format = Format { signature: "soilflow scene's features", version: 1 };

record! {
    /// All that a field's grid depends on.
    pub struct GridSpec {
        /// In WGS 84.
        pub boundary: Shared<MultiPolygon>,
        /// The side of a cell.
        pub cell_m: Real,
    }
}

impl GridSpec {
    pub(crate) fn digest(&self) -> Digest {
        Digest::of(&(self.boundary.digest(), self.cell_m))
    }

    pub(crate) fn grid(&self) -> Result<Grid> {
        soilflow_surveys::grid(&self.boundary, self.cell_m.0).map_err(Error::msg)
    }
}

fn format(source: ZoneSource) -> Format {
    if source == ZoneSource::Scenes { SCENE } else { LAYER }
}

fn write(source: ZoneSource, grid: &Grid, content: &impl Serialize) -> Vec<u8> {
    format(source).write(&(source, Digest::of(grid), content))
}

/// Reads stored features, if they are of this source and of the grid that has this hash.
pub(crate) fn read<T: DeserializeOwned>(
    source: ZoneSource,
    grid: Digest,
    bytes: &[u8],
) -> Result<T> {
    let (own_source, own_grid, content): (ZoneSource, Digest, T) = format(source).read(bytes)?;
    ensure!(own_source == source, "the features of {own_source} were given as those of {source}");
    ensure!(own_grid == grid, "the features of {source} are for another boundary or cell size");
    Ok(content)
}

/// One source's features per cell, from all its layers that may touch the field. `None` if they
/// miss it.
///
/// `resnet` is called only for drone imagery that shows the field, and its error is passed on.
/// `progress` is told the share that is done.
pub fn layer_features(
    ground: &GridSpec,
    layers: &[SurveyLayer],
    archive: &Path,
    textures: &BTreeMap<String, [f64; 3]>,
    resnet: &dyn Fn() -> Result<Arc<ResNet>>,
    progress: &(dyn Fn(f32) + Sync),
) -> Result<Option<Vec<u8>>> {
    let Some(kind) = layers.first().map(|layer| layer.kind) else { return Ok(None) };
    ensure!(layers.iter().all(|layer| layer.kind == kind), "the layers are of several kinds");
    let source =
        ZoneSource::of(kind).with_context(|| format!("{kind} is not a source of zones"))?;
    let (grid, mut layers) = (ground.grid()?, Vec::from_iter(layers));
    layers.sort_by_cached_key(|layer| layer.fingerprint());
    let read = |lattice: Lattice| surveys(&layers, archive, &lattice);
    let all = |surveys: BTreeMap<String, Vec<Survey>>| surveys.into_values().flatten().collect();
    let features = match source {
        ZoneSource::Eca => {
            let mut surveys = read(zones::survey_lattice(&grid))?;
            let [shallow, deep] =
                ["eca_shallow", "eca_deep"].map(|name| surveys.remove(name).unwrap_or_default());
            zones::conductivity(&grid, shallow, deep)
        }
        ZoneSource::Elevation => zones::terrain(&grid, all(read(zones::terrain_lattice(&grid))?)),
        ZoneSource::Yield => zones::relative_yield(&grid, all(read(zones::survey_lattice(&grid))?)),
        ZoneSource::SoilMaps => {
            let around = zones::survey_lattice(&grid);
            let maps = layers.iter().map(|layer| layer.soil_units(archive, &around, textures));
            zones::texture(&grid, &maps.collect::<Result<Vec<_>, _>>()?)
        }
        ZoneSource::Drone => drone::features(&grid, &layers, archive, resnet, progress)?,
        ZoneSource::Scenes => bail!("a scene is not a survey layer"),
    };
    progress(1.0);
    // A soil map without textures has no columns, but a note that says so.
    let has_note = source == ZoneSource::SoilMaps && !features.notes.is_empty();
    Ok((has_note || !features.columns.is_empty()).then(|| write(source, &grid, &features)))
}

/// The layers' surveys of each quantity.
pub(crate) fn surveys(
    layers: &[&SurveyLayer],
    archive: &Path,
    around: &Lattice,
) -> Result<BTreeMap<String, Vec<Survey>>> {
    let mut surveys = BTreeMap::<_, Vec<_>>::new();
    for layer in layers {
        for (name, surface) in layer.surfaces(archive, around)? {
            surveys.entry(name).or_default().push(Survey { surface, pixel_m: layer.pixel_m() });
        }
    }
    Ok(surveys)
}

/// What a scene's indices follow from. `None` if it shows too little of the field clear, or has no
/// band for any index.
pub fn scene_indices(ground: &GridSpec, scene: &Scene, access: &Access) -> Result<Option<Vec<u8>>> {
    let Some(colours) = zones::index_bands(&scene.bands) else { return Ok(None) };
    let (grid, bands) = (ground.grid()?, Vec::from_iter(colours.into_iter().flatten()));
    let Some(planes) = soilflow_geodata::read_onto(scene, &bands, &grid.lattice, access)? else {
        return Ok(None);
    };
    let mut planes = planes.iter().map(|plane| zones::gather(&grid, plane));
    let colours = colours.map(|band| band.and_then(|_| planes.next()));
    Ok(SceneBands::new(colours, scene.pixel_m.0)
        .map(|bands| write(ZoneSource::Scenes, &grid, &bands)))
}
