//! ECa and yield, from readings or rasters to a value for each cell.

use rayon::prelude::*;
use soilflow_geostat::{Point, distance_m};
use soilflow_records::{Grid, Lattice, Surface};

use crate::raster::{around, centres};
use crate::readings::{FEWEST_TO_JUDGE, resampled};
use crate::statistics::{mean, median};
use crate::{Features, Quantity, Readings, Survey};

/// Readings this far outside the field's rectangle still tell of its edge.
pub(crate) const MARGIN_M: f64 = 30.0;
/// A cell with this many kriged points takes their median.
const FEWEST_FOR_MEDIAN: usize = 4;
/// Any other takes the inverse-distance mean of this many.
const IDW_POINTS: usize = 5;

/// Where ECa and yield rasters must lie: four points to a cell, and a margin.
pub fn survey_lattice(grid: &Grid) -> Lattice {
    grid.lattice.refined(2, margin_cells(grid))
}

/// With very small cells the margin is cut short, lest it hold far more of them than the field.
pub(crate) fn margin_cells(grid: &Grid) -> usize {
    ((MARGIN_M / grid.lattice.cell_m).ceil() as usize).min(100)
}

/// `eca_shallow` and `eca_deep`, each from all of its surveys.
pub fn conductivity(grid: &Grid, shallow: Vec<Survey>, deep: Vec<Survey>) -> Features {
    let mut features = Features::default();
    for (name, surveys) in [("eca_shallow", shallow), ("eca_deep", deep)] {
        features.grain_m =
            surveys.iter().filter_map(|s| s.pixel_m).fold(features.grain_m, f64::max);
        if let [Survey { surface: Surface::Raster(lattice, raster), .. }] = surveys.as_slice() {
            features.push(name, onto_cells(grid, lattice, raster));
            continue;
        }
        let cleaned = surveys.into_iter().filter_map(|survey| {
            Readings::clean(points_of(grid, survey.surface), &grid.lattice, Quantity::Ratio)
        });
        if let Some((readings, notes)) = Readings::pool(cleaned.collect(), Quantity::Ratio) {
            features.notes.extend(notes.iter().map(|note| format!("{name}: {note}")));
            if readings.values.len() < FEWEST_TO_JUDGE {
                let count = readings.values.len();
                features.notes.push(format!("{name} rests on only {count} readings"));
            }
            features.push(name, kriged_cells(grid, &readings));
        }
    }
    features
}

/// `relative_yield`: the mean over the maps of each one's yield as a share of its own mean.
pub fn relative_yield(grid: &Grid, maps: Vec<Survey>) -> Features {
    let grain_m = maps.iter().filter_map(|map| map.pixel_m).fold(0.0, f64::max);
    let relative = |map: Survey| {
        let cells = match map.surface {
            Surface::Raster(lattice, raster) => onto_cells(grid, &lattice, &raster),
            Surface::Points(mut points) => {
                // Next door grows another crop. Zero is a raised header, and a peak a sudden halt.
                points.retain(|(place, value)| *value > 0.0 && position(grid, *place).is_some());
                let most = 4.0 * median(points.iter().map(|(_, value)| *value));
                points.retain(|(_, value)| *value <= most);
                kriged_cells(grid, &Readings::clean(points, &grid.lattice, Quantity::Ratio)?)
            }
        };
        let level = mean(cells.iter().copied()) as f32;
        (level > 0.0).then(|| cells.iter().map(|value| value / level).collect())
    };
    let mut features = Features { grain_m, ..Features::default() };
    let years: Vec<Vec<f32>> = maps.into_iter().filter_map(relative).collect();
    features.push("relative_yield", mean_of_maps(&years));
    features
}

/// A yield map's uncleaned values in the field, each with the position of its cell in the grid.
pub fn yield_in_cells(grid: &Grid, map: Surface) -> Vec<(usize, f64)> {
    let points = points_of(grid, map).into_iter();
    points.filter_map(|(place, value)| Some((position(grid, place)?, value))).collect()
}

/// The mean in each cell, which does not depend on the order of the maps.
pub(crate) fn mean_of_maps(maps: &[Vec<f32>]) -> Vec<f32> {
    let of_cell = |cell: usize| {
        let mut values: Vec<f32> = maps.iter().map(|map| map[cell]).collect();
        values.sort_by(f32::total_cmp);
        mean(values) as f32
    };
    (0..maps.first().map_or(0, Vec::len)).map(of_cell).collect()
}

fn position(grid: &Grid, place: Point) -> Option<usize> {
    grid.inside.binary_search(&(grid.lattice.cell_at(place)? as u32)).ok()
}

fn points_of(grid: &Grid, surface: Surface) -> Vec<(Point, f64)> {
    match surface {
        Surface::Points(points) => points,
        Surface::Raster(lattice, raster) => {
            let values = onto_cells(grid, &lattice, &raster).into_iter().map(f64::from);
            centres(grid).into_iter().zip(values).filter(|(_, value)| value.is_finite()).collect()
        }
    }
}

fn kriged_cells(grid: &Grid, readings: &Readings) -> Vec<f32> {
    let finest = survey_lattice(grid);
    // Between sparse readings the surface is smooth, and closer points would add nothing.
    let lattice = resampled(&finest, finest.cell_m.max(readings.spacing_m() / 6.0));
    onto_cells(grid, &lattice, &readings.krige(&lattice))
}

/// Soil4Climate's rule for the points of a lattice: the median or the inverse-distance mean.
fn onto_cells(grid: &Grid, lattice: &Lattice, raster: &[f32]) -> Vec<f32> {
    let window: [_; 25] = std::array::from_fn(|at| [at as isize % 5 - 2, at as isize / 5 - 2]);
    let of_cell = |&cell: &u32| {
        let centre = grid.lattice.centre(cell as usize);
        let near = around(lattice, lattice.cell_at(centre)?, window).into_iter().flatten();
        let near = near.filter(|&at| raster[at].is_finite());
        let mut near: Vec<_> = near.map(|at| (lattice.centre(at), f64::from(raster[at]))).collect();
        let is_own = |place| grid.lattice.cell_at(place) == Some(cell as usize);
        let own: Vec<f64> = near.iter().filter(|p| is_own(p.0)).map(|p| p.1).collect();
        if own.len() >= FEWEST_FOR_MEDIAN {
            return Some(median(own));
        }
        let away_m = |point: &(Point, f64)| distance_m(point.0, centre).max(1e-6);
        near.sort_by(|a, b| away_m(a).total_cmp(&away_m(b)));
        near.first().filter(|nearest| away_m(nearest) <= lattice.cell_m)?;
        near.truncate(IDW_POINTS);
        let total: f64 = near.iter().map(|point| away_m(point).powi(-2)).sum();
        Some(near.iter().map(|point| point.1 * away_m(point).powi(-2)).sum::<f64>() / total)
    };
    grid.inside.par_iter().map(|cell| of_cell(cell).map_or(f32::NAN, |v| v as f32)).collect()
}
