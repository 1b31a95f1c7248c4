//! The cells that hold a lab's results, and their units.

use std::ops::RangeInclusive;

use soilflow_records::Censored;

use super::analyte::{Analyte, Standing};
use super::vocabulary::{possible, stored_unit, usual_median};
use crate::header::squash;
use crate::input::{Input, quoted};
use crate::number::{Numbers, Size};
use crate::table::Cell;
use crate::units::Scale;

const NON_DETECTS: &str =
    "nd bdl bld blq bql notdetected nondetect trace tr belowlod belowdetectionlimit";
const LIMITS: &str = "lod loq lor dl mdl rl pql ld lq detectionlimit";

/// A result as the lab wrote it.
pub(crate) struct Written<'a> {
    /// `None` for a non-detect with no bound.
    pub value: Option<f64>,
    pub censored: Option<Censored>,
    /// What follows the number.
    pub unit: &'a str,
}

/// Reads `12.3`, `<0.5`, `>1000`, `0.5 U` or `<LOD`. `None` where the result is missing.
pub(crate) fn written<'a>(
    cell: &'a Cell,
    size: Size,
    numbers: &Numbers,
) -> Result<Option<Written<'a>>, String> {
    let bound = cell.text.trim_start_matches(['<', '≤', '>', '≥', '=', ' ']);
    let censored = match cell.text.chars().next() {
        Some('<' | '≤') => Some(Censored::Below),
        Some('>' | '≥') => Some(Censored::Above),
        _ => None,
    };
    let key = squash(bound);
    let is_in = |list: &str| list.split(' ').any(|word| word == key);
    if is_in(NON_DETECTS) || (censored.is_some() && is_in(LIMITS)) {
        return Ok(Some(Written {
            value: None,
            censored: censored.or(Some(Censored::Below)),
            unit: "",
        }));
    }
    let read = match censored {
        Some(_) => Some(numbers.parse(bound, false, size)?),
        None => numbers.read(cell, size)?,
    };
    Ok(read.map(|(value, unit)| match unit {
        // The US EPA's qualifier for "undetected at this limit".
        "U" => Written { value: Some(value), censored: Some(Censored::Below), unit: "" },
        _ => Written { value: Some(value), censored, unit },
    }))
}

impl Analyte {
    /// Whether a value such as 6,500 can only be 6.5.
    pub(crate) fn size(&self) -> Size {
        let is_small = stored_unit(&self.property) == "pH" || self.unit.as_deref() == Some("%");
        if is_small { Size::Small } else { Size::Any }
    }

    /// The unit of values that state none: the stored one, if they look as they would in it.
    pub(super) fn assumed_unit(
        &self,
        mut values: Vec<f64>,
        mapped: bool,
        input: Input,
    ) -> Result<&'static str, String> {
        let Analyte { property, .. } = self;
        let stored = stored_unit(property);
        values.sort_by(f64::total_cmp);
        let median = values.get(values.len() / 2).filter(|median| **median >= 0.0);
        let unusual = |usual: RangeInclusive<f64>| {
            let over_whole = values.last().filter(|most| stored == "%" && **most > 100.0);
            over_whole.or(median.filter(|median| !usual.contains(median)))
        };
        let problem = match usual_median(property).map(unusual) {
            Some(None) if self.standing == Standing::Known || mapped => return Ok(stored),
            Some(Some(value)) => format!(
                "{property} has no unit, and values such as {value} are unusual in {stored}"
            ),
            _ => format!("{property} has no unit, and labs report it in several"),
        };
        let likely = if matches!(property.as_str(), "n" | "c") { "%" } else { stored };
        Err(input.advise(
            &problem,
            &format!("units = {{ {property} = \"{likely}\" }}  # or the unit that it is in"),
        ))
    }

    /// The stored unit and the way to it.
    pub(super) fn scale(&self, unit: &str, input: Input) -> Result<(String, Scale), String> {
        let Analyte { property, .. } = self;
        let stored = stored_unit(property);
        match self.conversion(unit) {
            Some((stored, factor)) => Ok((stored, Scale::times(factor))),
            None if unit.contains('\u{fffd}') => {
                let problem = format!("the unit {} of {property} is not UTF-8 text", quoted(unit));
                Err(input.advise(&problem, "encoding = \"windows-1252\""))
            }
            None => {
                let problem = format!(
                    "the unit {} of {property} is unknown, or cannot be converted to {stored}",
                    quoted(unit)
                );
                Err(input.advise(
                    &problem,
                    &format!("units = {{ {property} = \"{stored}\" }}  # if it amounts to that"),
                ))
            }
        }
    }

    /// A value in the stored unit, unless no soil could have it.
    pub(super) fn checked(&self, value: f64, unit: &str) -> Result<f64, String> {
        if possible(unit).contains(&value) {
            return Ok(value + 0.0);
        }
        let fault = if value < 0.0 { "negative" } else { "impossible" };
        Err(format!("{} = {value} {unit} is {fault}", self.property))
    }
}
