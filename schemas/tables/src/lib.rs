//! The tables that users query.
//!
//! A table is one [`table!`], here if several crates read it and otherwise in its feature's crate.
//! One generic sink writes them all.

mod alerts;
mod column;
mod fields;
mod inputs;
mod logs;
mod nodes;
mod places;
mod problems;
mod table;
mod zones;

pub use alerts::*;
#[doc(hidden)]
pub use arrow;
pub use column::Column;
pub use fields::*;
pub use inputs::*;
pub use logs::*;
pub use nodes::*;
pub use places::*;
pub use problems::*;
pub use table::{Layout, Table, field};
pub use zones::*;

/// The `basis` of a value from a probe or a lab.
pub const MEASURED: &str = "measured";
/// The `basis` of a value from a model.
pub const ESTIMATED: &str = "estimated";
