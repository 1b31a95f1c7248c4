//! The tables about statuses.

use std::sync::Arc;

use soilflow_records::{NodeId, Real, Time};
use soilflow_tables::arrow::array::StringBuilder;
use soilflow_tables::{Alert, Column, table};

/// An enum that a table holds as text.
macro_rules! labelled {
    ($(#[$doc:meta])+ $name:ident { $($(#[$about:meta])+ $case:ident = $label:literal,)+ }) => {
        soilflow_records::record! {
            $(#[$doc])+
            #[derive(Copy)]
            pub enum $name { $($(#[$about])+ #[serde(rename = $label)] $case,)+ }
        }

        impl $name {
            /// As the tables have it.
            pub fn label(self) -> &'static str {
                match self { $($name::$case => $label,)+ }
            }
        }

        impl Column for $name {
            type Builder = StringBuilder;

            fn builder(rows: usize) -> StringBuilder {
                String::builder(rows)
            }

            fn push(builder: &mut StringBuilder, value: Option<&Self>) {
                builder.append_option(value.map(|value| value.label()));
            }
        }
    };
}

labelled! {
    /// From the least urgent to the most.
    Status {
        /// The node is in no installation that includes now.
        Removed = "Removed",
        /// Fresh readings are under a rule, and no alert is open.
        Well = "Within limits",
        /// No rule sets a limit on what a node is there for.
        Unwatched = "No limit set",
        /// There is no trusted reading from here.
        NoData = "No readings",
        /// An alert of severity `info` is open.
        Info = "Notice",
        /// A limit is crossed but has raised no alert yet, or is about to be.
        Soon = "Watch",
        /// A sensor has stopped.
        Stale = "Stale",
        /// An alert of this severity is open.
        Warning = "Warning",
        /// An alert of this severity is open.
        Critical = "Critical",
    }
}

labelled! {
    /// What a status comes of.
    Cause {
        /// An alert is open.
        Alert = "alert",
        /// A sensor, or the whole node, has had no trusted reading for too long.
        Stale = "stale",
        /// A value is past its limit, and the rule has not fired yet.
        PastLimit = "past_limit",
        /// It was when its node was moved to another field, which ended the alert.
        LeftPastLimit = "left_past_limit",
        /// Drying soil is forecast to reach a limit soon.
        Forecast = "forecast",
        /// The field needs water by tomorrow.
        NeedsWater = "needs_water",
        /// The node has given no trusted reading where it now lies.
        NoReading = "no_reading",
        /// No node lies in the field.
        NoNode = "no_node",
        /// No rule watches what the node is there for.
        NoRule = "no_rule",
        /// One does, but lacks what it needs to set a limit.
        NoLimit = "no_limit",
        /// The node has left this field, and lies elsewhere.
        Moved = "moved",
        /// The node lies nowhere now.
        Removed = "removed",
    }
}

table! {
    /// How one field stands: the most urgent of its `status_reasons`.
    FieldStatus in "field_status" {
        /// The field.
        field_id: Arc<str>,
        /// `Critical`, `Warning`, `Stale`, `Watch`, `Notice`, `No readings`, `No limit set` or `Within limits`.
        status: Status,
        /// From 1 for `Within limits` to 8 for `Critical`, to sort or colour by.
        urgency: i64,
        /// Whether it is `Stale` or worse.
        needs_attention: bool,
        /// How many nodes lie in it now.
        nodes: i64,
    }
}

table! {
    /// How one node stands where it now lies.
    NodeStatus in "node_status" {
        /// The node.
        node_id: NodeId,
        /// As in `field_status`, or `Removed`.
        status: Status,
        /// As in `field_status`, and 0 for `Removed`.
        urgency: i64,
        /// Whether it is `Stale` or worse.
        needs_attention: bool,
        /// The field that it lies in now.
        field_id: Option<Arc<str>>,
        /// WGS 84 longitude.
        lon: Option<Real> as "°",
        /// WGS 84 latitude.
        lat: Option<Real> as "°",
        /// When it was put there. Earlier values are of another place.
        since: Option<Time> as "UTC",
        /// How old a value may be before it is stale.
        stale_after_hours: Real as "h",
    }
}

table! {
    /// One reason for the status of a field or a node.
    StatusReason in "status_reasons" {
        /// The field that it is about. An alert stays with its field when its node is moved.
        field_id: Option<Arc<str>>,
        /// The node that it comes from.
        node_id: Option<NodeId>,
        /// The status that it calls for.
        status: Status,
        /// `alert`, `stale`, `past_limit`, `left_past_limit`, `forecast`, `needs_water`, `no_reading`, `no_node`, `no_rule`, `no_limit`, `moved` or `removed`.
        cause: Cause,
        /// The rule that it is about.
        rule: Option<String>,
        /// The property. NULL if it is about the whole node or field.
        property: Option<Arc<str>>,
        /// The depth of the sensor, or the lower edge of the sampled layer.
        depth_cm: Option<Real> as "cm",
        /// The open alert, as in `alerts`.
        alert_id: Option<String>,
        /// When a node that was moved or removed left the field.
        until: Option<Time> as "UTC",
    }
}

impl Status {
    /// That of an open alert.
    pub fn of(alert: &Alert) -> Status {
        match &*alert.severity {
            "critical" => Status::Critical,
            "info" => Status::Info,
            _ => Status::Warning,
        }
    }

    /// Whether someone should look now.
    pub fn needs_attention(self) -> bool {
        self >= Status::Stale
    }
}

impl NodeStatus {
    /// Whether one of the node's reasons bears on its status, and not only on a field that it has left.
    pub fn rests_on(&self, reason: &StatusReason) -> bool {
        reason.field_id.is_none() || reason.field_id == self.field_id
    }

    /// Whether a value of this time is from where the node now lies.
    pub fn is_from_here(&self, time: Option<Time>) -> bool {
        self.since <= time
    }

    /// Whether a value of this time is too old to speak for now.
    pub fn is_stale(&self, time: Option<Time>, now: Time) -> bool {
        time.is_none_or(|time| hours_between(time, now) > self.stale_after_hours.0)
    }
}

pub(crate) fn hours_between(earlier: Time, later: Time) -> f64 {
    (later.0 as f64 - earlier.0 as f64) / 3.6e9
}

impl StatusReason {
    pub(crate) fn new(status: Status, cause: Cause, field_id: Option<Arc<str>>) -> StatusReason {
        StatusReason {
            field_id,
            node_id: None,
            status,
            cause,
            rule: None,
            property: None,
            depth_cm: None,
            alert_id: None,
            until: None,
        }
    }

    pub(crate) fn of(alert: &Alert) -> StatusReason {
        StatusReason {
            node_id: alert.node_id.clone(),
            rule: Some(alert.rule.clone()),
            property: Some(alert.property.as_str().into()),
            depth_cm: alert.depth_cm,
            alert_id: Some(alert.alert_id.clone()),
            ..StatusReason::new(Status::of(alert), Cause::Alert, alert.field_id.clone())
        }
    }
}
