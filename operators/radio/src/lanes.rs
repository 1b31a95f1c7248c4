//! Arithmetic on eight numbers at once, with instructions that are chosen at run time.
//!
//! Only code that is inlined into [`vectorised`] gets those instructions. So every function that
//! takes an [`Isa`] is `#[inline(always)]`, and uses plain loops where closures might not be inlined.

use std::ops::{Add, Div, Mul, Sub};

use pulp::{Simd, cast};

pub(crate) const LANES: usize = 8;

/// Evaluates an expression with the best [`Isa`] that the processor has.
macro_rules! vectorised {
    (|$isa:pat_param| $body:expr) => {
        'chosen: {
            #[cfg(target_arch = "x86_64")]
            if let Some(avx2) = pulp::x86::V3::try_new() {
                let $isa = avx2;
                break 'chosen avx2.vectorize($crate::lanes::once(
                    #[inline(always)]
                    || $body,
                ));
            }
            let $isa = pulp::Scalar256b;
            break 'chosen $body;
        }
    };
}
pub(crate) use vectorised;

/// Makes a closure `FnOnce` alone. Any other is called through a shim that the compiler may leave
/// out of line, where each instruction becomes a call and the receiver five times slower.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(crate) fn once<R, F: FnOnce() -> R>(closure: F) -> F {
    closure
}

/// An instruction set with 256-bit vectors.
pub(crate) trait Isa: Simd {
    /// Whether a multiplication and an addition are one instruction.
    const FUSES: bool;

    /// The sign bit of each lane, with the first lane's lowest.
    fn signs(self, values: Self::f32s) -> u8;
}

/// AVX2 and FMA.
#[cfg(target_arch = "x86_64")]
impl Isa for pulp::x86::V3 {
    const FUSES: bool = true;

    #[inline(always)]
    fn signs(self, values: Self::f32s) -> u8 {
        self.avx._mm256_movemask_ps(cast(values)) as u8
    }
}

/// Plain arrays, which the compiler maps to what every processor of the target has: SSE2 or Neon.
impl Isa for pulp::Scalar256b {
    const FUSES: bool = false;

    #[inline(always)]
    fn signs(self, values: Self::f32s) -> u8 {
        let values: [u32; LANES] = cast(values);
        values.iter().rev().fold(0, |signs, bits| signs << 1 | (bits >> 31) as u8)
    }
}

/// One number, or one in each lane.
pub(crate) trait Number:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    /// The bits of precision.
    const DIGITS: u32;

    /// A constant of the same type.
    fn like(self, value: f64) -> Self;
    /// `self + a * b`.
    fn add_product(self, a: Self, b: Self) -> Self;
    /// `self - a * b`.
    fn sub_product(self, a: Self, b: Self) -> Self;
    fn root(self) -> Self;

    /// What is left after taking the nearest whole number away.
    #[inline(always)]
    fn centred_fraction(self) -> Self {
        // A sum of this size has no bits left for a fraction.
        let large = self.like((3_u64 << (Self::DIGITS - 2)) as f64);
        self - ((self + large) - large)
    }
}

impl Number for f64 {
    const DIGITS: u32 = f64::MANTISSA_DIGITS;

    #[inline(always)]
    fn like(self, value: f64) -> f64 {
        value
    }

    #[inline(always)]
    fn add_product(self, a: f64, b: f64) -> f64 {
        self + a * b
    }

    #[inline(always)]
    fn sub_product(self, a: f64, b: f64) -> f64 {
        self - a * b
    }

    #[inline(always)]
    fn root(self) -> f64 {
        self.sqrt()
    }
}

macro_rules! operator {
    ($name:ident, [$($at:tt)+], $trait:ident, $method:ident, $instruction:ident) => {
        impl<S: Isa> $trait for $name<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                $name(self.0, [$(self.0.$instruction(self.1[$at], other.1[$at])),+])
            }
        }
    };
}

/// Defines a [`Number`] that is held in some registers, from the instructions that work on one.
macro_rules! lanes {
    (
        $name:ident: [$float:ty; LANES] in [$register:ident; $count:literal] at [$($at:tt)+],
        $add:ident $sub:ident $mul:ident $div:ident
        $splat:ident $fused_add:ident $fused_sub:ident $sqrt:ident $sum:ident
    ) => {
        #[derive(Clone, Copy)]
        pub(crate) struct $name<S: Isa>(S, [S::$register; $count]);

        impl<S: Isa> $name<S> {
            #[inline(always)]
            pub fn new(isa: S, values: [$float; LANES]) -> Self {
                $name(isa, cast(values))
            }

            #[inline(always)]
            pub fn all(isa: S, value: $float) -> Self {
                $name(isa, [isa.$splat(value); $count])
            }

            #[inline(always)]
            pub fn values(self) -> [$float; LANES] {
                cast(self.1)
            }

            #[inline(always)]
            pub fn sum(self) -> $float {
                let mut total = self.1[0];
                for &register in &self.1[1..] {
                    total = self.0.$add(total, register);
                }
                self.0.$sum(total)
            }
        }

        impl<S: Isa> Number for $name<S> {
            const DIGITS: u32 = <$float>::MANTISSA_DIGITS;

            #[inline(always)]
            fn like(self, value: f64) -> Self {
                Self::all(self.0, value as $float)
            }

            #[inline(always)]
            fn add_product(self, a: Self, b: Self) -> Self {
                if !S::FUSES {
                    return self + a * b;
                }
                $name(self.0, [$(self.0.$fused_add(a.1[$at], b.1[$at], self.1[$at])),+])
            }

            #[inline(always)]
            fn sub_product(self, a: Self, b: Self) -> Self {
                if !S::FUSES {
                    return self - a * b;
                }
                $name(self.0, [$(self.0.$fused_sub(a.1[$at], b.1[$at], self.1[$at])),+])
            }

            #[inline(always)]
            fn root(self) -> Self {
                $name(self.0, [$(self.0.$sqrt(self.1[$at])),+])
            }
        }

        operator!($name, [$($at)+], Add, add, $add);
        operator!($name, [$($at)+], Sub, sub, $sub);
        operator!($name, [$($at)+], Mul, mul, $mul);
        operator!($name, [$($at)+], Div, div, $div);
    };
}

lanes!(Singles: [f32; LANES] in [f32s; 1] at [0],
    add_f32s sub_f32s mul_f32s div_f32s
    splat_f32s mul_add_f32s negate_mul_add_f32s sqrt_f32s reduce_sum_f32s);
lanes!(Doubles: [f64; LANES] in [f64s; 2] at [0 1],
    add_f64s sub_f64s mul_f64s div_f64s
    splat_f64s mul_add_f64s negate_mul_add_f64s sqrt_f64s reduce_sum_f64s);

impl<S: Isa> Singles<S> {
    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Singles(self.0, [self.0.max_f32s(self.1[0], other.1[0])])
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        Singles(self.0, [self.0.min_f32s(self.1[0], other.1[0])])
    }

    /// `then` in the lanes that are below those of `limit`, and `otherwise` in the rest.
    #[inline(always)]
    pub fn if_below(self, limit: Self, then: Self, otherwise: Self) -> Self {
        let is_below = self.0.less_than_f32s(self.1[0], limit.1[0]);
        Singles(self.0, [self.0.select_f32s(is_below, then.1[0], otherwise.1[0])])
    }

    #[inline(always)]
    pub fn largest(self) -> f32 {
        self.0.reduce_max_f32s(self.1[0])
    }

    /// The lanes that are below those of `other`.
    #[inline(always)]
    pub fn below(self, other: Self) -> LaneSet {
        LaneSet(self.0.signs((self - other).1[0]))
    }
}

/// Some lanes' numbers, in order.
pub(crate) struct LaneSet(u8);

impl Iterator for LaneSet {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let lane = (self.0 != 0).then_some(self.0.trailing_zeros() as usize)?;
        self.0 &= self.0 - 1;
        Some(lane)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every operation, on numbers for which none rounds.
    #[inline(always)]
    fn check<S: Isa>(isa: S) {
        #[inline(always)]
        fn mixed<T: Number>(x: T) -> T {
            let quarter = x / x.like(4.0);
            (x * x).root().add_product(x, quarter).sub_product(x, x) + quarter.centred_fraction()
        }
        let values = [3.0, -1.0, 4.0, -9.0, 5.0, 7.0, -3.0, 0.0];
        let expected = values.map(|x: f64| x.abs() - 0.75 * x * x + x / 4.0 - (x / 4.0).round());
        let singles = Singles::new(isa, values.map(|x| x as f32));
        assert_eq!(values.map(mixed), expected);
        assert_eq!(mixed(Doubles::new(isa, values)).values(), expected);
        assert_eq!(mixed(singles).values().map(f64::from), expected);
        assert_eq!((singles.sum(), Doubles::new(isa, values).sum()), (6.0, 6.0));
        assert_eq!((singles.largest(), singles.max(singles.like(4.0)).sum()), (7.0, 36.0));
        assert_eq!(singles.below(singles.like(3.0)).collect::<Vec<_>>(), [1, 3, 6, 7]);
        let three = singles.like(3.0);
        assert_eq!(singles.if_below(three, singles, three).values(), singles.min(three).values());
    }

    #[test]
    fn lanes_agree_with_plain_numbers() {
        check(pulp::Scalar256b);
        vectorised!(|isa| check(isa));
    }
}
