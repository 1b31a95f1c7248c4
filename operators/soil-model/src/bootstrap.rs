//! Whether a model clearly beats the mean: the one test that every regression must pass.

use rand::Rng;

use crate::MIN_GROUPS;

/// A model that explains less is of no use, however sure that little is.
pub const MIN_R2: f64 = 0.05;
const RESAMPLES: usize = 2000;
/// Resamples in which R² may fail to exceed zero: one in a hundred.
const MAX_FAILURES: usize = RESAMPLES / 100;

/// Over some rows: their number, and the sums of values, squared values and squared errors.
pub type Sums = [f64; 4];

/// Those of one row. `level` is any value near the rows', which keeps the squares small.
pub fn sums(observed: f64, predicted: f64, level: f64) -> Sums {
    [1.0, observed - level, (observed - level).powi(2), (observed - predicted).powi(2)]
}

/// Those of several sets of rows together.
pub fn total(terms: impl IntoIterator<Item = Sums>) -> Sums {
    terms.into_iter().fold([0.0; 4], |sums, term| std::array::from_fn(|i| sums[i] + term[i]))
}

/// Zero where the values do not vary.
pub fn r_squared([rows, sum, squares, errors]: Sums) -> f64 {
    let variation = squares - sum * sum / rows;
    if variation > 0.0 { 1.0 - errors / variation } else { 0.0 }
}

/// Whether R² is above zero in 99% of bootstrap resamples of some groups of rows.
pub fn is_above_zero(groups: &[Sums], mut rng: impl Rng) -> bool {
    let mut resample = || total(groups.iter().map(|_| groups[rng.random_range(0..groups.len())]));
    groups.len() >= MIN_GROUPS
        && (0..RESAMPLES).filter(|_| r_squared(resample()) <= 0.0).count() <= MAX_FAILURES
}
