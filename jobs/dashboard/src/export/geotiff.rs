//! A picture's values as a GeoTIFF.

use anyhow::{Context, Result, ensure};
use gdal::raster::{Buffer, RasterCreationOptions, rasterize};
use gdal::spatial_ref::{CoordTransform, SpatialRef};
use gdal::vector::{Geometry, ToGdal};
use gdal::{DriverManager, GeoTransform, Metadata};
use geo::MultiPolygon;

use super::layer::Picture;
use crate::map::raster::{Grid, Raster, degrees};

/// As in the farm's own maps.
const NO_DATA: f32 = -9999.0;
/// Zones and rates get cells of 1 m, or of as many whole metres as keep a side under this.
const MAX_SIDE: f64 = 4000.0;

/// A grid, row by row, in which each cell has the value of the last shape that holds its centre.
pub fn burn(
    size: (usize, usize),
    transform: GeoTransform,
    shapes: Vec<(Geometry, f64)>,
    background: f32,
) -> Result<Vec<f32>> {
    let memory = DriverManager::get_driver_by_name("MEM")?;
    let mut grid = memory.create_with_band_type::<f32, _>("", size.0, size.1, 1)?;
    grid.set_geo_transform(&transform)?;
    grid.rasterband(1)?.fill(background.into(), None)?;
    let (shapes, values): (Vec<_>, Vec<_>) = shapes.into_iter().unzip();
    rasterize(&mut grid, &[1], &shapes, &values, None)?;
    Ok(grid.rasterband(1)?.read_band_as::<f32>()?.into_shape_and_vec().1)
}

/// A map keeps its cells, and is cut to the field if there is one. Zones and rates are put in UTM.
pub fn write(picture: &Picture, is_one_field: bool) -> Result<Vec<u8>> {
    let grid = match &*picture.rasters {
        [] => of_patches(picture)?,
        [whole] if !is_one_field => return Ok(std::fs::read(&whole.path)?),
        rasters => {
            ensure!(is_one_field, "this layer has a file for each field; name one with --field");
            let cuts = rasters.iter().map(|raster| cut(raster, picture));
            let cuts = cuts.collect::<Result<Vec<_>>>()?.into_iter();
            let cuts =
                cuts.map(|cut| (cut.values.iter().filter(|value| value.is_finite()).count(), cut));
            let fullest = cuts.filter(|(cells, _)| *cells > 0).max_by_key(|(cells, _)| *cells);
            fullest.context("this layer has no value in that field")?.1
        }
    };
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("map.tif");
    let options = RasterCreationOptions::from_iter(["COMPRESS=DEFLATE"]);
    let (width, height) = grid.size;
    let mut file = DriverManager::get_driver_by_name("GTiff")?
        .create_with_band_type_with_options::<f32, _>(&path, width, height, 1, &options)?;
    file.set_geo_transform(&grid.transform)?;
    file.set_spatial_ref(&grid.system)?;
    let mut band = file.rasterband(1)?;
    band.set_no_data_value(Some(NO_DATA.into()))?;
    band.set_description(&picture.title)?;
    band.set_metadata_item("unit", picture.unit, "")?;
    let values = grid.values.iter().map(|&value| if value.is_finite() { value } else { NO_DATA });
    band.write((0, 0), grid.size, &mut Buffer::new(grid.size, values.collect()))?;
    file.close()?;
    Ok(std::fs::read(path)?)
}

fn cut(raster: &Raster, picture: &Picture) -> Result<Grid> {
    let mut grid = raster.crop(picture.bounds)?;
    let to_grid = CoordTransform::new(&degrees()?, &grid.system)?;
    let field = picture.fields[0].outline.to_gdal()?.transform(&to_grid)?;
    let inside = burn(grid.size, grid.transform, vec![(field, 1.0)], f32::NAN)?;
    grid.values.iter_mut().zip(inside).for_each(|(value, one)| *value *= one);
    Ok(grid)
}

fn of_patches(picture: &Picture) -> Result<Grid> {
    let (centre, least, most) =
        (picture.bounds.center(), picture.bounds.min(), picture.bounds.max());
    let zone = (((centre.x + 180.0) / 6.0) as u32).min(59) + 1;
    let system = SpatialRef::from_epsg(if centre.y < 0.0 { 32700 } else { 32600 } + zone)?;
    let to_grid = CoordTransform::new(&degrees()?, &system)?;
    let [west, south, east, north] =
        to_grid.transform_bounds(&[least.x, least.y, most.x, most.y], 21)?;
    let cell = ((east - west).max(north - south) / MAX_SIDE).ceil();
    let (west, north) = (west.floor(), north.ceil());
    let size = (((east - west) / cell).ceil() as usize, ((north - south) / cell).ceil() as usize);
    let shape = |land: &MultiPolygon, value| Ok((land.to_gdal()?.transform(&to_grid)?, value));
    let shapes = (picture.patches.iter())
        .map(|patch| shape(&patch.outline, patch.value.map_or(f64::NAN, |(value, _)| value)));
    let transform = [west, cell, 0.0, north, 0.0, -cell];
    let values = burn(size, transform, shapes.collect::<Result<_>>()?, f32::NAN)?;
    Ok(Grid { system, transform, size, values })
}
