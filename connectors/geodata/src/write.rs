//! Writing simulated scenes.

use std::path::Path;

use gdal::errors::GdalError;
use gdal::raster::{Buffer, RasterCreationOptions};
use gdal::spatial_ref::SpatialRef;
use gdal::{Dataset, DriverManager, Metadata};
use geo::Coord;
use soilflow_records::{Band, LonLat, Time, real};

use crate::crs::{Projection, utm_zone};
use crate::error::{Result, SceneError, reject};
use crate::setup;

/// As in most products: 16-bit integers, in ten-thousandths of reflectance.
const SCALE: f64 = 0.0001;
const NODATA: i16 = i16::MIN;

/// Square pixels in the UTM zone of their corner.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SceneGrid {
    /// The north-west corner.
    pub origin: LonLat,
    /// The side of a pixel.
    pub pixel_m: f64,
    /// Pixels in a row.
    pub width: usize,
    /// Rows of pixels.
    pub height: usize,
}

/// Writes a GeoTIFF that needs no sidecar, with `simulated` as its sensor.
///
/// `reflectance` fills in one value per band for the centre of each pixel, row by row; NaN is
/// nodata. The file takes its name only once it is whole.
pub fn write_scene(
    path: &Path,
    grid: SceneGrid,
    bands: &[Band],
    time: Time,
    mut reflectance: impl FnMut(LonLat, &mut [f32]),
) -> Result<()> {
    let SceneGrid { origin, pixel_m, width, height } = grid;
    let failed = |cause: String| {
        SceneError::invalid(format!("{} cannot be written: {cause}", path.display()))
    };
    let gdal_failed = |error: GdalError| failed(setup::cause(&error));
    let epsg = utm_zone(origin.point().0);
    let projection = Projection::named(&format!("EPSG:{epsg}")).map_err(failed)?;
    let Some(corner) = projection.to_map(origin.point().0).filter(|_| pixel_m > 0.0) else {
        reject!("a scene needs a corner on the Earth and a pixel size above 0");
    };
    let folder = path.parent().unwrap_or(Path::new("."));
    let staging = tempfile::tempdir_in(folder).map_err(|error| failed(error.to_string()))?;
    let partial = staging.path().join(".partial");
    let mut dataset = create(&partial, grid, corner, epsg, bands, time).map_err(gdal_failed)?;

    let mut spectrum = vec![0.0; bands.len()];
    let mut lines = vec![Buffer::new((width, 1), vec![NODATA; width]); bands.len()];
    for row in 0..height {
        for column in 0..width {
            let step = Coord { x: column as f64 + 0.5, y: -(row as f64 + 0.5) };
            let place = projection.to_degrees(corner + step * pixel_m).map_err(failed)?;
            spectrum.fill(f32::NAN);
            reflectance(LonLat { lon: real(place.x), lat: real(place.y) }, &mut spectrum);
            for (line, value) in lines.iter_mut().zip(&spectrum) {
                let stored = (f64::from(*value) / SCALE).round() as i16;
                line.data_mut()[column] = if value.is_nan() { NODATA } else { stored };
            }
        }
        for (index, line) in lines.iter_mut().enumerate() {
            let mut band = dataset.rasterband(index + 1).map_err(gdal_failed)?;
            band.write_block((0, row), line).map_err(gdal_failed)?;
        }
    }
    dataset.flush_cache().and_then(|()| dataset.close()).map_err(gdal_failed)?;
    std::fs::rename(partial, path).map_err(|error| failed(error.to_string()))
}

fn create(
    path: &Path,
    grid: SceneGrid,
    corner: Coord,
    epsg: u32,
    bands: &[Band],
    time: Time,
) -> Result<Dataset, GdalError> {
    // A block is one row of one band, and is written past GDAL's cache, whose dirty blocks
    // another thread might flush.
    let options = RasterCreationOptions::from_iter(["INTERLEAVE=BAND", "BLOCKYSIZE=1"]);
    let mut dataset = DriverManager::get_driver_by_name("GTiff")?
        .create_with_band_type_with_options::<i16, _>(
            path,
            grid.width,
            grid.height,
            bands.len(),
            &options,
        )?;
    dataset.set_geo_transform(&[corner.x, grid.pixel_m, 0.0, corner.y, 0.0, -grid.pixel_m])?;
    dataset.set_spatial_ref(&SpatialRef::from_epsg(epsg)?)?;
    dataset.set_metadata_item("acquisition_time", &time.to_string(), "")?;
    dataset.set_metadata_item("sensor", "simulated", "")?;
    for (index, spectral) in bands.iter().enumerate() {
        let mut band = dataset.rasterband(index + 1)?;
        band.set_scale(SCALE)?;
        band.set_no_data_value(Some(NODATA.into()))?;
        band.set_metadata_item("wavelength", &spectral.wavelength_nm.to_string(), "")?;
        band.set_metadata_item("wavelength_units", "Nanometers", "")?;
        if let Some(fwhm_nm) = spectral.fwhm_nm {
            band.set_metadata_item("fwhm", &fwhm_nm.to_string(), "")?;
        }
    }
    Ok(dataset)
}
