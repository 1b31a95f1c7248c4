//! Gaussian elimination of small symmetric matrices, on the stack: one, or one in each lane.
//!
//! With [A, B] as the first rows and zeros below B, eliminating A leaves −BᵀA⁻¹B there.

use soilflow_numeric::simd::Number;

/// Eliminates the first unknowns, and leaves each pivot's reciprocal in its place. Only the upper
/// triangle counts, but plain numbers are quicker to take by `WHOLE_ROWS`, which vectorise.
#[inline(always)]
pub(super) fn eliminate<T: Number, const COLUMNS: usize, const WHOLE_ROWS: bool>(
    rows: &mut [[T; COLUMNS]],
    unknowns: usize,
) {
    for at in 0..unknowns {
        let pivot = rows[at];
        let inverse = pivot[at].like(1.0) / pivot[at];
        for (own, row) in (at + 1..).zip(&mut rows[at + 1..]) {
            let (factor, first) = (pivot[own] * inverse, if WHOLE_ROWS { 0 } else { own });
            for (entry, &known) in row[first..].iter_mut().zip(&pivot[first..]) {
                *entry = entry.sub_product(factor, known);
            }
        }
        rows[at][at] = inverse;
    }
}

/// Whether the matrix of some eliminated rows was positive definite.
#[inline(always)]
pub(super) fn is_definite<const COLUMNS: usize>(rows: &[[f64; COLUMNS]]) -> bool {
    rows.iter().enumerate().all(|(at, row)| row[at] > 0.0 && row[at].is_finite())
}

/// A⁻¹b, from the `N` eliminated rows of [A, b].
#[inline(always)]
pub(super) fn solution<const N: usize, const COLUMNS: usize>(rows: &[[f64; COLUMNS]]) -> [f64; N] {
    let rows = &rows[..N];
    let mut values: [f64; N] = std::array::from_fn(|at| rows[at][N]);
    for at in (0..N).rev() {
        let known = values[at] * rows[at][at];
        values[at] = known;
        for (value, row) in values[..at].iter_mut().zip(rows) {
            *value -= row[at] * known;
        }
    }
    values
}

/// A⁻¹b. `None` unless A is positive definite.
pub(super) fn solve(matrix: [[f64; 3]; 3], vector: [f64; 3]) -> Option<[f64; 3]> {
    let mut rows = [0, 1, 2].map(|at| [matrix[at][0], matrix[at][1], matrix[at][2], vector[at]]);
    eliminate::<f64, 4, true>(&mut rows, 3);
    is_definite(&rows).then(|| solution(&rows))
}
