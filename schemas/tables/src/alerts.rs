//! The `alerts` table.

use std::sync::Arc;

use soilflow_records::{Limit, NodeId, Real, Time};

use crate::table::table;

table! {
    /// One episode of one rule, at one node and depth or in one field.
    Alert in "alerts" by (node_id, resolved_at) {
        /// The rule's name.
        rule: String,
        /// The node or field, or a sample that lies in no field.
        subject: Arc<str>,
        /// The first reading, sample or scene past the limit. NULL if the samples are undated.
        started_at: Option<Time> as "UTC",
        /// The reading or sample that cleared it. NULL while the alert is open.
        resolved_at: Option<Time> as "UTC",
        /// When the limit had been crossed for as long as the rule's `for`.
        fired_at: Option<Time> as "UTC",
        /// The node, in an alert about one.
        node_id: Option<NodeId>,
        /// The depth of its readings.
        depth_cm: Option<Real> as "cm",
        /// The field, or the one that the node lay in.
        field_id: Option<Arc<str>>,
        /// What the rule watches.
        property: String,
        /// The reading at `fired_at`, the worst lab result, or the estimate likeliest to be past the limit.
        value: Real as "the property's",
        /// `below` or `above`.
        direction: Arc<str>,
        /// The limit.
        threshold: Real as "the property's",
        /// `measured` or `estimated`.
        basis: Arc<str>,
        /// The sample with the worst lab result.
        sample_id: Option<String>,
        /// For an estimate of a field, the chance that it is past the limit.
        probability: Option<Real> as "1",
        /// For a map, the field's area that is likely past the limit.
        area_ha: Option<Real> as "ha",
    }
}

impl Alert {
    /// What the column `direction` says of a limit.
    pub fn direction(limit: Limit) -> Arc<str> {
        if matches!(limit, Limit::Below(_)) { "below" } else { "above" }.into()
    }
}
