//! Reports with a column per sample, and the analytes down the side.

use super::analyte::{Analyte, Standing};
use super::structure::{is_structure, usual};
use crate::columns::Columns;
use crate::header::Header;
use crate::table::Whole;

/// How far down the first analytes may be.
const HEAD_ROWS: usize = 100;

/// Such a table as CSV with a line per sample, numbered as its column is. `None` for any other.
pub(super) fn turned(table: &Whole) -> Result<Option<Vec<u8>>, String> {
    // A sample may be called `B` or `K`.
    let is_known = |text: &str| text.len() > 1 && Analyte::parse(text).standing == Standing::Known;
    let is_sample = |header: &Header| {
        let name = usual(header).map(|own| own.name);
        matches!(name, Some("unit" | "method")) || !(is_structure(header) || is_known(&header.text))
    };
    let columns = Columns { headers: &table.headers, input: table.numbers.input, sparse: false };
    let side = table.sound_rows().take(HEAD_ROWS).filter_map(|(_, row)| row.first());
    if !table.headers.iter().skip(1).all(is_sample)
        || !columns.input.mapping.columns.is_empty()
        || side.filter(|cell| is_known(&cell.text)).count() < 2
    {
        return Ok(None);
    }
    // A row is an analyte of all the samples here, so none can be left out.
    let rows = table.read_all(|row| Ok(row.to_vec()))?;
    let mut writer = csv::Writer::from_writer(Vec::new());
    for (index, header) in table.headers.iter().enumerate() {
        columns.read_as(index, if index == 0 { "analyte" } else { "sample" }, None);
        let name = if index == 0 { "sample_id" } else { &header.text };
        let cells = rows.iter().map(|row| row.get(index).map_or("", |cell| &cell.text));
        writer.write_record([name].into_iter().chain(cells)).map_err(|error| error.to_string())?;
    }
    columns.input.infer("each column is a sample");
    writer.into_inner().map(Some).map_err(|error| error.to_string())
}
