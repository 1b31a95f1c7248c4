//! The loops over rows of numbers in which training and prediction spend their time.

use std::f64::consts::{LN_2, LOG2_E};
use std::iter::Sum;
use std::ops::{Add, Mul};

use crate::simd::{LANES, Number, Singles};
use crate::{vectorised, vectorised_fn};

/// NaN if there are no values.
pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(s, n), value| (s + value, n + 1.0));
    sum / count
}

/// The dot product of two rows of one length, in eight running sums that vectorise.
#[inline(always)]
pub fn dot<T: Copy + Default + Add<Output = T> + Mul<Output = T> + Sum>(a: &[T], b: &[T]) -> T {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sums = [T::default(); LANES];
    for (a, b) in a.iter().zip(b) {
        for (sum, (&a, &b)) in sums.iter_mut().zip(a.iter().zip(b)) {
            *sum = *sum + a * b;
        }
    }
    sums.into_iter().sum::<T>() + a_rest.iter().zip(b_rest).map(|(&a, &b)| a * b).sum::<T>()
}

/// Adds a multiple of `row` to `sum`.
#[inline(always)]
pub fn add_scaled(sum: &mut [f64], factor: f64, row: &[f64]) {
    for (sum, value) in sum.iter_mut().zip(row) {
        *sum += factor * value;
    }
}

/// The squared Euclidean distance between two rows of one length.
pub fn squared_distance(a: &[f32], b: &[f32]) -> f32 {
    vectorised!(|isa| {
        let ((a, a_end), (b, b_end)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
        let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
        let gap = Singles::padded(isa, a_end) - Singles::padded(isa, b_end);
        let (mut sums, mut total) = ([gap.like(0.0); 4], gap * gap);
        for (a, b) in a.iter().zip(b) {
            for (sum, (&a, &b)) in sums.iter_mut().zip(a.iter().zip(b)) {
                let gap = Singles::new(isa, a) - Singles::new(isa, b);
                *sum = sum.add_product(gap, gap);
            }
        }
        for (&a, &b) in a_rest.iter().zip(b_rest) {
            let gap = Singles::new(isa, a) - Singles::new(isa, b);
            total = total.add_product(gap, gap);
        }
        (total + ((sums[0] + sums[1]) + (sums[2] + sums[3]))).sum()
    })
}

vectorised_fn! {
    /// Replaces each x by eˣ. Powers beyond ±700 count as that.
    pub fn exponentiate(values: &mut [f64]) {
        for value in values {
            *value = exp(value.clamp(-700.0, 700.0));
        }
    }
}

/// eˣ for |x| ≤ 700, as 2ⁿ times Taylor's series of the rest. Unlike `f64::exp`, it vectorises.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    /// Adding this rounds a number, and leaves it in the lowest bits, biased as an exponent is.
    const ROUNDER: f64 = (3_u64 << 51) as f64 + 1023.0;
    let rounded = x * LOG2_E + ROUNDER;
    let r = x - (rounded - ROUNDER) * LN_2;
    let (r2, r4) = (r * r, (r * r) * (r * r));
    let low = (1.0 + r) + r2 * (0.5 + r * (1.0 / 6.0));
    let middle = (1.0 / 24.0 + r * (1.0 / 120.0)) + r2 * (1.0 / 720.0 + r * (1.0 / 5040.0));
    let high = (1.0 / 40_320.0 + r * (1.0 / 362_880.0))
        + r2 * (1.0 / 3_628_800.0 + r * (1.0 / 39_916_800.0));
    (low + r4 * (middle + r4 * high)) * f64::from_bits(rounded.to_bits() << 52)
}
