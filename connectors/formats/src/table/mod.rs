//! The one reader of tables: CSV, JSON and xlsx become rows of cells under headers.

mod delimited;
mod heading;
mod json;
mod memory;
mod template;
mod whole;
mod workbook;

use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;

use encoding_rs::{Encoding, UTF_8};
use serde::{Deserialize, Serialize};

use crate::header::Header;
use crate::input::{Input, Reject, quoted};
use crate::limits::remember;
use crate::number::{Marks, Numbers};
use delimited::Lines;
use heading::Heading;
pub(crate) use memory::Memory;
use template::Template;
pub(crate) use whole::Whole;

/// One value, without padding.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Cell {
    pub text: String,
    /// The file stores it as a number, so its point is a decimal point.
    pub typed: bool,
}

impl Cell {
    /// Replaces the value, in the same allocation.
    #[inline]
    fn set(&mut self, text: &str, typed: bool) {
        self.text.clear();
        self.text.push_str(text);
        self.typed = typed;
    }
}

/// One row of data.
#[derive(Clone)]
pub(crate) struct Row {
    /// Its line, or its place in a JSON array, from 1.
    pub number: u64,
    /// Rows of one file can differ in this: JSON objects do, and so do logs joined end to end.
    pub headers: Rc<[String]>,
    /// One per header, or why the row is broken.
    pub cells: Result<Vec<Cell>, String>,
    /// It is a LoRaWAN server's message: its one cell is that JSON, and its headers mean nothing.
    pub is_uplink: bool,
}

impl Row {
    fn new(number: u64, headers: &Rc<[String]>, cells: Result<Vec<Cell>, String>) -> Row {
        Row { number, headers: Rc::clone(headers), cells, is_uplink: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Syntax {
    Delimited(u8),
    JsonLines,
    JsonDocument,
    Workbook,
}

/// A place between two rows, with all that it takes to read on from there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cursor {
    syntax: Syntax,
    heading: Heading,
    /// Bytes read, or rows where the input is parsed whole.
    offset: usize,
    /// Line ends passed.
    lines: u64,
}

/// Says whether a decoder has a use for a column. The header is the line with most such names.
pub(crate) type Knows<'a> = &'a dyn Fn(&Header) -> bool;

/// An iterator over the rows of an input.
pub(crate) struct Table<'a, 'm> {
    lines: Lines<'a>,
    cursor: Cursor,
    /// Parsed, and not yet handed out.
    ready: VecDeque<Row>,
    headers: Rc<[String]>,
    knows: Knows<'a>,
    input: Input<'a>,
    memory: Option<&'m mut Memory>,
}

/// Whether an input can be read while lines are still being added to it.
///
/// CSV and JSON lines can. Workbooks, UTF-16 and JSON that spans lines must be read whole.
pub fn is_line_based(bytes: &[u8]) -> bool {
    let wide = Encoding::for_bom(bytes).is_some_and(|(encoding, _)| encoding != UTF_8);
    !wide && !workbook::is_workbook(bytes) && json::syntax(bytes) != Some(Syntax::JsonDocument)
}

impl<'a, 'm> Table<'a, 'm> {
    /// Finds the header, or goes on from a cursor.
    pub fn open(
        bytes: &'a [u8],
        resume: Option<&Cursor>,
        knows: Knows<'a>,
        input: Input<'a>,
    ) -> Result<Self, String> {
        Table::open_with(bytes, resume, knows, input, None)
    }

    /// The same, with the help of what earlier tables have left.
    pub fn open_with(
        bytes: &'a [u8],
        resume: Option<&Cursor>,
        knows: Knows<'a>,
        input: Input<'a>,
        mut memory: Option<&'m mut Memory>,
    ) -> Result<Self, String> {
        let label = input.mapping.encoding.as_deref();
        let encoding = label.map_or(Some(UTF_8), |label| Encoding::for_label(label.as_bytes()));
        let encoding = encoding.ok_or_else(|| {
            format!("encoding {} is not one such as \"windows-1252\"", quoted(label.unwrap_or("")))
        })?;
        let mut lines = Lines::new(bytes, encoding);
        let start = |syntax| Cursor { syntax, heading: Heading::default(), offset: 0, lines: 0 };
        let mut headers = None;
        let cursor = match resume {
            Some(cursor) => cursor.clone(),
            None if workbook::is_workbook(bytes) => start(Syntax::Workbook),
            None => match json::syntax(lines.bytes()) {
                Some(syntax) => start(syntax),
                None => match memory.as_ref().and_then(|memory| memory.head_of(lines.bytes())) {
                    Some((cursor, names)) => {
                        headers = Some(names);
                        cursor
                    }
                    None => {
                        let (cursor, known) = lines.find_header(knows, input)?;
                        if let (Some(memory), Syntax::Delimited(separator), true) =
                            (&mut memory, cursor.syntax, known == cursor.heading.width())
                        {
                            memory.learn_head(lines.bytes(), separator, &cursor);
                        }
                        cursor
                    }
                },
            },
        };
        let mut ready: VecDeque<Row> = match cursor.syntax {
            Syntax::Workbook => workbook::rows(bytes, knows, input)?.into(),
            Syntax::JsonDocument => {
                json::document(&lines.text(0..lines.bytes().len()), input)?.into()
            }
            Syntax::Delimited(_) | Syntax::JsonLines => VecDeque::new(),
        };
        ready.drain(..cursor.offset.min(ready.len()));
        let headers = headers.unwrap_or_else(|| cursor.heading.headers());
        Ok(Table { lines, headers, cursor, ready, knows, input, memory })
    }

    /// Takes back a row, so that the next needs no allocations.
    #[inline]
    pub fn recycle(&mut self, row: Row) {
        if let (Some(memory), Ok(cells)) = (&mut self.memory, row.cells) {
            memory.spare = cells;
        }
    }

    /// The one row of a line of JSON that fits a template. Any other line's rows go to `ready`.
    fn read_json(&mut self, line: Range<usize>) -> Option<Row> {
        let (text, number) = (self.lines.text(line), self.cursor.lines + 1);
        let text = text.trim();
        if let Some(Memory { templates, spare, .. }) = self.memory.as_deref_mut()
            && let Some(template) = templates.iter().find(|own| own.fill(text, spare).is_some())
        {
            return Some(Row::new(number, &template.headers, Ok(std::mem::take(spare))));
        }
        let rows = json::line(text, number, &mut self.headers, self.input);
        if let (Some(memory), [Row { headers, cells: Ok(_), is_uplink: false, .. }]) =
            (&mut self.memory, &rows[..])
            && let Some(template) = Template::of(text, headers)
        {
            remember(&mut memory.templates, template);
        }
        self.ready = rows.into();
        None
    }

    /// The place after the last row, unless more rows of the same line are still to come.
    pub fn cursor(&self) -> Option<Cursor> {
        (self.ready.is_empty() || self.is_parsed_whole()).then(|| self.cursor.clone())
    }

    /// A number that rises through the input.
    pub fn offset(&self) -> usize {
        self.cursor.offset
    }

    /// How many rows the input has, if it had to be parsed or converted whole.
    pub fn parsed_rows(&self) -> usize {
        if self.is_parsed_whole() {
            self.cursor.offset + self.ready.len()
        } else {
            self.lines.converted_lines()
        }
    }

    fn is_parsed_whole(&self) -> bool {
        matches!(self.cursor.syntax, Syntax::Workbook | Syntax::JsonDocument)
    }

    pub fn is_json(&self) -> bool {
        matches!(self.cursor.syntax, Syntax::JsonLines | Syntax::JsonDocument)
    }

    pub fn is_workbook(&self) -> bool {
        self.cursor.syntax == Syntax::Workbook
    }

    /// The reader of this table's numbers, given the decimal marks seen in it.
    pub fn numbers(&self, marks: Marks) -> Numbers<'a> {
        Numbers::new(
            self.input,
            marks,
            self.is_json() || self.cursor.syntax == Syntax::Delimited(b','),
        )
    }

    /// What this table's rows are called in messages.
    pub fn place(&self) -> Place {
        Place(match self.cursor.syntax {
            Syntax::JsonDocument => "item",
            Syntax::Workbook => "row",
            Syntax::Delimited(_) | Syntax::JsonLines => "line",
        })
    }
}

impl Iterator for Table<'_, '_> {
    type Item = Row;

    #[inline]
    fn next(&mut self) -> Option<Row> {
        while self.ready.is_empty() {
            let cursor = &mut self.cursor;
            match cursor.syntax {
                Syntax::Workbook | Syntax::JsonDocument => return None,
                Syntax::JsonLines => {
                    let line = self.lines.next_line(cursor)?;
                    if let Some(row) = self.read_json(line) {
                        return Some(row);
                    }
                }
                Syntax::Delimited(separator) => {
                    let mut none = Vec::new();
                    let cells = self.memory.as_mut().map_or(&mut none, |own| &mut own.spare);
                    let (number, read) = self.lines.next_record(cursor, separator, cells)?;
                    if read.is_ok() && cursor.heading.absorb(cells, self.knows, self.input) {
                        self.headers = cursor.heading.headers();
                        continue;
                    }
                    let read = read.and_then(|()| cursor.heading.fit(cells));
                    let cells = read.map(|()| std::mem::take(cells));
                    return Some(Row::new(number, &self.headers, cells));
                }
            }
        }
        if self.is_parsed_whole() {
            self.cursor.offset += 1;
        }
        self.ready.pop_front()
    }
}

/// The word for a row in one format.
#[derive(Clone, Copy)]
pub(crate) struct Place(&'static str);

impl Place {
    pub fn of(self, number: u64) -> String {
        format!("{} {number}", self.0)
    }

    pub fn reject(self, number: u64, reason: String) -> Reject {
        Reject { position: self.of(number), reason }
    }

    /// A reason for which a row fails its whole file.
    pub fn blame(self, number: u64, reason: &str) -> String {
        format!("{}: {reason}", self.of(number))
    }
}
