//! The task that trains and judges a farm's own model.

use anyhow::Result;
use soilflow_engine::{Task, Workshop};
use soilflow_records::{Analyte, Band, DepthRange, Digest, LonLat, Real, Shared, Target, record};
use soilflow_soil_model::{Recipe, Training};

use super::{TrainedModel, load_features, store_model};

record! {
    /// All that a model is trained on.
    pub(crate) struct Train {
        /// The sensor.
        pub sensor: String,
        /// Its bands.
        pub bands: Vec<Band>,
        /// The sampled layer.
        pub depth: Option<DepthRange>,
        /// What to predict.
        pub targets: Vec<Analyte>,
        /// The rows.
        pub examples: Vec<Example>,
    }

    /// One sample as one scene shows it.
    pub(crate) struct Example {
        /// Its stored features.
        pub features: Digest,
        /// Rows with one number stay on one side of every split.
        pub group: u32,
        /// If every row has one, neighbours stay on one side too.
        pub place: Option<LonLat>,
        /// By target.
        pub values: Vec<Option<Real>>,
    }
}

impl Task for Train {
    type Outcome = Shared<TrainedModel>;

    const STORED_AS: &'static str = "trained";
    const DOING: &'static str = "Training models";
    const DONE: &'static str = "models trained";
    const PRIORITY: u8 = 20;

    fn inputs(&self) -> Digest {
        Digest::of(self)
    }

    fn run(&self, workshop: &Workshop) -> Result<Shared<TrainedModel>> {
        let name = |Analyte { property, unit, method }: &Analyte| {
            format!(
                "{property} ({})",
                method.iter().chain([unit]).cloned().collect::<Vec<_>>().join(", ")
            )
        };
        let analyte =
            |target: &str| self.targets.iter().find(|analyte| name(analyte) == target).cloned();
        let target = |index: usize| Target {
            name: name(&self.targets[index]),
            values: self
                .examples
                .iter()
                .map(|example| example.values[index].map(|value| value.0))
                .collect(),
        };
        let mut training = Training {
            bands: self.bands.to_vec(),
            features: self
                .examples
                .iter()
                .map(|example| load_features(workshop.blobs, example.features))
                .collect::<Result<_>>()?,
            places: self.examples.iter().map(|example| example.place).collect(),
            groups: Some(self.examples.iter().map(|example| example.group).collect()),
            covariates: Vec::new(),
            targets: (0..self.targets.len()).map(target).collect(),
            unlabelled: Vec::new(),
        };
        let progress = |_: &str, share: f32| {
            (workshop.progress)(format!("training for {}, {:.0}%", self.sensor, share * 100.0))
        };
        let mut left_out = Vec::new();
        // An analyte that cannot be learned must not cost the others their model.
        let model = loop {
            let error = match soilflow_soil_model::train(&training, Recipe::default(), &progress) {
                Ok(model) => break model,
                Err(error) => error,
            };
            let Some(target) = error.target().filter(|_| training.targets.len() > 1) else {
                return Err(error.into());
            };
            training.targets.retain(|other| other.name != target);
            left_out.extend(analyte(target).map(|analyte| (analyte, error.to_string())));
        };
        let model = store_model(&model, self.sensor.clone(), analyte, workshop.blobs)?;
        Ok(Shared::new(TrainedModel {
            for_bands: Some(Digest::of(&self.bands)),
            depth: self.depth,
            left_out,
            ..model
        }))
    }

    fn blobs(model: &Shared<TrainedModel>) -> Vec<Digest> {
        vec![model.blob]
    }
}
