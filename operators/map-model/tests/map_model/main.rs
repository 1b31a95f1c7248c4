//! The map model on real data, and on simulated farms whose truth is known.

mod farm;
mod fields;
mod folds;
mod kriged;
mod mask;
mod plan;
mod real;
mod scene;
