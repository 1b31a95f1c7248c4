//! Kafka topics, in and out.
//!
//! The reader joins no consumer group and commits no offsets to the broker. Its positions are
//! stored with the records that they follow, in the journal.

mod client;
mod gap;
mod health;
mod mark;
mod progress;
mod reader;
mod received;
mod survey;
mod turns;
mod witness;
mod writer;

use std::time::Duration;

use anyhow::{Context, Result};
use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;
use soilflow_settings::Kafka;

pub use gap::Gap;
pub use progress::{Landmark, Partition, Position};
pub use reader::{Outdated, Polled, Reader};
pub use received::{Headers, Received};
pub use writer::Writer;

/// How long the brokers have to answer a question.
const TIMEOUT: Duration = Duration::from_secs(15);

/// The content of a message to send.
#[derive(Default)]
pub struct Message {
    /// The node that it is from.
    pub key: Option<String>,
    /// The record, file or IQ samples.
    pub value: Vec<u8>,
    /// The header `sigmf`: the metadata of a chirp.
    pub sigmf: Option<Vec<u8>>,
    /// The header `file`: the name of the file that the value is.
    pub file: Option<String>,
    /// The header `reference`: where in the farm's outbox the file is, in place of a value.
    pub reference: Option<String>,
}

/// Our defaults, then the user's properties, then what our guarantees rest on.
fn config(
    kafka: &Kafka,
    defaults: &[(&str, &str)],
    fixed: &[(&str, &str)],
) -> Result<ClientConfig> {
    let mut config = ClientConfig::new();
    config.set("client.id", "soilflow");
    // Its log is never shown, and would overtake its errors in the queue that both come by.
    config.set("log_level", "0").set_log_level(RDKafkaLogLevel::Emerg);
    config.extend(defaults.iter().map(|(key, value)| (key.to_string(), value.to_string())));
    config.extend(kafka.properties());
    config.extend(fixed.iter().map(|(key, value)| (key.to_string(), value.to_string())));
    config.set(
        "bootstrap.servers",
        kafka.brokers().context("farm.toml sets no brokers under [kafka]")?,
    );
    Ok(config)
}

/// rdkafka's own message repeats the value, which may be a password.
fn refused(error: rdkafka::error::KafkaError) -> anyhow::Error {
    match error {
        rdkafka::error::KafkaError::ClientConfig(_, cause, key, _) => {
            anyhow::anyhow!("[kafka] in farm.toml: librdkafka refuses `{key}`: {cause}")
        }
        other => anyhow::Error::new(other)
            .context("cannot make a Kafka client from [kafka] in farm.toml"),
    }
}

fn unreachable(kafka: &Kafka) -> String {
    format!("no answer from the Kafka brokers at {}", kafka.brokers().unwrap_or_default())
}
