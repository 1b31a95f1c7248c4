//! Field boundaries and scenes, through GDAL.

mod crs;
mod fields;
mod setup;

pub use crs::to_lon_lat;
pub use fields::{FieldsError, fields};
