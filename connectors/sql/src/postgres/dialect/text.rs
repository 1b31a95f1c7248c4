//! Values as PostgreSQL writes them, and times as it reads them.

use arrow::datatypes::IntervalMonthDayNano;
use chrono::{Datelike, NaiveDate, NaiveTime, Timelike};

use super::zone::{SECOND_MICROS, civil, micros, offset_seconds, offset_text};
use super::{Zone, out_of_range};
use crate::refusal::Refusal;

/// Adds the shortest digits that give a number back.
pub(super) fn push_float(number: f64, out: &mut String) {
    if number == 0.0 || (1e-4..1e15).contains(&number.abs()) {
        let mut digits = ryu::Buffer::new();
        let digits = digits.format_finite(number);
        return out.push_str(digits.strip_suffix(".0").unwrap_or(digits));
    }
    match format!("{number:e}").split_once('e') {
        Some((digits, exponent)) => {
            let exponent: i32 = exponent.parse().unwrap_or_default();
            out.push_str(&format!("{digits}e{exponent:+03}"));
        }
        None if number.is_nan() => out.push_str("NaN"),
        None => out.push_str(if number < 0.0 { "-Infinity" } else { "Infinity" }),
    }
}

/// Adds an instant as it is in a zone, or without one a local time.
pub(super) fn push_time(time: i64, zone: Option<Zone>, out: &mut String) -> Result<(), Refusal> {
    let local = civil(zone.map_or(Ok(time), |zone| zone.local(time))?)?;
    if !(1..=9999).contains(&local.year()) {
        return Err(out_of_range());
    }
    // Results have many times, and `format!` would take most of the time to send them.
    let mut text = *b"0000-00-00 00:00:00";
    for (places, mut number) in [
        (0..4, local.year().unsigned_abs()),
        (5..7, local.month()),
        (8..10, local.day()),
        (11..13, local.hour()),
        (14..16, local.minute()),
        (17..19, local.second()),
    ] {
        for digit in text[places].iter_mut().rev() {
            *digit += (number % 10) as u8;
            number /= 10;
        }
    }
    out.push_str(std::str::from_utf8(&text).unwrap_or_default());
    push_fraction(time.rem_euclid(SECOND_MICROS), out);
    match zone {
        Some(Zone::UTC) => out.push_str("+00"),
        Some(zone) => out.push_str(&offset_text(zone.offset_s(time)?)),
        None => {}
    }
    Ok(())
}

fn push_fraction(micros: i64, out: &mut String) {
    if micros != 0 {
        out.push_str(format!(".{micros:06}").trim_end_matches('0'));
    }
}

/// Adds `06:30:00`, for a time of day or a span that is not negative.
pub(super) fn push_clock(micros: i64, out: &mut String) {
    let seconds = micros / SECOND_MICROS;
    out.push_str(&format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60));
    push_fraction(micros % SECOND_MICROS, out);
}

/// Adds `1 mon 2 days 03:00:00`. A part that follows a negative one has its sign.
pub(super) fn push_interval(interval: IntervalMonthDayNano, out: &mut String) {
    let IntervalMonthDayNano { months, days, nanoseconds } = interval;
    let (mut parts, mut plus) = (Vec::new(), "");
    for (count, unit) in [(months / 12, "year"), (months % 12, "mon"), (days, "day")] {
        if count != 0 {
            let sign = if count > 0 { plus } else { "" };
            parts.push(format!("{sign}{count} {unit}{}", if count == 1 { "" } else { "s" }));
            plus = if count < 0 { "+" } else { "" };
        }
    }
    if nanoseconds != 0 || parts.is_empty() {
        let mut clock = String::from(if nanoseconds < 0 { "-" } else { plus });
        push_clock((nanoseconds / 1000).abs(), &mut clock);
        parts.push(clock);
    }
    out.push_str(&parts.join(" "));
}

/// The local time in an ISO 8601 text, and its zone if it names one.
pub(super) fn parse_time(text: &str) -> Result<(i64, Option<Zone>), Refusal> {
    let parse = |text: &str| {
        // With fewer digits, PostgreSQL would take the first number for the month.
        text.get(..4)?.parse::<u16>().ok()?;
        let (date, rest) = NaiveDate::parse_and_remainder(text, "%Y-%m-%d").ok()?;
        let rest = rest.trim_start_matches([' ', 'T']);
        let read = |format: &&str| NaiveTime::parse_and_remainder(rest, format).ok();
        let (time, rest) =
            ["%H:%M:%S%.f", "%H:%M"].iter().find_map(read).unwrap_or((NaiveTime::MIN, rest));
        let zone = match rest.trim_start() {
            "" => None,
            offset if offset.starts_with(['+', '-']) => {
                let parted = offset.split_at_checked(3).filter(|_| offset.len() == 5);
                let parted =
                    parted.filter(|_| !offset.contains(':')).map(|(h, m)| format!("{h}:{m}"));
                Some(Zone::Fixed(offset_seconds(parted.as_deref().unwrap_or(offset))?))
            }
            name if name.starts_with(char::is_alphabetic) => Some(Zone::of_argument(name).ok()?),
            _ => return None,
        };
        Some((micros(date.and_time(time)) + i64::from(time.nanosecond() % 1000 >= 500), zone))
    };
    parse(text.trim()).ok_or_else(|| {
        Refusal::new(
            "22007",
            format!("cannot read {text:?} as a time: write '2026-05-01 06:00+02'"),
        )
    })
}
