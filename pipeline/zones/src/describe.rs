//! What is known of each zone's soil, and which nodes lie in it.

use std::sync::Arc;

use geo::{GeodesicArea, Intersects, MultiPolygon, Orient, orient::Direction};
use soilflow_engine::{Collection, Graph};
use soilflow_places::Places;
use soilflow_records::{
    LocatedSample, LonLat, NodeId, Real, Sample, Shared, TOPSOIL_FROM_CM, real, record,
};
use soilflow_soil::Drawn;
use soilflow_tables::{FieldEstimate, Latest, MAP, ZONE_SAMPLES, ZoneEstimate, ZoneRow};

use crate::composites::Tied;
use crate::divide::FieldState;
use crate::map_means::map_means;
use crate::values::Evidence;
use crate::{ZoneMap, Zones};

/// Less of a field than this outside its zones is only the rounding of their outlines.
const LEAST_UNZONED_HA: f64 = 0.005;

record! {
    /// The soil of one field, zone by zone.
    pub struct FieldSoil {
        /// The field.
        pub field_id: Arc<str>,
        /// As in `zones`, if it has any.
        pub zoning_id: Option<String>,
        /// Its zones, and then as zone 0 any land without one.
        pub zones: Vec<ZoneSoil>,
    }

    /// The soil of one zone.
    pub struct ZoneSoil {
        /// Its number.
        pub zone: i64,
        /// Its area.
        pub area_ha: Real,
        /// In WGS 84. `None` for zone 0.
        pub outline: Option<Shared<MultiPolygon>>,
        /// The preferred value of each property, method and layer of its topsoil.
        pub values: Vec<ZoneEstimate>,
    }

    /// What is known of a field.
    enum Fact {
        Node(NodeId, LonLat),
        Sample(Sample),
        Tied(Tied),
        Mapped(ZoneEstimate),
        FieldValue(Latest),
    }
}

/// Writes `zones` and `zone_estimates`, and gives the soil of every field.
///
/// `samples` are those that count now, `mapped` the fields' means on the `maps`, and `field_values`
/// each field's one value of a property.
pub fn describe<'s>(
    graph: &Graph<'s>,
    zones: &Zones<'s>,
    places: &Places<'s>,
    samples: Collection<'s, LocatedSample>,
    maps: Collection<'s, Shared<Drawn>>,
    mapped: Collection<'s, FieldEstimate>,
    field_values: Collection<'s, Latest>,
) -> Collection<'s, FieldSoil> {
    let facts =
        map_means(graph, zones, maps, mapped).map(|(field_id, row)| (field_id, Fact::Mapped(row)));
    let facts = facts.concatenate([
        zones.tied.clone().map(|(field_id, tied)| (field_id, Fact::Tied(tied))),
        places.installations.clone().flat_map(|(installation, field_id)| {
            let place = installation.position.filter(|_| installation.until.is_none())?;
            Some((field_id?, Fact::Node(installation.node_id, place)))
        }),
        samples.flat_map(|LocatedSample { sample, field_id }| {
            Some((field_id.filter(|_| sample.is_topsoil())?, Fact::Sample(sample)))
        }),
        field_values.flat_map(|value| {
            let is_topsoil = value.depth_from_cm.is_none_or(|top| top.0 <= TOPSOIL_FROM_CM);
            Some((value.field_id.clone().filter(|_| is_topsoil)?, Fact::FieldValue(value)))
        }),
    ]);
    let described = zones.by_field.clone().cogroup(facts, |field_id, state, facts| {
        state.first().map(|state| describe_field(field_id, state, facts))
    });
    graph.table(described.clone().flat_map(|(_, (rows, ..))| rows));
    graph.table(described.clone().flat_map(|(_, (_, estimates, _))| estimates));
    described.map(|(_, (.., soil))| soil)
}

fn describe_field(
    field_id: &Arc<str>,
    state: &FieldState,
    facts: &[&Fact],
) -> (Vec<ZoneRow>, Vec<ZoneEstimate>, FieldSoil) {
    let (mut nodes, mut evidence) =
        (Vec::new(), Evidence { field_id: field_id.clone(), ..Evidence::default() });
    for fact in facts {
        match fact {
            Fact::Node(node_id, place) => nodes.push((&**node_id, place.point())),
            Fact::Sample(it) => {
                evidence.samples.entry((it.analyte(), it.depth)).or_default().push(it)
            }
            Fact::Tied(tied) => evidence.tied.push(tied),
            Fact::Mapped(row) => evidence.mapped.push(row),
            Fact::FieldValue(value) => evidence.field_values.push(value),
        }
    }
    let (mut rows, mut estimates, mut zones) = (Vec::new(), Vec::new(), Vec::new());
    let joined = |parts: Vec<&str>, mark| Some(parts.join(mark)).filter(|text| !text.is_empty());
    let values =
        state.zoned.iter().flat_map(|it| it.zones.iter().zip(evidence.of_zones(&ZoneMap::of(it))));
    for ((row, outline), mut values) in values {
        let words = Vec::from_iter(values.iter().map(in_words));
        let inside = nodes.iter().filter(|(_, place)| outline.intersects(place));
        rows.push(ZoneRow {
            soil_estimates: joined(words.iter().map(String::as_str).collect(), "; "),
            nodes: joined(inside.map(|(node_id, _)| *node_id).collect(), ", "),
            note: joined(row.note.iter().chain(&state.notes).map(String::as_str).collect(), "; "),
            locked: state.history.as_ref().is_some_and(|history| history.lock.is_some()),
            ..row.clone()
        });
        estimates.extend(values.iter().cloned());
        values.retain(|value| value.preferred);
        zones.push(ZoneSoil {
            zone: row.zone,
            area_ha: row.area_ha,
            outline: Some(outline.clone()),
            values,
        });
    }
    let area_m2 = state.boundary.orient(Direction::Default).geodesic_area_signed().abs();
    let rest_m2 = area_m2 - 1e4 * zones.iter().map(|zone| zone.area_ha.0).sum::<f64>();
    let area_ha = real(rest_m2.round() / 1e4);
    if zones.is_empty() || area_ha.0 >= LEAST_UNZONED_HA {
        let values = evidence.field_means(0, !zones.is_empty());
        zones.push(ZoneSoil { zone: 0, area_ha, outline: None, values });
    }
    let zoning_id = state.zoned.as_ref().map(|zoned| zoned.zoning_id().into());
    (rows, estimates, FieldSoil { field_id: field_id.clone(), zoning_id, zones })
}

fn in_words(estimate: &ZoneEstimate) -> String {
    let ZoneEstimate { property, value, low, high, unit, method, samples, .. } = estimate;
    let figure = |value: Real| format!("{:.*}", if value.0 < 20.0 { 2 } else { 0 }, value.0);
    let value = value
        .map_or("beyond the method's range".into(), |value| format!("{} {unit}", figure(value)));
    let range = low.zip(*high).map(|(low, high)| format!("{} to {}", figure(low), figure(high)));
    let basis = match (estimate.rests_on.as_str(), samples) {
        (ZONE_SAMPLES, Some(count)) => format!("lab, n = {count}"),
        (MAP, _) => "mapped".into(),
        (other, _) => other.into(),
    };
    let layer = estimate.depth_from_cm.zip(estimate.depth_cm);
    let layer = layer.map(|(top, bottom)| format!("{top:.0} to {bottom:.0} cm"));
    let details: Vec<_> =
        [range, layer, method.clone(), Some(basis)].into_iter().flatten().collect();
    format!("{property} {value} ({})", details.join(", "))
}
