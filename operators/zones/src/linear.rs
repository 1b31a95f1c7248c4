//! The linear algebra of small sets of rows.

use ndarray::Array2;
use soilflow_numeric::add_scaled;

use crate::statistics::mean;

pub(crate) fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

/// Takes the mean row from each row, and returns it.
pub(crate) fn centre(rows: &mut [Vec<f64>]) -> Vec<f64> {
    let width = rows.first().map_or(0, Vec::len);
    let means: Vec<f64> = (0..width).map(|at| mean(rows.iter().map(|row| row[at]))).collect();
    rows.iter_mut().for_each(|row| add_scaled(row, -1.0, &means));
    means
}

pub(crate) fn matrix(rows: &[Vec<f64>]) -> Array2<f64> {
    let shape = (rows.len(), rows.first().map_or(0, Vec::len));
    Array2::from_shape_fn(shape, |(row, column)| rows[row][column])
}
