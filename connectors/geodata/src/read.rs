//! Reading the reflectance of one area of a scene.

use std::ops::Range;

use geo::{BoundingRect, Coord, Intersects, MapCoords, MultiPolygon, Rect};
use soilflow_records::{Lattice, LonLat, Patch};

use crate::crs::Projection;
use crate::error::{Result, SceneError, reject};
use crate::gather::{Gathering, Pick};
use crate::grid::Grid;
use crate::probe::MAX_REFLECTANCE;
use crate::raster::Raster;
use crate::resample::{Kernel, Placed, resample};
use crate::scene::{Layer, Recipe};
use crate::window::Window;
use crate::{Access, Scene, pool};

/// A patch is thinned to this many values (64 MB), and to this many pixels.
const MAX_VALUES: usize = 16_000_000;
const MAX_PIXELS: usize = 2_000_000;
/// Below this, a value is a fill that nobody declared.
const MIN_REFLECTANCE: f32 = -0.5;
/// Below this, an offset has been applied twice. Clouds can hide that when a scene is taken in.
const MIN_OFFSET_REFLECTANCE: f32 = -0.02;

/// A part of the ground, in WGS 84 degrees.
#[derive(Clone, Debug, PartialEq)]
pub enum Area {
    /// The pixels whose centres are inside, or else the one pixel under it.
    Field(MultiPolygon),
    /// The 3 × 3 pixels at a place.
    Around(LonLat),
}

/// What a scene shows of an area.
#[derive(Clone, Debug, PartialEq)]
pub struct Cutout {
    /// On the grid of the scene's finest band. A pixel that is not usable is 0 in every band.
    pub patch: Patch,
    /// How many of the patch's pixels are in the area, usable or not.
    pub inside: usize,
    /// 1, or n if the patch holds every nth pixel of every nth row.
    pub stride: usize,
    /// How much of the area the scene's rectangle covers, from 0 to 1.
    pub share_in_scene: f64,
}

/// Reads the pixels of an area, or `None` if the scene misses it.
///
/// Decoded blocks are cached, so reading neighbouring areas one after another is quickest.
pub fn read(scene: &Scene, area: &Area, access: &Access) -> Result<Option<Cutout>> {
    let Some(window) = window(scene, area)? else { return Ok(None) };
    let patch = patch(&scene.recipe, &window, access)?;
    let Window { stride, share_in_scene, .. } = window;
    Ok(Some(Cutout { patch, inside: window.count(), stride, share_in_scene }))
}

/// Some of `scene.bands` on a lattice, one plane each, or `None` if the scene misses it.
///
/// Cloud, shadow and missing data are NaN. A coarser scene is interpolated, a finer one averaged.
pub fn read_onto(
    scene: &Scene,
    bands: &[usize],
    lattice: &Lattice,
    access: &Access,
) -> Result<Option<Vec<Vec<f32>>>> {
    let layers = bands.iter().map(|band| scene.recipe.layers.get(*band).cloned());
    let Some(layers) = layers.collect() else {
        reject!("the scene has {} bands, so not all of {bands:?}", scene.bands.len());
    };
    let recipe = Recipe { layers, ..scene.recipe.clone() };
    let placed = Placed { crs: &scene.crs, grid: recipe.grid, bounds: scene.bounds };
    resample(&placed, lattice, bands.len(), Kernel::Smooth, |(column, row), (width, height)| {
        let mut window =
            Window::rectangle(Coord { x: column as f64, y: row as f64 }, width, height);
        window.inside.fill(true);
        patch(&recipe, &window, access)
    })
}

/// The pixels of a window. Those beyond the scene's edge are not usable.
pub(crate) fn patch(recipe: &Recipe, window: &Window, access: &Access) -> Result<Patch> {
    pool::with_rasters(recipe, access, |rasters| {
        let mut usable = window.inside.clone();
        apply_masks(recipe, rasters, window, &mut usable)?;
        let reflectance = reflectance(recipe, rasters, window, &mut usable)?;
        Ok(Patch { height: window.height, width: window.width, reflectance, usable })
    })
}

fn window(scene: &Scene, area: &Area) -> Result<Option<Window>> {
    let [west, south, east, north] = scene.bounds.map(|edge| edge.0);
    let bounds = Rect::new((west, south), (east, north));
    let extent = match area {
        Area::Field(boundary) => boundary.bounding_rect(),
        Area::Around(place) => Some(place.point().bounding_rect()),
    };
    // Far from its zone a projection gives nonsense, so distant areas are ruled out in degrees.
    if !extent.is_some_and(|extent| extent.intersects(&bounds)) {
        return Ok(None);
    }
    let (projection, grid) =
        (Projection::named(&scene.crs).map_err(SceneError::invalid)?, &scene.recipe.grid);
    let to_pixel = |degrees: Coord| projection.to_map(degrees).map(|map| grid.pixel_of(map));
    Ok(match area {
        Area::Around(place) => to_pixel(place.point().0).and_then(|at| Window::around(at, 3, grid)),
        Area::Field(boundary) => {
            let shape = boundary.try_map_coords(|degrees| to_pixel(degrees).ok_or(())).ok();
            let max_pixels = (MAX_VALUES / scene.bands.len().max(1)).min(MAX_PIXELS);
            shape.and_then(|shape| Window::over(&shape, max_pixels, grid))
        }
    })
}

/// A file's pixels under the centres of the window's wanted ones.
fn picks(window: &Window, wanted: &[bool], scene: &Grid, file: &Grid) -> Vec<Pick> {
    let pick = |slot| {
        let centre = window.centre(slot);
        let pixel = if scene == file { centre } else { file.pixel_of(scene.map_of(centre)) };
        file.cell(pixel).map(|(column, row)| Pick { slot, column, row })
    };
    (0..wanted.len()).filter(|slot| wanted[*slot]).filter_map(pick).collect()
}

fn apply_masks(
    recipe: &Recipe,
    rasters: &[Raster],
    window: &Window,
    usable: &mut [bool],
) -> Result<()> {
    for mask in &recipe.masks {
        let raster = &rasters[mask.file];
        let first = raster.band(1)?;
        let band = match mask.band {
            0 => first.open_mask_band().map_err(|error| raster.failed(&error))?,
            number => raster.band(number)?,
        };
        let picks = picks(window, usable, &recipe.grid, &recipe.files[mask.file].1);
        let mut values = vec![f32::NAN; usable.len()];
        Gathering::of(raster, &band, &picks).fill(&[band], &mut values)?;
        for (usable, value) in usable.iter_mut().zip(values) {
            *usable &= mask.kind.is_clear(value);
        }
    }
    Ok(())
}

/// The usable pixels, band after band. Rules out those with nodata or impossible values.
fn reflectance(
    recipe: &Recipe,
    rasters: &[Raster],
    window: &Window,
    usable: &mut [bool],
) -> Result<Vec<f32>> {
    let (pixels, layers) = (usable.len(), &recipe.layers);
    let (mut values, mut sums) = (Vec::with_capacity(pixels * layers.len()), vec![0.0; pixels]);
    let mut gatherings: Vec<Option<Gathering>> = rasters.iter().map(|_| None).collect();
    let (mut stored, mut stored_from) = (Vec::new(), None);
    // A plane is converted while the processor's cache holds it, unless bands share their blocks.
    for group in layers.chunk_by(|a, b| a.file == b.file && rasters[a.file].interleaved) {
        let file = group[0].file;
        let bands = group.iter().map(|layer| rasters[file].band(layer.band));
        let bands = bands.collect::<Result<Vec<_>>>()?;
        let gathering = gatherings[file].get_or_insert_with(|| {
            let picks = picks(window, usable, &recipe.grid, &recipe.files[file].1);
            Gathering::of(&rasters[file], &bands[0], &picks)
        });
        // The bands of one file fill the same slots, and the others stay NaN.
        if stored_from.replace(file) != Some(file) {
            stored.clear();
        }
        stored.resize(group.len() * pixels, f32::NAN);
        gathering.fill(&bands, &mut stored)?;
        for (layer, stored) in group.iter().zip(stored.chunks_mut(pixels)) {
            convert(layer, stored, &mut values, &mut sums);
        }
    }
    let mut gaps: Vec<Range<usize>> = Vec::new();
    for (slot, (usable, sum)) in usable.iter_mut().zip(sums).enumerate() {
        let is_possible = sum > 0.0 && f64::from(sum) <= MAX_REFLECTANCE * layers.len() as f64;
        if *usable && !is_possible {
            *usable = false;
            match gaps.last_mut() {
                Some(gap) if gap.end == slot => gap.end += 1,
                _ => gaps.push(slot..slot + 1),
            }
        }
    }
    for plane in values.chunks_mut(pixels) {
        gaps.iter().for_each(|gap| plane[gap.clone()].fill(0.0));
    }
    Ok(values)
}

soilflow_numeric::vectorised_fn! {
    /// Appends a stored plane as reflectance, and adds it to each pixel's sum. Nodata or an impossible
    /// value becomes zero, and makes that sum NaN.
    fn convert(layer: &Layer, stored: &mut [f32], values: &mut Vec<f32>, sums: &mut [f32]) {
        let mut nodata = layer.nodata.iter().map(|nodata| nodata.0 as f32);
        let usual = nodata.next().unwrap_or(f32::NAN);
        for other in nodata.filter(|other| *other != usual) {
            stored.iter_mut().filter(|value| **value == other).for_each(|value| *value = f32::NAN);
        }
        let (scale, offset) = (layer.scale.0, layer.offset.0);
        let floor = if offset < 0.0 { MIN_OFFSET_REFLECTANCE } else { MIN_REFLECTANCE };
        values.extend(stored.iter().zip(sums).map(move |(stored, sum)| {
            let reflectance = (f64::from(*stored) * scale + offset) as f32;
            let is_possible = (*stored != usual) & (reflectance >= floor);
            *sum += if is_possible { reflectance } else { f32::NAN };
            if is_possible { reflectance } else { 0.0 }
        }));
    }
}
