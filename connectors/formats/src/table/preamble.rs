//! What a logger's file says outside its header, and the layouts that have no header at all.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::Cell;
use crate::date::{self, Spelled};
use crate::header::Header;
use crate::input::{Input, quoted};
use crate::units::{Quantity, Scale};

/// Facts that hold for every row.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Preamble {
    pub station: Option<String>,
    pub depth_cm: Option<f64>,
    pub layout: Option<Layout>,
}

/// A format with fixed columns and times in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Layout {
    /// The International Soil Moisture Network's `.stm`.
    Ismn,
    /// TOMST's TMS loggers.
    Tomst,
}

const ISMN: &str = "date,time,soil moisture,ISMN flag,provider flag";
const ISMN_CEOP: &str = "date,time,actual date,actual time,experiment,network,station,latitude,\
                         longitude,elevation,depth from,depth to,soil moisture,ISMN flag,provider flag";
const TOMST: &str = "record,time,quarter hours from UTC,soil temperature (C),surface temperature (C),\
                     air temperature (C),moisture,shake,error flag";

/// The variable in a name such as `SCAN_SCAN_Abrams_sm_0.050800_0.050800_…`.
static ISMN_VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"_([A-Za-z-]+)_-?[0-9]+\.[0-9]+_-?[0-9]+\.[0-9]+_").expect("the pattern is fixed")
});

/// A file in a fixed layout.
pub(super) struct Fixed {
    pub preamble: Preamble,
    pub names: Vec<String>,
    /// The index of the first row of data.
    pub start: usize,
}

fn number(cell: &Cell) -> Option<f64> {
    cell.text.replace(',', ".").parse().ok().filter(|value: &f64| value.is_finite())
}

fn is_time(text: &str) -> bool {
    text.contains(':') && matches!(date::spelled(text), Some(Spelled::Local { .. }))
}

fn starts_with_time(row: &[Cell]) -> bool {
    matches!(row, [date, time, ..] if is_time(&format!("{} {}", date.text, time.text)))
}

/// The middle of the depths in ISMN's latitude, longitude, elevation, top and bottom.
fn ismn_depth_cm(cells: &[Cell]) -> Option<f64> {
    let numbers: Vec<f64> = cells.get(..5)?.iter().map(number).collect::<Option<_>>()?;
    let fits = numbers[0].abs() <= 90.0
        && numbers[1].abs() <= 360.0
        && numbers[3].abs() < 100.0
        && numbers[4].abs() < 100.0;
    fits.then(|| Scale::times(50.0).apply(numbers[3] + numbers[4]))
}

/// Recognises a fixed layout by its first rows.
pub(super) fn fixed(rows: &[Vec<Cell>], input: Input) -> Result<Option<Fixed>, String> {
    let Some(first) = rows.first() else { return Ok(None) };
    let file = input.context.name.rsplit('/').next().unwrap_or_default();
    let found = |layout, names: &str, start, station, depth_cm| {
        let preamble = Preamble { station, depth_cm, layout: Some(layout) };
        Fixed { preamble, names: names.split(',').map(String::from).collect(), start }
    };
    if let [record, time, zone, values @ ..] = &first[..]
        && record.text.parse::<u32>().is_ok()
        && zone.text.parse::<i8>().is_ok()
        && is_time(&time.text)
        && (values.len() == 6 || (values.len() == 7 && values[6].text.is_empty()))
        && values[..3].iter().all(|cell| number(cell).is_some())
        && values[3].text.parse::<u32>().is_ok()
        && values[4..6].iter().all(|cell| cell.text.parse::<u8>().is_ok())
    {
        let serial = file.strip_prefix("data_").and_then(|rest| rest.split(['_', '.']).next());
        let serial = serial.filter(|serial| serial.len() == 8 && serial.parse::<u32>().is_ok());
        return Ok(Some(found(Layout::Tomst, TOMST, 0, serial.map(String::from), None)));
    }
    let ismn = if first.len() >= 14 && starts_with_time(first) && starts_with_time(&first[2..]) {
        ismn_depth_cm(&first[7..]).map(|cm| found(Layout::Ismn, ISMN_CEOP, 0, None, Some(cm)))
    } else if first.len() >= 8
        && number(&first[0]).is_none()
        && !starts_with_time(first)
        && rows.get(1).is_some_and(|row| row.len() <= 6 && starts_with_time(row))
    {
        let depth_cm = ismn_depth_cm(&first[3..]);
        depth_cm.map(|cm| found(Layout::Ismn, ISMN, 1, Some(first[2].text.clone()), Some(cm)))
    } else {
        None
    };
    let Some(mut ismn) = ismn else { return Ok(None) };
    match ISMN_VARIABLE.captures(file).as_ref().map(|variable| &variable[1]) {
        None | Some("sm" | "Soil-Moisture") => {}
        Some("ts" | "Soil-Temperature") => {
            let values = ismn.names.iter_mut().filter(|name| *name == "soil moisture");
            values.for_each(|name| *name = "soil temperature (C)".into());
        }
        Some(other) => {
            return Err(format!(
                "this ISMN file holds the variable {}. Only \"sm\" and \"ts\" are read",
                quoted(other)
            ));
        }
    }
    Ok(Some(ismn))
}

impl Preamble {
    /// The preamble from some row on, if that row starts another logger's file that was joined on.
    pub(super) fn after(&self, row: &[Cell]) -> Option<Preamble> {
        match self.layout {
            Some(Layout::Ismn) if self.station.is_some() => {
                let depth_cm = Some(ismn_depth_cm(row.get(3..)?)?);
                Some(Preamble { station: Some(row[2].text.clone()), depth_cm, layout: self.layout })
            }
            Some(_) => None,
            None => Some(Preamble { station: Some(station(row)?), ..Preamble::default() }),
        }
    }

    /// Fails for a row in CEOP's layout that has another depth than the first.
    pub(super) fn check(&self, row: &[Cell]) -> Result<(), String> {
        let is_ceop = self.layout == Some(Layout::Ismn) && self.station.is_none();
        match row.get(7..).filter(|_| is_ceop).and_then(ismn_depth_cm) {
            Some(cm) if Some(cm) != self.depth_cm => Err(format!(
                "the row is at {cm} cm, unlike the first: keep each depth in its own file"
            )),
            _ => Ok(()),
        }
    }
}

/// Whether a cell is a port or a depth and no more, as `Port 2` and `10 cm` are.
fn is_place(cell: &Cell) -> bool {
    let parts = Header::new(&cell.text).parts_of(Quantity::Ratio);
    (parts.port.is_some() || parts.depth_cm.is_some()) && parts.words.is_empty()
}

/// Each column's port or depth, if a row gives those and at most one label.
///
/// A merged cell is stored in its first column only, so a blank one repeats the one before.
pub(super) fn places(row: &[Cell]) -> Option<Vec<String>> {
    if row.len() < 2 || labels(row).nth(1).is_some() || !row.iter().any(is_place) {
        return None;
    }
    let carried = row.iter().scan("", |last, cell| {
        if !cell.text.is_empty() {
            *last = if is_place(cell) { cell.text.as_str() } else { "" };
        }
        Some(last.to_string())
    });
    Some(carried.collect())
}

fn labels(row: &[Cell]) -> impl Iterator<Item = &Cell> {
    row.iter().filter(|cell| !cell.text.is_empty() && !is_place(cell))
}

/// The station that a line above the header names: Campbell's, Onset's or METER's.
pub(super) fn station(row: &[Cell]) -> Option<String> {
    let is_port = |cell: &Cell| cell.text.to_lowercase().starts_with("port");
    let name = match row {
        [marker, name, _model, serial, ..] if marker.text == "TOA5" => {
            // A logger that was given no name has its model's, which others share.
            let model = name
                .text
                .strip_prefix("CR")
                .filter(|rest| rest.starts_with(|own: char| own.is_ascii_digit()));
            if model.is_some() {
                format!("{}-{}", name.text, serial.text)
            } else {
                name.text.clone()
            }
        }
        [marker, name, ..] if marker.text == "TOA5" => name.text.clone(),
        _ if row.iter().any(is_port) && places(row).is_some() => labels(row).next()?.text.clone(),
        [first, ..] => first.text.strip_prefix("Plot Title:")?.trim().into(),
        [] => return None,
    };
    (!name.is_empty()).then_some(name)
}
