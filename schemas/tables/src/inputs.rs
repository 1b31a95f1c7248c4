//! How the inputs were read.

use std::sync::Arc;

use soilflow_records::Real;

use crate::table::table;

table! {
    /// One column of one input.
    InputColumn in "input_columns" {
        /// The file, from the farm's folder, or the topic. A file that was sent to a topic is `TOPIC/FILE`.
        source: Arc<str>,
        /// The column's header, as the input spells it.
        header: String,
        /// What it was read as. NULL for a column that was not read.
        read_as: Option<String>,
        /// The unit that its values were taken to be in.
        unit: Option<String>,
        /// The depth that its values were given.
        depth_cm: Option<Real> as "cm",
        /// Its place among the columns, from 1.
        position: i64,
        /// The header with what the rows above and below it add, such as a port or a unit.
        label: String,
        /// `numbers`, `dates`, `text` or `nothing`.
        holds: String,
        /// Whether it is left unread on purpose.
        ignored: bool,
        /// Whether it holds numbers or dates that are neither read nor ignored.
        needs_mapping: bool,
    }
}
