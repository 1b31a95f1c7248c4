//! The spellings of a date and time, before a file's order of day and month or its zone applies.

use std::sync::LazyLock;

use chrono::format::{Parsed, StrftimeItems};
use chrono::{DateTime, Month, NaiveDate, TimeDelta, Timelike};
use regex::Regex;
use soilflow_records::{Day, Time};
use soilflow_settings::DateOrder;

/// What a cell says.
pub(crate) enum Spelled {
    /// An instant, whatever the zone.
    Instant(Time),
    /// A reading of some clock.
    Local { date: Date, since_midnight: TimeDelta, zone: String },
}

#[derive(Clone, Copy)]
pub(crate) enum Date {
    Known(NaiveDate),
    /// Three numbers in an order that the cell alone may not show.
    Numbers([u32; 3]),
}

impl Date {
    pub fn in_order(self, order: DateOrder) -> Option<NaiveDate> {
        match (self, order) {
            (Date::Known(date), _) => Some(date),
            (Date::Numbers([day, month, year]), DateOrder::Dmy)
            | (Date::Numbers([month, day, year]), DateOrder::Mdy)
            | (Date::Numbers([year, month, day]), DateOrder::Ymd) => calendar(year, month, day),
        }
    }
}

/// Two-digit years turn over as POSIX's do.
fn calendar(year: u32, month: u32, day: u32) -> Option<NaiveDate> {
    let century = match year {
        0..69 => 2000,
        69..100 => 1900,
        _ => 0,
    };
    NaiveDate::from_ymd_opt(i32::try_from(year).ok()? + century, month, day)
}

static SPELLING: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x-u)^
        (?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,\ ]+)?
        (?: ([0-9]{4})([0-9]{2})([0-9]{2})
          | ([0-9]{4}|[0-9]{1,2}|[a-z]{3,9}) (?:st|nd|rd|th)? [-/.\ ]+
            ([0-9]{1,2}|[a-z]{3,9}) (?:st|nd|rd|th)? [-/.,\ ]+
            ([0-9]{4}|[0-9]{1,2})
          | ([0-9]{1,2})([a-z]{3})([0-9]{4}) )
        (?: (?:[t_,:\ -]+|\ at\ )
            ([0-9]{1,2}) (?:[:.h]?([0-9]{2}) (?:[:.]?([0-9]{2}) (?:[.,]([0-9]+))? )? )?
            \ * (?:([ap])\.?m\.?)? \ * ([a-z+-][a-z0-9+:/_\ -]*)? (?:\([a-z\ ]*\)|\[[a-z/_]*\])? )?
        $";
    Regex::new(pattern).expect("the pattern is fixed")
});

/// Reads any usual spelling.
pub(crate) fn spelled(text: &str) -> Option<Spelled> {
    if let Some(spelled) = iso_seconds(text) {
        return Some(spelled);
    }
    if let Ok(time) = DateTime::parse_from_rfc3339(text) {
        return Some(Spelled::Instant(time.to_utc().into()));
    }
    let (whole, fraction) = text.split_once(['.', ',']).unwrap_or((text, ""));
    if [whole, fraction].iter().all(|part| part.bytes().all(|byte| byte.is_ascii_digit())) {
        return match whole.len() {
            8 | 12 | 14 if whole.starts_with("19") || whole.starts_with("20") => {
                let is_whole = fraction.bytes().all(|digit| digit == b'0');
                words(format!("{} {}", &whole[..8], &whole[8..]).trim()).filter(|_| is_whole)
            }
            _ => epoch(whole, fraction),
        };
    }
    words(&text.to_lowercase().replace(['\u{a0}', '\u{202f}'], " "))
}

/// The commonest spelling, `2026-05-01 06:30:00` with or without `T` and `Z`, read directly.
fn iso_seconds(text: &str) -> Option<Spelled> {
    let (bytes, zone) = text.as_bytes().split_first_chunk::<19>()?;
    let marks = [bytes[4], bytes[7], bytes[10], bytes[13], bytes[16]];
    if !matches!(marks, [b'-', b'-', b'T' | b' ', b':', b':']) || !matches!(zone, [] | [b'Z']) {
        return None;
    }
    let pair = |at: usize| {
        let [tens, ones] = [bytes[at], bytes[at + 1]].map(|byte| byte.wrapping_sub(b'0'));
        (tens < 10 && ones < 10).then(|| u32::from(tens * 10 + ones))
    };
    let year = pair(0).filter(|century| *century > 0)? * 100 + pair(2)?;
    let date = calendar(year, pair(5)?, pair(8)?)?;
    let time = date.and_hms_opt(pair(11)?, pair(14)?, pair(17)?)?;
    Some(match zone {
        [] => Spelled::Local {
            date: Date::Known(date),
            since_midnight: TimeDelta::seconds(time.num_seconds_from_midnight().into()),
            zone: String::new(),
        },
        _ => Spelled::Instant(time.and_utc().into()),
    })
}

/// Seconds, or thousandths, millionths or billionths of one, told apart by their size.
fn epoch(whole: &str, fraction: &str) -> Option<Spelled> {
    let places = match whole.len() {
        _ if whole == "0" => 0,
        9..=10 => 6,
        12..=13 => 3,
        15..=16 | 18..=19 => 0,
        _ => return None,
    };
    let whole = if whole.len() > 16 { &whole[..whole.len() - 3] } else { whole };
    let micros = format!("{whole}{fraction:0<places$.places$}").parse().ok()?;
    Some(Spelled::Instant(Time(micros)))
}

fn words(text: &str) -> Option<Spelled> {
    let found = SPELLING.captures(text)?;
    let part = |index| found.get(index).map(|part| part.as_str());
    let start = [1, 4, 7].into_iter().find(|index| part(*index).is_some())?;
    let date = date([part(start)?, part(start + 1)?, part(start + 2)?])?;

    let number = |index| part(index).map_or(Some(0), |digits| digits.parse::<i64>().ok());
    let (hour, minute, second) = (number(10)?, number(11)?, number(12)?);
    let hour = match part(14) {
        Some(_) if hour > 12 => return None,
        Some(half) => hour % 12 + if half == "p" { 12 } else { 0 },
        // A bare number after a date is more likely a cut-off time than a whole hour.
        None if part(10).is_some() && part(11).is_none() => return None,
        None => hour,
    };
    let micros: i64 = format!("{:0<6.6}", part(13).unwrap_or("")).parse().ok()?;
    let since_midnight =
        TimeDelta::seconds(hour * 3600 + minute * 60 + second) + TimeDelta::microseconds(micros);
    // Loggers write the end of a day as 24:00.
    let valid = minute < 60 && second <= 60 && since_midnight <= TimeDelta::days(1);
    valid.then(|| Spelled::Local {
        date,
        since_midnight,
        zone: part(15).unwrap_or("").trim().into(),
    })
}

fn date(parts: [&str; 3]) -> Option<Date> {
    let month = |name: &str| {
        let name = if name == "sept" { "sep" } else { name };
        name.parse::<Month>().ok().map(|month| month.number_from_month())
    };
    let year_first = parts[0].len() == 4;
    let known = match parts.map(|part| part.parse::<u32>().ok()) {
        [Some(year), Some(month), Some(day)] if year_first => calendar(year, month, day),
        [Some(year), None, Some(day)] if year_first => calendar(year, month(parts[1])?, day),
        _ if parts[2].len() < 2 => None,
        [Some(first), Some(second), Some(third)] => {
            return Some(Date::Numbers([first, second, third]));
        }
        [Some(day), None, Some(year)] => calendar(year, month(parts[1])?, day),
        [None, Some(day), Some(year)] => calendar(year, month(parts[0])?, day),
        _ => None,
    };
    known.map(Date::Known)
}

/// Reads a mapping's `time_format`. What the pattern leaves out of the time of day is zero.
pub(crate) fn formatted(text: &str, format: &str) -> Option<Spelled> {
    let local = |date, since_midnight| Spelled::Local {
        date: Date::Known(date),
        since_midnight,
        zone: String::new(),
    };
    if format == "excel" {
        let days =
            text.replace(',', ".").parse::<f64>().ok().filter(|days| (61.0..3e6).contains(days))?;
        let date = NaiveDate::from_ymd_opt(1899, 12, 30)? + TimeDelta::days(days as i64);
        return Some(local(date, TimeDelta::seconds((days.fract() * 86_400.0).round() as i64)));
    }
    let mut parsed = Parsed::new();
    chrono::format::parse(&mut parsed, text, StrftimeItems::new(format)).ok()?;
    if let Some(seconds) = parsed.timestamp() {
        return Some(Spelled::Instant(DateTime::from_timestamp(seconds, 0)?.into()));
    }
    if parsed.hour_mod_12().is_none() {
        parsed.set_hour(0).ok()?;
    }
    if parsed.minute().is_none() {
        parsed.set_minute(0).ok()?;
    }
    if parsed.offset().is_some() {
        return Some(Spelled::Instant(parsed.to_datetime().ok()?.to_utc().into()));
    }
    let time = parsed.to_naive_time().ok()?;
    let since_midnight =
        TimeDelta::new(time.num_seconds_from_midnight().into(), time.nanosecond())?;
    Some(local(parsed.to_naive_date().ok()?, since_midnight))
}

/// A date that stands alone, in any spelling that leaves no doubt of its day and month.
pub fn calendar_date(text: &str) -> Result<Day, String> {
    let days = match spelled(text) {
        Some(Spelled::Instant(time)) => [Some(time.day()); 2],
        Some(Spelled::Local { date, .. }) => [DateOrder::Dmy, DateOrder::Mdy].map(|order| {
            Some(Time::from(date.in_order(order)?.and_hms_opt(0, 0, 0)?.and_utc()).day())
        }),
        None => [None; 2],
    };
    match days {
        [Some(one), Some(other)] if one != other => {
            Err(format!("{text:?} does not show which is the day and which the month"))
        }
        [one, other] => one.or(other).ok_or_else(|| format!("{text:?} is not a date")),
    }
}
