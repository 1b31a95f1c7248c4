//! Soil properties from permittivity and VNIR voltages.
//!
//! A [`NodeModel`] holds the contrastive cross-component learner (3CL) of the SoilX paper, a
//! moisture curve, and the errors that each showed on held-out blends. Properties are in the order
//! of [`soilflow_records::NODE_PROPERTIES`] and the units of [`soilflow_records::unit_of`].
//!
//! ```
//! use soilflow_node_model::NodeModel;
//! use soilflow_records::MoistureCurve;
//!
//! let moisture = NodeModel::shipped().moisture(Some((13.1, 0.0)), None, MoistureCurve::default());
//! assert!(moisture.is_some_and(|moisture| (moisture.estimate.value.0 - 0.2).abs() < 0.01));
//! ```

mod blend;
mod curve;
mod domain;
mod encoder;
mod evaluation;
mod figures;
mod file;
mod inference;
mod linear;
mod loss;
mod model;
mod moisture;
mod predictor;
mod projection;
mod recalibration;
mod train;

pub use blend::Blend;
pub use evaluation::Evaluation;
pub use model::{NodeModel, Skill};
pub use moisture::Moisture;
pub use recalibration::{Pair, Recalibration};
pub use train::TrainError;
