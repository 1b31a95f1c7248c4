//! Field boundaries, scenes and maps, through GDAL.
//!
//! A scene goes through three steps: [`bundles`] groups its files, [`inspect`] checks them and
//! gives a [`Scene`], and [`read`] cuts the reflectance of an [`Area`] from it. [`search`] finds
//! STAC Items for [`inspect_item`].

mod archive;
mod asset;
mod bands;
mod bundle;
mod cog;
mod crs;
mod draft;
mod envi;
mod error;
mod fields;
mod gather;
mod geojson;
mod grid;
mod hints;
mod image;
mod inspect;
mod intake;
mod landsat;
mod map_grid;
mod map_layer;
mod metadata;
mod names;
mod paging;
mod planetscope;
mod pool;
mod probe;
mod raster;
mod read;
mod remote;
mod resample;
mod roots;
mod scene;
mod search;
mod sentinel2;
mod setup;
mod stac;
mod vector;
mod window;
mod write;

pub use bundle::{bundles, companions};
pub use crs::to_lon_lat;
pub use error::{Blame, SceneError};
pub use fields::{
    Boundaries, FieldsError, UnusableField, boundaries, boundary_files, farm_boundaries, fields,
    labelled_areas,
};
pub use inspect::{inspect, inspect_item};
pub use map_grid::{MapGrid, Tile};
pub use map_layer::MapLayer;
pub use read::{Area, Cutout, read, read_onto};
pub use scene::{Access, Scene};
pub use search::{FoundItem, SearchPosition, search};
pub use soilflow_inbox::Bundle;
pub use write::{SceneGrid, write_scene};

/// What readers and writers of other geodata build on, so that all open files by the same rules.
pub mod toolkit {
    pub use crate::archive::Staged;
    pub use crate::bands::named as band_named;
    pub use crate::cog::publish as publish_cog;
    pub use crate::crs::{Projection, name_of as crs_name, parse as parse_crs, utm_zone};
    pub use crate::fields::polygons;
    pub use crate::image::{Image, has_position};
    pub use crate::raster::ASCII_GRID_NAME;
    pub use crate::resample::{Kernel, extent_in_degrees};
    pub use crate::setup::cause;
    pub use crate::vector::{FARMED_LATITUDES, open as open_vector, stated_crs};
    pub use crate::window::cells_inside;
}
