//! Parameters from the wire, and columns for it.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, StringArray};
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use arrow_pg::datatypes::df::deserialize_parameters;
use arrow_pg::datatypes::{PG_OID_ALIAS_KEY, into_pg_type};
use datafusion::common::{ParamValues, ScalarValue};
use datafusion::sql::sqlparser::ast::{CastKind, Expr, Statement, Value};
use datafusion::sql::sqlparser::dialect::PostgreSqlDialect;
use datafusion::sql::sqlparser::parser::Parser;
use pgwire::api::Type;
use pgwire::api::portal::Portal;
use pgwire::api::stmt::StoredStatement;
use pgwire::messages::extendedquery::Bind;

use super::dialect::{self, INTERVAL, LOCAL, Zone, instant_type, shown_name};
use crate::refusal::Refusal;
use crate::walk;

/// The type in which to plan a parameter that the client declared.
fn sql_name(declared: &Type) -> Option<&'static str> {
    Some(match *declared {
        Type::BOOL => "BOOLEAN",
        // Drivers choose the least size that holds a value, in which sums would overflow.
        Type::INT2 | Type::INT4 | Type::INT8 => "BIGINT",
        Type::OID => "INT",
        Type::FLOAT4 => "REAL",
        Type::FLOAT8 | Type::NUMERIC => "DOUBLE PRECISION",
        Type::TEXT | Type::VARCHAR => "TEXT",
        Type::DATE => "DATE",
        Type::TIMESTAMP => "TIMESTAMP(6)",
        Type::TIMESTAMPTZ => "TIMESTAMPTZ(6)",
        Type::INTERVAL => "INTERVAL",
        Type::INT2_ARRAY | Type::INT4_ARRAY | Type::INT8_ARRAY => "BIGINT[]",
        Type::FLOAT8_ARRAY => "DOUBLE PRECISION[]",
        Type::TEXT_ARRAY | Type::VARCHAR_ARRAY => "TEXT[]",
        _ => return None,
    })
}

/// Casts each parameter to its declared type, so that the result's types are known unbound.
pub(super) fn declare(statement: &mut Statement, declared: &[Option<Type>]) -> Result<(), Refusal> {
    let type_of = |expr: &Expr| {
        let Expr::Value(value) = expr else { return None };
        let Value::Placeholder(id) = &value.value else { return None };
        let name = sql_name(declared.get(parameter_index(id)?)?.as_ref()?)?;
        Parser::new(&PostgreSqlDialect {}).try_with_sql(name).ok()?.parse_data_type().ok()
    };
    walk::replace(statement, |expr| {
        Ok(type_of(expr).map(|data_type| {
            let (kind, expr) = (CastKind::Cast, Box::new(expr.clone()));
            Expr::Cast { kind, expr, data_type, array: false, format: None }
        }))
    })
}

/// 0 for `$1`. The protocol counts parameters in 16 bits.
pub(super) fn parameter_index(id: &str) -> Option<usize> {
    id.strip_prefix('$')?.parse::<u16>().ok()?.checked_sub(1).map(usize::from)
}

/// The values that a `Bind` gives to parameters of these types.
pub(super) fn parameters(
    bind: &Bind,
    types: &[Type],
    zone: Zone,
) -> Result<Vec<ScalarValue>, Refusal> {
    let (given, formats) = (bind.parameters.len(), &bind.parameter_format_codes);
    if given != types.len() || (formats.len() > 1 && formats.len() != given) {
        let message = format!("the statement has {} parameters, not {given}", types.len());
        return Err(Refusal::new("08P01", message));
    }
    // pgwire reads few spellings of a time, and knows no zone.
    let is_text = |index: usize| formats.get(index).or(formats.first()).is_none_or(|f| *f == 0);
    let read_as = types.iter().enumerate().map(|(index, given)| match *given {
        Type::DATE | Type::TIMESTAMP | Type::TIMESTAMPTZ | Type::NUMERIC if is_text(index) => {
            Some(Type::TEXT)
        }
        _ => Some(given.clone()),
    });
    let statement = StoredStatement::new(String::new(), (), read_as.collect());
    let values = Portal::try_new(bind, Arc::new(statement))
        .and_then(|portal| deserialize_parameters(&portal, &[]))
        .map_err(|error| Refusal::new("22P02", error))?;
    let ParamValues::List(values) = values else { return Ok(Vec::new()) };
    let read = |(value, given): (ScalarValue, &Type)| -> Result<ScalarValue, Refusal> {
        let wanted = match *given {
            Type::DATE => DataType::Date32,
            Type::TIMESTAMP => LOCAL,
            Type::TIMESTAMPTZ => instant_type(),
            _ => return Ok(value),
        };
        if !value.data_type().is_string() {
            return Ok(value);
        }
        Ok(ScalarValue::try_from_array(&dialect::cast(&value.to_array()?, &wanted, zone)?, 0)?)
    };
    values.into_iter().map(|value| value.value).zip(types).map(read).collect()
}

/// The columns in types that PostgreSQL has. What it lacks goes as text.
pub(super) fn sendable(schema: &Schema) -> SchemaRef {
    let column = |field: &FieldRef| {
        let name = shown_name(field.name());
        let data_type = match field.data_type() {
            DataType::Timestamp(_, Some(_)) => instant_type(),
            DataType::Timestamp(_, None) => LOCAL,
            DataType::Duration(_) => INTERVAL,
            // As `row_number()` and `count()` are in PostgreSQL.
            DataType::UInt64 => DataType::Int64,
            // The catalogue marks ids by what they refer to. In PostgreSQL they are plain oids.
            DataType::Int32 if field.metadata().contains_key(PG_OID_ALIAS_KEY) => {
                let oid = [(PG_OID_ALIAS_KEY.to_string(), "oid".to_string())];
                return Field::new(name, DataType::Int32, true).with_metadata(oid.into());
            }
            DataType::Dictionary(..) | DataType::Null | DataType::Struct(_) => DataType::Utf8,
            DataType::List(item) if item.data_type().is_nested() => DataType::Utf8,
            other if into_pg_type(other).is_err() => DataType::Utf8,
            _ => return field.as_ref().clone().with_name(name).with_nullable(true),
        };
        Field::new(name, data_type, true)
    };
    Arc::new(Schema::new(schema.fields().iter().map(column).collect::<Vec<_>>()))
}

/// The rows in the types that the client was told to expect.
pub(super) fn conform(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch, Refusal> {
    let columns = batch.columns().iter().zip(schema.fields()).map(|(column, field)| {
        if column.data_type().is_nested() && field.data_type() == &DataType::Utf8 {
            let text = ArrayFormatter::try_new(column, &FormatOptions::new())?;
            let cell = |row| column.is_valid(row).then(|| text.value(row).try_to_string());
            let cells = (0..column.len()).map(|row| cell(row).transpose());
            return Ok(Arc::new(cells.collect::<Result<StringArray, _>>()?) as ArrayRef);
        }
        dialect::cast(column, field.data_type(), Zone::UTC)
    });
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    let columns = columns.collect::<Result<_, Refusal>>()?;
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}
