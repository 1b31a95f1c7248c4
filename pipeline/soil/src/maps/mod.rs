//! Maps of a property over the farm: what each is fitted to, fitting it, and drawing it.

pub(crate) mod draw;
mod fit;
mod plan;
mod tally;
mod tiles;

pub(crate) use draw::draw;
pub use draw::{DrawMap, Drawn, LEAST_MAPPED_SHARE, MappedField};
pub use fit::{FitMap, FittedMap};
pub(crate) use fit::{Points, places, points};
pub(crate) use plan::fit;
pub use tally::map_land;
pub use tiles::{OpenCell, OpenCells};

/// Raise this when the same samples give another map, so that stored ones are made again.
const MAP_RECIPE: u32 = 1;
