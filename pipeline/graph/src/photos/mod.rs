//! From photos and orthomosaics to classes, class maps and each field's shares.

mod classify;
mod model;

use std::sync::Arc;

use geo::MultiPolygon;
use soilflow_records::{Claim, Digest, LonLat, PhotoRecipe, Real, Shared, Time, record};
use soilflow_settings::Photos;
use soilflow_tables::{FieldEstimate, Map};

pub use classify::share_row;
pub(crate) use classify::{classify, map_classes};
pub use model::OWN_LABELS;
pub(crate) use model::{label, model};

use crate::zones::Layer;

/// A claim about the photo of one name and time. Two cameras may well use one name.
pub type PhotoClaim = Claim<(String, Option<Time>), Shared<Photo>>;

/// A class's share among some validated photos, and its interval, given the model's accuracy.
pub type Share = fn(usize, usize, f64) -> [f64; 3];

record! {
    /// What the graph knows of a photo.
    pub struct Photo {
        /// Its name.
        pub photo_id: String,
        /// When it was taken.
        pub time: Option<Time>,
        /// Where.
        pub place: Option<LonLat>,
        /// The stored file.
        pub original: Digest,
        /// Its stored pixels, upright and small.
        pub thumbnail: Digest,
        /// Whether it has no colour, which is much of what tells soils apart.
        pub is_grey: bool,
        /// What its file lacks.
        pub notes: Vec<String>,
    }

    /// What holds for all photos.
    pub struct PhotoSettings {
        /// The `[photos]` section.
        pub photos: Photos,
        /// The name of the pretrained weights.
        pub resnet: String,
        /// The model that the user trained. Without one, the farm trains its own.
        pub model: Option<Shared<PhotoModel>>,
    }

    /// What the graph knows of a trained photo model.
    pub struct PhotoModel {
        /// Its bytes, in storage.
        pub blob: Digest,
        /// What it learned from.
        pub input: String,
        /// Its network, in words.
        pub network: String,
        /// Its classes, in order.
        pub classes: Vec<String>,
        /// How many held-out photos it was judged on.
        pub photos: usize,
        /// The share of them that it got right.
        pub accuracy: Real,
        /// That of the commonest class.
        pub baseline_accuracy: Real,
        /// Whether it is clearly better than that.
        pub validated: bool,
    }

    /// All that a farm's own photo model is trained on.
    pub struct PhotoSet {
        /// How.
        pub recipe: PhotoRecipe,
        /// The name of the pretrained weights.
        pub resnet: String,
        /// Each photo's pixels, its class, and the sample that gave it.
        pub photos: Vec<(Digest, String, String)>,
    }

    /// What a model says of a photo.
    pub struct Classified {
        /// The model.
        pub model: Shared<PhotoModel>,
        /// The number of the class.
        pub class: usize,
        /// The chance that it is right.
        pub confidence: Real,
        /// Whether the photo is like those that the model learned from.
        pub is_familiar: bool,
    }

    /// All that one field's class map depends on.
    pub struct MosaicOrder {
        /// The model.
        pub model: Shared<PhotoModel>,
        /// The orthomosaic.
        pub layer: Shared<Layer>,
        /// The field.
        pub field_id: Arc<str>,
        /// Its boundary.
        pub boundary: Shared<MultiPolygon>,
        /// The side of a cell.
        pub cell_m: Real,
    }

    /// One field's class map.
    #[derive(Default)]
    pub struct ClassMap {
        /// Its files.
        pub layers: Vec<Map>,
        /// The field's class shares.
        pub shares: Vec<FieldEstimate>,
    }
}

impl PhotoModel {
    /// Its name in the tables.
    pub fn id(&self) -> String {
        format!("photos-{}", self.blob.short())
    }
}
