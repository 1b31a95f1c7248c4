//! From one row's cells to its records.

use std::ops::RangeInclusive;

use soilflow_records::{Measurement, NodeRecord, Probe, Real, Vnir, real};
use soilflow_settings::DateOrder;

use super::cache::NodeIds;
use super::plan::{Layer, Light, Plan, Probes, VOLTS, Values};
use crate::columns;
use crate::instant::{FIRST_NODE_YEAR, plausible};
use crate::measure::Measure;
use crate::number::Numbers;
use crate::table::Cell;

pub(crate) const SOIL_TEMPERATURE_C: RangeInclusive<f64> = -60.0..=80.0;
/// From a vacuum to above that of cold water.
pub(crate) const PERMITTIVITY_RANGE: RangeInclusive<f64> = 1.0..=100.0;
/// Wider than any photodiode amplifier's supply, and narrow enough to catch millivolts.
pub(crate) const VOLTS_RANGE: RangeInclusive<f64> = -1.0..=24.0;

/// Reads one row. A fault that costs only a part of it goes to `faults`.
pub(crate) struct RowReader<'a> {
    pub cells: &'a [Cell],
    pub numbers: &'a Numbers<'a>,
    pub faults: Vec<String>,
}

impl RowReader<'_> {
    /// Gives each of the row's records to `add`. After an error there were none.
    pub(super) fn records(
        &mut self,
        plan: &Plan,
        order: Option<DateOrder>,
        node_ids: &mut NodeIds,
        mut add: impl FnMut(NodeRecord),
    ) -> Result<(), String> {
        let (cells, input) = (self.cells, self.numbers.input);
        let own = columns::name(plan.node_id.as_ref(), cells, input)?;
        let stand_in =
            input.context.key.or(input.mapping.constants.get("node_id").map(String::as_str));
        let node_id = own
            .or(stand_in.map(str::trim))
            .filter(|id| !id.is_empty())
            .ok_or("node_id is missing")?;
        let time =
            plan.time.read(cells, order, input)?.filter(|_| !plan.time.lacks_clock(cells, input));
        let time = plausible(time.ok_or("the time is missing")?, FIRST_NODE_YEAR, input)?;
        let revision =
            plan.revision.as_ref().map(|source| self.numbers.revision(source.cell(cells)));
        let revision = revision.transpose()?.flatten();

        let mut add = |measurement| {
            add(NodeRecord { node_id: node_ids.get(node_id), time, revision, measurement });
        };
        match &plan.values {
            Values::Vnir(light) => add(Measurement::Vnir(self.light(light)?)),
            Values::Probes(probes) => {
                for layer in &probes.layers {
                    match self.probe(probes, layer) {
                        Ok(Some(probe)) => add(Measurement::Probe(probe)),
                        Ok(None) if probes.wide => {}
                        Ok(None) => self.faults.push("moisture is missing".into()),
                        Err(reason) => self.faults.push(reason),
                    }
                }
            }
        }
        Ok(())
    }

    fn probe(&mut self, probes: &Probes, layer: &Layer) -> Result<Option<Probe>, String> {
        let unit = probes.unit.as_ref().map_or("", |unit| &unit.cell(self.cells).text);
        let Some((moisture, _)) = layer.moisture.read_stated(self.cells, unit, self.numbers)?
        else {
            return Ok(None);
        };
        let depth_cm = match (layer.moisture.depth_cm, &probes.depth) {
            (named, Some(depth)) if named.is_none() || !probes.wide => {
                depth.read_depth(self.cells, self.numbers)?.or(named)
            }
            (named, _) => named,
        };
        Ok(Some(Probe {
            depth_cm: depth_cm.map(real),
            moisture: real(moisture + 0.0),
            soil_temperature_c: self.within(&layer.temperature, SOIL_TEMPERATURE_C, " °C")?,
            frame: None,
        }))
    }

    fn light(&mut self, light: &Light) -> Result<Vnir, String> {
        let (mut volts, mut absent) = ([real(0.0); VOLTS.len()], Vec::new());
        for ((measure, role), slot) in light.volts.iter().zip(&VOLTS).zip(&mut volts) {
            match measure.as_ref().map(|m| m.read(self.cells, self.numbers)).transpose()?.flatten()
            {
                Some(value) if VOLTS_RANGE.contains(&value) => *slot = real(value),
                Some(value) => {
                    let problem = format!("{} = {value} is impossible in volts", role.name);
                    return Err(self
                        .numbers
                        .input
                        .advise(&problem, "units = { vnir = \"mV\" }  # if that is the unit"));
                }
                None => absent.push(role.name),
            }
        }
        let permittivity = self.within(&light.permittivity, PERMITTIVITY_RANGE, "")?;
        if permittivity.is_none() && !absent.is_empty() {
            return Err(format!("no value for {}, and no permittivity", absent.join(", ")));
        }
        let soil_temperature_c = self.within(&light.temperature, SOIL_TEMPERATURE_C, " °C")?;
        Ok(Vnir { volts: absent.is_empty().then_some(volts), permittivity, soil_temperature_c })
    }

    /// A value that the record can do without, and so is dropped alone if it is impossible.
    pub fn within(
        &mut self,
        measure: &Option<Measure>,
        range: RangeInclusive<f64>,
        unit: &str,
    ) -> Result<Option<Real>, String> {
        let Some(measure) = measure else { return Ok(None) };
        match measure.read(self.cells, self.numbers)? {
            Some(value) if !range.contains(&value) => {
                let (low, high) = range.into_inner();
                self.faults.push(format!(
                    "{} = {value}{unit} is outside {low} to {high}, and is left out",
                    measure.label
                ));
                Ok(None)
            }
            value => Ok(value.map(real)),
        }
    }
}
