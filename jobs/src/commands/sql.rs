//! `soilflow sql`.

use std::io::{BufWriter, Write};

use anyhow::Result;
use arrow::datatypes::SchemaRef;
use arrow::json::WriterBuilder;
use arrow::json::writer::JsonArray;
use arrow::record_batch::RecordBatch;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use arrow::util::pretty::pretty_format_batches_with_schema;
use soilflow_runtime::Farm;

use crate::console;

#[derive(clap::Args)]
pub struct Sql {
    /// One SELECT. `SELECT * FROM columns` describes every table
    query: String,
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Csv,
    Json,
}

impl Sql {
    pub fn execute(self, farm: &Farm) -> Result<()> {
        let (schema, batches) = soilflow_sql::query(&farm.storage()?, &self.query)?;
        let mut out = BufWriter::new(std::io::stdout().lock());
        match self.format {
            Format::Table => {
                let table = pretty_format_batches_with_schema(
                    schema,
                    &batches.collect::<Result<Vec<_>>>()?,
                )?;
                writeln!(out, "{}", console::printable(&table.to_string()))?;
            }
            Format::Csv => write_csv(&schema, batches, &mut out)?,
            Format::Json => write_json(batches, &mut out)?,
        }
        Ok(out.flush()?)
    }
}

/// Arrow's own CSV writer refuses lists, and would let a name such as `=cmd()` run in a spreadsheet.
fn write_csv(
    schema: &SchemaRef,
    batches: impl Iterator<Item = Result<RecordBatch>>,
    out: &mut impl Write,
) -> Result<()> {
    let mut header = csv::Writer::from_writer(Vec::new());
    header.write_record(
        schema.fields().iter().map(|field| console::spreadsheet_text(field.name().clone())),
    )?;
    out.write_all(&header.into_inner()?)?;
    let options = FormatOptions::new();
    for batch in batches {
        let batch = batch?;
        let columns =
            batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options));
        let columns = columns.collect::<Result<Vec<_>, _>>()?;
        let mut rows = csv::Writer::from_writer(Vec::new());
        for row in 0..batch.num_rows() {
            let cells = columns
                .iter()
                .map(|column| column.value(row).try_to_string().map(console::spreadsheet_text));
            rows.write_record(cells.collect::<Result<Vec<_>, _>>()?)?;
        }
        out.write_all(&rows.into_inner()?)?;
    }
    Ok(())
}

fn write_json(
    batches: impl Iterator<Item = Result<RecordBatch>>,
    out: &mut impl Write,
) -> Result<()> {
    let mut writer =
        WriterBuilder::new().with_explicit_nulls(true).build::<_, JsonArray>(Vec::new());
    for batch in batches {
        writer.write(&batch?)?;
        out.write_all(&std::mem::take(writer.get_mut()))?;
    }
    writer.finish()?;
    out.write_all(writer.get_ref())?;
    Ok(writeln!(out)?)
}
