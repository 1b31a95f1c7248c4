//! Cloud Optimized GeoTIFFs that appear whole or not at all.

use std::fs::{self, File};
use std::path::Path;

use gdal::raster::RasterCreationOptions;
use gdal::{Dataset, DriverManager};

use crate::error::{Result, SceneError};
use crate::setup;

pub(crate) fn failed(path: &Path, cause: impl std::fmt::Display) -> SceneError {
    SceneError::invalid(format!("{} cannot be written: {cause}", path.display()))
}

/// Copies a dataset with overviews made by one of GDAL's methods, syncs it, and gives it its name.
pub fn publish(dataset: &Dataset, path: &Path, resampling: &str) -> Result<()> {
    let folder = Path::new(".").join(path.parent().unwrap_or(Path::new("")));
    let staging = fs::create_dir_all(&folder).and_then(|()| tempfile::tempdir_in(&folder));
    let staging = staging.map_err(|error| failed(path, error))?;
    let staged = staging.path().join(".partial");
    let options = RasterCreationOptions::from_iter([
        "COMPRESS=DEFLATE",
        // The low bits of estimates are noise, which no higher level can shrink.
        "LEVEL=1",
        "PREDICTOR=YES",
        &format!("RESAMPLING={resampling}"),
        "BLOCKSIZE=256",
        "BIGTIFF=IF_SAFER",
    ]);
    let convert = || {
        dataset.create_copy(&DriverManager::get_driver_by_name("COG")?, &staged, &options)?.close()
    };
    convert().map_err(|error| failed(path, setup::cause(&error)))?;
    let rename = || {
        File::open(&staged)?.sync_all()?;
        fs::rename(&staged, path)?;
        File::open(&folder)?.sync_all()
    };
    rename().map_err(|error| failed(path, error))
}
