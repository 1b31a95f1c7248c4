//! One number for each pixel of a block, in a form that the compiler turns into vectors.
//!
//! All of this is inlined into functions that are compiled once per instruction set. Nothing is
//! fused or reordered, so every processor gives the same result.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use soilflow_numeric::vectorised_fn;

/// Pixels in a block: four vectors of AVX2.
pub(crate) const LANES: usize = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(align(64))]
pub(crate) struct Lanes(pub [f32; LANES]);

impl Lanes {
    #[inline(always)]
    pub fn each(value: impl Fn(usize) -> f32) -> Lanes {
        let mut lanes = Lanes::default();
        for (lane, slot) in lanes.0.iter_mut().enumerate() {
            *slot = value(lane);
        }
        lanes
    }

    /// Sets each row from its item.
    #[inline(always)]
    pub fn set_rows<T: Copy>(
        rows: &mut [Lanes],
        items: impl IntoIterator<Item = T>,
        value: impl Fn(f32, T, usize) -> f32,
    ) {
        for (row, item) in rows.iter_mut().zip(items) {
            *row = Lanes::each(|lane| value(row.0[lane], item, lane));
            // Else the compiler vectorises across the rows, with slow gathers.
            std::hint::black_box(());
        }
    }

    /// The first values, and zeros if there are too few.
    #[inline(always)]
    pub fn load(values: &[f32]) -> Lanes {
        values.first_chunk().map_or_else(
            || {
                let mut padded = Lanes::default();
                padded.0[..values.len()].copy_from_slice(values);
                padded
            },
            |values| Lanes(*values),
        )
    }
}

vectorised_fn! {
    /// The sum of the rows, each times its weight.
    pub(crate) fn weigh(weights: &[f32], rows: &[Lanes]) -> Lanes {
        let ((weights, last_weight), (rows, last_row)) = (weights.as_chunks(), rows.as_chunks());
        let mut sum = Lanes::default();
        // In pairs, so that fewer additions wait for each other.
        for ([u, v], [a, b]) in weights.iter().zip(rows) {
            sum = Lanes::each(|l| sum.0[l] + (u * a.0[l] + v * b.0[l]));
        }
        for (weight, row) in last_weight.iter().zip(last_row) {
            sum = Lanes::each(|l| sum.0[l] + weight * row.0[l]);
        }
        sum
    }
}

/// The logarithm of a positive, normal number: that of its power of two, plus 2 artanh((m − 1) /
/// (m + 1)) for the rest.
#[inline(always)]
pub(crate) fn ln(x: f32) -> f32 {
    let shifted = x.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits());
    let m = f32::from_bits((shifted & 0x7f_ffff) + FRAC_1_SQRT_2.to_bits());
    let s = (m - 1.0) / (m + 1.0);
    let z = s * s;
    (shifted as i32 >> 23) as f32 * LN_2 + s * (2.0 + z * (2.0 / 3.0 + z * (0.4 + z * (2.0 / 7.0))))
}

/// e⁻ˣ for x ≥ 0, as a power of two times Taylor's series of the rest. It stops falling at e⁻⁴⁰.
#[inline(always)]
pub(crate) fn decay(x: f32) -> f32 {
    /// Adding this rounds a number, and leaves it in the lowest bits, biased as an exponent is.
    const ROUNDER: f32 = (3 << 22) as f32 + 127.0;
    let x = if x < 40.0 { -x } else { -40.0 };
    let rounded = x * LOG2_E + ROUNDER;
    let r = x - (rounded - ROUNDER) * LN_2;
    let tail = 1.0 / 6.0 + r * (1.0 / 24.0 + r * (1.0 / 120.0 + r * (1.0 / 720.0)));
    (1.0 + r * (1.0 + r * (0.5 + r * tail))) * f32::from_bits(rounded.to_bits() << 23)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_logarithm_and_the_decay_agree_with_the_librarys() {
        for x in (50..200_000).map(|step| step as f32 * 1e-4) {
            assert!((f64::from(ln(x)) - f64::from(x).ln()).abs() < 6e-7, "{x}");
            assert!((f64::from(decay(x)) / f64::from(-x).exp() - 1.0).abs() < 2e-6, "{x}");
        }
    }
}
