//! The task that fits and judges a map's model.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use soilflow_engine::{Task, Workshop};
use soilflow_geodata::{Area, Cutout, Scene};
use soilflow_map_model::{Candidate, Spectra, Survey};
use soilflow_records::{
    Analyte, Censored, DepthRange, Digest, LonLat, Patch, Real, Sample, Shared, Time, record,
};
use soilflow_soil_model::Skill;
use soilflow_spectra::Features;

use super::MAP_RECIPE;
use crate::scenes::{SoilFinder, with_access};

/// Places and their values, in order.
pub(crate) type Points = Vec<(LonLat, Real)>;

record! {
    /// All that a map's model is fitted to.
    pub struct FitMap {
        /// What is mapped.
        pub analyte: Analyte,
        /// The sampled layer.
        pub depth: Option<DepthRange>,
        /// Of the newest sample.
        pub time: Option<Time>,
        /// Each place and value.
        pub points: Points,
        /// The scene.
        pub scene: Option<Shared<Scene>>,
    }
}

/// A map's stored model, and what it was fitted to.
#[derive(Serialize, Deserialize)]
pub struct FittedMap {
    /// Its bytes, in storage.
    pub blob: Digest,
    /// What it maps.
    pub analyte: Analyte,
    /// The sampled layer.
    pub depth: Option<DepthRange>,
    /// Of the newest sample.
    pub time: Option<Time>,
    /// The south-west and north-east corners of the samples.
    pub corners: [LonLat; 2],
    /// The scene whose spectra it uses, if they won.
    pub scene: Option<Shared<Scene>>,
    /// Of the whole procedure, the choice among candidates included.
    pub skill: Skill,
    /// What competed.
    pub candidates: Vec<Candidate>,
}

impl FittedMap {
    /// Its name in the tables.
    pub fn id(&self) -> String {
        format!("map-{}", self.blob.short())
    }
}

/// The spots among some results. A non-detect counts as half its limit, or half the least detected.
pub(crate) fn points(samples: &[&Sample]) -> Points {
    let detected = samples.iter().filter(|sample| sample.censored.is_none());
    let least_detected = detected.filter_map(|sample| sample.value).min();
    let point = |sample: &&Sample| {
        let value = match sample.censored {
            Some(Censored::Below) => sample.value.or(least_detected)? / 2.0,
            _ => sample.value?,
        };
        Some((sample.place.point()?, value))
    };
    let mut points: Vec<_> = samples.iter().filter_map(point).collect();
    points.sort();
    points
}

/// How many distinct places they have.
pub(crate) fn places(points: &Points) -> usize {
    points.chunk_by(|a, b| a.0 == b.0).count()
}

/// The single pixel at each place, where it is bare. A mean of several would be smoother than
/// the pixels that are mapped, and make them all look unfamiliar.
fn pixels_at(workshop: &Workshop, scene: &Scene, places: &[LonLat]) -> Result<Spectra> {
    let finder = SoilFinder::new(scene, workshop.blobs)?;
    let pixel = |place: &LonLat| {
        let cutout = with_access(workshop, |access| {
            soilflow_geodata::read(scene, &Area::Around(*place), access)
        })?;
        let Some(Cutout { patch, .. }) = cutout else { return Ok(None) };
        let middle = patch.usable.len() / 2;
        let reflectance = patch.spectrum(middle).collect();
        let mut patch =
            Patch { height: 1, width: 1, reflectance, usable: vec![patch.usable[middle]] };
        finder.keep_bare(&mut patch)?;
        Ok(Features::of(&scene.bands, &patch))
    };
    Ok(Spectra {
        bands: scene.bands.to_vec(),
        features: places.iter().map(pixel).collect::<Result<_>>()?,
    })
}

impl Task for FitMap {
    type Outcome = Shared<FittedMap>;

    const STORED_AS: &'static str = "fitted";
    const DOING: &'static str = "Fitting maps";
    const DONE: &'static str = "maps fitted";
    const PRIORITY: u8 = 40;

    fn inputs(&self) -> Digest {
        Digest::of(&(MAP_RECIPE, self))
    }

    fn run(&self, workshop: &Workshop) -> Result<Shared<FittedMap>> {
        let (places, values): (Vec<LonLat>, _) =
            self.points.iter().map(|(place, value)| (*place, value.0)).unzip();
        let spectra =
            self.scene.as_ref().map(|scene| pixels_at(workshop, scene, &places)).transpose()?;
        let corner = |pick: fn(_, _) -> _| {
            places
                .iter()
                .copied()
                .reduce(|a, b| LonLat { lon: pick(a.lon, b.lon), lat: pick(a.lat, b.lat) })
        };
        let corners =
            corner(Ord::min).zip(corner(Ord::max)).context("there are no samples")?.into();

        let property = &self.analyte.property;
        let progress = |_: &str, share: f32| {
            (workshop.progress)(format!("fitting the map of {property}, {:.0}%", share * 100.0))
        };
        let survey = Survey { places: Some(places), values, spectra };
        let model = soilflow_map_model::fit(&survey, &progress)?;
        Ok(Shared::new(FittedMap {
            blob: workshop.blobs.put(model.to_bytes())?,
            analyte: self.analyte.clone(),
            depth: self.depth,
            time: self.time,
            corners,
            scene: self.scene.clone().filter(|_| model.uses_spectra()),
            skill: Skill { validated: model.validated(), ..model.skill().clone() },
            candidates: model.candidates().to_vec(),
        }))
    }

    fn blobs(model: &Shared<FittedMap>) -> Vec<Digest> {
        vec![model.blob]
    }
}
