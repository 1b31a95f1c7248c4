//! LoRaWAN uplinks that come by MQTT or by webhook. Neither can be asked for one again, so an
//! uplink that a mapping may have to mend is kept in the inbox.

mod inbox;
mod messages;
mod outage;
mod session;
mod subscriber;

use soilflow_engine::Registry;

pub use inbox::keep_from_webhook;

/// Adds the source that reads the farm's MQTT broker.
pub fn register(registry: &mut Registry) {
    registry.source("MQTT", session::PREFIX, subscriber::read);
}
