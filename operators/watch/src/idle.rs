//! Rules on nodes that cannot fire.

use std::collections::{BTreeMap, BTreeSet};

use soilflow_records::{Fault, PROBE_PROPERTIES};
use soilflow_settings::{NodeRule, Trigger};
use soilflow_tables::LimitRow;

/// How many places a fault names.
const MOST_NAMED: usize = 5;

/// What keeps a rule from firing where it was meant to, by the limits that it sets at nodes.
///
/// `known` are the nodes that have reported, and `fields` the farm's, both in lower case. A name
/// that is no field of the farm is left to the check of the settings.
pub fn why_idle(
    rule: &NodeRule,
    limits: &[&LimitRow],
    known: &BTreeSet<String>,
    fields: &BTreeSet<String>,
) -> Vec<Fault> {
    let unknown = rule.scope.nodes.iter().filter(|node| !known.contains(*node));
    let mut causes: Vec<String> = unknown
        .map(|node| format!("at node {node}: no node of that name has sent a reading. Check the name in farm.toml."))
        .collect();
    // Until a node reports, nothing is known of the farm's sensors.
    if !known.is_empty() {
        causes.extend(without_sensors(rule, limits, known, |field| fields.contains(field)));
    }
    causes.extend(without_limit(limits));
    let name = &rule.name;
    let fault = |cause| {
        Fault::new(format!("rule {name}"), format!("The rule {name:?} cannot fire {cause}"))
    };
    causes.into_iter().map(fault).collect()
}

/// The nodes, fields and depths that a rule names, and at which it has no sensor.
fn without_sensors(
    rule: &NodeRule,
    limits: &[&LimitRow],
    known: &BTreeSet<String>,
    is_field: impl Fn(&str) -> bool,
) -> Vec<String> {
    let scope = &rule.scope;
    let property = match &rule.trigger {
        Trigger::Level(level) => &level.property,
        _ => "moisture",
    };
    // A root-zone rule's rows have no depth, and say themselves when they lack a sensor.
    let is_by_depth = !matches!(rule.trigger, Trigger::RootZone(_));
    let depths = scope
        .depths_cm
        .iter()
        .filter(|depth| is_by_depth && limits.iter().all(|row| row.depth_cm != Some(**depth)));
    let mut causes: Vec<String> = depths
        .map(|depth| format!("at {depth} cm: no sensor that it covers reports {property} at that depth. Check its `depth_cm`."))
        .collect();
    if !causes.is_empty() && limits.is_empty() {
        return causes;
    }

    let (mut nodes, mut fields) = (BTreeSet::new(), BTreeSet::new());
    for row in limits {
        nodes.extend(row.node_id.as_deref().map(str::to_lowercase));
        fields.extend(row.field_id.as_deref().map(str::to_lowercase));
    }
    let bare = scope.nodes.iter().filter(|node| known.contains(*node) && !nodes.contains(*node));
    causes.extend(bare.map(|node| {
        format!("at node {node}: none of its sensors that the rule covers reports {property}.")
    }));
    // A rule on a nutrient watches a field's lab results too.
    if PROBE_PROPERTIES.contains(&property) {
        if limits.is_empty() && scope.covers(None, None) {
            causes.push(format!("anywhere: no sensor reports {property}. Check the table input_columns for a column that was not read."));
        }
        let bare = scope.fields.iter().filter(|field| is_field(field) && !fields.contains(*field));
        causes.extend(bare.map(|field| {
            format!("in field {field}: no sensor that it covers has reported {property} from there. Check the nodes' positions in nodes.csv.")
        }));
    }
    causes
}

/// The places where a rule lacks what it needs to set a limit, together where they lack the same.
fn without_limit(limits: &[&LimitRow]) -> Vec<String> {
    let mut lacking: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
    for row in limits.iter().filter(|row| row.threshold.is_none()) {
        let node = row.node_id.as_deref().unwrap_or_default();
        let field = row.field_id.as_ref().map(|field| format!(" in field {field}"));
        let places = lacking.entry(row.note.as_deref().unwrap_or_default()).or_default();
        places.insert(format!("node {node}{}", field.unwrap_or_default()));
    }
    let describe = |(note, places): (&str, BTreeSet<String>)| {
        let more =
            if places.len() > MOST_NAMED { " and others (see the table limits)" } else { "" };
        let named: Vec<_> = places.into_iter().take(MOST_NAMED).collect();
        format!("at {}{more}. {note}", named.join(", "))
    };
    lacking.into_iter().map(describe).collect()
}
