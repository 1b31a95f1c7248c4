//! Opening vector files, each with the one driver that its ending names.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use gdal::spatial_ref::SpatialRef;
use gdal::vector::{Layer, LayerAccess};
use gdal::{Dataset, DatasetOptions, GdalOpenFlags};

use crate::geojson::{self, Edit};
use crate::names::extension;
use crate::setup::{self, cause};

/// South of this is Antarctica; north of it, nothing is farmed.
pub const FARMED_LATITUDES: RangeInclusive<f64> = -60.0..=72.0;

/// Opens a GeoJSON, Shapefile, GeoPackage or KML file, with its attributes as they are.
pub fn open(path: &Path) -> Result<Dataset, String> {
    open_with(&real_path(path)?, &extension(path), |feature| drop(feature.remove("id")))
}

/// Opens such a file, or those in a KMZ or zip archive. `edit` is applied to GeoJSON features.
pub(crate) fn open_all(path: &Path, edit: Edit) -> Result<Vec<Dataset>, String> {
    let (kind, path) = (extension(path), real_path(path)?);
    if !matches!(kind.as_str(), "kmz" | "zip") {
        return Ok(vec![open_with(&path, &kind, edit)?]);
    }
    let archive = PathBuf::from(format!("/vsizip/{{{}}}", path.display()));
    let mut members = gdal::vsi::read_dir(&archive, true)
        .map_err(|_| format!("not a readable .{kind} file: it is empty, or no zip archive"))?;
    members.retain(|member| {
        matches!(extension(member).as_str(), "kml" | "shp") && !member.starts_with("__MACOSX")
    });
    if members.is_empty() {
        return Err("the archive holds no .kml or .shp file".into());
    }
    members.sort();
    members
        .iter()
        .map(|member| open_with(&archive.join(member), &extension(member), edit))
        .collect()
}

/// GDAL gives some names a meaning of their own; it never does so to the path of a real file.
fn real_path(path: &Path) -> Result<PathBuf, String> {
    setup::init();
    path.canonicalize().map_err(unreadable)
}

fn unreadable(error: std::io::Error) -> String {
    format!("the file cannot be read: {error}")
}

fn open_with(path: &Path, ending: &str, edit: Edit) -> Result<Dataset, String> {
    let open = |source: &Path, drivers: &[&str], open_options: Option<&[&str]>| {
        let open_flags = GdalOpenFlags::GDAL_OF_VECTOR | GdalOpenFlags::GDAL_OF_VERBOSE_ERROR;
        let options = DatasetOptions {
            open_flags,
            allowed_drivers: Some(drivers),
            open_options,
            sibling_files: None,
        };
        Dataset::open_ex(source, options).map_err(|error| {
            let cause = cause(&error).replace(&*source.to_string_lossy(), "it");
            format!("not a readable .{ending} file: {cause}")
        })
    };
    match ending {
        "geojson" | "json" => {
            let text = std::fs::read_to_string(path).map_err(unreadable)?;
            let text = geojson::prepared(&text, edit)?;
            if !text.starts_with('{') {
                return Err("not a GeoJSON object".into());
            }
            open(Path::new(&format!("GeoJSON:{text}")), &["GeoJSON"], Some(&["DATE_AS_STRING=YES"]))
        }
        "shp" => open(path, &["ESRI Shapefile"], None),
        "gpkg" => open(path, &["GPKG"], None),
        "kml" => open(path, &["LIBKML", "KML"], None),
        _ => Err("it must be a .geojson, .shp, .gpkg or .kml file".into()),
    }
}

/// A layer's CRS, unless it has none or only a GeoPackage's placeholder.
pub fn stated_crs(layer: &Layer) -> Option<SpatialRef> {
    let is_placeholder = |name: String| name.starts_with("Undefined");
    layer.spatial_ref().filter(|system| !system.name().is_some_and(is_placeholder))
}
