//! Quality checks and alert episodes over a node's readings, in measurement time.

mod context;
mod episode;
mod flags;
mod health;
mod idle;
mod property;
mod reading;
mod root_zone;
mod sensor;
mod shape;
mod silence;
mod soil;
mod watch;

pub use context::Context;
pub use flags::{Flag, Flags};
pub use idle::why_idle;
pub use reading::{Observed, Reading, Site, Value, Verdict, set_name};
pub use sensor::may_be_frozen;
pub use soil::{Soil, texture_class, water_held};
pub use watch::Watch;

use std::time::Duration;

/// How long a node's state remembers anything but open episodes and newest values.
const MEMORY: Duration = Duration::from_hours(7 * 24);
/// How long a value speaks for its depth: a daily reading may come half a day late.
const CURRENT: Duration = Duration::from_hours(36);

fn hours(span: Duration) -> soilflow_records::Real {
    soilflow_records::real(span.as_secs_f64() / 3600.0)
}
