//! From lab samples and scenes to models, maps, each field's values and its alerts.
//!
//! Pixels never enter the dataflow. The graph asks for tasks, and their outcomes come back as input.

mod field_alerts;
mod figures;
mod ground;
mod latest;
mod limits;
mod maps;
mod models;
mod samples;
mod scenes;
#[cfg(test)]
mod tests;
mod trained;

use std::collections::BTreeSet;
use std::sync::Arc;

use soilflow_engine::{Collection, Config, Graph, Registry};
use soilflow_places::Fields;
use soilflow_records::{LocatedSample, Real, Shared, real, record};
use soilflow_settings::FieldRule;
use soilflow_tables::{
    Alert, FieldChange, FieldEstimate, Latest, LimitRow, Map, Model, SampleRow, SceneRow, Spectrum,
};

pub use ground::SampledZone;
pub use latest::latest;
pub use maps::{
    DrawMap, Drawn, FitMap, FittedMap, LEAST_MAPPED_SHARE, MappedField, OpenCell, OpenCells,
    map_land,
};
pub use models::{TrainedModel, store_model};
pub use samples::{RetractSample, SampleSection, Samples, samples};
pub use scenes::{
    FieldNdvi, Mask, Measure, Measured, Ndvi, RetractScene, SceneSection, Scenes, scenes,
    stored_scene, train_mask, with_access,
};
pub use soilflow_geodata::Scene;
pub use trained::{AddLibrary, FarmMask, RemoveLibrary, UseMask};

record! {
    /// What holds for all fields.
    pub struct SoilSettings {
        /// The rules on fields.
        pub rules: Arc<[FieldRule]>,
        /// The properties to map.
        pub mapped: Arc<BTreeSet<String>>,
        /// The side of a cell in a map that uses no scene, if the user has set it.
        pub cell_m: Option<Real>,
    }
}

impl SoilSettings {
    fn of(config: &Config) -> SoilSettings {
        let (rules, maps) = (&config.settings.alerts.fields, &config.settings.maps);
        let mapped = maps.properties.iter().chain(rules.iter().map(|rule| &rule.property));
        SoilSettings {
            rules: rules.as_slice().into(),
            mapped: Arc::new(mapped.cloned().collect()),
            cell_m: maps.cell_m.map(real),
        }
    }
}

/// What is known of the fields' soil.
pub struct Soil<'s> {
    /// The results in fields that no later campaign has replaced.
    pub current: Collection<'s, LocatedSample>,
    /// Each field's means of those.
    pub lab: Collection<'s, Latest>,
    /// The maps that serve.
    pub maps: Collection<'s, Shared<Drawn>>,
    /// Each field's means on those, as in `field_estimates`.
    pub mapped: Collection<'s, FieldEstimate>,
    /// Each field's one value for a property, layer and method: from its samples, a map or a scene.
    pub values: Collection<'s, Latest>,
    /// What those were chosen from.
    candidates: Collection<'s, latest::FieldValue>,
}

/// Adds lab sheets, scenes, and all that comes of them.
pub fn register(registry: &mut Registry) {
    registry.section::<SampleSection>().feed(samples::LabSheets).request::<RetractSample>();
    registry.section::<SceneSection>().feed(scenes::SceneFiles).request::<RetractScene>();
    registry.source("searches", scenes::SEARCH_KEY, scenes::search);
    registry.service(trained::Trained::restore);
    registry.request::<UseMask>().request::<AddLibrary>().request::<RemoveLibrary>();
    registry.configured(|config| [SoilSettings::of(config)]);
    registry.table::<Latest>().table::<SampleRow>().table::<SceneRow>().table::<Spectrum>();
    registry.table::<FieldEstimate>().table::<FieldChange>().table::<Map>().table::<Model>();
    registry.table::<FieldNdvi>().table::<Alert>().table::<LimitRow>();
}

/// Derives models, maps, values and alerts. `zones` are those that composites were mixed from.
pub fn derive<'s>(
    graph: &Graph<'s>,
    fields: &Fields<'s>,
    samples: &Samples<'s>,
    scenes: &Scenes<'s>,
    zones: Collection<'s, SampledZone>,
) -> Soil<'s> {
    let settings = graph.singleton::<SoilSettings>();
    let rules = settings.map(|settings| settings.rules);
    let (located, libraries) = (samples.located.clone(), graph.input::<Shared<TrainedModel>>());

    // Which results count now, and each field's mean of them.
    let grounds = ground::grounds(fields, located.clone(), zones);
    let sampled = figures::sampled(located.clone(), grounds.clone());
    let current = sampled.clone().flat_map(figures::Sampled::located);
    let lab = sampled.clone().map(|sampled| sampled.value);

    // What scenes show, the models that samples train on that, and each field's estimates.
    let spectra = scenes::measure_fields(graph, scenes, fields);
    let examples = scenes::measure_samples(graph, scenes, located.clone(), grounds.clone());
    let models = models::train(graph, examples.clone(), scenes, located.clone());
    let estimates = models::predict(graph, models.concat(libraries.clone()), spectra);

    // Limits, and the results that are past them.
    let soils = limits::soils(grounds, lab.clone(), estimates.clone());
    let watches = limits::watches(graph, soils.clone(), &rules);
    let open_by_lab = field_alerts::measured(graph, samples, &rules, soils.clone());

    // Maps, and the alerts that rest on estimates.
    let to_map = current.clone().concat(located.filter(|sample| sample.field_id.is_none()));
    let fitted = maps::fit(graph, to_map, examples, &settings.map(|settings| settings.mapped));
    let maps = maps::draw(graph, fitted, &settings, soils, open_by_lab.clone(), sampled.clone());
    let verdicts = field_alerts::verdicts(maps.clone(), estimates.clone(), watches.clone());
    let edits = field_alerts::edits(graph, samples, libraries, watches);
    field_alerts::estimated(graph, verdicts, edits, open_by_lab, sampled.clone(), &rules);

    let (mapped, from_samples) = figures::figures(graph, sampled, maps.clone());
    let candidates = from_samples.concat(latest::of_estimates(estimates));
    Soil { current, lab, maps, mapped, values: latest::newest(candidates.clone()), candidates }
}
