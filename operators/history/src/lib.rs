//! From one node's records to its readings, estimates and alerts.
//!
//! Three things depend on a node's past: its orientation, the readings nearest to its lab
//! samples, and its checks and alerts. Each is a fold whose state is stored at the end of each day,
//! so only the days that are open need be at hand.
//!
//! An [`Estimator`] does the first two, and a [`Watcher`] the third, since it needs the
//! recalibration that all nodes' samples give. Both work only from the first reading that changes.

mod days;
mod estimate;
mod estimator;
mod fold;
mod orient;
mod recalibrate;
mod rows;
mod sense;
mod series;
mod setup;
mod watcher;

pub use days::{
    Claims, DayEnd, DayState, Mark, NodeClaim, NodeKey, Sensor, Visit, by_day, needed_by, span_of,
};
pub use estimator::{Estimates, Estimator};
pub use recalibrate::{LabValue, Recalibrations, Witness, model_rows, recalibrations};
pub use rows::DayRows;
pub use setup::{NodeSettings, Setup, Soils, Stay};
pub use watcher::{Finding, Revision, Watcher};
