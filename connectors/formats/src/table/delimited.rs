//! Lines of text, and the cells in them.
//!
//! Positions are kept in bytes and only cells become text, so reading on from a cursor costs
//! nothing for the bytes before it.

use std::borrow::Cow;
use std::cell::RefCell;
use std::io::{self, SeekFrom};
use std::ops::Range;

use encoding_rs::{Encoding, UTF_8};

use super::heading::{self, Found, HEAD_ROWS};
use super::{Cell, Cursor, Knows, Syntax, tidy};
use crate::advice::Setting;
use crate::input::Input;
use crate::limits::{LONGEST_LINE, check_bytes, check_columns};

const SEPARATORS: [u8; 5] = [b',', b';', b'\t', b'|', b' '];

/// The most bytes that one quoted cell may span.
const LONGEST_CELL: usize = 1 << 16;
const OPEN_QUOTE: &str = "a quote is opened and never closed";

/// The separator that it is for, the parser, and the last record.
type Parser = (u8, csv::Reader<io::Cursor<Vec<u8>>>, csv::ByteRecord);

thread_local! {
    /// Building a parser takes longer than reading a message, so each is kept.
    static PARSERS: RefCell<Vec<Parser>> = RefCell::default();
}

pub(super) struct Lines<'a> {
    bytes: Cow<'a, [u8]>,
    encoding: &'static Encoding,
}

pub(super) fn is_line_end(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

fn line_length(bytes: &[u8]) -> usize {
    memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len())
}

/// The pieces between line ends, some of which may be empty.
pub(super) fn lines(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    std::iter::from_fn(move || {
        let (line, rest) = (!bytes.is_empty()).then(|| bytes.split_at(line_length(bytes)))?;
        bytes = rest.get(1..).unwrap_or_default();
        Some(line)
    })
}

impl<'a> Lines<'a> {
    pub fn new(bytes: &'a [u8], encoding: &'static Encoding) -> Self {
        let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((encoding, 0));
        let lines = Lines { bytes: Cow::Borrowed(&bytes[mark..]), encoding };
        if encoding.is_ascii_compatible() {
            return lines;
        }
        let bytes = lines.text(0..lines.bytes.len()).into_owned().into_bytes().into();
        Lines { bytes, encoding: UTF_8 }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Whether the bytes are the file's own.
    pub fn is_unconverted(&self) -> bool {
        matches!(self.bytes, Cow::Borrowed(_))
    }

    /// How many lines there are, if all had to be converted to UTF-8 first.
    pub fn converted_lines(&self) -> usize {
        match &self.bytes {
            Cow::Owned(bytes) => lines(bytes).filter(|line| !line.is_empty()).count(),
            Cow::Borrowed(_) => 0,
        }
    }

    pub fn text(&self, range: Range<usize>) -> Cow<'_, str> {
        self.decode(&self.bytes[range])
    }

    fn decode<'b>(&self, bytes: &'b [u8]) -> Cow<'b, str> {
        self.encoding.decode(bytes).0
    }

    /// Splits a record, into the allocations of `cells`.
    fn split(&self, record: &[u8], separator: u8, cells: &mut Vec<Cell>) -> csv::Result<()> {
        PARSERS.with_borrow_mut(|parsers| {
            let (_, parser, fields) = match parsers.iter().position(|own| own.0 == separator) {
                Some(index) => &mut parsers[index],
                None => {
                    let mut builder = csv::ReaderBuilder::new();
                    builder.delimiter(separator).has_headers(false).flexible(true);
                    let parser = builder.from_reader(io::Cursor::default());
                    parsers.push_mut((separator, parser, csv::ByteRecord::new()))
                }
            };
            record.clone_into(parser.get_mut().get_mut());
            parser.seek_raw(SeekFrom::Start(0), csv::Position::new())?;
            parser.read_byte_record(fields)?;
            cells.resize_with(fields.len(), Cell::default);
            let ascii = str::from_utf8(fields.as_slice()).ok().filter(|text| text.is_ascii());
            for (index, cell) in cells.iter_mut().enumerate() {
                let known = ascii.zip(fields.range(index)).map(|(text, range)| text[range].into());
                let text = known.unwrap_or_else(|| self.decode(&fields[index]));
                let text = text.trim();
                // Quotes after padding, and the ="007" by which spreadsheets keep leading zeros.
                let inner = text
                    .strip_suffix('"')
                    .and_then(|own| own.strip_prefix("=\"").or(own.strip_prefix('"')));
                cell.set(&tidy(inner.unwrap_or(text)), false);
            }
            Ok(())
        })
    }

    fn advance(&self, cursor: &mut Cursor, to: usize) {
        let ends_line = |at: &usize| match self.bytes[*at] {
            b'\n' => *at == 0 || self.bytes[at - 1] != b'\r',
            byte => byte == b'\r',
        };
        cursor.lines += (cursor.offset..to).filter(ends_line).count() as u64;
        cursor.offset = to;
    }

    /// The next line that is not empty. The cursor stops before its line end.
    #[inline]
    pub fn next_line(&self, cursor: &mut Cursor) -> Option<Range<usize>> {
        let skipped =
            self.bytes.get(cursor.offset..)?.iter().position(|byte| !is_line_end(byte))?;
        let start = cursor.offset + skipped;
        self.advance(cursor, start);
        cursor.offset = start + line_length(&self.bytes[start..]);
        Some(start..cursor.offset)
    }

    /// Puts the next record in `cells`, and gives its line number. A stray quote costs only its own line.
    pub fn next_record(
        &self,
        cursor: &mut Cursor,
        separator: u8,
        cells: &mut Vec<Cell>,
    ) -> Option<(u64, Result<(), String>)> {
        let line = self.next_line(cursor)?;
        Some((cursor.lines + 1, self.record(line, cursor, separator, cells)))
    }

    fn record(
        &self,
        line: Range<usize>,
        cursor: &mut Cursor,
        separator: u8,
        cells: &mut Vec<Cell>,
    ) -> Result<(), String> {
        let bytes = &self.bytes[line.clone()];
        check_bytes(bytes.len(), LONGEST_LINE, "a line")?;
        let mut end = line.end;
        if memchr::memchr(b'"', bytes).is_some() && !bytes.starts_with(b"# ") {
            end = self.end_of_quotes(&line, separator, cursor.heading.width()).ok_or(OPEN_QUOTE)?;
            self.advance(cursor, end);
        }
        let record = &self.bytes[line.start..end];
        self.split(record, separator, cells).map_err(|error| error.to_string())?;
        if separator == b' ' {
            cells.retain(|cell| !cell.text.is_empty());
        }
        check_columns(cells.len())
    }

    /// Where a record ends whose quoted cells may hold line ends.
    fn end_of_quotes(&self, line: &Range<usize>, separator: u8, width: usize) -> Option<usize> {
        let (mut quoted, mut may_open) = (false, true);
        let last = self.bytes.len().min(line.end + LONGEST_CELL);
        let end = (line.start..last).find(|&at| {
            let byte = self.bytes[at];
            let toggles = byte == b'"' && (quoted || may_open);
            quoted ^= toggles;
            may_open = toggles || byte == separator;
            !quoted && is_line_end(&byte)
        });
        let end = end.or((!quoted && last == self.bytes.len()).then_some(last))?;
        let is_full_row = |line: &&[u8]| line.split(|byte| *byte == separator).count() >= width;
        let rows = self.bytes[line.start..end].split(is_line_end).filter(is_full_row).count();
        (width < 2 || rows < 2).then_some(end)
    }

    /// The separator and header under which the first lines make most sense, and how many of
    /// its names are known.
    pub fn find_header(&self, knows: Knows, input: Input) -> Result<(Cursor, usize), String> {
        let head = &self.bytes[..self.bytes.len().min(LONGEST_CELL)];
        if head.iter().take(256).any(|byte| *byte == 0) {
            let problem = "this is not CSV, JSON or xlsx: it has zero bytes, as binary files do";
            let label = match head {
                [1..=255, 0, 1..=255, 0, ..] => "utf-16le",
                [0, 1..=255, 0, 1..=255, ..] => "utf-16be",
                _ => return Err(problem.into()),
            };
            return Err(
                input.need(problem, [Setting::key("encoding", label).ask("if it is UTF-16 text")])
            );
        }
        let stated = head.get(..5).filter(|start| start[..4].eq_ignore_ascii_case(b"sep="));
        let separators: Vec<u8> = match stated {
            Some(start) => vec![start[4]],
            None => SEPARATORS.into_iter().filter(|s| *s == b',' || head.contains(s)).collect(),
        };
        let start = |separator| Cursor::start(Syntax::Delimited(separator));
        let (mut best, mut excess) = ((None::<(usize, bool, usize)>, start(b',')), None);
        for separator in separators {
            // Any title splits into words, so spaces separate only where nothing else does.
            if separator == b' ' && best.0.is_some_and(|(known, ..)| known > 0) {
                continue;
            }
            let (mut cursor, mut rows, mut ends) = (start(separator), Vec::new(), Vec::new());
            let mut cells = Vec::new();
            while let (true, Some((number, read))) =
                (rows.len() < HEAD_ROWS, self.next_record(&mut cursor, separator, &mut cells))
            {
                let cells = read.map(|()| std::mem::take(&mut cells));
                if let Some(reason) = cells.as_ref().err().filter(|reason| *reason != OPEN_QUOTE) {
                    excess.get_or_insert_with(|| format!("line {number}: {reason}"));
                }
                rows.push(cells.unwrap_or_default());
                ends.push(cursor.clone());
            }
            let at_data = |found: Found| {
                let before = found.start.checked_sub(1).map(|index| ends[index].clone());
                Cursor { heading: found.heading, ..before.unwrap_or_else(|| start(separator)) }
            };
            if let Some(found) = heading::fixed(&rows, input)? {
                return Ok((at_data(found), 0));
            }
            let Some(found) = heading::find(&rows, knows, input) else { continue };
            let is_table = (separator != b' ' || found.values > 0) && found.heading.width() > 1;
            let rank = Some((found.known, is_table, found.values));
            let is_prose = separator == b' '
                && ((found.known < 2 && found.values < 3) || !found.fits_next_row);
            if rank > best.0 && !is_prose {
                best = (rank, at_data(found));
            }
        }
        let (rank, cursor) = best;
        if let (Some(reason), None | Some((0, ..))) = (excess, rank) {
            return Err(reason);
        }
        if rank.is_some_and(|(known, ..)| known == 0)
            && self.next_line(&mut cursor.clone()).is_none()
        {
            return Err("this is not a table: its one line names no known column".into());
        }
        Ok((cursor, rank.map_or(0, |(known, ..)| known)))
    }
}
