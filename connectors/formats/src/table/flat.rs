//! Lines of JSON that differ from an earlier one only in their values, as one sender's all do.
//!
//! They have its headers too, and their cells are copied out from between its other text.

use std::fmt::{self, Write};
use std::rc::Rc;

use serde::de::{Deserializer as _, Error, MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Deserializer, Number};

use super::{Cell, tidy};
use crate::limits::LONGEST_REMEMBERED;

/// The longest number that is sure to be printed with the digits that it was written with.
const EXACT_DIGITS: usize = 15;

/// A line that was read as one row, without its values.
pub(super) struct FlatObject {
    pub headers: Rc<[String]>,
    /// The text before each value, and the value's column.
    fields: Vec<(Box<str>, usize)>,
    end: Box<str>,
}

impl FlatObject {
    /// `None` unless the line is one object of plain values, with these names.
    pub fn of(line: &str, headers: &Rc<[String]>) -> Option<FlatObject> {
        let (line, mut fields, mut at) = (object_in(line)?, Vec::new(), 0);
        each_field(line, |name, value| {
            let column = headers.iter().position(|header| header == name)?;
            let start = value.as_ptr().addr() - line.as_ptr().addr();
            let is_new = fields.iter().all(|(_, other)| *other != column);
            is_new.then(|| fields.push((line[at..start].into(), column)))?;
            at = start + value.len();
            set(&mut Cell::default(), value)
        })?;
        let (headers, end) = (Rc::clone(headers), line[at..].into());
        (fields.len() == headers.len()).then_some(FlatObject { headers, fields, end })
    }

    /// Puts a line's values in `cells`, unless it differs in more than those.
    pub fn fill(&self, line: &str, cells: &mut Vec<Cell>) -> Option<()> {
        cells.resize_with(self.fields.len(), Cell::default);
        let mut rest = object_in(line)?;
        for (before, column) in &self.fields {
            let value;
            (value, rest) = split_value(rest.strip_prefix(&**before)?)?;
            set(&mut cells[*column], value)?;
        }
        (rest == &*self.end).then_some(())
    }
}

fn object_in(line: &str) -> Option<&str> {
    Some(line.trim_end_matches(',')).filter(|own| own.len() <= LONGEST_REMEMBERED)
}

/// Splits off what may be a plain value.
#[inline]
fn split_value(json: &str) -> Option<(&str, &str)> {
    let length = match json.as_bytes() {
        [b'"', text @ ..] => text.iter().position(|byte| *byte == b'"')? + 2,
        bytes => bytes.iter().position(|byte| matches!(byte, b',' | b'}' | ..=b' '))?,
    };
    json.split_at_checked(length)
}

/// Shows each name with the text of its value, for as long as `each` takes them.
fn each_field(line: &str, each: impl FnMut(&str, &str) -> Option<()>) -> Option<()> {
    struct Fields<F>(F);

    impl<'de, F: FnMut(&str, &str) -> Option<()>> Visitor<'de> for Fields<F> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
            while let Some((name, value)) = map.next_entry::<&str, &RawValue>()? {
                self.0(name, value.get()).ok_or_else(|| A::Error::custom("another field"))?;
            }
            Ok(())
        }
    }

    let mut json = Deserializer::from_str(line);
    json.deserialize_map(Fields(each)).and_then(|()| json.end()).ok()
}

/// Whether it is a number by JSON's grammar, and has no exponent.
#[inline]
fn is_decimal(json: &[u8]) -> bool {
    let unsigned = json.strip_prefix(b"-").unwrap_or(json);
    let digits = unsigned.iter().take_while(|byte| byte.is_ascii_digit()).count();
    match unsigned.split_at(digits) {
        ([] | [b'0', _, ..], _) => false,
        (_, [b'.', fraction @ ..]) => {
            !fraction.is_empty() && fraction.iter().all(u8::is_ascii_digit)
        }
        (_, rest) => rest.is_empty(),
    }
}

/// Makes the cell that `Cell::from` would of a plain value. `None` for any other text.
#[inline]
fn set(cell: &mut Cell, json: &str) -> Option<()> {
    let bytes = json.as_bytes();
    match bytes {
        [b'"', inner @ .., b'"'] if !inner.iter().any(|byte| matches!(byte, b'\\' | ..b' ')) => {
            cell.set(&tidy(&json[1..json.len() - 1]), false)
        }
        [b'"' | b'{' | b'[', ..] => return None,
        b"null" => cell.set("", false),
        b"true" | b"false" => cell.set(json, false),
        // A number is spelled as serde_json prints it, which for most is as it was written.
        _ if bytes.len() <= EXACT_DIGITS
            && (!json.ends_with('0') || json.ends_with(".0"))
            && !json.trim_start_matches('-').starts_with("0.000")
            && is_decimal(bytes) =>
        {
            cell.set(json, true)
        }
        _ => {
            cell.set("", true);
            write!(cell.text, "{}", json.parse::<Number>().ok()?).ok()?
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use rand::seq::IndexedRandom;
    use rand::{Rng, SeedableRng};
    use serde_json::Value;

    use super::*;

    #[test]
    fn a_number_gives_the_cell_that_a_tree_gives() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        let mut read = 0;
        for _ in 0..20_000 {
            let mut text = ["", "-", "0.", "-0.00", "1"].choose(&mut random).unwrap().to_string();
            for _ in 0..random.random_range(1..20) {
                let letters = if random.random_ratio(1, 12) { "...eE-+" } else { "0000123456789" };
                text.push(char::from(*letters.as_bytes().choose(&mut random).unwrap()));
            }
            let (value, mut cell) = (serde_json::from_str::<Value>(&text).ok(), Cell::default());
            let cell = set(&mut cell, &text).map(|()| cell);
            assert_eq!(cell, value.as_ref().map(Cell::from), "{text}");
            read += usize::from(cell.is_some());
        }
        assert!(read > 4_000);
    }
}
