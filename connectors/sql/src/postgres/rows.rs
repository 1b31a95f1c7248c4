//! A batch as the protocol's rows.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field};
use arrow_pg::encoder::encode_value;
use bytes::BytesMut;
use pgwire::api::results::{DataRowEncoder, FieldFormat, FieldInfo};
use pgwire::messages::data::DataRow;

use super::dialect::{self, Zone};
use crate::refusal::Refusal;

const NULL_LENGTH: i32 = -1;

enum Column {
    /// Sent as they are. Through arrow-pg, each would be copied several times over.
    Texts(StringArray),
    Other(Field, ArrayRef),
}

impl Column {
    fn new(values: &ArrayRef, sent_as: &FieldInfo, zone: Zone) -> Result<Column, Refusal> {
        let own = values.data_type();
        // arrow-pg writes these texts otherwise than PostgreSQL does.
        let differs = own.is_floating() || own.is_temporal() && *own != DataType::Date32;
        if sent_as.format() == FieldFormat::Text && (differs || *own == DataType::Utf8) {
            let texts = dialect::cast(values, &DataType::Utf8, zone)?;
            return Ok(Column::Texts(texts.as_string().clone()));
        }
        Ok(Column::Other(Field::new("", own.clone(), true), values.clone()))
    }
}

/// The rows of a batch that has the types of `fields`.
pub(super) fn encode(
    fields: Arc<Vec<FieldInfo>>,
    batch: RecordBatch,
    zone: Zone,
) -> Result<impl Iterator<Item = Result<DataRow, Refusal>>, Refusal> {
    let columns = batch.columns().iter().zip(fields.iter());
    let columns = columns.map(|(values, sent_as)| Column::new(values, sent_as, zone));
    let columns = columns.collect::<Result<Vec<_>, _>>()?;
    let (mut encoder, mut bytes) = (DataRowEncoder::new(fields.clone()), Vec::new());
    Ok((0..batch.num_rows()).map(move |row| {
        bytes.clear();
        for (column, sent_as) in columns.iter().zip(fields.iter()) {
            match column {
                Column::Texts(texts) if texts.is_valid(row) => {
                    let text = texts.value(row).as_bytes();
                    bytes.extend_from_slice(&(text.len() as i32).to_be_bytes());
                    bytes.extend_from_slice(text);
                }
                Column::Other(field, values) if values.is_valid(row) => {
                    encode_value(&mut encoder, values, row, field, sent_as)
                        .map_err(|error| Refusal::new("22000", error))?;
                    bytes.extend_from_slice(&encoder.take_row().data);
                }
                _ => bytes.extend_from_slice(&NULL_LENGTH.to_be_bytes()),
            }
        }
        Ok(DataRow::new(BytesMut::from(&bytes[..]), columns.len() as i16))
    }))
}
