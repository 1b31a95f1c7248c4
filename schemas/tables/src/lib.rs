//! The tables that users query.
//!
//! A table is one `table!` and one line in `registry!`. One generic sink writes them all.

mod alerts;
mod column;
mod fields;
mod logs;
mod nodes;
mod table;
mod zones;

use arrow::record_batch::RecordBatch;
use soilflow_records::{Day, NodeId};

pub use alerts::{Alert, Forecast, LimitRow};
pub use column::Column;
pub use fields::{FieldEstimate, Latest, Map, Model, SampleRow, SceneRow, Spectrum};
pub use logs::{Notification, Observation, Reject};
pub use nodes::{NodeEstimate, PhasesRow, Reading};
pub use table::{Layout, Table};
pub use zones::{LayerRow, PhotoRow, ZoneCell, ZoneEstimate, ZoneRow};

/// The `basis` of a value from a probe or a lab.
pub const MEASURED: &str = "measured";
/// The `basis` of a value from a model.
pub const ESTIMATED: &str = "estimated";

macro_rules! registry {
    ($($table:ident),* $(,)?) => {
        soilflow_records::record! {
            /// A row of a derived table that has no row for each reading.
            #[allow(missing_docs)]
            pub enum Row { $($table($table)),* }
        }

        impl Row {
            /// The name of the row's table.
            pub fn table(&self) -> &'static str {
                match self { $(Row::$table(_) => $table::NAME),* }
            }

            /// See [`Table::node_day`].
            pub fn node_day(&self) -> Option<(NodeId, Day)> {
                match self { $(Row::$table(row) => row.node_day()),* }
            }

            /// Picks a table's rows out of a mixed list, in their order.
            pub fn pick(table: &str, rows: &[Row]) -> Option<RecordBatch> {
                $(if table == $table::NAME {
                    let own = rows.iter().filter_map(|row| match row {
                        Row::$table(row) => Some(row),
                        _ => None,
                    });
                    return Some($table::batch(&own.collect::<Vec<_>>()));
                })*
                None
            }
        }

        /// Every table that the dataflow derives.
        pub fn derived() -> Vec<Layout> {
            vec![PhasesRow::layout(), Reading::layout(), NodeEstimate::layout(), $($table::layout()),*]
        }
    };
}

registry! {
    SampleRow, SceneRow, Spectrum, FieldEstimate, Map, Model, Alert, LimitRow, Forecast,
    LayerRow, ZoneRow, ZoneEstimate, PhotoRow, Reject, Notification, Latest,
}

/// Every table: those that the dataflow derives, the cells that bypass it, and the journal.
pub fn layouts() -> Vec<Layout> {
    [derived(), vec![ZoneCell::layout(), Observation::layout()]].concat()
}
