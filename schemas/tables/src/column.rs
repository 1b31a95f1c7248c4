//! How a Rust type becomes an Arrow column.

use std::sync::Arc;

use arrow::array::{
    ArrayBuilder, BinaryBuilder, BooleanBuilder, Float64Builder, Int64Builder, ListBuilder,
    StringBuilder, TimestampMicrosecondBuilder,
};
use arrow::datatypes::Field;
use soilflow_records::{Digest, Real, Time};

/// A type that a table's row can hold.
pub trait Column: Sized {
    /// Whether the column may hold NULL.
    const NULLABLE: bool = false;

    /// What gathers the values.
    type Builder: ArrayBuilder;

    /// A builder with room for some rows.
    fn builder(rows: usize) -> Self::Builder;

    /// Appends a value, or NULL.
    fn push(builder: &mut Self::Builder, value: Option<&Self>);
}

impl<T: Column> Column for Option<T> {
    const NULLABLE: bool = true;
    type Builder = T::Builder;

    fn builder(rows: usize) -> T::Builder {
        T::builder(rows)
    }

    fn push(builder: &mut T::Builder, value: Option<&Self>) {
        T::push(builder, value.and_then(Option::as_ref));
    }
}

macro_rules! column {
    ($type:ty, $builder:ty, $new:expr, $convert:expr) => {
        impl Column for $type {
            type Builder = $builder;

            fn builder(rows: usize) -> $builder {
                $new(rows)
            }

            #[inline]
            fn push(builder: &mut $builder, value: Option<&Self>) {
                builder.append_option(value.map($convert));
            }
        }
    };
}

fn texts(rows: usize) -> StringBuilder {
    StringBuilder::with_capacity(rows, 8 * rows)
}

fn digests(rows: usize) -> BinaryBuilder {
    BinaryBuilder::with_capacity(rows, size_of::<Digest>() * rows)
}

fn times(rows: usize) -> TimestampMicrosecondBuilder {
    TimestampMicrosecondBuilder::with_capacity(rows).with_timezone("UTC")
}

/// Parquet and Delta both call a list's items `element`.
fn lists(rows: usize) -> ListBuilder<Float64Builder> {
    let element = Field::new("element", arrow::datatypes::DataType::Float64, true);
    ListBuilder::with_capacity(Float64Builder::new(), rows).with_field(element)
}

column!(bool, BooleanBuilder, BooleanBuilder::with_capacity, |value| *value);
column!(i64, Int64Builder, Int64Builder::with_capacity, |value| *value);
column!(Real, Float64Builder, Float64Builder::with_capacity, |value| value.0);
column!(Digest, BinaryBuilder, digests, |digest| digest.to_bytes());
column!(String, StringBuilder, texts, String::as_str);
column!(Arc<str>, StringBuilder, texts, Arc::as_ref);
column!(Time, TimestampMicrosecondBuilder, times, |time| time.0);
column!(Arc<[Real]>, ListBuilder<Float64Builder>, lists, |list| list.iter().map(|x| Some(x.0)));
