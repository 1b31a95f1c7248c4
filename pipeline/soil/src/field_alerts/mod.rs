//! Alerts about fields, from lab results, maps and scene models.
//!
//! A field has at most one open alert per rule. A lab result outranks an estimate, and a map,
//! which sees hot spots, outranks a field's mean from a scene.

mod edits;
mod estimated;
mod measured;

use std::sync::Arc;

use soilflow_records::{Limit, Real, Time};
use soilflow_settings::FieldRule;
use soilflow_tables::Alert;

pub(crate) use edits::edits;
pub(crate) use estimated::{estimated, verdicts};
pub(crate) use measured::measured;

/// A rule's name, and a field.
pub(crate) type RuleInField = (String, Arc<str>);

/// An open alert with its id, which does not depend on the layer that is filled in later.
fn alert(
    rule: &FieldRule,
    field_id: &Arc<str>,
    limit: Limit,
    value: Real,
    time: Option<Time>,
    basis: &str,
) -> Alert {
    let alert = Alert {
        rule: rule.name.clone(),
        subject: field_id.clone(),
        started_at: time,
        resolved_at: None,
        fired_at: time,
        node_id: None,
        depth_cm: None,
        field_id: Some(field_id.clone()),
        property: rule.property.clone(),
        value,
        direction: Alert::direction(limit),
        threshold: limit.value(),
        basis: basis.into(),
        sample_id: None,
        probability: None,
        area_ha: None,
        low: None,
        high: None,
        severity: rule.severity.to_string().into(),
        alert_id: String::new(),
        method: None,
        depth_from_cm: None,
        samples: None,
        area_low_ha: None,
        area_high_ha: None,
        advice: None,
        resolution: None,
        cleared_at: None,
    };
    alert.named()
}
