//! The Cholesky factor of a neighbourhood's correlations. A map needs millions of solves with a
//! few dozen unknowns, so the factor lives on the stack, in columns of whole vectors.

use soilflow_numeric::vectorised_fn;

use crate::variogram::LANES;
use crate::{Point, Variogram};

/// A pivot is at least the nugget's share. This keeps one positive where there is no nugget.
const LEAST_PIVOT: f64 = 1e-12;

/// The lower factor L of up to `N` samples, where `N` is a multiple of [`LANES`].
pub(crate) struct Cholesky<const N: usize> {
    /// What lies below the diagonal.
    columns: [[f64; N]; N],
    inverse_diagonal: [f64; N],
    size: usize,
}

vectorised_fn! {
    /// `points` are in the variogram's stretched coordinates.
    pub(crate) fn factorise<const N: usize>(variogram: &Variogram, points: &[Point]) -> Cholesky<N> {
        let (mut easts, mut norths) = ([0.0; N], [0.0; N]);
        for ((east, north), point) in easts.iter_mut().zip(&mut norths).zip(points) {
            [*east, *north] = *point;
        }
        let mut factor =
            Cholesky { columns: [[0.0; N]; N], inverse_diagonal: [0.0; N], size: points.len() };
        for (j, (column, [x, y])) in factor.columns.iter_mut().zip(points).enumerate() {
            for ((entry, east), north) in column.iter_mut().zip(&easts).zip(&norths) {
                *entry = (east - x) * (east - x) + (north - y) * (north - y);
            }
            for squared in &mut column.as_chunks_mut::<LANES>().0[j / LANES..] {
                variogram.correlate(squared);
            }
            column[j] = 1.0;
        }
        for j in 0..factor.size {
            let mut column = factor.columns[j];
            for earlier in &factor.columns[..j] {
                let weight = earlier[j];
                for (entry, other) in column.iter_mut().zip(earlier) {
                    *entry -= weight * other;
                }
            }
            factor.columns[j] = column;
            let inverse = factor.columns[j][j].max(LEAST_PIVOT).sqrt().recip();
            for (i, (entry, value)) in factor.columns[j].iter_mut().zip(column).enumerate() {
                *entry = value * if i > j { inverse } else { 0.0 };
            }
            factor.inverse_diagonal[j] = inverse;
        }
        factor
    }
}

impl<const N: usize> Cholesky<N> {
    /// Turns B into L⁻¹B, where B has a row of `M` values per sample.
    #[inline(always)]
    pub fn whiten<const M: usize>(&self, rows: &mut [[f64; M]; N]) {
        for j in 0..self.size {
            let mut row = rows[j];
            for value in &mut row {
                *value *= self.inverse_diagonal[j];
            }
            rows[j] = row;
            let below = j + 1..self.size;
            for (later, weight) in rows[below.clone()].iter_mut().zip(&self.columns[j][below]) {
                for (entry, value) in later.iter_mut().zip(&row) {
                    *entry -= weight * value;
                }
                if M == LANES {
                    // Else the compiler vectorises across the rows, with slow gathers.
                    std::hint::black_box(());
                }
            }
        }
    }

    /// Turns b into L⁻ᵀb, for the first `size` samples.
    #[inline]
    pub fn solve_transposed(&self, column: &mut [f64; N], size: usize) {
        for j in (0..size).rev() {
            let later = self.columns[j][j + 1..size].iter().zip(&column[j + 1..size]);
            let known: f64 = later.map(|(entry, value)| entry * value).sum();
            column[j] = (column[j] - known) * self.inverse_diagonal[j];
        }
    }

    /// The weights of the other samples in the last one's mean, and its standard deviation about that.
    pub fn last_given_others(&self) -> ([f64; N], f64) {
        let last = self.size - 1;
        let mut weights = std::array::from_fn(|j| self.columns[j][last]);
        self.solve_transposed(&mut weights, last);
        (weights, self.inverse_diagonal[last].recip())
    }

    /// The log of the last sample's variance, given the others.
    pub fn log_last_variance(&self) -> f64 {
        -2.0 * self.inverse_diagonal[self.size - 1].ln()
    }
}
