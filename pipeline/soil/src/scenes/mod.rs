//! Satellite and airborne scenes: taking them in, and finding the bare soil in them.

mod bare_soil;
pub(crate) mod feed;
mod measure;
mod ndvi;
mod search;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use soilflow_engine::{
    Answer, Claims, Collection, Epoch, Graph, Request, Section, Stored, Workshop,
};
use soilflow_geodata::{Access, Scene};
use soilflow_records::{Digest, Kind, Shared, winner};
use soilflow_tables::SceneRow;

pub use bare_soil::{Mask, train_mask};
pub(crate) use bare_soil::{SoilFinder, mistaken_for_soil};
pub(crate) use feed::SceneFiles;
pub(crate) use measure::{
    BareSoil, Core, FieldInScene, NEAR_IN_DAYS, SampleInScene, measure_fields, measure_samples,
};
pub use measure::{Measure, Measured};
pub use ndvi::{FieldNdvi, Ndvi};
pub(crate) use search::{SEARCH_KEY, search};

use crate::FarmMask;

/// The journal's claims about scenes, by their id.
pub struct SceneSection;

impl Section for SceneSection {
    const NAME: &'static str = "scenes";
    type Key = String;
    type Value = Shared<Scene>;

    fn kind(_: &String) -> Kind {
        Kind::Scenes
    }
}

/// The scenes that stand.
pub struct Scenes<'s> {
    /// As they were taken in.
    pub standing: Collection<'s, Shared<Scene>>,
    /// Each with the user's mask of bare soil, if that is for its bands.
    pub(crate) masked: Collection<'s, Shared<Scene>>,
}

/// Resolves the claims, and keeps the table `scenes`.
pub fn scenes<'s>(graph: &Graph<'s>) -> Scenes<'s> {
    let standing = graph.standing::<SceneSection>();
    graph.table(standing.clone().map(row));
    let masked = standing.clone().with(&graph.singleton(), |scene, FarmMask(mask): &FarmMask| {
        [match mask.filter(|mask| mask.for_bands == Digest::of(&scene.bands)) {
            Some(mask) => {
                let mut masked = Scene::clone(scene);
                masked.soil_mask = Some(mask.blob);
                Shared::new(masked)
            }
            None => scene.clone(),
        }]
    });
    Scenes { standing, masked }
}

fn row(scene: Shared<Scene>) -> SceneRow {
    let [west, south, east, north] = scene.bounds;
    SceneRow {
        scene_id: scene.scene_id.clone(),
        time: scene.time,
        sensor: scene.sensor.clone(),
        bands: scene.bands.len() as i64,
        wavelengths: scene.bands.iter().map(|band| band.wavelength_nm).collect(),
        pixel_m: scene.pixel_m,
        crs: scene.crs.clone(),
        cloud_cover: scene.cloud_cover,
        west,
        south,
        east,
        north,
    }
}

/// Lets a task read scenes.
pub fn with_access<T>(workshop: &Workshop, read: impl FnOnce(&Access) -> T) -> T {
    let (settings, farm) = (&workshop.settings.scenes, workshop.farm);
    read(&Access { settings, farm: farm.root(), archive: &farm.archive() })
}

/// The scene of an id.
pub fn stored_scene(stored: &Stored, scene_id: &str) -> Result<Shared<Scene>> {
    let claims = stored.claims::<SceneSection>()?;
    let scene = winner(claims.iter().filter(|claim| claim.key == scene_id));
    scene.cloned().with_context(|| format!("the table scenes has no {scene_id:?}"))
}

/// Withdraw the scene of this id.
#[derive(Serialize, Deserialize)]
pub struct RetractScene(pub String);

impl Request for RetractScene {
    const NAME: &'static str = "retract scene";
    type Service = Claims<SceneSection>;

    fn carry_out(self, claims: &mut Self::Service, epoch: &mut Epoch) -> Result<Answer> {
        claims.retract(|scene_id| *scene_id == self.0, epoch)
    }
}
