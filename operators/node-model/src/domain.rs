//! Whether an input resembles those on which a model was trained and judged.

use std::array::from_fn;

use serde::{Deserialize, Serialize};

use crate::blend::{Blend, WATER_BAND};
use crate::linear::Span;

/// The inputs that a model knows.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Domain {
    /// As seen, with no margin.
    pub permittivity: Span,
    pub volts: [Span; 7],
    least_contrast_volts: f64,
}

impl Domain {
    pub fn of(rows: &[Blend]) -> Domain {
        let volts = from_fn(|band| {
            let seen = Span::of(rows.iter().map(|row| row.volts[band]));
            // The lower margin is relative, so that it never takes in the 0 V of a dead channel.
            Span { low: seen.low - seen.low.abs() / 2.0, high: seen.high + seen.width() / 2.0 }
        });
        Domain {
            permittivity: Span::of(rows.iter().map(|row| row.permittivity)),
            volts,
            least_contrast_volts: Span::of(rows.iter().map(|row| contrast(&row.volts))).low / 2.0,
        }
    }

    /// False for dead, saturated or stuck photodiodes, and for soil unlike any seen.
    pub fn holds_volts(&self, volts: &[f64; 7]) -> bool {
        self.volts.iter().zip(volts).all(|(span, &volts)| span.contains(volts))
            && volts[WATER_BAND] > 0.0
            && contrast(volts) > self.least_contrast_volts
    }

    /// Whether a permittivity is within a tenth of the range seen.
    pub fn holds_permittivity(&self, permittivity: f64) -> bool {
        (0.9 * self.permittivity.low..=1.1 * self.permittivity.high).contains(&permittivity)
    }
}

/// The brightest band less the darkest. A failed module reads the same in all.
fn contrast(volts: &[f64; 7]) -> f64 {
    Span::of(volts.iter().copied()).width()
}
