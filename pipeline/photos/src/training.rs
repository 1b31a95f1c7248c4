//! Training photo models, for tasks and for commands.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use soilflow_engine::{Farm, Task, Workshop};
use soilflow_records::{Digest, Network, PhotoRecipe, Shared, real, record};
use soilflow_store::{Blobs, write_synced};
use soilflow_vision::{Labelled, ResNet, Trainer, VisionError};
use soilflow_zoning::resnet;

use crate::PhotoModel;
use crate::classify::pixels;
use crate::model::OWN_LABELS;

record! {
    /// Trains and judges a farm's own photo model.
    pub struct TrainPhotos {
        /// How.
        pub recipe: PhotoRecipe,
        /// The name of the pretrained weights.
        pub resnet: String,
        /// Each photo's pixels, its class, and the sample that gave it.
        pub photos: Vec<(Digest, String, String)>,
    }
}

impl Task for TrainPhotos {
    type Outcome = Shared<PhotoModel>;
    const STORED_AS: &'static str = "photo_model";
    const DOING: &'static str = "Training on photos";
    const DONE: &'static str = "photo models trained";
    const PRIORITY: u8 = 90;

    fn inputs(&self) -> Digest {
        Digest::of(self)
    }

    fn run(&self, workshop: &Workshop) -> Result<Shared<PhotoModel>> {
        let photo = |(blob, class, sample_id): &(Digest, String, String)| {
            let (image, group) = (pixels(*blob, workshop)?, Some(sample_id.clone()));
            Ok(Labelled { name: blob.to_string(), class: class.clone(), image, group })
        };
        let photos = self.photos.iter().map(photo).collect::<Result<Vec<_>>>()?;
        let progress = |_: &str, share: f32| {
            (workshop.progress)(format!("training on photos, {:.0}%", share * 100.0))
        };
        let (model, _) = with_trainer(
            self.recipe,
            pretrained(workshop.farm, self.recipe, &self.resnet)?,
            &workshop.farm.checkpoint("own photos"),
            &progress,
            |trainer| soilflow_vision::train(&photos, trainer),
        )?;
        Ok(Shared::new(store_model(&model, OWN_LABELS.into(), workshop.blobs)?))
    }

    fn blobs(model: &Shared<PhotoModel>) -> Vec<Digest> {
        vec![model.blob]
    }
}

/// The pretrained network for a recipe. `None` if the recipe asks for `cnn`, or asks for no network
/// and no `weights` are set.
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
    let resume = std::fs::read(checkpoint).ok();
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
pub fn store_model(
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
