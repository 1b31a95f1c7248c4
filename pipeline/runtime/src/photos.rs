//! Training photo models, for tasks and for commands.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use anyhow::{Context, Result, anyhow};
use soilflow_graph::photos::PhotoModel;
use soilflow_records::{Format, Network, PhotoRecipe, real};
use soilflow_store::{Blobs, write_synced};
use soilflow_vision::{ResNet, Trainer, VisionError};

use crate::Farm;

/// How a photo's upright, small copy is stored.
pub(crate) const PIXELS: Format = Format { signature: "soilflow photo", version: 1 };

/// The weights that some task is using, by their name.
static IN_USE: Mutex<Option<(String, Weak<ResNet>)>> = Mutex::new(None);

/// The pretrained network of a name. Those who ask at one time share one download and one copy.
pub(crate) fn resnet(farm: &Farm, name: &str) -> Result<Arc<ResNet>> {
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

/// The pretrained network that a recipe needs. Unless it names a network, it needs none that is not set.
pub fn pretrained(farm: &Farm, recipe: PhotoRecipe, weights: &str) -> Result<Option<Arc<ResNet>>> {
    let is_needed =
        recipe.network.map_or(!weights.is_empty(), |network| network == Network::Resnet);
    let resnet = is_needed.then(|| resnet(farm, weights)).transpose();
    resnet.context("no pretrained weights, which only the network `cnn` can do without")
}

/// Runs some training, which goes on from the file `checkpoint` if an earlier one was cut short.
pub fn with_trainer<T>(
    recipe: PhotoRecipe,
    resnet: Option<Arc<ResNet>>,
    checkpoint: &Path,
    progress: &(dyn Fn(&str, f32) + Sync),
    work: impl FnOnce(&Trainer) -> Result<T, VisionError>,
) -> Result<T> {
    let resume = crate::config::read_bytes(checkpoint)?;
    // Without a checkpoint, an interrupted run only starts again.
    let save = |state: &[u8]| drop(write_synced(checkpoint, state, true));
    let done = work(&Trainer {
        recipe,
        resnet: resnet.as_deref(),
        progress,
        checkpoint: &save,
        resume: resume.as_deref(),
    })?;
    drop(std::fs::remove_file(checkpoint));
    Ok(done)
}

/// Stores a photo model, and describes it to the graph.
pub fn describe(
    model: &soilflow_vision::PhotoModel,
    input: String,
    blobs: &Blobs,
) -> Result<PhotoModel> {
    let skill = model.skill();
    let network = if model.network() == Network::Cnn {
        "a network trained from nothing"
    } else {
        "a head on ResNet18"
    };
    Ok(PhotoModel {
        blob: blobs.put(model.to_bytes())?,
        input,
        network: format!("{network}, at {} pixels", model.size()),
        classes: model.classes().to_vec(),
        photos: skill.photos,
        accuracy: real(skill.accuracy),
        baseline_accuracy: real(skill.baseline_accuracy),
        validated: skill.validated,
    })
}
