//! What only a file's values can show: its decimal mark, date order and units.
//!
//! Each is settled by the first rows that show it, and is not judged again. So a file gives the same
//! records whether it is read whole or as it grows, and a probe that fails costs only its own rows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::plan::{Plan, Probes, Values};
use crate::advice::Setting;
use crate::dates::Dates;
use crate::input::{Input, quoted};
use crate::measure::{HOTTEST_SOIL_C, Measure};
use crate::number::{Marks, Numbers};
use crate::table::{Cell, Place};

/// Mineral soil holds no more water than this, in m³/m³.
const SATURATED: f64 = 0.6;
/// Soil that is never at or under this may be thawed soil in °F.
const FREEZING_F: f64 = 32.0;
/// This many rows of values that soil can have settle the units.
const SETTLING_ROWS: u64 = 3;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Survey {
    /// The table's offset up to which rows have been seen.
    pub offset: usize,
    pub marks: Marks,
    pub dates: Dates,
    /// By header, for moisture that has no unit.
    unitless: BTreeMap<String, Tally>,
    /// By header, for moisture in percent that a workbook stores as a number.
    percent: BTreeMap<String, Tally>,
    /// By header, for temperatures that have no unit.
    degrees: BTreeMap<String, Tally>,
    /// Rows with a value that soil can have.
    sound_rows: u64,
}

/// How many of a column's values suit the stored unit, and how many only another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Tally {
    #[serde(alias = "like_fraction")]
    like_stored: u64,
    #[serde(alias = "like_percent")]
    like_other: u64,
    /// Of the temperatures that suit °C, those that are over [`FREEZING_F`].
    #[serde(default)]
    warm: u64,
    /// The row and value of the first like another unit.
    example: (u64, f64),
}

impl Tally {
    fn count(&mut self, number: u64, value: f64, is_like_stored: bool, is_like_other: bool) {
        self.like_stored += u64::from(is_like_stored);
        self.like_other += u64::from(is_like_other);
        if is_like_other && self.like_other == 1 {
            self.example = (number, value);
        }
    }

    /// One or two spikes, or a few in a hundred, are a probe's faults and no sign of the unit.
    fn has_many_others(&self) -> bool {
        self.like_other >= 3 && self.like_other * 20 >= self.like_stored
    }

    fn shows_other_degrees(&self) -> bool {
        self.has_many_others() || self.warm >= SETTLING_ROWS && self.warm == self.like_stored
    }

    fn shows_percent(&self) -> bool {
        self.like_other >= self.like_stored.max(1) || self.has_many_others()
    }
}

fn is_sound(moisture: f64) -> bool {
    moisture > 0.0 && moisture <= SATURATED
}

impl Survey {
    /// Whether later rows can no longer change the units.
    pub fn has_units(&self) -> bool {
        let most = self.unitless.values().map(|tally| tally.like_stored).max().unwrap_or(0);
        most.max(self.sound_rows) >= SETTLING_ROWS
            && !self.unitless.values().any(Tally::shows_percent)
            && !self.degrees.values().any(Tally::shows_other_degrees)
    }

    pub fn observe_marks(&mut self, row: &[Cell]) {
        if !self.marks.is_settled() {
            self.marks.observe(row);
        }
    }

    /// For a table that leaves no unit to settle.
    pub fn settle_units(&mut self) {
        self.sound_rows = SETTLING_ROWS;
    }

    pub fn observe(
        &mut self,
        plan: &Plan,
        number: u64,
        row: &[Cell],
        numbers: &Numbers,
        workbook: bool,
    ) {
        self.dates.observe_growing(&plan.time, number, row, numbers.input);
        let Values::Probes(probes @ Probes { calibration: None, .. }) = &plan.values else {
            return self.settle_units();
        };
        let has_units = self.has_units();
        if has_units && !workbook {
            return;
        }
        let unit = probes.unit.as_ref().map_or("", |unit| &unit.cell(row).text);
        let (mut has_sound, has_moisture) =
            (false, probes.layers.iter().any(|own| own.moisture.is_some()));
        for layer in &probes.layers {
            if let (false, Some(temperature)) = (has_units, &layer.temperature) {
                self.observe_degrees(temperature, number, row, numbers);
            }
            let Some(moisture) = &layer.moisture else {
                has_sound |=
                    !has_moisture && layer.columns().any(|index| !row[index].text.is_empty());
                continue;
            };
            let Ok(Some((value, is_stated))) = moisture.read_stated(row, unit, numbers) else {
                continue;
            };
            has_sound |= is_sound(value);
            let cell = moisture.source.cell(row);
            let counted = match is_stated {
                false if !has_units => Some((&mut self.unitless, value)),
                true if workbook && cell.typed && cell.text.parse() != Ok(value) => {
                    Some((&mut self.percent, value * 100.0))
                }
                _ => None,
            };
            if let Some((tallies, value)) = counted {
                let tally = tallies.entry(moisture.label.clone()).or_default();
                tally.count(number, value, is_sound(value), value > 1.0 && value <= 100.0);
            }
        }
        self.sound_rows += u64::from(has_sound && !has_units);
    }

    fn observe_degrees(&mut self, measure: &Measure, number: u64, row: &[Cell], numbers: &Numbers) {
        let Ok(Some((value, false))) = measure.read_stated(row, "", numbers) else { return };
        // 85 is what a DS18B20 thermometer gives after a loss of power.
        let is_other = (value > HOTTEST_SOIL_C && value <= 120.0 && value != 85.0)
            || (240.0..325.0).contains(&value);
        let tally = self.degrees.entry(measure.label.clone()).or_default();
        tally.count(number, value, value.abs() <= HOTTEST_SOIL_C, is_other);
        // soilflow's own name has its unit, unless the values deny that.
        let is_own = || measure.label.to_lowercase().starts_with("soil_temperature");
        if value > FREEZING_F && value <= HOTTEST_SOIL_C && !is_own() {
            tally.warm += 1;
            if tally.like_other == 0 {
                tally.example = (number, value);
            }
        }
    }

    /// Fails if moisture would be out by a factor of 100, or a temperature is not in °C.
    pub fn check_units(&self, place: Place, input: Input) -> Result<(), String> {
        let ask = |(header, tally): (&String, &Tally), look: &str, setting: Setting| {
            let (number, value) = tally.example;
            let problem =
                format!("{} has no unit, and values such as {value} {look}", quoted(header));
            Err(place.blame(number, &input.need(&problem, [setting])))
        };
        let moisture = |unit: &str| Setting::entry("units", "moisture", unit);
        if let Some(found) = self.unitless.iter().find(|(_, tally)| tally.shows_percent()) {
            let question =
                "or \"m3/m3\", if those values are faults. Centibars and raw counts are neither";
            return ask(found, "look like percent, not m3/m3", moisture("%").ask(question));
        }
        if let Some(found) = self.degrees.iter().find(|(_, tally)| tally.shows_other_degrees()) {
            let unit = if found.1.example.1 > 200.0 { "K" } else { "F" };
            let setting = Setting::entry("units", "soil_temperature", unit);
            return match found.1.has_many_others() {
                true => ask(
                    found,
                    "are too warm for °C",
                    setting.ask("or \"C\", if those values are faults"),
                ),
                false => ask(found, "may be in °F, as none is 32 or less", setting.ask("or \"C\"")),
            };
        }
        for (tallies, unit) in [(&self.unitless, "m3/m3"), (&self.degrees, "°C")] {
            for header in tallies.keys().filter(|_| input.is_accounted()) {
                input.infer(format!("{} has no unit, and its values suit {unit}", quoted(header)));
            }
        }
        let stored_as_fraction = |tally: &Tally| tally.like_other == 0 && tally.like_stored > 0;
        match self.percent.iter().find(|(_, tally)| stored_as_fraction(tally)) {
            Some((header, _)) if !input.mapping.units.contains_key("moisture") => {
                let problem = format!(
                    "{} is all under 1, as it is when a workbook stores 25% as 0.25",
                    quoted(header)
                );
                Err(input.need(&problem, [moisture("m3/m3").ask("or \"%\"")]))
            }
            _ => Ok(()),
        }
    }
}
