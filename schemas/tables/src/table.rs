//! What the sink needs to know of a table.

use std::collections::HashMap;

use arrow::array::ArrayBuilder;
use arrow::datatypes::{Field, SchemaRef};
use arrow::record_batch::RecordBatch;
use soilflow_records::{Day, NodeId};

use crate::Column;

/// A table's name and columns, and how its rows are spread over files.
#[derive(Clone, Debug)]
pub struct Layout {
    /// In SQL, and of the table's folder.
    pub name: &'static str,
    /// What one row is.
    pub description: &'static str,
    /// Each column has a `comment` in its metadata, and a `unit` if it has one.
    pub schema: SchemaRef,
    /// The columns that name a row's node and time, in a table that grows day by day.
    pub node_and_time: Option<(&'static str, &'static str)>,
    /// A column that has one value throughout each file.
    pub part: Option<&'static str>,
}

/// A kind of row.
pub trait Table: Sized {
    /// In SQL, and of the table's folder.
    const NAME: &'static str;

    /// The table's columns and file layout.
    fn layout() -> Layout;

    /// The rows that `fill` hands over, about `rows` of them, as Arrow columns.
    ///
    /// They are only borrowed, so one row can be edited and handed over again.
    fn gather(rows: usize, fill: impl FnOnce(&mut dyn FnMut(&Self))) -> RecordBatch;

    /// The rows as Arrow columns.
    fn batch(rows: &[&Self]) -> RecordBatch {
        Self::gather(rows.len(), |push| rows.iter().for_each(|row| push(row)))
    }

    /// The node-day that this row is derived from and is replaced with.
    ///
    /// A row without one is *resident*: the dataflow holds it at all times.
    fn node_day(&self) -> Option<(NodeId, Day)>;
}

/// A column's name, type and description.
pub fn field<T: Column>(name: &str, comment: &str, unit: Option<&str>) -> Field {
    let mut metadata = HashMap::from([("comment".to_string(), comment.trim().to_string())]);
    metadata.extend(unit.map(|unit| ("unit".to_string(), unit.to_string())));
    let data_type = T::builder(0).finish().data_type().clone();
    Field::new(name, data_type, T::NULLABLE).with_metadata(metadata)
}

/// Defines a row type and its table. The doc comments are the descriptions that users see.
///
/// `by (node, time)` dates the rows by those columns. The calling crate must depend on `serde` and
/// `soilflow-records`.
#[macro_export]
macro_rules! table {
    (
        $(#[doc = $description:literal])+
        $row:ident in $name:literal $(by ($node:ident, $time:ident))? $(in files of $part:ident)? {
            $($(#[doc = $comment:literal])+ $(#[serde($how:ident)])? $column:ident: $type:ty $(as $unit:literal)?,)+
        }
    ) => {
        soilflow_records::record! {
            $(#[doc = $description])+
            pub struct $row { $($(#[doc = $comment])+ $(#[serde($how)])? pub $column: $type,)+ }
        }

        impl $crate::Table for $row {
            const NAME: &'static str = $name;

            fn layout() -> $crate::Layout {
                let fields = vec![$($crate::field::<$type>(
                    stringify!($column),
                    concat!($($comment),+),
                    None $(.or(Some($unit)))?,
                )),+];
                $crate::Layout {
                    name: $name,
                    description: concat!($($description),+).trim(),
                    schema: std::sync::Arc::new($crate::arrow::datatypes::Schema::new(fields)),
                    node_and_time: None $(.or(Some((stringify!($node), stringify!($time)))))?,
                    part: None $(.or(Some(stringify!($part))))?,
                }
            }

            fn gather(
                rows: usize,
                fill: impl FnOnce(&mut dyn FnMut(&Self)),
            ) -> $crate::arrow::record_batch::RecordBatch {
                $(let mut $column = <$type as $crate::Column>::builder(rows);)+
                fill(&mut |row| {
                    $($crate::Column::push(&mut $column, Some(&row.$column));)+
                });
                let columns = vec![$($crate::arrow::array::ArrayBuilder::finish(&mut $column)),+];
                $crate::arrow::record_batch::RecordBatch::try_new(Self::layout().schema, columns)
                    .expect("the columns and the schema come from one definition")
            }

            fn node_day(&self) -> Option<(soilflow_records::NodeId, soilflow_records::Day)> {
                None $(.or_else(|| {
                    let node: Option<soilflow_records::NodeId> = self.$node.clone().into();
                    let time: Option<soilflow_records::Time> = self.$time.into();
                    node.zip(time.map(soilflow_records::Time::day))
                }))?
            }
        }
    };
}

pub(crate) use table;
