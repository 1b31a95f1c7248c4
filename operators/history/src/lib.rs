//! From one node's records to its readings, estimates and alerts.
//!
//! Three things depend on a node's past: its orientation, the readings nearest to its lab
//! samples, and its checks and alerts. Each is a fold whose state is stored at the end of each day,
//! so only the days that are open need be at hand.
//!
//! A [`History`] takes a round in two steps, since the checks need the recalibration that all
//! nodes' samples give. Both work only from the first reading that changes.

mod claims;
mod daily;
mod days;
mod estimate;
mod findings;
mod history;
mod orient;
mod probes;
mod recalibrate;
mod rows;
mod sense;
mod series;
mod setup;

use std::collections::BTreeSet;

pub use claims::{Claims, by_day, needed_by, span_of};
pub use daily::{DailyMoisture, DepthMean};
pub use days::{DayState, DayUpdate, OpenDays};
pub use findings::Finding;
pub use history::{History, Revision};
pub use recalibrate::{CalibrationPair, LabValue, Recalibrations, model_rows, recalibrations};
pub use rows::DayRows;
pub use setup::{NodeSettings, PlacedInstallation, Setup, Soils};

/// What has come, or with −1 gone, between two sets.
fn changes<T: Ord + Clone>(old: &BTreeSet<T>, new: &BTreeSet<T>) -> Vec<(T, isize)> {
    let gone = old.difference(new).map(|item| (item.clone(), -1));
    gone.chain(new.difference(old).map(|item| (item.clone(), 1))).collect()
}
