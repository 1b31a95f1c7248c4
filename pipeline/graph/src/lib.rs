//! The dataflow: functions from collections to collections, with no I/O and no clock.
//!
//! Dataflow time counts rounds of input. Measurement time is data, so a late record revises
//! results like any other change.

mod claim;
mod combine;
mod field_alerts;
mod fields;
mod inputs;
mod latest;
pub mod nodes;
pub mod radio;
pub mod soil;

use differential_dataflow::VecCollection;
use soilflow_records::{Day, Digest, NodeId, record};
use soilflow_tables::Row;

pub use claim::{Change, Claim, winner};
pub use fields::Fields;
pub use inputs::{Handles, Input, Inputs};

/// A collection that changes from round to round.
pub type Collection<'scope, D> = VecCollection<'scope, u64, D, isize>;

record! {
    /// What the graph derives.
    pub enum Output {
        /// A row of a table.
        Row(Row),
        /// Part of the state in which an open day leaves its node.
        End(NodeId, Day, nodes::DayEnd),
        /// A hash of all but its records that a node's rows depend on. Closed days that were
        /// derived under another hash are out of date.
        Context(NodeId, Digest),
        /// Work that must be done outside the dataflow.
        Task(soil::Task),
    }
}

/// How many sampled places the models need.
#[derive(Clone, Copy)]
pub struct MinSamples {
    /// A model for scenes, on bare soil.
    pub model: usize,
    /// The fields that those must lie in, for the model to be judged on whole fields held out.
    pub fields: usize,
    /// A map.
    pub map: usize,
}

/// The whole graph.
#[rustfmt::skip]
pub fn derive(inputs: Inputs<'_>, min_samples: MinSamples) -> Collection<'_, Output> {
    let Inputs { records, marks, installations, node_settings, soil_settings, fields, samples, scenes, libraries, finished } = inputs;
    let samples = soil::locate(claim::winners(samples), fields.clone());
    let scenes = soil::masked(claim::winners(scenes), soil_settings.clone());
    let lab = soil::measured(samples.clone());

    // Nodes: readings, estimates and their alerts.
    let setups = nodes::setups(marks.clone(), installations, fields.clone(), samples.clone(), node_settings.clone());
    let sensed = nodes::sense(records, setups.clone());
    let oriented = nodes::orient(sensed.clone(), marks.clone(), setups.clone());
    let estimated = nodes::estimate(sensed.clone(), oriented.result.clone(), setups.clone());
    let recalibrated = nodes::recalibrate(estimated.clone(), marks.clone(), setups.clone(), node_settings.clone());
    let watched = nodes::watch(estimated, marks, setups.clone(), recalibrated.result.clone());

    // Scenes: spectra, the models that samples train on them, and each field's estimates.
    let spectra = soil::measure_fields(scenes.clone(), fields.clone(), finished.clone());
    let examples = soil::measure_samples(scenes.clone(), samples.clone(), fields.clone(), finished.clone());
    let models = soil::train(examples.result.clone(), scenes.clone(), samples.clone(), finished.clone(), min_samples);
    let estimates = soil::predict(models.result.concat(libraries), spectra.result, finished.clone());

    // Limits, maps, and alerts about fields.
    let land = field_alerts::land(fields, lab.clone(), estimates.result.clone());
    let lab_alerts = field_alerts::measured(samples.clone(), soil_settings.clone(), land.clone());
    let open_by_lab = field_alerts::open_by_lab(lab_alerts.clone(), soil_settings.clone());
    let fitted = soil::fit_maps(samples.clone(), examples.result, soil_settings.clone(), finished.clone(), min_samples.map);
    let maps = soil::draw_maps(fitted.result, soil_settings.clone(), land.clone(), open_by_lab, finished);
    let alerts = field_alerts::rows(lab_alerts, maps.result.clone(), estimates.result.clone(), lab.clone(), soil_settings, land);
    let field_estimates = estimates.result.concat(maps.result.flat_map(soil::field_means));

    let rows = latest::rows(watched.result, lab, field_estimates.clone()).concatenate([
        alerts,
        field_estimates.map(Row::FieldEstimate),
        nodes::phase_rows(sensed),
        nodes::model_rows(node_settings, recalibrated.result.clone()),
        samples.map(soil::sample_row),
        scenes.map(soil::scene_row),
    ]);
    rows.map(Output::Row).concatenate([
        nodes::contexts(setups, oriented.result, recalibrated.result),
        oriented.outputs, recalibrated.outputs, watched.outputs,
        spectra.outputs, examples.outputs, models.outputs, estimates.outputs, fitted.outputs, maps.outputs,
    ])
}

/// One step of the graph.
pub(crate) struct Step<'scope, D: 'static> {
    /// What later steps build on.
    result: Collection<'scope, D>,
    /// What leaves the graph here.
    outputs: Collection<'scope, Output>,
}
