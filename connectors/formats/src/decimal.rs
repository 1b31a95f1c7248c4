//! Rounding to significant digits, far quicker than by printing.

/// Each is exact as an `f64`.
const POWERS_OF_TEN: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
    1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
];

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
