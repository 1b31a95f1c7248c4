//! From one row's cells to its records.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use soilflow_records::{Measurement, NodeRecord, Probe, Real, Time, Vnir, real};
use soilflow_settings::DateOrder;

use super::cache::NodeIds;
use super::clock::Clock;
use super::layers::Layer;
use super::plan::{Light, Plan, Probes, VOLTS, Values};
use super::pooling::Pooling;
use crate::advice::Setting;
use crate::columns;
use crate::date::{self, Spelled};
use crate::input::quoted;
use crate::instant::{FIRST_NODE_YEAR, Moment, plausible};
use crate::measure::Measure;
use crate::number::Numbers;
use crate::table::{Cell, tidy};

const SOIL_TEMPERATURE_C: RangeInclusive<f64> = -60.0..=80.0;
/// ISMN's flags for a temperature under 0 °C: the soil's, the air's, and the soil's by the model GLDAS.
const ISMN_FROST: [&str; 3] = ["D01", "D02", "D03"];
/// From a vacuum to above that of cold water.
pub(crate) const PERMITTIVITY_RANGE: RangeInclusive<f64> = 1.0..=100.0;
/// Wider than any photodiode amplifier's supply, and narrow enough to catch millivolts.
pub(crate) const VOLTS_RANGE: RangeInclusive<f64> = -1.0..=24.0;

/// What the rows so far mean for the next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Past {
    pub clock: Clock,
    #[serde(default)]
    pooling: Pooling,
}

/// What a row with one layer lacks. Beside other values a blank moisture was not measured, and a
/// code for a missing one tells of a sensor that has failed.
fn missing(layer: &Layer, probe: Option<&Probe>, cells: &[Cell]) -> Option<&'static str> {
    let Some(moisture) = &layer.moisture else {
        return probe.is_none().then_some("its value is missing");
    };
    let has_failed =
        |own: &Probe| own.moisture.is_none() && !moisture.source.cell(cells).text.is_empty();
    probe.is_none_or(has_failed).then_some("moisture is missing")
}

/// Reads one row. A fault that costs only a part of it goes to `faults`.
pub(super) struct RowReader<'a> {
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
        Past { clock, pooling }: &mut Past,
        node_ids: &mut NodeIds,
        mut add: impl FnMut(NodeRecord),
    ) -> Result<(), String> {
        let (cells, input) = (self.cells, self.numbers.input);
        let stand_in = || {
            let constant = input.mapping.constants.get("node_id").map(String::as_str);
            input.context.key.or(constant).or(plan.station.as_deref())
        };
        let node_id = columns::name(plan.node_id.as_ref(), cells, input)?.or_else(stand_in);
        let node_id = tidy(node_id.unwrap_or_default());
        let time = plausible(self.time(plan, &node_id, order, clock)?, FIRST_NODE_YEAR, input)?;
        let revision =
            plan.revision.as_ref().map(|source| self.numbers.revision(source.cell(cells)));
        let revision = revision.transpose()?.flatten();

        let mut add = |own: Option<&str>, measurement| {
            let node_id = Some(own.unwrap_or(&node_id)).filter(|id| !id.is_empty());
            let node_id = node_ids.get(node_id.ok_or("node_id is missing")?);
            add(NodeRecord { node_id, time, revision, measurement, device: None });
            Ok::<_, String>(())
        };
        match &plan.values {
            Values::Vnir(light) => add(None, Measurement::Vnir(self.light(light)?))?,
            Values::Probes(probes) => {
                pooling.check(plan, probes, (&*node_id, time, revision), cells, input)?;
                for layer in &probes.layers {
                    let faults = self.faults.len();
                    let probe = self.probe(probes, layer).map_err(|why| self.faults.push(why));
                    let probe = probe.ok().flatten();
                    if !probes.wide && !probes.has_gaps && self.faults.len() == faults {
                        self.faults.extend(missing(layer, probe.as_ref(), cells).map(String::from));
                    }
                    if let Some(probe) = probe {
                        add(layer.node_id.as_deref(), Measurement::Probe(probe))?;
                    }
                }
            }
        }
        Ok(())
    }

    fn time(
        &self,
        plan: &Plan,
        node_id: &str,
        order: Option<DateOrder>,
        clock: &mut Clock,
    ) -> Result<Time, String> {
        let (cells, input) = (self.cells, self.numbers.input);
        let moment = plan.time.moment(cells, order, input)?.ok_or("the time is missing")?;
        if !plan.has_daily_rows && plan.time.lacks_clock(cells, input) {
            let reason = "the time of day is missing. If every row is for a whole day, put the \
                          column of times of day in the mapping's ignore";
            return Err(reason.into());
        }
        let has_clock = |(index, _): &&(usize, Setting)| cells[*index].text.contains(':');
        if let Some((index, setting)) = plan.unread_clocks.iter().find(has_clock)
            && plan.time.text(cells, input).is_some_and(|text| {
                text.len() <= 10
                    && !text.contains(':')
                    && !matches!(date::spelled(&text), Some(Spelled::Instant(_)))
            })
        {
            let problem = format!(
                "the date has no time of day, and {} in a column that is not read may be it",
                quoted(&cells[*index].text)
            );
            let ignore = Setting::key("ignore", vec![setting.value.clone()]).ask("or else this");
            return Err(
                input.need(&problem, [setting.clone().ask("if that is the row's time"), ignore])
            );
        }
        match moment {
            Moment::One(time) => {
                clock.saw(time);
                Ok(time)
            }
            Moment::Repeated { earlier, later, .. } => {
                let depth = match &plan.values {
                    Values::Probes(Probes { depth: Some(depth), .. }) => Some(&depth.source),
                    _ => None,
                };
                let [depth, revision] = [depth, plan.revision.as_ref()]
                    .map(|own| own.map_or("", |own| &own.cell(cells).text));
                let chosen =
                    clock.choose(format!("{node_id}\n{depth}\n{revision}"), earlier, later);
                chosen.map_or_else(|| moment.only(input), Ok)
            }
        }
    }

    fn probe(&mut self, probes: &Probes, layer: &Layer) -> Result<Option<Probe>, String> {
        let soil_temperature_c = self.temperature(&layer.temperature)?;
        let moisture = layer.moisture.as_ref();
        let moisture = moisture.map(|own| self.moisture(probes, own, soil_temperature_c));
        let moisture = moisture.transpose()?.flatten().map(real);
        // The rest of the reading can do without one of these.
        let [bulk_ec, tension] = [&layer.bulk_ec, &layer.tension].map(|measure| {
            let read = measure.as_ref()?.read(self.cells, self.numbers);
            read.map_err(|reason| self.faults.push(reason)).ok()?.map(|value| real(value + 0.0))
        });
        let tension_kpa =
            tension.map(|own| if layer.is_potential { real(own.0.abs()) } else { own });
        if [moisture, soil_temperature_c, bulk_ec, tension_kpa] == [None; 4] {
            return Ok(None);
        }
        let depth_cm = match (layer.depth_cm, &probes.depth) {
            (named, Some(depth)) if named.is_none() || !probes.wide => {
                depth.read_depth(self.cells, self.numbers)?.or(named)
            }
            (named, _) => named,
        };
        let flags = probes.ismn_flags.as_ref().map_or("", |flags| &flags.cell(self.cells).text);
        let is_frozen = flags.split(',').any(|flag| ISMN_FROST.contains(&flag));
        let (depth_cm, frame) = (depth_cm.map(real), None);
        Ok(Some(Probe {
            depth_cm,
            moisture,
            soil_temperature_c,
            bulk_ec,
            tension_kpa,
            frame,
            is_frozen,
        }))
    }

    fn moisture(
        &self,
        probes: &Probes,
        measure: &Measure,
        celsius: Option<Real>,
    ) -> Result<Option<f64>, String> {
        let unit = probes.unit.as_ref().map_or("", |unit| &unit.cell(self.cells).text);
        match (measure.read_stated(self.cells, unit, self.numbers)?, probes.calibration) {
            (None, _) => Ok(None),
            (Some((count, _)), Some(curve)) => {
                let celsius =
                    celsius.map(|own| own.0).filter(|own| SOIL_TEMPERATURE_C.contains(own));
                curve.moisture(count, celsius).map(Some)
            }
            (Some((value, false)), None) if value > 1.0 => Err(format!(
                "{} = {value} is impossible in m3/m3: the probe has failed, or else the whole \
                 column is in another unit, which its header or mapping must state",
                measure.label
            )),
            (Some((value, _)), None) => Ok(Some(value + 0.0)),
        }
    }

    fn light(&mut self, light: &Light) -> Result<Vnir, String> {
        let (mut volts, mut absent) = ([real(0.0); VOLTS.len()], Vec::new());
        for ((measure, role), slot) in light.volts.iter().zip(&VOLTS).zip(&mut volts) {
            match measure.as_ref().map(|m| m.read(self.cells, self.numbers)).transpose()?.flatten()
            {
                Some(value) if VOLTS_RANGE.contains(&value) => *slot = real(value),
                Some(value) => {
                    let problem = format!("{} = {value} is impossible in volts", role.name);
                    let setting = Setting::entry("units", "vnir", "mV")
                        .ask("if that is the unit of all rows");
                    return Err(self.numbers.input.need(&problem, [setting]));
                }
                None => absent.push(role.name),
            }
        }
        let permittivity = self.permittivity(&light.permittivity)?;
        if permittivity.is_none() && !absent.is_empty() {
            return Err(format!("no value for {}, and no permittivity", absent.join(", ")));
        }
        let soil_temperature_c = self.temperature(&light.temperature)?;
        Ok(Vnir { volts: absent.is_empty().then_some(volts), permittivity, soil_temperature_c })
    }

    fn temperature(&mut self, measure: &Option<Measure>) -> Result<Option<Real>, String> {
        let Some(measure) = measure else { return Ok(None) };
        Ok(measure.read_celsius(self.cells, self.numbers, &mut self.faults)?.map(real))
    }

    /// The record can do without it, so an impossible one is dropped alone.
    fn permittivity(&mut self, measure: &Option<Measure>) -> Result<Option<Real>, String> {
        let Some(measure) = measure else { return Ok(None) };
        match measure.read(self.cells, self.numbers)? {
            Some(value) if !PERMITTIVITY_RANGE.contains(&value) => {
                let (label, (low, high)) = (&measure.label, PERMITTIVITY_RANGE.into_inner());
                self.faults
                    .push(format!("{label} = {value} is outside {low} to {high}, and is left out"));
                Ok(None)
            }
            value => Ok(value.map(real)),
        }
    }
}
