//! From a row's date and time cells to an instant.

use std::borrow::Cow;
use std::time::Duration;

use chrono::{MappedLocalTime, NaiveDateTime, TimeDelta, TimeZone};
use serde::{Deserialize, Serialize};
use soilflow_records::Time;
use soilflow_settings::{DateOrder, Zone};

use crate::columns::{Columns, Role, Source, role};
use crate::date::{self, Date, Spelled};
use crate::header::{Header, squash};
use crate::input::{Input, quoted};
use crate::number::{CLEAR_MAJORITY, is_missing};
use crate::table::{Cell, Place};

const TIME: Role = role(
    "time",
    "time timeutc utctime timestamp timestamputc utctimestamp datetime datetimeutc utcdatetime \
     dateandtime timestamps measuredat measurementtime recordedat readingtime sampledat \
     sampletime timeofday ts epoch unixtime timems timestampms localtime timelocal",
);
const DATE: Role = role(
    "date",
    "sampledate samplingdate datesampled sampled sampledon collectiondate datecollected \
     collected date dateutc utcdate measurementdate",
);
const STAMP: Role = role("time", "timestamp datetime");
const PARTS: [Role; 5] = [
    role("year", "year"),
    role("month", "month"),
    role("day", "day"),
    role("hour", "hour hr hhmm"),
    role("minute", "minute"),
];
const ZONE: Role = role("time_zone", "timezone tz utcoffset");

/// No node is older than this.
pub(crate) const FIRST_NODE_YEAR: i32 = 1990;

/// Whether a header names a time or a part of one.
pub(crate) fn is_time(header: &Header) -> bool {
    [TIME, DATE, ZONE].iter().chain(&PARTS).any(|role| role.is_named_by(header))
        || zone_suffix(header).is_some()
}

/// The zone in a header such as HOBO's `Date Time, GMT-05:00`.
fn zone_suffix(header: &Header) -> Option<Zone> {
    if !header.key.starts_with("date") && !header.key.starts_with("time") {
        return None;
    }
    let text = header.text.to_ascii_lowercase();
    Zone::fixed(&text[text.find("gmt").or(text.find("utc"))?..])
}

/// What a file's dates have shown of their order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Dates {
    day_first: u64,
    month_first: u64,
    /// The first date that depends on the order, and its row.
    ambiguous: Option<(u64, String)>,
    last: [u32; 3],
    /// A two-digit last number stepped while the others stood still, as in 26/05/01, 26/05/02.
    year_may_lead: bool,
}

impl Dates {
    pub fn observe(&mut self, columns: &TimeColumns, number: u64, row: &[Cell], input: Input) {
        if columns.order.is_some() || input.mapping.time_format.is_some() {
            return;
        }
        let Some(text) = columns.text(row, input) else { return };
        let starts_with_year = text.bytes().take(4).all(|byte| byte.is_ascii_digit());
        let spelled = if starts_with_year { None } else { date::spelled(&text) };
        let Some(Spelled::Local { date: date @ Date::Numbers(numbers), .. }) = spelled else {
            return;
        };
        let steps =
            numbers[2] < 32 && numbers[..2] == self.last[..2] && numbers[2] == self.last[2] + 1;
        self.year_may_lead |= steps;
        self.last = numbers;
        match (date.in_order(DateOrder::Dmy), date.in_order(DateOrder::Mdy)) {
            (Some(_), None) if !steps => self.day_first += 1,
            (None, Some(_)) if !steps => self.month_first += 1,
            (one, other) if steps || one != other => {
                self.ambiguous.get_or_insert_with(|| (number, text.into_owned()));
            }
            _ => {}
        }
    }

    /// The file's order: `None` where no date depends on it.
    pub fn settle(&self, place: Place, input: Input) -> Result<Option<DateOrder>, String> {
        let order = match (self.day_first, self.month_first) {
            _ if self.year_may_lead => None,
            (day, month) if day > month * CLEAR_MAJORITY => Some(DateOrder::Dmy),
            (day, month) if month > day * CLEAR_MAJORITY => Some(DateOrder::Mdy),
            _ => None,
        };
        match (order, &self.ambiguous) {
            (None, Some((number, text))) => Err(place.blame(*number, &ambiguous(text, input))),
            _ => Ok(order),
        }
    }
}

fn ambiguous(text: &str, input: Input) -> String {
    let problem = format!(
        "the date {} is ambiguous, and the other dates do not settle whether the day or the month comes first",
        quoted(text)
    );
    input.advise(&problem, "date_order = \"dmy\"  # or \"mdy\" or \"ymd\"")
}

/// The columns that together give a time.
#[derive(Default)]
pub(crate) struct TimeColumns {
    /// One column, or the year, month and day.
    date: Vec<Source>,
    /// A time of day, or a whole time, or the hour and minute.
    clock: Vec<Source>,
    clock_is_hour: bool,
    zone_column: Option<Source>,
    zone: Option<Zone>,
    order: Option<DateOrder>,
}

impl TimeColumns {
    /// The time of a row, in one column or several.
    pub fn find(columns: &Columns) -> Result<Option<TimeColumns>, String> {
        let mapping = columns.input.mapping;
        let is_mapped = |name| mapping.columns.contains_key(name);
        let mut time = columns.find(TIME)?;
        let mut date: Vec<Source> = columns.find(DATE)?.into_iter().collect();
        if time.is_none() {
            time = columns
                .headers
                .iter()
                .position(|header| zone_suffix(header).is_some())
                .map(Source::Column);
        } else if matches!(time, Some(Source::Constant(_))) && !is_mapped("date") {
            // A constant stands in for a time that is lacking; it replaces none.
            time = time.filter(|_| date.is_empty());
        }
        let part = |index: usize| columns.find(PARTS[index]);
        if date.is_empty() {
            date = match part(2)? {
                Some(day) => [part(0)?, part(1)?, Some(day)]
                    .into_iter()
                    .collect::<Option<_>>()
                    .unwrap_or_default(),
                None => Vec::new(),
            };
        }
        if date.is_empty() && !is_mapped("time") {
            date.extend(columns.find(STAMP)?.filter(|stamp| Some(stamp) != time.as_ref()));
        }
        date.retain(|source| Some(source) != time.as_ref());
        let clock_is_hour = time.is_none();
        let clock = match time {
            Some(time) => vec![time],
            None if date.is_empty() => return Ok(None),
            None => [part(3)?, part(4)?].into_iter().map_while(|part| part).collect(),
        };
        let found = TimeColumns {
            date,
            clock,
            clock_is_hour,
            zone_column: columns.find(ZONE)?,
            ..Self::default()
        };
        found.with_headers(columns).map(Some)
    }

    /// A time in one column.
    pub fn single(source: Source, columns: &Columns) -> Result<TimeColumns, String> {
        TimeColumns { date: vec![source], ..Self::default() }.with_headers(columns)
    }

    /// Adds the zone and order that the mapping gives, or else the headers.
    fn with_headers(mut self, columns: &Columns) -> Result<TimeColumns, String> {
        let mapping = columns.input.mapping;
        (self.zone, self.order) = (mapping.time_zone, mapping.date_order);
        for source in self.date.iter().chain(&self.clock) {
            let Source::Column(index) = source else { continue };
            let header = &columns.headers[*index];
            self.zone = self.zone.or(zone_suffix(header));
            let mut is_local = header.key.contains("local");
            for note in &header.notes {
                let key = squash(note);
                let orders =
                    [("ddmm", DateOrder::Dmy), ("mmdd", DateOrder::Mdy), ("yymm", DateOrder::Ymd)];
                self.order = self.order.or(orders
                    .iter()
                    .find(|(start, _)| key.starts_with(start))
                    .map(|found| found.1));
                self.zone = self.zone.or_else(|| stated_zone(note.trim()));
                is_local |= key.starts_with("local")
                    || (matches!(key.len(), 2..=4)
                        && key.ends_with('t')
                        && key != "text"
                        && key != "int");
            }
            if is_local && self.zone.is_none() && self.zone_column.is_none() {
                let problem = format!("{} holds local times", quoted(&header.text));
                return Err(columns.input.advise(&problem, ZONE_ADVICE));
            }
        }
        Ok(self)
    }

    /// The cells, joined as one time would be written.
    fn text<'a>(&'a self, row: &'a [Cell], input: Input) -> Option<Cow<'a, str>> {
        let joined = |sources: &'a [Source], with: &str| -> Option<Cow<'a, str>> {
            let text = |source: &'a Source| {
                Some(source.cell(row).text.as_str()).filter(|text| !is_missing(text, input))
            };
            match sources {
                [] => None,
                [only] => text(only).map(Cow::Borrowed),
                _ => {
                    let parts =
                        sources.iter().map(|source| text(source).map(|part| format!("{part:0>2}")));
                    Some(parts.collect::<Option<Vec<_>>>()?.join(with).into())
                }
            }
        };
        let (date, clock) = match (joined(&self.date, "-"), joined(&self.clock, ":")) {
            (Some(date), Some(clock)) => (date, clock),
            (date, clock) => return date.or(clock),
        };
        let has_date = |text: &str| text.len() >= 8 && date::spelled(text).is_some();
        if has_date(&clock) {
            return Some(clock);
        }
        // Spreadsheets give a date column a midnight of its own.
        let day = [" 00:00:00", "T00:00:00", " 00:00", " 0:00"]
            .iter()
            .find_map(|midnight| date.strip_suffix(midnight));
        if day.is_none() && date.contains(':') {
            return Some(date);
        }
        let is_hour = clock.len() <= 2
            && (self.clock_is_hour || clock == "0")
            && input.mapping.time_format.is_none();
        Some(format!("{} {clock}{}", day.unwrap_or(&date), if is_hour { ":00" } else { "" }).into())
    }

    /// Whether a row has a date but leaves its time of day blank.
    pub fn lacks_clock(&self, row: &[Cell], input: Input) -> bool {
        self.clock.iter().any(|source| is_missing(&source.cell(row).text, input))
            && self.text(row, input).is_none_or(|text| !text.contains(':'))
    }

    /// A row's time, given the order that the file's dates have shown.
    pub fn read(
        &self,
        row: &[Cell],
        shown: Option<DateOrder>,
        input: Input,
    ) -> Result<Option<Time>, String> {
        let Some(text) = self.text(row, input) else { return Ok(None) };
        let zone = match self.zone_column.as_ref().map(|source| source.cell(row).text.as_str()) {
            None | Some("") => self.zone,
            Some("0") => Some(Zone::Fixed(0)),
            Some(name) => {
                Some(stated_zone(name).or(self.zone).ok_or_else(|| unknown_zone(name, input))?)
            }
        };
        instant(&text, self.order.or(shown), zone, input).map(Some)
    }
}

const ZONE_ADVICE: &str = "time_zone = \"America/Chicago\"  # or a fixed offset: \"-06:00\"";

/// An offset or a place's zone. Abbreviations are not unique: CST is in Chicago and in China.
fn stated_zone(text: &str) -> Option<Zone> {
    if text.contains('/') { text.parse().ok() } else { Zone::fixed(text) }
}

fn unknown_zone(name: &str, input: Input) -> String {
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
    if chrono::Datelike::year(&time.to_utc()) < first_year {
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
