//! Time zones, as PostgreSQL reads their names.

use chrono::{DateTime, NaiveDateTime, Offset, TimeZone};
use chrono_tz::{TZ_VARIANTS, Tz};

use super::out_of_range;
use crate::refusal::Refusal;

pub(super) const SECOND_MICROS: i64 = 1_000_000;
pub(super) const DAY_MICROS: i64 = 86_400 * SECOND_MICROS;

/// The rules by which instants become local times. Both are in microseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Zone {
    Named(Tz),
    /// Seconds east of Greenwich.
    Fixed(i32),
}

impl Zone {
    pub const UTC: Zone = Zone::Fixed(0);

    /// As `SET TIME ZONE` reads it, with the name that is then shown.
    pub fn of_setting(text: &str) -> Result<(Zone, String), Refusal> {
        if let Some(hours) = text.parse::<f64>().ok().filter(|hours| hours.abs() < 24.0) {
            let east_s = (hours * 3600.0) as i32;
            let name = format!("<{}>{}", offset_text(east_s), offset_text(-east_s));
            return Ok((Zone::Fixed(east_s), name));
        }
        match TZ_VARIANTS.iter().find(|known| known.name().eq_ignore_ascii_case(text)) {
            Some(known) if is_utc(known.name()) => Ok((Zone::UTC, known.name().into())),
            Some(known) => Ok((Zone::Named(*known), known.name().into())),
            None => Ok((posix(text).ok_or_else(|| unknown(text))?, text.to_uppercase())),
        }
    }

    /// As `AT TIME ZONE` reads it. There `CET` is an abbreviation, with no summer time.
    pub fn of_argument(text: &str) -> Result<Zone, Refusal> {
        match text {
            _ if is_utc(text) || text.eq_ignore_ascii_case("z") => Ok(Zone::UTC),
            _ if text.contains('/') => Ok(Zone::of_setting(text)?.0),
            _ => posix(text).ok_or_else(|| unknown(text)),
        }
    }

    /// Seconds east of Greenwich at an instant.
    pub fn offset_s(self, instant: i64) -> Result<i32, Refusal> {
        Ok(match self {
            Zone::Fixed(east_s) => east_s,
            Zone::Named(zone) => {
                zone.offset_from_utc_datetime(&civil(instant)?).fix().local_minus_utc()
            }
        })
    }

    pub fn local(self, instant: i64) -> Result<i64, Refusal> {
        let offset = i64::from(self.offset_s(instant)?) * SECOND_MICROS;
        instant.checked_add(offset).ok_or_else(out_of_range)
    }

    /// A local time that comes twice is the later. One that is skipped has the offset from before.
    pub fn instant(self, local: i64) -> Result<i64, Refusal> {
        let east_s = match self {
            Zone::Fixed(east_s) => east_s,
            Zone::Named(zone) => match zone.offset_from_local_datetime(&civil(local)?).latest() {
                Some(offset) => offset.fix().local_minus_utc(),
                None => self.offset_s(local - DAY_MICROS)?,
            },
        };
        local.checked_sub(i64::from(east_s) * SECOND_MICROS).ok_or_else(out_of_range)
    }
}

/// The calendar's name for a number of microseconds since 1970.
pub(super) fn civil(micros: i64) -> Result<NaiveDateTime, Refusal> {
    DateTime::from_timestamp_micros(micros).map(|time| time.naive_utc()).ok_or_else(out_of_range)
}

pub(super) fn micros(time: NaiveDateTime) -> i64 {
    time.and_utc().timestamp_micros()
}

fn is_utc(name: &str) -> bool {
    ["UTC", "Etc/UTC", "GMT"].iter().any(|utc| utc.eq_ignore_ascii_case(name))
}

fn unknown(name: &str) -> Refusal {
    let advice = "use a name such as 'Europe/Berlin'";
    Refusal::new("22023", format!("time zone {name:?} not recognized: {advice}"))
}

/// `UTC+2` or `+02:00`, which by POSIX's rule is two hours *west* of Greenwich.
fn posix(text: &str) -> Option<Zone> {
    let offset = match text.split_once('>') {
        Some((_, offset)) => offset,
        None => text.trim_start_matches(|letter: char| letter.is_ascii_alphabetic()),
    };
    offset_seconds(offset).map(|west_s| Zone::Fixed(-west_s))
}

/// Reads `+2`, `-03:30` and the like.
pub(super) fn offset_seconds(text: &str) -> Option<i32> {
    let (sign, rest) = match text.strip_prefix('-') {
        Some(rest) => (-1, rest),
        None => (1, text.strip_prefix('+').unwrap_or(text)),
    };
    let (hours, minutes) = rest.split_once(':').unwrap_or((rest, "0"));
    let (hours, minutes) = (hours.parse::<u8>().ok()?, minutes.parse::<u8>().ok()?);
    (hours < 24 && minutes < 60).then(|| sign * (3600 * i32::from(hours) + 60 * i32::from(minutes)))
}

/// `+02`, with minutes and seconds only if it has them.
pub(super) fn offset_text(east_s: i32) -> String {
    let (sign, seconds) = (if east_s < 0 { '-' } else { '+' }, east_s.abs());
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (hours, 0, 0) => format!("{sign}{hours:02}"),
        (hours, minutes, 0) => format!("{sign}{hours:02}:{minutes:02}"),
        (hours, minutes, seconds) => format!("{sign}{hours:02}:{minutes:02}:{seconds:02}"),
    }
}
