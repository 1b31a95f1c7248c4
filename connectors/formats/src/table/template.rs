//! The text around the values of a flat JSON object, which one sender's lines all share.
//!
//! A line that differs from an earlier one only in its plain values has the same headers, and its
//! cells can be copied out with no tree built.

use std::fmt::Write;
use std::rc::Rc;

use serde_json::Number;

use super::Cell;
use crate::decimal::EXACT_DIGITS;
use crate::limits::LONGEST_REMEMBERED;

pub(super) struct Template {
    pub headers: Rc<[String]>,
    /// For each value, the text before it and its column.
    fields: Vec<(Box<[u8]>, usize)>,
    end: String,
}

impl Template {
    /// The template of a line that has been read as one row with these headers, if it is flat.
    pub fn of(line: &str, headers: &Rc<[String]>) -> Option<Template> {
        let (mut rest, mut fields) = (line, Vec::<(Box<[u8]>, usize)>::new());
        if line.len() > LONGEST_REMEMBERED {
            return None;
        }
        while fields.len() < headers.len() {
            let opening = if fields.is_empty() { '{' } else { ',' };
            let (name, after) = string(rest.trim_start().strip_prefix(opening)?.trim_start())?;
            let value = after.trim_start().strip_prefix(':')?.trim_start();
            let column = headers.iter().position(|header| header == name)?;
            if fields.iter().any(|(_, earlier)| *earlier == column) {
                return None;
            }
            fields.push((rest.as_bytes()[..rest.len() - value.len()].into(), column));
            rest = take(value, &mut Cell::default())?;
        }
        let is_closed = rest.trim_end_matches(',').trim() == "}";
        is_closed.then(|| Template { headers: Rc::clone(headers), fields, end: rest.into() })
    }

    /// Puts a line's values in `cells`, unless the line does not fit.
    pub fn fill(&self, line: &str, cells: &mut Vec<Cell>) -> Option<()> {
        if line.len() > LONGEST_REMEMBERED {
            return None;
        }
        cells.resize_with(self.fields.len(), Cell::default);
        let mut rest = line;
        for (before, column) in &self.fields {
            let value = rest.as_bytes().starts_with(before).then(|| &rest[before.len()..])?;
            rest = take(value, &mut cells[*column])?;
        }
        (rest == self.end).then_some(())
    }
}

/// A string with no escapes, and the text after it.
fn string(text: &str) -> Option<(&str, &str)> {
    let inner = text.strip_prefix('"')?;
    let end = inner.bytes().position(|byte| matches!(byte, b'"' | b'\\' | 0..0x20))?;
    Some((&inner[..end], inner[end..].strip_prefix('"')?))
}

/// Makes the cell that `Cell::from` would of the value at the start of some text. Returns the rest.
#[inline]
fn take<'a>(text: &'a str, cell: &mut Cell) -> Option<&'a str> {
    let (value, rest) = match text.as_bytes().first()? {
        b'"' => string(text).map(|(value, rest)| (value.trim(), rest))?,
        b'n' => ("", text.strip_prefix("null")?),
        b't' => ("true", text.strip_prefix("true")?),
        b'f' => ("false", text.strip_prefix("false")?),
        _ => return take_number(text, cell),
    };
    cell.set(value, false);
    Some(rest)
}

/// A number is spelled as serde_json prints it, which for most is as it was written.
#[inline]
fn take_number<'a>(text: &'a str, cell: &mut Cell) -> Option<&'a str> {
    let bytes = text.as_bytes();
    let after_digits =
        |at: usize| at + bytes[at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let start = usize::from(bytes[0] == b'-');
    let point = after_digits(start);
    let end = if bytes.get(point) == Some(&b'.') { after_digits(point + 1) } else { point };
    if point == start || end == point + 1 || (bytes[start] == b'0' && point > start + 1) {
        return None;
    }
    let mut kept = end;
    while kept > point + 2 && bytes[kept - 1] == b'0' {
        kept -= 1;
    }
    let is_tiny = bytes[start..kept].starts_with(b"0.000") || bytes[..end] == *b"-0";
    let (number, end) = match bytes.get(end) {
        Some(b'e' | b'E') => {
            let has_sign = matches!(bytes.get(end + 1), Some(b'+' | b'-'));
            let end = after_digits(end + 1 + usize::from(has_sign));
            (text[..end].parse().ok()?, end)
        }
        _ if kept - start <= EXACT_DIGITS && !is_tiny => {
            cell.set(&text[..kept], true);
            return Some(&text[end..]);
        }
        _ if end > point => (Number::from_f64(text[..end].parse().ok()?)?, end),
        _ => (text[..end].parse().ok()?, end),
    };
    cell.set("", true);
    write!(cell.text, "{number}").ok()?;
    Some(&text[end..])
}

#[cfg(test)]
mod tests {
    use rand::seq::IndexedRandom;
    use rand::{Rng, SeedableRng};
    use serde_json::Value;

    use super::*;

    #[test]
    fn a_number_gives_the_cell_that_the_full_parser_gives() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        let mut read = 0;
        for _ in 0..50_000 {
            let mut text = ["", "-", "0.", "-0.00", "1"].choose(&mut random).unwrap().to_string();
            for _ in 0..random.random_range(1..24) {
                let letters = if random.random_ratio(1, 12) { "...eE-+" } else { "0000123456789" };
                text.push(char::from(*letters.as_bytes().choose(&mut random).unwrap()));
            }
            let mut cell = Cell::default();
            let own = take(&text, &mut cell).filter(|rest| rest.is_empty()).map(|_| cell);
            let full = serde_json::from_str::<Value>(&text).ok().map(|value| Cell::from(&value));
            read += usize::from(own.is_some());
            assert_eq!(own, full, "{text}");
        }
        assert!(read > 10_000);
    }
}
