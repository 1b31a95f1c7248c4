//! From survey layers and scenes to each field's zones.
//!
//! Each source's features are a task of their own, so a new scene costs that scene and the
//! clustering, in the fields that it covers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use geo::MultiPolygon;
use soilflow_engine::{Collection, Config, Graph, Progress, Wanted};
use soilflow_geodata::Scene;
use soilflow_places::overlapping;
use soilflow_records::{
    Digest, Field, LocatedSample, Real, Shared, Time, ZoneRecipe, ZoneSource, real, record,
};
use soilflow_settings::Settings;
use soilflow_soil::SampledZone;
use soilflow_surveys::SurveyLayer;
use soilflow_tables::{LayerRow, Model, ZoneCell, ZoneRow};

use crate::composites::{Tied, tie};
use crate::{DivideField, GridLayers, GridScene, GridSpec, Layers, ZoneHistory, Zoned, locks};

/// The median is over the newest clear scenes, which bounds its memory.
const MOST_SCENES: usize = 90;

record! {
    /// A field, and all settings that bear on its zones.
    pub struct ZoneSetup {
        field_id: Arc<str>,
        ground: GridSpec,
        bounds: [Real; 4],
        recipe: ZoneRecipe,
        textures: BTreeMap<String, [Real; 3]>,
        resnet: String,
    }

    /// The features of one source, or of one scene with its time.
    struct Part {
        source: ZoneSource,
        time: Option<Time>,
        features: Progress<Option<Digest>>,
    }

    /// What a field is to be divided from.
    pub(crate) struct Order {
        pub boundary: Shared<MultiPolygon>,
        /// `None` while some features are being worked out.
        pub task: Option<DivideField>,
        /// Why some sources are not in it.
        pub left_out: BTreeSet<String>,
    }

    /// Where one field's zones stand.
    pub(crate) struct FieldState {
        pub boundary: Shared<MultiPolygon>,
        /// Those that serve.
        pub zoned: Option<Shared<Zoned>>,
        /// Whether zones are being made for it, or are locked.
        pub expects_zones: bool,
        pub history: Option<Shared<ZoneHistory>>,
        /// What to add to their note.
        pub notes: Vec<String>,
    }
}

/// What other features take from [`divide`].
pub struct Zones<'s> {
    /// The survey layers and orthomosaics that stand.
    pub layers: Collection<'s, Shared<SurveyLayer>>,
    /// Each zone's row, without its soil estimates and nodes.
    pub rows: Collection<'s, ZoneRow>,
    /// The ground that each composite of a zone was mixed from.
    pub sampled: Collection<'s, SampledZone>,
    pub(crate) by_field: Collection<'s, (Arc<str>, FieldState)>,
    pub(crate) tied: Collection<'s, (Arc<str>, Tied)>,
}

impl ZoneSetup {
    /// The graph's input for one field.
    pub fn new(field: &Field, settings: &Settings) -> Shared<ZoneSetup> {
        let recipe = settings.zones.recipe(&field.field_id);
        let textures = settings.zones.textures.iter();
        Shared::new(ZoneSetup {
            field_id: field.field_id.clone(),
            ground: GridSpec { boundary: field.boundary.clone(), cell_m: recipe.cell_side_m() },
            bounds: field.bounds(),
            recipe,
            textures: textures.map(|(symbol, parts)| (symbol.clone(), parts.map(real))).collect(),
            resnet: settings.resnet.weights.clone(),
        })
    }

    pub(crate) fn all(config: &Config) -> Vec<Shared<ZoneSetup>> {
        config.fields.iter().map(|field| ZoneSetup::new(field, &config.settings)).collect()
    }

    /// The two sources that are slow to read are left unread if they have no weight. The others
    /// still give the zones their means.
    fn reads(&self, source: ZoneSource) -> bool {
        let is_off = self.recipe.weights.get(&source).is_some_and(|weight| weight.0 == 0.0);
        !(is_off && matches!(source, ZoneSource::Scenes | ZoneSource::Drone))
    }

    fn order(&self, parts: &[&Part]) -> Order {
        let (mut features, mut left_out, mut scenes) = (Vec::new(), BTreeSet::new(), 0);
        for Part { source, features: progress, .. } in parts.iter().rev() {
            match progress {
                Progress::Done(Ok(Some(blob))) => {
                    scenes += usize::from(*source == ZoneSource::Scenes);
                    let is_too_old = *source == ZoneSource::Scenes && scenes > MOST_SCENES;
                    features.extend((!is_too_old).then_some((*source, *blob)));
                }
                Progress::Done(Err(cause)) => {
                    left_out.insert(format!("{source} left out: {cause}"));
                }
                Progress::Done(Ok(None)) | Progress::Pending(_) => {}
            }
        }
        features.sort();
        let ZoneSetup { field_id, ground, recipe, .. } = self.clone();
        let is_ready = parts.iter().all(|part| part.features.is_done());
        Order {
            boundary: ground.boundary.clone(),
            task: is_ready.then_some(DivideField { field_id, ground, recipe, features }),
            left_out,
        }
    }
}

impl Order {
    /// Whether any source covers the field, or may yet.
    fn has_features(&self) -> bool {
        self.task.as_ref().is_none_or(|task| !task.features.is_empty())
    }
}

/// Writes `layers` and `zone_cells`. Zones that are out of date serve until their successors are ready.
pub fn divide<'s>(
    graph: &Graph<'s>,
    scenes: Collection<'s, Shared<Scene>>,
    samples: Collection<'s, LocatedSample>,
) -> Zones<'s> {
    let layers = graph.standing::<Layers>();
    graph.table(layers.clone().map(layer_row));

    let orders = orders(graph, layers.clone(), scenes);
    let wanted = orders.clone().flat_map(|(field_id, order)| {
        let slot = Digest::of(&("zones", &field_id));
        order.has_features().then(|| (Wanted::new(slot, order.task), field_id))
    });
    let divided = graph.request::<DivideField, _>(wanted);
    graph.table(orders.clone().flat_map(|(field_id, order)| {
        let cause = Vec::from_iter(order.left_out.iter().cloned()).join("; ");
        (!order.has_features() && !cause.is_empty()).then(|| failed(&field_id, cause))
    }));
    graph.table(divided.clone().flat_map(|(field_id, progress)| {
        Some(failed(&field_id, progress.serving()?.clone().err()?))
    }));
    let by_field = locks::apply(graph, orders, divided);

    let tied = tie(graph, by_field.clone(), samples);
    let sampled = tied.clone().map(|(field_id, Tied { composite, zone, .. })| SampledZone {
        field_id,
        time: composite.campaign.time,
        place: composite.place,
        outline: zone.outline,
    });
    let zoned = by_field.clone().flat_map(|(_, state)| state.zoned);
    graph.output(zoned.clone());
    graph.table_in_blobs::<ZoneCell>(zoned.clone().map(|zoned| zoned.blob));
    let rows =
        zoned.flat_map(|zoned| Vec::from_iter(zoned.zones.iter().map(|(row, _)| row.clone())));
    Zones { layers, rows, sampled, by_field, tied }
}

/// Asks for the features of the layers and scenes over each field, and has an order for every field.
fn orders<'s>(
    graph: &Graph<'s>,
    layers: Collection<'s, Shared<SurveyLayer>>,
    scenes: Collection<'s, Shared<Scene>>,
) -> Collection<'s, (Arc<str>, Order)> {
    let setups = graph.input::<Shared<ZoneSetup>>();
    let fields = setups.clone().key_by(|setup| setup.bounds);
    let near = overlapping(layers.key_by(|layer| layer.bounds), fields.clone(), |layer, setup| {
        let source = ZoneSource::of(layer.kind).filter(|source| setup.reads(*source))?;
        Some(((setup.clone(), source), (layer.layer_id.clone(), layer.clone())))
    });
    let from_layers = near.group(|(setup, source), layers| {
        let task = GridLayers {
            ground: setup.ground.clone(),
            layers: layers.iter().map(|(_, layer)| layer.clone()).collect(),
            textures: if *source == ZoneSource::SoilMaps {
                setup.textures.clone()
            } else {
                BTreeMap::new()
            },
            resnet: if *source == ZoneSource::Drone { setup.resnet.clone() } else { String::new() },
        };
        let slot = Digest::of(&("layers", &setup.field_id, source));
        [(Wanted::new(slot, task), (setup.field_id.clone(), *source, None))]
    });
    let from_scenes = overlapping(scenes.key_by(|scene| scene.bounds), fields, |scene, setup| {
        let slot = Digest::of(&("indices", &setup.field_id, &scene.scene_id));
        let task = GridScene { scene: scene.clone(), ground: setup.ground.clone() };
        let note = (setup.field_id.clone(), ZoneSource::Scenes, Some(scene.time));
        setup.reads(ZoneSource::Scenes).then(|| (Wanted::new(slot, task), note))
    });
    let parts = graph.request::<GridLayers, _>(from_layers.values());
    let parts = parts.concat(graph.request::<GridScene, _>(from_scenes));
    let parts = parts
        .map(|((field_id, source, time), features)| (field_id, Part { source, time, features }));
    let setups = setups.key_by(|setup| setup.field_id.clone());
    setups.cogroup(parts, |_, setups, parts| setups.first().map(|setup| setup.order(parts)))
}

fn layer_row(layer: Shared<SurveyLayer>) -> LayerRow {
    let [west, south, east, north] = layer.bounds;
    let (layer_id, content) = (layer.layer_id.clone(), layer.content.clone());
    LayerRow { layer_id, kind: layer.kind.to_string(), content, west, south, east, north }
}

pub(crate) fn failed(field_id: &str, cause: String) -> Model {
    Model::new("zones", field_id, "zone", 0).failed(cause)
}
