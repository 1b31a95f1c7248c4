//! Quality checks and alert episodes, in measurement time: for a node's readings, and for fields.

mod episode;
mod field;
mod flags;
mod watch;

pub use episode::{Episode, Fired};
pub use field::{LabEpisode, ONE_ROUND, chance_of_crossing, lab_episodes, limit_for};
pub use flags::{Flag, Flags};
pub use watch::{Reading, Site, Value, Verdict, Watch, is_freezing};
