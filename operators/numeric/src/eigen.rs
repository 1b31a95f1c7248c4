//! The eigenvalues and vectors of a symmetric matrix: Householder's reduction to a tridiagonal
//! one, then implicit QR steps with Wilkinson's shift (Golub and Van Loan, Matrix Computations,
//! section 8.3). Every inner loop runs along a row, and so vectorises.

use ndarray::{Array2, ArrayView2, Axis};

use crate::{add_scaled, dot, vectorised_fn};

/// Beside a largest entry of 1, a smaller one moves no eigenvalue.
const NEGLIGIBLE: f64 = f64::EPSILON * f64::EPSILON;

/// The eigenvalues and unit vectors of a square matrix's symmetric part, from the largest value
/// down. Each vector's largest entry is positive. There are none if the matrix is not finite.
pub fn eigenpairs(matrix: ArrayView2<f64>) -> Vec<(f64, Vec<f64>)> {
    let size = matrix.nrows();
    if size == 0 || !matrix.iter().all(|entry| entry.is_finite()) {
        return Vec::new();
    }
    let scale = matrix.iter().fold(f64::MIN_POSITIVE, |most, entry| most.max(entry.abs()));
    let row = |i| (0..size).map(|j| matrix[(i, j)].midpoint(matrix[(j, i)]) / scale).collect();
    let mut rows: Vec<Vec<f64>> = (0..size).map(row).collect();
    let (mut values, mut couplings, mut vectors) = tridiagonalise(&mut rows);
    diagonalise(&mut values, &mut couplings, &mut vectors);
    for vector in &mut vectors {
        let largest = vector.iter().max_by(|a, b| a.abs().total_cmp(&b.abs()));
        let sign = largest.map_or(1.0, |entry| entry.signum());
        vector.iter_mut().for_each(|entry| *entry *= sign);
    }
    let mut pairs: Vec<_> = values.into_iter().map(|value| value * scale).zip(vectors).collect();
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
    pairs
}

/// The mean of one or more rows, and the [`eigenpairs`] of their covariance: each principal
/// axis with the variance along it.
pub fn principal_axes(mut rows: Array2<f64>) -> (Vec<f64>, Vec<(f64, Vec<f64>)>) {
    let count = rows.nrows() as f64;
    let centre = rows.sum_axis(Axis(0)) / count;
    rows -= &centre;
    (centre.to_vec(), eigenpairs((rows.t().dot(&rows) / count).view()))
}

vectorised_fn! {
    /// The diagonal, the entries beside it, and the basis in which the matrix has them.
    fn tridiagonalise(rows: &mut [Vec<f64>]) -> (Vec<f64>, Vec<f64>, Vec<Vec<f64>>) {
        let size = rows.len();
        let (mut diagonal, mut couplings) = (vec![0.0; size], vec![0.0; size]);
        let mut pulls = vec![0.0; size];
        for at in 0..size {
            // The reflection is I − uuᵀ, and u takes the place of the entries that it clears.
            let (done, later) = rows.split_at_mut(at + 1);
            diagonal[at] = done[at][at];
            let normal = &mut done[at][at + 1..];
            let length = dot(normal, normal).sqrt();
            if length < NEGLIGIBLE {
                normal.fill(0.0);
                continue;
            }
            couplings[at] = -length.copysign(normal[0]);
            normal[0] -= couplings[at];
            let factor = (length * normal[0].abs()).sqrt().recip();
            for entry in &mut *normal {
                *entry *= factor;
            }
            let pulls = &mut pulls[at + 1..];
            pulls.fill(0.0);
            for (row, &weight) in later.iter().zip(&*normal) {
                add_scaled(pulls, weight, &row[at + 1..]);
            }
            let along = dot(pulls, normal);
            add_scaled(pulls, -0.5 * along, normal);
            for (row, (u, p)) in later.iter_mut().zip(normal.iter().zip(&*pulls)) {
                for (entry, (v, q)) in row[at + 1..].iter_mut().zip(normal.iter().zip(&*pulls)) {
                    *entry -= u * q + p * v;
                }
            }
        }
        let mut basis = vec![vec![0.0; size]; size];
        for (at, row) in rows.iter().enumerate().rev() {
            let normal = &row[at + 1..];
            for vector in &mut basis[at + 1..] {
                let along = dot(&vector[at + 1..], normal);
                add_scaled(&mut vector[at + 1..], -along, normal);
            }
            basis[at][at] = 1.0;
        }
        (diagonal, couplings, basis)
    }
}

vectorised_fn! {
    /// Rotates neighbouring vectors of the basis until nothing couples them.
    fn diagonalise(diagonal: &mut [f64], couplings: &mut [f64], basis: &mut [Vec<f64>]) {
        let mut last = diagonal.len() - 1;
        while last > 0 {
            let mut first = last;
            let rounding = |at: usize| f64::EPSILON * (1.0 + diagonal[at].abs() + diagonal[at + 1].abs());
            while first > 0 && couplings[first - 1].abs() > rounding(first - 1) {
                first -= 1;
            }
            if first == last {
                last -= 1;
                continue;
            }
            let (gap, tie) = (0.5 * (diagonal[last - 1] - diagonal[last]), couplings[last - 1]);
            let shift = diagonal[last] - tie * tie / (gap + gap.hypot(tie).copysign(gap));
            let (mut kept, mut bulge) = (diagonal[first] - shift, couplings[first]);
            for at in first..last {
                let length = (kept * kept + bulge * bulge).sqrt();
                let (cos, sin) = if length > 0.0 { (kept / length, bulge / length) } else { (1.0, 0.0) };
                if at > first {
                    couplings[at - 1] = length;
                }
                let turn = sin * (diagonal[at + 1] - diagonal[at]) + 2.0 * cos * couplings[at];
                diagonal[at] += sin * turn;
                diagonal[at + 1] -= sin * turn;
                couplings[at] = cos * turn - couplings[at];
                (kept, bulge) = (couplings[at], sin * couplings[at + 1]);
                couplings[at + 1] *= cos;
                let (early, late) = basis.split_at_mut(at + 1);
                for (a, b) in early[at].iter_mut().zip(&mut late[0]) {
                    (*a, *b) = (cos * *a + sin * *b, cos * *b - sin * *a);
                }
            }
        }
    }
}
