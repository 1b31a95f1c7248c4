//! From one MQTT message to readings, a reject, or a line in the inbox.

use anyhow::{Context, Result};
use serde_json::Value;
use soilflow_engine::sources::{Decoded, Delivery, Place, SourceContext};
use soilflow_mqtt::Message;
use soilflow_records::Digest;
use soilflow_store::write_synced;

use crate::inbox::{Kept, mqtt_file};

/// What `rejects` and `input_columns` call the broker's messages.
pub(crate) const SOURCE: &str = "mqtt";
/// The folder of `data` with the messages that have rejects, each named by its hash.
const REJECTED: &str = "rejected-mqtt";
/// The longest message that is decoded. An uplink has a few kilobytes.
const MOST_BYTES: usize = 256 << 10;

/// Decodes the messages of a run.
#[derive(Default)]
pub(crate) struct Messages {
    kept: Kept,
    /// How many it has written into the inbox.
    pub newly_kept: usize,
}

impl Messages {
    /// Adds what comes of a message to a delivery. One that is not all taken in is first on disk,
    /// whole. After an error it is not, and must not be acknowledged.
    pub fn take(
        &mut self,
        context: &SourceContext,
        Message { topic, payload, .. }: &Message,
        delivery: &mut Delivery,
    ) -> Result<()> {
        // An empty message only clears a retained one.
        if is_other_event(topic) || payload.is_empty() {
            return Ok(());
        }
        // A place that follows from the content makes a redelivery the same reject.
        let (farm, name) = (&context.farm, Digest::of_bytes(payload).to_string());
        let path = farm.data().join(REJECTED).join(name);
        let place = Place::part(SOURCE, format!("{topic} (kept as {})", farm.name_of(&path)));
        match object(payload) {
            Err(reason) => delivery.reject(place, reason),
            Ok(json) => {
                let file = mqtt_file(context.options.now());
                match context.decode_pushed(payload, &file, &place, delivery)? {
                    Decoded::Rejected => {}
                    Decoded::Taken => return Ok(()),
                    Decoded::Unreadable => {
                        self.newly_kept += usize::from(self.kept.add(farm, &file, &json)?);
                        return Ok(());
                    }
                }
            }
        }
        write_synced(&path, &payload[..], true)
            .with_context(|| format!("cannot write to data/{REJECTED}"))
    }
}

/// The error is the reason to reject it.
fn object(payload: &[u8]) -> Result<Value, String> {
    if payload.len() > MOST_BYTES {
        return Err(format!("it has {} bytes, and an uplink at most {MOST_BYTES}", payload.len()));
    }
    let json = serde_json::from_slice(payload).ok().filter(Value::is_object);
    json.ok_or_else(|| {
        "an uplink must be one JSON object; set the network server's encoding to JSON".into()
    })
}

/// Whether a topic is that of a downlink, or of a ChirpStack event other than an uplink. The
/// Things Stack's other events say what they are themselves.
pub(crate) fn is_other_event(topic: &str) -> bool {
    match Vec::from_iter(topic.split('/'))[..] {
        [.., "device", _, "event", event] => event != "up",
        [.., "device", _, "command", _] | [.., "devices", _, "down", _] => true,
        _ => false,
    }
}
