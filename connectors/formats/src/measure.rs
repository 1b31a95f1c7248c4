//! Reading a column of numbers in its stored unit.

use crate::advice::Setting;
use crate::columns::Source;
use crate::input::{Input, quoted};
use crate::number::{Numbers, Size};
use crate::table::Cell;
use crate::units::{Quantity, Scale};

/// Only the top centimetres of bare soil get warmer.
pub(crate) const HOTTEST_SOIL_C: f64 = 50.0;

/// A source of numbers, with their unit.
#[derive(Clone)]
pub(crate) struct Measure {
    pub source: Source,
    /// The header, for messages.
    pub label: String,
    /// The depth that the header names.
    pub depth_cm: Option<f64>,
    /// `None` where neither the header nor the mapping gives a unit.
    pub scale: Option<Scale>,
    pub quantity: Quantity,
}

impl Measure {
    /// The value in the stored unit, and whether anything states the unit that it came in.
    #[inline]
    pub fn read_stated(
        &self,
        row: &[Cell],
        row_unit: &str,
        numbers: &Numbers,
    ) -> Result<Option<(f64, bool)>, String> {
        let is_large = self.quantity == Quantity::Tension
            || [0.1, 0.001].map(|factor| Some(Scale::times(factor))).contains(&self.scale);
        let read =
            numbers.read(self.source.cell(row), if is_large { Size::Any } else { Size::Small });
        let Some((value, unit)) = read.map_err(|reason| format!("{}: {reason}", self.label))?
        else {
            return Ok(None);
        };
        // Campbell and other loggers mark a failed measurement so.
        if [6999.0, 7999.0, 9999.0].contains(&value) {
            return Ok(None);
        }
        let scale = match if unit.is_empty() { row_unit } else { unit } {
            "" => self.scale,
            unit => Some(self.quantity.scale(unit).ok_or_else(|| {
                let cell = quoted(&self.source.cell(row).text);
                format!("{cell}: {}", unknown_unit(&self.label, unit, self.quantity))
            })?),
        };
        Ok(Some((scale.map_or(value, |scale| scale.apply(value)), scale.is_some())))
    }

    /// The value in the stored unit, which is also that of a value with none.
    pub fn read(&self, row: &[Cell], numbers: &Numbers) -> Result<Option<f64>, String> {
        Ok(self.read_stated(row, "", numbers)?.map(|(value, _)| value))
    }

    /// A soil temperature. An impossible one is kept, since it makes its reading untrusted. One that
    /// has no unit and may be in °F is a fault, which costs only itself.
    pub fn read_celsius(
        &self,
        row: &[Cell],
        numbers: &Numbers,
        faults: &mut Vec<String>,
    ) -> Result<Option<f64>, String> {
        match self.read_stated(row, "", numbers)? {
            Some((value, false)) if value > HOTTEST_SOIL_C && value <= 80.0 => {
                let problem =
                    format!("{} has no unit, and {value} is too warm for °C", quoted(&self.label));
                let setting = Setting::entry("units", "soil_temperature", "F").ask("or \"C\"");
                faults.push(numbers.input.need(&problem, [setting]));
                Ok(None)
            }
            read => Ok(read.map(|(value, _)| value)),
        }
    }

    /// A depth in cm.
    pub fn read_depth(&self, row: &[Cell], numbers: &Numbers) -> Result<Option<f64>, String> {
        let read = self.read_stated(row, "", numbers)?;
        read.map(|(depth, stated)| checked_depth(depth, stated, "depth_cm", numbers.input))
            .transpose()
    }
}

/// A depth in cm, unless it is impossible, or has no unit and looks like metres.
pub(crate) fn checked_depth(
    depth: f64,
    stated: bool,
    role: &str,
    input: Input,
) -> Result<f64, String> {
    if !(0.0..=10_000.0).contains(&depth) {
        return Err(format!("a depth of {depth} cm is impossible: depths count down from 0"));
    }
    if !stated && depth < 2.0 && depth.fract() != 0.0 {
        let problem = format!("the depth {depth} has no unit, and looks like metres");
        return Err(input.need(&problem, [Setting::entry("units", role, "m").ask("or \"cm\"")]));
    }
    Ok(depth + 0.0)
}

pub(crate) fn unknown_unit(label: &str, unit: &str, quantity: Quantity) -> String {
    format!("unknown unit {} for {label} (known: {})", quoted(unit), quantity.units().join(", "))
}
