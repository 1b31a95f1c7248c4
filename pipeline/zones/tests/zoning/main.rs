//! From files to rows: simulated fields, and the real ones that `docs/zones.md` reports.

#![allow(clippy::unwrap_used)]

mod graph;
mod real;
mod simulated;
mod support;
