//! A CSV file as cells of raw text, so that those which are not set stay byte for byte.

use anyhow::{Context, Result};

use crate::text;

const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];
/// A spreadsheet takes a cell that starts with one of these for a formula.
const FORMULA_STARTS: [char; 4] = ['=', '+', '-', '@'];

#[derive(Clone)]
struct Record {
    cells: Vec<String>,
    line_end: String,
}

#[derive(Clone)]
pub struct Sheet {
    records: Vec<Record>,
    /// The index of the record that names the columns.
    header: usize,
    pub separator: char,
    line_end: &'static str,
}

impl Sheet {
    /// Finds the separator and the line that have some headers, each in its column from 0.
    pub fn open(text: &str, headers: &[(usize, &str)]) -> Result<Sheet> {
        let letters =
            |name: &str| name.to_lowercase().replace(|own: char| !own.is_ascii_alphanumeric(), "");
        let is_header = |record: &Record| {
            let has = |(index, name): &(usize, &str)| {
                letters(record.cells.get(*index).map_or("", String::as_str)) == letters(name)
            };
            headers.iter().all(has)
        };
        let found = SEPARATORS.into_iter().find_map(|separator| {
            let records = split(text, separator);
            let header = records.iter().position(is_header)?;
            Some(Sheet { records, header, separator, line_end: text::line_end(text) })
        });
        found.context("it has no header with commas, semicolons, tabs or bars between its names")
    }

    /// The indices of the records under the header that are neither blank nor commented out.
    pub fn rows(&self) -> Vec<usize> {
        let is_row = |row: &usize| {
            let cells = &self.records[*row].cells;
            !unquoted(&cells[0]).starts_with('#')
                && cells.iter().any(|own| !unquoted(own).is_empty())
        };
        (self.header + 1..self.records.len()).filter(is_row).collect()
    }

    pub fn width(&self) -> usize {
        self.records[self.header].cells.len()
    }

    pub fn cell(&self, row: usize, column: usize) -> String {
        self.records[row].cells.get(column).map(|raw| unquoted(raw)).unwrap_or_default()
    }

    /// Sets a cell to a number or a time.
    pub fn set(&mut self, row: usize, column: usize, value: &str) {
        let cells = &mut self.records[row].cells;
        cells.resize(cells.len().max(column + 1), String::new());
        cells[column] = if value.contains(self.separator) { quoted(value) } else { value.into() };
    }

    /// Sets a cell to a person's text. A space keeps it from being a formula, and readers drop it.
    pub fn set_text(&mut self, row: usize, column: usize, text: &str) {
        self.set(row, column, "");
        self.records[row].cells[column] = if text.starts_with(FORMULA_STARTS) {
            quoted(&format!(" {text}"))
        } else if text.contains(SEPARATORS) || text.contains('"') {
            quoted(text)
        } else {
            text.into()
        };
    }

    /// Copies a cell as it is written.
    pub fn copy(&mut self, from_row: usize, row: usize, column: usize) {
        let raw = self.records[from_row].cells.get(column).cloned().unwrap_or_default();
        self.set(row, column, "");
        self.records[row].cells[column] = raw;
    }

    /// Adds an empty column on the right, and gives its index.
    pub fn add_column(&mut self, name: &str) -> usize {
        let column = self.width();
        for row in self.rows() {
            self.set(row, column, "");
        }
        self.set(self.header, column, name);
        column
    }

    /// Adds an empty row under one, or under the last, and gives its index.
    pub fn add_row(&mut self, under: Option<usize>) -> usize {
        let above = under.or(self.rows().pop()).unwrap_or(self.header);
        let cells = vec![String::new(); self.width().max(self.records[above].cells.len())];
        self.records[above].line_end = self.line_end.into();
        self.records.insert(above + 1, Record { cells, line_end: self.line_end.into() });
        above + 1
    }

    pub fn remove_row(&mut self, row: usize) {
        self.records.remove(row);
    }

    pub fn text(&self) -> String {
        let line = |own: &Record| own.cells.join(&self.separator.to_string()) + &own.line_end;
        self.records.iter().map(line).collect()
    }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('"', "\"\""))
}

/// A cell's text, also from the `="007"` by which spreadsheets keep leading zeros.
fn unquoted(raw: &str) -> String {
    let inside = |text: &str| {
        let inner = text.trim().trim_start_matches('=').strip_prefix('"')?.strip_suffix('"')?;
        Some(inner.replace("\"\"", "\""))
    };
    let text = inside(raw).unwrap_or(raw.into());
    inside(&text).unwrap_or(text).trim().into()
}

/// As RFC 4180 has it, but quotes mean nothing in a comment.
fn split(mut text: &str, separator: char) -> Vec<Record> {
    let mut records = Vec::new();
    while !text.is_empty() {
        let (mut cells, mut start, mut end) = (Vec::new(), 0, text.len());
        let (is_comment, mut is_quoted, mut may_open) = (text.starts_with('#'), false, true);
        for (at, letter) in text.char_indices() {
            let toggles = letter == '"' && !is_comment && (is_quoted || may_open);
            is_quoted ^= toggles;
            may_open = toggles || letter == separator;
            if !is_quoted && letter == separator {
                cells.push(text[start..at].to_string());
                start = at + 1;
            } else if !is_quoted && matches!(letter, '\r' | '\n') {
                end = at;
                break;
            }
        }
        cells.push(text[start..end].to_string());
        let line_end = if end == text.len() { "" } else { text::line_end(&text[end..]) };
        records.push(Record { cells, line_end: line_end.into() });
        text = &text[end + line_end.len()..];
    }
    records
}
