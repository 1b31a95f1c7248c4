//! Cuts patches from orthomosaics and embeds them.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use anyhow::{Context, Result, anyhow};
use soilflow_engine::Farm;
use soilflow_records::{Grid, LonLat};
use soilflow_surveys::SurveyLayer;
use soilflow_vision::ResNet;
use soilflow_zones::{Features, PatchSample, drone, patch_cells};

/// The side of a patch: in pixels, and in cells.
const PIXELS: usize = 224;
const CONTEXT: f64 = 1.5;
/// About a minute's work on two cores.
const MOST_PATCHES: usize = 1500;
/// Patches that are held at once.
const BATCH: usize = 32;

/// The weights that some task is using, by their name.
static IN_USE: Mutex<Option<(String, Weak<ResNet>)>> = Mutex::new(None);

/// The pretrained network of a name. Those who ask at one time share one download and one copy.
pub fn resnet(farm: &Farm, name: &str) -> Result<Arc<ResNet>> {
    let mut in_use = IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(resnet) =
        in_use.as_ref().filter(|(own, _)| own == name).and_then(|(_, weak)| weak.upgrade())
    {
        return Ok(resnet);
    }
    let bytes =
        soilflow_images::resnet_weights(name, farm.root()).map_err(|cause| anyhow!(cause))?;
    let resnet =
        Arc::new(ResNet::from_safetensors(&bytes).with_context(|| format!("cannot use {name}"))?);
    *in_use = Some((name.into(), Arc::downgrade(&resnet)));
    Ok(resnet)
}

pub(crate) fn features(
    grid: &Grid,
    layers: &[&SurveyLayer],
    archive: &Path,
    resnet: &dyn Fn() -> Result<Arc<ResNet>>,
    progress: &(dyn Fn(f32) + Sync),
) -> Result<Features> {
    let places = soilflow_surveys::lon_lat(&grid.lattice, &grid.inside)?;
    // A cell stands here once for each mosaic over it, so that they share the budget.
    let under = |layer: &&SurveyLayer| -> Vec<u32> {
        let [west, south, east, north] = layer.bounds;
        let is_under =
            |LonLat { lon, lat }| (west..=east).contains(&lon) && (south..=north).contains(&lat);
        grid.inside.iter().zip(&places).filter(|(_, p)| is_under(**p)).map(|(c, _)| *c).collect()
    };
    let under: Vec<Vec<u32>> = layers.iter().map(under).collect();
    let (stride, mut picked) = patch_cells(grid, &under.concat(), MOST_PATCHES);
    let total = picked.len() as f32;
    picked.sort_unstable();

    let (mut network, mut samples, mut done) = (None, Vec::new(), 0);
    for (layer, mut cells) in layers.iter().zip(under) {
        cells.retain(|cell| picked.binary_search(cell).is_ok());
        if cells.is_empty() {
            continue;
        }
        let mut mosaic = layer.patches(archive, &grid.lattice)?;
        for batch in cells.chunks(BATCH) {
            let (mut shown, mut patches) = (Vec::new(), Vec::new());
            for &cell in batch {
                let (centre, side_m) =
                    (grid.lattice.centre(cell as usize), CONTEXT * grid.lattice.cell_m);
                if let Some(patch) = mosaic.read(centre, side_m, PIXELS)? {
                    shown.push((cell, mean_reflectance(&patch)));
                    patches.push(patch);
                }
            }
            if !patches.is_empty() {
                let loaded = network.take().map_or_else(resnet, Ok)?;
                let embeddings = network.insert(loaded).embed_bands(&patches, PIXELS);
                samples.extend(shown.into_iter().zip(embeddings).map(
                    |((cell, reflectance), embedding)| PatchSample { cell, embedding, reflectance },
                ));
            }
            done += batch.len();
            progress(done as f32 / total);
        }
    }
    Ok(drone(grid, stride, &samples))
}

fn mean_reflectance(patch: &[f32]) -> [f32; 4] {
    std::array::from_fn(|band| {
        let plane = patch[band * PIXELS * PIXELS..][..PIXELS * PIXELS].iter();
        let known = plane.filter(|value| value.is_finite()).map(|&value| f64::from(value));
        (known.clone().sum::<f64>() / known.count() as f64) as f32
    })
}
