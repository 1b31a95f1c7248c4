//! Reading the tables into typed rows.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use arrow::array::RecordBatch;
use arrow::datatypes::DataType;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use soilflow_sql::{Engine, Param};

/// A farm's tables, and the folder in which its maps lie. Pages and exports come from these alone.
pub struct FarmTables {
    /// The farm's folder.
    pub root: PathBuf,
    /// Runs the queries.
    pub engine: Engine,
}

/// A table's rows, by the name of their field.
pub struct ByField<T>(HashMap<Arc<str>, Vec<T>>);

impl<T> ByField<T> {
    pub fn of(&self, field_id: &str) -> &[T] {
        self.0.get(field_id).map_or(&[], Vec::as_slice)
    }

    pub fn take(&mut self, field_id: &str) -> Vec<T> {
        self.0.remove(field_id).unwrap_or_default()
    }
}

impl FarmTables {
    /// The rows of a query, by the names of its columns.
    pub(crate) async fn select<T: DeserializeOwned>(
        &self,
        sql: &str,
        params: Vec<Param>,
    ) -> Result<Vec<T>> {
        let mut rows = self.engine.rows(sql, params).await?;
        let mut json = arrow::json::ArrayWriter::new(Vec::new());
        while let Some(batch) = rows.next().await {
            json.write(&times_as_numbers(&batch?)?)?;
        }
        json.finish()?;
        Ok(serde_json::from_slice(&json.into_inner())?)
    }

    /// The rows of one field or of all, from a table or a query in brackets.
    pub(crate) async fn of_fields<T: DeserializeOwned>(
        &self,
        from: &str,
        field_id: Option<&str>,
        order: &str,
    ) -> Result<Vec<T>> {
        let (in_field, params) = in_field(field_id);
        self.select(&format!("SELECT * FROM {from} WHERE {in_field} ORDER BY {order}"), params)
            .await
    }

    /// The same rows, sorted into their fields.
    pub(crate) async fn by_field<T: DeserializeOwned>(
        &self,
        from: &str,
        field_id: Option<&str>,
        order: &str,
        field_of: fn(&T) -> &Arc<str>,
    ) -> Result<ByField<T>> {
        let mut fields: HashMap<_, Vec<T>> = HashMap::new();
        for row in self.of_fields(from, field_id, order).await? {
            fields.entry(Arc::clone(field_of(&row))).or_default().push(row);
        }
        Ok(ByField(fields))
    }

    /// How many rows there are in `from`: a table, and perhaps a `WHERE`.
    pub(crate) async fn count(&self, from: &str, params: Vec<Param>) -> Result<usize> {
        #[derive(Deserialize)]
        struct Count {
            n: usize,
        }
        let sql = format!("SELECT count(*) AS n FROM {from}");
        Ok(self.select::<Count>(&sql, params).await?.first().map_or(0, |count| count.n))
    }
}

/// A `Time` is read from its microseconds.
fn times_as_numbers(batch: &RecordBatch) -> Result<RecordBatch> {
    let mut columns = Vec::new();
    for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        columns.push(match column.data_type() {
            DataType::Timestamp(..) => {
                (field.name(), arrow::compute::cast(column, &DataType::Int64)?)
            }
            _ => (field.name(), Arc::clone(column)),
        });
    }
    Ok(RecordBatch::try_from_iter(columns)?)
}

/// A condition on `field_id` for one field or for all, and its parameter.
pub fn in_field(field_id: Option<&str>) -> (&'static str, Vec<Param>) {
    match field_id {
        Some(field) => ("field_id = $1", vec![Param::Text(field.into())]),
        None => ("true", Vec::new()),
    }
}
