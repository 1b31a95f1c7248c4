//! The one reader of tables: CSV, JSON and xlsx become rows of cells under headers.

mod cell;
mod delimited;
mod flat;
mod heading;
mod json;
mod memory;
mod place;
mod preamble;
mod whole;
mod workbook;

use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};
use serde::{Deserialize, Serialize};

use crate::account::Watch;
use crate::header::Header;
use crate::input::{Input, quoted};
use crate::limits::remember;
use crate::number::{Marks, Numbers};
pub(crate) use cell::{Cell, tidy};
use delimited::Lines;
use flat::FlatObject;
use heading::Heading;
pub(crate) use memory::Memory;
pub(crate) use place::Place;
pub(crate) use preamble::{Layout, Preamble};
pub(crate) use whole::Whole;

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
    /// In a workbook, the headers as its sheet spells them.
    names: Option<Arc<[String]>>,
}

impl Row {
    fn new(number: u64, headers: &Rc<[String]>, cells: Result<Vec<Cell>, String>) -> Row {
        Row { number, headers: Rc::clone(headers), cells, is_uplink: false, names: None }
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
    /// The bytes of a byte-order mark, which `offset` leaves out. `None` unless lines are read
    /// straight from the file.
    #[serde(default)]
    mark: Option<usize>,
}

impl Cursor {
    fn start(syntax: Syntax) -> Cursor {
        Cursor::under(Heading::default(), syntax)
    }

    fn under(heading: Heading, syntax: Syntax) -> Cursor {
        Cursor { syntax, heading, offset: 0, lines: 0, mark: None }
    }

    /// The first byte of the file that reading on needs.
    pub fn resume_at(&self) -> usize {
        self.mark.map_or(0, |mark| mark + self.offset)
    }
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
    /// What to add to the cursor's offset, where the bytes are only the end of a file.
    skipped: usize,
    /// For the account, with the headers that it is for.
    watch: Option<(Rc<[String]>, Watch<'a>)>,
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
        Table::open_with(bytes, 0, resume, knows, input, None)
    }

    /// The same, with the help of what earlier tables have left. `bytes` are the file's from byte
    /// `from` on, which is no later than the cursor's [`Cursor::resume_at`].
    pub fn open_with(
        bytes: &'a [u8],
        from: usize,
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
        let (bytes, skipped) = match resume {
            _ if from == 0 => (bytes, 0),
            Some(cursor) if from <= cursor.resume_at() => {
                (bytes.get(cursor.resume_at() - from..).unwrap_or_default(), cursor.offset)
            }
            _ => return Err(format!("the table cannot be read from byte {from} on")),
        };
        let lines = Lines::new(bytes, encoding);
        let start = Cursor::start;
        let mut headers = None;
        let mut cursor = match resume {
            Some(cursor) => Cursor { offset: cursor.offset - skipped, ..cursor.clone() },
            None if workbook::is_workbook(bytes) => start(Syntax::Workbook),
            None => match json::syntax(lines.bytes()) {
                Some(syntax) => {
                    let heading;
                    (heading, headers) = memory.as_mut().map(|memory| memory.blank()).unzip();
                    Cursor::under(heading.unwrap_or_default(), syntax)
                }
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
        if from == 0 && matches!(cursor.syntax, Syntax::Delimited(_) | Syntax::JsonLines) {
            cursor.mark = lines.is_unconverted().then(|| bytes.len() - lines.bytes().len());
        }
        let mut ready: VecDeque<Row> = match cursor.syntax {
            Syntax::Workbook => {
                let (rows, preamble) = workbook::rows(bytes, knows, input)?;
                cursor.heading.preamble = preamble;
                rows.into()
            }
            Syntax::JsonDocument => {
                json::document(&lines.text(0..lines.bytes().len()), input)?.into()
            }
            Syntax::Delimited(_) | Syntax::JsonLines => VecDeque::new(),
        };
        ready.drain(..cursor.offset.min(ready.len()));
        if let (Syntax::Delimited(separator), true) = (cursor.syntax, input.is_accounted()) {
            input.infer(format!("cells are separated by {:?}", char::from(separator)));
        }
        let headers = headers.unwrap_or_else(|| cursor.heading.headers());
        Ok(Table { lines, headers, cursor, ready, knows, input, memory, skipped, watch: None })
    }

    /// Takes back a row, so that the next needs no allocations.
    #[inline]
    pub fn recycle(&mut self, row: Row) {
        if let (Some(memory), Ok(cells)) = (&mut self.memory, row.cells) {
            memory.spare = cells;
        }
    }

    /// The one row of a line of JSON that is like an earlier one. Any other line's rows go to `ready`.
    fn read_json(&mut self, line: Range<usize>) -> Option<Row> {
        let (text, number) = (self.lines.text(line), self.cursor.lines + 1);
        let text = text.trim();
        if let Some(Memory { objects, spare, .. }) = self.memory.as_deref_mut()
            && let Some(object) = objects.iter().find(|own| own.fill(text, spare).is_some())
        {
            return Some(Row::new(number, &object.headers, Ok(std::mem::take(spare))));
        }
        let rows = json::line(text, number, &mut self.headers, self.input);
        if let (Some(memory), [Row { headers, cells: Ok(_), is_uplink: false, .. }]) =
            (&mut self.memory, &rows[..])
            && let Some(object) = FlatObject::of(text, headers)
        {
            remember(&mut memory.objects, object);
        }
        self.ready = rows.into();
        None
    }

    /// The place after the last row, unless more rows of the same line are still to come.
    pub fn cursor(&self) -> Option<Cursor> {
        let cursor = || Cursor { offset: self.offset(), ..self.cursor.clone() };
        (self.ready.is_empty() || self.is_parsed_whole()).then(cursor)
    }

    /// A number that rises through the input.
    pub fn offset(&self) -> usize {
        self.skipped + self.cursor.offset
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

    /// What the file says of all its rows, outside its header.
    pub fn preamble(&self) -> &Arc<Preamble> {
        &self.cursor.heading.preamble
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
        let row = self.next_row();
        if self.input.is_accounted() {
            self.account_for(row.as_ref());
        }
        row
    }
}

impl Table<'_, '_> {
    /// Enters a row in the account. With none, a header that no row follows is entered.
    fn account_for(&mut self, row: Option<&Row>) {
        if row.map_or(self.watch.is_some(), |row| row.is_uplink) {
            return;
        }
        let headers = row.map_or(&self.headers, |row| &row.headers);
        self.watch.take_if(|(own, _)| !Rc::ptr_eq(own, headers));
        let (_, watch) = self.watch.get_or_insert_with(|| {
            let names =
                row.and_then(|row| row.names.as_ref()).unwrap_or(&self.cursor.heading.names);
            (Rc::clone(headers), self.input.watch(names, headers))
        });
        if let Some(Ok(cells)) = row.map(|row| &row.cells) {
            watch.row(cells);
        }
    }

    #[inline]
    fn next_row(&mut self) -> Option<Row> {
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
