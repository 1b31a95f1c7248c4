//! A reading's moisture, by the best method that its inputs allow.

use std::ops::RangeInclusive;

use soilflow_records::{Curve, Estimate, MoistureCurve, Real};

use crate::NodeModel;
use crate::curve::topp;
use crate::model::bounded;
use crate::predictor::{Method, Source};

/// From oven-dry to saturated soil. Air is 1 and water about 80.
const SOIL_PERMITTIVITY: RangeInclusive<f64> = 2.0..=50.0;
/// Standard errors in half of a 90% normal interval.
const Z_90: f64 = 1.645;

/// Volumetric water content, and where it came from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moisture {
    /// In m³/m³.
    pub estimate: Estimate,
    /// `lab`, `topp` or `soilx`, or `vnir` if the permittivity was inferred from voltages.
    pub method: &'static str,
}

/// A moisture before its offset.
struct Candidate {
    value: f64,
    half_width: f64,
    validated: bool,
    method: &'static str,
}

impl NodeModel {
    /// Moisture from a permittivity with its standard error, from voltages, or from the better.
    ///
    /// The lab curve is the default. Voltages stand in for a missing permittivity, through the
    /// same curve; if the user chose no curve, they also replace one that is less precise than
    /// they are. `None` if there is no usable input.
    pub fn moisture(
        &self,
        permittivity: Option<(f64, f64)>,
        volts: Option<&[Real; 7]>,
        curve: MoistureCurve,
    ) -> Option<Moisture> {
        let chosen = curve.curve.unwrap_or(Curve::Lab);
        let measured = permittivity
            .filter(|&(value, sigma)| value > 0.0 && value.is_finite() && sigma.is_finite());
        let inferred = || volts.and_then(|volts| self.by_vnir(chosen, &volts.map(f64::from)));
        let best = match measured {
            None => inferred()?,
            Some((value, sigma)) => {
                let measured = self.by_permittivity(chosen, value, sigma);
                // A node in air or water measures no soil with its photodiodes either.
                let replaceable = curve.curve.is_none() && SOIL_PERMITTIVITY.contains(&value);
                let better = |inferred: &Candidate| {
                    inferred.validated && inferred.half_width < measured.half_width
                };
                (replaceable && sigma > 0.0)
                    .then(inferred)
                    .flatten()
                    .filter(better)
                    .unwrap_or(measured)
            }
        };
        let estimate = bounded(best.value + curve.offset.0, best.half_width, 1.0, best.validated)?;
        Some(Moisture { estimate, method: best.method })
    }

    fn by_permittivity(&self, curve: Curve, permittivity: f64, sigma: f64) -> Candidate {
        let method = Method::Curve(Source::Measured, curve);
        let figures = self.figures(method);
        let at = |permittivity: f64| self.predictor.curves.moisture(curve, permittivity.max(1.0));
        let noise = (at(permittivity + Z_90 * sigma) - at(permittivity - Z_90 * sigma)).abs() / 2.0;
        // Twice the baseline's mean error is about half the width of its 90% interval.
        let informative = noise < 2.0 * figures.baseline_mae;
        Candidate {
            value: at(permittivity),
            half_width: figures.half_width.hypot(noise) + self.extrapolation(permittivity),
            validated: figures.validated
                && informative
                && SOIL_PERMITTIVITY.contains(&permittivity),
            method: method.name(),
        }
    }

    fn by_vnir(&self, curve: Curve, volts: &[f64; 7]) -> Option<Candidate> {
        let figures = self.figures(Method::Curve(Source::Vnir, curve));
        // An inferred permittivity cannot be known better than a measured one.
        let floor = self.figures(Method::Curve(Source::Measured, curve)).half_width;
        let permittivity = self.predictor.curves.sqrt_permittivity(volts).powi(2);
        volts.iter().all(|volts| volts.is_finite()).then(|| Candidate {
            value: self.predictor.curves.moisture(curve, permittivity),
            half_width: figures.half_width.max(floor) + self.extrapolation(permittivity),
            validated: figures.validated && self.domain.holds_volts(volts),
            method: "vnir",
        })
    }

    /// An allowance beyond the permittivities seen, where no error was measured: half of the
    /// moisture that Topp's curve gains over the distance.
    fn extrapolation(&self, permittivity: f64) -> f64 {
        let nearest = self.domain.permittivity.clamp(permittivity);
        (topp(permittivity) - topp(nearest)).abs() / 2.0
    }
}
