//! A map's GeoTIFF, in any CRS: as an image in Web Mercator, or cut down to some land.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use gdal::spatial_ref::{AxisMappingStrategy, CoordTransform, SpatialRef};
use gdal::{Dataset, DatasetOptions, GeoTransform, GeoTransformEx};
use geo::{Coord, Intersects, Point, Rect};
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{ExtendedColorType, ImageEncoder, Rgba, RgbaImage};

use super::scale::Colour;

/// No more cells than this are read along a side, and no image is larger. GDAL serves such a read
/// from the file's overviews.
const MAX_SIDE: usize = 1024;
/// A colour scale is fitted to this many cells along a side.
const GLIMPSE_SIDE: usize = 256;
/// Each row of the image is projected exactly at this many steps, and linearly between them.
const STEPS: usize = 16;

/// Cells in full, row by row. No data is NaN.
pub struct Grid {
    pub system: SpatialRef,
    pub transform: GeoTransform,
    pub size: (usize, usize),
    pub values: Vec<f32>,
}

pub struct Raster {
    pub path: PathBuf,
    dataset: Dataset,
    system: SpatialRef,
    transform: GeoTransform,
}

/// Part of a raster, perhaps thinned out. No data is NaN.
struct Cells {
    values: Vec<f32>,
    origin: (usize, usize),
    extent: (usize, usize),
    shape: (usize, usize),
}

impl Cells {
    fn at(&self, (column, row): (f64, f64)) -> Option<f32> {
        let index = |place: f64, origin: usize, extent: usize, shape: usize| {
            let share = (place - origin as f64) / extent as f64;
            (0.0..1.0).contains(&share).then_some((share * shape as f64) as usize)
        };
        let column = index(column, self.origin.0, self.extent.0, self.shape.0)?;
        let row = index(row, self.origin.1, self.extent.1, self.shape.1)?;
        self.values.get(row * self.shape.0 + column).copied().filter(|value| value.is_finite())
    }
}

fn with_x_first(mut system: SpatialRef) -> SpatialRef {
    system.set_axis_mapping_strategy(AxisMappingStrategy::TraditionalGisOrder);
    system
}

pub fn degrees() -> Result<SpatialRef> {
    Ok(with_x_first(SpatialRef::from_epsg(4326)?))
}

/// Web Mercator's northing, in degrees at the equator (Snyder 1987, equation 7-2).
pub fn northing(latitude: f64) -> f64 {
    latitude.to_radians().tan().asinh().to_degrees()
}

pub fn latitude(northing: f64) -> f64 {
    northing.to_radians().sinh().atan().to_degrees()
}

pub fn opaque(colour: Colour) -> Rgba<u8> {
    Rgba(((colour << 8) | 0xff).to_be_bytes())
}

pub fn encode_png(image: &RgbaImage) -> Result<Vec<u8>> {
    let mut png = Vec::new();
    let encoder = PngEncoder::new_with_quality(&mut png, CompressionType::Default, FilterType::Up);
    encoder.write_image(image, image.width(), image.height(), ExtendedColorType::Rgba8)?;
    Ok(png)
}

impl Raster {
    pub fn open(path: &Path) -> Result<Raster> {
        let options = DatasetOptions { allowed_drivers: Some(&["GTiff"]), ..Default::default() };
        let dataset = Dataset::open_ex(path, options).context("the map's file cannot be read")?;
        let (system, transform) = (with_x_first(dataset.spatial_ref()?), dataset.geo_transform()?);
        Ok(Raster { path: path.into(), dataset, system, transform })
    }

    /// The longitudes and latitudes that it covers.
    pub fn bounds(&self) -> Result<Rect> {
        let (width, height) = self.dataset.raster_size();
        let corners = [(0, 0), (width, 0), (0, height), (width, height)]
            .map(|(column, row)| self.transform.apply(column as f64, row as f64));
        let (least, most) = extent_of(&corners);
        let [west, south, east, north] = CoordTransform::new(&self.system, &degrees()?)?
            .transform_bounds(&[least.0, least.1, most.0, most.1], 21)?;
        Ok(Rect::new((west, south), (east, north)))
    }

    /// Values from all over it.
    pub fn glimpse(&self) -> Result<impl Iterator<Item = f64> + use<>> {
        let cells = self.read((0, 0), self.dataset.raster_size(), GLIMPSE_SIDE)?;
        Ok(cells.values.into_iter().filter(|value| value.is_finite()).map(f64::from))
    }

    fn read(&self, origin: (usize, usize), extent: (usize, usize), side: usize) -> Result<Cells> {
        let shape = (extent.0.min(side), extent.1.min(side));
        let band = self.dataset.rasterband(1)?;
        let read =
            band.read_as::<f32>((origin.0 as isize, origin.1 as isize), extent, shape, None)?;
        let (_, mut values) = read.into_shape_and_vec();
        if let Some(nodata) = band.no_data_value() {
            values
                .iter_mut()
                .filter(|value| **value == nodata as f32)
                .for_each(|value| *value = f32::NAN);
        }
        Ok(Cells { values, origin, extent, shape })
    }

    /// The cells that hold some places, given in columns and rows, and all between them.
    fn read_around(&self, places: &[(f64, f64)], side: usize) -> Result<Cells> {
        let (size, (least, most)) = (self.dataset.raster_size(), extent_of(places));
        let origin = ((least.0 as usize).min(size.0 - 1), (least.1 as usize).min(size.1 - 1));
        let end = ((most.0 as usize).min(size.0 - 1), (most.1 as usize).min(size.1 - 1));
        self.read(origin, (end.0 + 1 - origin.0, end.1 + 1 - origin.1), side)
    }

    /// The column and row of each longitude and latitude.
    fn locate(&self, places: impl Iterator<Item = (f64, f64)>) -> Result<Vec<(f64, f64)>> {
        let (mut xs, mut ys): (Vec<_>, Vec<_>) = places.unzip();
        CoordTransform::new(&degrees()?, &self.system)?.transform_coords(
            &mut xs,
            &mut ys,
            &mut [],
        )?;
        let to_cell = self.transform.invert()?;
        Ok(xs.into_iter().zip(ys).map(|(x, y)| to_cell.apply(x, y)).collect())
    }

    /// The cell at a longitude and latitude, if it has a value.
    pub fn value_at(&self, at: Point) -> Result<Option<f64>> {
        // A place half the world away cannot be projected.
        if !self.bounds()?.intersects(&at) {
            return Ok(None);
        }
        let place = self.locate(std::iter::once(at.x_y()))?;
        Ok(self.read_around(&place, 1)?.at(place[0]).map(f64::from))
    }

    /// Its own cells within some longitudes and latitudes.
    pub fn crop(&self, bounds: Rect) -> Result<Grid> {
        let corners = self.locate(bounds.to_polygon().exterior().coords().map(Coord::x_y))?;
        let Cells { values, origin, extent, .. } = self.read_around(&corners, usize::MAX)?;
        let mut transform = self.transform;
        (transform[0], transform[3]) = self.transform.apply(origin.0 as f64, origin.1 as f64);
        Ok(Grid { system: self.system.clone(), transform, size: extent, values })
    }

    /// A PNG to be stretched over `bounds`.
    pub fn png(&self, bounds: Rect, colour: impl Fn(f64) -> Colour) -> Result<Vec<u8>> {
        let (across, down) = (bounds.width(), northing(bounds.max().y) - northing(bounds.min().y));
        let side = |length: f64| ((length / across.max(down) * MAX_SIDE as f64) as u32).max(1);
        let mut image = RgbaImage::new(side(across), side(down));
        self.paint(&mut image, bounds, colour)?;
        encode_png(&image)
    }

    /// Paints an image that covers `bounds`. Each pixel takes the cell under it, so that classes
    /// are never blended, and stays as it is over a cell with no value.
    pub fn paint(
        &self,
        image: &mut RgbaImage,
        bounds: Rect,
        colour: impl Fn(f64) -> Colour,
    ) -> Result<()> {
        let (west, across, top) = (bounds.min().x, bounds.width(), northing(bounds.max().y));
        let down = top - northing(bounds.min().y);
        let (width, height) = (f64::from(image.width()), image.height());
        let latitudes = (0..height)
            .map(|row| latitude(top - down * (f64::from(row) + 0.5) / f64::from(height)));
        let knots = self.locate(latitudes.flat_map(|y| {
            (0..=STEPS).map(move |step| (west + across * step as f64 / STEPS as f64, y))
        }))?;
        let cells = self.read_around(&knots, MAX_SIDE)?;
        for (pixels, row) in image.rows_mut().zip(knots.chunks(STEPS + 1)) {
            for (column, pixel) in pixels.enumerate() {
                let place = (column as f64 + 0.5) / width * STEPS as f64;
                let (from, to, share) =
                    (row[place as usize], row[place as usize + 1], place.fract());
                let cell = (from.0 + (to.0 - from.0) * share, from.1 + (to.1 - from.1) * share);
                if let Some(value) = cells.at(cell) {
                    *pixel = opaque(colour(value.into()));
                }
            }
        }
        Ok(())
    }
}

/// The least and the greatest of each coordinate.
fn extent_of(points: &[(f64, f64)]) -> ((f64, f64), (f64, f64)) {
    points.iter().fold(((f64::MAX, f64::MAX), (f64::MIN, f64::MIN)), |(least, most), &(x, y)| {
        ((least.0.min(x), least.1.min(y)), (most.0.max(x), most.1.max(y)))
    })
}
