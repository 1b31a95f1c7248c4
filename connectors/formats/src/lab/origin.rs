//! The columns that say which sample a row is about: its id, time, place and depth.

use soilflow_records::{DepthRange, Place, Time, real};
use soilflow_settings::DateOrder;

use crate::columns::{self, Columns, Source};
use crate::header::Header;
use crate::input::quoted;
use crate::instant::plausible;
use crate::measure::{Measure, checked_depth};
use crate::number::{Numbers, Size, is_missing};
use crate::place::{PLACE_ADVICE, PlaceColumns, is_coordinate};
use crate::role::{REVISION, Role, role};
use crate::table::Cell;
use crate::times::{TimeColumns, is_time};
use crate::units::Quantity;

const FIRST_SAMPLE_YEAR: i32 = 1950;

const SAMPLE_ID: Role = role(
    "sample_id",
    "sampleid sample samplename sampleno samplenumber samplecode sampleref clientsampleid clientid \
     id pointid labid labno labnumber",
);
const FIELD_ID: Role = role("field_id", "fieldid field fieldname paddock");
const RANGE: Role = role("depth_cm", "depth depthrange sampledepth samplingdepth soildepth");
const TOP: Role = role(
    "top_cm",
    "depthtop topdepth top depthfrom fromdepth upperdepth depthupper depthmin mindepth startdepth from",
);
const BOTTOM: Role = role(
    "bottom_cm",
    "depthbottom bottomdepth bottom depthto todepth lowerdepth depthlower depthmax maxdepth enddepth to",
);

pub(super) fn is_origin(header: &Header) -> bool {
    [SAMPLE_ID, FIELD_ID, REVISION].iter().any(|role| role.is_named_by(header))
        || [RANGE, TOP, BOTTOM].iter().any(|role| role.is_measured_by(header, Quantity::Length))
        || is_time(header)
        || is_coordinate(header)
}

/// What all the results in a row share.
pub(super) struct Origin {
    pub sample_id: String,
    pub time: Option<Time>,
    pub place: Place,
    pub depth: Option<DepthRange>,
    pub revision: Option<i64>,
}

pub(super) struct OriginColumns {
    sample_id: Source,
    pub time: Option<TimeColumns>,
    point: Option<PlaceColumns>,
    field: Option<Source>,
    range: Option<Measure>,
    edges: Option<(Measure, Measure)>,
    revision: Option<Source>,
}

impl OriginColumns {
    pub fn find(columns: &Columns) -> Result<OriginColumns, String> {
        let sample_id = columns.find(SAMPLE_ID)?;
        let sample_id = sample_id.ok_or_else(|| {
            columns.lacks("sample_id", "columns = { sample_id = \"ITS HEADER\" }")
        })?;
        let (point, field) = (PlaceColumns::find(columns)?, columns.find(FIELD_ID)?);
        if point.is_none() && field.is_none() {
            let toml = format!(
                "{PLACE_ADVICE}\n# or, for samples of one whole field: constants = {{ field_id = \"north\" }}"
            );
            return Err(columns.lacks("lon and lat, or field_id", &toml));
        }
        let range = columns.measure(RANGE, Quantity::Length)?;
        let edges = match (
            columns.measure(TOP, Quantity::Length)?,
            columns.measure(BOTTOM, Quantity::Length)?,
        ) {
            (Some(mut top), Some(mut bottom)) => {
                // A unit is often given once for the pair.
                let shared = columns.input.mapping.units.get(RANGE.name).map(|unit| {
                    Quantity::Length
                        .scale(unit)
                        .ok_or_else(|| format!("unknown unit {} for depth_cm", quoted(unit)))
                });
                let shared = shared.transpose()?;
                top.scale = shared.or(top.scale).or(bottom.scale);
                bottom.scale = shared.or(bottom.scale).or(top.scale);
                Some((top, bottom))
            }
            (None, None) => None,
            _ if range.is_some() => None,
            _ => {
                let toml = "columns = { top_cm = \"ITS HEADER\", bottom_cm = \"ITS HEADER\" }";
                return Err(columns.lacks("the other end of the depth range", toml));
            }
        };
        let (time, revision) = (TimeColumns::find(columns)?, columns.find(REVISION)?);
        Ok(OriginColumns { sample_id, time, point, field, range, edges, revision })
    }

    pub fn read(
        &self,
        row: &[Cell],
        order: Option<DateOrder>,
        numbers: &Numbers,
    ) -> Result<Origin, String> {
        let input = numbers.input;
        let sample_id =
            columns::name(Some(&self.sample_id), row, input)?.ok_or("sample_id is missing")?;
        let point = self.point.as_ref().map_or(Ok(None), |point| point.read(row, numbers))?;
        let place = match point {
            Some(point) => Place::Point(point),
            None => {
                let field = columns::name(self.field.as_ref(), row, input)?;
                Place::Field(
                    field.ok_or("the sample has neither a position nor a field_id")?.into(),
                )
            }
        };
        let time = self.time.as_ref().map_or(Ok(None), |time| time.read(row, order, input))?;
        Ok(Origin {
            sample_id: sample_id.into(),
            time: time.map(|time| plausible(time, FIRST_SAMPLE_YEAR, input)).transpose()?,
            place,
            depth: self.depth(row, numbers)?,
            revision: self
                .revision
                .as_ref()
                .map_or(Ok(None), |source| numbers.revision(source.cell(row)))?,
        })
    }

    fn depth(&self, row: &[Cell], numbers: &Numbers) -> Result<Option<DepthRange>, String> {
        let ends = match (&self.edges, &self.range) {
            (Some((top, bottom)), _) => {
                match (top.read_depth(row, numbers)?, bottom.read_depth(row, numbers)?) {
                    (None, None) => None,
                    (top, bottom) => {
                        Some(top.zip(bottom).ok_or("the depth range has only one end")?)
                    }
                }
            }
            (None, Some(range)) => read_range(range, row, numbers)?,
            (None, None) => None,
        };
        match ends {
            Some((top, bottom)) if top > bottom => {
                Err(format!("the depth range {top} to {bottom} cm is upside down"))
            }
            ends => {
                Ok(ends
                    .map(|(top, bottom)| DepthRange { top_cm: real(top), bottom_cm: real(bottom) }))
            }
        }
    }
}

/// Reads `0-20`, `0 to 6 in` or `0–15 cm`. A single depth is both ends of its range.
fn read_range(
    range: &Measure,
    row: &[Cell],
    numbers: &Numbers,
) -> Result<Option<(f64, f64)>, String> {
    let text = &range.source.cell(row).text;
    if is_missing(text, numbers.input) {
        return Ok(None);
    }
    let dashed = text.to_lowercase().replace("to", "-").replace(['–', '—', '−', '~'], "-");
    let Some((top, bottom)) = dashed.split_once('-').filter(|(top, _)| !top.is_empty()) else {
        return Ok(range.read_depth(row, numbers)?.map(|depth| (depth, depth)));
    };
    let unreadable = || {
        format!(
            "the depth {} is not a range such as 0-20 cm. Has a spreadsheet made a date of it?",
            quoted(text)
        )
    };
    let [top, bottom] = [top, bottom]
        .map(|end| numbers.parse(end.trim(), false, Size::Small).map_err(|_| unreadable()));
    let ((top, top_unit), (bottom, unit)) = (top?, bottom?);
    let in_cm = |value, unit: &str| {
        let scale = if unit.is_empty() {
            range.scale
        } else {
            Some(Quantity::Length.scale(unit).ok_or_else(unreadable)?)
        };
        checked_depth(
            scale.map_or(value, |scale| scale.apply(value)),
            scale.is_some(),
            RANGE.name,
            numbers.input,
        )
    };
    Ok(Some((in_cm(top, if top_unit.is_empty() { unit } else { top_unit })?, in_cm(bottom, unit)?)))
}
