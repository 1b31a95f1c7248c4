//! The checks and rules, through the crate's public interface.
#![allow(clippy::unwrap_used)]

mod health;
mod properties;
mod replay;
mod root_zone;
mod state;
mod stations;
mod support;
mod watch;
