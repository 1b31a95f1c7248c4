//! The lead paper's recipe: XGB-Boruta and a Pearson screen choose the bands, and five tuned
//! learners predict from them.

mod booster;
mod boruta;
mod elm;
mod learners;
mod screen;
mod tuning;

use booster::{Booster, BoosterSettings};
pub(crate) use learners::{FlatLearner, Learner, Method};
pub(crate) use screen::Selection;
