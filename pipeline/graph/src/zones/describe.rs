//! What is known of each zone's soil, and which nodes lie in it.

use std::collections::BTreeMap;

use geo::{Intersects, MultiPolygon};
use soilflow_records::{DepthRange, Installation, LonLat, NodeId, Place, Sample, Shared, record};
use soilflow_tables::{ESTIMATED, MEASURED, Row, ZoneEstimate, ZoneRow};

use super::Zones;
use crate::combine::{cross, group, values};
use crate::soil::{Analyte, Drawn, Located, is_topsoil, newest_round};
use crate::task::{Finished, Outcome, Task, Work, request};
use crate::{Collection, Fields, Output};

record! {
    /// What is known of a field. Its zones come first.
    enum Fact {
        Zones(Zones),
        Node(NodeId, LonLat),
        Sample(Sample),
        Mapped(ZoneEstimate),
    }
}

/// The rows of `zones` and `zone_estimates`.
pub(crate) fn describe<'s>(
    zones: Collection<'s, Zones>,
    samples: Collection<'s, Located>,
    maps: Collection<'s, Shared<Drawn>>,
    installations: Collection<'s, Installation>,
    fields: Collection<'s, Shared<Fields>>,
    finished: Collection<'s, Finished>,
) -> Collection<'s, Output> {
    let wanted = cross(zones.clone().map(|zones| zones.zoned), maps, |zoned, drawn| {
        let field_id = &zoned.order.field_id;
        let is_mapped =
            drawn.is_first && drawn.fields.iter().any(|field| field.field_id == *field_id);
        let slot =
            soilflow_records::Digest::of(&("zone means", field_id, &drawn.model.analyte.property));
        let work = Work::ZoneMeans(zoned.clone(), drawn.clone());
        is_mapped.then(|| {
            (Task::new(slot, Some(work)), (field_id.clone(), zoned.zones[0].0.zoning_id.clone()))
        })
    });
    let means = request(wanted, finished);
    let mapped =
        means.result.flat_map(|((field_id, current), progress)| match progress.serving() {
            // The means of an older map still serve, but not those of other zones.
            Some(Outcome::ZoneMeans(zoning_id, rows)) if *zoning_id == current => {
                rows.iter().map(|row| (field_id.clone(), Fact::Mapped(row.clone()))).collect()
            }
            _ => Vec::new(),
        });
    let nodes = cross(installations, fields, |stay, fields| {
        let place = stay.position.filter(|_| stay.until.is_none())?;
        Some((fields.at(place)?.field_id.clone(), Fact::Node(stay.node_id.clone(), place)))
    });
    let samples = samples.flat_map(|Located { sample, field_id }| {
        Some((field_id.filter(|_| is_topsoil(&sample))?, Fact::Sample(sample)))
    });
    let facts = zones.map(|zones| (zones.zoned.order.field_id.clone(), Fact::Zones(zones)));
    let rows = group(facts.concatenate([mapped, nodes, samples]), |_, facts| {
        let Some((Fact::Zones(zones), facts)) = facts.split_first() else { return Vec::new() };
        zones
            .zoned
            .zones
            .iter()
            .flat_map(|(row, outline)| rows(zones, row, outline, facts))
            .collect()
    });
    values(rows).map(Output::Row).concat(means.outputs)
}

fn rows(zones: &Zones, row: &ZoneRow, outline: &MultiPolygon, facts: &[&Fact]) -> Vec<Row> {
    let (mut nodes, mut estimates) = (Vec::new(), Vec::new());
    let mut results: BTreeMap<(Analyte, Option<DepthRange>), Vec<&Sample>> = BTreeMap::new();
    for fact in facts {
        match fact {
            Fact::Node(node, place) if outline.intersects(&place.point()) => nodes.push(&**node),
            Fact::Sample(sample @ Sample { place: Place::Point(place), .. })
                if outline.intersects(&place.point()) =>
            {
                results.entry((Analyte::of(sample), sample.depth)).or_default().push(sample)
            }
            Fact::Mapped(estimate) if estimate.zone == row.zone => estimates.push(estimate.clone()),
            _ => {}
        }
    }
    for ((analyte, depth), samples) in results {
        let round = newest_round(&samples);
        estimates.push(ZoneEstimate {
            basis: MEASURED.into(),
            samples: Some(round.samples as i64),
            ..estimate(row, &analyte, depth, round.mean)
        });
    }
    estimates.sort();
    let joined = |parts: Vec<&str>, mark| Some(parts.join(mark)).filter(|text| !text.is_empty());
    let words: Vec<_> = estimates.iter().map(in_words).collect();
    let zone = ZoneRow {
        soil_estimates: joined(words.iter().map(String::as_str).collect(), "; "),
        nodes: joined(nodes, ", "),
        note: joined(row.note.iter().chain(&zones.left_out).map(String::as_str).collect(), "; "),
        ..row.clone()
    };
    estimates.into_iter().map(Row::ZoneEstimate).chain([Row::ZoneRow(zone)]).collect()
}

/// A zone's row for a map's mean value, low end and high end.
pub fn estimate(
    zone: &ZoneRow,
    analyte: &Analyte,
    depth: Option<DepthRange>,
    [value, low, high]: [Option<soilflow_records::Real>; 3],
) -> ZoneEstimate {
    ZoneEstimate {
        field_id: zone.field_id.clone(),
        zone: zone.zone,
        property: analyte.property.clone(),
        value,
        low,
        high,
        unit: analyte.unit.clone(),
        basis: ESTIMATED.into(),
        method: analyte.method.clone(),
        depth_from_cm: depth.map(|depth| depth.top_cm),
        depth_cm: depth.map(|depth| depth.bottom_cm),
        samples: None,
    }
}

fn in_words(estimate: &ZoneEstimate) -> String {
    let ZoneEstimate { property, value, low, high, unit, method, samples, .. } = estimate;
    let figure = |value: soilflow_records::Real| {
        format!("{:.*}", if value.0 < 20.0 { 2 } else { 0 }, value.0)
    };
    let value = value
        .map_or("beyond the method's range".into(), |value| format!("{} {unit}", figure(value)));
    let range = low.zip(*high).map(|(low, high)| format!("{} to {}", figure(low), figure(high)));
    let basis = samples.map_or("mapped".into(), |count| format!("lab, n = {count}"));
    let details: Vec<_> = range.into_iter().chain(method.clone()).chain([basis]).collect();
    format!("{property} {value} ({})", details.join(", "))
}
