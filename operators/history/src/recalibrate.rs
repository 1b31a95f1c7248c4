//! Checking the node model against the lab samples that were taken beside nodes.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use soilflow_node_model::{Pair, Recalibration};
use soilflow_records::{
    Digest, NODE_PROPERTIES, Real, Sample, Shared, Time, real, record, unit_of,
};
use soilflow_tables::Model;

use crate::estimate::Estimated;
use crate::{NodeSettings, Setup};

record! {
    /// A lab result for one of the node model's outputs.
    pub struct LabValue {
        sample_id: String,
        /// When the sample was taken.
        pub time: Time,
        /// Its place in [`NODE_PROPERTIES`].
        property: usize,
        method: Option<String>,
        value: Real,
    }

    #[derive(Default)]
    pub(crate) struct NearestReadings(Vec<CalibrationPair>);

    /// A lab result with its node's reading that is nearest in time.
    pub struct CalibrationPair {
        lab: LabValue,
        #[serde(alias = "stay")]
        installation: Digest,
        gap: Duration,
        raw: Real,
    }

    /// How one property fares on this farm.
    pub struct Check {
        pub(crate) method: Option<String>,
        pairs: usize,
        /// The recalibration, or how many more samples it needs.
        pub(crate) fit: Result<Recalibration, usize>,
    }
}

/// By place in [`NODE_PROPERTIES`].
pub type Recalibrations = Shared<BTreeMap<usize, Check>>;

impl LabValue {
    /// How far in time from the sample a reading may be.
    pub const NEAR_IN_TIME: Duration = Duration::from_secs(7 * 24 * 3600);

    /// `None` for a result that cannot be set against the node model.
    pub fn of(sample: Sample) -> Option<LabValue> {
        // A lab's moisture is by mass, and a node's by volume.
        let property = NODE_PROPERTIES
            .iter()
            .position(|name| *name == sample.property && *name != "moisture")?;
        let value = sample
            .value
            .filter(|_| sample.censored.is_none() && sample.unit == unit_of(&sample.property))?;
        let Sample { sample_id, time, method, .. } = sample;
        Some(LabValue { sample_id, time: time?, property, method, value })
    }
}

impl NearestReadings {
    pub fn step(&mut self, setup: &Setup, reading: &Estimated) {
        let is_frozen = reading.temperature_c.is_some_and(soilflow_watch::may_be_frozen);
        let Some(properties) = reading.properties.as_ref().filter(|_| !is_frozen) else { return };
        let own = setup.installation_at(reading.time).id;
        for (_, lab) in setup.lab_values.iter().filter(|(beside, _)| *beside == own) {
            let gap = lab.time.distance(reading.time);
            let Some(raw) = properties[lab.property].filter(|_| gap <= LabValue::NEAR_IN_TIME)
            else {
                continue;
            };
            let pair =
                || CalibrationPair { lab: lab.clone(), installation: own, gap, raw: raw.value };
            match self.0.binary_search_by(|known| known.lab.cmp(lab)) {
                Ok(index) if gap < self.0[index].gap => self.0[index] = pair(),
                Ok(_) => {}
                Err(index) => self.0.insert(index, pair()),
            }
        }
    }

    pub fn pairs(&self) -> BTreeSet<CalibrationPair> {
        self.0.iter().cloned().collect()
    }
}

/// What the pairs of all nodes, in order, make of the node model.
pub fn recalibrations<'a>(pairs: impl IntoIterator<Item = &'a CalibrationPair>) -> Recalibrations {
    let mut sites = BTreeMap::new();
    let mut by_method: BTreeMap<_, Vec<Pair>> = BTreeMap::new();
    for CalibrationPair { lab, installation, raw, .. } in pairs {
        let next = sites.len() as u32;
        let pair =
            Pair { site: *sites.entry(installation).or_insert(next), raw: *raw, lab: lab.value };
        by_method.entry((lab.property, &lab.method)).or_default().push(pair);
    }
    // Methods are never pooled: a property follows the one with the most samples.
    let mut by_method: Vec<_> = by_method.into_iter().collect();
    by_method.sort_by_key(|(_, pairs)| pairs.len());
    let checks = by_method.into_iter().map(|((property, method), pairs)| {
        let fit = Recalibration::fit(&pairs);
        (property, Check { method: method.clone(), pairs: pairs.len(), fit })
    });
    Shared::new(checks.collect())
}

/// The name of the node model, as a recalibration may have changed it.
pub(crate) fn model_id(settings: &NodeSettings, fit: Option<&Recalibration>) -> String {
    match fit {
        Some(fit) => format!("{}-{}", settings.model_id(), Digest::of(fit).short()),
        None => settings.model_id(),
    }
}

/// The rows of `models` for the node model and its recalibrations.
pub fn model_rows(settings: &NodeSettings, recalibrations: &Recalibrations) -> Vec<Model> {
    let judged = |row: Model, fit, figures: [f64; 4], validated| {
        let [r2, mae, baseline_mae, coverage] =
            figures.map(|figure| figure.is_finite().then_some(real(figure)));
        let model_id = Some(model_id(settings, fit));
        Model { model_id, r2, mae, baseline_mae, coverage, validated, ..row }
    };
    let shipped = settings.model.skill().into_iter().map(|skill| {
        let row = Model::new("node", skill.method, skill.property, skill.rows);
        let figures = [skill.r2, skill.mae, skill.baseline_mae, skill.coverage];
        judged(row, None, figures, skill.validated)
    });
    let local = recalibrations.iter().map(|(&property, check)| {
        let row =
            Model::new("node", "samples beside nodes", NODE_PROPERTIES[property], check.pairs);
        let row = Model { method: check.method.clone(), ..row };
        match &check.fit {
            Err(more) => row.waiting(format!("{more} more samples beside nodes")),
            Ok(fit) => {
                let figures = [fit.r2.0, fit.mae.0, fit.baseline_mae.0, fit.coverage.0];
                judged(row, Some(fit), figures, fit.validated)
            }
        }
    });
    shipped.chain(local).collect()
}
