//! Field boundaries, scenes and maps, through GDAL.
//!
//! A scene goes through three steps: [`bundles`] groups its files, [`inspect`] checks them and
//! gives a [`Scene`], and [`read`] cuts the reflectance of an [`Area`] from it. [`search`] finds
//! STAC Items for [`inspect_item`].

mod archive;
mod asset;
mod bands;
mod bundle;
mod crs;
mod draft;
mod envi;
mod error;
mod fields;
mod geojson;
mod grid;
mod hints;
mod inspect;
mod intake;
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
mod roots;
mod scene;
mod search;
mod sentinel2;
mod setup;
mod stac;
mod window;
mod write;

pub use bundle::{Bundle, bundles, companions};
pub use crs::to_lon_lat;
pub use error::SceneError;
pub use fields::{FieldsError, fields, labelled_areas};
pub use inspect::{inspect, inspect_item};
pub use map_grid::{MapGrid, Tile};
pub use map_layer::MapLayer;
pub use read::{Area, Cutout, read};
pub use scene::{Access, Scene};
pub use search::{FoundItem, SearchPosition, search};
pub use write::{SceneGrid, write_scene};
