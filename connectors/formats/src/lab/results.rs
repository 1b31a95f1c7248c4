//! The cells that hold a lab's results.

use soilflow_records::{Censored, unit_of};

use super::analyte::Analyte;
use super::vocabulary::possible;
use crate::header::squash;
use crate::number::{Numbers, Size};
use crate::table::Cell;

const NON_DETECTS: &str =
    "nd bdl bld blq bql notdetected nondetect trace tr belowlod belowdetectionlimit nn";
const LIMITS: &str = "lod loq lor dl mdl rl pql ld lq detectionlimit bg nwg";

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
        let is_small = unit_of(&self.property) == "pH" || self.unit.as_deref() == Some("%");
        if is_small { Size::Small } else { Size::Any }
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

/// What the last digit of a written number is worth.
pub(super) fn last_digit(text: &str) -> f64 {
    let decimals = text.rsplit_once(['.', ',']).map_or("", |(_, decimals)| decimals);
    decimals.bytes().take_while(u8::is_ascii_digit).fold(1.0, |worth, _| worth / 10.0)
}

pub(super) fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}
