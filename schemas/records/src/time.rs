//! Measurement time.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::Duration;

use chrono::{DateTime, SecondsFormat, Utc};

const MICROS_PER_DAY: i64 = 86_400_000_000;

crate::record! {
    /// An instant, in microseconds since 1970-01-01 UTC.
    #[derive(Copy)]
    pub struct Time(pub i64);

    /// A UTC calendar day, counted from 1970-01-01.
    #[derive(Copy)]
    pub struct Day(pub i32);
}

impl Time {
    /// By the machine's clock. Operators never read it.
    pub fn now() -> Time {
        Utc::now().into()
    }

    /// The UTC day that holds this instant.
    pub fn day(self) -> Day {
        Day(self.0.div_euclid(MICROS_PER_DAY) as i32)
    }

    /// How far apart two instants are, whichever comes first.
    pub fn distance(self, other: Time) -> Duration {
        Duration::from_micros(self.0.abs_diff(other.0))
    }

    /// The same instant as a calendar time.
    pub fn to_utc(self) -> DateTime<Utc> {
        DateTime::from_timestamp_micros(self.0).unwrap_or(DateTime::<Utc>::MAX_UTC)
    }
}

impl Day {
    /// Later than any day that holds data.
    pub const END: Day = Day(i32::MAX);

    /// Midnight at the start of this day.
    pub fn start(self) -> Time {
        Time(i64::from(self.0).saturating_mul(MICROS_PER_DAY))
    }

    /// Midnight at the end of this day.
    pub fn end(self) -> Time {
        Day(self.0.saturating_add(1)).start()
    }
}

impl From<DateTime<Utc>> for Time {
    fn from(time: DateTime<Utc>) -> Self {
        Time(time.timestamp_micros())
    }
}

fn micros(span: Duration) -> i64 {
    i64::try_from(span.as_micros()).unwrap_or(i64::MAX)
}

impl Add<Duration> for Time {
    type Output = Time;

    fn add(self, span: Duration) -> Time {
        Time(self.0.saturating_add(micros(span)))
    }
}

impl Sub<Duration> for Time {
    type Output = Time;

    fn sub(self, span: Duration) -> Time {
        Time(self.0.saturating_sub(micros(span)))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_utc().to_rfc3339_opts(SecondsFormat::AutoSi, true))
    }
}

impl FromStr for Time {
    type Err = String;

    /// Reads RFC 3339.
    fn from_str(text: &str) -> Result<Self, String> {
        DateTime::parse_from_rfc3339(text)
            .map(|time| time.to_utc().into())
            .map_err(|_| format!("{text:?} is not a time such as 2026-05-01T06:00:00Z"))
    }
}
