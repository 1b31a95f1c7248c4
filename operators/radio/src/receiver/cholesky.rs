//! Small symmetric positive definite systems, on the stack: one, or one in each lane.

use crate::lanes::Number;

/// The lower triangular factor of a matrix, with the reciprocals of its diagonal.
pub(super) struct Cholesky<T, const N: usize>([[T; N]; N]);

impl<const N: usize> Cholesky<f64, N> {
    /// Reads the lower triangle. `None` unless the matrix is positive definite.
    pub fn of_matrix(matrix: &[[f64; N]; N]) -> Option<Self> {
        let mut factor = Cholesky(*matrix);
        factor.decompose();
        factor.inverse_root_determinant().is_finite().then_some(factor)
    }
}

impl<T: Number, const N: usize> Cholesky<T, N> {
    /// A matrix to be filled by rows and then decomposed in place, since it may be large.
    #[inline(always)]
    pub fn zero(zero: T) -> Self {
        Cholesky([[zero; N]; N])
    }

    /// A row, as far as the diagonal.
    #[inline(always)]
    pub fn row(&mut self, row: usize) -> &mut [T] {
        &mut self.0[row][..=row]
    }

    /// Unless the matrix is positive definite, the determinant is then not finite.
    #[inline(always)]
    pub fn decompose(&mut self) {
        for column in 0..N {
            let (done, later) = self.0.split_at_mut(column + 1);
            let pivot = &mut done[column];
            let rest = less_dot(pivot[column], &pivot[..column], pivot);
            pivot[column] = rest.like(1.0) / rest.root();
            for row in later {
                row[column] = less_dot(row[column], &pivot[..column], row) * pivot[column];
            }
        }
    }

    /// L⁻¹v. The dot product of two such vectors is uᵀA⁻¹v.
    #[inline(always)]
    pub fn whiten(&self, mut vector: [T; N]) -> [T; N] {
        for (at, row) in self.0.iter().enumerate() {
            vector[at] = less_dot(vector[at], &vector[..at], row) * row[at];
        }
        vector
    }

    /// A⁻¹v.
    #[inline(always)]
    pub fn solve(&self, vector: [T; N]) -> [T; N] {
        let mut vector = self.whiten(vector);
        for (at, row) in self.0.iter().enumerate().rev() {
            let known = vector[at] * row[at];
            vector[at] = known;
            for (earlier, &entry) in vector[..at].iter_mut().zip(row) {
                *earlier = earlier.sub_product(entry, known);
            }
        }
        vector
    }

    /// 1 / √det A.
    #[inline(always)]
    pub fn inverse_root_determinant(&self) -> T {
        let mut product = self.0[0][0];
        for (at, row) in self.0.iter().enumerate().skip(1) {
            product = product * row[at];
        }
        product
    }
}

/// A value less the dot product, as far as the shorter slice goes.
#[inline(always)]
fn less_dot<T: Number>(mut value: T, a: &[T], b: &[T]) -> T {
    for (&a, &b) in a.iter().zip(b) {
        value = value.sub_product(a, b);
    }
    value
}

#[inline(always)]
pub(super) fn dot<T: Number, const N: usize>(a: &[T; N], b: &[T; N]) -> T {
    let zero = a[0].like(0.0);
    zero - less_dot(zero, a, b)
}
