//! The layer of soil that a row is about.

use soilflow_records::{DepthRange, real};

use super::structure::{Sources, usual};
use crate::advice::Setting;
use crate::columns::{Columns, Source};
use crate::input::quoted;
use crate::measure::{Measure, checked_depth};
use crate::number::{Numbers, Size, is_missing};
use crate::role::role;
use crate::table::Cell;
use crate::units::{Quantity, Scale};

/// The depths at which American samples end. Metric ones end at multiples of 5 cm.
const USUAL_INCHES: &str = "0 2 3 4 6 6.67 6.7 6.75 7 8 12 16 18 24 36 48";

/// One column of ranges, or two of their ends, or none.
pub(super) struct DepthColumns {
    measures: Vec<Measure>,
    unit: Sources,
}

impl DepthColumns {
    pub fn find(columns: &Columns) -> Result<DepthColumns, String> {
        let measure = |name: &'static str| {
            let Some(source) = Sources::find(columns, name)?.0.into_iter().next() else {
                return Ok(None);
            };
            let joined = match source {
                Source::Column(index) => usual(&columns.headers[index]).and_then(|own| own.scale),
                Source::Constant(_) => None,
            };
            let measure = columns.measure_of(source, role(name, ""), Quantity::Length)?;
            Ok::<_, String>(Some(Measure { scale: measure.scale.or(joined), ..measure }))
        };
        let measures = match (measure("top_cm")?, measure("bottom_cm")?, measure("depth_cm")?) {
            (Some(mut top), Some(mut bottom), _) => {
                // A unit is often given once for the pair.
                let shared = columns.input.mapping.units.get("depth_cm").map(|unit| length(unit));
                let shared = shared.transpose()?;
                top.scale = shared.or(top.scale).or(bottom.scale);
                bottom.scale = shared.or(bottom.scale).or(top.scale);
                vec![top, bottom]
            }
            (top, bottom, Some(range)) => {
                top.iter().chain(&bottom).for_each(|end| columns.not_read(&end.source));
                vec![range]
            }
            (None, None, None) => Vec::new(),
            (top, ..) => {
                let lacking = if top.is_some() { "bottom_cm" } else { "top_cm" };
                let setting = Setting::entry("columns", lacking, "ITS HEADER");
                let setting = setting.ask("or give it in constants");
                return Err(columns.needs("the other end of the depth range", [setting]));
            }
        };
        Ok(DepthColumns { measures, unit: Sources::read(columns, "depth_unit")? })
    }

    pub fn is_empty(&self) -> bool {
        self.measures.is_empty()
    }

    /// Settles the unit of depths that state none. Gives a question if they stay in doubt.
    ///
    /// They are in cm, unless the layout says inches, or they are the usual depths in inches on a
    /// sheet that `looks_american`.
    pub fn settle_unit(
        &mut self,
        columns: &Columns,
        rows: &[&[Cell]],
        layout_has_inches: bool,
        looks_american: bool,
    ) -> Option<String> {
        let input = columns.input;
        let unstated = rows.iter().filter(|row| matches!(self.unit.text(row, input), Ok(None)));
        let bare = self.measures.iter().filter(|measure| measure.scale.is_none());
        let cells = unstated
            .flat_map(|row| bare.clone().map(move |own| dashed(&own.source.cell(row).text)));
        let cells: Vec<String> = cells
            .filter(|text| text.contains(|letter: char| letter.is_ascii_digit()))
            .filter(|text| !text.contains(|letter: char| letter.is_alphabetic() || letter == '"'))
            .collect();
        let mut ends = cells.iter().flat_map(|text| text.split('-')).map(str::trim);
        let deepest = ends.clone().max_by_key(|end| (end.len(), *end)).filter(|end| *end != "0")?;
        let is_usual =
            ends.all(|end| USUAL_INCHES.split(' ').any(|own| own == end.trim_end_matches(".0")));
        if layout_has_inches || (is_usual && looks_american) {
            input.infer("the depths have no unit, and are in inches as American labs give them");
            for measure in self.measures.iter_mut().filter(|measure| measure.scale.is_none()) {
                measure.scale = Quantity::Length.scale("in");
            }
        } else {
            input.infer("the depths have no unit, and are taken as cm");
        }
        for (measure, name) in self.measures.iter().zip(self.names()) {
            if let Source::Column(index) = measure.source {
                columns.read_as(index, name, Some(Quantity::Length.unit_of(measure.scale)));
            }
        }
        (is_usual && !layout_has_inches && !looks_american).then(|| {
            let problem = format!(
                "the depths have no unit and are stored as cm, but {deepest} is usual in inches"
            );
            input.need(&problem, [Setting::entry("units", "depth_cm", "in").ask("or \"cm\"")])
        })
    }

    fn names(&self) -> Vec<&'static str> {
        if self.measures.len() == 2 { vec!["top_cm", "bottom_cm"] } else { vec!["depth_cm"] }
    }

    pub fn read(&self, row: &[Cell], numbers: &Numbers) -> Result<Option<DepthRange>, String> {
        let in_row = self.unit.text(row, numbers.input)?.map(length).transpose()?;
        let scaled = |own: &Measure| Measure { scale: own.scale.or(in_row), ..own.clone() };
        let ends = match &self.measures[..] {
            [top, bottom] => {
                let [top, bottom] = [top, bottom].map(|end| scaled(end).read_depth(row, numbers));
                match (top?, bottom?) {
                    // Labs fill in zeros where the grower gave no depth.
                    (None | Some(0.0), None | Some(0.0)) => None,
                    (top, bottom) => {
                        Some(top.zip(bottom).ok_or("the depth range has only one end")?)
                    }
                }
            }
            [range] => read_range(&scaled(range), row, numbers)?,
            _ => None,
        };
        match ends {
            Some((top, bottom)) if top > bottom => {
                Err(format!("the depth range {top} to {bottom} cm is upside down"))
            }
            ends => Ok(ends.map(layer)),
        }
    }
}

pub(super) fn layer((top_cm, bottom_cm): (f64, f64)) -> DepthRange {
    DepthRange { top_cm: real(top_cm), bottom_cm: real(bottom_cm) }
}

fn length(unit: &str) -> Result<Scale, String> {
    Quantity::Length.scale(unit).ok_or_else(|| format!("unknown unit {} for depths", quoted(unit)))
}

/// A range with a plain dash between its ends.
pub(super) fn dashed(text: &str) -> String {
    let text = text.to_lowercase().replace("to", "-").replace("bis", "-");
    text.replace(['–', '—', '−', '~'], "-").replace(['”', '″'], "\"").replace("''", "\"")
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
    let dashed = dashed(text);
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
            "depth_cm",
            numbers.input,
        )
    };
    Ok(Some((in_cm(top, if top_unit.is_empty() { unit } else { top_unit })?, in_cm(bottom, unit)?)))
}
