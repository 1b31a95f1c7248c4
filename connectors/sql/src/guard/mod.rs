//! Keeping a query within its time and memory.
//!
//! DataFusion counts only what its sorts, joins and aggregates hold, and can be stopped only where
//! it yields. The rest is covered here.

mod budget;
mod checkpoint;
mod functions;
mod logical;
mod width;
mod windows;

pub(crate) use budget::{Budget, Governor, SharedMemory};
pub(crate) use checkpoint::add_checkpoints;
pub(crate) use functions::bound_functions;
pub(crate) use logical::{check_joins, refuse_unbounded, refuse_wide_constants};
pub(crate) use windows::check_windows;

/// The rows in a batch, and so how often a constant or a joined row is copied at once.
pub(crate) const BATCH_ROWS: usize = 4096;
