//! Simulated nodes and land, for the demo and for test feeds. Nothing here is evidence of accuracy.

pub mod land;
mod node;
mod outlet;
pub mod season;
pub mod surveys;

use soilflow_records::Time;

pub use node::{Node, drying};
pub use outlet::Outlet;

/// A time without its fraction of a second.
pub fn whole_second(time: Time) -> Time {
    Time(time.0 - time.0.rem_euclid(1_000_000))
}
