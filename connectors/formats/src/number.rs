//! Numbers as people spell them, and codes for missing ones.

use serde::{Deserialize, Serialize};

use crate::advice::Setting;
use crate::input::{Input, quoted};
use crate::table::Cell;

const MISSING_WORDS: [&str; 16] = [
    "", "na", "n/a", "n.a.", "nan", "-nan", "null", "none", "nil", "missing", "#n/a", "-", "--",
    "–", "—", ".",
];
const MISSING_NUMBERS: [f64; 11] =
    [-99.0, -99.9, -99.99, -888.88, -999.0, -999.9, -6999.0, -7999.0, -9999.0, -9999.9, -99999.0];

/// Beyond any measurement, and small enough to convert to any unit and to square as an `f32`.
const LARGEST: f64 = 1e18;

/// How far one spelling must outnumber the other for the other to count as a slip.
pub(crate) const CLEAR_MAJORITY: u64 = 10;

/// How many of a file's numbers can only have a decimal point, and how many only a comma.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Marks {
    points: u64,
    commas: u64,
}

impl Marks {
    /// Whether enough numbers have shown the decimal mark for a growing file to keep it.
    pub fn is_settled(&self) -> bool {
        let (most, least) = (self.points.max(self.commas), self.points.min(self.commas));
        most >= 3 && most > least * CLEAR_MAJORITY
    }

    pub fn observe(&mut self, cells: &[Cell]) {
        for cell in cells.iter().filter(|cell| !cell.typed) {
            let text = cell.text.trim_start_matches(['<', '>', ' ']);
            if memchr::memchr2(b'.', b',', text.as_bytes()).is_some() {
                match readings(text) {
                    (Some(_), None, "") => self.points += 1,
                    (None, Some(_), "") => self.commas += 1,
                    _ => {}
                }
            }
        }
    }
}

/// What a column's values can be, which may settle a number such as 1,234.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Size {
    /// Never a thousand.
    Small,
    /// Any.
    Any,
}

/// Reads the numbers of one file.
pub(crate) struct Numbers<'a> {
    pub input: Input<'a>,
    decimal: Option<char>,
    /// The file has both decimal marks, so its usual one proves no other to be a thousands mark.
    mixed: bool,
    point_is_usual: bool,
}

impl<'a> Numbers<'a> {
    /// `point_is_usual` is for formats whose writers all use a point unless the file shows otherwise.
    pub fn new(input: Input<'a>, marks: Marks, point_is_usual: bool) -> Self {
        let shown = match marks {
            Marks { points, commas } if points > commas * CLEAR_MAJORITY => Some('.'),
            Marks { points, commas } if commas > points * CLEAR_MAJORITY => Some(','),
            _ => None,
        };
        if input.mapping.decimal.is_none() && shown == Some(',') {
            input.infer("numbers have a decimal comma");
        }
        let mixed = input.mapping.decimal.is_none() && marks.points > 0 && marks.commas > 0;
        Numbers { input, decimal: input.mapping.decimal.or(shown), mixed, point_is_usual }
    }

    /// Whether another reader of the same table gives the same value for every cell.
    pub fn reads_as(&self, other: &Numbers) -> bool {
        (self.decimal, self.mixed) == (other.decimal, other.mixed)
    }

    /// The number in a cell and the unit after it, or `None` where it is missing.
    #[inline]
    pub fn read<'c>(&self, cell: &'c Cell, size: Size) -> Result<Option<(f64, &'c str)>, String> {
        if is_missing(&cell.text, self.input) {
            return Ok(None);
        }
        let (value, unit) = self.parse(&cell.text, cell.typed, size)?;
        Ok((!self.is_code(value)).then_some((value, unit)))
    }

    /// The number in a cell that may hold nothing else.
    pub fn plain(&self, cell: &Cell, size: Size) -> Result<Option<f64>, String> {
        match self.read(cell, size)? {
            Some((_, unit)) if !unit.is_empty() => Err(not_a_number(&cell.text)),
            read => Ok(read.map(|(value, _)| value)),
        }
    }

    /// A `revision` cell.
    pub fn revision(&self, cell: &Cell) -> Result<Option<i64>, String> {
        if let Ok(whole) = cell.text.parse() {
            return Ok(Some(whole));
        }
        match self.plain(cell, Size::Any) {
            Ok(None) => Ok(None),
            Ok(Some(value)) if value.fract() == 0.0 && value.abs() < 9e15 => Ok(Some(value as i64)),
            _ => Err(format!("revision {} is not a whole number", quoted(&cell.text))),
        }
    }

    /// The number at the start of some text and what follows it, with no regard to missing codes.
    #[inline]
    pub fn parse<'c>(
        &self,
        text: &'c str,
        typed: bool,
        size: Size,
    ) -> Result<(f64, &'c str), String> {
        let stored =
            typed.then(|| text.parse().ok().filter(|value: &f64| value.is_finite())).flatten();
        let (with_point, with_comma, unit) =
            stored.map_or_else(|| readings(text), |own| (Some(own), None, ""));
        let value = match (with_point, with_comma.filter(|_| !typed)) {
            (Some(point), Some(comma)) => self.choose(text, point, comma, size)?,
            (Some(value), None) | (None, Some(value)) => value,
            (None, None) => return Err(not_a_number(text)),
        };
        if value.abs() > LARGEST && !self.is_code(value) {
            return Err(format!("{} is over the limit of {LARGEST:e}", quoted(text)));
        }
        Ok((value, unit))
    }

    /// Settles a number whose one mark may be a decimal mark or a thousands mark.
    fn choose(&self, text: &str, point: f64, comma: f64, size: Size) -> Result<f64, String> {
        let has_point = text.bytes().find(|byte| matches!(byte, b'.' | b',')) == Some(b'.');
        let (fraction, thousands) = if has_point { (point, comma) } else { (comma, point) };
        match self.decimal.map(|mark| if mark == '.' { point } else { comma }) {
            Some(value) if value == fraction || self.is_code(value) => Ok(value),
            Some(value) if size == Size::Any && !self.mixed => Ok(value),
            _ if size == Size::Small || (has_point && self.point_is_usual) => Ok(fraction),
            _ => Err(self.input.need(
                &format!(
                    "{} is ambiguous: it may be {fraction} or {thousands}",
                    quoted(split_unit(text).0)
                ),
                [Setting::key("decimal", ",").ask("or \".\"")],
            )),
        }
    }

    fn is_code(&self, value: f64) -> bool {
        (value < 0.0 && MISSING_NUMBERS.contains(&value))
            || self.input.mapping.missing.iter().any(|code| code.parse() == Ok(value))
    }
}

/// Whether text is a word for "no value", or one of the mapping's codes.
#[inline]
pub(crate) fn is_missing(text: &str, input: Input) -> bool {
    let is_text = |word: &str| word.eq_ignore_ascii_case(text);
    let has_digit = text.as_bytes().last().is_some_and(u8::is_ascii_digit);
    (!has_digit && MISSING_WORDS.into_iter().any(is_text))
        || input.mapping.missing.iter().any(|code| is_text(code))
}

fn not_a_number(text: &str) -> String {
    format!("{} is not a number", quoted(text))
}

fn is_group_space(letter: char) -> bool {
    matches!(letter, ' ' | '\u{a0}' | '\u{202f}' | '\u{2009}' | '\'' | '’')
}

/// What the number at the start of some text is with a decimal point, what else it is with a
/// decimal comma, and the text after it.
#[inline]
fn readings(text: &str) -> (Option<f64>, Option<f64>, &str) {
    // Most numbers have no unit, and no mark that three digits follow.
    let may_group = matches!(text.as_bytes(), [.., b'.', _, _, _]) && !text.starts_with("0.");
    if let Some(value) = text.parse().ok().filter(|value: &f64| value.is_finite() && !may_group) {
        return (Some(value), None, "");
    }
    let (digits, unit) = split_unit(text);
    let with_comma = if digits.contains(['.', ',']) { value_with(digits, ',') } else { None };
    (value_with(digits, '.'), with_comma, unit)
}

/// Splits `25.3 %` into `25.3` and `%`.
fn split_unit(text: &str) -> (&str, &str) {
    let mut end = 0;
    for (index, letter) in text.char_indices() {
        let after = &text[index + letter.len_utf8()..];
        let in_exponent = index > 0 && text[..index].ends_with(['e', 'E']);
        let belongs = match letter {
            '0'..='9' | '.' | ',' => true,
            '-' | '+' | '−' => index == 0 || in_exponent,
            'e' | 'E' => {
                index > 0
                    && after
                        .trim_start_matches(['-', '+'])
                        .starts_with(|c: char| c.is_ascii_digit())
            }
            _ => is_group_space(letter) && after.starts_with(|c: char| c.is_ascii_digit()),
        };
        if !belongs {
            break;
        }
        end = index + letter.len_utf8();
    }
    (&text[..end], text[end..].trim_start())
}

/// The value of a number, if it is well formed with this decimal mark.
fn value_with(digits: &str, decimal: char) -> Option<f64> {
    if let (true, Ok(value)) = (decimal == '.', digits.parse::<f64>()) {
        return value.is_finite().then_some(value);
    }
    let unsigned = digits.trim_start_matches(['-', '+', '−']);
    let (whole, fraction) = unsigned.split_once(decimal).unwrap_or((unsigned, ""));
    let mut groups = whole.split(|letter| letter == '.' || letter == ',' || is_group_space(letter));
    let mut plain = groups.next()?.to_string();
    if plain.len() < whole.len() && (!(1..=3).contains(&plain.len()) || plain.starts_with('0')) {
        return None;
    }
    for group in groups {
        if group.len() != 3 {
            return None;
        }
        plain.push_str(group);
    }
    if !fraction.is_empty() {
        plain = format!("{plain}.{fraction}");
    }
    let value = plain.parse::<f64>().ok().filter(|value| value.is_finite())?;
    Some(if digits.starts_with(['-', '−']) { -value } else { value })
}
