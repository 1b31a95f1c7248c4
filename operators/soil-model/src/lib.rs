//! Soil properties from reflectance spectra.
//!
//! [`train`] fits a [`Recipe`]'s learners to a [`Training`] set, mixes them per target, and
//! repeats all of that without each fold in turn to measure skill and intervals. [`evaluate`]
//! cross-validates `train` itself. `docs/soil-model.md` has the method and its accuracy.

pub mod bootstrap;
mod components;
mod domain;
mod embedding;
mod ensemble;
mod error;
mod evaluate;
mod inputs;
mod interval;
pub mod learners;
mod members;
mod mixing;
mod model;
mod progress;
mod recipe;
mod skill;
mod split;
mod training;

pub use error::{ModelError, TrainError};
pub use evaluate::{Evaluation, Prediction, Score, compare, evaluate};
pub use model::{SoilModel, train};
pub use recipe::Recipe;
pub use skill::Skill;
pub use split::default_folds;
pub use training::Training;

/// The fewest distinct samples of a target that train a model.
pub const MIN_SAMPLES: usize = 20;

/// The fewest independent groups that those samples may fall into. A 90% interval needs nine.
pub const MIN_GROUPS: usize = 10;

/// Seeds every random choice.
const SEED: u64 = 0x5011;
