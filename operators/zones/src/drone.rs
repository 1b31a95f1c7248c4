//! Drone imagery: which cells to embed, and 32 features from their embeddings.

use std::collections::BTreeMap;

use soilflow_numeric::{add_scaled, dot, eigenpairs};
use soilflow_records::Grid;

use crate::Features;
use crate::linear::{centre, matrix};
use crate::raster::{STEPS, around, blur, gather};
use crate::statistics::mean;

const COMPONENTS: usize = 32;

/// What is kept of the patch around one cell.
#[derive(Clone, Debug)]
pub struct PatchSample {
    /// The cell, on the grid's lattice.
    pub cell: u32,
    /// The encoder's output.
    pub embedding: Vec<f32>,
    /// The mean red, green, red edge and near-infrared reflectance.
    pub reflectance: [f32; 4],
}

/// The smallest stride in rows and columns that picks at most `most` of some cells, and those.
pub fn patch_cells(grid: &Grid, cells: &[u32], most: usize) -> (usize, Vec<u32>) {
    let columns = grid.lattice.columns;
    let mut stride = (cells.len() / most.max(1)).isqrt().max(1);
    loop {
        let is_picked = |cell: &u32| {
            [*cell as usize / columns, *cell as usize % columns].map(|at| at % stride)
                == [stride / 2; 2]
        };
        let picked: Vec<u32> = cells.iter().copied().filter(is_picked).collect();
        if picked.len() <= most {
            return (stride, picked);
        }
        stride += 1;
    }
}

/// MULTISPATI-PCA (Dray et al. 2008): the scores of standardised rows on the axes that have the
/// largest product of variance and Moran's I. Each row's neighbours weigh the same.
pub fn multispati(
    mut rows: Vec<Vec<f64>>,
    neighbours: &[Vec<usize>],
    axes: usize,
) -> Vec<Vec<f64>> {
    let width = centre(&mut rows).len();
    for at in 0..width {
        let spread = mean(rows.iter().map(|row| row[at] * row[at])).sqrt();
        rows.iter_mut()
            .for_each(|row| row[at] = if spread > 1e-6 { row[at] / spread } else { 0.0 });
    }
    let lag = |near: &Vec<usize>| {
        let mut sum = vec![0.0; width];
        near.iter().for_each(|&other| add_scaled(&mut sum, 1.0 / near.len() as f64, &rows[other]));
        sum
    };
    let lagged = matrix(&neighbours.iter().map(lag).collect::<Vec<_>>());
    let mut pairs = eigenpairs(matrix(&rows).t().dot(&lagged).view());
    pairs.truncate(axes);
    rows.iter().map(|row| pairs.iter().map(|(_, axis)| dot(row, axis)).collect()).collect()
}

/// `drone_1` to `drone_32`, `drone_ndvi` and `drone_brightness`, from cells that
/// [`patch_cells`] picked. A cell with several patches takes their mean.
pub fn drone(grid: &Grid, stride: usize, patches: &[PatchSample]) -> Features {
    let (lattice, spacing_m) = (&grid.lattice, stride as f64 * grid.lattice.cell_m);
    let mut features = Features { grain_m: 1.25 * spacing_m, ..Features::default() };
    let mut by_cell = BTreeMap::<usize, Vec<&PatchSample>>::new();
    patches.iter().for_each(|patch| by_cell.entry(patch.cell as usize).or_default().push(patch));
    let Some(width) = patches.first().map(|patch| patch.embedding.len()) else { return features };
    let cells: Vec<usize> = by_cell.keys().copied().collect();
    let means = |of: &dyn Fn(&PatchSample) -> f32| -> Vec<f64> {
        by_cell.values().map(|own| mean(own.iter().map(|patch| of(patch)))).collect()
    };
    let embedding = |own: &Vec<&PatchSample>| {
        (0..width).map(|at| mean(own.iter().map(|patch| patch.embedding[at]))).collect()
    };
    let steps = STEPS.map(|step| step.map(|one| one * stride as isize));
    let near = |&cell: &usize| {
        let others = around(lattice, cell, steps).into_iter().flatten();
        others.filter_map(|other| cells.binary_search(&other).ok()).collect()
    };
    let neighbours: Vec<Vec<usize>> = cells.iter().map(near).collect();
    let scores = multispati(by_cell.values().map(embedding).collect(), &neighbours, COMPONENTS);

    let interpolated = |values: Vec<f64>| {
        let mut raster = vec![f32::NAN; lattice.cells()];
        cells.iter().zip(values).for_each(|(&cell, value)| raster[cell] = value as f32);
        gather(grid, &blur(lattice, &raster, if stride > 1 { spacing_m / 2.0 } else { 0.0 }))
    };
    for axis in 0..scores[0].len() {
        let values = scores.iter().map(|row| row[axis]).collect();
        features.push(format!("drone_{}", axis + 1), interpolated(values));
    }
    let ndvi = |&PatchSample { reflectance: [red, .., nir], .. }: &_| (nir - red) / (nir + red);
    features.push("drone_ndvi", interpolated(means(&ndvi)));
    let brightness = |patch: &PatchSample| patch.reflectance.iter().sum::<f32>() / 4.0;
    features.push("drone_brightness", interpolated(means(&brightness)));
    if stride > 1 {
        let note = format!("drone imagery was embedded every {spacing_m:.0} m and interpolated");
        features.notes.push(note);
    }
    features
}
