//! The models that estimate a field's soil from a scene.

mod plan;
pub(crate) mod predict;
pub(crate) mod train;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use soilflow_records::{Analyte, DepthRange, Digest, real};
use soilflow_soil_model::{Skill, SoilModel};
use soilflow_spectra::Features;
use soilflow_store::Blobs;
use soilflow_tables::Model;

pub(crate) use plan::train;
pub(crate) use predict::predict;

/// A stored soil model, and what it was trained for.
#[derive(Clone, Serialize, Deserialize)]
pub struct TrainedModel {
    /// Its bytes, in storage.
    pub blob: Digest,
    /// The sensor or library that it learned from.
    pub input: String,
    /// The bands of the scenes that it is for. `None` for a library's, which is tried on all.
    pub for_bands: Option<Digest>,
    /// The layer that its samples came from.
    pub depth: Option<DepthRange>,
    /// Its outputs, in order.
    pub targets: Vec<(Analyte, Skill)>,
    /// The analytes that it could not learn, and why.
    pub left_out: Vec<(Analyte, String)>,
}

impl TrainedModel {
    /// Its name in the tables.
    pub fn id(&self) -> String {
        format!("soil-{}", self.blob.short())
    }

    /// What it stands in the place of: a later model of the same name replaces it.
    fn name(&self) -> Digest {
        Digest::of(&(self.for_bands, self.for_bands.is_none().then_some(&self.input), self.depth))
    }
}

/// Stores a model that learned from `input`. `analytes` names its targets.
pub fn store_model(
    model: &SoilModel,
    input: String,
    analytes: impl Fn(&str) -> Option<Analyte>,
    blobs: &Blobs,
) -> Result<TrainedModel> {
    let target = |skill: &Skill| {
        let unknown = || format!("the model has an unknown target {}", skill.target);
        Ok((analytes(&skill.target).with_context(unknown)?, skill.clone()))
    };
    let targets = model.skill().iter().map(target).collect::<Result<_>>()?;
    let blob = blobs.put(model.to_bytes())?;
    Ok(TrainedModel { blob, input, for_bands: None, depth: None, targets, left_out: Vec::new() })
}

fn load_features(blobs: &Blobs, blob: Digest) -> Result<Features> {
    Ok(postcard::from_bytes(&blobs.get(blob)?)?)
}

/// A model's row for one analyte, with no figures.
pub(crate) fn row(
    input: &str,
    depth: Option<DepthRange>,
    analyte: &Analyte,
    samples: usize,
) -> Model {
    Model {
        method: analyte.method.clone(),
        unit: Some(analyte.unit.clone()),
        depth_from_cm: depth.map(|depth| depth.top_cm),
        depth_cm: depth.map(|depth| depth.bottom_cm),
        ..Model::new("soil", input, &analyte.property, samples)
    }
}

/// A row of `models` with held-out figures. One that is not finite is NULL.
pub(crate) fn with_skill(row: Model, skill: &Skill) -> Model {
    let finite = |figure: f64| figure.is_finite().then_some(real(figure));
    let [r2, mae, baseline_mae, coverage] =
        [skill.r2, skill.mae, skill.baseline_mae, skill.coverage].map(finite);
    let (samples, validated) = (skill.rows as i64, skill.validated);
    Model { samples, r2, mae, baseline_mae, coverage, validated, ..row }
}
