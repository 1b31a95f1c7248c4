//! From a row's date and time cells to an instant.

use std::borrow::Cow;

use soilflow_records::{Kind, Time};
use soilflow_settings::{DateOrder, Zone};

use crate::columns::{Columns, Source};
use crate::date;
pub(crate) use crate::dates::Dates;
use crate::header::{Header, squash};
use crate::input::{Input, quoted};
use crate::instant::{Moment, ask_zone, farm_offset, moment, stated_zone, unknown_zone};
use crate::number::is_missing;
use crate::role::{Role, role};
use crate::table::Cell;

const TIME: Role = role(
    "time",
    "time timeutc utctime timestamp timestamputc utctimestamp datetime datetimeutc utcdatetime \
     dateandtime timestamps measuredat measurementtime recordedat readingtime sampledat \
     sampletime timeofday ts epoch unixtime timems timestampms localtime timelocal \
     localdatetime datetimelocal timestamplocal",
);
const DATE: Role = role(
    "date",
    "sampledate samplingdate datesampled sampled sampledon collectiondate datecollected \
     collected date dateutc utcdate measurementdate",
);
/// In other languages. A lab sheet has several dates, and ranks those itself.
pub(crate) const FOREIGN: [Role; 2] = [
    role("time", "zeitstempel datumzeit datumuhrzeit uhrzeit zeit heure hora"),
    role("date", "datum fecha"),
];
const STAMP: Role = role("time", "timestamp datetime");
const PARTS: [Role; 5] = [
    role("year", "year"),
    role("month", "month"),
    role("day", "day"),
    role("hour", "hour hr hhmm"),
    role("minute", "minute"),
];
const ZONE: Role = role("time_zone", "timezone tz utcoffset");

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

/// The columns that together give a time.
#[derive(Default)]
pub(crate) struct TimeColumns {
    /// One column, or the year, month and day.
    date: Vec<Source>,
    /// A time of day, or a whole time, or the hour and minute.
    clock: Vec<Source>,
    clock_is_hour: bool,
    zone_column: Option<Source>,
    pub zone: Option<Zone>,
    pub order: Option<DateOrder>,
}

impl TimeColumns {
    /// The time of a row, in one column or several.
    pub fn find(columns: &Columns) -> Result<Option<TimeColumns>, String> {
        let mapping = columns.input.mapping;
        let is_mapped = |name| mapping.columns.contains_key(name);
        let mut time = columns.peek(TIME)?;
        let mut date: Vec<Source> = columns.peek(DATE)?.into_iter().collect();
        if matches!(
            columns.input.kind,
            Some(Kind::Probes | Kind::Vnir | Kind::Weather | Kind::Irrigation)
        ) {
            time = time.or(columns.peek(FOREIGN[0])?);
            if date.is_empty() {
                date.extend(columns.peek(FOREIGN[1])?);
            }
        }
        if time.is_none() {
            let mut zoned = columns.free().filter(|(_, header)| zone_suffix(header).is_some());
            time = zoned.next().map(|(index, _)| Source::Column(index));
        } else if matches!(time, Some(Source::Constant(_))) {
            // A constant stands in for a time that is lacking; it replaces none.
            time = time.filter(|_| date.is_empty());
        }
        let part = |index: usize| columns.peek(PARTS[index]);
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
            date.extend(columns.peek(STAMP)?.filter(|stamp| Some(stamp) != time.as_ref()));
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
        let date_names = if found.date.len() == 1 { &[DATE][..] } else { &PARTS[..3] };
        let clock_names = if clock_is_hour { &PARTS[3..] } else { &[TIME][..] };
        for (source, role) in
            found.date.iter().zip(date_names).chain(found.clock.iter().zip(clock_names))
        {
            source.index().into_iter().for_each(|index| columns.read_as(index, role.name, None));
        }
        found.with_headers(columns).map(Some)
    }

    /// The columns that it reads.
    pub fn indices(&self) -> Vec<usize> {
        let sources = self.date.iter().chain(&self.clock).chain(&self.zone_column);
        sources.filter_map(Source::index).collect()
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
            let (mut is_local, mut abbreviation) = (header.key.contains("local"), None);
            for note in &header.notes {
                let key = squash(note);
                let orders =
                    [("ddmm", DateOrder::Dmy), ("mmdd", DateOrder::Mdy), ("yymm", DateOrder::Ymd)];
                self.order = self.order.or(orders
                    .iter()
                    .find(|(start, _)| key.starts_with(start))
                    .map(|found| found.1));
                self.zone = self.zone.or_else(|| stated_zone(note.trim()));
                // Abbreviations such as CST and CEST.
                let names_zone = matches!(key.len(), 3..=4) && key.ends_with('t') && key != "text";
                is_local |= key.starts_with("local");
                abbreviation = abbreviation.or(names_zone.then_some(key));
            }
            if header.key.starts_with("utc")
                || header.key.starts_with("gmt")
                || header.key.ends_with("utc")
            {
                self.zone = self.zone.or(Some(Zone::Fixed(0)));
            }
            self.zone = self.zone.or_else(|| farm_offset(abbreviation.as_ref()?, columns.input));
            let lacks_zone =
                abbreviation.is_some() || (is_local && columns.input.context.time_zone.is_none());
            if lacks_zone && self.zone.is_none() && self.zone_column.is_none() {
                let problem = format!("{} holds local times", quoted(&header.text));
                return Err(columns.input.need(&problem, ask_zone()));
            }
        }
        if self.zone.is_none() && self.zone_column.is_none() {
            let zone = columns.input.context.time_zone.map_or("UTC", |zone| zone.name());
            columns.input.infer(format!("times that name no zone are in {zone}"));
        }
        Ok(self)
    }

    /// The cells, joined as one time would be written.
    #[inline]
    pub fn text<'a>(&'a self, row: &'a [Cell], input: Input) -> Option<Cow<'a, str>> {
        match (&self.date[..], &self.clock[..]) {
            ([only], []) | ([], [only]) => {
                let text = only.cell(row).text.as_str();
                (!is_missing(text, input)).then_some(Cow::Borrowed(text))
            }
            _ => self.joined_text(row, input),
        }
    }

    fn joined_text<'a>(&'a self, row: &'a [Cell], input: Input) -> Option<Cow<'a, str>> {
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

    /// Whether a row gives no time.
    pub fn is_blank(&self, row: &[Cell], input: Input) -> bool {
        self.text(row, input).is_none()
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
        self.moment(row, shown, input)?.map(|moment| moment.only(input)).transpose()
    }

    /// The same, with both instants of a time that comes twice.
    #[inline]
    pub fn moment(
        &self,
        row: &[Cell],
        shown: Option<DateOrder>,
        input: Input,
    ) -> Result<Option<Moment>, String> {
        let Some(text) = self.text(row, input) else { return Ok(None) };
        let zone = match self.zone_column.as_ref().map(|source| source.cell(row).text.as_str()) {
            None | Some("") => self.zone,
            Some("0") => Some(Zone::Fixed(0)),
            Some(name) => {
                Some(stated_zone(name).or(self.zone).ok_or_else(|| unknown_zone(name, input))?)
            }
        };
        moment(&text, self.order.or(shown), zone, input).map(Some)
    }
}
