//! Records, units and rules: the vocabulary that every other crate shares.

mod claim;
mod crop;
mod digest;
mod farm;
mod fault;
mod format;
mod kind;
mod node;
mod property;
mod recipes;
mod rule;
mod sample;
mod spectrum;
mod survey;
mod time;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use claim::*;
pub use crop::{Crop, Texture};
pub use digest::{Digest, Shared};
pub use farm::*;
pub use fault::{Fault, FaultSeverity};
pub use format::{Format, ReadError};
pub use kind::Kind;
pub use node::*;
pub use property::*;
pub use recipes::*;
pub use rule::{Limit, Rule};
pub use sample::*;
pub use spectrum::*;
pub use survey::*;
pub use time::{Day, Time};

/// A float with the total order that dataflow records need. Never NaN: missing is `None`.
pub type Real = ordered_float::OrderedFloat<f64>;

/// Wraps a float for use in a record.
pub const fn real(value: f64) -> Real {
    ordered_float::OrderedFloat(value)
}

/// A number with its noun, as in `3 rows`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Locks a mutex, even if a thread panicked while holding it.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Defines types that can travel through the dataflow and be stored.
///
/// The calling crate must depend on `serde`.
#[macro_export]
macro_rules! record {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        $item
    )*};
}
