//! One open raster.

use std::path::Path;
use std::sync::LazyLock;

use gdal::errors::GdalError;
use gdal::raster::RasterBand;
use gdal::{Dataset, DatasetOptions, GdalOpenFlags, Metadata};
use regex::Regex;

use crate::error::{Result, SceneError, reject};
use crate::names::pattern;
use crate::setup;

/// What an ENVI data file is called in the archive.
pub(crate) const ENVI_NAME: &str = "raster.img";
/// What an Esri ASCII grid is called there.
pub const ASCII_GRID_NAME: &str = "raster.asc";
/// GDAL decodes a whole block to give one pixel of it.
const MAX_BLOCK_BYTES: usize = 512 << 20;
pub(crate) const IMAGE_DRIVERS: [&str; 2] = ["GTiff", "JP2OpenJPEG"];
const MAX_BANDS: usize = 4096;

static NETWORK_FAULT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)curl|code\W+(0|408|429|5\d\d)\b|time.?out|timed out|TIFFRead|slow.?down|try again",
    )
});

/// A GeoTIFF, JPEG 2000 or ENVI file.
pub(crate) struct Raster {
    pub dataset: Dataset,
    /// The memory that GDAL holds for it, outside its cache.
    pub block_bytes: usize,
    gdal_name: String,
    /// Whether a block holds all bands.
    pub interleaved: bool,
    /// Whether its blocks must be decoded.
    pub is_compressed: bool,
}

/// GDAL's name for a file, or for a member of a zip.
pub(crate) fn local_name(path: &Path, member: Option<&str>) -> String {
    match member {
        Some(member) => format!("/vsizip/{{{}}}/{member}", path.display()),
        None => path.display().to_string(),
    }
}

impl Raster {
    pub(crate) fn open(gdal_name: &str) -> Result<Raster> {
        setup::init();
        // Outside the archive's own folders, GDAL is told that the file has no neighbours.
        let is_virtual = gdal_name.starts_with("/vsi");
        let is_envi = !is_virtual && gdal_name.ends_with(ENVI_NAME);
        let is_ascii = !is_virtual && gdal_name.ends_with(ASCII_GRID_NAME);
        let alone = [gdal_name.rsplit('/').next().unwrap_or_default()];
        let options = DatasetOptions {
            open_flags: GdalOpenFlags::GDAL_OF_RASTER | GdalOpenFlags::GDAL_OF_VERBOSE_ERROR,
            allowed_drivers: Some(match (is_envi, is_ascii) {
                (true, _) => &["ENVI"],
                (_, true) => &["AAIGrid"],
                _ => &IMAGE_DRIVERS,
            }),
            sibling_files: is_virtual.then_some(&alone),
            open_options: None,
        };
        let dataset = Dataset::open_ex(gdal_name, options).map_err(|error| {
            let cause = cause(gdal_name, &error);
            if cause.contains("not recognized as") {
                SceneError::invalid("it is not a GeoTIFF, JPEG 2000 or ENVI raster")
            } else if !is_remote(gdal_name) {
                damaged(&cause)
            } else if NETWORK_FAULT.is_match(&cause) {
                SceneError::transient(format!("it cannot be reached: {cause}"))
            } else {
                SceneError::invalid(format!("it is missing or closed to this reader: {cause}"))
            }
        })?;
        // GDAL would open that file with any driver, wherever it is.
        if dataset.metadata_item("OVERVIEW_FILE", "OVERVIEWS").is_some() {
            reject!("its metadata points to another file (OVERVIEW_FILE), which is not allowed");
        }
        let count = dataset.raster_count();
        let Some(first) = dataset.rasterband(1).ok().filter(|_| count <= MAX_BANDS) else {
            reject!("it has {count} bands; a scene has 1 to {MAX_BANDS}");
        };
        let interleaved = !is_envi
            && dataset.metadata_item("INTERLEAVE", "IMAGE_STRUCTURE").as_deref() == Some("PIXEL");
        let (width, height) = first.block_size();
        let pixel_bytes = first.band_type().bytes() as usize * if interleaved { count } else { 1 };
        if pixel_bytes == 0 {
            reject!("its values are complex numbers, not reflectance");
        }
        let block_bytes = width.saturating_mul(height).saturating_mul(pixel_bytes);
        if block_bytes > MAX_BLOCK_BYTES {
            reject!(
                "it is stored in blocks of {} MiB; rewrite it with \
                 `gdal_translate -co TILED=YES -co INTERLEAVE=BAND`",
                block_bytes >> 20
            );
        }
        let is_compressed = dataset.driver().short_name() == "JP2OpenJPEG"
            || dataset.metadata_item("COMPRESSION", "IMAGE_STRUCTURE").is_some();
        let gdal_name = gdal_name.to_owned();
        Ok(Raster { dataset, block_bytes, gdal_name, interleaved, is_compressed })
    }

    pub(crate) fn is_remote(&self) -> bool {
        is_remote(&self.gdal_name)
    }

    /// The size of one row of pixels in all bands.
    pub(crate) fn row_bytes(&self) -> usize {
        let value_bytes = self.dataset.rasterband(1).map_or(0, |band| band.band_type().bytes());
        self.dataset.raster_size().0 * self.dataset.raster_count() * usize::from(value_bytes)
    }

    /// A band, from 1.
    pub(crate) fn band(&self, number: usize) -> Result<RasterBand<'_>> {
        self.dataset.rasterband(number).map_err(|error| self.failed(&error))
    }

    pub(crate) fn failed(&self, error: &GdalError) -> SceneError {
        let cause = cause(&self.gdal_name, error);
        if self.is_remote() {
            SceneError::transient(format!("its pixels cannot be fetched: {cause}"))
        } else {
            damaged(&cause)
        }
    }
}

fn is_remote(gdal_name: &str) -> bool {
    gdal_name.starts_with("/vsicurl/") || gdal_name.starts_with("/vsis3/")
}

fn damaged(cause: &str) -> SceneError {
    SceneError::invalid(format!("the raster is truncated or damaged: {cause}"))
}

/// GDAL's message without the file's name, which is a temporary one or may hold a token.
fn cause(gdal_name: &str, error: &GdalError) -> String {
    let message = setup::cause(error).replace(gdal_name, "the file");
    match gdal_name.split_once('?') {
        Some((_, query)) => message.replace(query, ""),
        None => message,
    }
}
