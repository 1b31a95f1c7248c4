//! Quality checks, alert episodes and forecasts, in measurement time: for a node's readings, and for fields.

mod context;
mod drydown;
mod episode;
mod field;
mod flags;
mod reading;
mod root_zone;
mod sensor;
mod shape;
mod silence;
mod soil;
mod watch;

pub use context::Context;
pub use drydown::OPEN_ENDED_HOURS;
pub use field::{LabEpisode, ONE_ROUND, chance_of_crossing, lab_episodes, limit_for};
pub use flags::{Flag, Flags};
pub use reading::{Observed, Reading, Site, Value, Verdict, set_name};
pub use sensor::is_freezing;
pub use soil::{Soil, texture_class};
pub use watch::Watch;

use std::time::Duration;

/// How long a node's state remembers anything but open episodes and newest values.
const MEMORY: Duration = Duration::from_hours(7 * 24);
/// How long a value speaks for its depth: a daily reading may come half a day late.
const CURRENT: Duration = Duration::from_hours(36);

fn hours(span: Duration) -> soilflow_records::Real {
    soilflow_records::real(span.as_secs_f64() / 3600.0)
}
