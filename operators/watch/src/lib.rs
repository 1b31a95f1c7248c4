//! Quality checks and alert episodes: the fold over one node's readings, in measurement time.

mod episode;
mod flags;
mod watch;

pub use episode::{Episode, Fired};
pub use flags::{Flag, Flags};
pub use watch::{Reading, Site, Value, Verdict, Watch, is_freezing};
