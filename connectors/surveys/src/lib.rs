//! Survey layers and orthomosaics in; zone maps and prescriptions out.
//!
//! [`bundles`] groups a layer's files, and [`inspect`] checks and archives them as a [`SurveyLayer`].
//! That is then read for each field's [`grid`]. [`export_zones`] and [`export_prescription`] write
//! the zones out.

mod bundle;
mod colours;
mod error;
mod export;
mod inspect;
mod lattice;
mod layer;
mod maps;
mod outlines;
mod patches;
mod points;
mod raster;
mod reference;
mod rows;
mod shapes;
mod soil_map;
mod source;
mod texture;
mod trace;

pub use bundle::{bundles, companions, is_georeferenced};
pub use error::{Error, Result};
pub use export::{
    Prescription, RateUnit, ZoneRate, ZonedField, export_prescription, export_zones, zipped,
};
pub use inspect::{inspect, inspect_with};
pub use lattice::{grid, lon_lat};
pub use layer::SurveyLayer;
pub use maps::{raster_onto, write_bands, write_rgb};
pub use outlines::{fit, outlines};
pub use patches::Patches;
pub use reference::{Reference, reference, zone_polygons};
pub use soilflow_geodata::Bundle;
