//! Complex numbers in lanes, and their sines and cosines without library calls.

use std::f64::consts::PI;

use rustfft::num_complex::Complex;
use soilflow_numeric::simd::{Doubles, Isa, LANES, Number, Singles};

/// The Taylor series of sin(h) / h and of cos(h) in h², highest term first.
const SINE: [f64; 6] =
    [-1.0 / 39_916_800.0, 1.0 / 362_880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0, 1.0];
const COSINE: [f64; 7] =
    [1.0 / 479_001_600.0, -1.0 / 3_628_800.0, 1.0 / 40_320.0, -1.0 / 720.0, 1.0 / 24.0, -0.5, 1.0];

/// The unit phasor of an angle in turns, to single precision.
#[inline(always)]
pub(super) fn phasor<T: Number>(turns: T) -> Complex<T> {
    // Half the angle is at most a right angle, up to which the series are good to 6e-8.
    let half = turns.centred_fraction() * turns.like(PI);
    let square = half * half;
    let root = Complex::new(series(&COSINE, square), series(&SINE, square) * half);
    times(root, root)
}

/// The phasors that undo some angles times a factor, however many turns those are.
#[inline(always)]
pub(super) fn conjugates<S: Isa>(isa: S, turns: Doubles<S>, factor: f64) -> Complex<Singles<S>> {
    let mut fractions = [0.0; LANES];
    for (narrow, wide) in
        fractions.iter_mut().zip((turns * turns.like(-factor)).centred_fraction().values())
    {
        *narrow = wide as f32;
    }
    phasor(Singles::new(isa, fractions))
}

#[inline(always)]
pub(super) fn widened<S: Isa>(isa: S, value: Complex<Singles<S>>) -> Complex<Doubles<S>> {
    let (mut wide, narrow) = ([[0.0; LANES]; 2], [value.re.values(), value.im.values()]);
    for (wide, &narrow) in wide.as_flattened_mut().iter_mut().zip(narrow.as_flattened()) {
        *wide = narrow.into();
    }
    Complex::new(Doubles::new(isa, wide[0]), Doubles::new(isa, wide[1]))
}

#[inline(always)]
fn series<T: Number>(terms: &[f64], x: T) -> T {
    let mut sum = x.like(terms[0]);
    for &term in &terms[1..] {
        sum = x.like(term).add_product(sum, x);
    }
    sum
}

#[inline(always)]
pub(super) fn times<T: Number>(a: Complex<T>, b: Complex<T>) -> Complex<T> {
    Complex::new((a.re * b.re).sub_product(a.im, b.im), (a.re * b.im).add_product(a.im, b.re))
}

/// `sum + a * b`.
#[inline(always)]
pub(super) fn add_product<T: Number>(sum: Complex<T>, a: Complex<T>, b: Complex<T>) -> Complex<T> {
    Complex::new(
        sum.re.add_product(a.re, b.re).sub_product(a.im, b.im),
        sum.im.add_product(a.re, b.im).add_product(a.im, b.re),
    )
}

#[inline(always)]
pub(super) fn in_all_lanes<S: Isa>(isa: S, value: Complex<f64>) -> Complex<Singles<S>> {
    Complex::new(Singles::all(isa, value.re as f32), Singles::all(isa, value.im as f32))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn phasors_match_the_library() {
        for turns in (-4000..4000).map(|step| f64::from(step).powi(3) / 8191.0) {
            assert!((phasor(turns) - Complex::cis(2.0 * PI * turns.fract())).norm() < 2e-7);
        }
    }
}
