//! Vector instructions that are chosen at run time: AVX2 with FMA, or what every processor has.
//! Plain loops also get AVX-512.
//!
//! Only code that is inlined into [`vectorised!`](crate::vectorised) gets those instructions. So
//! what it calls is `#[inline(always)]`, with plain loops where closures might not be inlined.

use std::ops::{Add, Div, Mul, Sub};

/// Plain arrays, which the compiler maps to SSE2 or Neon.
pub use pulp::Scalar256b as Portable;
/// AVX2 and FMA.
#[cfg(target_arch = "x86_64")]
pub use pulp::x86::V3 as Avx2;
/// AVX-512.
#[cfg(target_arch = "x86_64")]
pub use pulp::x86::V4 as Avx512;
use pulp::{Simd, cast};

/// The numbers in [`Singles`] and in [`Doubles`].
pub const LANES: usize = 8;

/// Evaluates an expression with the best [`Isa`](crate::simd::Isa) that the processor has.
#[macro_export]
macro_rules! vectorised {
    (|$isa:pat_param| $body:expr) => {
        'chosen: {
            #[cfg(target_arch = "x86_64")]
            if let Some(avx2) = $crate::simd::Avx2::try_new() {
                let $isa = avx2;
                break 'chosen avx2.vectorize($crate::simd::once(
                    #[inline(always)]
                    || $body,
                ));
            }
            let $isa = $crate::simd::Portable;
            $body
        }
    };
}

/// Defines a function of plain loops, which the compiler vectorises for each instruction set.
/// It fuses and reorders nothing, so every processor gives the same result.
#[macro_export]
macro_rules! vectorised_fn {
    (
        $(#[$attribute:meta])*
        $visibility:vis fn $name:ident $(<const $size:ident: usize>)?
        ($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)? $body:block
    ) => {
        $(#[$attribute])*
        $visibility fn $name $(<const $size: usize>)? ($($argument: $type),*) $(-> $result)? {
            // As arguments, references are known not to overlap. As captures they are not.
            #[inline(always)]
            fn inlined $(<const $size: usize>)? ($($argument: $type),*) $(-> $result)? $body
            #[cfg(target_arch = "x86_64")]
            if let Some(avx512) = $crate::simd::Avx512::try_new() {
                return avx512.vectorize($crate::simd::once(
                    #[inline(always)]
                    || inlined $(::<$size>)? ($($argument),*),
                ));
            }
            $crate::vectorised!(|_| inlined $(::<$size>)? ($($argument),*))
        }
    };
}

/// Makes a closure `FnOnce` alone. Any other is called through a shim that the compiler may leave
/// out of line, where each instruction becomes a call.
#[doc(hidden)]
#[inline(always)]
pub fn once<R, F: FnOnce() -> R>(closure: F) -> F {
    closure
}

/// An instruction set with 256-bit vectors.
pub trait Isa: Simd {
    /// Whether a multiplication and an addition are one instruction.
    const FUSES: bool;

    /// The sign bit of each lane, with the first lane's lowest.
    fn signs(self, values: Self::f32s) -> u8;

    /// The columns of a square of numbers.
    fn transpose(self, rows: [[f32; LANES]; LANES]) -> [[f32; LANES]; LANES];

    /// The sum of each row.
    fn row_sums(self, rows: [[f64; 4]; 4]) -> [f64; 4];

    /// Starts to load bytes into the cache, if it can do that without waiting for them.
    #[inline(always)]
    fn prefetch(self, _bytes: &[u8]) {}
}

#[cfg(target_arch = "x86_64")]
impl Isa for Avx2 {
    const FUSES: bool = true;

    #[inline(always)]
    fn signs(self, values: Self::f32s) -> u8 {
        self.avx._mm256_movemask_ps(cast(values)) as u8
    }

    #[inline(always)]
    fn transpose(self, rows: [[f32; LANES]; LANES]) -> [[f32; LANES]; LANES] {
        let mut rows: [std::arch::x86_64::__m256; LANES] = cast(rows);
        for _ in 0..2 {
            let before = rows;
            for (to, from) in [(0, 0), (2, 1), (4, 4), (6, 5)] {
                rows[to] = self.avx._mm256_unpacklo_ps(before[from], before[from + 2]);
                rows[to + 1] = self.avx._mm256_unpackhi_ps(before[from], before[from + 2]);
            }
        }
        let mut columns = rows;
        for at in 0..4 {
            columns[at] = self.avx._mm256_permute2f128_ps::<0x20>(rows[at], rows[at + 4]);
            columns[at + 4] = self.avx._mm256_permute2f128_ps::<0x31>(rows[at], rows[at + 4]);
        }
        cast(columns)
    }

    #[inline(always)]
    fn row_sums(self, [a, b, c, d]: [[f64; 4]; 4]) -> [f64; 4] {
        let first = self.avx._mm256_hadd_pd(cast(a), cast(b));
        let second = self.avx._mm256_hadd_pd(cast(c), cast(d));
        let lows = self.avx._mm256_permute2f128_pd::<0x20>(first, second);
        let highs = self.avx._mm256_permute2f128_pd::<0x31>(first, second);
        cast(self.avx._mm256_add_pd(lows, highs))
    }

    #[inline(always)]
    fn prefetch(self, bytes: &[u8]) {
        for line in bytes.as_chunks::<64>().0 {
            self.sse._mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(line.as_ptr().cast());
        }
    }
}

impl Isa for Portable {
    const FUSES: bool = false;

    #[inline(always)]
    fn signs(self, values: Self::f32s) -> u8 {
        let values: [u32; LANES] = cast(values);
        values.iter().rev().fold(0, |signs, bits| signs << 1 | (bits >> 31) as u8)
    }

    #[inline(always)]
    fn transpose(self, rows: [[f32; LANES]; LANES]) -> [[f32; LANES]; LANES] {
        std::array::from_fn(|column| rows.map(|row| row[column]))
    }

    #[inline(always)]
    fn row_sums(self, rows: [[f64; 4]; 4]) -> [f64; 4] {
        rows.map(|[a, b, c, d]| (a + b) + (c + d))
    }
}

/// One number, or one in each lane.
pub trait Number:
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
    /// The square root.
    fn root(self) -> Self;

    /// The nearest whole number, without the library call of `f64::round`.
    #[inline(always)]
    fn rounded(self) -> Self {
        // A sum of this size has no bits left for a fraction.
        let large = self.like((3_u64 << (Self::DIGITS - 2)) as f64);
        (self + large) - large
    }

    /// What is left after taking the nearest whole number away.
    #[inline(always)]
    fn centred_fraction(self) -> Self {
        self - self.rounded()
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

/// Implements methods that each are one instruction on two sets of registers.
macro_rules! binary {
    ($name:ident [$($at:tt)+] $(#[$doc:meta])* $visibility:vis $method:ident $instruction:ident) => {
        $(#[$doc])*
        #[inline(always)]
        $visibility fn $method(self, other: Self) -> Self {
            $name(self.0, [$(self.0.$instruction(self.1[$at], other.1[$at])),+])
        }
    };
}

/// Defines a [`Number`] that is held in some registers, from the instructions that work on one.
macro_rules! lanes {
    (
        $(#[$doc:meta])*
        $name:ident: [$float:ty; $lanes:expr] in [$register:ident; $count:literal] at [$($at:tt)+],
        $add:ident $sub:ident $mul:ident $div:ident $max:ident $min:ident $less:ident $select:ident
        $splat:ident $fused_add:ident $fused_sub:ident $sqrt:ident $abs:ident $sum:ident $top:ident
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        // Otherwise every second register could straddle two lines of the cache.
        #[cfg_attr(target_arch = "x86_64", repr(align(32)))]
        pub struct $name<S: Isa>(S, [S::$register; $count]);

        impl<S: Isa> $name<S> {
            /// One value in each lane.
            #[inline(always)]
            pub fn new(isa: S, values: [$float; $lanes]) -> Self {
                $name(isa, cast(values))
            }

            /// The same value in every lane.
            #[inline(always)]
            pub fn all(isa: S, value: $float) -> Self {
                $name(isa, [isa.$splat(value); $count])
            }

            /// The value in each lane.
            #[inline(always)]
            pub fn values(self) -> [$float; $lanes] {
                cast(self.1)
            }

            /// The sum of the lanes.
            #[inline(always)]
            pub fn sum(self) -> $float {
                let mut total = self.1[0];
                for &register in &self.1[1..] {
                    total = self.0.$add(total, register);
                }
                self.0.$sum(total)
            }

            /// The greatest of the lanes.
            #[inline(always)]
            pub fn largest(self) -> $float {
                let mut top = self.1[0];
                for &register in &self.1[1..] {
                    top = self.0.$max(top, register);
                }
                self.0.$top(top)
            }

            /// Each lane's magnitude.
            #[inline(always)]
            pub fn abs(self) -> Self {
                $name(self.0, [$(self.0.$abs(self.1[$at])),+])
            }

            /// `then` in the lanes that are below those of `limit`, and `otherwise` in the rest.
            #[inline(always)]
            pub fn if_below(self, limit: Self, then: Self, otherwise: Self) -> Self {
                let isa = self.0;
                let is_below = [$(isa.$less(self.1[$at], limit.1[$at])),+];
                $name(isa, [$(isa.$select(is_below[$at], then.1[$at], otherwise.1[$at])),+])
            }

            binary!($name [$($at)+] #[doc = "The greater in each lane."] pub max $max);
            binary!($name [$($at)+] #[doc = "The lesser in each lane."] pub min $min);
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

        impl<S: Isa> Add for $name<S> { type Output = Self; binary!($name [$($at)+] add $add); }
        impl<S: Isa> Sub for $name<S> { type Output = Self; binary!($name [$($at)+] sub $sub); }
        impl<S: Isa> Mul for $name<S> { type Output = Self; binary!($name [$($at)+] mul $mul); }
        impl<S: Isa> Div for $name<S> { type Output = Self; binary!($name [$($at)+] div $div); }
    };
}

lanes! {
    /// Eight numbers of single precision.
    Singles: [f32; LANES] in [f32s; 1] at [0],
    add_f32s sub_f32s mul_f32s div_f32s max_f32s min_f32s less_than_f32s select_f32s
    splat_f32s mul_add_f32s negate_mul_add_f32s sqrt_f32s abs_f32s reduce_sum_f32s reduce_max_f32s
}

lanes! {
    /// Eight numbers of double precision, in two registers.
    Doubles: [f64; LANES] in [f64s; 2] at [0 1],
    add_f64s sub_f64s mul_f64s div_f64s max_f64s min_f64s less_than_f64s select_f64s
    splat_f64s mul_add_f64s negate_mul_add_f64s sqrt_f64s abs_f64s reduce_sum_f64s reduce_max_f64s
}

lanes! {
    /// Four numbers of double precision.
    Quad: [f64; 4] in [f64s; 1] at [0],
    add_f64s sub_f64s mul_f64s div_f64s max_f64s min_f64s less_than_f64s select_f64s
    splat_f64s mul_add_f64s negate_mul_add_f64s sqrt_f64s abs_f64s reduce_sum_f64s reduce_max_f64s
}

impl<S: Isa> Singles<S> {
    /// Up to eight values, and then zeros.
    #[inline(always)]
    pub fn padded(isa: S, values: &[f32]) -> Self {
        Singles(isa, [isa.partial_load_f32s(values)])
    }

    /// The numbers of the lanes that are below those of `other`.
    #[inline(always)]
    pub fn below(self, other: Self) -> SetBits {
        SetBits(self.0.signs((self - other).1[0]).into())
    }
}

impl<S: Isa> Quad<S> {
    /// 1 where the two have the same sign bit, and −1 elsewhere.
    #[inline(always)]
    pub fn agreement(self, other: Self) -> Self {
        let isa = self.0;
        let sign = isa.and_f64s(isa.xor_f64s(self.1[0], other.1[0]), isa.splat_f64s(-0.0));
        Quad(isa, [isa.or_f64s(sign, isa.splat_f64s(1.0))])
    }
}

/// The positions of a number's set bits, from the lowest.
pub struct SetBits(pub u32);

impl Iterator for SetBits {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let position = (self.0 != 0).then_some(self.0.trailing_zeros() as usize)?;
        self.0 &= self.0 - 1;
        Some(position)
    }
}
