//! Notices about alerts and problems: their words, and their delivery by webhook, mail and Kafka.

mod formats;
mod notice;
mod queue;
mod route;
mod trial;
mod words;

pub use notice::{About, Notice, Status, watched};
pub use queue::{Batch, Queue};
pub use route::{Failure, Messenger, Route};
pub use trial::test;
