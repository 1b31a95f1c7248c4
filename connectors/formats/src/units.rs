//! The units of what nodes and probes measure.

use crate::decimal::to_12_digits;
use crate::header::squash;

/// A kind of measured value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Quantity {
    /// Stored in m³/m³.
    Moisture,
    /// Stored in °C.
    Temperature,
    /// Bulk electrical conductivity, stored in dS/m.
    Conductivity,
    /// Stored in kPa.
    Tension,
    /// Stored in cm.
    Length,
    /// Stored in V.
    Voltage,
    /// Has no unit.
    Ratio,
}

/// The way from one unit to the stored one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Scale {
    zero: f64,
    factor: f64,
}

impl Scale {
    pub const fn times(factor: f64) -> Scale {
        Scale { zero: 0.0, factor }
    }

    /// Converts, keeping 12 digits, so that 25.7 % is the same number as 0.257.
    pub fn apply(self, value: f64) -> f64 {
        if self == Scale::times(1.0) {
            return value;
        }
        to_12_digits((value - self.zero) * self.factor)
    }
}

impl Quantity {
    /// What a probe measures. In this order, a layer's first column stands for it.
    pub const OF_PROBES: [Quantity; 4] =
        [Quantity::Moisture, Quantity::Tension, Quantity::Conductivity, Quantity::Temperature];

    /// The scale of a unit, in any of its usual spellings.
    pub fn scale(self, unit: &str) -> Option<Scale> {
        use Quantity::*;
        // In these units, a byte that is not UTF-8 can only have been °, ³ or µ.
        let unit = match self {
            Moisture => squash(&unit.replace('\u{fffd}', "3")),
            Temperature => squash(&unit.replace('\u{fffd}', "")),
            // `SM` is soil moisture.
            Conductivity if unit.eq_ignore_ascii_case("sm") => return None,
            Conductivity => squash(&unit.replace('\u{fffd}', "u")).trim_end_matches('1').into(),
            Length if unit.trim() == "\"" => "in".into(),
            _ => squash(unit),
        };
        Some(Scale::times(match (self, unit.as_str()) {
            (
                Moisture,
                "m3m3" | "cm3cm3" | "vv" | "volvol" | "fraction" | "frac" | "wfv" | "fracvwtr"
                | "m3m3vwc",
            ) => 1.0,
            (Moisture, "%" | "pct" | "percent" | "perc" | "vol%" | "%vol" | "%vv" | "%vwc") => 0.01,
            (Temperature, "c" | "degc" | "oc" | "celsius" | "degreesc" | "degreec") => 1.0,
            (Temperature, "f" | "degf" | "of" | "fahrenheit" | "degreesf" | "degreef") => {
                return Some(Scale { zero: 32.0, factor: 5.0 / 9.0 });
            }
            (Temperature, "k" | "kelvin") => return Some(Scale { zero: 273.15, factor: 1.0 }),
            (Conductivity, "dsm" | "mscm" | "mmhocm" | "mmhoscm") => 1.0,
            (Conductivity, "uscm" | "umhocm" | "umhoscm") => 0.001,
            (Conductivity, "msm") => 0.01,
            (Conductivity, "sm") => 10.0,
            (Tension, "kpa" | "cb" | "cbar" | "cbars" | "centibar" | "centibars") => 1.0,
            (Tension, "hpa" | "mbar" | "millibar") => 0.1,
            (Tension, "bar" | "bars") => 100.0,
            (Tension, "mpa") => 1000.0,
            (Tension, "cmh2o") => 0.098_066_5,
            (Length, "cm") => 1.0,
            (Length, "mm") => 0.1,
            (Length, "m") => 100.0,
            (Length, "in" | "inch" | "inches") => 2.54,
            (Length, "ft" | "feet") => 30.48,
            (Voltage, "v" | "volt" | "volts") => 1.0,
            (Voltage, "mv") => 0.001,
            (Ratio, "1" | "unitless" | "none" | "dimensionless" | "relative") => 1.0,
            _ => return None,
        }))
    }

    /// The usual spelling of the unit with a scale. With none, values are in the stored unit.
    pub fn unit_of(self, scale: Option<Scale>) -> &'static str {
        let units = self.units();
        units.iter().find(|unit| self.scale(unit) == scale).unwrap_or(&units[0])
    }

    /// The units to offer in a message. The first is the stored one.
    pub fn units(self) -> &'static [&'static str] {
        match self {
            Quantity::Moisture => &["m3/m3", "%"],
            Quantity::Temperature => &["C", "F", "K"],
            Quantity::Conductivity => &["dS/m", "mS/cm", "µS/cm", "mS/m", "S/m"],
            Quantity::Tension => &["kPa", "cbar", "hPa", "bar", "MPa", "cm H2O"],
            Quantity::Length => &["cm", "mm", "m", "in", "ft"],
            Quantity::Voltage => &["V", "mV"],
            Quantity::Ratio => &["none"],
        }
    }
}

/// Whether a cell reads as some unit, usable or not, and so marks a row of units.
pub(crate) fn is_unit(text: &str) -> bool {
    use Quantity::*;
    const OTHERS: &str = "ts utc ppm ppb ‰ deg degrees mgkg gkg mgkg1 gkg1 mgl";
    let key = squash(text);
    [Moisture, Temperature, Conductivity, Tension, Length, Voltage]
        .iter()
        .any(|quantity| quantity.scale(text).is_some())
        || OTHERS.split(' ').any(|unit| unit == key)
        || text.starts_with(['(', '['])
        || text.contains("g/")
        || key.contains("yyyy")
}
