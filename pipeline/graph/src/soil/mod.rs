//! From lab samples and scenes to models, field estimates and maps.
//!
//! Pixels never enter the dataflow. The graph says which tasks it wants done, and their
//! outcomes come back as input.

mod map_draw;
mod map_fit;
mod measure;
mod predict;
mod samples;
mod train;

use std::collections::BTreeSet;
use std::sync::Arc;

use geo::Rect;
use soilflow_records::{Band, Claim, DepthRange, Digest, Real, Sample, Shared, Time, record};
use soilflow_settings::FieldRule;
use soilflow_tables::{Model, Row, SceneRow};

pub use map_draw::{
    Drawn, LEAST_MAPPED_SHARE, MapField, MapOrder, MappedField, PROBABILITY, PastLimit,
};
pub(crate) use map_draw::{draw_maps, field_means};
pub(crate) use map_fit::fit_maps;
pub use map_fit::{Candidate, MapModel, Survey};
pub use measure::TOPSOIL_FROM_CM;
pub(crate) use measure::{is_topsoil, measure_fields, measure_samples};
pub(crate) use predict::predict;
pub(crate) use samples::{Located, locate, measured, newest_round, sample_row};
pub(crate) use train::train;

use crate::Collection;
use crate::combine::cross;

/// A claim about one lab result.
pub type SampleClaim = Claim<SampleKey, Sample>;
/// A claim about the scene of one id.
pub type SceneClaim = Claim<String, Shared<Scene>>;

record! {
    /// What holds for all fields and scenes.
    pub struct SoilSettings {
        /// The rules on fields.
        pub rules: Arc<[FieldRule]>,
        /// The properties to map.
        pub mapped: Arc<BTreeSet<String>>,
        /// The side of a cell in a map that uses no scene, if the user has set it.
        pub cell_m: Option<Real>,
        /// The user's own mask of bare soil.
        pub mask: Option<Mask>,
    }

    /// A trained mask of bare soil.
    #[derive(Copy)]
    pub struct Mask {
        /// Its bytes, in storage.
        pub blob: Digest,
        /// The bands of the scenes that it is for.
        pub for_bands: Digest,
    }

    /// What tells one lab result from another.
    pub struct SampleKey {
        /// The sample's name.
        pub sample_id: String,
        time: Option<Time>,
        depth: Option<DepthRange>,
        /// The analyte.
        pub property: String,
    }

    /// What the graph knows of a scene.
    pub struct Scene {
        /// Its name.
        pub scene_id: String,
        /// When it was taken.
        pub time: Time,
        /// The instrument.
        pub sensor: String,
        /// Its usable bands, by rising wavelength.
        pub bands: Arc<[Band]>,
        /// West, south, east and north, in degrees.
        pub bounds: [Real; 4],
        /// The side of a pixel.
        pub pixel_m: Real,
        /// Its coordinate reference system.
        pub crs: String,
        /// In percent.
        pub cloud_cover: Option<Real>,
        /// How to read its pixels. Only the connector understands this.
        pub recipe: String,
        /// The stored mask that finds its bare soil, in place of the spectral-index rules.
        pub mask: Option<Digest>,
    }

    /// A quantity that a lab reports. Values that differ in any of these are never pooled.
    pub struct Analyte {
        /// The property.
        pub property: String,
        /// Its unit.
        pub unit: String,
        /// The lab's method.
        pub method: Option<String>,
    }

    /// What the graph knows of a trained soil model.
    pub struct SoilModel {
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

    /// How a model did on held-out samples. A figure that is not finite is `None`.
    pub struct Skill {
        /// How many there were.
        pub samples: usize,
        /// R².
        pub r2: Option<Real>,
        /// The mean absolute error.
        pub mae: Option<Real>,
        /// That of the training mean.
        pub baseline_mae: Option<Real>,
        /// The share inside their 90% interval.
        pub coverage: Option<Real>,
        /// Whether R² is clearly above zero.
        pub validated: bool,
    }
}

impl SampleKey {
    /// The key of a result.
    pub fn of(sample: &Sample) -> SampleKey {
        let Sample { sample_id, time, depth, property, .. } = sample.clone();
        SampleKey { sample_id, time, depth, property }
    }
}

impl Scene {
    fn rectangle(&self) -> Rect {
        crate::fields::rectangle(self.bounds)
    }
}

impl SoilModel {
    /// Its name in the tables.
    pub fn id(&self) -> String {
        format!("soil-{}", self.blob.short())
    }

    /// What it stands in the place of: a later model of the same name replaces it.
    fn name(&self) -> Digest {
        Digest::of(&(self.for_bands, self.for_bands.is_none().then_some(&self.input), self.depth))
    }
}

impl Skill {
    /// A row of `models` with these figures.
    fn fill(&self, row: Model) -> Model {
        let Skill { samples, r2, mae, baseline_mae, coverage, validated } = *self;
        Model { samples: samples as i64, r2, mae, baseline_mae, coverage, validated, ..row }
    }
}

/// The scenes, each with the user's mask if that is for its bands.
pub(crate) fn masked<'s>(
    scenes: Collection<'s, Shared<Scene>>,
    settings: Collection<'s, SoilSettings>,
) -> Collection<'s, Shared<Scene>> {
    cross(scenes, settings.map(|settings| settings.mask), |scene, mask| {
        [match mask.filter(|mask| mask.for_bands == Digest::of(&scene.bands)) {
            Some(mask) => Shared::new(Scene { mask: Some(mask.blob), ..(**scene).clone() }),
            None => scene.clone(),
        }]
    })
}

pub(crate) fn scene_row(scene: Shared<Scene>) -> Row {
    let [west, south, east, north] = scene.bounds;
    Row::SceneRow(SceneRow {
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
    })
}
