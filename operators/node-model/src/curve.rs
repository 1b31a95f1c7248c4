//! Moisture from permittivity, and permittivity from the water absorption band.

use serde::{Deserialize, Serialize};
use soilflow_records::Curve;

use crate::blend::{Blend, WATER_BAND};
use crate::linear::{Line, Span, median};

/// Blends are pooled into levels this many steps apart over their range of moisture.
const MOISTURE_STEPS: f64 = 10.0;

/// What the training blends say about water.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Curves {
    /// `(√ε, moisture)`, rising in both.
    knots: Vec<(f64, f64)>,
    /// From the 1450 nm voltage to √ε.
    water_band: Line,
}

impl Curves {
    /// Takes rows by rising moisture. `None` unless permittivity rises with it.
    ///
    /// Each level of moisture counts once, through its medians, however many blends vary other
    /// properties at that level.
    pub fn fit(sorted: &[Blend]) -> Option<Curves> {
        let range = Span::of(sorted.iter().map(|row| row.labels[0]));
        let step = range.width() / MOISTURE_STEPS;
        if step <= 0.0 {
            return None;
        }
        let level = |row: &Blend| ((row.labels[0] - range.low) / step).round();
        let levels = sorted.chunk_by(|a, b| level(a) == level(b));

        // Pool adjacent violators: merge a level with the drier one until √ε rises.
        let mut blocks: Vec<std::ops::Range<usize>> = Vec::new();
        let mut end = 0;
        for level in levels.clone() {
            let mut block = end..end + level.len();
            end = block.end;
            while let Some(drier) = blocks.pop_if(|drier| {
                sqrt_permittivity(&sorted[drier.clone()])
                    >= sqrt_permittivity(&sorted[block.clone()])
            }) {
                block.start = drier.start;
            }
            blocks.push(block);
        }
        let knots: Vec<_> = blocks
            .into_iter()
            .map(|block| &sorted[block])
            .map(|rows| (sqrt_permittivity(rows), median(rows.iter().map(|row| row.labels[0]))))
            .collect();
        let water_band = Line::fit(levels.map(|rows| {
            (median(rows.iter().map(|row| row.volts[WATER_BAND])), sqrt_permittivity(rows))
        }));
        (knots.len() > 1).then_some(Curves { knots, water_band })
    }

    /// Moisture in m³/m³, from 0 to 1.
    pub fn moisture(&self, curve: Curve, permittivity: f64) -> f64 {
        let moisture = match curve {
            Curve::Lab => self.lab(permittivity),
            Curve::Topp => topp(permittivity),
            // SoilX, equation 1.
            Curve::Soilx => 0.1138 * permittivity.sqrt() - 0.1758,
        };
        moisture.clamp(0.0, 1.0)
    }

    /// √ε from voltages alone, between that of air and that of water.
    pub fn sqrt_permittivity(&self, volts: &[f64; 7]) -> f64 {
        self.water_band.at(volts[WATER_BAND]).clamp(1.0, 9.0)
    }

    /// Linear in √ε between the knots. Beyond them it rises as Topp's curve does, which flattens
    /// towards saturation where a straight line would not.
    fn lab(&self, permittivity: f64) -> f64 {
        let root = permittivity.sqrt();
        let next = self.knots.partition_point(|&(knot, _)| knot < root);
        let below = next.checked_sub(1).and_then(|index| self.knots.get(index));
        match (below, self.knots.get(next)) {
            (Some((x0, y0)), Some((x1, y1))) => y0 + (y1 - y0) * (root - x0) / (x1 - x0),
            (Some((x, y)), None) | (None, Some((x, y))) => y + topp(permittivity) - topp(x * x),
            (None, None) => f64::NAN,
        }
    }
}

/// Topp, Davis and Annan (1980). It rises at every permittivity.
pub(crate) fn topp(permittivity: f64) -> f64 {
    -0.053 + 0.0292 * permittivity - 5.5e-4 * permittivity.powi(2) + 4.3e-6 * permittivity.powi(3)
}

fn sqrt_permittivity(rows: &[Blend]) -> f64 {
    median(rows.iter().map(|row| row.permittivity.sqrt()))
}
