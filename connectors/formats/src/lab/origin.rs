//! Which sample a row is about: its id, time, place and depth.

use soilflow_records::{DepthRange, Place, Time};
use soilflow_settings::DateOrder;

use super::depths::DepthColumns;
use super::layout::{Customs, Layout};
use super::structure::Sources;
use super::vocabulary::WORDS;
use crate::account::Holds;
use crate::advice::Setting;
use crate::columns::{Columns, Source};
use crate::date::{Spelled, spelled};
use crate::header::squash;
use crate::input::{Context, Input, quoted};
use crate::instant::{instant, plausible};
use crate::number::Numbers;
use crate::place::PlaceColumns;
use crate::rates::plain_text;
use crate::table::{Cell, Whole};
use crate::times::{Dates, TimeColumns};

const FIRST_SAMPLE_YEAR: i32 = 1950;

/// What all the results in a row share.
pub(super) struct Origin {
    pub sample_id: String,
    pub time: Option<Time>,
    pub place: Place,
    pub depth: Option<DepthRange>,
    pub revision: Option<i64>,
}

pub(super) struct OriginColumns {
    sample_id: Sources,
    /// A row takes the first that it fills.
    times: Vec<TimeColumns>,
    year: Sources,
    month: Sources,
    pub order: Option<DateOrder>,
    point: Option<PlaceColumns>,
    field: Sources,
    zone: Sources,
    zoning_id: Sources,
    pub depths: DepthColumns,
    revision: Sources,
}

/// The question for samples that have no place.
pub(super) fn which_field() -> Setting {
    Setting::entry("constants", "field_id", "ITS FIELD")
        .ask("if all are from one field; else name field_id, or lon and lat, in columns")
}

impl OriginColumns {
    pub fn find(columns: &Columns, table: &Whole, layout: Layout) -> Result<Self, String> {
        let sample_id = Sources::read(columns, "sample_id")?;
        let (point, field) = (position(columns, layout)?, Sources::read(columns, "field_id")?);
        let mut lacking = Vec::new();
        if sample_id.0.is_empty() {
            let setting = Setting::entry("columns", "sample_id", "ITS HEADER");
            lacking.push(("sample_id", setting.ask("the column that names each sample")));
        }
        if point.is_none() && field.0.is_empty() {
            lacking.push(("lon and lat, or field_id", which_field()));
        }
        if !lacking.is_empty() {
            let (what, settings): (Vec<_>, Vec<_>) = lacking.into_iter().unzip();
            return Err(columns.needs(&what.join(", nor "), settings));
        }
        let times = time_columns(columns, table)?;
        let (year, month) = (Sources::find(columns, "year")?, Sources::find(columns, "month")?);
        if times.is_empty() && !year.0.is_empty() {
            year.account(columns, "year");
            month.account(columns, "month");
            columns.input.infer("the samples have no day, and get their month's or year's first");
        }
        // Beside coordinates and no field, a zone is more likely that of a projection.
        let of_field = |name| match field.0.is_empty() {
            true => Ok(Sources(Vec::new())),
            false => Sources::read(columns, name),
        };
        Ok(OriginColumns {
            zone: of_field("zone")?,
            zoning_id: of_field("zoning_id")?,
            order: date_order(&times, table, layout)?,
            year: if times.is_empty() { year } else { Sources(Vec::new()) },
            depths: DepthColumns::find(columns)?,
            revision: Sources::read(columns, "revision")?,
            sample_id,
            month,
            times,
            point,
            field,
        })
    }

    pub fn has_time(&self) -> bool {
        !self.times.is_empty() || !self.year.0.is_empty()
    }

    /// Whether the sheet is one that soilflow wrote for the lab, whose rows start out with no result.
    pub fn is_from_plan(&self) -> bool {
        !self.zoning_id.0.is_empty()
    }

    pub fn read(&self, row: &[Cell], numbers: &Numbers) -> Result<Origin, String> {
        let input = numbers.input;
        let sample_id = self.sample_id.text(row, input)?.ok_or("sample_id is missing")?;
        if WORDS.meaning("rows", &squash(sample_id)).is_some() {
            return Err(format!("{} is a target or a check, and no sample", quoted(sample_id)));
        }
        let point = self.point.as_ref().map_or(Ok(None), |point| point.read(row, numbers))?;
        let place = match point {
            Some(point) => Place::Point(point),
            None => {
                let problem = "the sample has neither a position nor a field_id";
                let field = self.field.text(row, input)?;
                let field = field.ok_or_else(|| input.need(problem, [which_field()]))?;
                let field = plain_text(field);
                let zoning_id = self.zoning_id.text(row, input)?.map(String::from);
                match self.zone.text(row, input)? {
                    Some(zone) => Place::Zone { field, zone: plain_text(zone), zoning_id },
                    None => Place::Field(field),
                }
            }
        };
        let time = self.time(row, input)?;
        let revision = self.revision.0.first().map(|source| numbers.revision(source.cell(row)));
        Ok(Origin {
            sample_id: plain_text(sample_id),
            time: time.map(|time| plausible(time, FIRST_SAMPLE_YEAR, input)).transpose()?,
            place,
            depth: self.depths.read(row, numbers)?,
            revision: revision.transpose()?.flatten(),
        })
    }

    /// A date with no time of day is that of the calendar, so the farm's zone does not move it.
    fn time(&self, row: &[Cell], input: Input) -> Result<Option<Time>, String> {
        let context = Context { time_zone: None, ..*input.context };
        let without_zone = Input::new(&context, input.kind);
        for own in &self.times {
            let Some(text) = own.text(row, input) else { continue };
            let has_clock = match spelled(&text) {
                Some(Spelled::Local { since_midnight, .. }) => !since_midnight.is_zero(),
                _ => text.contains(':'),
            };
            return own.read(row, self.order, if has_clock { input } else { without_zone });
        }
        let Some(year) = self.year.text(row, input)? else { return Ok(None) };
        if !matches!(year.parse::<u16>(), Ok(1000..)) {
            return Err(format!("the year {} does not have four digits", quoted(year)));
        }
        let month = self.month.text(row, input)?.unwrap_or("1");
        let date = match month.parse::<u8>() {
            Ok(month) => format!("{year}-{month:02}-01"),
            Err(_) => format!("1 {month} {year}"),
        };
        instant(&date, None, None, without_zone).map(Some)
    }
}

/// In an XRF's export, `Y` is yttrium unless there is an `X`.
fn position(columns: &Columns, layout: Layout) -> Result<Option<PlaceColumns>, String> {
    let mut headers = columns.headers.to_vec();
    if layout.is(Customs::Xrf) && !headers.iter().any(|header| header.key == "x") {
        headers.iter_mut().filter(|own| own.key == "y").for_each(|own| own.key.clear());
    }
    PlaceColumns::find(&Columns { headers: &headers, ..*columns })
}

/// The day of sampling, and then the lab's own dates, which lie within days of it.
fn time_columns(columns: &Columns, table: &Whole) -> Result<Vec<TimeColumns>, String> {
    let input = columns.input;
    let usual = TimeColumns::find(columns)?;
    let is_mapped = ["time", "date"].iter().any(|name| input.mapping.columns.contains_key(*name));
    let dated = |name: &str| -> Result<Vec<Source>, String> {
        let mut sources = Sources::find(columns, name)?.0;
        // A `Datum` may be WGS 84, and `Received` may say yes.
        sources.retain(|source| {
            let mut cells = table.sound_rows().map(|(_, row)| source.cell(row));
            cells.any(|cell| {
                let is_number = Holds::of(cell, input) >= Holds::Numbers;
                spelled(&cell.text).is_some() || (is_number && input.mapping.time_format.is_some())
            })
        });
        Ok(sources)
    };
    let (sampled, of_the_lab) = (dated("sampled")?, dated("lab_date")?);
    if let (None, [], [Source::Column(index), ..]) = (&usual, &sampled[..], &of_the_lab[..]) {
        let header = quoted(&columns.headers[*index].text);
        input.infer(format!("{header} stands in for the day of sampling"));
    }
    let single = |source: &Source| TimeColumns::single(source.clone(), columns);
    let mut all = Sources(sampled.iter().chain(&of_the_lab).cloned().collect());
    if usual.is_some() && (is_mapped || sampled.is_empty()) {
        // The account calls all but the first source spare.
        all.0.insert(0, Source::constant(String::new()));
    }
    all.account(columns, "time");
    match is_mapped {
        true => Ok(Vec::from_iter(usual)),
        false => {
            let first = sampled.iter().map(single).chain(usual.map(Ok));
            first.chain(of_the_lab.iter().map(single)).collect()
        }
    }
}

/// The order that any of a sheet's dates show, else its layout's. Only dates that are read need one.
fn date_order(
    times: &[TimeColumns],
    table: &Whole,
    layout: Layout,
) -> Result<Option<DateOrder>, String> {
    let input = table.numbers.input;
    let (mut all, mut read) = (Dates::default(), Dates::default());
    for (place, time) in times.iter().enumerate() {
        for (number, row) in table.sound_rows() {
            all.observe(time, number, row, input);
            if times[..place].iter().all(|earlier| earlier.is_blank(row, input)) {
                read.observe(time, number, row, input);
            }
        }
    }
    let customary = match layout.customs {
        Some(Customs::American) => Some(DateOrder::Mdy),
        Some(Customs::German) => Some(DateOrder::Dmy),
        Some(Customs::Xrf) | None => None,
    };
    match read.order().or(all.order()).or(customary) {
        None => read.settle(table.place, input),
        order => Ok(order),
    }
}
