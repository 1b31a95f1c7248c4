//! Limits on size and nesting, far above real use. A small file can describe a huge table.

use crate::input::Input;

pub(crate) const MIB: usize = 1 << 20;
/// Of a line of CSV.
pub(crate) const LONGEST_LINE: usize = 4 * MIB;
/// As in Excel.
pub(crate) const MOST_COLUMNS: usize = 16_384;
/// Of the needs, and of the inferences, in an account.
pub(crate) const MOST_NOTES: usize = 100;
/// The characters of a header that count, and the bytes of a JSON field's path.
pub(crate) const LONGEST_HEADER: usize = 1_000;
pub(crate) const LONGEST_NAME: usize = 256;
/// Of one probe.
pub(crate) const MOST_DEPTHS: usize = 256;
/// A frame has at most 242 bytes. The rest is about the gateways that heard it.
pub(crate) const LARGEST_UPLINK: usize = 262_144;
const DEEPEST_JSON: usize = 32;
/// Of a JSON document or line, and of all that a workbook unpacks to.
pub(crate) const LARGEST_DOCUMENT: usize = 512 * MIB;
/// In one JSON object or line, which is held as a tree.
pub(crate) const MOST_JSON_VALUES: usize = 2_000_000;
const MOST_ROWS: usize = 2_000_000;
pub(crate) const MOST_CELLS: usize = 20_000_000;
/// A national spectral library has 20,000 rows of 4,200 wavelengths.
const TRAINING_FACTOR: usize = 10;

/// The bytes of a header, a line or a small table whose layout is kept for later inputs.
pub(crate) const LONGEST_REMEMBERED: usize = 4_096;
const MOST_REMEMBERED: usize = 16;

/// Adds to the end of a short list, whose oldest entry makes room.
pub(crate) fn remember<T>(list: &mut Vec<T>, entry: T) {
    if list.len() == MOST_REMEMBERED {
        list.remove(0);
    }
    list.push(entry);
}

/// Fails where `count` is over `most`.
#[inline]
pub(crate) fn at_most(count: usize, most: usize, subject: &str, unit: &str) -> Result<(), String> {
    if count > most { Err(format!("{subject} is over the limit of {most} {unit}")) } else { Ok(()) }
}

#[inline]
pub(crate) fn check_bytes(count: usize, most: usize, subject: &str) -> Result<(), String> {
    at_most(count.div_ceil(MIB), most / MIB, subject, "MiB")
}

#[inline]
pub(crate) fn check_columns(count: usize) -> Result<(), String> {
    at_most(count, MOST_COLUMNS, "a row", "columns")
}

/// An id is copied into every record that has it.
pub(crate) fn check_name(name: &str) -> Result<(), String> {
    at_most(name.len(), LONGEST_NAME, "a name or id", "bytes")
}

/// Sizes JSON up without parsing it.
pub(crate) fn check_json(text: &str, most_values: usize) -> Result<(), String> {
    check_bytes(text.len(), LARGEST_DOCUMENT, "the JSON")?;
    let openings = memchr::memchr2_iter(b'{', b'[', text.as_bytes());
    if text.len() <= most_values && openings.count() <= DEEPEST_JSON {
        return Ok(());
    }
    let (mut depth, mut deepest, mut values) = (0_usize, 0, 0);
    let (mut in_string, mut escaped) = (false, false);
    for byte in text.bytes() {
        match byte {
            _ if escaped => escaped = false,
            b'"' => in_string = !in_string,
            _ if in_string => escaped = byte == b'\\',
            b'{' | b'[' => {
                (depth, values) = (depth + 1, values + 1);
                deepest = deepest.max(depth);
            }
            b'}' | b']' => depth = depth.saturating_sub(1),
            b',' => values += 1,
            _ => {}
        }
    }
    at_most(deepest, DEEPEST_JSON, "the JSON", "levels of nesting")?;
    at_most(values, most_values, "the JSON", "values")
}

/// How much of an input is held in memory at once.
pub(crate) struct Held {
    factor: usize,
    rows: usize,
    cells: usize,
    bytes: usize,
}

impl Held {
    pub fn new(input: Input) -> Held {
        let factor = if input.kind.is_some() { 1 } else { TRAINING_FACTOR };
        Held { factor, rows: 0, cells: 0, bytes: 0 }
    }

    pub fn add(&mut self, rows: usize, cells: usize, bytes: usize) -> Result<(), String> {
        self.rows += rows;
        self.cells += cells;
        self.bytes += bytes;
        at_most(self.rows, MOST_ROWS * self.factor, "the table", "rows")
            .and_then(|()| at_most(self.cells, MOST_CELLS * self.factor, "the table", "cells"))
            .and_then(|()| check_bytes(self.bytes, LARGEST_DOCUMENT * self.factor, "the text"))
            .map_err(|reason| format!("{reason}: split it into several files"))
    }
}
