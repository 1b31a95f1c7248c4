//! Drawing each validated map, once for every rule on its property.

use std::sync::Arc;

use geo::MultiPolygon;
use soilflow_records::{Digest, Estimate, Limit, Real, Shared, record};
use soilflow_settings::FieldRule;
use soilflow_tables::{FieldEstimate, Map, Model, Row};

use super::{MapModel, SoilSettings, train};
use crate::combine::cross;
use crate::field_alerts::OpenAlerts;
use crate::limits::Land;
use crate::task::{Finished, Outcome, Task, Work, request};
use crate::{Collection, Output, Step};

/// With less of a field mapped than this, the map's mean does not stand for the field.
pub const LEAST_MAPPED_SHARE: f64 = 0.5;

record! {
    /// All that a map is drawn from.
    pub struct MapOrder {
        /// The model.
        pub model: Shared<MapModel>,
        /// The rule whose limits the probabilities are for.
        pub rule: Option<FieldRule>,
        /// Whether to draw the layers that no rule bears on, as a property's first order does.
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
    }

    /// A map that has been drawn.
    pub struct Drawn {
        /// As in its order.
        pub model: Shared<MapModel>,
        /// As in its order.
        pub rule: Option<FieldRule>,
        /// As in its order.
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
        /// The means of their estimates and bounds.
        pub mean: Estimate,
        /// How they stand to the rule's limit.
        pub past_limit: Option<PastLimit>,
    }

    /// How a field's cells stand to a limit.
    pub struct PastLimit {
        /// The limit.
        pub limit: Limit,
        /// How many are at least as likely to be past it as the rule asks.
        pub likely_cells: usize,
        /// Their area.
        pub likely_area_ha: Real,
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

/// The maps that serve. One that is out of date does so until its successor is drawn.
pub(crate) fn draw_maps<'s>(
    models: Collection<'s, (Shared<MapModel>, bool)>,
    settings: Collection<'s, SoilSettings>,
    land: Collection<'s, Land>,
    open_by_lab: Collection<'s, OpenAlerts>,
    finished: Collection<'s, Finished>,
) -> Step<'s, Shared<Drawn>> {
    let facts = cross(
        cross(settings, land, |settings, land| [(settings.clone(), land.clone())]),
        open_by_lab,
        |(settings, land), open| [(settings.clone(), land.clone(), open.clone())],
    );
    let wanted = cross(models, facts, |(model, is_newest), (settings, land, open)| {
        let property = &model.analyte.property;
        let mut rules: Vec<_> =
            settings.rules.iter().filter(|rule| rule.property == *property).map(Some).collect();
        rules.resize(rules.len().max(1), None);
        let task = |(index, rule): (usize, Option<&FieldRule>)| {
            let limit_in = |field: Option<&str>| {
                rule.filter(|rule| rule.scope.covers(field, None))
                    .map(|rule| land.limit(rule, field))
            };
            let fields = land.fields.all().map(|shape| MapField {
                field_id: shape.field_id.clone(),
                boundary: shape.boundary.clone(),
                limit: limit_in(Some(&shape.field_id)),
                is_open_by_lab: rule.is_some_and(|rule| {
                    open.contains(&(rule.name.clone(), shape.field_id.clone()))
                }),
            });
            let order = MapOrder {
                model: model.clone(),
                rule: rule.cloned(),
                is_first: index == 0,
                cell_m: settings.cell_m,
                fields: fields.collect(),
                other_limit: limit_in(None),
            };
            let work = is_newest.then(|| Work::DrawMap(Shared::new(order)));
            (Task::new(Digest::of(&("draw map", property, index)), work), (model.clone(), index))
        };
        rules.into_iter().enumerate().map(task).collect::<Vec<_>>()
    });
    let Step { result, outputs } = request(wanted, finished);
    let rows = result.clone().flat_map(|((model, index), progress)| match progress.serving() {
        Some(Outcome::Drawn(drawn)) => layer_rows(drawn),
        Some(Outcome::Failed(cause)) if index == 0 => {
            let row = train::row("drawing", model.depth, &model.analyte, model.skill.samples);
            vec![Row::Model(Model { kind: "map".into(), ..crate::failed(row, cause.clone()) })]
        }
        _ => Vec::new(),
    });
    Step {
        result: result.flat_map(|(_, progress)| match progress.serving() {
            Some(Outcome::Drawn(drawn)) => Some(drawn.clone()),
            _ => None,
        }),
        outputs: outputs.concat(rows.map(Output::Row)),
    }
}

/// The name of the layer with the chance of being past a rule's limit.
pub const PROBABILITY: &str = "probability";

fn layer_rows(drawn: &Drawn) -> Vec<Row> {
    let model = &drawn.model;
    let row = |(layer, path): &(String, String)| {
        Row::Map(Map {
            property: model.analyte.property.clone(),
            layer: layer.clone(),
            path: path.clone(),
            unit: if layer == PROBABILITY { "1".into() } else { model.analyte.unit.clone() },
            rule: drawn
                .rule
                .as_ref()
                .filter(|_| layer == PROBABILITY)
                .map(|rule| rule.name.clone()),
            time: model.time,
            model_id: model.id(),
            scene_id: model.scene.as_ref().map(|scene| scene.scene_id.clone()),
            cell_m: drawn.cell_m,
            crs: drawn.crs.clone(),
        })
    };
    drawn.layers.iter().map(row).collect()
}

/// Each field's mean on a map, and its area that is likely past the first rule's limit.
pub(crate) fn field_means(drawn: Shared<Drawn>) -> Vec<FieldEstimate> {
    let model = &drawn.model;
    let row = |field: &MappedField| FieldEstimate {
        field_id: field.field_id.clone(),
        time: model.time,
        property: model.analyte.property.clone(),
        value: Some(field.mean.value),
        low: Some(field.mean.low),
        high: Some(field.mean.high),
        unit: model.analyte.unit.clone(),
        validated: field.mapped_share.0 >= LEAST_MAPPED_SHARE,
        model_id: model.id(),
        scene_id: model.scene.as_ref().map(|scene| scene.scene_id.clone()),
        method: model.analyte.method.clone(),
        depth_from_cm: model.depth.map(|depth| depth.top_cm),
        depth_cm: model.depth.map(|depth| depth.bottom_cm),
        mapped_share: Some(field.mapped_share),
        threshold: field.past_limit.as_ref().map(|past| past.limit.value()),
        area_over_limit_ha: field.past_limit.as_ref().map(|past| past.likely_area_ha),
    };
    drawn.fields.iter().filter(|_| drawn.is_first).map(row).collect()
}
