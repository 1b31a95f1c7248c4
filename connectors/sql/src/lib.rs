//! Read-only SQL over a farm's tables.
//!
//! Whichever way a query arrives, `statement` admits it, `plan` plans it, and it runs as a `job`
//! on threads of its own, within the limits that `guard` keeps.

mod encoder;
mod engine;
mod guard;
mod job;
mod lookup;
mod minutes;
mod plan;
mod pool;
mod postgres;
mod refusal;
mod scan;
mod shell;
mod statement;
mod tables;
mod walk;
mod wording;

pub use encoder::{Encoder, Format, printable, spreadsheet_text};
pub use engine::{Engine, Limits, Param, Rows};
