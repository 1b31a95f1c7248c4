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
    let severity = rule.severity.to_string();
    let alert = Alert {
        started_at: time,
        fired_at: time,
        field_id: Some(field_id.clone()),
        ..Alert::new(&rule.name, &severity, field_id.clone(), &rule.property, value, limit, basis)
    };
    alert.named()
}
