//! From the sources' features to one short vector for each cell.

use rayon::prelude::*;
use smartcore::linalg::basic::matrix::DenseMatrix;
use smartcore::linear::ridge_regression::{RidgeRegression, RidgeRegressionParameters};
use soilflow_numeric::{dot, principal_axes};
use soilflow_records::{Fusion, Grid, ZoneSource};

use crate::Features;
use crate::linear::{centre, matrix};
use crate::pattern::centred;
use crate::raster::{blur, scatter};
use crate::roles::Role;
use crate::statistics::{mean_and_spread, spread_sample};

/// The cells that any model is fitted on.
pub(crate) const SAMPLE_CELLS: usize = 3000;
/// The principal axes that are kept hold this share of the variance.
const KEPT_VARIANCE: f64 = 0.99;
/// As a share of the predictors' variance. Cells are far from independent, so it is heavy.
const RIDGE: f64 = 0.05;

/// The fused features of the cells that are to be zoned.
pub(crate) struct Fused {
    columns: Vec<Vec<f32>>,
    axes: Vec<Vec<f64>>,
}

impl Fused {
    /// `cells` are on the grid's lattice, and the weights add up to one.
    pub fn new(
        grid: &Grid,
        cells: &[usize],
        sources: &[(ZoneSource, &Features, f64)],
        fusion: Fusion,
        smoothing_m: f64,
    ) -> Fused {
        let (mut columns, mut places) = (Vec::new(), Vec::new());
        for &(source, features, weight) in sources {
            let mut own = normalised(source, features, weight);
            // Both fusions are linear, so smoothing may come first, where the gaps are known.
            own.par_iter_mut().for_each(|values| {
                let smooth = blur(&grid.lattice, &scatter(grid, values, f32::NAN), smoothing_m);
                *values = cells.iter().map(|&cell| smooth[cell]).collect();
            });
            places.extend(0..own.len());
            columns.extend(own);
        }
        fill_gaps(&mut columns);
        if fusion == Fusion::Sum {
            let mut sums = vec![vec![0.0; cells.len()]; places.iter().max().map_or(0, |at| at + 1)];
            for (values, place) in columns.into_iter().zip(places) {
                sums[place].iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
            }
            columns = sums;
        }
        let sample = spread_sample(cells.len(), SAMPLE_CELLS);
        let rows: Vec<Vec<f64>> = sample.iter().map(|&at| row(&columns, at)).collect();
        let (_, pairs) = principal_axes(matrix(&rows));
        let mut wanted = KEPT_VARIANCE * pairs.iter().map(|pair| pair.0).sum::<f64>();
        let kept = pairs.into_iter().take_while(|pair| {
            wanted -= pair.0;
            wanted + pair.0 > 0.0
        });
        Fused { axes: kept.map(|pair| pair.1).collect(), columns }
    }

    /// A cell's vector on the principal axes, which keep distances and make clustering quick.
    pub fn at(&self, position: usize) -> Vec<f64> {
        let row = row(&self.columns, position);
        self.axes.iter().map(|axis| dot(axis, &row)).collect()
    }
}

fn row(columns: &[impl AsRef<[f32]>], at: usize) -> Vec<f64> {
    let values = columns.iter().map(|values| values.as_ref()[at]);
    values.map(|value| if value.is_nan() { 0.0 } else { value.into() }).collect()
}

/// Columns whose variances add up to the square of the weight, however many they are.
///
/// This comes before smoothing, so that a noisy feature ends up counting for less.
fn normalised(source: ZoneSource, features: &Features, weight: f64) -> Vec<Vec<f32>> {
    let columns = features.columns.par_iter().map(|column| (Role::of(&column.name), column));
    let mut columns: Vec<(f64, f64, Vec<f32>)> = (columns.filter(|(role, _)| role.share > 0.0))
        .map(|(role, column)| {
            let values = centred(column);
            let spread = mean_and_spread(&values).1.max(role.least_spread);
            // Principal components keep their sizes: the last of them are mostly noise.
            (if source == ZoneSource::Drone { spread * spread } else { role.share }, spread, values)
        })
        .collect();
    let total: f64 = columns.iter().map(|column| column.0).sum();
    for (share, spread, values) in &mut columns {
        let factor = (weight * (*share / total).sqrt() / *spread) as f32;
        values.iter_mut().for_each(|value| *value *= factor);
    }
    columns.into_iter().map(|column| column.2).collect()
}

/// Predicts what a column lacks from those that cover the field, by ridge regression. Its mean
/// would put all of the unsurveyed ground in the middle zone.
fn fill_gaps(columns: &mut [Vec<f32>]) {
    let gaps = |values: &[f32]| values.iter().filter(|value| value.is_nan()).count();
    let mut order: Vec<(usize, &mut Vec<f32>)> =
        columns.iter_mut().map(|values| (gaps(values), values)).collect();
    order.sort_by_key(|column| column.0);
    let whole = order.partition_point(|(gaps, values)| 20 * gaps <= values.len());
    let (whole, partial) = order.split_at_mut(whole);
    let gaps = whole.iter_mut().flat_map(|(_, values)| values.iter_mut());
    gaps.filter(|value| value.is_nan()).for_each(|value| *value = 0.0);
    let predictors: Vec<&[f32]> = whole.iter().map(|(_, values)| values.as_slice()).collect();
    partial.par_iter_mut().for_each(|(_, values)| {
        let known: Vec<usize> = (0..values.len()).filter(|&at| !values[at].is_nan()).collect();
        let sample = spread_sample(known.len(), SAMPLE_CELLS).into_iter().map(|at| known[at]);
        let (mut rows, targets): (Vec<_>, Vec<_>) =
            sample.map(|at| (row(&predictors, at), f64::from(values[at]))).unzip();
        let means = centre(&mut rows);
        let slopes = ridge_slopes(rows, targets).unwrap_or_else(|| vec![0.0; means.len()]);
        for (at, value) in values.iter_mut().enumerate().filter(|(_, value)| value.is_nan()) {
            *value = (dot(&slopes, &row(&predictors, at)) - dot(&slopes, &means)) as f32;
        }
    });
}

/// The slopes on centred rows. `None` if there is no row.
fn ridge_slopes(mut rows: Vec<Vec<f64>>, mut targets: Vec<f64>) -> Option<Vec<f64>> {
    let width = rows.first()?.len();
    let alpha = RIDGE * rows.iter().map(|row| dot(row, row)).sum::<f64>() + 1e-12;
    // smartcore wants more rows than columns, and rows of zeros change no slope.
    rows.resize(rows.len().max(width + 1), vec![0.0; width]);
    targets.resize(rows.len(), 0.0);
    let design = DenseMatrix::new(rows.len(), width, rows.concat(), false).ok()?;
    let parameters = RidgeRegressionParameters::default().with_alpha(alpha).with_normalize(false);
    let ridge = RidgeRegression::fit(&design, &targets, parameters).ok()?;
    Some(ridge.coefficients().iter().copied().collect())
}
