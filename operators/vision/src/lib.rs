//! Classifies soil photos and embeds drone imagery. `docs/photo-model.md` has the method.

mod album;
mod array;
mod cnn;
mod confidence;
mod copies;
mod curve;
mod descent;
mod familiar;
mod head;
mod model;
mod picture;
mod report;
mod resnet;
mod space;
mod split;
mod training;

use std::ops::RangeInclusive;

pub use confidence::share;
pub use copies::near_copies;
pub use curve::Point;
pub use model::{Classified, PhotoModel};
pub use report::{PhotoSkill, Report};
pub use resnet::ResNet;
use soilflow_records::{ReadError, Rgb};
pub use training::{Trainer, evaluate, train};

/// The fewest photos that a class can be learnt from.
pub const MIN_PHOTOS_PER_CLASS: usize = 5;
/// The fewest groups that they can be in: one each to train, to tune and to test.
pub const MIN_GROUPS_PER_CLASS: usize = 3;
/// The input sizes that a recipe may ask for. The paper's network halves its input four times.
const SIZES: RangeInclusive<usize> = 16..=256;

/// A photo whose class is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Labelled {
    /// What a report calls it.
    pub name: String,
    /// Its class.
    pub class: String,
    /// Its pixels.
    pub image: Rgb,
    /// Photos with one group stay on one side of every split, as near-copies do.
    pub group: Option<String>,
}

/// Why a network could not be read or trained.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum VisionError {
    /// The file is not the network that it should be.
    #[error("these are not ResNet18 weights in safetensors format: {0}")]
    Weights(String),
    /// The recipe asks for a ResNet and there is none.
    #[error("the resnet network needs pretrained weights and has none; cnn trains without them")]
    NoWeights,
    /// The weights overflow on these photos.
    #[error("the ResNet18 weights give values that are not finite")]
    NotFinite,
    /// The recipe's input size is out of range.
    #[error("the size must be {} to {} pixels, not {size}", SIZES.start(), SIZES.end(), size = .0)]
    Size(usize),
    /// The recipe allows no epoch.
    #[error("epochs must be 1 or more")]
    NoEpochs,
    /// The named photo is malformed.
    #[error("{0} has no pixels, or not as many as its width and height need")]
    Image(String),
    /// There is nothing to tell apart.
    #[error("training needs photos of two classes or more, and there are photos of {0}")]
    FewClasses(usize),
    /// A class is too small.
    #[error("class {class:?} needs {MIN_PHOTOS_PER_CLASS} photos or more, and has {photos}")]
    FewPhotos {
        /// The class.
        class: String,
        /// Its photos.
        photos: usize,
    },
    /// A class cannot be split.
    #[error(
        "class {class:?} needs {MIN_GROUPS_PER_CLASS} separate photos or more, and its {photos} \
         count as {groups}, since near-copies and photos of one sample count as one"
    )]
    FewGroups {
        /// The class.
        class: String,
        /// Its photos.
        photos: usize,
        /// The groups in which it is the commonest class.
        groups: usize,
    },
    /// Too little is left once the test photos' copies are taken out.
    #[error("without the {0} training photos that the test set has too, or nearly, {1}")]
    Overlap(usize, Box<VisionError>),
    /// A test set was given, and is empty.
    #[error("there are no test photos")]
    NoTestPhotos,
    /// A stored model could not be read.
    #[error(transparent)]
    Stored(#[from] ReadError),
}
