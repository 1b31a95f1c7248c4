//! The sheets of an xlsx workbook.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};

use super::heading::{self, HEAD_ROWS};
use super::{Cell, Knows, Preamble, Row, tidy};
use crate::advice::Setting;
use crate::input::{Input, quoted};
use crate::limits::{Held, LARGEST_DOCUMENT, MIB, at_most, check_bytes, check_columns};

const ZIP: &[u8] = b"PK\x03\x04";
const OLD_OFFICE: &[u8] = b"\xd0\xcf\x11\xe0";

/// Real workbooks unpack to some ten times their size.
const MOST_EXPANSION: usize = 100;
const MOST_SHEETS: usize = 256;
/// A sheet that spans more cells than this must fill one in `SPARSEST` of them.
const SMALL_AREA: usize = 1 << 20;
const SPARSEST: usize = 100;

/// A sheet's rows of data, and what it says above them.
type Rows = (Vec<Row>, Arc<Preamble>);
type Workbook<'a> = Xlsx<io::Cursor<&'a [u8]>>;

pub(super) fn is_workbook(bytes: &[u8]) -> bool {
    bytes.starts_with(ZIP) || bytes.starts_with(OLD_OFFICE)
}

/// The rows of the mapping's sheet, or of the one sheet that holds a table of known columns.
pub(super) fn rows(bytes: &[u8], knows: Knows, input: Input) -> Result<Rows, String> {
    // calamine's arithmetic on a damaged cell reference can overflow.
    let read = catch_unwind(AssertUnwindSafe(|| read(bytes, knows, input)));
    read.unwrap_or_else(|_| Err(unreadable("it is damaged")))
}

fn read(bytes: &[u8], knows: Knows, input: Input) -> Result<Rows, String> {
    if bytes.starts_with(OLD_OFFICE) {
        return Err("this is an .xls or password-protected workbook: save it as plain xlsx".into());
    }
    check_expansion(bytes)?;
    let mut workbook = Xlsx::new(io::Cursor::new(bytes)).map_err(unreadable)?;
    let sheets = workbook.sheets_metadata().iter().filter(|sheet| match &input.mapping.sheet {
        Some(name) => name.trim().eq_ignore_ascii_case(sheet.name.trim()),
        None => sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible,
    });
    let mut names: Vec<String> = sheets.map(|sheet| sheet.name.clone()).collect();
    at_most(names.len(), MOST_SHEETS, "the workbook", "sheets")?;
    // METER's exports repeat each sheet with the sensors' raw output.
    if names.iter().any(|name| name.starts_with("Processed Data")) {
        names.retain(|name| !name.starts_with("Raw Data"));
    }
    if let (Some(name), true) = (&input.mapping.sheet, names.is_empty()) {
        let all = workbook.sheet_names().join(", ");
        return Err(format!("the workbook has no sheet {}, only {all}", quoted(name)));
    }
    let (mut tables, mut held) = (Vec::new(), Held::new(input));
    for name in names {
        let (known, rows) = table(grid(&mut workbook, &name, &mut held)?, knows, input)?;
        if !rows.0.is_empty() {
            tables.push((known, name, rows));
        }
    }
    tables.sort_by_key(|(known, ..)| std::cmp::Reverse(*known));
    if let [(most, first, _), (next, second, _), ..] = &tables[..]
        && *next >= 2
        && next * 2 > *most
    {
        let problem =
            format!("the sheets {} and {} both hold a table", quoted(first), quoted(second));
        let setting = Setting::key("sheet", first.as_str()).ask("the one to read");
        return Err(input.need(&problem, [setting]));
    }
    Ok(tables.into_iter().next().map(|(.., rows)| rows).unwrap_or_default())
}

/// The sizes that an archive states refuse it at once, and each part is then held to its own.
fn check_expansion(bytes: &[u8]) -> Result<(), String> {
    let mut archive = zip::ZipArchive::new(io::Cursor::new(bytes)).map_err(unreadable)?;
    let mut total = 0_usize;
    for index in 0..archive.len() {
        let stated = archive.by_index_raw(index).map_err(unreadable)?.size();
        total = total.saturating_add(stated.try_into().unwrap_or(usize::MAX));
        check_bytes(total, LARGEST_DOCUMENT, "what the workbook unpacks to")?;
    }
    if total > (bytes.len() * MOST_EXPANSION).max(8 * MIB) {
        return Err(unreadable(format!("it unpacks to over {MOST_EXPANSION} times its size")));
    }
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(unreadable)?;
        let stated = part.size();
        if io::copy(&mut part.take(stated + 1), &mut io::sink()).map_err(unreadable)? > stated {
            return Err(unreadable("a part is larger than it states"));
        }
    }
    Ok(())
}

fn unreadable(error: impl std::fmt::Display) -> String {
    format!("this is not a readable xlsx workbook: {error}")
}

/// The rows that hold anything, by their number.
fn grid(
    workbook: &mut Workbook,
    sheet: &str,
    held: &mut Held,
) -> Result<BTreeMap<u64, Vec<Cell>>, String> {
    let mut reader = workbook.worksheet_cells_reader(sheet).map_err(unreadable)?;
    let (mut grid, mut width, mut filled) = (BTreeMap::<u64, Vec<Cell>>::new(), 0, 0);
    while let Some(found) = reader.next_cell().map_err(unreadable)? {
        let cell = cell(found.get_value());
        if cell.text.is_empty() {
            continue;
        }
        let (row, column) = (u64::from(found.get_position().0), found.get_position().1 as usize);
        let (area, is_new) = (grid.len() * width, usize::from(!grid.contains_key(&(row + 1))));
        width = width.max(column + 1);
        check_columns(width)?;
        filled += 1;
        if (grid.len() + is_new) * width > SMALL_AREA.max(filled * SPARSEST) {
            return Err(format!(
                "the sheet {} has a cell in column {width}, far from the others: delete it",
                quoted(sheet)
            ));
        }
        held.add(is_new, (grid.len() + is_new) * width - area, cell.text.len())?;
        let cells = grid.entry(row + 1).or_default();
        cells.resize(cells.len().max(column + 1), Cell::default());
        cells[column] = cell;
    }
    grid.values_mut().for_each(|cells| cells.resize(width, Cell::default()));
    Ok(grid)
}

fn cell(value: &DataRef) -> Cell {
    let text = match value {
        DataRef::Empty => String::new(),
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => number.to_string(),
        DataRef::Bool(truth) => truth.to_string(),
        DataRef::Error(error) => error.to_string(),
        DataRef::SharedString(text) => tidy(text).into(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            tidy(text).into()
        }
        DataRef::DateTime(serial) => {
            match (0.0..3e6).contains(&serial.as_f64()).then(|| serial.as_datetime()).flatten() {
                Some(time) if serial.as_f64() < 1.0 => time.time().to_string(),
                Some(time) if serial.as_f64().fract() == 0.0 => time.date().to_string(),
                Some(time) => time.to_string(),
                None => "#DATE!".into(),
            }
        }
    };
    Cell { text, typed: matches!(value, DataRef::Int(_) | DataRef::Float(_)) }
}

/// A sheet's rows of data, and how many of its headers are known.
fn table(
    grid: BTreeMap<u64, Vec<Cell>>,
    knows: Knows,
    input: Input,
) -> Result<(usize, Rows), String> {
    let head: Vec<_> = grid.values().take(HEAD_ROWS).cloned().collect();
    let found = heading::fixed(&head, input)?.or_else(|| heading::find(&head, knows, input));
    let Some(mut found) = found else { return Ok((0, Rows::default())) };
    let (mut rows, mut headers) = (Vec::new(), found.heading.headers());
    for (number, mut cells) in grid.into_iter().skip(found.start) {
        if found.heading.absorb(&cells, knows, input) {
            headers = found.heading.headers();
        } else {
            let row = Row::new(number, &headers, found.heading.fit(&mut cells).map(|()| cells));
            rows.push(Row { names: Some(found.heading.names.clone()), ..row });
        }
    }
    Ok((found.known, (rows, found.heading.preamble)))
}
