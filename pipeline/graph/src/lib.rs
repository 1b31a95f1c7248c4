//! The dataflow: functions from collections to collections, with no I/O and no clock.
//!
//! Dataflow time counts rounds of input. Measurement time is data, so a late record revises
//! results like any other change.

mod combine;
mod field_alerts;
mod fields;
mod inputs;
mod latest;
mod limits;
mod nodes;
pub mod photos;
pub mod radio;
pub mod soil;
pub mod task;
pub mod zones;

use differential_dataflow::VecCollection;
use soilflow_records::{Digest, NodeId, record};
use soilflow_tables::{Model, Row};

use combine::winners;
pub use fields::Fields;
pub use inputs::{Handles, Input, Inputs};
pub use nodes::Revisions;

/// A collection that changes from round to round.
pub type Collection<'scope, D> = VecCollection<'scope, u64, D, isize>;

record! {
    /// What the graph derives.
    #[expect(clippy::large_enum_variant, reason = "most are rows")]
    pub enum Output {
        /// A row of a table.
        Row(Row),
        /// A hash of all but its records that a node's rows depend on. Closed days that were
        /// derived under another hash are out of date.
        Context(NodeId, Digest),
        /// Work that must be done outside the dataflow.
        Task(task::Task),
        /// The stored zoning of a field, whose cells belong in `zone_cells`.
        Cells(Digest),
    }
}

/// What the graph must know of the models that tasks train. It links none of them.
#[derive(Clone, Copy)]
pub struct Learners {
    /// How many sampled places on bare soil a model for scenes needs.
    pub model: usize,
    /// The fields that those must lie in, for the model to be judged on whole fields held out.
    pub fields: usize,
    /// How many a map needs.
    pub map: usize,
    /// How many photos a class needs, and beside how many samples.
    pub photos: (usize, usize),
    /// How sure a share of classified photos is.
    pub share: photos::Share,
}

/// The whole graph.
#[rustfmt::skip]
pub fn derive(inputs: Inputs<'_>, learners: Learners) -> (Collection<'_, Output>, Revisions<'_>) {
    let Inputs {
        known, visits, installations, node_settings, soil_settings, fields, samples, scenes,
        layers, plots, photos, photo_settings, now, libraries, finished,
    } = inputs;
    let samples = soil::locate(winners(samples), fields.clone());
    let (scenes, layers) = (winners(scenes), winners(layers));
    let lab = soil::measured(samples.clone());
    let zones = zones::divide(plots, layers.clone(), scenes.clone(), finished.clone());

    // Nodes: readings, estimates and their alerts.
    let soils = nodes::soils(fields.clone(), lab.clone(), zones.result.clone());
    let setups = nodes::setups(known, installations.clone(), fields.clone(), samples.clone(), node_settings.clone(), soils);
    let (estimated, witnesses) = nodes::estimate(visits, setups);
    let recalibrations = nodes::recalibrate(witnesses, node_settings.clone());
    let (revisions, findings) = nodes::watch(estimated, recalibrations.clone());
    let watched = nodes::report(findings, now);

    // Scenes: spectra, the models that samples train on them, and each field's estimates.
    let scenes = soil::masked(scenes, soil_settings.clone());
    let spectra = soil::measure_fields(scenes.clone(), fields.clone(), finished.clone());
    let examples = soil::measure_samples(scenes.clone(), samples.clone(), fields.clone(), finished.clone());
    let models = soil::train(examples.result.clone(), scenes.clone(), samples.clone(), finished.clone(), learners);
    let estimates = soil::predict(models.result.concat(libraries), spectra.result, finished.clone());

    // Photos: their labels, the model, and each field's class shares.
    let photos = photos::label(winners(photos), samples.clone(), fields.clone(), photo_settings.clone());
    let photo_model = photos::model(photos.clone(), photo_settings.clone(), finished.clone(), learners.photos);
    let classes = photos::classify(photos, photo_model.result.clone(), finished.clone(), learners.share);
    let class_maps = photos::map_classes(layers.clone(), photo_model.result, fields.clone(), photo_settings, finished.clone());

    // Limits, maps, and alerts about fields.
    let land = limits::land(fields.clone(), lab.clone(), estimates.result.clone());
    let lab_alerts = field_alerts::measured(samples.clone(), soil_settings.clone(), land.clone());
    let open_by_lab = field_alerts::open_by_lab(lab_alerts.clone(), soil_settings.clone());
    let fitted = soil::fit_maps(samples.clone(), examples.result, soil_settings.clone(), finished.clone(), learners.map);
    let maps = soil::draw_maps(fitted.result, soil_settings.clone(), land.clone(), open_by_lab, finished.clone());
    let alerts = field_alerts::rows(lab_alerts, maps.result.clone(), estimates.result.clone(), lab.clone(), soil_settings.clone(), land.clone());
    let field_estimates = estimates.result.concatenate([maps.result.clone().flat_map(soil::field_means), classes.result, class_maps.result]);

    let rows = latest::rows(watched.result, lab, field_estimates.clone()).concatenate([
        alerts,
        limits::rows(soil_settings, land),
        field_estimates.map(Row::FieldEstimate),
        nodes::model_rows(node_settings, recalibrations),
        samples.clone().map(soil::sample_row),
        scenes.map(soil::scene_row),
        layers.map(zones::layer_row),
    ]);
    let outputs = rows.map(Output::Row).concatenate([
        zones::describe(zones.result, samples, maps.result, installations, fields, finished),
        watched.outputs, zones.outputs,
        spectra.outputs, examples.outputs, models.outputs, estimates.outputs, fitted.outputs, maps.outputs,
        photo_model.outputs, classes.outputs, class_maps.outputs,
    ]);
    (outputs, revisions)
}

/// The row of a model that could not be made.
fn failed(row: Model, cause: String) -> Model {
    Model { status: "failed".into(), note: Some(cause), ..row }
}

/// One step of the graph.
pub(crate) struct Step<'scope, D: 'static> {
    /// What later steps build on.
    result: Collection<'scope, D>,
    /// What leaves the graph here.
    outputs: Collection<'scope, Output>,
}
