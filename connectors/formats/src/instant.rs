//! From the text of a time to an instant, in its zone.

use std::time::Duration;

use chrono::{Datelike, MappedLocalTime, NaiveDateTime, Offset, TimeDelta, TimeZone};
use chrono_tz::{OffsetComponents, Tz};
use soilflow_records::Time;
use soilflow_settings::{DateOrder, Zone};

use crate::account::Account;
use crate::advice::Setting;
use crate::date::{self, Spelled};
use crate::input::{Input, quoted};

/// No node is older than this.
pub(crate) const FIRST_NODE_YEAR: i32 = 1990;

pub(crate) fn ask_zone() -> [Setting; 1] {
    [Setting::key("time_zone", "America/Chicago")
        .ask("its clock's zone, or a fixed offset: \"-06:00\"")]
}

/// The instants that a time may be.
pub(crate) enum Moment {
    One(Time),
    /// The clocks go back, so it comes twice.
    Repeated {
        earlier: Time,
        later: Time,
        local: NaiveDateTime,
        zone: Tz,
    },
}

impl Moment {
    /// Fails for a time that comes twice.
    pub fn only(self, input: Input) -> Result<Time, String> {
        match self {
            Moment::One(time) => Ok(time),
            Moment::Repeated { local, zone, .. } => {
                let problem =
                    format!("{local} is ambiguous in {zone}: it comes twice as the clocks go back");
                Err(ask_standard_time(&problem, local, zone, input))
            }
        }
    }
}

/// Many loggers keep standard time all year.
fn ask_standard_time(problem: &str, local: NaiveDateTime, zone: Tz, input: Input) -> String {
    let seconds = zone.offset_from_utc_datetime(&local).base_utc_offset().num_seconds();
    let setting = Setting::key("time_zone", String::from(Zone::Fixed((seconds / 60) as i32)));
    input.need(problem, [setting.ask("if the logger keeps standard time all year")])
}

/// The offset that an abbreviation such as `CST` stands for in the farm's zone.
pub(crate) fn farm_offset(abbreviation: &str, input: Input) -> Option<Zone> {
    let (zone, now) = (input.context.time_zone?, input.context.now.to_utc().naive_utc());
    let offsets =
        (0..4).filter_map(|quarter| now.checked_sub_signed(TimeDelta::days(91 * quarter)));
    let mut offsets = offsets.map(|time| zone.offset_from_utc_datetime(&time));
    let offset = offsets.find(|offset| offset.to_string().eq_ignore_ascii_case(abbreviation))?;
    Some(Zone::Fixed(offset.fix().local_minus_utc() / 60))
}

/// An offset or a place's zone. Abbreviations are not unique: CST is in Chicago and in China.
pub(crate) fn stated_zone(text: &str) -> Option<Zone> {
    if text.contains('/') { text.parse().ok() } else { Zone::fixed(text) }
}

pub(crate) fn unknown_zone(name: &str, input: Input) -> String {
    input.need(&format!("the time zone {} is unknown or ambiguous", quoted(name)), ask_zone())
}

/// Reads a time. `zone` is for one that states none, and the mapping's or farm's stands in for it.
pub(crate) fn instant(
    text: &str,
    order: Option<DateOrder>,
    zone: Option<Zone>,
    input: Input,
) -> Result<Time, String> {
    moment(text, order, zone, input)?.only(input)
}

/// The same, for a reader that can tell the two runs of a repeated hour apart.
pub(crate) fn moment(
    text: &str,
    order: Option<DateOrder>,
    zone: Option<Zone>,
    input: Input,
) -> Result<Moment, String> {
    let format = input.mapping.time_format.as_deref();
    let unreadable = || match format {
        Some(format) => {
            format!("the time {} does not fit time_format {}", quoted(text), quoted(format))
        }
        None => format!("{} is not a valid date or time: mend this line", quoted(text)),
    };
    let spelled =
        format.map_or_else(|| date::spelled(text), |format| date::formatted(text, format));
    let (date, since_midnight, stated) = match spelled.ok_or_else(unreadable)? {
        Spelled::Instant(time) => return Ok(Moment::One(time)),
        Spelled::Local { date, since_midnight, zone } => (date, since_midnight, zone),
    };
    let date = match (order, date.in_order(DateOrder::Dmy), date.in_order(DateOrder::Mdy)) {
        (Some(order), ..) => date.in_order(order),
        (None, Some(one), Some(other)) if one != other => return Err(ambiguous(text, input)),
        (None, one, other) => one.or(other),
    };
    let local = date.and_then(|date| date.and_hms_opt(0, 0, 0)?.checked_add_signed(since_midnight));
    let local = local.ok_or_else(unreadable)?;
    let (zone, abbreviation) = match stated_zone(&stated) {
        Some(zone) => (zone, ""),
        None => (zone.or(input.context.zone()).unwrap_or(Zone::Fixed(0)), stated.as_str()),
    };
    if let (Zone::Named(zone), true) = (zone, since_midnight.is_zero() && !text.contains(':')) {
        // A date alone is its first instant, also where the clocks change at midnight.
        let hours = (0..3).filter_map(|hours| local.checked_add_signed(TimeDelta::hours(hours)));
        if let Some(start) =
            hours.into_iter().find_map(|own| zone.from_local_datetime(&own).earliest())
        {
            return Ok(Moment::One(start.to_utc().into()));
        }
    }
    in_zone(local, zone, abbreviation, input)
}

/// `abbreviation`, such as `cdt`, must be the zone's own, and tells apart a repeated hour.
fn in_zone(
    local: NaiveDateTime,
    zone: Zone,
    abbreviation: &str,
    input: Input,
) -> Result<Moment, String> {
    let zone = match zone {
        Zone::Fixed(_) if !abbreviation.is_empty() => {
            return Err(unknown_zone(&abbreviation.to_uppercase(), input));
        }
        Zone::Fixed(minutes) => {
            let utc = local.checked_sub_signed(TimeDelta::minutes(minutes.into()));
            return Ok(Moment::One(utc.unwrap_or(local).and_utc().into()));
        }
        Zone::Named(zone) => zone,
    };
    let candidates = match zone.from_local_datetime(&local) {
        MappedLocalTime::Single(time) => [Some(time), None],
        MappedLocalTime::Ambiguous(first, second) => [Some(first), Some(second)],
        MappedLocalTime::None => {
            let problem = format!("{local} does not exist in {zone}: the clocks skip it");
            return Err(ask_standard_time(&problem, local, zone, input));
        }
    };
    let fitting = candidates.into_iter().flatten().filter(|time| {
        abbreviation.is_empty() || time.offset().to_string().eq_ignore_ascii_case(abbreviation)
    });
    let mut fitting = fitting.map(|time| Time::from(time.to_utc()));
    match (fitting.next(), fitting.next()) {
        (Some(time), None) => Ok(Moment::One(time)),
        (Some(earlier), Some(later)) => Ok(Moment::Repeated { earlier, later, local, zone }),
        (None, _) => Err(format!("{zone} is not on {} at {local}", abbreviation.to_uppercase())),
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
    input.add_account(&Account { earliest_future: Some(time), ..Account::default() });
    let problem = format!("the time {time} is absurd: it is in the future");
    if time < now + Duration::from_hours(15) {
        return Err(input.need(
            &format!("{problem}, by so little that the time zone may be wrong"),
            ask_zone(),
        ));
    }
    Err(problem)
}

pub(crate) fn ambiguous(text: &str, input: Input) -> String {
    let problem = format!(
        "the date {} is ambiguous, and the other dates do not settle whether the day or the month comes first",
        quoted(text)
    );
    input.need(&problem, [Setting::key("date_order", "dmy").ask("or \"mdy\" or \"ymd\"")])
}
