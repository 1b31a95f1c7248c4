//! From the text of a time to an instant, in its zone.

use std::time::Duration;

use chrono::{Datelike, MappedLocalTime, NaiveDateTime, TimeDelta, TimeZone};
use soilflow_records::Time;
use soilflow_settings::{DateOrder, Zone};

use crate::date::{self, Spelled};
use crate::input::{Input, quoted};

/// No node is older than this.
pub(crate) const FIRST_NODE_YEAR: i32 = 1990;

pub(crate) const ZONE_ADVICE: &str =
    "time_zone = \"America/Chicago\"  # or a fixed offset: \"-06:00\"";

/// An offset or a place's zone. Abbreviations are not unique: CST is in Chicago and in China.
pub(crate) fn stated_zone(text: &str) -> Option<Zone> {
    if text.contains('/') { text.parse().ok() } else { Zone::fixed(text) }
}

pub(crate) fn unknown_zone(name: &str, input: Input) -> String {
    input.advise(&format!("the time zone {} is unknown or ambiguous", quoted(name)), ZONE_ADVICE)
}

/// Reads a time. `zone` is for one that states none.
pub(crate) fn instant(
    text: &str,
    order: Option<DateOrder>,
    zone: Option<Zone>,
    input: Input,
) -> Result<Time, String> {
    let format = input.mapping.time_format.as_deref();
    let unreadable = || match format {
        Some(format) => {
            format!("the time {} does not fit time_format {}", quoted(text), quoted(format))
        }
        None => {
            let is_serial =
                text.replace(',', ".").parse().is_ok_and(|days: f64| (2e4..8e4).contains(&days));
            let pattern = if is_serial { "excel" } else { "%d.%m.%Y %H:%M" };
            let toml = format!("time_format = \"{pattern}\"  # if that is how times are written");
            input.advise(&format!("{} is not a valid date or time", quoted(text)), &toml)
        }
    };
    let spelled =
        format.map_or_else(|| date::spelled(text), |format| date::formatted(text, format));
    let (date, since_midnight, stated) = match spelled.ok_or_else(unreadable)? {
        Spelled::Instant(time) => return Ok(time),
        Spelled::Local { date, since_midnight, zone } => (date, since_midnight, zone),
    };
    let date = match (order, date.in_order(DateOrder::Dmy), date.in_order(DateOrder::Mdy)) {
        (Some(order), ..) => date.in_order(order),
        (None, Some(one), Some(other)) if one != other => return Err(ambiguous(text, input)),
        (None, one, other) => one.or(other),
    };
    let local = date.and_then(|date| date.and_hms_opt(0, 0, 0)?.checked_add_signed(since_midnight));
    let local = local.ok_or_else(unreadable)?;
    match stated_zone(&stated) {
        Some(zone) => in_zone(local, zone, "", input),
        None => in_zone(local, zone.unwrap_or(Zone::Fixed(0)), &stated, input),
    }
}

/// `abbreviation`, such as `cdt`, must be the zone's own, and tells apart a repeated hour.
fn in_zone(
    local: NaiveDateTime,
    zone: Zone,
    abbreviation: &str,
    input: Input,
) -> Result<Time, String> {
    let tz = match zone {
        Zone::Fixed(_) if !abbreviation.is_empty() => {
            return Err(unknown_zone(&abbreviation.to_uppercase(), input));
        }
        Zone::Fixed(minutes) => {
            let utc = local.checked_sub_signed(TimeDelta::minutes(minutes.into()));
            return Ok(utc.unwrap_or(local).and_utc().into());
        }
        Zone::Named(tz) => tz,
    };
    let fix = "If the logger's clock ignores daylight saving, set time_zone to a fixed offset such as \"-06:00\"";
    let candidates = match tz.from_local_datetime(&local) {
        MappedLocalTime::Single(time) => vec![time],
        MappedLocalTime::Ambiguous(first, second) => vec![first, second],
        MappedLocalTime::None => {
            return Err(format!("{local} does not exist in {tz}: the clocks skip it. {fix}"));
        }
    };
    let mut fitting = candidates.into_iter().filter(|time| {
        abbreviation.is_empty() || time.offset().to_string().eq_ignore_ascii_case(abbreviation)
    });
    match (fitting.next(), fitting.next()) {
        (Some(time), None) => Ok(time.to_utc().into()),
        (Some(_), Some(_)) => Err(format!(
            "{local} is ambiguous in {tz}: it comes twice as the clocks go back. {fix}"
        )),
        (None, _) => Err(format!("{tz} is not on {} at {local}", abbreviation.to_uppercase())),
    }
}

/// Refuses a time from before a year, or from the future.
pub(crate) fn plausible(time: Time, first_year: i32, input: Input) -> Result<Time, String> {
    let now = input.context.now;
    if time.to_utc().year() < first_year {
        return Err(format!(
            "the time {time} is absurd: it is before {first_year}. Is the clock set?"
        ));
    }
    if time <= now + Duration::from_hours(1) {
        return Ok(time);
    }
    let problem = format!("the time {time} is absurd: it is in the future");
    if time < now + Duration::from_hours(15) {
        return Err(input.advise(
            &format!("{problem}, by so little that the time zone may be wrong"),
            ZONE_ADVICE,
        ));
    }
    Err(problem)
}

pub(crate) fn ambiguous(text: &str, input: Input) -> String {
    let problem = format!(
        "the date {} is ambiguous, and the other dates do not settle whether the day or the month comes first",
        quoted(text)
    );
    input.advise(&problem, "date_order = \"dmy\"  # or \"mdy\" or \"ymd\"")
}
