//! Drawing each map, once for every rule on its property.
//!
//! A model that is not validated gives no layers, but only each field's mean and area.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use geo::MultiPolygon;
use soilflow_engine::{Collection, Graph, Singleton, Task, Wanted, Workshop};
use soilflow_lab::limit_for;
use soilflow_records::{Digest, Estimate, Limit, Real, Shared, record};
use soilflow_settings::FieldRule;
use soilflow_tables::{Map, Model};

use super::{FittedMap, MAP_RECIPE, Points, tiles};
use crate::field_alerts::RuleInField;
use crate::figures::{Sampled, Series};
use crate::limits::FieldSoil;
use crate::{SoilSettings, models};

/// With less of a field mapped than this, the map's mean does not stand for the field.
pub const LEAST_MAPPED_SHARE: f64 = 0.5;

record! {
    /// All that a map is drawn from.
    pub struct DrawMap {
        /// The model.
        pub model: Shared<FittedMap>,
        /// The rule whose limits the probabilities are for.
        pub rule: Option<FieldRule>,
        /// Whether to draw the layers that no rule bears on, as a property's first task does.
        pub is_first: bool,
        /// The side of a cell, if the user has set it.
        pub cell_m: Option<Real>,
        /// The fields. Without any, the map covers its samples.
        pub fields: Vec<MapField>,
        /// The limit for a map without fields.
        pub other_limit: Option<Limit>,
    }

    /// A field to be mapped.
    pub struct MapField {
        /// Its name.
        pub field_id: Arc<str>,
        /// Its boundary.
        pub boundary: Shared<MultiPolygon>,
        /// The rule's limit there.
        pub limit: Option<Limit>,
        /// Whether a lab result holds it in alert.
        pub is_open_by_lab: bool,
        /// The campaign before its newest, to compare with. Only a property's first task has it.
        pub earlier: Option<Shared<Points>>,
    }

    /// A map that has been drawn.
    pub struct Drawn {
        /// As in its task.
        pub model: Shared<FittedMap>,
        /// As in its task.
        pub rule: Option<FieldRule>,
        /// As in its task.
        pub is_first: bool,
        /// Each layer's name, and its file's path from the farm's folder.
        pub layers: Vec<(String, String)>,
        /// The side of a cell.
        pub cell_m: Real,
        /// The coordinate reference system.
        pub crs: String,
        /// The fields that have a mapped cell.
        pub fields: Vec<MappedField>,
        /// The stored cells that a sampling plan chooses from.
        pub cells: Option<Digest>,
    }

    /// What a map shows of one field.
    pub struct MappedField {
        /// Its name.
        pub field_id: Arc<str>,
        /// How many of its cells have a value.
        pub cells: usize,
        /// Their share of all its cells.
        pub mapped_share: Real,
        /// The mean of their land, with its own interval.
        pub mean: Estimate,
        /// That mean, less that of [`MapField::earlier`].
        #[serde(default)]
        pub change: Option<Estimate>,
        /// How they stand to the rule's limit.
        pub past_limit: Option<PastLimit>,
    }

    /// How a field's cells stand to a limit.
    pub struct PastLimit {
        /// The limit.
        pub limit: Limit,
        /// How many are at least as likely to be past it as the rule asks.
        pub likely_cells: usize,
        /// The expected area past it. `None` only in a map of format 1.
        #[serde(default)]
        pub area_ha: Option<Estimate>,
        /// The highest chance in any cell.
        pub highest_chance: Real,
        /// The estimate in that cell.
        pub furthest: Real,
        /// Its 90% interval.
        #[serde(default)]
        pub interval: Option<(Real, Real)>,
        /// As in [`MapField::is_open_by_lab`].
        pub was_open_by_lab: bool,
    }
}

impl Task for DrawMap {
    type Outcome = Shared<Drawn>;

    const STORED_AS: &'static str = "drawn";
    const DOING: &'static str = "Drawing maps";
    const DONE: &'static str = "maps drawn";
    const PRIORITY: u8 = 50;

    fn inputs(&self) -> Digest {
        Digest::of(&(MAP_RECIPE, self))
    }

    fn run(&self, workshop: &Workshop) -> Result<Shared<Drawn>> {
        tiles::draw(self, workshop).map(Shared::new)
    }

    fn blame(&self) -> Option<(String, &'static str)> {
        Some((format!("map of {}", self.model.analyte.property), "map"))
    }

    fn blobs(drawn: &Shared<Drawn>) -> Vec<Digest> {
        drawn.cells.into_iter().collect()
    }

    fn files(drawn: &Shared<Drawn>) -> Vec<String> {
        drawn.layers.iter().map(|(_, path)| path.clone()).collect()
    }
}

record! {
    /// What maps need to know of the farm. Each covers all its fields.
    struct Farm {
        fields: Arc<BTreeMap<Arc<str>, FieldSoil>>,
        open_by_lab: Arc<BTreeSet<RuleInField>>,
        earlier: Arc<BTreeMap<Series, Shared<Points>>>,
    }
}

fn all<T: Clone, C: FromIterator<T>>(records: &[&T]) -> Arc<C> {
    Arc::new(records.iter().copied().cloned().collect())
}

/// The maps that serve. One that is out of date does so until its successor is drawn.
pub(crate) fn draw<'s>(
    graph: &Graph<'s>,
    models: Collection<'s, (Shared<FittedMap>, bool)>,
    settings: &Singleton<'s, SoilSettings>,
    soils: Collection<'s, (Arc<str>, FieldSoil)>,
    open_by_lab: Collection<'s, RuleInField>,
    sampled: Collection<'s, Sampled>,
) -> Collection<'s, Shared<Drawn>> {
    let earlier =
        sampled.flat_map(|own| Some((own.series, own.earlier?))).gather(all::<_, BTreeMap<_, _>>);
    let by_lab = open_by_lab
        .gather(all::<_, BTreeSet<_>>)
        .zip(&earlier, |open, earlier| (open.clone(), earlier.clone()));
    let farm = soils.gather(all::<_, BTreeMap<_, _>>).zip(&by_lab, |fields, (open, earlier)| {
        Farm { fields: fields.clone(), open_by_lab: open.clone(), earlier: earlier.clone() }
    });
    let by_rule = models.with(settings, |(model, is_newest), settings| {
        let rules = settings.rules.iter().filter(|rule| rule.property == model.analyte.property);
        let mut rules: Vec<_> = rules.cloned().map(Some).collect();
        rules.resize(rules.len().max(1), None);
        let task = |(index, rule): (usize, Option<FieldRule>)| {
            let outside = rule.as_ref().filter(|rule| rule.scope.covers(None, None));
            let other_limit = outside.map(|rule| limit_for(rule.threshold, None, None));
            let (model, is_first, cell_m) = (model.clone(), index == 0, settings.cell_m);
            let task = DrawMap { model, rule, is_first, cell_m, fields: Vec::new(), other_limit };
            (task, index, *is_newest)
        };
        rules.into_iter().enumerate().map(task).collect::<Vec<_>>()
    });
    let progress = graph.request(by_rule.with(&farm, |(task, index, is_newest), farm| {
        let slot = Digest::of(&("draw map", &task.model.analyte.property, index));
        let whole = is_newest.then(|| DrawMap { fields: farm.fields_for(task), ..task.clone() });
        [(Wanted::<DrawMap>::new(slot, whole), (task.model.clone(), task.is_first))]
    }));
    graph.table(progress.clone().flat_map(|((model, is_first), progress)| {
        let cause = progress.serving()?.as_ref().err().filter(|_| is_first)?;
        let row = models::row("drawing", model.depth, &model.analyte, model.skill.rows);
        Some(Model { kind: "map".into(), ..row.failed(cause.clone()) })
    }));
    let maps = progress.flat_map(|(_, progress)| progress.outcome().cloned());
    graph.table(maps.clone().flat_map(|drawn| layer_rows(&drawn)));
    maps
}

impl Farm {
    fn fields_for(&self, DrawMap { model, rule, is_first, .. }: &DrawMap) -> Vec<MapField> {
        let field = |(field_id, soil): (&Arc<str>, &FieldSoil)| {
            let (depth, analyte) = (model.depth, model.analyte.clone());
            let series = Series { field_id: field_id.clone(), depth, analyte };
            let rule = rule.as_ref().filter(|rule| rule.scope.covers(Some(field_id), None));
            let is_open = |rule: &FieldRule| {
                self.open_by_lab.contains(&(rule.name.clone(), field_id.clone()))
            };
            Some(MapField {
                field_id: field_id.clone(),
                boundary: soil.ground.boundary.clone()?,
                limit: rule.map(|rule| soil.limit(rule)),
                is_open_by_lab: rule.is_some_and(is_open),
                earlier: self.earlier.get(&series).filter(|_| *is_first).cloned(),
            })
        };
        self.fields.iter().filter_map(field).collect()
    }
}

/// The name of the layer with the chance of being past a rule's limit.
pub(super) const PROBABILITY: &str = "probability";

fn layer_rows(drawn: &Drawn) -> Vec<Map> {
    let model = &drawn.model;
    let row = |(layer, path): &(String, String)| Map {
        property: model.analyte.property.clone(),
        layer: layer.clone(),
        path: path.clone(),
        unit: if layer == PROBABILITY { "1".into() } else { model.analyte.unit.clone() },
        rule: drawn.rule.as_ref().filter(|_| layer == PROBABILITY).map(|rule| rule.name.clone()),
        time: model.time,
        model_id: model.id(),
        scene_id: model.scene.as_ref().map(|scene| scene.scene_id.clone()),
        cell_m: drawn.cell_m,
        crs: drawn.crs.clone(),
        method: model.analyte.method.clone(),
        depth_from_cm: model.depth.map(|depth| depth.top_cm),
        depth_cm: model.depth.map(|depth| depth.bottom_cm),
        samples: Some(model.skill.rows as i64),
    };
    drawn.layers.iter().map(row).collect()
}
