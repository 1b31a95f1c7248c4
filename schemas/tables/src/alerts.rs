//! The tables about alerts.

use std::sync::Arc;

use soilflow_records::{Digest, Limit, NodeId, Real, Time};

use crate::Latest;
use crate::table::table;

/// The greatest `hours_high` of a forecast. It means this long or longer, and perhaps never.
pub const OPEN_ENDED_HOURS: f64 = 28.0 * 24.0;
/// The `resolution` of an alert whose node was put in another place.
pub const NODE_MOVED: &str = "moved";
/// The `resolution` of an alert whose node was taken away.
pub const NODE_REMOVED: &str = "removed";

table! {
    /// One episode of one rule, at one node and depth or in one field.
    Alert in "alerts" by (node_id, cleared_at) {
        /// The rule's name.
        rule: String,
        /// The node or field, or a sample that lies in no field.
        subject: Arc<str>,
        /// The first reading, sample or scene past the limit. NULL if the samples are undated.
        started_at: Option<Time> as "UTC",
        /// The reading or sample that cleared it, or the `until` of a node that was removed. NULL while the alert is open.
        resolved_at: Option<Time> as "UTC",
        /// When the limit had been crossed for as long as the rule's `for`.
        fired_at: Option<Time> as "UTC",
        /// The node, in an alert about one.
        node_id: Option<NodeId>,
        /// The depth of its readings, or the lower edge of the sampled layer.
        depth_cm: Option<Real> as "cm",
        /// The field, or the one that the node lay in.
        field_id: Option<Arc<str>>,
        /// What the rule watches: a soil property, `root_zone_moisture`, or the hours that a node is `silent` or `stuck`.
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
        /// For a map, the field's expected area past the limit.
        area_ha: Option<Real> as "ha",
        /// The low end of an estimated value's 90% interval.
        low: Option<Real> as "the property's",
        /// The high end of that interval.
        high: Option<Real> as "the property's",
        /// `info`, `warning` or `critical`.
        severity: Arc<str>,
        /// Names the episode, by its rule, subject, depth and start.
        alert_id: String,
        /// The lab method of a field's samples.
        method: Option<String>,
        /// The upper edge of their layer.
        depth_from_cm: Option<Real> as "cm",
        /// How many samples were past the limit, or an estimate's model learned from.
        samples: Option<i64>,
        /// The low end of the area's 90% interval.
        area_low_ha: Option<Real> as "ha",
        /// The high end of that interval.
        area_high_ha: Option<Real> as "ha",
        /// What to do, in an alert that gives advice.
        advice: Option<String>,
        /// `moved` or `removed`, if it ended because its node left the place, whatever the soil did.
        resolution: Option<Arc<str>>,
        /// The node's reading at which it was found to be over. NULL if there was none.
        cleared_at: Option<Time> as "UTC",
    }
}

table! {
    /// One open alert that someone has acknowledged, and of which no reminders are sent.
    Acknowledgement in "acknowledgements" {
        /// The episode, as `alerts` now names it.
        alert_id: String,
        /// Its rule.
        rule: String,
        /// Its node, field or sample.
        subject: Arc<str>,
        /// When it was acknowledged.
        acknowledged_at: Time as "UTC",
        /// Who did. NULL if they had no name, as with the single token.
        acknowledged_by: Option<String>,
    }
}

table! {
    /// The limit that one rule sets at one node or in one field.
    LimitRow in "limits" {
        /// The rule's name.
        rule: String,
        /// The node. NULL in a row about a field.
        node_id: Option<NodeId>,
        /// The depth of its readings. NULL for the root zone.
        depth_cm: Option<Real> as "cm",
        /// The field, or the one that the node lies in.
        field_id: Option<Arc<str>>,
        /// What the rule watches.
        property: String,
        /// `below` or `above`.
        direction: Arc<str>,
        /// The limit. NULL if the rule lacks what it needs to set one, and so cannot fire.
        threshold: Option<Real> as "the property's",
        /// Where the limit comes from, or what is lacking.
        note: Option<String>,
        /// How deep the root zone is, in a row about one.
        root_depth_cm: Option<Real> as "cm",
    }
}

table! {
    /// When one node's or field's drying soil will reach one rule's limit, if no water comes.
    Forecast in "forecasts" {
        /// The rule's name.
        rule: String,
        /// The node. NULL in a field's row, which repeats that of its soonest node.
        node_id: Option<NodeId>,
        /// The depth of its readings. NULL for the root zone.
        depth_cm: Option<Real> as "cm",
        /// The field.
        field_id: Option<Arc<str>>,
        /// The newest reading, from which the hours count.
        time: Time as "UTC",
        /// The moisture then.
        moisture: Real as "m3/m3",
        /// The limit.
        threshold: Real as "m3/m3",
        /// The time until the limit is reached.
        hours: Real as "h",
        /// The low end of its 90% interval.
        hours_low: Real as "h",
        /// The high end of its 90% interval.
        hours_high: Real as "h",
    }
}

impl Alert {
    /// An open alert with only the columns that all have. It is yet to be [named](Alert::named).
    pub fn new(
        rule: &str,
        severity: &str,
        subject: Arc<str>,
        property: &str,
        value: Real,
        limit: Limit,
        basis: &str,
    ) -> Alert {
        Alert {
            rule: rule.into(),
            subject,
            started_at: None,
            resolved_at: None,
            fired_at: None,
            node_id: None,
            depth_cm: None,
            field_id: None,
            property: property.into(),
            value,
            direction: Alert::direction(limit),
            threshold: limit.value(),
            basis: basis.into(),
            sample_id: None,
            probability: None,
            area_ha: None,
            low: None,
            high: None,
            severity: severity.into(),
            alert_id: String::new(),
            method: None,
            depth_from_cm: None,
            samples: None,
            area_low_ha: None,
            area_high_ha: None,
            advice: None,
            resolution: None,
            cleared_at: None,
        }
    }

    /// The same row, with the `alert_id` that its other columns give it.
    pub fn named(self) -> Alert {
        let episode =
            (&self.rule, &self.subject, self.node_id.is_some(), self.depth_cm, self.started_at);
        Alert { alert_id: Digest::of(&episode).short(), ..self }
    }

    /// The depth of its sensor or its sampled layer, such as `20 cm` or `20–40 cm`.
    pub fn depth(&self) -> Option<String> {
        let top = self.depth_from_cm.map(|top| format!("{top}–")).unwrap_or_default();
        Some(format!("{top}{} cm", self.depth_cm?))
    }

    /// What the column `direction` says of a limit.
    pub fn direction(limit: Limit) -> Arc<str> {
        if matches!(limit, Limit::Below(_)) { "below" } else { "above" }.into()
    }
}

impl LimitRow {
    /// Whether it is a limit on a row of `latest` of its node or field.
    pub fn bears_on(&self, row: &Latest) -> bool {
        *self.property == *row.property
            && (self.depth_cm.is_none() || self.depth_cm == row.depth_cm)
            && row.root_zone_rule().is_none_or(|rule| rule == self.rule)
    }

    /// How far a value is on the safe side, and so negative past it. `None` if no limit is set.
    pub fn margin(&self, value: Real) -> Option<Real> {
        let over = value - self.threshold?;
        Some(if &*self.direction == "below" { over } else { -over })
    }

    /// Whether a value is on the wrong side. One at the limit is not.
    pub fn is_crossed_by(&self, value: Real) -> bool {
        self.margin(value).is_some_and(|margin| margin.0 < 0.0)
    }
}
