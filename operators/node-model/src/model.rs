//! A trained node model, and its 3CL estimates.

use std::array::from_fn;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use soilflow_records::{Estimate, NODE_PROPERTIES, Real};

use crate::blend::CEILINGS;
use crate::domain::Domain;
use crate::figures::Figures;
use crate::inference::Pruned;
use crate::predictor::{Method, Predictor, Source};

/// Turns a node's permittivity and voltages into soil properties. It is cheap to clone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NodeModel {
    pub(crate) predictor: Arc<Predictor>,
    pub(crate) domain: Arc<Domain>,
    /// By [`Method::index`].
    pub(crate) figures: Arc<[Figures; Method::COUNT]>,
    /// The standard error of √ε from VNIR alone.
    pub(crate) sqrt_permittivity_sigma: f64,
    /// Derived from the rest when it is first needed.
    #[serde(skip)]
    pub(crate) pruned: Arc<Pruned>,
}

/// How one method did on the rows held out from training. Errors are in the property's unit.
#[derive(Clone, Debug, PartialEq)]
pub struct Skill {
    /// One of [`NODE_PROPERTIES`].
    pub property: &'static str,
    /// A moisture curve (`lab`, `topp`, `soilx`), the same with permittivity inferred from VNIR
    /// (`vnir`, `vnir-topp`, `vnir-soilx`), `3cl`, or `3cl-vnir` for 3CL without a permittivity.
    pub method: &'static str,
    /// How many rows were held out.
    pub rows: usize,
    /// The mean absolute error.
    pub mae: f64,
    /// That of always giving the training mean.
    pub baseline_mae: f64,
    /// The share of variance explained, or 0 if the property does not vary.
    pub r2: f64,
    /// The share of rows inside a 90% interval sized on the other blends.
    pub coverage: f64,
    /// Whether the method has shown skill, so that its estimates can be validated.
    pub validated: bool,
}

impl NodeModel {
    /// The held-out figures of every method, as measured in training.
    pub fn skill(&self) -> Vec<Skill> {
        let skill = |(method, figures): (Method, &Figures)| Skill {
            property: NODE_PROPERTIES[method.property()],
            method: method.name(),
            rows: figures.rows,
            mae: figures.mae,
            baseline_mae: figures.baseline_mae,
            r2: figures.r2,
            coverage: figures.coverage,
            validated: figures.validated,
        };
        Method::all().into_iter().zip(self.figures.iter()).map(skill).collect()
    }

    /// Raw 3CL estimates of [`NODE_PROPERTIES`] for each row of permittivity and voltages, or
    /// `None` where they are not finite.
    ///
    /// A missing permittivity is inferred from the voltages, and the intervals are then those
    /// measured for that case. A row's result does not depend on the other rows, or on the processor.
    pub fn estimate_all(&self, rows: &[(Option<f64>, [Real; 7])]) -> Vec<[Option<Estimate>; 6]> {
        let estimate = |(permittivity, volts): &(Option<f64>, [Real; 7])| {
            let volts = volts.map(f64::from);
            let (source, permittivity) = match *permittivity {
                Some(measured) => (Source::Measured, measured),
                None => (Source::Vnir, self.predictor.curves.sqrt_permittivity(&volts).powi(2)),
            };
            let familiar =
                self.domain.holds_volts(&volts) && self.domain.holds_permittivity(permittivity);
            let network = self.pruned.network(
                &self.predictor.ensemble,
                &self.domain.volts,
                permittivity,
                &volts,
            );
            let values = network.predict(permittivity, &volts);
            from_fn(|property| {
                let figures = self.figures(Method::Contrastive(source, property));
                let validated = figures.validated && familiar;
                bounded(values[property], figures.half_width, CEILINGS[property], validated)
            })
        };
        rows.iter().map(estimate).collect()
    }

    /// √ε from the 1450 nm voltage, and its standard error. `None` for implausible voltages.
    pub fn sqrt_permittivity(&self, volts: &[Real; 7]) -> Option<(f64, f64)> {
        let volts = volts.map(f64::from);
        let root = self.predictor.curves.sqrt_permittivity(&volts);
        self.domain.holds_volts(&volts).then_some((root, self.sqrt_permittivity_sigma))
    }

    pub(crate) fn figures(&self, method: Method) -> &Figures {
        &self.figures[method.index()]
    }
}

/// A value with a symmetric interval, both kept from 0 to `ceiling`.
pub(crate) fn bounded(
    value: f64,
    half_width: f64,
    ceiling: f64,
    validated: bool,
) -> Option<Estimate> {
    if !value.is_finite() {
        return None;
    }
    let value = value.clamp(0.0, ceiling);
    let end = |end: f64| end.clamp(0.0, ceiling);
    Estimate::new(value, end(value - half_width), end(value + half_width), validated)
}
