//! The loops over rows of numbers in which training and prediction spend their time.

use std::f64::consts::LOG2_E;

use pulp::{Arch, Simd, WithSimd};

/// Eight running sums, which the compiler keeps in vector registers.
pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    debug_assert_eq!(a.len(), b.len());
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        for (sum, (a, b)) in sums.iter_mut().zip(a.iter().zip(b)) {
            *sum += a * b;
        }
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

pub(crate) fn squared_distance(a: &[f32], b: &[f32]) -> f32 {
    Arch::new().dispatch(SquaredDistance(a, b))
}

struct SquaredDistance<'a>(&'a [f32], &'a [f32]);

impl WithSimd for SquaredDistance<'_> {
    type Output = f32;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> f32 {
        let ((a, a_end), (b, b_end)) = (S::as_simd_f32s(self.0), S::as_simd_f32s(self.1));
        let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
        let gap = simd.sub_f32s(simd.partial_load_f32s(a_end), simd.partial_load_f32s(b_end));
        let mut sums = [simd.splat_f32s(0.0); 4];
        for (a, b) in a.iter().zip(b) {
            for (sum, (&a, &b)) in sums.iter_mut().zip(a.iter().zip(b)) {
                let gap = simd.sub_f32s(a, b);
                *sum = simd.mul_add_e_f32s(gap, gap, *sum);
            }
        }
        let mut total = simd.mul_f32s(gap, gap);
        for (&a, &b) in a_rest.iter().zip(b_rest) {
            let gap = simd.sub_f32s(a, b);
            total = simd.mul_add_e_f32s(gap, gap, total);
        }
        let halves = [simd.add_f32s(sums[0], sums[1]), simd.add_f32s(sums[2], sums[3])];
        simd.reduce_sum_f32s(simd.add_f32s(total, simd.add_f32s(halves[0], halves[1])))
    }
}

/// Replaces each x by eˣ. Powers beyond ±700 count as that.
pub(crate) fn exponentiate(values: &mut [f64]) {
    Arch::new().dispatch(
        #[inline(always)]
        || {
            for value in values {
                *value = exp(*value);
            }
        },
    );
}

/// 2ᵏ eʳ, with |r| ≤ ln 2 / 2 and Taylor's series for eʳ. Unlike `f64::exp`, a loop over this
/// takes vector instructions.
#[inline(always)]
fn exp(power: f64) -> f64 {
    /// Adding this rounds to a whole number, and leaves it in the lowest bits.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    /// In two parts, the first so short that its multiples are exact.
    const LN_2: [f64; 2] = [355.0 / 512.0, -2.121_944_400_546_906e-4];
    const INVERSE_FACTORIALS: [f64; 13] = {
        let (mut terms, mut n) = ([1.0; 13], 1);
        while n < terms.len() {
            terms[n] = terms[n - 1] / n as f64;
            n += 1;
        }
        terms
    };
    let power = power.clamp(-700.0, 700.0);
    let rounded = power * LOG2_E + ROUNDER;
    let rest = power - (rounded - ROUNDER) * LN_2[0] - (rounded - ROUNDER) * LN_2[1];
    let series = INVERSE_FACTORIALS.iter().rev().fold(0.0, |sum, term| sum * rest + term);
    series * f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_of_every_length_are_the_plain_ones() {
        for length in 0..100 {
            let a: Vec<f32> = (0..length).map(|i| (i * 7 % 11) as f32).collect();
            let b: Vec<f32> = (0..length).map(|i| (i * 5 % 13) as f32).collect();
            let plain: f32 = a.iter().zip(&b).map(|(a, b)| (a - b).powi(2)).sum();
            assert_eq!(squared_distance(&a, &b), plain);
            assert_eq!(SquaredDistance(&a, &b).with_simd(pulp::Scalar), plain);
            let [a, b] = [a, b].map(|row| row.into_iter().map(f64::from).collect::<Vec<_>>());
            assert_eq!(dot(&a, &b), a.iter().zip(&b).map(|(a, b)| a * b).sum::<f64>());
        }
    }

    #[test]
    fn powers_of_e_are_those_of_the_standard_library() {
        let powers: Vec<f64> = (0..20_000).map(|step| -1.75e-6 * f64::from(step).powi(2)).collect();
        let mut values = powers.clone();
        exponentiate(&mut values);
        for (power, value) in powers.iter().zip(values) {
            assert!((value / power.exp() - 1.0).abs() < 1e-15, "{power}");
        }
        assert!(exp(f64::NEG_INFINITY) < 1e-300 && exp(f64::NAN).is_nan());
    }
}
