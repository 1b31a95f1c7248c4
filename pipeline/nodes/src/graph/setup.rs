//! Joining each node with its installations, their fields and samples, and the settings.

use std::collections::BTreeMap;
use std::sync::Arc;

use soilflow_engine::{Collection, Singleton};
use soilflow_history::{LabValue, NodeSettings, PlacedInstallation, Setup};
use soilflow_records::{Digest, Installation, LocatedSample, LonLat, NodeId, real, record};
use soilflow_watch::Soil;

/// How near a node a sample must be taken: about what a phone's position can tell.
const BESIDE_M: f64 = 10.0;
/// How far outside the sampled layer the node may lie.
const BESIDE_CM: f64 = 10.0;

record! {
    enum Fact {
        Installation(PlacedInstallation),
        LabValue(Digest, LabValue),
        Soil(Arc<str>, Soil),
    }
}

/// One setup for every node that has records.
pub(super) fn setups<'s>(
    nodes: Collection<'s, NodeId>,
    installations: Collection<'s, (Installation, Option<Arc<str>>)>,
    samples: Collection<'s, LocatedSample>,
    soils: Collection<'s, (Arc<str>, Soil)>,
    settings: &Singleton<'s, NodeSettings>,
) -> Collection<'s, (NodeId, Arc<Setup>)> {
    let placed =
        installations.map(|(installation, field)| PlacedInstallation::new(installation, field));
    let in_fields =
        placed.clone().flat_map(|placed| Some((placed.field_id?, placed.installation.node_id)));
    let facts = beside(placed.clone(), samples).concatenate([
        in_fields.join(soils, |field, node, soil| {
            [(node.clone(), Fact::Soil(field.clone(), soil.clone()))]
        }),
        placed.map(|placed| (placed.installation.node_id.clone(), Fact::Installation(placed))),
    ]);
    let nodes = nodes.map(|node| (node, ())).cogroup(facts, |_, is_reporting, facts| {
        let (mut listed, mut lab_values, mut soils) = (Vec::new(), Vec::new(), BTreeMap::new());
        for fact in facts {
            match (*fact).clone() {
                Fact::Installation(placed) => listed.push(placed),
                Fact::LabValue(installation, lab) => lab_values.push((installation, lab)),
                Fact::Soil(field, soil) => drop(soils.insert(field, soil)),
            }
        }
        is_reporting
            .first()
            .map(|_| (Arc::<[_]>::from(listed), Arc::<[_]>::from(lab_values), Arc::new(soils)))
    });
    nodes.with(settings, |(node, (listed, lab_values, soils)), settings| {
        let setup = Setup::new(node, listed.clone(), lab_values.clone(), settings, soils);
        [(node.clone(), Arc::new(setup))]
    })
}

/// Each usable lab result, under the nearest node beside it.
fn beside<'s>(
    installations: Collection<'s, PlacedInstallation>,
    samples: Collection<'s, LocatedSample>,
) -> Collection<'s, (NodeId, Fact)> {
    // Strips of latitude about 22 m wide, so that a sample meets few installations.
    let strip = |place: LonLat| (place.lat.0 * 5000.0).floor() as i64;
    let installations = installations.flat_map(move |placed| {
        let strips =
            placed.installation.position.map(strip).into_iter().flat_map(|own| own - 1..=own + 1);
        strips.map(move |strip| (strip, placed.clone()))
    });
    let samples = samples.flat_map(move |LocatedSample { sample, .. }| {
        let (place, layer) = (sample.place.point()?, sample.depth);
        Some((strip(place), (LabValue::of(sample)?, place, layer)))
    });
    let near = samples.join(installations, |_, (lab, place, layer), placed| {
        let installation = &placed.installation;
        let distance_m = installation.position?.distance_m(*place);
        let in_layer = layer.zip(installation.depth_cm).is_none_or(|(layer, depth)| {
            (layer.top_cm.0 - BESIDE_CM..=layer.bottom_cm.0 + BESIDE_CM).contains(&depth.0)
        });
        // A sample is often taken just before the node goes in, or just after it comes out.
        let near = LabValue::NEAR_IN_TIME;
        let was_there =
            [lab.time - near, lab.time, lab.time + near].map(|t| installation.covers(t));
        let candidate = (!was_there[1], real(distance_m), installation.node_id.clone(), placed.id);
        (distance_m <= BESIDE_M && in_layer && was_there.contains(&true))
            .then(|| (lab.clone(), candidate))
    });
    near.group(|_, candidates| candidates.first().map(|(_, _, node, id)| (node.clone(), *id)))
        .map(|(lab, (node, id))| (node, Fact::LabValue(id, lab)))
}
