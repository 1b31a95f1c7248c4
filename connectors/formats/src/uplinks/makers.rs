//! The probes whose fields and bytes are known.
//!
//! Names follow dragino/dragino-end-node-decoder, TheThingsNetwork/lorawan-devices and
//! Milesight-IoT/SensorDecoders.

use std::collections::BTreeMap;

use serde_json::Value;

use super::fields::{cell, find};
use super::server::Uplink;
use super::{dragino, milesight};
use crate::header::squash;
use crate::input::quoted;

/// A logger's probes are numbered so. The first may have no number.
const PROBE_NUMBERS: [(&str, u8); 5] = [("", 1), ("1", 1), ("2", 2), ("3", 3), ("4", 4)];
/// What the makers' decoders give for a frame about the device itself.
const STATUS_FIELDS: &str = "SENSOR_MODEL FIRMWARE_VERSION hardware_version ipso_version \
    protocol_version device_status lorawan_class";
/// From Dragino's decoder that applies the user's own calibration to `water_SOIL`.
const CALIBRATED: &str = "Moisture_After_Cal";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Maker {
    Dragino,
    Milesight,
}

/// What a frame's bytes hold.
pub(super) enum Frame {
    /// The fields that a right decoder gives. Past readings are in `history`.
    Readings(Value),
    /// Permittivity and counts, in the place of moisture and temperature.
    Raw,
    /// News of the device, and no measurement.
    Status,
}

/// The names of one probe's moisture in percent, its temperature in °C and its bulk EC in µS/cm.
pub(super) struct Channel {
    pub moisture: String,
    pub temperature: String,
    pub bulk_ec: String,
    /// From 1.
    pub number: u8,
}

impl Maker {
    pub(super) const ALL: [Maker; 2] = [Maker::Dragino, Maker::Milesight];

    pub(super) fn name(self) -> &'static str {
        match self {
            Maker::Dragino => "dragino",
            Maker::Milesight => "milesight",
        }
    }

    /// The maker that a mapping's `preset` names.
    pub fn preset(name: Option<&str>) -> Result<Option<Maker>, String> {
        let Some(name) = name else { return Ok(None) };
        let found = Maker::ALL.into_iter().find(|own| own.name().eq_ignore_ascii_case(name.trim()));
        found.map(Some).ok_or_else(|| {
            let known = Maker::ALL.map(Maker::name).join(", ");
            format!("a mapping's preset {} is none of {known}", quoted(name))
        })
    }

    fn conductivities(self) -> &'static [&'static str] {
        match self {
            Maker::Dragino => &["conduct_SOIL", "conductivity_soil"],
            Maker::Milesight => &["ec", "conductivity", "electricity"],
        }
    }

    /// This maker's probes among some decoded fields.
    pub(super) fn channels(self, fields: &Value, port: u64, is_forced: bool) -> Vec<Channel> {
        let has = |name: &str| find(fields, name).is_some();
        let names = match self {
            Maker::Dragino => vec![("water_SOIL", "temp_SOIL"), ("moisture_soil", "temp_soil")],
            Maker::Milesight => {
                // Other makers use these words with other units.
                let has_ec = self.conductivities().iter().any(|name| has(name));
                if !(is_forced || port == milesight::PORT || (has_ec && has("battery"))) {
                    return Vec::new();
                }
                let mut names = vec![("moisture", "temperature"), ("soil_moisture", "temperature")];
                // Older decoders say humidity, as those of air sensors do, which have no EC.
                if has_ec && !has("moisture") {
                    names.push(("humidity", "temperature"));
                }
                names
            }
        };
        let bulk_ec = |suffix| {
            let mut names = self.conductivities().iter().map(|name| format!("{name}{suffix}"));
            names.clone().find(|name| has(name)).or(names.next()).unwrap_or_default()
        };
        let numbered = names.into_iter().flat_map(|(moisture, temperature)| {
            PROBE_NUMBERS.map(|(suffix, number)| Channel {
                bulk_ec: bulk_ec(suffix),
                moisture: format!("{moisture}{suffix}"),
                temperature: format!("{temperature}{suffix}"),
                number,
            })
        });
        numbered.filter(|channel| has(&channel.moisture)).collect()
    }

    /// What the bytes hold, if they are laid out as this maker's are.
    pub(super) fn frame(self, uplink: &Uplink) -> Option<Frame> {
        match (self, uplink.port) {
            (Maker::Dragino, port) => dragino::frame(port, &uplink.payload()),
            (Maker::Milesight, milesight::PORT) => milesight::frame(&uplink.payload()),
            (Maker::Milesight, _) => None,
        }
    }

    /// Whether an uplink shows, with no preset, that it is from one of this maker's soil probes.
    fn has_sent(self, uplink: &Uplink) -> bool {
        let Uplink { decoded, port, .. } = *uplink;
        match self {
            // Its air sensors have the same datalog, so it counts unless another model is named.
            Maker::Dragino
                if port == dragino::DATALOG_PORT && find(decoded, "DATALOG").is_some() =>
            {
                let model = decoded["Node_type"].as_str().or(uplink.model).map(squash);
                model.is_none_or(|model| model.trim_start_matches('l').starts_with("se0"))
            }
            Maker::Dragino => {
                !self.channels(decoded, port, false).is_empty()
                    || dragino::is_soil_status(port, &uplink.payload())
            }
            Maker::Milesight => {
                uplink.is_decoded() || matches!(self.frame(uplink), Some(Frame::Status))
            }
        }
    }

    /// Puts what the bytes say in the place of what the server's decoder made of them.
    ///
    /// A mapping may name the decoder's fields, so their names stay.
    fn correct(self, uplink: &Uplink, own: Value, units: &BTreeMap<String, String>) -> Value {
        let theirs = self.channels(uplink.decoded, uplink.port, true);
        let ours = self.channels(&own, uplink.port, true);
        if !uplink.is_decoded() || (ours.is_empty() && own.get("history").is_some()) {
            return own;
        }
        let mut fields = uplink.decoded.as_object().cloned().unwrap_or_default();
        let mut set = |name: &str, value: Option<&Value>| {
            if let Some(value) = value {
                fields.retain(|other, _| !other.eq_ignore_ascii_case(name));
                fields.insert(name.into(), value.clone());
            }
        };
        for probe in &ours {
            let named = theirs.iter().find(|other| other.number == probe.number).unwrap_or(probe);
            set(&named.moisture, find(&own, &probe.moisture));
            let unless_kept = |name, unit| find(&own, name).filter(|_| !units.contains_key(unit));
            set(&named.temperature, unless_kept(&probe.temperature, "soil_temperature"));
            set(&named.bulk_ec, unless_kept(&probe.bulk_ec, "bulk_ec"));
        }
        set("history", own.get("history"));
        fields.into()
    }
}

/// What an uplink holds. Where a maker's bytes are known they decide, as decoders can be wrong.
///
/// `None` means that the decoded fields stand. So do those that the mapping gives `units` for, as
/// for a decoder that gives another unit on purpose.
pub(super) fn checked(
    uplink: &Uplink,
    preset: Option<Maker>,
    units: &BTreeMap<String, String>,
) -> Option<Frame> {
    let makers = Maker::ALL.into_iter();
    let mut makers =
        makers.filter(|own| preset.map_or_else(|| own.has_sent(uplink), |p| p == *own));
    let from_bytes = makers.find_map(|maker| {
        // Under a preset, a device of another kind is known by its own decoder.
        let is_other = uplink.is_decoded() && !maker.has_sent(uplink);
        Some(match maker.frame(uplink).filter(|_| !is_other)? {
            Frame::Readings(own) => Frame::Readings(maker.correct(uplink, own, units)),
            other => other,
        })
    });
    from_bytes.or_else(|| says_raw(uplink.decoded).then_some(Frame::Raw))
}

/// Older decoders of Dragino's know no raw mode, and leave its bit in the sensor flag.
fn says_raw(fields: &Value) -> bool {
    let number = |name| find(fields, name).and_then(|value| cell(value).text.parse::<u8>().ok());
    let has_probe = !Maker::Dragino.channels(fields, dragino::READING_PORT, true).is_empty();
    let permittivity = |(suffix, _)| find(fields, &format!("Soil_dielectric_constant{suffix}"));
    match has_probe {
        true => number("Mod") == Some(1) || matches!(number("Sensor_flag"), Some(8..16)),
        false => PROBE_NUMBERS.into_iter().find_map(permittivity).is_some(),
    }
}

/// Whether decoded fields describe the device.
pub(super) fn is_status(fields: &Value) -> bool {
    STATUS_FIELDS.split(' ').any(|name| find(fields, name).is_some())
}

/// The field with a probe's moisture: the calibrated one, unless it was made of an error code.
pub(super) fn best_moisture<'a>(fields: &Value, channel: &'a Channel) -> &'a str {
    let percent = find(fields, &channel.moisture).map(|value| cell(value).text);
    let is_code = percent.is_some_and(|text| text.parse().is_ok_and(|value: f64| value > 100.0));
    if is_code || find(fields, CALIBRATED).is_none() { &channel.moisture } else { CALIBRATED }
}

/// Dragino's loggers go on reporting a moisture with no probe attached.
pub(super) fn check_attached(fields: &Value) -> Result<(), String> {
    let flag = find(fields, "s_flag").or_else(|| find(fields, "Sensor_flag"));
    match flag.is_some_and(|flag| matches!(cell(flag).text.as_str(), "0" | "0000")) {
        true => Err("the logger's sensor flag is 0: it has found no probe".into()),
        false => Ok(()),
    }
}

/// What Milesight's decoders report in place of a moisture.
pub(super) fn failures(fields: &Value) -> impl Iterator<Item = String> {
    let fields = fields.as_object().into_iter().flatten();
    let failed = fields.filter(|(name, _)| name.contains("moisture") && name.ends_with("_error"));
    failed.map(|(name, said)| {
        format!("the probe has failed: {} is {}", quoted(name), quoted(&cell(said).text))
    })
}
