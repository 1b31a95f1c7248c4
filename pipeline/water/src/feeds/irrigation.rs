//! Rows of irrigation logs.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;

use soilflow_engine::sources::{
    Decoder, Failure, Feed, InputFormat, Preview, RowBatch, Shape, preview_numbers,
};
use soilflow_formats::{Bookmark, Context, HeaderParts, Series, SeriesColumn, SeriesRow, Setting};
use soilflow_records::{Digest, Kind, Time, real};

use super::vocabulary::{Measure, VOLUME, WATER, name_in, scale, stated};
use super::{Applied, FIRST_YEAR, Irrigation, IrrigationKey, Said, field_subject, node_subject};

const HEADERS: &[(&str, &str)] = &[
    ("field_id", "fieldid field fieldname block paddock plot parcel schlag parcelle"),
    ("node_id", "nodeid node probe probeid sensorid deviceid"),
    (
        "applied",
        "applied irrigation amount waterapplied appliedwater irrigationamount applieddepth \
         irrigationdepth depth water irrig gross mm inches",
    ),
    ("volume", "volume watervolume volumeapplied"),
];

struct Plan {
    mm: Option<Measure>,
    m3: Option<Measure>,
    /// A header that may well be in inches: one that is not `applied`, and has no unit.
    unsure: Option<String>,
    /// The daily rows that it has read, by their key.
    seen: RefCell<HashMap<IrrigationKey, Applied>>,
}

impl Series for Plan {
    const KIND: Kind = Kind::Irrigation;
    const NAMES: &str = "field_id node_id applied volume";
    type Record = Said<Irrigation>;

    fn is_unit(text: &str) -> bool {
        scale(WATER, text).or(scale(VOLUME, text)).is_some()
    }

    fn name_of(header: &HeaderParts) -> Option<(&'static str, usize)> {
        let is_volume = stated(header).is_some_and(|unit| scale(VOLUME, unit).is_some());
        let (name, rank) = name_in(HEADERS, &header.key)?;
        Some((if is_volume && name == "applied" { "volume" } else { name }, rank))
    }

    fn plan(columns: &[SeriesColumn], _: Option<&str>, context: &Context) -> Result<Plan, String> {
        let named = |name: &str| columns.iter().find(|column| column.name == name);
        let lacks = |problem: &str, name: &str| {
            let setting = Setting::entry("columns", name, "ITS HEADER");
            let setting = setting.ask(format!("which column holds {name}"));
            context.need(Kind::Irrigation, problem, [setting])
        };
        if named("field_id").or(named("node_id")).is_none() && context.key.is_none() {
            return Err(lacks("no column names a field or a node", "field_id"));
        }
        if named("applied").or(named("volume")).is_none() {
            return Err(lacks("no column gives the water applied", "applied"));
        }
        let measure = |name, units, most| {
            let input = (Kind::Irrigation, context);
            named(name).map(|column| Measure::new(column, units, 0.0..=most, input)).transpose()
        };
        let header = named("applied").map(|column| &column.header);
        let unsure = header.filter(|header| header.key != "applied" && stated(header).is_none());
        Ok(Plan {
            mm: measure("applied", WATER, 500.0)?,
            m3: measure("volume", VOLUME, 1e7)?,
            unsure: unsure.map(|header| header.text.clone()),
            seen: RefCell::default(),
        })
    }

    fn read(&self, row: &mut SeriesRow) -> Result<Option<Said<Irrigation>>, String> {
        let read =
            |measure: &Option<Measure>| measure.as_ref().map_or(Ok(None), |own| own.read(row));
        let (mm, m3) = (read(&self.mm)?, read(&self.m3)?);
        if let (Some(header), Some((depth, ""))) = (&self.unsure, row.number("applied", false)?)
            && 0.0 < depth
            && depth < 3.0
        {
            return Err(format!(
                "{header}: {depth} may be mm or inches. Write (mm) or (in) after the header"
            ));
        }
        let subject = match (row.text("node_id")?, row.text("field_id")?.or(row.context().key)) {
            (Some(_), _) if mm.is_none() && m3.is_some() => {
                return Err("a node has no area for a volume: give `applied` in mm".into());
            }
            (Some(node), _) => node_subject(node),
            (None, Some(field)) => field_subject(field),
            (None, None) => return Err("the row names no field and no node".into()),
        };
        let (mm, m3) = match (mm, m3) {
            (Some(mm), _) => (mm, 0.0),
            (None, Some(m3)) => (0.0, m3),
            (None, None) => return Err("the water applied is missing; write 0 for none".into()),
        };
        let (time, is_daily) = row.time(&subject)?;
        let key = IrrigationKey { subject, time: row.check_past(time, FIRST_YEAR)? };
        let (revision, applied) =
            (row.revision()?, Applied { is_daily, mm: real(mm), m3: real(m3) });
        if is_daily
            && revision.is_none()
            && self
                .seen
                .borrow_mut()
                .insert(key.clone(), applied)
                .is_some_and(|earlier| earlier != applied)
        {
            let fault = "it replaces an earlier row for this place and date. If both waterings took place, give them their times, or write their sum";
            row.faults.push(fault.into());
        }
        Ok(Some((key, revision, applied)))
    }
}

impl Feed for Irrigation {
    type Section = Irrigation;

    fn format(&self) -> InputFormat {
        InputFormat::new(Kind::Irrigation, Shape::Table, "irrigation irrigations watering")
    }

    fn decode_rows(
        &self,
        batch: RowBatch,
        decoder: &mut Decoder<Irrigation>,
    ) -> Result<(Bookmark, bool), Failure> {
        super::decode_rows::<Irrigation, Plan>(batch, decoder)
    }

    fn preview(&self, key: &IrrigationKey, applied: &Applied, _: &Path) -> Vec<Preview> {
        let has_volume = applied.m3.0 > 0.0;
        vec![vec![
            ("subject", key.subject.to_string()),
            ("time", key.time.to_string()),
            ("applied", preview_numbers((!has_volume).then_some(applied.mm))),
            ("volume", preview_numbers(has_volume.then_some(applied.m3))),
        ]]
    }

    fn subject(&self, key: &IrrigationKey, _: &Applied) -> Option<Digest> {
        Some(Digest::of(&key.subject))
    }

    fn series<'k>(&self, key: &'k IrrigationKey) -> Option<(&'k str, Time)> {
        Some((&key.subject, key.time))
    }
}
