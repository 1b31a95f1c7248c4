//! One number for each of several bands, in a vector register.
//!
//! The bands of a patch share its mask, so they all take the same steps. Code on [`Lanes`] must be
//! inlined into the function that `pulp` dispatches, or it is compiled without vector
//! instructions: hence `inline(always)`, and loops in place of closures.

use std::ops::{Add, Div, Mul, Sub};
use std::slice;

use pulp::{Simd, bytemuck};

/// Every processor's number of lanes divides this.
pub(crate) const MOST_LANES: usize = 8;

#[derive(Clone, Copy)]
// Otherwise every second one could straddle two lines of the cache.
#[cfg_attr(target_arch = "x86_64", repr(align(32)))]
pub(crate) struct Lanes<S: Simd>(S, S::f64s);

impl<S: Simd> Lanes<S> {
    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Lanes(simd, simd.splat_f64s(0.0))
    }

    /// `value` in every lane.
    #[inline(always)]
    pub fn all(self, value: f64) -> Self {
        Lanes(self.0, self.0.splat_f64s(value))
    }

    #[inline(always)]
    pub fn values(&self) -> &[f64] {
        bytemuck::cast_slice(slice::from_ref(&self.1))
    }

    #[inline(always)]
    pub fn values_mut(&mut self) -> &mut [f64] {
        bytemuck::cast_slice_mut(slice::from_mut(&mut self.1))
    }

    #[inline(always)]
    pub fn plus_product(self, a: Self, b: Self) -> Self {
        Lanes(self.0, self.0.mul_add_e_f64s(a.1, b.1, self.1))
    }

    #[inline(always)]
    pub fn minus_product(self, a: Self, b: Self) -> Self {
        Lanes(self.0, self.0.negate_mul_add_e_f64s(a.1, b.1, self.1))
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Lanes(self.0, self.0.sqrt_f64s(self.1))
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        Lanes(self.0, self.0.abs_f64s(self.1))
    }

    #[inline(always)]
    pub fn at_least(self, least: f64) -> Self {
        Lanes(self.0, self.0.max_f64s(self.1, self.all(least).1))
    }

    /// 1 where the two have the same sign bit, and −1 elsewhere.
    #[inline(always)]
    pub fn agreement(self, other: Self) -> Self {
        let simd = self.0;
        let sign = simd.and_f64s(simd.xor_f64s(self.1, other.1), self.all(-0.0).1);
        Lanes(simd, simd.or_f64s(sign, self.all(1.0).1))
    }

    /// `then` in the lanes that exceed `limit`, and `otherwise` in the rest.
    #[inline(always)]
    pub fn if_above(self, limit: f64, then: Self, otherwise: Self) -> Self {
        let is_above = self.0.greater_than_f64s(self.1, self.all(limit).1);
        Lanes(self.0, self.0.select_f64s(is_above, then.1, otherwise.1))
    }

    #[inline(always)]
    pub fn any_above(self, limit: f64) -> bool {
        self.0.reduce_max_f64s(self.1) > limit
    }
}

macro_rules! operator {
    ($name:ident, $method:ident, $instruction:ident) => {
        impl<S: Simd> $name for Lanes<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Lanes(self.0, self.0.$instruction(self.1, other.1))
            }
        }
    };
}

operator!(Add, add, add_f64s);
operator!(Sub, sub, sub_f64s);
operator!(Mul, mul, mul_f64s);
operator!(Div, div, div_f64s);
