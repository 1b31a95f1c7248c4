//! Applying each soil model to the fields in each scene.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use soilflow_engine::{Collection, Graph, Task, Wanted, Workshop};
use soilflow_geodata::Scene;
use soilflow_records::{Digest, Estimate, Shared, record};
use soilflow_soil_model::SoilModel;
use soilflow_tables::{FieldEstimate, Model};

use super::{TrainedModel, load_features, row, with_skill};
use crate::scenes::{BareSoil, FieldInScene, mistaken_for_soil};

record! {
    /// Applies a model to stored features from a scene.
    pub(crate) struct Predict {
        pub model: Shared<TrainedModel>,
        scene: Shared<Scene>,
        pub features: Vec<Digest>,
    }

    pub(crate) struct Predicted {
        pub model: Shared<TrainedModel>,
        /// For each of the features, in their order, an estimate by target.
        pub estimates: Vec<(Digest, Vec<Option<Estimate>>)>,
        /// Why there are none, if the model does not apply to the scene's bands.
        #[serde(default)]
        pub not_applied: Option<String>,
    }
}

impl Task for Predict {
    type Outcome = Predicted;

    const STORED_AS: &'static str = "predicted";
    const DOING: &'static str = "Estimating scenes";
    const DONE: &'static str = "scenes estimated";
    const PRIORITY: u8 = 30;

    fn inputs(&self) -> Digest {
        Digest::of(&(self.model.digest(), &self.scene.bands, &self.features))
    }

    fn run(&self, workshop: &Workshop) -> Result<Predicted> {
        let (model, bands) = (self.model.clone(), &self.scene.bands);
        let loaded = SoilModel::from_bytes(&workshop.blobs.get(model.blob)?)?;
        if let Err(cause) = loaded.covers(bands) {
            return Ok(Predicted {
                model,
                estimates: Vec::new(),
                not_applied: Some(cause.to_string()),
            });
        }
        let patches = self.features.iter().map(|blob| load_features(workshop.blobs, *blob));
        let found = loaded.predict_all(bands, &patches.collect::<Result<Vec<_>>>()?)?;
        let estimates = self.features.iter().copied().zip(found).collect();
        Ok(Predicted { model, estimates, not_applied: None })
    }

    fn blame(&self) -> Option<(String, &'static str)> {
        Some((self.scene.scene_id.clone(), "scene"))
    }
}

/// The estimates. Those of a replaced model stand until its successor's are ready.
pub(crate) fn predict<'s>(
    graph: &Graph<'s>,
    models: Collection<'s, Shared<TrainedModel>>,
    fields: Collection<'s, FieldInScene>,
) -> Collection<'s, FieldEstimate> {
    let scenes = fields.group(|_, fields| [fields.iter().copied().cloned().collect::<Arc<[_]>>()]);
    // A library's model is for no bands in particular, and is tried on all.
    let by_bands = scenes.flat_map(|shown| {
        [Some(Digest::of(&shown.0.bands)), None].map(|bands| (bands, shown.clone()))
    });
    let by_bands = by_bands.join(
        models.clone().key_by(|model| model.for_bands),
        |_, (scene, fields), model| {
            let features = fields.iter().map(|(_, bare)| match bare {
                BareSoil::Found(features) => Some(*features),
                BareSoil::Pending => None,
            });
            let task = features.collect::<Option<BTreeSet<_>>>().map(|features| Predict {
                model: model.clone(),
                scene: scene.clone(),
                features: features.into_iter().collect(),
            });
            let slot = Digest::of(&("predict", model.name(), &scene.scene_id));
            [(Wanted::<Predict>::new(slot, task), (model.clone(), scene.clone(), fields.clone()))]
        },
    );
    let progress = graph.request(by_bands);

    let notes = progress.clone().flat_map(|((model, scene, _), progress)| {
        Some((model, note(&scene, progress.serving()?.as_ref().ok())?))
    });
    let models = models.map(|model| (model, ()));
    graph.table(models.cogroup(notes, |model, _, notes| rows(model, notes)).values());
    let found = progress.flat_map(|((_, scene, fields), progress)| {
        progress.outcome().map_or(Vec::new(), |predicted| estimates(&scene, &fields, predicted))
    });
    graph.table(found.clone());
    found
}

/// Why a model gives a scene no estimates, or no validated ones.
fn note(scene: &Scene, predicted: Option<&Predicted>) -> Option<String> {
    let sensor = &scene.sensor;
    match predicted.and_then(|predicted| predicted.not_applied.as_ref()) {
        Some(cause) => Some(format!("not applied to {sensor}: {cause}")),
        None => mistaken_for_soil(scene).map(|cover| {
            format!(
                "estimates from {sensor} are not validated, since its bands cannot tell {cover} \
                 from soil; `soilflow train mask` teaches it this farm's bare soil"
            )
        }),
    }
}

fn estimates(
    scene: &Scene,
    fields: &[(Arc<str>, BareSoil)],
    predicted: &Predicted,
) -> Vec<FieldEstimate> {
    let Predicted { model, estimates, .. } = predicted;
    let mut rows = Vec::new();
    for (field_id, bare) in fields {
        let BareSoil::Found(features) = bare else { continue };
        let Ok(index) = estimates.binary_search_by_key(features, |(features, _)| *features) else {
            continue;
        };
        rows.extend(model.targets.iter().zip(&estimates[index].1).map(
            |((analyte, skill), estimate)| FieldEstimate {
                field_id: field_id.clone(),
                time: Some(scene.time),
                property: analyte.property.clone(),
                value: estimate.map(|estimate| estimate.value),
                low: estimate.map(|estimate| estimate.low),
                high: estimate.map(|estimate| estimate.high),
                unit: analyte.unit.clone(),
                validated: estimate.is_some_and(|estimate| estimate.validated)
                    && mistaken_for_soil(scene).is_none(),
                model_id: model.id(),
                scene_id: Some(scene.scene_id.clone()),
                mapped_share: None,
                threshold: None,
                area_over_limit_ha: None,
                area_over_limit_low_ha: None,
                area_over_limit_high_ha: None,
                samples: Some(skill.rows as i64),
                method: analyte.method.clone(),
                depth_from_cm: model.depth.map(|depth| depth.top_cm),
                depth_cm: model.depth.map(|depth| depth.bottom_cm),
            },
        ));
    }
    rows
}

fn rows(model: &TrainedModel, notes: &[&String]) -> Vec<Model> {
    let note =
        notes.iter().map(|note| note.to_string()).reduce(|all, note| format!("{all}; {note}"));
    let row = |analyte| row(&model.input, model.depth, analyte, 0);
    let learned = model.targets.iter().map(|(analyte, skill)| Model {
        model_id: Some(model.id()),
        note: note.clone(),
        ..with_skill(row(analyte), skill)
    });
    let left_out =
        model.left_out.iter().map(|(analyte, cause)| row(analyte).waiting(cause.clone()));
    learned.chain(left_out).collect()
}
