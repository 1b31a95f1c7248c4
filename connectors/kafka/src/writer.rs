//! Sends messages, and waits until the brokers have them.

use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::{ClientConfig, ClientContext};
use soilflow_settings::Kafka;

use crate::{Message, TIMEOUT};

/// For a topic that the writer has to create.
const PARTITIONS: i32 = 3;

/// Keeps the first failed delivery.
#[derive(Default)]
struct Deliveries(Mutex<Option<KafkaError>>);

impl ClientContext for Deliveries {}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let (Err((error, _)), Ok(mut first)) = (result, self.0.lock()) {
            first.get_or_insert_with(|| error.clone());
        }
    }
}

/// A producer for one topic.
pub struct Writer {
    producer: BaseProducer<Deliveries>,
    topic: String,
}

impl Writer {
    /// Reaches the brokers, and creates the topic if there is none.
    pub fn connect(kafka: &Kafka, topic: String) -> Result<Writer> {
        // One request at a time keeps a file's versions in order, also across retries.
        let defaults =
            [("message.timeout.ms", "60000"), ("max.in.flight.requests.per.connection", "1")];
        let config = crate::config(kafka, &defaults, &[("acks", "all")])?;
        let producer: BaseProducer<_> =
            config.create_with_context(Deliveries::default()).map_err(crate::refused)?;
        let exists = |name: Option<&str>| -> Result<bool> {
            let metadata = producer
                .client()
                .fetch_metadata(name, TIMEOUT)
                .context(crate::unreachable(kafka))?;
            Ok(metadata
                .topics()
                .iter()
                .any(|found| found.name() == topic && !found.partitions().is_empty()))
        };
        // Asking for it by name makes some brokers create it.
        if !exists(None)? && !exists(Some(&topic))? {
            create(&config, &topic).with_context(|| format!("cannot create the topic {topic}"))?;
        }
        Ok(Writer { producer, topic })
    }

    /// Queues a message. Messages without a key go to partition 0, which keeps them in order.
    pub fn send(&self, message: &Message) -> Result<()> {
        let (file, reference) = (message.file.as_deref(), message.reference.as_deref());
        let headers = [
            ("sigmf", message.sigmf.as_deref()),
            ("file", file.map(str::as_bytes)),
            ("reference", reference.map(str::as_bytes)),
        ];
        let headers = headers.into_iter().filter(|(_, value)| value.is_some());
        let headers = headers
            .fold(OwnedHeaders::new(), |all, (key, value)| all.insert(Header { key, value }));
        let record =
            BaseRecord::<str, [u8]>::to(&self.topic).payload(&message.value).headers(headers);
        let mut record = match &message.key {
            Some(key) => record.key(key),
            None => record.partition(0),
        };
        loop {
            match self.producer.send(record) {
                Ok(()) => break,
                Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), again)) => {
                    record = again
                }
                Err((error, _)) => {
                    return Err(error).with_context(|| format!("cannot send to {}", self.topic));
                }
            }
            self.producer.poll(Duration::from_millis(50));
        }
        self.producer.poll(Duration::ZERO);
        Ok(())
    }

    /// Waits until every message has been delivered, or has failed.
    pub fn flush(&self) -> Result<()> {
        // rdkafka's own `flush` looks only every 100 ms.
        while self.producer.in_flight_count() > 0 {
            self.producer.poll(Duration::from_millis(1));
        }
        match self.producer.context().0.lock().ok().and_then(|mut first| first.take()) {
            Some(error) => Err(error)
                .with_context(|| format!("the brokers did not take a message for {}", self.topic)),
            None => Ok(()),
        }
    }
}

fn create(config: &ClientConfig, topic: &str) -> Result<()> {
    let admin: AdminClient<DefaultClientContext> = config.create()?;
    // −1 leaves the number of replicas to the broker.
    let new = NewTopic::new(topic, PARTITIONS, TopicReplication::Fixed(-1));
    let options = AdminOptions::new().request_timeout(Some(TIMEOUT));
    for created in futures::executor::block_on(admin.create_topics([&new], &options))? {
        match created {
            Ok(_) | Err((_, RDKafkaErrorCode::TopicAlreadyExists)) => {}
            Err((_, cause)) => bail!("{cause}"),
        }
    }
    Ok(())
}
