//! `to_char`, with the patterns of section 9.8 of PostgreSQL's manual. Any other is an error.

use arrow::array::{Array, ArrayRef};
use chrono::{Datelike, TimeZone, Timelike};

use super::casts::{floats, instants, locals, texts};
use super::numbers::at_decimals;
use super::zone::{civil, offset_text};
use super::{Zone, unsupported};
use crate::refusal::Refusal;

/// A result is no more than a few times as long, which bounds the memory of a batch.
const MOST_PATTERN_BYTES: usize = 256;

#[derive(Clone, Copy)]
enum Part {
    /// With chrono's name for it.
    Number(&'static str),
    /// With that name, and the width that it is padded to.
    Word(&'static str, usize),
    Computed(fn(chrono::NaiveDateTime) -> u32, usize),
    ZoneName,
    Offset,
    Refused,
}

/// Where one starts as another does, the longer comes first.
const PARTS: [(&str, Part); 32] = [
    ("YYYY", Part::Number("%Y")),
    ("YY", Part::Number("%y")),
    ("IYYY", Part::Number("%G")),
    ("IW", Part::Number("%V")),
    ("IDDD", Part::Refused),
    ("ID", Part::Number("%u")),
    ("MONTH", Part::Word("%B", 9)),
    ("MON", Part::Word("%b", 0)),
    ("MM", Part::Number("%m")),
    ("MI", Part::Number("%M")),
    ("MS", Part::Computed(|at| at.nanosecond() / 1_000_000, 3)),
    ("US", Part::Computed(|at| at.nanosecond() / 1000, 6)),
    ("DAY", Part::Word("%A", 9)),
    ("DY", Part::Word("%a", 0)),
    ("DDD", Part::Number("%j")),
    ("DD", Part::Number("%d")),
    ("D", Part::Computed(|at| at.weekday().number_from_sunday(), 1)),
    ("HH24", Part::Number("%H")),
    ("HH12", Part::Number("%I")),
    ("HH", Part::Number("%I")),
    ("SSSS", Part::Computed(|at| at.num_seconds_from_midnight(), 1)),
    ("SS", Part::Number("%S")),
    ("AM", Part::Word("%p", 0)),
    ("PM", Part::Word("%p", 0)),
    ("Q", Part::Computed(|at| at.month0() / 3 + 1, 1)),
    ("WW", Part::Computed(|at| at.ordinal0() / 7 + 1, 2)),
    ("W", Part::Computed(|at| at.day0() / 7 + 1, 1)),
    ("TZH", Part::Refused),
    ("TZM", Part::Refused),
    ("TZ", Part::ZoneName),
    ("OF", Part::Offset),
    ("%", Part::Refused),
];

enum Piece<'a> {
    Text(&'a str),
    /// As it is spelled, and whether `FM` takes its padding away.
    Part(Part, &'a str, bool),
}

fn pieces(pattern: &str) -> Result<Vec<Piece<'_>>, Refusal> {
    let refused = |at: &str| {
        let advice =
            "use patterns such as 'YYYY-MM-DD HH24:MI', and put other letters in double quotes";
        Refusal::new("0A000", format!("to_char cannot read its pattern at {at:?}: {advice}"))
    };
    let (mut pieces, mut rest) = (Vec::new(), pattern);
    while let Some(first) = rest.chars().next() {
        let after_fm = rest.strip_prefix("FM").or_else(|| rest.strip_prefix("fm"));
        let text = after_fm.unwrap_or(rest);
        let found = PARTS.iter().find_map(|(name, part)| {
            let spelled = text.get(..name.len())?;
            let (lower, has_case) =
                (name.to_lowercase(), matches!(part, Part::Word(..)) && !name.ends_with('M'));
            let is_capitalised = has_case && spelled.strip_prefix(&name[..1]) == Some(&lower[1..]);
            (spelled == *name || spelled == lower || is_capitalised).then_some((*part, spelled))
        });
        let (piece, next) = match found {
            Some((Part::Refused, _)) => return Err(refused(rest)),
            Some((part, spelled)) => {
                (Piece::Part(part, spelled, after_fm.is_some()), &text[spelled.len()..])
            }
            None if first == '"' => match rest[1..].split_once('"') {
                Some((quoted, next)) if !quoted.contains('\\') => (Piece::Text(quoted), next),
                _ => return Err(refused(rest)),
            },
            None if first == '\\' || first.is_ascii_alphabetic() && first != 'Z' => {
                return Err(refused(rest));
            }
            None => (Piece::Text(&rest[..first.len_utf8()]), &rest[first.len_utf8()..]),
        };
        pieces.push(piece);
        rest = next;
    }
    Ok(pieces)
}

/// A pattern of numbers and signs, as chrono's, for `to_date` and `to_timestamp`.
pub(super) fn reading_format(pattern: &str) -> Option<String> {
    let format = |piece: Piece<'_>| match piece {
        Piece::Text(text) if !text.contains('%') => Some(text.to_string()),
        Piece::Part(Part::Number(format @ ("%Y" | "%m" | "%d" | "%H" | "%M" | "%S")), ..) => {
            Some(format.to_string())
        }
        _ => None,
    };
    pieces(pattern).ok()?.into_iter().map(format).collect()
}

/// `zone` is that of an instant, and `None` for a local time.
fn push_time(
    time: i64,
    zone: Option<Zone>,
    pieces: &[Piece],
    out: &mut String,
) -> Result<(), Refusal> {
    let local = civil(zone.map_or(Ok(time), |zone| zone.local(time))?)?;
    for piece in pieces {
        let (part, spelled, is_tight) = match *piece {
            Piece::Text(text) => {
                out.push_str(text);
                continue;
            }
            Piece::Part(part, spelled, is_tight) => (part, spelled, is_tight),
        };
        let text = match (part, zone) {
            (Part::Number(format) | Part::Word(format, _), _) => local.format(format).to_string(),
            (Part::Computed(value, width), _) => format!("{:0width$}", value(local)),
            (Part::ZoneName, None) => String::new(),
            (Part::ZoneName, Some(Zone::UTC)) => "UTC".into(),
            (Part::ZoneName, Some(Zone::Named(named))) => {
                named.offset_from_utc_datetime(&civil(time)?).to_string()
            }
            (Part::Offset, _) if !is_tight => {
                offset_text(zone.map_or(Ok(0), |zone| zone.offset_s(time))?)
            }
            _ => return Err(unsupported(format!("the pattern {spelled} of to_char here"))),
        };
        // Of a second's fraction, the zeros in front are no padding.
        let is_fraction = matches!(part, Part::Computed(_, 3..));
        out.push_str(&match part {
            Part::Word(..) | Part::ZoneName => {
                let width =
                    if let (Part::Word(_, width), false) = (part, is_tight) { width } else { 0 };
                let cased = match spelled {
                    _ if spelled == spelled.to_uppercase() => text.to_uppercase(),
                    _ if spelled == spelled.to_lowercase() => text.to_lowercase(),
                    _ => text,
                };
                format!("{cased:width$}")
            }
            _ if is_tight && !is_fraction => text.parse::<i32>().map_or(text, |it| it.to_string()),
            _ => text,
        });
    }
    Ok(())
}

/// A pattern of `9`, `0`, a point and commas, with `FM` before it or `%` after it.
struct Digits<'a> {
    is_tight: bool,
    whole: &'a str,
    /// `None` without a point.
    fraction: Option<&'a str>,
    suffix: &'a str,
}

impl<'a> Digits<'a> {
    fn read(pattern: &'a str) -> Option<Digits<'a>> {
        let tight = pattern.strip_prefix("FM").or_else(|| pattern.strip_prefix("fm"));
        let rest = tight.unwrap_or(pattern);
        let (digits, suffix) = rest.split_at(rest.trim_end_matches(['%', ' ']).len());
        let (whole, fraction) = match digits.split_once(['.', 'D']) {
            Some((whole, fraction)) => (whole, Some(fraction)),
            None => (digits, None),
        };
        let is_known = whole.starts_with(['9', '0'])
            && whole.chars().all(|place| "90,G".contains(place))
            && fraction.is_none_or(|it| {
                (1..=9).contains(&it.len()) && it.chars().all(|place| "90".contains(place))
            });
        is_known.then_some(Digits { is_tight: tight.is_some(), whole, fraction, suffix })
    }

    fn push(&self, number: f64, out: &mut String) -> Result<(), Refusal> {
        let decimals = self.fraction.map_or(0, str::len);
        let plain = format!("{:.decimals$}", number.abs());
        let (whole, mut fraction) = plain.split_once('.').unwrap_or((&plain, ""));
        if self.is_tight {
            let kept = self.fraction.and_then(|it| it.rfind('0')).map_or(0, |last| last + 1);
            fraction = &fraction[..fraction.trim_end_matches('0').len().max(kept)];
        }
        // A zero before the point is left out, unless it would be the only digit.
        let mut digits =
            whole.chars().rev().filter(|_| whole != "0" || fraction.is_empty()).peekable();
        let zeros_from = self.whole.find('0').unwrap_or(usize::MAX);
        let mut shown = Vec::new();
        for (at, place) in self.whole.char_indices().rev() {
            if digits.peek().is_some() || at >= zeros_from {
                shown.push(if ",G".contains(place) { ',' } else { digits.next().unwrap_or('0') });
            }
        }
        if digits.next().is_some() || !number.is_finite() || plain.len() > 16 {
            return Err(Refusal::new(
                "22003",
                format!("{number} does not fit the pattern of to_char"),
            ));
        }
        shown.extend(number.is_sign_negative().then_some('-'));
        let width = if self.is_tight { 0 } else { self.whole.len() + 1 };
        let (shown, point) =
            (String::from_iter(shown.iter().rev()), self.fraction.map_or("", |_| "."));
        out.push_str(&format!("{shown:>width$}{point}{fraction}{}", self.suffix));
        Ok(())
    }
}

/// `is_numeric` says that numbers are PostgreSQL's `numeric`, whose halves are rounded up.
pub(super) fn to_char(
    values: &dyn Array,
    pattern: &str,
    is_numeric: bool,
    zone: Zone,
) -> Result<ArrayRef, Refusal> {
    if !(1..=MOST_PATTERN_BYTES).contains(&pattern.len()) {
        return Err(unsupported("a pattern of to_char that is empty or so long"));
    }
    if values.data_type().is_numeric() {
        let digits = Digits::read(pattern);
        let digits =
            digits.ok_or_else(|| unsupported(format!("the pattern {pattern:?} for a number")))?;
        let decimals = digits.fraction.map_or(0, str::len) as i32;
        let rounded =
            |number| if is_numeric { at_decimals(number, decimals, f64::round) } else { number };
        return texts(&floats(values)?, |number, out| digits.push(rounded(number), out));
    }
    let pieces = pieces(pattern)?;
    match values.data_type() {
        arrow::datatypes::DataType::Timestamp(_, None) => {
            texts(&locals(values, zone)?, |time, out| push_time(time, None, &pieces, out))
        }
        _ => texts(&instants(values, zone)?, |time, out| push_time(time, Some(zone), &pieces, out)),
    }
}
