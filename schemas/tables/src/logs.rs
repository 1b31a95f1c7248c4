//! The logs: tables whose rows depend on the order in which input arrived.

use std::sync::Arc;

use soilflow_records::{NodeId, Time};

use crate::table::table;

table! {
    /// One piece of input that could not be used.
    Reject in "rejects" {
        /// The file, from the farm's folder, or the topic.
        source: Arc<str>,
        /// Where in the source: a line, or a partition and offset.
        position: String,
        /// The cause.
        reason: String,
        /// When it was rejected.
        received_at: Time as "UTC",
    }
}

table! {
    /// One entry of the journal, from which every other table is derived.
    Observation in "observations" by (node_id, time) {
        /// The entry's place in the order of arrival.
        sequence: i64,
        /// The commit that it came with.
        epoch: i64,
        /// `nodes`, `samples`, `scenes` or `rejects` for input; `days` or `state` for bookkeeping.
        section: Arc<str>,
        /// In bookkeeping, what the entry is about. A later entry with this key replaces it.
        key: Option<String>,
        /// The node that it is about.
        node_id: Option<NodeId>,
        /// The time of a node's record, or the start of a node-day.
        time: Option<Time> as "UTC",
        /// The file or message that it came from.
        source: Option<Arc<str>>,
        /// The entry itself, as JSON.
        body: String,
    }
}
