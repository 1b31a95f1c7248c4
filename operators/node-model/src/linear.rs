//! Medians, ranges, lines and small least-squares problems.

use ndarray::Array2;
use serde::{Deserialize, Serialize};
use soilflow_numeric::{Cholesky, mean};
use soilflow_records::{Real, real};

/// The middle value, or NaN if there is none.
pub(crate) fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    let count = values.len();
    if count == 0 { f64::NAN } else { values[(count - 1) / 2].midpoint(values[count / 2]) }
}

/// A closed range.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Span {
    pub low: f64,
    pub high: f64,
}

impl Span {
    /// From the least value to the greatest.
    pub fn of(values: impl Iterator<Item = f64>) -> Span {
        let empty = Span { low: f64::INFINITY, high: f64::NEG_INFINITY };
        values.fold(empty, |span, x| Span { low: span.low.min(x), high: span.high.max(x) })
    }

    pub fn width(self) -> f64 {
        self.high - self.low
    }

    pub fn contains(self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }

    /// The nearest value within the range. NaN stays NaN.
    pub fn clamp(self, value: f64) -> f64 {
        if value.is_nan() { value } else { value.max(self.low).min(self.high) }
    }
}

soilflow_records::record! {
    /// A straight line.
    #[derive(Copy)]
    pub(crate) struct Line {
        intercept: Real,
        slope: Real,
    }
}

impl Line {
    /// The least-squares line through `(x, y)` points. It is level if x does not vary.
    pub fn fit(points: impl Iterator<Item = (f64, f64)> + Clone) -> Line {
        let xs = points.clone().map(|(x, _)| x);
        let (mean_x, mean_y) = (mean(xs.clone()), mean(points.clone().map(|(_, y)| y)));
        let covariance = mean(points.map(|(x, y)| (x - mean_x) * (y - mean_y)));
        let variance = mean(xs.clone().map(|x| (x - mean_x).powi(2)));
        let varies = variance > 0.0 && Span::of(xs).width() > 0.0;
        let slope = if varies { covariance / variance } else { 0.0 };
        Line { intercept: real(mean_y - slope * mean_x), slope: real(slope) }
    }

    pub fn at(self, x: f64) -> f64 {
        self.intercept.0 + self.slope.0 * x
    }
}

/// (AᵀA + λI)⁻¹Aᵀ for entries of order 1, with λ just large enough to give a column of zeros, or
/// a repeated one, the answer of least norm.
pub(crate) fn pseudo_inverse(a: &Array2<f64>) -> Array2<f64> {
    const RIDGE: f64 = 1e-6;
    let columns = a.ncols();
    let gram = a.t().dot(a) + Array2::<f64>::eye(columns) * RIDGE;
    // Only entries that are not finite leave it without a factor.
    let unsolved = || Array2::from_elem((columns, a.nrows()), f64::NAN);
    Cholesky::of(gram).map_or_else(unsolved, |factor| factor.solve(a.t().to_owned()))
}
