//! What one table leaves for the next, so that a stream of small ones is quick to read.
//!
//! Only the full readers decide anything. What they made of a header is used again where the new
//! text shows that they would make the same of it.

use std::rc::Rc;

use super::delimited::lines;
use super::flat::FlatObject;
use super::heading::Heading;
use super::{Cell, Cursor};
use crate::limits::{LONGEST_REMEMBERED, remember};

/// It holds for one mapping and one decoder's column names.
#[derive(Default)]
pub(crate) struct Memory {
    pub(super) objects: Vec<FlatObject>,
    heads: Vec<Head>,
    blank: Option<(Heading, Rc<[String]>)>,
    /// The cells of an earlier row, whose allocations the next row takes over.
    pub(super) spare: Vec<Cell>,
}

/// A first line of CSV that has only known names.
struct Head {
    line: Vec<u8>,
    separator: u8,
    cursor: Cursor,
    headers: Rc<[String]>,
}

impl Memory {
    /// The empty heading that JSON starts under, and its names.
    pub(super) fn blank(&mut self) -> (Heading, Rc<[String]>) {
        let new = || {
            // All threads would count their references to the one default slice.
            let mut heading = Heading::default();
            heading.names = Vec::new().into();
            (heading, Vec::new().into())
        };
        self.blank.get_or_insert_with(new).clone()
    }

    /// The place after a remembered header, and its names.
    pub(super) fn head_of(&self, bytes: &[u8]) -> Option<(Cursor, Rc<[String]>)> {
        let first = lines(bytes).next()?;
        let head = self.heads.iter().find(|head| head.line == first)?;
        is_regular(bytes, head.separator, head.headers.len())
            .then(|| (head.cursor.clone(), Rc::clone(&head.headers)))
    }

    /// `cursor` is after a header, all of whose names are known.
    pub(super) fn learn_head(&mut self, bytes: &[u8], separator: u8, cursor: &Cursor) {
        let (line, width) = (&bytes[..cursor.offset], cursor.heading.width());
        if cursor.lines == 0 && line.is_ascii() && is_regular(bytes, separator, width) {
            let (cursor, headers) = (cursor.clone(), cursor.heading.headers());
            remember(&mut self.heads, Head { line: line.into(), separator, cursor, headers });
        }
    }

    /// Lets go of the spare cells if some row has made them large.
    pub fn trim(&mut self) {
        let text: usize = self.spare.iter().map(|cell| cell.text.capacity()).sum();
        if text + self.spare.capacity() > LONGEST_REMEMBERED {
            self.spare = Vec::new();
        }
    }
}

/// Whether a small table has one separator only, no quotes, and the same width throughout.
///
/// Then no later line can have more known names than a first line that has no others.
fn is_regular(bytes: &[u8], separator: u8, width: usize) -> bool {
    // Neither fold stops early, so both are vectorised.
    let is_stray = |byte: u8| matches!(byte, 0 | b'"' | b',' | b';' | b'\t' | b'|');
    let fits = |line: &[u8]| {
        let count = line.iter().fold(1_u16, |count, byte| count + u16::from(*byte == separator));
        line.is_empty() || usize::from(count) == width
    };
    bytes.len() <= LONGEST_REMEMBERED
        && width >= 2
        && separator != b' '
        && !bytes.iter().fold(false, |any, byte| any | (is_stray(*byte) & (*byte != separator)))
        && lines(bytes).all(fits)
}
