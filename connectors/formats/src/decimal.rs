//! Quick, exact conversions of the short decimal numbers that nearly all readings are.
//!
//! A whole number under 10¹⁵ and a power of ten up to 10²² are both exact as `f64`, so their
//! quotient is correctly rounded (Clinger 1990, "How to read floating point numbers accurately").

const POWERS_OF_TEN: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
    1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
];
/// An `f64` tells apart all numbers with this many digits.
pub(crate) const EXACT_DIGITS: usize = 15;

/// The value of text such as `-12.5`, and its other value if its point may be a thousands mark.
///
/// Any other spelling gives `None`.
#[inline]
pub(crate) fn plain(text: &str) -> Option<(f64, Option<f64>)> {
    let (sign, unsigned) = match text.as_bytes() {
        [b'-', rest @ ..] => (-1.0, rest),
        all => (1.0, all),
    };
    let (mut digits, mut point) = (0_i64, None);
    for (index, byte) in unsigned.iter().enumerate() {
        match byte {
            b'0'..=b'9' => digits = digits.wrapping_mul(10).wrapping_add(i64::from(byte - b'0')),
            b'.' if point.is_none() => point = Some(index),
            _ => return None,
        }
    }
    let whole = point.unwrap_or(unsigned.len());
    let places = point.map_or(0, |point| unsigned.len() - point - 1);
    if whole == 0 || (point.is_some() && places == 0) {
        return None;
    }
    if whole + places > EXACT_DIGITS {
        let value = text.parse::<f64>().ok().filter(|value| value.is_finite())?;
        return Some((value, None));
    }
    let may_group = places == 3 && whole <= 3 && unsigned[0] != b'0';
    let digits = sign * digits as f64;
    Some((digits / POWERS_OF_TEN[places], may_group.then_some(digits)))
}

/// Rounds to 12 significant digits.
pub(crate) fn to_12_digits(value: f64) -> f64 {
    let size = value.abs();
    if let Some(power) = POWERS_OF_TEN.iter().find(|power| size * *power >= 1e11) {
        let scaled = size * power;
        let rounded = (scaled + 0.5) as i64 as f64;
        // The product's own error, under 0.0001, could tip only a value that is nearly halfway.
        if scaled < 1e12 && (scaled - rounded).abs() < 0.499 {
            return (rounded / power).copysign(value);
        }
    }
    format!("{value:.11e}").parse().unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn rounding_is_that_of_printing() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        for _ in 0..20_000 {
            let digits = match random.random_range(0..3) {
                0 => random.random_range(-10.0..10.0),
                1 => random.random_range(1e11..1e12_f64).floor() + 0.5,
                _ => 1.0 + random.random_range(-1e-12..1e-12),
            };
            let value = digits * 10_f64.powi(random.random_range(-25..15));
            assert_eq!(Ok(to_12_digits(value)), format!("{value:.11e}").parse(), "{value}");
        }
    }
}
