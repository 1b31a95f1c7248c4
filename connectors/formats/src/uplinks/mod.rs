//! LoRaWAN uplinks from commercial probes.
//!
//! Each is judged alone, since one file or topic carries many kinds of device. A mapping's fields
//! come first where an uplink has them, then a known maker's, then the normalized payload. A known
//! maker's fields are checked against the bytes.

mod advice;
mod dragino;
mod fields;
mod layers;
mod makers;
mod milesight;
mod server;
mod temperatures;

use std::ops::RangeInclusive;

use serde_json::Value;
use soilflow_records::{Digest, Measurement, NodeRecord, Probe, Time, real};

use crate::columns::{self, Source};
use crate::date::{Spelled, spelled};
use crate::input::{Input, quoted};
use crate::instant::{FIRST_NODE_YEAR, instant, plausible};
use crate::measure::{Measure, unknown_unit};
use crate::node_rows::plan::ask_unit;
use crate::number::{Marks, Numbers};
use crate::table::{Cell, tidy};
use crate::units::{Quantity, Scale};
use fields::{cell, find};
use layers::Layer;
use makers::Frame;
pub(crate) use makers::Maker;
pub(crate) use server::envelope;
use server::{Uplink, plain_eui};

/// What Dragino's loggers report, in °C, where no thermometer answers.
const NO_THERMOMETER: RangeInclusive<f64> = 327.6..=327.67;
/// What the makers' probes send in a word that they could not measure.
const FAILED_WORDS: [&str; 2] = ["65535", "65533"];

/// Whether some bytes are one message of a LoRaWAN server, which may rightly hold no reading.
pub fn is_uplink(bytes: &[u8]) -> bool {
    serde_json::from_slice(bytes).is_ok_and(|message| envelope(&message).is_some())
}

/// The records in a network server's message, and the faults that cost any part of it.
pub(crate) fn read(
    json: &str,
    preset: Option<Maker>,
    input: Input,
) -> (Vec<NodeRecord>, Vec<String>) {
    let envelope: Value = serde_json::from_str(json).unwrap_or_default();
    let uplink = match Uplink::new(&envelope) {
        Ok(Some(uplink)) => uplink,
        Ok(None) => return (Vec::new(), Vec::new()),
        Err(reason) => return (Vec::new(), vec![reason]),
    };
    let numbers = Numbers::new(input, Marks::default(), true);
    let (records, faults) = (Vec::new(), Vec::new());
    let mut reader = Reader { uplink: &uplink, preset, input, numbers: &numbers, records, faults };
    reader.read();
    let Reader { records, mut faults, .. } = reader;
    faults.dedup();
    if let (Some(first), Some(device)) = (faults.first_mut(), uplink.device()) {
        *first = format!("uplink from {}: {first}", quoted(device));
    }
    (records, faults)
}

struct Reader<'a> {
    uplink: &'a Uplink<'a>,
    preset: Option<Maker>,
    input: Input<'a>,
    numbers: &'a Numbers<'a>,
    records: Vec<NodeRecord>,
    faults: Vec<String>,
}

fn measure(label: &str, value: Cell, quantity: Quantity, scale: Option<Scale>) -> Measure {
    let label = label.into();
    Measure { source: Source::Constant(value), label, depth_cm: None, scale, quantity }
}

fn stated_time(value: &Value) -> Result<Time, String> {
    let text = cell(value).text;
    match spelled(&text) {
        Some(Spelled::Instant(time)) => Ok(time),
        _ => Err(format!("a reading's own time, {}, is unreadable", quoted(&text))),
    }
}

impl Reader<'_> {
    fn read(&mut self) {
        let uplink = self.uplink;
        let own = match makers::checked(uplink, self.preset, &self.input.mapping.units) {
            Some(Frame::Status) => return,
            Some(Frame::Raw) => return self.faults.push(advice::RAW_MODE.into()),
            Some(Frame::Readings(fields)) => Some(fields),
            None => None,
        };
        let decoded = own.as_ref().unwrap_or(uplink.decoded);
        self.take(decoded, None, self.layers(decoded, true));
        // A logger sends what it measured during an outage later, each with its own time.
        for past in decoded["history"].as_array().into_iter().flatten() {
            if let Some(time) = past.get("timestamp") {
                self.take(past, Some(time), self.layers(past, false));
            }
        }
        if self.is_untouched() {
            for entry in uplink.normalized.as_array().into_iter().flatten() {
                let layer = self.normalized(entry).map(Vec::from_iter);
                self.take(entry, entry.get("time"), layer);
            }
        }
        if self.is_untouched() && !makers::is_status(decoded) && !uplink.is_for_the_network() {
            self.faults.push(match uplink.is_decoded() || own.is_some() {
                true => advice::no_moisture(decoded, self.input),
                false => advice::undecoded(uplink, self.preset, self.input),
            });
        }
    }

    fn is_untouched(&self) -> bool {
        self.records.is_empty() && self.faults.is_empty()
    }

    /// Turns the layers of one moment into records or faults. `time` is that of a past moment.
    fn take(&mut self, fields: &Value, time: Option<&Value>, layers: Result<Vec<Layer>, String>) {
        self.faults.extend(makers::failures(fields));
        for layer in layers.map_err(|reason| self.faults.push(reason)).unwrap_or_default() {
            match self.record(fields, time, &layer) {
                Ok(record) => self.records.extend(record),
                Err(reason) => self.faults.push(reason),
            }
        }
    }

    /// What the mapping gives for one of soilflow's names, if this uplink has it.
    fn mapped(&self, fields: &Value, name: &str) -> Option<Cell> {
        let path = self.input.mapping.columns.get(name)?;
        find(fields, path).or_else(|| self.in_envelope(path)).map(cell)
    }

    /// The node that the mapping's `devices` give to this device.
    fn mapped_node(&self) -> Option<&str> {
        let eui = self.uplink.eui()?;
        let mut devices = self.input.mapping.devices.iter();
        devices.find(|(own, _)| plain_eui(own) == eui).map(|(_, node)| node.trim())
    }

    fn in_envelope(&self, path: &str) -> Option<&Value> {
        find(self.uplink.envelope, path.strip_prefix("result.").unwrap_or(path))
    }

    fn mapped_or_constant(&self, fields: &Value, name: &str) -> Option<Cell> {
        let constant = || Some(Cell { text: self.input.mapping.constant(name)?, typed: false });
        self.mapped(fields, name).or_else(constant)
    }

    fn mapped_scale(&self, name: &str, quantity: Quantity) -> Result<Option<Scale>, String> {
        let scale =
            |unit: &String| quantity.scale(unit).ok_or_else(|| unknown_unit(name, unit, quantity));
        self.input.mapping.units.get(name).map(scale).transpose()
    }

    fn record(
        &mut self,
        fields: &Value,
        past: Option<&Value>,
        layer: &Layer,
    ) -> Result<Option<NodeRecord>, String> {
        let (input, numbers) = (self.input, self.numbers);
        let named = |name: &str| Cell { text: tidy(name).into(), typed: false };
        let mapped = layer
            .node_id
            .as_deref()
            .or(self.mapped_node())
            .map(named)
            .or_else(|| self.mapped(fields, "node_id"));
        let device = self.uplink.described(mapped.is_some()).map(Box::new);
        let node_id = mapped.or_else(|| self.uplink.device().map(named)).map(Source::Constant);
        let node_id = columns::name(node_id.as_ref(), &[], input)?.ok_or("it names no device")?;
        let past = past.map(stated_time).transpose()?;
        let time = match (past, self.mapped(fields, "time")) {
            (Some(time), _) => time,
            (None, Some(time)) => {
                instant(&time.text, input.mapping.date_order, input.mapping.time_zone, input)?
            }
            (None, None) => self.uplink.received()?,
        };
        let time = plausible(time, FIRST_NODE_YEAR, input)?;
        let revision = self.mapped_or_constant(fields, "revision").unwrap_or_default();
        let revision = numbers.revision(&revision)?;

        let depth_cm = match (layer.depth_cm, self.mapped_or_constant(fields, "depth_cm")) {
            (None, Some(depth)) => {
                let scale = self.mapped_scale("depth_cm", Quantity::Length)?;
                measure("depth_cm", depth, Quantity::Length, scale).read_depth(&[], numbers)?
            }
            (depth_cm, _) => depth_cm,
        };
        let moisture = layer.moisture.as_ref().map(|own| self.moisture(fields, own));
        let (depth_cm, moisture) = (depth_cm.map(real), moisture.transpose()?.map(real));
        let temperature = layer.temperature.as_ref().and_then(|own| {
            let read = own.read_celsius(&[], numbers, &mut self.faults);
            read.map_err(|why| self.faults.push(why)).ok()?
        });
        let soil_temperature_c =
            temperature.filter(|read| !NO_THERMOMETER.contains(read)).map(real);
        let [bulk_ec, tension] = [&layer.bulk_ec, &layer.tension].map(|measure| {
            let read = self.with_unit(measure.as_ref()?);
            read.map_err(|why| self.faults.push(why)).ok()?
        });
        let (bulk_ec, tension_kpa) = (bulk_ec.map(real), tension.map(|own| real(own.abs())));
        if [moisture, soil_temperature_c, bulk_ec, tension_kpa] == [None; 4] {
            return Ok(None);
        }
        // The readings in one frame are not repeats of each other.
        let frame = (self.uplink.identity(), depth_cm, moisture.unwrap_or_default(), past);
        let (frame, is_frozen) = (Some(Digest::of(&frame)), false);
        let probe = Probe {
            depth_cm,
            moisture,
            soil_temperature_c,
            bulk_ec,
            tension_kpa,
            frame,
            is_frozen,
        };
        Ok(Some(NodeRecord {
            node_id: node_id.into(),
            time,
            revision,
            device,
            measurement: Measurement::Probe(probe),
        }))
    }

    /// A conductivity or a tension, whose unit no value can show.
    fn with_unit(&self, measure: &Measure) -> Result<Option<f64>, String> {
        let (label, written) = (quoted(&measure.label), &measure.source.cell(&[]).text);
        match measure.read_stated(&[], "", self.numbers)? {
            Some((_, false)) => {
                Err(self.input.need(&format!("{label} has no unit"), [ask_unit(measure.quantity)]))
            }
            Some(_) if FAILED_WORDS.contains(&written.as_str()) => {
                Err(format!("{label} is {written}, which stands for a failed measurement"))
            }
            read => Ok(read.map(|(value, _)| value + 0.0)),
        }
    }

    fn moisture(&self, fields: &Value, moisture: &Measure) -> Result<f64, String> {
        let unit = self.mapped_or_constant(fields, "moisture_unit");
        let unit = unit.filter(|_| moisture.scale.is_none()).unwrap_or_default();
        let (label, written) = (&moisture.label, quoted(&moisture.source.cell(&[]).text));
        match moisture.read_stated(&[], &unit.text, self.numbers)? {
            None => Err(format!("its moisture is missing: {label} is {written}")),
            Some((_, false)) => Err(advice::no_unit(label, self.input)),
            Some((value @ 0.0..=1.0, true)) => Ok(value + 0.0),
            Some(_) => Err(format!(
                "{label} is {written}, which is outside 0 to 100%: the probe is absent or has \
                 failed, or the unit is wrong"
            )),
        }
    }
}
