//! Which of an uplink's fields are one probe's.

use serde_json::Value;

use super::fields::{cell, find};
use super::makers::{self, Channel, Maker};
use super::{Reader, advice, measure, temperatures};
use crate::measure::Measure;
use crate::node_rows::plan::role_of;
use crate::units::Quantity::{self, Conductivity, Length, Moisture, Temperature, Tension};
use crate::units::Scale;

const PERCENT: Scale = Scale::times(0.01);
const MICROSIEMENS_A_CM: Scale = Scale::times(0.001);
const AS_STORED: Scale = Scale::times(1.0);

/// One probe's values.
#[derive(Default)]
pub(super) struct Layer {
    pub moisture: Option<Measure>,
    pub tension: Option<Measure>,
    pub bulk_ec: Option<Measure>,
    pub temperature: Option<Measure>,
    pub depth_cm: Option<f64>,
    /// Where a mapping makes this probe a node of its own.
    pub node_id: Option<String>,
}

fn field(fields: &Value, name: &str, quantity: Quantity, scale: Scale) -> Option<Measure> {
    find(fields, name).map(|value| measure(name, cell(value), quantity, Some(scale)))
}

impl Layer {
    /// Gives what the mapping leaves open from a known maker's probe.
    fn complete(&mut self, fields: &Value, channel: &Channel) {
        let temperature = field(fields, &channel.temperature, Temperature, AS_STORED);
        let bulk_ec = field(fields, &channel.bulk_ec, Conductivity, MICROSIEMENS_A_CM);
        for (mapped, own) in [(&mut self.temperature, temperature), (&mut self.bulk_ec, bulk_ec)] {
            match (mapped.as_mut(), own) {
                (None, own) => *mapped = own,
                (Some(it), Some(own)) if it.source == own.source => {
                    it.scale = it.scale.or(own.scale)
                }
                _ => {}
            }
        }
        self.moisture.iter_mut().for_each(|own| own.scale = own.scale.or(Some(PERCENT)));
    }
}

impl Reader<'_> {
    /// The probes among some fields. Only the present ones may be found from the envelope.
    pub(super) fn layers(&self, fields: &Value, is_present: bool) -> Result<Vec<Layer>, String> {
        let mapping = self.input.mapping;
        let makers = Maker::ALL.into_iter().filter(|own| self.preset.is_none_or(|p| p == *own));
        let mut channels =
            makers.map(|own| own.channels(fields, self.uplink.port, self.preset.is_some()));
        let channels = channels.find(|channels| !channels.is_empty()).unwrap_or_default();
        if !channels.is_empty() {
            makers::check_attached(fields)?;
        }
        let at = |path: Option<&String>, quantity| -> Result<Option<Measure>, String> {
            let Some(path) = path else { return Ok(None) };
            let value =
                find(fields, path).or_else(|| self.in_envelope(path).filter(|_| is_present));
            let (Some(value), name) = (value, role_of(quantity).name) else { return Ok(None) };
            // soilflow's own names have their units.
            let is_own = matches!(quantity, Tension | Conductivity) && path == name;
            let scale = self.mapped_scale(name, quantity)?.or(is_own.then_some(AS_STORED));
            Ok(Some(measure(path, cell(value), quantity, scale)))
        };
        let mapped = |[moisture, tension, bulk_ec, temperature]: [Option<&String>; 4]| {
            let (moisture, tension) = (at(moisture, Moisture)?, at(tension, Tension)?);
            let (bulk_ec, temperature) =
                (at(bulk_ec, Conductivity)?, at(temperature, Temperature)?);
            Ok::<_, String>(Layer { moisture, tension, bulk_ec, temperature, ..Layer::default() })
        };

        let columns = Quantity::OF_PROBES.map(|own| mapping.columns.get(role_of(own).name));
        let (named, mut single) = (temperatures::of_the_soil(fields), columns);
        if columns[..3].iter().any(Option::is_some) {
            single[3] = single[3].or(named.as_ref());
        }
        let depths = mapping.depths.iter().map(|own| (Some(own), own.columns()));
        let mut layers = Vec::new();
        for (depth, paths) in depths.chain([(None, single)]) {
            let mut layer = mapped(paths)?;
            // A temperature alone counts only where nothing else is named: other devices have one too.
            let is_there = match paths {
                [None, None, None, _] => layer.temperature.is_some(),
                _ => [&layer.moisture, &layer.tension, &layer.bulk_ec]
                    .iter()
                    .any(|own| own.is_some()),
            };
            let amends_a_makers =
                depth.is_none() && layer.moisture.is_none() && !channels.is_empty();
            if !is_there || amends_a_makers {
                continue;
            }
            let known = layer.moisture.as_ref().and_then(|moisture| {
                let name = moisture.label.rsplit('.').next()?;
                channels.iter().find(|own| {
                    let names = [own.moisture.as_str(), makers::best_moisture(fields, own)];
                    names.iter().any(|known| known.eq_ignore_ascii_case(name))
                })
            });
            match known {
                Some(channel) => layer.complete(fields, channel),
                None => {
                    let read = layer.temperature.as_ref().map(|own| own.label.as_str());
                    temperatures::account(fields, read, self.input);
                }
            }
            let node_id = depth.and_then(|own| own.node_id.clone());
            layers.push(Layer { depth_cm: depth.map(|own| own.depth_cm), node_id, ..layer });
        }
        match &channels[..] {
            _ if !layers.is_empty() => {}
            [] => {}
            [only] if only.number == 1 => {
                let moisture =
                    field(fields, makers::best_moisture(fields, only), Moisture, PERCENT);
                layers.push_mut(Layer { moisture, ..mapped(columns)? }).complete(fields, only);
            }
            several => return Err(advice::no_depths(several, self.input)),
        }
        Ok(layers)
    }

    /// An entry in the schema of TheThingsNetwork/lorawan-devices: percent, °C, dS/m and cm.
    pub(super) fn normalized(&self, entry: &Value) -> Result<Option<Layer>, String> {
        let depth = field(entry, "soil.depth", Length, AS_STORED);
        let layer = Layer {
            moisture: field(entry, "soil.moisture", Moisture, PERCENT),
            bulk_ec: field(entry, "soil.ec", Conductivity, AS_STORED),
            temperature: field(entry, "soil.temperature", Temperature, AS_STORED),
            depth_cm: depth.map_or(Ok(None), |own| own.read_depth(&[], self.numbers))?,
            ..Layer::default()
        };
        let values = [&layer.moisture, &layer.bulk_ec, &layer.temperature];
        Ok(values.iter().any(|own| own.is_some()).then_some(layer))
    }
}
