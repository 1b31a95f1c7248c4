//! All that is fitted to the training blends, and the methods by which it predicts.

use std::array::from_fn;

use serde::{Deserialize, Serialize};
use soilflow_numeric::mean;
use soilflow_records::Curve;

use crate::blend::Blend;
use crate::curve::Curves;
use crate::figures::Outcome;
use crate::projection::Ensemble;

/// What a row's permittivity comes from.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Source {
    Measured,
    Vnir,
}

/// One way to predict one property. Each has its own interval and its own `validated`.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Method {
    /// Moisture, by a curve.
    Curve(Source, Curve),
    /// The property with this index, by 3CL.
    Contrastive(Source, usize),
}

impl Method {
    pub const COUNT: usize = 18;

    /// Every method, in the order of [`Method::index`].
    pub fn all() -> [Method; Method::COUNT] {
        const SOURCES: [Source; 2] = [Source::Measured, Source::Vnir];
        const CURVES: [Curve; 3] = [Curve::Lab, Curve::Topp, Curve::Soilx];
        from_fn(|index| match index {
            ..6 => Method::Curve(SOURCES[index / 3], CURVES[index % 3]),
            _ => Method::Contrastive(SOURCES[index / 6 - 1], index % 6),
        })
    }

    pub fn index(self) -> usize {
        match self {
            Method::Curve(source, curve) => 3 * source as usize + curve as usize,
            Method::Contrastive(source, property) => 6 + 6 * source as usize + property,
        }
    }

    pub fn property(self) -> usize {
        match self {
            Method::Curve(..) => 0,
            Method::Contrastive(_, property) => property,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Method::Curve(Source::Measured, Curve::Lab) => "lab",
            Method::Curve(Source::Measured, Curve::Topp) => "topp",
            Method::Curve(Source::Measured, Curve::Soilx) => "soilx",
            Method::Curve(Source::Vnir, Curve::Lab) => "vnir",
            Method::Curve(Source::Vnir, Curve::Topp) => "vnir-topp",
            Method::Curve(Source::Vnir, Curve::Soilx) => "vnir-soilx",
            Method::Contrastive(Source::Measured, _) => "3cl",
            Method::Contrastive(Source::Vnir, _) => "3cl-vnir",
        }
    }
}

/// Gives values, and knows nothing of their errors.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Predictor {
    pub curves: Curves,
    pub ensemble: Ensemble,
    mean_labels: [f64; 6],
}

/// What each method made of one held-out blend.
pub(crate) struct Trial {
    /// By [`Method::index`].
    pub outcomes: [Outcome; Method::COUNT],
    /// Of √ε from VNIR alone.
    pub sqrt_permittivity_error: f64,
}

impl Predictor {
    /// Takes rows by rising moisture. `None` unless permittivity rises with it.
    pub fn fit(sorted: &[Blend], members: u64) -> Option<Predictor> {
        Some(Predictor {
            curves: Curves::fit(sorted)?,
            ensemble: Ensemble::train(sorted, members),
            mean_labels: from_fn(|property| mean(sorted.iter().map(|row| row.labels[property]))),
        })
    }

    pub fn try_on(&self, row: &Blend, group: usize) -> Trial {
        let from_vnir = self.curves.sqrt_permittivity(&row.volts);
        let permittivity = [row.permittivity, from_vnir.powi(2)];
        let contrastive =
            permittivity.map(|value| self.ensemble.whole().predict(value, &row.volts));
        let outcomes = Method::all().map(|method| Outcome {
            group,
            observed: row.labels[method.property()],
            baseline: self.mean_labels[method.property()],
            predicted: match method {
                Method::Curve(source, curve) => {
                    self.curves.moisture(curve, permittivity[source as usize])
                }
                Method::Contrastive(source, property) => contrastive[source as usize][property],
            },
        });
        Trial { outcomes, sqrt_permittivity_error: from_vnir - row.permittivity.sqrt() }
    }

    /// Tries every row of a sorted table. Repeated measurements of a blend share a group.
    pub fn try_on_all(&self, sorted: &[Blend]) -> Vec<Trial> {
        let groups = crate::blend::replicates(sorted).enumerate();
        groups
            .flat_map(|(group, rows)| rows.iter().map(move |row| self.try_on(row, group)))
            .collect()
    }
}

/// One method's outcomes.
pub(crate) fn outcomes(trials: &[Trial], method: Method) -> Vec<Outcome> {
    trials.iter().map(|trial| trial.outcomes[method.index()]).collect()
}
