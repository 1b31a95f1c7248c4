//! The `latest` table.

use std::cmp::Reverse;

use soilflow_engine::{Collection, Graph};
use soilflow_records::{PROBE_PROPERTIES, Real, real, record};
use soilflow_tables::{ESTIMATED, FieldEstimate, Latest, MEASURED, NODES_IN_STEP};

use crate::Soil;

record! {
    /// A value that may be a field's newest.
    pub(crate) enum FieldValue {
        /// From the field's own samples.
        Sampled(Latest),
        /// The same, where another method has taken over. It gives no row, nor does anything older.
        Outdated(Latest),
        /// From its nodes, a scene, photos, or a map of its neighbours.
        Other(Latest),
    }
}

impl FieldValue {
    fn row(&self) -> &Latest {
        let (FieldValue::Sampled(row) | FieldValue::Outdated(row) | FieldValue::Other(row)) = self;
        row
    }
}

/// Keeps the table: each node's values, and for each field the newest from its nodes, its samples,
/// a scene or `photos`.
pub fn latest<'s>(
    graph: &Graph<'s>,
    soil: &Soil<'s>,
    nodes: Collection<'s, Latest>,
    photos: Collection<'s, FieldEstimate>,
) {
    let probed =
        |row: &Latest| row.field_id.is_some() && PROBE_PROPERTIES.contains(&&*row.property);
    let by_field = nodes
        .clone()
        .filter(probed)
        .key_by(|row| (row.field_id.clone(), row.depth_cm, row.property.clone()));
    let means = by_field.group(|_, rows| mean(rows).map(FieldValue::Other)).values();
    graph.table(
        nodes.concat(newest(soil.candidates.clone().concatenate([means, of_estimates(photos)]))),
    );
}

/// Those that are validated.
pub(crate) fn of_estimates(estimates: Collection<'_, FieldEstimate>) -> Collection<'_, FieldValue> {
    estimates.flat_map(|estimate| from_estimate(estimate).map(FieldValue::Other))
}

/// The one value for each field, layer, property and method.
pub(crate) fn newest(candidates: Collection<'_, FieldValue>) -> Collection<'_, Latest> {
    let by_key = candidates.map(|candidate| {
        let Latest { field_id, depth_from_cm, depth_cm, property, unit, method, .. } =
            candidate.row();
        // A field has one moisture at a depth, whichever way it was found.
        let method = method.clone().filter(|_| &**property != "moisture");
        let key =
            (field_id.clone(), *depth_from_cm, *depth_cm, property.clone(), unit.clone(), method);
        (key, candidate)
    });
    let newest = by_key.group(|_, candidates| {
        let rank = |candidate: &&&FieldValue| {
            let (row, is_sampled) = (candidate.row(), !matches!(candidate, FieldValue::Other(_)));
            let width = row.low.zip(row.high).map(|(low, high)| high - low);
            // Nothing shows that a scene is newer than an undated lab result.
            (is_sampled && row.time.is_none(), row.time, is_sampled, Reverse(width))
        };
        match candidates.iter().max_by_key(rank)? {
            FieldValue::Outdated(_) => None,
            newest => Some(newest.row().clone()),
        }
    });
    newest.values()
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

/// `None` unless it is validated.
pub(crate) fn from_estimate(estimate: FieldEstimate) -> Option<Latest> {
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
        samples: estimate.samples,
        since: None,
    })
}
