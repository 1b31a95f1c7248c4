//! What is wrong now.

use soilflow_records::Time;

use crate::table::table;

table! {
    /// One thing that keeps soilflow from watching the farm or reaching its people. It goes when that ends.
    Problem in "problems" {
        /// What it is about, such as a file, a topic, a node, a rule or a destination.
        subject: String,
        /// What happened, and what to do.
        problem: String,
        /// When it was first noticed.
        since: Time as "UTC",
        /// `warning` for single bad readings and for places in no field, which leaves `/healthz` at 200. Else `critical`.
        severity: String,
    }
}
