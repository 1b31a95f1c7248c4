//! What the models need to know of fields and nodes.

use std::sync::Arc;

use soilflow_engine::{Collection, Graph};
use soilflow_nodes::NodeResults;
use soilflow_places::Places;
use soilflow_records::{Day, Field, Installation, LonLat, NodeId, Real, Texture, Time, record};
use soilflow_tables::{Latest, LimitRow};
use soilflow_watch::Soil;

/// The depth, time and value of a sensor's newest moisture.
type Newest = (Option<Real>, Time, Real);

record! {
    pub(crate) struct FieldFacts {
        pub field_id: Arc<str>,
        pub crop: Option<String>,
        pub texture: Option<Texture>,
        pub planted: Result<Option<Day>, String>,
        pub area_ha: Real,
        pub centre: LonLat,
    }

    /// Where a node was at its newest reading. Only the days since it was put there are modelled.
    pub(crate) struct NodeFacts {
        pub node_id: NodeId,
        pub field_id: Option<Arc<str>>,
        pub position: Option<LonLat>,
        pub since: Option<Time>,
        pub until: Option<Time>,
        /// Whether it has a trusted moisture from there.
        pub has_moisture: bool,
    }

    /// A node's lower limits on moisture, and its newest moistures from the top down.
    pub(crate) struct Limits {
        pub node_id: NodeId,
        pub limits: Vec<LimitRow>,
        pub newest: Vec<Newest>,
    }
}

/// Hands the service the fields, the nodes, their limits and their daily moisture.
pub fn derive<'s>(graph: &Graph<'s>, places: &Places<'s>, nodes: &NodeResults<'s>) {
    let latest = nodes.latest.clone();
    graph.emit(nodes.daily.clone());
    graph.output(field_facts(places.fields.by_id(), nodes.soils.clone()));
    graph.output(node_facts(nodes.reporting.clone(), latest.clone(), places.installations.clone()));
    graph.output(limits(nodes.limits.clone(), latest));
}

pub(crate) fn centre([west, south, east, north]: [Real; 4]) -> LonLat {
    LonLat { lon: (west + east) / 2.0, lat: (south + north) / 2.0 }
}

fn field_facts<'s>(
    fields: Collection<'s, (Arc<str>, Field)>,
    soils: Collection<'s, (Arc<str>, Soil)>,
) -> Collection<'s, FieldFacts> {
    fields.join(soils, |field_id, field, soil| {
        [FieldFacts {
            field_id: field_id.clone(),
            crop: soil.crop.clone(),
            texture: soil.texture.as_ref().map(|(texture, _)| *texture),
            planted: soilflow_places::planted(field),
            area_ha: field.area_ha(),
            centre: centre(field.bounds()),
        }]
    })
}

/// By node.
fn moistures(latest: Collection<'_, Latest>) -> Collection<'_, (NodeId, Newest)> {
    latest.flat_map(|row| {
        let value = row.value.filter(|_| &*row.property == "moisture")?;
        Some((row.node_id?, (row.depth_cm, row.time?, value)))
    })
}

pub(crate) fn node_facts<'s>(
    reporting: Collection<'s, NodeId>,
    latest: Collection<'s, Latest>,
    installations: Collection<'s, (Installation, Option<Arc<str>>)>,
) -> Collection<'s, NodeFacts> {
    let times = moistures(latest).map(|(node, (_, time, _))| (node, Some(time)));
    let times = times.concat(reporting.map(|node| (node, None)));
    let stays = installations.key_by(|(installation, _)| installation.node_id.clone());
    let facts = times.cogroup(stays, |node_id, times, stays| {
        let (node_id, newest) = (node_id.clone(), **times.last()?);
        let (has_moisture, newest) = (newest.is_some(), newest.unwrap_or(Time(i64::MAX)));
        Some(match stays.iter().find(|(installation, _)| installation.covers(newest)) {
            Some((Installation { position, since, until, .. }, field_id)) => {
                let (position, since, until) = (*position, *since, *until);
                NodeFacts {
                    node_id,
                    field_id: field_id.clone(),
                    position,
                    since,
                    until,
                    has_moisture,
                }
            }
            None => {
                let ends = stays.iter().filter_map(|(installation, _)| installation.until);
                let since = ends.filter(|until| *until <= newest).max();
                NodeFacts {
                    node_id,
                    field_id: None,
                    position: None,
                    since,
                    until: None,
                    has_moisture,
                }
            }
        })
    });
    facts.values()
}

pub(crate) fn limits<'s>(
    limits: Collection<'s, LimitRow>,
    latest: Collection<'s, Latest>,
) -> Collection<'s, Limits> {
    let lower = limits.flat_map(|row| {
        let is_lower = &*row.direction == "below" && row.threshold.is_some();
        let is_moisture = ["moisture", "root_zone_moisture"].contains(&row.property.as_str());
        Some((row.node_id.clone().filter(|_| is_lower && is_moisture)?, row))
    });
    let both = lower.cogroup(moistures(latest), |node_id, limits, newest| {
        (!limits.is_empty()).then(|| Limits {
            node_id: node_id.clone(),
            limits: limits.iter().copied().cloned().collect(),
            newest: newest.iter().copied().copied().collect(),
        })
    });
    both.values()
}
