//! The envelopes of ChirpStack v4 (its `integration.proto`) and The Things Stack (`ApplicationUp`).
//!
//! Both are Protocol Buffers written as JSON, which leaves out whatever is zero or empty.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;
use soilflow_records::{Device, Digest, Time};

use crate::input::quoted;
use crate::table::tidy;

/// ChirpStack names its event outside the message. Only events other than uplinks and joins have
/// these fields.
const CHIRPSTACK_EVENTS: &str = "downlinkId gatewayId queueItemId acknowledged description code \
    level gwCnt margin batteryLevel externalPowerSource batteryLevelUnavailable location \
    integrationName";
const CHIRPSTACK_UPLINK: &str = "fPort fCnt data object rxInfo";
const THINGS_STACK_EVENTS: &str = "join_accept uplink_normalized downlink_ack downlink_nack \
    downlink_sent downlink_failed downlink_queued downlink_queue_invalidated location_solved \
    service_data";

/// A network server's message: the value itself, or what the storage API or the console wraps.
pub(crate) fn envelope(value: &Value) -> Option<&Value> {
    [value, &value["result"], &value["data"]].into_iter().find(|message| {
        message["end_device_ids"].is_object() || message["deviceInfo"]["devEui"].is_string()
    })
}

/// One frame from a device. What a message lacks is null.
pub(super) struct Uplink<'a> {
    pub envelope: &'a Value,
    pub decoded: &'a Value,
    /// Measurements in The Things Stack's common schema.
    pub normalized: &'a Value,
    pub port: u64,
    /// The device's model, if The Things Stack has it from its repository.
    pub model: Option<&'a str>,
    name: &'a Value,
    /// An application in which no other device can have that name.
    unique_in: &'a Value,
    eui: &'a Value,
    session: [&'a Value; 2],
    counter: u64,
    payload: &'a Value,
    received: Option<Time>,
}

fn text(value: &Value) -> Option<&str> {
    value.as_str().map(str::trim).filter(|text| !text.is_empty())
}

fn whole(value: &Value) -> u64 {
    value.as_f64().or_else(|| text(value)?.parse().ok()).unwrap_or(0.0) as u64
}

fn time(value: &Value) -> Option<Time> {
    text(value)?.parse().ok()
}

impl<'a> Uplink<'a> {
    /// `None` for a routine event, such as a join. Fails on any other message that is no uplink.
    pub fn new(envelope: &'a Value) -> Result<Option<Uplink<'a>>, String> {
        match envelope["end_device_ids"].is_object() {
            true => Uplink::things_stack(envelope),
            false => Uplink::chirpstack(envelope),
        }
    }

    fn things_stack(envelope: &'a Value) -> Result<Option<Uplink<'a>>, String> {
        let (ids, message) = (&envelope["end_device_ids"], &envelope["uplink_message"]);
        if !message.is_object() {
            return other_event(has_any(envelope, THINGS_STACK_EVENTS), &ids["device_id"]);
        }
        if envelope["simulated"] == true {
            return Err("the uplink was simulated in The Things Stack, not measured".into());
        }
        Ok(Some(Uplink {
            envelope,
            decoded: &message["decoded_payload"],
            normalized: &message["normalized_payload"],
            port: whole(&message["f_port"]),
            model: text(&message["version_ids"]["model_id"]),
            name: &ids["device_id"],
            unique_in: &ids["application_ids"]["application_id"],
            eui: &ids["dev_eui"],
            session: [&ids["dev_addr"], &message["session_key_id"]],
            counter: whole(&message["f_cnt"]),
            payload: &message["frm_payload"],
            // The outer time is when the application server got it, which may be after a queue.
            received: time(&message["received_at"]).or_else(|| time(&envelope["received_at"])),
        }))
    }

    fn chirpstack(envelope: &'a Value) -> Result<Option<Uplink<'a>>, String> {
        let (device, gateways) = (&envelope["deviceInfo"], envelope["rxInfo"].as_array());
        if envelope["code"] == "UPLINK_CODEC" {
            let [name, said] = [&device["deviceName"], &envelope["description"]]
                .map(|value| quoted(text(value).unwrap_or_default()));
            return Err(format!("ChirpStack could not decode an uplink from {name}: {said}"));
        }
        let is_event = has_any(envelope, CHIRPSTACK_EVENTS);
        if is_event || !has_any(envelope, CHIRPSTACK_UPLINK) {
            return other_event(is_event || has_any(envelope, "devAddr"), &device["deviceName"]);
        }
        let at_server = gateways.into_iter().flatten().filter_map(|rx| time(&rx["nsTime"])).min();
        Ok(Some(Uplink {
            envelope,
            decoded: &envelope["object"],
            normalized: &Value::Null,
            port: whole(&envelope["fPort"]),
            model: None,
            name: &device["deviceName"],
            unique_in: &Value::Null,
            eui: &device["devEui"],
            session: [&envelope["devAddr"], &Value::Null],
            counter: whole(&envelope["fCnt"]),
            payload: &envelope["data"],
            // `time` is by a gateway's clock wherever a gateway has one, right or wrong.
            received: at_server.or_else(|| time(&envelope["time"])),
        }))
    }

    pub fn device(&self) -> Option<&'a str> {
        text(self.name).or(text(self.eui))
    }

    pub fn eui(&self) -> Option<String> {
        text(self.eui).map(plain_eui)
    }

    /// The device, if the message has its EUI. `is_mapped` says that a mapping names its node.
    pub fn described(&self, is_mapped: bool) -> Option<Device> {
        let (name, unique_in) =
            (tidy(self.device()?).into(), text(self.unique_in).map(String::from));
        Some(Device { eui: text(self.eui)?.into(), name, unique_in, is_mapped })
    }

    pub fn is_decoded(&self) -> bool {
        self.decoded.as_object().is_some_and(|fields| !fields.is_empty())
    }

    /// Port 0 carries only the commands of the network.
    pub fn is_for_the_network(&self) -> bool {
        self.port == 0 && !self.is_decoded() && self.normalized.is_null()
    }

    /// When the network server received it.
    pub fn received(&self) -> Result<Time, String> {
        self.received.ok_or_else(|| "its time of reception is missing or unreadable".into())
    }

    /// The bytes that the device sent.
    pub fn payload(&self) -> Vec<u8> {
        text(self.payload).and_then(|text| BASE64_STANDARD.decode(text).ok()).unwrap_or_default()
    }

    /// What every delivery of this frame has in common. A rejoin starts another session.
    pub fn identity(&self) -> Digest {
        let (device, session) = (text(self.eui).or(self.device()), self.session.map(text));
        Digest::of(&(device, session, self.counter, self.port, text(self.payload)))
    }
}

/// An EUI in upper case, without the marks that people put between its bytes.
pub(super) fn plain_eui(eui: &str) -> String {
    eui.replace([' ', ':', '-'], "").to_uppercase()
}

fn has_any(message: &Value, fields: &str) -> bool {
    fields.split(' ').any(|name| message.get(name).is_some())
}

fn other_event<T>(is_known: bool, device: &Value) -> Result<Option<T>, String> {
    let device = quoted(text(device).unwrap_or_default());
    match is_known {
        true => Ok(None),
        false => Err(format!("the message about {device} is no uplink, and no known event")),
    }
}
