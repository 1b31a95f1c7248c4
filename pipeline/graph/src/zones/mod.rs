//! From survey layers and scenes to each field's zones.
//!
//! Each source's features are a task of their own, so a new scene costs that scene and the
//! clustering, in the fields that it covers.

mod describe;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use geo::{Intersects, MultiPolygon};
use soilflow_records::{Claim, Digest, Kind, Real, Shared, Source, Time, ZoneRecipe, record};
use soilflow_tables::{LayerRow, Model, Row, ZoneRow};

pub(crate) use describe::describe;
pub use describe::estimate;

use crate::combine::{cross, group, values};
use crate::fields::rectangle;
use crate::soil::Scene;
use crate::task::{Finished, Outcome, Progress, Task, Work, request};
use crate::{Collection, Output, Step};

/// The median is over the newest clear scenes, which bounds its memory.
const MOST_SCENES: usize = 90;

/// A claim about the layer of one name.
pub type LayerClaim = Claim<String, Shared<Layer>>;

record! {
    /// What the graph knows of a survey layer or an orthomosaic.
    pub struct Layer {
        /// Its kind and file name.
        pub layer_id: String,
        /// Its kind.
        pub kind: Kind,
        /// West, south, east and north, in degrees.
        pub bounds: [Real; 4],
        /// What was read from it, in words.
        pub content: String,
        /// How to read it. Only the connector understands this.
        pub recipe: String,
    }

    /// A field, and all settings that bear on its zones.
    pub struct Plot {
        /// The field.
        pub field_id: Arc<str>,
        /// Its grid.
        pub ground: Ground,
        /// West, south, east and north, in degrees.
        pub bounds: [Real; 4],
        /// How to divide it.
        pub recipe: ZoneRecipe,
        /// The user's sand, silt and clay by soil symbol.
        pub textures: BTreeMap<String, [Real; 3]>,
        /// The name of the pretrained weights.
        pub resnet: String,
    }

    /// All that a field's grid depends on.
    pub struct Ground {
        /// In WGS 84.
        pub boundary: Shared<MultiPolygon>,
        /// The side of a cell.
        pub cell_m: Real,
    }

    /// All that one source's features in one field depend on.
    pub struct LayerOrder {
        /// The field's grid.
        pub ground: Ground,
        /// The layers of one kind, by name.
        pub layers: Vec<Shared<Layer>>,
        /// As in [`Plot`], for soil maps.
        pub textures: BTreeMap<String, [Real; 3]>,
        /// As in [`Plot`], for drone imagery.
        pub resnet: String,
    }

    /// All that a field's zones depend on.
    pub struct ZoneOrder {
        /// The field.
        pub field_id: Arc<str>,
        /// Its grid.
        pub ground: Ground,
        /// How to divide it.
        pub recipe: ZoneRecipe,
        /// The stored features of each source, and of each scene.
        pub features: Vec<(Source, Digest)>,
    }

    /// A field's zones.
    pub struct Zoned {
        /// What they were made from.
        pub order: Shared<ZoneOrder>,
        /// The stored cells.
        pub blob: Digest,
        /// Each zone's row, and its outline.
        pub zones: Vec<(ZoneRow, Shared<MultiPolygon>)>,
    }

    /// A field's zones, with the reasons why some of its layers are not in them.
    pub(crate) struct Zones {
        pub zoned: Shared<Zoned>,
        pub left_out: BTreeSet<String>,
    }
}

impl Plot {
    /// Whether to read a layer or a scene. Those two sources that are slow to read are left unread
    /// if they have no weight; the others still give the zones their means.
    fn needs(&self, source: Source, bounds: [Real; 4]) -> bool {
        let is_off = self.recipe.weights.get(&source).is_some_and(|weight| weight.0 == 0.0);
        !(is_off && matches!(source, Source::Scenes | Source::Drone))
            && rectangle(self.bounds).intersects(&rectangle(bounds))
    }
}

pub(crate) fn layer_row(layer: Shared<Layer>) -> Row {
    let [west, south, east, north] = layer.bounds;
    let (layer_id, content) = (layer.layer_id.clone(), layer.content.clone());
    Row::LayerRow(LayerRow {
        layer_id,
        kind: layer.kind.to_string(),
        content,
        west,
        south,
        east,
        north,
    })
}

/// The zones that serve. Those that are out of date do so until their successors are ready.
pub(crate) fn divide<'s>(
    plots: Collection<'s, Shared<Plot>>,
    layers: Collection<'s, Shared<Layer>>,
    scenes: Collection<'s, Shared<Scene>>,
    finished: Collection<'s, Finished>,
) -> Step<'s, Zones> {
    let near = cross(layers, plots.clone(), |layer, plot| {
        let source = Source::of(layer.kind).filter(|source| plot.needs(*source, layer.bounds))?;
        Some(((plot.clone(), source), (layer.layer_id.clone(), layer.clone())))
    });
    let from_layers = values(group(near, |(plot, source), layers| {
        let order = LayerOrder {
            ground: plot.ground.clone(),
            layers: layers.iter().map(|(_, layer)| layer.clone()).collect(),
            textures: if *source == Source::SoilMaps {
                plot.textures.clone()
            } else {
                BTreeMap::new()
            },
            resnet: if *source == Source::Drone { plot.resnet.clone() } else { String::new() },
        };
        let slot = Digest::of(&("layers", &plot.field_id, source));
        [(Task::new(slot, Some(Work::Sample(Shared::new(order)))), (plot.clone(), *source, None))]
    }));
    let from_scenes = cross(scenes, plots, |scene, plot| {
        let slot = Digest::of(&("indices", &plot.field_id, &scene.scene_id));
        let work = Work::Indices(scene.clone(), plot.ground.clone());
        let note = (plot.clone(), Source::Scenes, Some(scene.time));
        plot.needs(Source::Scenes, scene.bounds).then(|| (Task::new(slot, Some(work)), note))
    });
    let sampled = request(from_layers.concat(from_scenes), finished.clone());

    let by_plot =
        sampled.result.map(|((plot, source, time), progress)| (plot, (source, time, progress)));
    let orders = group(by_plot, |plot, parts| [order(plot, parts)]);
    let wanted = orders
        .clone()
        .flat_map(|(plot, (task, left_out))| Some((task?, (plot.field_id.clone(), left_out))));
    let unusable = orders.flat_map(|(plot, (task, left_out))| {
        let cause = Vec::from_iter(left_out).join("; ");
        (task.is_none() && !cause.is_empty()).then(|| failed(&plot.field_id, cause))
    });
    let Step { result, outputs } = request(wanted, finished);
    let reported =
        result.clone().flat_map(|((field_id, _), progress)| match progress.serving()? {
            Outcome::Zoned(zoned) => Some(Output::Cells(zoned.blob)),
            Outcome::Failed(cause) => Some(failed(&field_id, cause.clone())),
            _ => None,
        });
    Step {
        result: result.flat_map(|((_, left_out), progress)| match progress.serving()? {
            Outcome::Zoned(zoned) => Some(Zones { zoned: zoned.clone(), left_out }),
            _ => None,
        }),
        outputs: outputs.concatenate([sampled.outputs, reported, unusable]),
    }
}

/// The task that zones a field, if any source covers it or may yet, and why others do not.
fn order(
    plot: &Plot,
    parts: &[&(Source, Option<Time>, Progress)],
) -> (Option<Task>, BTreeSet<String>) {
    let (mut features, mut left_out, mut is_pending) = (Vec::new(), BTreeSet::new(), false);
    let mut scenes = 0;
    for (source, _, progress) in parts.iter().rev() {
        let Progress::Done(outcome) = progress else {
            is_pending = true;
            continue;
        };
        match &**outcome {
            Outcome::Stored(Some(blob)) => {
                scenes += usize::from(*source == Source::Scenes);
                features.extend(
                    (*source != Source::Scenes || scenes <= MOST_SCENES)
                        .then_some((*source, *blob)),
                );
            }
            Outcome::Failed(cause) => drop(left_out.insert(format!("{source} left out: {cause}"))),
            _ => {}
        }
    }
    features.sort();
    let is_wanted = is_pending || !features.is_empty();
    let Plot { field_id, ground, recipe, .. } = plot.clone();
    let slot = Digest::of(&("zones", &field_id));
    let work = (!is_pending)
        .then(|| Work::Zone(Shared::new(ZoneOrder { field_id, ground, recipe, features })));
    (is_wanted.then(|| Task::new(slot, work)), left_out)
}

fn failed(field_id: &str, cause: String) -> Output {
    Output::Row(Row::Model(crate::failed(Model::new("zones", field_id, "zone", 0), cause)))
}
