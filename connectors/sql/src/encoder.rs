//! Rows as a table, CSV or JSON.

use anyhow::Result;
use arrow::datatypes::SchemaRef;
use arrow::json::writer::JsonArray;
use arrow::json::{ArrayWriter, WriterBuilder};
use arrow::record_batch::RecordBatch;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use arrow::util::pretty::pretty_format_batches_with_schema;

/// How rows are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Aligned for a terminal. Nothing comes until the last row is known.
    Table,
    /// With a header, and safe to open in a spreadsheet.
    Csv,
    /// One array of objects, with the exact text.
    Json,
}

/// Turns a query's batches into bytes, as they come.
pub struct Encoder(State);

enum State {
    Table { schema: SchemaRef, batches: Vec<RecordBatch> },
    Csv { unwritten_header: Option<SchemaRef> },
    Json(ArrayWriter<Vec<u8>>),
}

impl Encoder {
    /// For rows with these columns.
    pub fn new(format: Format, schema: SchemaRef) -> Encoder {
        Encoder(match format {
            Format::Table => State::Table { schema, batches: Vec::new() },
            Format::Csv => State::Csv { unwritten_header: Some(schema) },
            Format::Json => State::Json(
                WriterBuilder::new().with_explicit_nulls(true).build::<_, JsonArray>(Vec::new()),
            ),
        })
    }

    /// The bytes that can be written once these rows are known.
    pub fn push(&mut self, batch: &RecordBatch) -> Result<Vec<u8>> {
        match &mut self.0 {
            State::Table { batches, .. } => {
                batches.push(batch.clone());
                Ok(Vec::new())
            }
            State::Csv { unwritten_header } => csv_lines(unwritten_header.take(), Some(batch)),
            State::Json(writer) => {
                writer.write(batch)?;
                Ok(std::mem::take(writer.get_mut()))
            }
        }
    }

    /// The remaining bytes.
    pub fn finish(self) -> Result<Vec<u8>> {
        match self.0 {
            State::Table { schema, batches } => {
                let table = pretty_format_batches_with_schema(schema, &batches)?;
                Ok(printable(&format!("{table}\n")).into_bytes())
            }
            State::Csv { unwritten_header } => csv_lines(unwritten_header, None),
            State::Json(mut writer) => {
                writer.finish()?;
                let mut bytes = writer.into_inner();
                bytes.push(b'\n');
                Ok(bytes)
            }
        }
    }
}

/// Arrow's own CSV writer refuses lists, and would let a name such as `=cmd()` run in a spreadsheet.
fn csv_lines(header: Option<SchemaRef>, batch: Option<&RecordBatch>) -> Result<Vec<u8>> {
    let mut lines = csv::Writer::from_writer(Vec::new());
    if let Some(schema) = header {
        lines.write_record(schema.fields().iter().map(|f| spreadsheet_text(f.name().clone())))?;
    }
    if let Some(batch) = batch {
        let options = FormatOptions::new();
        let columns =
            batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options));
        let columns = columns.collect::<Result<Vec<_>, _>>()?;
        let mut cell = String::new();
        for row in 0..batch.num_rows() {
            for column in &columns {
                cell.clear();
                column.value(row).write(&mut cell)?;
                cell = spreadsheet_text(cell);
                lines.write_field(&cell)?;
            }
            lines.write_record(None::<&[u8]>)?;
        }
    }
    Ok(lines.into_inner()?)
}

/// Text that a spreadsheet will not run as a formula.
pub fn spreadsheet_text(text: String) -> String {
    let is_formula =
        text.starts_with(['=', '+', '-', '@', '\t', '\r']) && text.parse::<f64>().is_err();
    if is_formula { format!("'{text}") } else { text }
}

/// Text with its control characters made visible, so that a node's name cannot steer the terminal.
pub fn printable(text: &str) -> String {
    let is_safe = |c: char| c == '\n' || !c.is_control();
    text.chars()
        .flat_map(|c| if is_safe(c) { vec![c] } else { c.escape_default().collect() })
        .collect()
}
