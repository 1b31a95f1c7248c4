//! Cholesky's factorisation, by halves, so that nearly all its work is in matrix products
//! (Gustavson 1997).

use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, Slice};

/// With no more rows than this, a matrix product costs more than it saves.
const FEW_ROWS: usize = 12;
/// Triangles are cut into strips of this width, so that little beyond them is computed.
const STRIP: usize = 128;

/// The upper triangular U of a symmetric positive definite matrix A = UᵀU.
pub struct Cholesky(Array2<f64>);

impl Cholesky {
    /// Reads the upper triangle. `None` unless the matrix is finite and positive definite.
    pub fn of(mut matrix: Array2<f64>) -> Option<Cholesky> {
        factorise(matrix.view_mut())?;
        for (at, mut row) in matrix.outer_iter_mut().enumerate() {
            row.iter_mut().take(at).for_each(|below| *below = 0.0);
        }
        Some(Cholesky(matrix))
    }

    /// U.
    pub fn upper(&self) -> ArrayView2<'_, f64> {
        self.0.view()
    }

    /// A⁻¹B.
    pub fn solve(&self, mut columns: Array2<f64>) -> Array2<f64> {
        substitute(self.0.view(), columns.view_mut());
        // Backward substitution is forward substitution with the unknowns in reverse.
        let (mut upper, mut reversed) = (self.0.t(), columns.view_mut());
        upper.invert_axis(Axis(0));
        upper.invert_axis(Axis(1));
        reversed.invert_axis(Axis(0));
        substitute(upper, reversed);
        columns
    }

    /// The lower triangular W for which A⁻¹ = WᵀW.
    pub fn inverse_factor(&self) -> Array2<f64> {
        let mut factor = Array2::eye(self.0.nrows());
        for (at, strip) in factor.axis_chunks_iter_mut(Axis(1), STRIP).enumerate() {
            let below = Slice::from(at * STRIP..);
            let upper = self.0.slice_axis(Axis(0), below).slice_axis_move(Axis(1), below);
            substitute(upper, strip.slice_axis_move(Axis(0), below));
        }
        factor
    }
}

fn factorise(mut matrix: ArrayViewMut2<f64>) -> Option<()> {
    if matrix.nrows() <= 1 {
        matrix.mapv_inplace(f64::sqrt);
        return matrix.iter().all(|pivot| pivot.is_normal()).then_some(());
    }
    let half = matrix.nrows() / 2;
    let (top, bottom) = matrix.split_at(Axis(0), half);
    let (mut first, mut beside) = top.split_at(Axis(1), half);
    let mut second = bottom.split_at(Axis(1), half).1;
    factorise(first.view_mut())?;
    substitute(first.view(), beside.view_mut());
    let strips = second.axis_chunks_iter_mut(Axis(0), STRIP);
    for (at, (strip, own)) in strips.zip(beside.axis_chunks_iter(Axis(1), STRIP)).enumerate() {
        let onwards = Slice::from(at * STRIP..);
        let others = beside.slice_axis(Axis(1), onwards);
        subtract_product(strip.slice_axis_move(Axis(1), onwards), own, others);
    }
    factorise(second)
}

/// Turns B into U⁻ᵀB.
fn substitute(upper: ArrayView2<f64>, mut rows: ArrayViewMut2<f64>) {
    let count = rows.nrows();
    if count <= FEW_ROWS {
        for at in 0..count {
            let (done, mut rest) = rows.view_mut().split_at(Axis(0), at);
            let mut row = rest.row_mut(0);
            for (earlier, known) in done.outer_iter().enumerate() {
                row.scaled_add(-upper[(earlier, at)], &known);
            }
            row *= upper[(at, at)].recip();
        }
        return;
    }
    let (top, bottom) = upper.split_at(Axis(0), count / 2);
    let (first, beside) = top.split_at(Axis(1), count / 2);
    let (mut early, mut late) = rows.split_at(Axis(0), count / 2);
    substitute(first, early.view_mut());
    subtract_product(late.view_mut(), beside, early.view());
    substitute(bottom.split_at(Axis(1), count / 2).1, late);
}

/// Subtracts AᵀB.
fn subtract_product(mut from: ArrayViewMut2<f64>, a: ArrayView2<f64>, b: ArrayView2<f64>) {
    general_mat_mul(-1.0, &a.t(), &b, 1.0, &mut from);
}
