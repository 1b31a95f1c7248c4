//! Rate sheets: written for a grower to fill in with a spreadsheet, and read back.

use crate::columns::{self, Columns, Source};
use crate::header::Header;
use crate::input::{Context, Input, quoted};
use crate::number::Size;
use crate::role::{Role, role};
use crate::table::{Cell, Table};

const FIELD_ID: Role = role("field_id", "fieldid field fieldname");
const ZONE: Role = role("zone", "zone zoneid zonenumber");
const ZONING_ID: Role = role("zoning_id", "zoningid zoning");
const RATE: Role = role("rate", "rate targetrate tgtrate applicationrate dose");
const UNIT: Role = role("unit", "unit units rateunit");
const PRODUCT: Role = role("product", "product productname");
const NAME: Role = role("recommendation", "recommendation");
const RECOMMENDED: Role = role("recommended", "recommended");

const MONTHS: &str =
    "january february march april may june july august september october november december";
/// First cells that the table reader takes for a summary or a row of units, methods or limits.
const ROW_LABELS: &str =
    "total totals sum average mean unit units method methods lod lor loq mdl dl rl";

/// One row of a rate sheet. A cell that is blank, or whose column is absent, is `None`.
#[derive(Clone, Debug, PartialEq)]
pub struct RateRow {
    /// Where it is, such as `line 7`.
    pub position: String,
    /// The field's name as the sheet spells it: see [`RateRow::names_field`].
    pub field_id: Option<String>,
    /// The zone's number.
    pub zone: i64,
    /// The zoning that the rate was written for.
    pub zoning_id: Option<String>,
    /// The rate.
    pub rate: Option<f64>,
    /// Each unit that its cell, its header and its `unit` column state.
    pub units: Vec<String>,
    /// What is applied.
    pub product: Option<String>,
    /// The recommendation that it was filled in from.
    pub name: Option<String>,
    /// The rate that this gave.
    pub recommended: Option<f64>,
}

impl RateRow {
    /// How surely the row names a field, with 0 for the very text that [`sheet_text`] wrote.
    pub fn names_field(&self, field_id: &str) -> Option<usize> {
        let name = self.field_id.as_deref()?;
        let number = |text: &str| text.parse::<f64>().ok();
        let likeness = [
            name == sheet_text(field_id),
            name == field_id,
            name.to_lowercase() == field_id.trim().to_lowercase(),
            // Saved as CSV and opened again, 007 becomes 7.
            number(name).is_some() && number(name) == number(field_id),
        ];
        likeness.iter().position(|is_alike| *is_alike)
    }
}

/// A name as a CSV cell that a spreadsheet takes for neither a formula, a number nor a date.
pub fn sheet_text(name: &str) -> String {
    let lower = name.to_lowercase();
    let first_word = lower.split(|letter: char| !letter.is_alphabetic()).next().unwrap_or_default();
    let is_date = first_word.len() >= 3
        && MONTHS.split(' ').any(|month| month.starts_with(first_word))
        && name.contains(|letter: char| letter.is_ascii_digit());
    let is_label =
        ROW_LABELS.split(' ').any(|label| label == Header::new(name).key) || lower == "grand total";
    let is_word =
        name.starts_with(char::is_alphabetic) && !["true", "false"].contains(&lower.as_str());
    let is_count = name.parse::<u32>().is_ok_and(|count| count.to_string() == name);
    let is_harmless = |letter: char| letter.is_alphanumeric() || " .,-/:%".contains(letter);
    if is_count || (is_word && !is_date && !is_label) {
        name.into()
    } else if name.starts_with(char::is_alphanumeric) && name.chars().all(is_harmless) && !is_label
    {
        format!("=\"{name}\"")
    } else {
        format!("'{name}")
    }
}

/// The name that [`sheet_text`] made a cell of.
pub(crate) fn plain_text(cell: &str) -> String {
    cell.strip_prefix('\'').filter(|name| sheet_text(name) == cell).unwrap_or(cell).into()
}

/// A zoning's id with a letter first, so that no spreadsheet takes 1234e5678901 for a number.
pub fn sheet_id(zoning_id: &str) -> String {
    let letter = if zoning_id.starts_with(char::is_alphabetic) { "" } else { "z" };
    format!("{letter}{zoning_id}")
}

/// A CSV file for a spreadsheet. Users' text in the rows has been through [`sheet_text`].
pub fn write_sheet(headers: &[&str], rows: &[Vec<String>]) -> Vec<u8> {
    let cells = || rows.iter().flatten();
    // Where spreadsheets split at semicolons, what follows one could else be a formula.
    let may_split = cells().any(|cell| cell.contains([';', '\t']));
    let quotes = if may_split { csv::QuoteStyle::NonNumeric } else { csv::QuoteStyle::Necessary };
    // Without the mark, Excel reads UTF-8 as Windows-1252.
    let mark = if cells().all(|cell| cell.is_ascii()) { "" } else { "\u{feff}" };
    let mut sheet = csv::WriterBuilder::new().quote_style(quotes).from_writer(Vec::from(mark));
    sheet.write_record(headers).expect("memory takes any record");
    rows.iter()
        .for_each(|row| sheet.write_record(row).expect("each row has a cell for each header"));
    sheet.into_inner().expect("memory takes any record")
}

/// Reads a rate sheet. Any row that is broken fails it.
pub fn rate_rows(bytes: &[u8], context: &Context) -> Result<Vec<RateRow>, String> {
    let input = Input::new(context, None);
    let roles = [FIELD_ID, ZONE, ZONING_ID, RATE, UNIT, PRODUCT, NAME, RECOMMENDED];
    let knows = |header: &Header| roles.iter().any(|role| role.is_named_by(header));
    let table = Table::open(bytes, None, &knows, input)?.whole()?;
    if table.rows.is_empty() {
        return Err("the rate sheet has no rows".into());
    }
    let columns = Columns { headers: &table.headers, input, sparse: false };
    let [field_id, zone, zoning_id, rate, unit, product, name, recommended] =
        roles.map(|role| columns.find(role));
    let (field_id, zoning_id, unit, product) = (field_id?, zoning_id?, unit?, product?);
    let (name, recommended) = (name?, recommended?);
    let lacks = |name| format!("the rate sheet has no column {name}. {}", columns.list());
    let (zone, rate) = (zone?.ok_or_else(|| lacks("zone"))?, rate?.ok_or_else(|| lacks("rate"))?);
    let noted = match rate {
        Source::Column(index) => table.headers[index].notes.clone(),
        Source::Constant(_) => Vec::new(),
    };
    let rows = table.read_all(|row| {
        let filled = |source: &Option<Source>| {
            source
                .as_ref()
                .map(|source| source.cell(row).text.clone())
                .filter(|text| !text.is_empty())
        };
        let read = table
            .numbers
            .read(rate.cell(row), Size::Any)
            .map_err(|cause| format!("rate {cause}"))?;
        let beside = read.map(|(_, unit)| unit.to_owned()).filter(|unit| !unit.is_empty());
        let Cell { text, .. } = zone.cell(row);
        let number = table.numbers.revision(zone.cell(row)).ok().flatten();
        Ok(RateRow {
            position: String::new(),
            field_id: filled(&field_id),
            zone: number
                .ok_or_else(|| format!("the zone {} is not a zone's number", quoted(text)))?,
            zoning_id: filled(&zoning_id),
            rate: read.map(|(rate, _)| rate),
            units: beside.into_iter().chain(filled(&unit)).chain(noted.clone()).collect(),
            product: columns::name(product.as_ref(), row, input)?.map(plain_text),
            name: columns::name(name.as_ref(), row, input)?.map(plain_text),
            recommended: (recommended.as_ref())
                .and_then(|source| Some(table.numbers.read(source.cell(row), Size::Any).ok()??.0)),
        })
    })?;
    let positions = table.rows.iter().map(|(number, _)| table.place.of(*number));
    Ok(rows.into_iter().zip(positions).map(|(row, position)| RateRow { position, ..row }).collect())
}
