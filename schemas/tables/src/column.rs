//! How a Rust type becomes an Arrow column.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, ListArray, StringArray,
    TimestampMicrosecondArray,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Field, TimeUnit};
use soilflow_records::{Real, Time};

/// A type that a table's row can hold.
pub trait Column: Sized + 'static {
    /// Whether the column may hold NULL.
    const NULLABLE: bool = false;

    /// The column's type.
    fn data_type() -> DataType;

    /// Builds the column.
    fn array<'a>(values: impl Iterator<Item = Option<&'a Self>>) -> ArrayRef;
}

impl<T: Column> Column for Option<T> {
    const NULLABLE: bool = true;

    fn data_type() -> DataType {
        T::data_type()
    }

    fn array<'a>(values: impl Iterator<Item = Option<&'a Self>>) -> ArrayRef {
        T::array(values.map(|value| value?.as_ref()))
    }
}

macro_rules! column {
    ($type:ty, $data_type:expr, $array:ty, $convert:expr) => {
        impl Column for $type {
            fn data_type() -> DataType {
                $data_type
            }

            fn array<'a>(values: impl Iterator<Item = Option<&'a Self>>) -> ArrayRef {
                Arc::new(values.map(|value| value.map($convert)).collect::<$array>())
            }
        }
    };
}

column!(bool, DataType::Boolean, BooleanArray, |value| *value);
column!(i64, DataType::Int64, Int64Array, |value| *value);
column!(Real, DataType::Float64, Float64Array, |value| value.0);
column!(String, DataType::Utf8, StringArray, String::as_str);
column!(Arc<str>, DataType::Utf8, StringArray, Arc::as_ref);

impl Column for Time {
    fn data_type() -> DataType {
        DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
    }

    fn array<'a>(values: impl Iterator<Item = Option<&'a Self>>) -> ArrayRef {
        let micros: TimestampMicrosecondArray = values.map(|time| Some(time?.0)).collect();
        Arc::new(micros.with_timezone("UTC"))
    }
}

/// Parquet and Delta both call a list's items `element`.
fn element() -> Arc<Field> {
    Arc::new(Field::new("element", DataType::Float64, true))
}

impl Column for Arc<[Real]> {
    fn data_type() -> DataType {
        DataType::List(element())
    }

    fn array<'a>(values: impl Iterator<Item = Option<&'a Self>>) -> ArrayRef {
        let lists: Vec<_> = values.collect();
        let lengths = lists.iter().map(|list| list.map_or(0, |list| list.len()));
        let items = Real::array(lists.iter().flatten().flat_map(|list| list.iter().map(Some)));
        let present: NullBuffer = lists.iter().map(Option::is_some).collect();
        Arc::new(ListArray::new(
            element(),
            OffsetBuffer::from_lengths(lengths),
            items,
            Some(present),
        ))
    }
}
