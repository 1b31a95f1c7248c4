//! A batch as the protocol's rows.
//!
//! arrow-pg looks up the type, the time zone and the format of a time again for each value. So the
//! types that the tables have are written here, to the same bytes, and the rest are left to it.

use std::sync::Arc;

use arrow::array::{
    Array, AsArray, BooleanArray, Float64Array, RecordBatch, StringArray, TimestampMicrosecondArray,
};
use arrow::datatypes::DataType;
use bytes::{BufMut, BytesMut};
use chrono::{DateTime, Datelike, Timelike};
use datafusion_postgres::arrow_pg::encoder::encode_value;
use datafusion_postgres::pgwire::api::Type;
use datafusion_postgres::pgwire::api::results::{DataRowEncoder, FieldFormat, FieldInfo};
use datafusion_postgres::pgwire::error::PgWireResult;
use datafusion_postgres::pgwire::messages::data::DataRow;

/// PostgreSQL counts binary times from 2000.
const EPOCH_MICROS: i64 = 946_684_800_000_000;
/// The years 1 to 9999, which are written with four digits and no sign.
const PLAIN_MICROS: std::ops::Range<i64> = -62_135_596_800_000_000..253_402_300_800_000_000;
const NULL_LENGTH: i32 = -1;

enum Values {
    Text(StringArray),
    Numbers(Float64Array),
    Truths(BooleanArray),
    Times(TimestampMicrosecondArray),
    Other,
}

impl Values {
    fn of(column: &dyn Array, sent_as: &Type) -> Values {
        let values = match column.data_type() {
            _ if *sent_as == Type::TEXT => column.as_string_opt().cloned().map(Values::Text),
            _ if *sent_as == Type::FLOAT8 => {
                column.as_primitive_opt().cloned().map(Values::Numbers)
            }
            _ if *sent_as == Type::BOOL => column.as_boolean_opt().cloned().map(Values::Truths),
            DataType::Timestamp(_, Some(zone)) if &**zone == "UTC" => {
                column.as_primitive_opt().cloned().map(Values::Times)
            }
            _ => None,
        };
        values.unwrap_or(Values::Other)
    }

    /// Writes a value with its length. `false` if it is one for arrow-pg.
    fn put(&self, row: usize, format: FieldFormat, out: &mut Vec<u8>) -> bool {
        let is_text = format == FieldFormat::Text;
        let mut put = |bytes: &[u8]| {
            out.extend_from_slice(&(bytes.len() as i32).to_be_bytes());
            out.extend_from_slice(bytes);
        };
        match self {
            Values::Text(texts) if texts.is_valid(row) => put(texts.value(row).as_bytes()),
            Values::Numbers(numbers) if numbers.is_valid(row) => match numbers.value(row) {
                number if !is_text => put(&number.to_be_bytes()),
                0.0 => put(b"0"),
                number => put(ryu::Buffer::new().format(number).as_bytes()),
            },
            Values::Truths(truths) if truths.is_valid(row) => match truths.value(row) {
                truth if !is_text => put(&[u8::from(truth)]),
                truth => put(if truth { b"t" } else { b"f" }),
            },
            Values::Times(times) if times.is_valid(row) => match times.value(row) {
                micros if !PLAIN_MICROS.contains(&micros) => return false,
                micros if !is_text => put(&(micros - EPOCH_MICROS).to_be_bytes()),
                micros => put(&time_text(micros)),
            },
            Values::Other => return false,
            _ => out.extend_from_slice(&NULL_LENGTH.to_be_bytes()),
        }
        true
    }
}

/// Of a time in [`PLAIN_MICROS`].
fn time_text(micros: i64) -> [u8; 29] {
    let time = DateTime::from_timestamp_micros(micros).unwrap_or_default().naive_utc();
    let mut text = *b"0000-00-00 00:00:00.000000+00";
    for (places, mut number) in [
        (0..4, time.year().unsigned_abs()),
        (5..7, time.month()),
        (8..10, time.day()),
        (11..13, time.hour()),
        (14..16, time.minute()),
        (17..19, time.second()),
        (20..26, time.nanosecond() / 1000),
    ] {
        for digit in text[places].iter_mut().rev() {
            *digit += (number % 10) as u8;
            number /= 10;
        }
    }
    text
}

/// The rows of a batch that has the types of `fields`.
pub(super) fn encode(
    fields: Arc<Vec<FieldInfo>>,
    batch: RecordBatch,
) -> impl Iterator<Item = PgWireResult<DataRow>> {
    let columns = batch.columns().iter().zip(fields.iter());
    let columns: Vec<_> = columns
        .map(|(column, field)| (Values::of(column, field.datatype()), field.format()))
        .collect();
    let mut general = DataRowEncoder::new(fields.clone());
    let (mut bytes, mut rows) = (Vec::new(), BytesMut::new());
    (0..batch.num_rows()).map(move |row| {
        bytes.clear();
        for (index, (values, format)) in columns.iter().enumerate() {
            if !values.put(row, *format, &mut bytes) {
                let field = batch.schema_ref().field(index);
                encode_value(&mut general, batch.column(index), row, field, &fields[index])?;
                bytes.extend_from_slice(&general.take_row().data);
            }
        }
        rows.put_slice(&bytes);
        Ok(DataRow::new(rows.split(), columns.len() as i16))
    })
}

#[cfg(test)]
mod tests {
    use arrow::array::{ArrayRef, Int64Array};
    use datafusion_postgres::arrow_pg::datatypes::{arrow_schema_to_pg_fields, encode_recordbatch};
    use datafusion_postgres::pgwire::api::portal::Format;

    use super::*;

    #[test]
    fn the_bytes_are_those_of_arrow_pg() -> anyhow::Result<()> {
        // Each column has its edge cases, then values from scattered bits, and every seventh is NULL.
        fn column<T: Copy>(edges: &[T], from_bits: fn(u64) -> T) -> Vec<Option<T>> {
            let scattered = (1..).map(|n: u64| from_bits(n.wrapping_mul(0x9E37_79B9_7F4A_7C15)));
            let values = edges.iter().copied().chain(scattered).map(Some);
            values
                .enumerate()
                .flat_map(|(n, v)| [Some(v), (n % 6 == 0).then_some(None)])
                .flatten()
                .take(500)
                .collect()
        }
        let numbers =
            [0.0, -0.0, 20.0, 0.1234, 1e-7, 1e21, f64::NAN, f64::INFINITY, -f64::INFINITY];
        let (first, end) = (PLAIN_MICROS.start, PLAIN_MICROS.end);
        let edges = [0, -1, first, first - 1, end, end - 1, EPOCH_MICROS, 1_709_251_199_999_999];
        let times = TimestampMicrosecondArray::from(column(&edges, |bits| bits as i64 >> 6));
        let arrays: [ArrayRef; 7] = [
            Arc::new(StringArray::from(column(&["", "é\"{,} \\", "NULL"], |_| "north"))),
            Arc::new(Float64Array::from(column(&numbers, f64::from_bits))),
            Arc::new(BooleanArray::from(column(&[], |bits| bits % 2 == 0))),
            Arc::new(Int64Array::from(column(&[], |bits| bits as i64))),
            Arc::new(times.clone().with_timezone("UTC")),
            Arc::new(times.clone().with_timezone("+02:00")),
            Arc::new(times),
        ];
        let batch =
            RecordBatch::try_from_iter(arrays.map(|array| ("column", array)))?.slice(0, 499);
        for format in [Format::UnifiedText, Format::UnifiedBinary] {
            let fields = Arc::new(arrow_schema_to_pg_fields(&batch.schema(), &format, None)?);
            let expected = encode_recordbatch(fields.clone(), batch.clone());
            let rows = encode(fields, batch.clone()).collect::<Result<Vec<_>, _>>()?;
            assert_eq!(rows, expected.collect::<Result<Vec<_>, _>>()?);
        }
        Ok(())
    }
}
