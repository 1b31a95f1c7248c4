//! The dataflow: functions from collections to collections, with no I/O and no clock.
//!
//! Dataflow time counts rounds of input. Measurement time is data, so a late record revises
//! results like any other change.

mod claim;
mod combine;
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

/// The whole graph. A soil model needs `min_samples` samples on bare soil.
pub fn derive(inputs: Inputs<'_>, min_samples: usize) -> Collection<'_, Output> {
    let Inputs {
        records,
        marks,
        installations,
        settings,
        fields,
        samples,
        scenes,
        libraries,
        finished,
    } = inputs;

    let samples = soil::locate(claim::winners(samples), fields.clone());
    let scenes = claim::winners(scenes);

    let setups = nodes::setups(
        marks.clone(),
        installations,
        fields.clone(),
        samples.clone(),
        settings.clone(),
    );
    let sensed = nodes::sense(records, setups.clone());
    let oriented = nodes::orient(sensed.clone(), marks.clone(), setups.clone());
    let estimated = nodes::estimate(sensed.clone(), oriented.result.clone(), setups.clone());
    let recalibrated =
        nodes::recalibrate(estimated.clone(), marks.clone(), setups.clone(), settings.clone());
    let watched = nodes::watch(estimated, marks, setups.clone(), recalibrated.result.clone());

    let spectra = soil::measure_fields(scenes.clone(), fields.clone(), finished.clone());
    let examples = soil::measure_samples(scenes.clone(), samples.clone(), fields, finished.clone());
    let models = soil::train(
        examples.result,
        scenes.clone(),
        samples.clone(),
        finished.clone(),
        min_samples,
    );
    let estimates = soil::predict(models.result.concat(libraries), spectra.result, finished);

    let latest = latest::rows(watched.result, soil::measured(samples.clone()), estimates.result);
    let rows = latest
        .concat(nodes::phase_rows(sensed))
        .concat(nodes::model_rows(settings, recalibrated.result.clone()))
        .concat(samples.map(soil::sample_row))
        .concat(scenes.map(soil::scene_row));
    rows.map(Output::Row).concatenate([
        nodes::contexts(setups, oriented.result, recalibrated.result),
        oriented.outputs,
        recalibrated.outputs,
        watched.outputs,
        spectra.outputs,
        examples.outputs,
        models.outputs,
        estimates.outputs,
    ])
}

/// One step of the graph.
pub(crate) struct Step<'scope, D: 'static> {
    /// What later steps build on.
    result: Collection<'scope, D>,
    /// What leaves the graph here.
    outputs: Collection<'scope, Output>,
}
