//! What only the whole of a file can show: its decimal mark, date order and unit of moisture.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::plan::{Plan, Values};
use crate::input::{Input, quoted};
use crate::number::{Marks, Numbers};
use crate::table::{Cell, Place};
use crate::times::Dates;

/// Mineral soil holds no more water than this, in m³/m³.
const SATURATED: f64 = 0.6;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Survey {
    /// The table's offset up to which rows have been seen.
    pub offset: usize,
    pub marks: Marks,
    pub dates: Dates,
    /// By header, for moisture that has no unit.
    unitless: BTreeMap<String, Tally>,
    /// By header, for moisture in percent that a workbook stores as a number.
    percent: BTreeMap<String, Tally>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Tally {
    like_fraction: u64,
    like_percent: u64,
    /// The row and value of the first like a percentage.
    example: (u64, f64),
}

impl Tally {
    fn count(&mut self, number: u64, value: f64) {
        if value > 0.0 && value <= SATURATED {
            self.like_fraction += 1;
        } else if value > 1.0 && value <= 100.0 {
            self.like_percent += 1;
            if self.like_percent == 1 {
                self.example = (number, value);
            }
        }
    }

    /// One or two spikes, or a few in a hundred, are a probe's faults and no sign of the unit.
    fn shows_percent(&self) -> bool {
        let Tally { like_fraction, like_percent, .. } = *self;
        like_percent >= like_fraction.max(1)
            || (like_percent >= 3 && like_percent * 20 >= like_fraction)
    }
}

impl Survey {
    pub fn observe(
        &mut self,
        plan: &Plan,
        number: u64,
        row: &[Cell],
        numbers: &Numbers,
        workbook: bool,
    ) {
        self.marks.observe(row);
        self.dates.observe(&plan.time, number, row, numbers.input);
        let Values::Probes(probes) = &plan.values else { return };
        let unit = probes.unit.as_ref().map_or("", |unit| &unit.cell(row).text);
        for moisture in probes.layers.iter().map(|layer| &layer.moisture) {
            let cell = moisture.source.cell(row);
            let (tallies, value) = match moisture.read_stated(row, unit, numbers) {
                Ok(Some((value, false))) => (&mut self.unitless, value),
                Ok(Some((value, true)))
                    if workbook && cell.typed && cell.text.parse() != Ok(value) =>
                {
                    (&mut self.percent, value * 100.0)
                }
                _ => continue,
            };
            match tallies.get_mut(&moisture.label) {
                Some(tally) => tally.count(number, value),
                None => tallies.entry(moisture.label.clone()).or_default().count(number, value),
            }
        }
    }

    /// Fails if moisture would be out by a factor of 100.
    pub fn check_moisture(&self, place: Place, input: Input) -> Result<(), String> {
        // Such values may also be centibars or raw counts, so they are not converted unasked.
        if let Some((header, tally)) = self.unitless.iter().find(|(_, tally)| tally.shows_percent())
        {
            let (number, value) = tally.example;
            let problem = format!(
                "{} has no unit, and values such as {value} look like percent, not m3/m3",
                quoted(header)
            );
            let toml = "units = { moisture = \"%\" }  # or \"m3/m3\", if those values are faults";
            return Err(place.blame(number, &input.advise(&problem, toml)));
        }
        let stored_as_fraction = |tally: &Tally| tally.like_percent == 0 && tally.like_fraction > 0;
        match self.percent.iter().find(|(_, tally)| stored_as_fraction(tally)) {
            Some((header, _)) if !input.mapping.units.contains_key("moisture") => {
                let problem = format!(
                    "{} is all under 1, as it is when a workbook stores 25% as 0.25",
                    quoted(header)
                );
                Err(input.advise(&problem, "units = { moisture = \"m3/m3\" }  # or \"%\""))
            }
            _ => Ok(()),
        }
    }
}
