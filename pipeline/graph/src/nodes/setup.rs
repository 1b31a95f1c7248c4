//! Joining each node with its stays, their fields and samples, and the settings.

use std::sync::Arc;

use soilflow_history::{LabValue, NodeSettings, Setup, Soils, Stay};
use soilflow_records::{Digest, Installation, LonLat, NodeId, Place, Shared, real, record};

use crate::combine::{cross, group};
use crate::soil::Located;
use crate::{Collection, Fields};

/// How near a node a sample must be taken: about what a phone's position can tell.
const BESIDE_M: f64 = 10.0;
/// How far outside the sampled layer the node may lie.
const BESIDE_CM: f64 = 10.0;

record! {
    enum Fact {
        Known,
        Stay(Stay),
        LabValue(Digest, LabValue),
    }
}

/// One setup for every node that has records.
pub(crate) fn setups<'s>(
    nodes: Collection<'s, NodeId>,
    installations: Collection<'s, Installation>,
    fields: Collection<'s, Shared<Fields>>,
    samples: Collection<'s, Located>,
    settings: Collection<'s, NodeSettings>,
    soils: Collection<'s, Soils>,
) -> Collection<'s, (NodeId, Arc<Setup>)> {
    let stays = cross(installations, fields, |installation, fields| {
        let field = installation.position.and_then(|position| fields.at(position));
        [Stay::new(installation.clone(), field.map(|field| field.field_id.clone()))]
    });
    let facts = nodes.map(|node| (node, Fact::Known)).concatenate([
        stays.clone().map(|stay| (stay.installation.node_id.clone(), Fact::Stay(stay))),
        beside(stays, samples),
    ]);
    let nodes = group(facts, |_, facts| {
        let (mut listed, mut lab_values) = (Vec::new(), Vec::new());
        for fact in facts {
            match fact {
                Fact::Known => {}
                Fact::Stay(stay) => listed.push(stay.clone()),
                Fact::LabValue(stay, lab) => lab_values.push((*stay, lab.clone())),
            }
        }
        facts
            .contains(&&Fact::Known)
            .then(|| (Arc::<[_]>::from(listed), Arc::<[_]>::from(lab_values)))
    });
    let farm = cross(settings, soils, |settings, soils| [(settings.clone(), soils.clone())]);
    cross(nodes, farm, |(node, (listed, lab_values)), (settings, soils)| {
        let setup = Setup::new(node, listed.clone(), lab_values.clone(), settings, soils);
        [(node.clone(), Arc::new(setup))]
    })
}

/// Each usable lab result, under the nearest node beside it.
fn beside<'s>(
    stays: Collection<'s, Stay>,
    samples: Collection<'s, Located>,
) -> Collection<'s, (NodeId, Fact)> {
    // Strips of latitude about 22 m wide, so that a sample meets few stays.
    let strip = |place: LonLat| (place.lat.0 * 5000.0).floor() as i64;
    let stays = stays.flat_map(move |stay| {
        let strips =
            stay.installation.position.map(strip).into_iter().flat_map(|own| own - 1..=own + 1);
        strips.map(move |strip| (strip, stay.clone()))
    });
    let samples = samples.flat_map(move |Located { sample, .. }| {
        let (Place::Point(place), layer) = (sample.place.clone(), sample.depth) else {
            return None;
        };
        Some((strip(place), (LabValue::of(sample)?, place, layer)))
    });
    let near = samples.join_core(stays.arrange_by_key(), |_, (lab, place, layer), stay| {
        let installation = &stay.installation;
        let distance_m = installation.position?.distance_m(*place);
        let in_layer = layer.zip(installation.depth_cm).is_none_or(|(layer, depth)| {
            (layer.top_cm.0 - BESIDE_CM..=layer.bottom_cm.0 + BESIDE_CM).contains(&depth.0)
        });
        // A sample is often taken just before the node goes in, or just after it comes out.
        let near = LabValue::NEAR_IN_TIME;
        let was_there =
            [lab.time - near, lab.time, lab.time + near].map(|t| installation.covers(t));
        let candidate = (!was_there[1], real(distance_m), installation.node_id.clone(), stay.id);
        (distance_m <= BESIDE_M && in_layer && was_there.contains(&true))
            .then(|| (lab.clone(), candidate))
    });
    group(near, |_, candidates| candidates.first().map(|(_, _, node, stay)| (node.clone(), *stay)))
        .map(|(lab, (node, stay))| (node, Fact::LabValue(stay, lab)))
}
