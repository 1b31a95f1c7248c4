//! Small symmetric positive definite systems, on the stack.

/// The lower triangular factor of a matrix.
pub(super) struct Cholesky<const N: usize>([[f64; N]; N]);

impl<const N: usize> Cholesky<N> {
    /// Reads the lower triangle. `None` unless the matrix is positive definite.
    pub fn of(mut matrix: [[f64; N]; N]) -> Option<Self> {
        for row in 0..N {
            for column in 0..=row {
                let rest = matrix[row][column] - dot(&matrix[row][..column], &matrix[column]);
                matrix[row][column] = if column < row {
                    rest / matrix[column][column]
                } else {
                    (rest > 0.0).then(|| rest.sqrt())?
                };
            }
        }
        Some(Cholesky(matrix))
    }

    /// L⁻¹v. The dot product of two such vectors is uᵀA⁻¹v.
    pub fn whiten(&self, mut vector: [f64; N]) -> [f64; N] {
        for row in 0..N {
            vector[row] = (vector[row] - dot(&vector[..row], &self.0[row])) / self.0[row][row];
        }
        vector
    }

    /// A⁻¹v.
    pub fn solve(&self, vector: [f64; N]) -> [f64; N] {
        let mut vector = self.whiten(vector);
        for row in (0..N).rev() {
            let known: f64 = (row + 1..N).map(|later| self.0[later][row] * vector[later]).sum();
            vector[row] = (vector[row] - known) / self.0[row][row];
        }
        vector
    }

    /// ln det A.
    pub fn log_determinant(&self) -> f64 {
        2.0 * (0..N).map(|row| self.0[row][row]).product::<f64>().ln()
    }
}

/// The dot product, as far as the shorter slice goes.
pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
