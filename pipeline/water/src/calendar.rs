//! The days of the farm's time zone. In this crate a [`Day`] is such a date, unless it is said to be UTC's.

use std::ops::Range;

use chrono::{Datelike, NaiveDate, TimeDelta, TimeZone};
use chrono_tz::Tz;
use soilflow_records::{Day, Time};

/// Before any day that holds data.
pub(crate) const EVER: Day = Day(-100_000);

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Calendar(pub Tz);

impl Default for Calendar {
    fn default() -> Calendar {
        Calendar(Tz::UTC)
    }
}

impl Calendar {
    pub fn of(zone: Option<Tz>) -> Calendar {
        zone.map(Calendar).unwrap_or_default()
    }

    pub fn day(self, time: Time) -> Day {
        Time::from(time.to_utc().with_timezone(&self.0).naive_local().and_utc()).day()
    }

    /// Its first instant. Where clocks skip midnight, that is one o'clock.
    pub fn start(self, day: Day) -> Time {
        let midnight = day.start().to_utc().naive_utc();
        let at =
            |hours| self.0.from_local_datetime(&(midnight + TimeDelta::hours(hours))).earliest();
        at(0).or_else(|| at(1)).map_or(day.start(), |start| start.to_utc().into())
    }
}

/// The times that can belong to a day, in any zone.
pub(crate) fn around(day: Day) -> Range<Time> {
    Day(day.0 - 2).start()..Day(day.0 + 2).start()
}

pub(crate) fn date(day: Day) -> NaiveDate {
    day.start().to_utc().date_naive()
}

pub(crate) fn day_of_year(day: Day) -> u32 {
    date(day).ordinal()
}
