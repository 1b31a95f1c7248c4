//! The Cholesky factor of a neighbourhood's correlations. A map needs millions of solves with a
//! few dozen unknowns, so the factor lives on the stack.

use crate::{Point, Variogram, distance_m};

/// A pivot is at least the nugget's share. This keeps one positive where there is no nugget.
const LEAST_PIVOT: f64 = 1e-12;

/// The lower factor L of up to `N` samples, by column, with the diagonal inverted.
pub(crate) struct Cholesky<const N: usize> {
    columns: [[f64; N]; N],
    size: usize,
}

impl<const N: usize> Cholesky<N> {
    /// `points` are in the variogram's stretched coordinates.
    pub fn of(variogram: &Variogram, points: &[Point]) -> Cholesky<N> {
        let (size, mut columns) = (points.len(), [[0.0; N]; N]);
        for j in 0..size {
            let (done, rest) = columns.split_at_mut(j);
            let column = &mut rest[0][j..size];
            column[0] = 1.0;
            for (entry, &point) in column.iter_mut().zip(&points[j..]).skip(1) {
                *entry = variogram.correlation(distance_m(points[j], point));
            }
            for earlier in done {
                subtract(column, earlier[j], &earlier[j..size]);
            }
            let inverse = column[0].max(LEAST_PIVOT).sqrt().recip();
            column.iter_mut().for_each(|entry| *entry *= inverse);
            column[0] = inverse;
        }
        Cholesky { columns, size }
    }

    /// L⁻¹b, padded with zeros, where `b` has one value per sample.
    pub fn whiten(&self, b: impl IntoIterator<Item = f64>) -> [f64; N] {
        let mut x = [0.0; N];
        x[..self.size].iter_mut().zip(b).for_each(|(x, b)| *x = b);
        for (j, column) in self.columns[..self.size].iter().enumerate() {
            x[j] *= column[j];
            let factor = x[j];
            subtract(&mut x[j + 1..self.size], factor, &column[j + 1..self.size]);
        }
        x
    }

    /// The log of the last sample's variance, given the others.
    pub fn log_last_variance(&self) -> f64 {
        -2.0 * self.columns[self.size - 1][self.size - 1].ln()
    }
}

fn subtract(from: &mut [f64], factor: f64, values: &[f64]) {
    from.iter_mut().zip(values).for_each(|(from, value)| *from -= factor * value);
}
