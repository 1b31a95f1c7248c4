//! Doing one task.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use soilflow_geodata::{Access, Cutout};
use soilflow_graph::soil::{Analyte, Scene, Skill, SoilModel};
use soilflow_graph::task::{Area, Measured, Outcome, Predicted, TrainingSet, Work};
use soilflow_map_model::SoilMask;
use soilflow_records::{Band, Digest, Patch, Real, Shared, Target, real};
use soilflow_settings::Settings;
use soilflow_soil_model::{Recipe, Training};
use soilflow_spectra::Features;
use soilflow_store::Blobs;

use super::pool::Job;
use crate::Farm;

/// With less of a field bare than this, what shows is tracks and headlands, and says little of the rest.
const LEAST_BARE_SHARE_OF_FIELD: f64 = 0.2;
/// A sample must lie in bare soil, not beside it.
const LEAST_BARE_SHARE_AT_SAMPLE: f64 = 0.5;

/// What a kind of work is called in progress lines and summaries.
pub(super) fn name(work: &Work) -> &'static str {
    match work {
        Work::Measure(..) => "areas measured",
        Work::Train(_) => "models trained",
        Work::Predict(..) => "scenes estimated",
        Work::FitMap(_) => "maps fitted",
        Work::DrawMap(_) => "maps drawn",
        Work::Sample(_) | Work::Indices(..) => "layers gridded",
        Work::Zone(_) => "fields zoned",
        Work::ZoneMeans(..) => "maps averaged over zones",
        Work::TrainPhotos(_) => "photo models trained",
        Work::Classify(..) => "photos classified",
        Work::MapClasses(_) => "class maps drawn",
    }
}

/// Held-out figures, as the graph keeps them.
pub(super) fn skill(skill: &soilflow_soil_model::Skill) -> Skill {
    let finite = |figure: f64| figure.is_finite().then_some(real(figure));
    let [r2, mae, baseline_mae, coverage] =
        [skill.r2, skill.mae, skill.baseline_mae, skill.coverage].map(finite);
    Skill { samples: skill.rows, r2, mae, baseline_mae, coverage, validated: skill.validated }
}

/// What tells a scene's bare soil: the user's mask, or else the spectral-index rules.
pub(super) struct BareSoil(Option<SoilMask>);

impl BareSoil {
    pub fn keep(&self, bands: &[Band], patch: &mut Patch) -> Result<()> {
        match &self.0 {
            Some(mask) => Ok(mask.keep_bare_soil(bands, patch)?),
            None => Ok(soilflow_spectra::keep_bare_soil(bands, patch)?),
        }
    }
}

/// Stores a model from a spectral library, and describes it to the graph. `analytes` names its targets.
pub fn describe_model(
    model: &soilflow_soil_model::SoilModel,
    input: String,
    analytes: impl Fn(&str) -> Option<Analyte>,
    blobs: &Blobs,
) -> Result<SoilModel> {
    let target = |found: &soilflow_soil_model::Skill| {
        let analyte = analytes(&found.target)
            .ok_or_else(|| anyhow!("the model has an unknown target {}", found.target))?;
        Ok((analyte, skill(found)))
    };
    let targets = model.skill().iter().map(target).collect::<Result<_>>()?;
    Ok(SoilModel {
        blob: blobs.put(model.to_bytes())?,
        input,
        for_bands: None,
        depth: None,
        targets,
        left_out: Vec::new(),
    })
}

pub(super) struct Workshop<'a> {
    pub farm: &'a Farm,
    pub blobs: &'a Blobs,
    pub photos: &'a Blobs,
    pub settings: &'a Settings,
    pub progress: &'a (dyn Fn(String) + Sync),
}

impl Workshop<'_> {
    /// Does one piece of work, or a batch of photos for one model.
    pub fn carry_out(&self, jobs: &[Job]) -> Result<Vec<Outcome>> {
        let (work, _, id) = &jobs[0];
        let (id, photo) =
            (
                *id,
                |job: &Job| if let Work::Classify(_, photo) = job.0 { Some(photo) } else { None },
            );
        let outcome = match work {
            Work::Classify(model, _) => {
                return self.classify(model, &jobs.iter().filter_map(photo).collect::<Vec<_>>());
            }
            Work::Sample(order) => self.sample(order),
            Work::Indices(scene, ground) => self.indices(scene, ground),
            Work::Zone(order) => self.zone(order),
            Work::ZoneMeans(zoned, drawn) => self.zone_means(zoned, drawn),
            Work::TrainPhotos(set) => self.train_photos(set),
            Work::MapClasses(order) => self.map_classes(order, id).map(Outcome::ClassMap),
            Work::Measure(scene, area) => self.measure(scene, area).map(Outcome::Measured),
            Work::Train(set) => self.train(set).map(|model| Outcome::Trained(Shared::new(model))),
            Work::Predict(model, scene, features) => self.predict(model, scene, features),
            Work::FitMap(survey) => {
                self.fit_map(survey).map(|model| Outcome::Fitted(Shared::new(model)))
            }
            Work::DrawMap(order) => {
                self.draw_map(order, id).map(|map| Outcome::Drawn(Shared::new(map)))
            }
        };
        Ok(vec![outcome?])
    }

    pub(super) fn with_access<T>(&self, read: impl FnOnce(&Access) -> T) -> T {
        read(&Access {
            settings: &self.settings.scenes,
            farm: self.farm.root(),
            archive: &self.farm.archive(),
        })
    }

    pub(super) fn bare_soil(&self, scene: &Scene) -> Result<BareSoil> {
        let mask = scene.mask.map(|blob| anyhow::Ok(SoilMask::from_bytes(&self.blobs.get(blob)?)?));
        mask.transpose().map(BareSoil)
    }

    fn measure(&self, scene: &Scene, area: &Area) -> Result<Option<Measured>> {
        let (area, least_share) = match area {
            Area::Field(boundary) => {
                (soilflow_geodata::Area::Field((**boundary).clone()), LEAST_BARE_SHARE_OF_FIELD)
            }
            Area::Around(place) => {
                (soilflow_geodata::Area::Around(*place), LEAST_BARE_SHARE_AT_SAMPLE)
            }
        };
        let recipe = serde_json::from_str(&scene.recipe)?;
        let cutout = self.with_access(|access| soilflow_geodata::read(&recipe, &area, access))?;
        let Some(Cutout { mut patch, inside, stride, share_in_scene }) = cutout else {
            return Ok(None);
        };

        let (clear, clear_reflectance) = mean(&patch);
        self.bare_soil(scene)?.keep(&scene.bands, &mut patch)?;
        let (bare, bare_reflectance) = mean(&patch);
        let is_enough = bare as f64 * share_in_scene >= least_share * inside as f64;
        let features = is_enough.then(|| Features::of(&scene.bands, &patch)).flatten();
        Ok(Some(Measured {
            clear_pixels: clear * stride * stride,
            clear_reflectance,
            bare_pixels: bare * stride * stride,
            bare_reflectance,
            features: features
                .map(|features| self.blobs.put(postcard::to_stdvec(&features)?))
                .transpose()?,
        }))
    }

    fn features(&self, blob: Digest) -> Result<Features> {
        Ok(postcard::from_bytes(&self.blobs.get(blob)?)?)
    }

    fn train(&self, set: &TrainingSet) -> Result<SoilModel> {
        let name = |Analyte { property, unit, method }: &Analyte| {
            format!(
                "{property} ({})",
                method.iter().chain([unit]).cloned().collect::<Vec<_>>().join(", ")
            )
        };
        let analyte =
            |target: &str| set.targets.iter().find(|analyte| name(analyte) == target).cloned();
        let target = |index: usize| Target {
            name: name(&set.targets[index]),
            values: set
                .examples
                .iter()
                .map(|example| example.values[index].map(|value| value.0))
                .collect(),
        };
        let mut training = Training {
            bands: set.bands.to_vec(),
            features: set
                .examples
                .iter()
                .map(|example| self.features(example.features))
                .collect::<Result<_>>()?,
            places: set.examples.iter().map(|example| example.place).collect(),
            groups: Some(set.examples.iter().map(|example| example.group).collect()),
            covariates: Vec::new(),
            targets: (0..set.targets.len()).map(target).collect(),
            unlabelled: Vec::new(),
        };
        let progress = |_: &str, share: f32| {
            (self.progress)(format!("training for {}, {:.0}%", set.sensor, share * 100.0))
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
        let model = describe_model(&model, set.sensor.clone(), analyte, self.blobs)?;
        Ok(SoilModel {
            for_bands: Some(Digest::of(&set.bands)),
            depth: set.depth,
            left_out,
            ..model
        })
    }

    fn predict(
        &self,
        described: &Shared<SoilModel>,
        scene: &Scene,
        features: &[Digest],
    ) -> Result<Outcome> {
        let model = soilflow_soil_model::SoilModel::from_bytes(&self.blobs.get(described.blob)?)?;
        if let Err(cause) = model.covers(&scene.bands) {
            return Ok(Outcome::NotApplied(cause.to_string()));
        }
        let patches: Vec<_> =
            features.iter().map(|blob| self.features(*blob)).collect::<Result<_>>()?;
        let estimates =
            features.iter().copied().zip(model.predict_all(&scene.bands, &patches)?).collect();
        Ok(Outcome::Predicted(Predicted { model: described.clone(), estimates }))
    }
}

/// How many pixels are usable, and their mean spectrum to six decimals.
fn mean(patch: &Patch) -> (usize, Option<Arc<[Real]>>) {
    let (mut runs, mut end) = (Vec::new(), 0);
    for run in patch.usable.chunk_by(|a, b| a == b) {
        end += run.len();
        runs.extend(run[0].then_some(end - run.len()..end));
    }
    let count = runs.iter().map(|run| run.len()).sum();
    let band_mean = |band: &[f32]| {
        // Several sums, so that the additions do not wait for each other.
        let mut sums = [0.0; 8];
        for values in runs.iter().flat_map(|run| band[run.clone()].chunks(8)) {
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += f64::from(*value));
        }
        real((sums.iter().sum::<f64>() / count as f64 * 1e6).round() / 1e6)
    };
    (count, (count > 0).then(|| patch.reflectance.chunks(end).map(band_mean).collect()))
}
