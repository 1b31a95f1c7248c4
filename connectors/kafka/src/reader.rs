//! Reads every partition of some topics from given offsets.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{BorrowedMessage, Headers};
use rdkafka::{Message as _, Offset, TopicPartitionList};
use soilflow_settings::Kafka;

use crate::{Message, TIMEOUT};

/// The next offset to read, by partition.
pub type Offsets = BTreeMap<i32, i64>;

/// A message, and where it was.
pub struct Received {
    /// Its topic.
    pub topic: String,
    /// Its partition.
    pub partition: i32,
    /// Its offset.
    pub offset: i64,
    /// Its content.
    pub message: Message,
}

/// A stored offset that the broker no longer has. Reading goes on from the oldest that it does.
pub struct Gap {
    /// The topic.
    pub topic: String,
    /// The partition.
    pub partition: i32,
    /// What happened.
    pub cause: String,
}

/// A consumer of whole topics.
pub struct Reader {
    consumer: BaseConsumer,
    unreachable: String,
    cluster: String,
    assigned: BTreeSet<(String, i32)>,
    offsets: BTreeMap<String, Offsets>,
    /// The ends that partitions had when they were assigned, until reading gets there.
    backlog: BTreeMap<(String, i32), i64>,
}

impl Reader {
    /// Makes a consumer that reads nothing yet.
    pub fn connect(kafka: &Kafka) -> Result<Reader> {
        let defaults = [
            ("group.id", "soilflow"),
            ("fetch.wait.max.ms", "100"),
            // The default pauses a partition for a second whenever the local queue is full.
            ("fetch.queue.backoff.ms", "10"),
            ("queued.max.messages.kbytes", "32768"),
        ];
        let fixed = [
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", "error"),
        ];
        Ok(Reader {
            consumer: crate::config(kafka, &defaults, &fixed)?.create().map_err(crate::refused)?,
            unreachable: crate::unreachable(kafka),
            cluster: String::new(),
            assigned: BTreeSet::new(),
            offsets: BTreeMap::new(),
            backlog: BTreeMap::new(),
        })
    }

    /// Starts on those partitions of the topics that exist and are not being read yet.
    ///
    /// `stored` gives a topic's offsets. Offsets mean nothing on another cluster, so it is told
    /// which one this is.
    pub fn assign(
        &mut self,
        topics: &[String],
        stored: impl Fn(&str, &str) -> Offsets,
    ) -> Result<Vec<Gap>> {
        let metadata =
            self.consumer.fetch_metadata(None, TIMEOUT).context(self.unreachable.clone())?;
        if self.assigned.is_empty() {
            self.cluster = self.consumer.client().fetch_cluster_id(TIMEOUT).unwrap_or_default();
        }
        let mut gaps = Vec::new();
        let mut new = TopicPartitionList::new();
        for topic in
            metadata.topics().iter().filter(|topic| topics.iter().any(|name| name == topic.name()))
        {
            let name = topic.name();
            let offsets =
                self.offsets.entry(name.to_string()).or_insert_with(|| stored(&self.cluster, name));
            for partition in topic.partitions().iter().map(|partition| partition.id()) {
                if !self.assigned.insert((name.to_string(), partition)) {
                    continue;
                }
                let (low, high) = self
                    .consumer
                    .fetch_watermarks(name, partition, TIMEOUT)
                    .context(self.unreachable.clone())?;
                let next = offsets.entry(partition).or_insert(low);
                if !(low..=high).contains(next) {
                    let cause = if *next < low {
                        format!(
                            "gap: the broker deleted offsets {next} to {} before they were read",
                            low - 1
                        )
                    } else {
                        format!(
                            "gap: offset {next} was next, but the partition ends at {high}, so it is read again"
                        )
                    };
                    gaps.push(Gap { topic: name.to_string(), partition, cause });
                    *next = low;
                }
                if *next < high {
                    self.backlog.insert((name.to_string(), partition), high);
                }
                new.add_partition_offset(name, partition, Offset::Offset(*next))?;
            }
        }
        if new.count() > 0 {
            self.consumer.incremental_assign(&new)?;
        }
        Ok(gaps)
    }

    /// The id of the cluster, once [`Reader::assign`] has reached it.
    pub fn cluster(&self) -> &str {
        &self.cluster
    }

    /// The next message, if one comes in time. After an error, connect again.
    pub fn poll(&mut self, timeout: Duration) -> Result<Option<Received>> {
        match self.consumer.poll(timeout) {
            None => Ok(None),
            Some(Ok(message)) => Ok(Some(self.note(received(&message)))),
            // The last offsets of a partition may be transaction markers, which never arrive.
            Some(Err(KafkaError::PartitionEOF(partition))) => {
                if self.backlog.keys().any(|(_, behind)| *behind == partition) {
                    for at in self.consumer.position()?.elements() {
                        let key = (at.topic().to_string(), at.partition());
                        if at
                            .offset()
                            .to_raw()
                            .zip(self.backlog.get(&key))
                            .is_some_and(|(at, end)| at >= *end)
                        {
                            self.backlog.remove(&key);
                        }
                    }
                }
                Ok(None)
            }
            // librdkafka connects again by itself.
            Some(Err(KafkaError::MessageConsumption(RDKafkaErrorCode::BrokerTransportFailure))) => {
                Ok(None)
            }
            Some(Err(error)) => Err(error).context("cannot read from Kafka"),
        }
    }

    fn note(&mut self, received: Received) -> Received {
        let next = received.offset + 1;
        if let Some(offsets) = self.offsets.get_mut(&received.topic) {
            offsets.insert(received.partition, next);
        }
        if !self.backlog.is_empty() {
            let key = (received.topic.clone(), received.partition);
            if self.backlog.get(&key).is_some_and(|end| next >= *end) {
                self.backlog.remove(&key);
            }
        }
        received
    }

    /// Where a topic will be read from next.
    pub fn offsets(&self, topic: &str) -> Offsets {
        self.offsets.get(topic).cloned().unwrap_or_default()
    }

    /// Whether all that was there when the partitions were assigned has been read.
    pub fn has_caught_up(&self) -> bool {
        self.backlog.is_empty()
    }
}

fn received(message: &BorrowedMessage) -> Received {
    let header = |name: &str| message.headers()?.iter().find(|header| header.key == name)?.value;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Received {
        topic: message.topic().to_string(),
        partition: message.partition(),
        offset: message.offset(),
        message: Message {
            key: message.key().map(text).filter(|key| !key.is_empty()),
            value: message.payload().unwrap_or_default().to_vec(),
            sigmf: header("sigmf").map(<[u8]>::to_vec),
            file: header("file").map(text),
            reference: header("reference").map(text),
        },
    }
}
