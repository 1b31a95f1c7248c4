//! Pixel maps of one analyte, from samples and scenes.
//!
//! [`fit`] holds a contest between kriging, the XGB-Boruta recipe and the soil model's ensemble,
//! and repeats the whole contest without each fold to measure skill and intervals. [`evaluate`]
//! does the same on a library's folds. `docs/map-model.md` has the method and its accuracy.
//!
//! Fitting takes samples one at a time. [`MapModel::predict`] takes a scene's pixels in blocks, with
//! one pixel in each lane of the processor's vectors, and is tested against the former.
//! [`MapModel::figures`] sums up the cells of a field, with intervals from conditional simulation.

mod axes;
mod block;
mod cells;
mod contest;
mod continuum;
mod domain;
mod ensemble;
mod error;
mod evaluate;
mod figures;
mod fit;
mod folds;
mod forecast;
mod interpolator;
mod joint;
mod land;
mod lanes;
mod mask;
mod model;
mod panel;
mod paper;
mod plan;
mod recipe;
mod skill;
mod spectrum;
mod surface;
mod survey;
mod trees;
mod trial;

use soilflow_numeric::mean;

pub use cells::{Cell, Site};
pub use error::FitError;
pub use evaluate::{MapEvaluation, TargetEvaluation, default_folds, evaluate};
pub use figures::{Campaign, Figures};
pub use fit::fit;
pub use land::Land;
pub use mask::SoilMask;
pub use model::{Candidate, MapModel};
pub use plan::sampling_plan;
pub use recipe::MapRecipe;
pub use survey::{Spectra, Survey};

/// The fewest distinct places that make a map.
pub const MIN_SAMPLES: usize = 20;

/// Seeds every random choice.
const SEED: u64 = 0x5011;

fn seeded() -> rand_chacha::ChaCha8Rng {
    rand::SeedableRng::seed_from_u64(SEED)
}

/// The value that this share of the values do not exceed; zero if there are none.
fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    let rank = (share * values.len() as f64).ceil() as usize;
    values.get(rank.saturating_sub(1)).or(values.last()).copied().unwrap_or(0.0)
}
