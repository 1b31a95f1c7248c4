//! The `latest` table.

use std::cmp::Reverse;
use std::time::Duration;

use soilflow_records::{Real, real};
use soilflow_tables::{ESTIMATED, FieldEstimate, Latest, MEASURED, Row};

use crate::Collection;
use crate::combine::{group, values};

/// A node counts towards its field's moisture while it is at most this far behind the newest.
pub(crate) const NODES_IN_STEP: Duration = Duration::from_secs(24 * 3600);

/// Each node's values, and for each field the newest from its nodes, its samples or a scene.
pub(crate) fn rows<'s>(
    nodes: Collection<'s, Latest>,
    lab: Collection<'s, Latest>,
    estimates: Collection<'s, FieldEstimate>,
) -> Collection<'s, Row> {
    let in_fields =
        nodes.clone().filter(|row| row.field_id.is_some() && &*row.property == "moisture");
    let moisture =
        group(in_fields.map(|row| ((row.field_id.clone(), row.depth_cm), row)), |_, rows| {
            mean(rows)
        });

    let candidates = values(moisture).concat(lab).concat(estimates.flat_map(from_estimate));
    let by_key = candidates.map(|row| {
        ((row.field_id.clone(), row.depth_from_cm, row.depth_cm, row.property.clone()), row)
    });
    let newest = group(by_key, |_, rows| {
        let has_date = rows.iter().any(|row| &*row.basis == MEASURED && row.time.is_some());
        let rank = |row: &&&Latest| {
            let width = row.low.zip(row.high).map(|(low, high)| high - low);
            // Nothing shows that a scene is newer than an undated lab result.
            let is_measured = &*row.basis == MEASURED;
            (is_measured && !has_date, row.time, is_measured, Reverse(width))
        };
        rows.iter().max_by_key(rank).map(|row| (*row).clone())
    });
    nodes.concat(values(newest)).map(Row::Latest)
}

/// The nodes of a field share a curve and so an error: their bounds are averaged, not narrowed.
fn mean(nodes: &[&Latest]) -> Option<Latest> {
    let newest = nodes.iter().max_by_key(|row| row.time)?;
    let since = newest.time.map(|time| time - NODES_IN_STEP);
    let rows: Vec<_> = nodes.iter().filter(|row| row.time >= since).collect();
    let mean_of = |pick: fn(&Latest) -> Option<Real>| {
        let sum: Option<Real> = rows.iter().map(|row| pick(row).or(row.value)).sum();
        sum.map(|sum| real(sum.0 / rows.len() as f64))
    };
    let is_estimate = rows.iter().any(|row| &*row.basis == ESTIMATED);
    Some(Latest {
        node_id: None,
        value: mean_of(|row| row.value),
        low: mean_of(|row| row.low).filter(|_| is_estimate),
        high: mean_of(|row| row.high).filter(|_| is_estimate),
        basis: if is_estimate { ESTIMATED } else { MEASURED }.into(),
        method: Some("mean of nodes".into()),
        ..(*newest).clone()
    })
}

fn from_estimate(estimate: FieldEstimate) -> Option<Latest> {
    estimate.validated.then(|| Latest {
        node_id: None,
        field_id: Some(estimate.field_id),
        depth_cm: estimate.depth_cm,
        property: estimate.property.into(),
        time: estimate.time,
        value: estimate.value,
        low: estimate.low,
        high: estimate.high,
        unit: estimate.unit.into(),
        basis: ESTIMATED.into(),
        method: estimate.method.map(Into::into),
        depth_from_cm: estimate.depth_from_cm,
    })
}
