//! The headers and units of weather stations and irrigation logs.

use std::ops::RangeInclusive;

use soilflow_formats::{Context, HeaderParts, SeriesColumn, SeriesRow, Setting};
use soilflow_records::Kind;

/// Spellings with spaces between them, and the factor and offset that lead to soilflow's unit.
/// A quantity's first unit is that one.
pub(super) type Unit = (&'static str, f64, f64);

pub(super) const WATER: &[Unit] = &[
    ("mm mmd mmday mmd1 mmday1 lm2 kgm2 millimeters millimetres", 1.0, 0.0),
    ("in inch inches inday acinac", 25.4, 0.0),
    ("cm", 10.0, 0.0),
    ("m3ha", 0.1, 0.0),
];
pub(super) const RAIN_RATE: &[Unit] =
    &[("mmh mmhr mmhour mmh1", 1.0, 0.0), ("inh inhr inhour", 25.4, 0.0), ("mmmin", 60.0, 0.0)];
pub(super) const TEMPERATURE: &[Unit] = &[
    ("c degc degreesc celsius", 1.0, 0.0),
    ("f degf degreesf fahrenheit", 5.0 / 9.0, -160.0 / 9.0),
    ("k kelvin", 1.0, -273.15),
];
pub(super) const ENERGY: &[Unit] = &[
    ("mjm2 mj mjm2d mjm2day mjm2d1 mjm2day1", 1.0, 0.0),
    ("kwhm2 kwhm2day", 3.6, 0.0),
    ("whm2", 0.0036, 0.0),
    ("kjm2", 0.001, 0.0),
    ("jcm2", 0.01, 0.0),
    ("ly langley langleys lyday calcm2", 0.04184, 0.0),
];
pub(super) const POWER: &[Unit] = &[("wm2", 1.0, 0.0), ("kwm2", 1000.0, 0.0)];
pub(super) const PERCENT: &[Unit] =
    &[("% percent prc pct %rh", 1.0, 0.0), ("fraction", 100.0, 0.0)];
pub(super) const SPEED: &[Unit] = &[
    ("ms ms1 mps msec meterssecond", 1.0, 0.0),
    ("kmh kmhr kph kmh1", 1.0 / 3.6, 0.0),
    ("mph mih mileshour", 0.44704, 0.0),
    ("kn kt kts knots", 1852.0 / 3600.0, 0.0),
    ("kmd kmday", 1.0 / 86.4, 0.0),
];
pub(super) const LENGTH: &[Unit] = &[("m meters metres", 1.0, 0.0), ("ft feet", 0.3048, 0.0)];
pub(super) const VOLUME: &[Unit] = &[
    ("m3", 1.0, 0.0),
    ("l liters litres", 0.001, 0.0),
    ("gal gallons", 0.003785411784, 0.0),
    ("acft acreft acrefeet", 1233.48183754752, 0.0),
    ("acin acrein acreinches", 102.79015312896, 0.0),
];
pub(super) const DEGREES: &[Unit] = &[("deg degrees dd wgs84", 1.0, 0.0)];

/// The factor and offset of a unit, however it is written: `m/s`, `m s-1`, `MJ/m²`.
pub(super) fn scale(units: &[Unit], text: &str) -> Option<(f64, f64)> {
    let plain = text.to_lowercase().replace('²', "2").replace('³', "3").replace('¹', "1");
    let key = String::from_iter(plain.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '%'));
    let unit = units.iter().find(|unit| unit.0.split(' ').any(|spelling| spelling == key))?;
    Some((unit.1, unit.2))
}

/// The name whose list of headers holds a key, and the key's place in that list.
pub(super) fn name_in(names: &[(&'static str, &str)], key: &str) -> Option<(&'static str, usize)> {
    let rank = |headers: &str| headers.split_whitespace().position(|header| header == key);
    names.iter().find_map(|(name, headers)| Some((*name, rank(headers)?)))
}

/// The unit of a header such as `ET0_mm`, which reads as ET at a depth of 0 mm.
pub(super) fn after_et0(header: &HeaderParts) -> Option<&str> {
    let (name, unit) = header.text.split_at_checked(3)?;
    (name.eq_ignore_ascii_case("et0") && header.height_cm == Some(0.0)).then_some(unit)
}

/// The unit that a header states, if any.
pub(super) fn stated(header: &HeaderParts) -> Option<&str> {
    // A logger's `Tot`, `Max` and `Min` say how it sampled.
    let is_sampling = |note: &&String| {
        ["tot", "total", "sum", "max", "min", "daily"].contains(&note.to_lowercase().as_str())
    };
    let note = header.notes.iter().find(|note| !is_sampling(note));
    let in_name = match header.key.as_str() {
        "rainintot" | "dailyrainin" | "inches" => Some("in"),
        "slrw" | "irradiance" => Some("W/m2"),
        _ => after_et0(header),
    };
    header.unit.as_ref().or(note).map(String::as_str).or(in_name)
}

/// A column of numbers.
pub(super) struct Measure {
    name: &'static str,
    header: String,
    units: &'static [Unit],
    scale: (f64, f64),
    /// In soilflow's unit.
    possible: RangeInclusive<f64>,
}

impl Measure {
    pub fn new(
        column: &SeriesColumn,
        units: &'static [Unit],
        possible: RangeInclusive<f64>,
        (kind, context): (Kind, &Context),
    ) -> Result<Measure, String> {
        let (name, header) = (column.name, column.header.text.clone());
        let unknown = |unit: &str| {
            let known = units.iter().filter_map(|unit| unit.0.split(' ').next());
            let known = Vec::from_iter(known);
            let ask = format!("its unit: one of {}", known.join(", "));
            let problem =
                format!("the column {header:?} is in {unit:?}, which is no unit of {name}");
            context.need(kind, &problem, [Setting::entry("units", name, known[0]).ask(ask)])
        };
        let scale = match stated(&column.header) {
            Some(unit) => scale(units, unit).ok_or_else(|| unknown(unit))?,
            None => (1.0, 0.0),
        };
        Ok(Measure { name, header, units, scale, possible })
    }

    pub fn read(&self, row: &SeriesRow) -> Result<Option<f64>, String> {
        let may_be_thousands = *self.possible.end() / self.scale.0 > 1000.0;
        let Some((number, unit)) = row.number(self.name, may_be_thousands)? else {
            return Ok(None);
        };
        let (name, header) = (self.name, &self.header);
        let (factor, offset) = match unit {
            "" => self.scale,
            unit => scale(self.units, unit)
                .ok_or_else(|| format!("{header}: {unit:?} is no unit of {name}"))?,
        };
        let value = number * factor + offset;
        match self.possible.contains(&value) {
            true => Ok(Some(value)),
            false => Err(format!(
                "{header}: {number}{unit} is no possible {name}. If it is in another unit, write \
                 that in brackets after the header; if it means no value, list it under `missing` \
                 in a mapping"
            )),
        }
    }
}
