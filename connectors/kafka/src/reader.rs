//! Reads every partition of some topics from given offsets.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rdkafka::consumer::{Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{ClientContext, Message as _, Offset, Statistics, TopicPartitionList};
use soilflow_settings::Kafka;

use crate::client::Client;
use crate::mark::mark;
use crate::progress::{Assigned, Partition, Position};
use crate::witness::Witness;
use crate::{Received, TIMEOUT};

const MADE_ANEW: &str = "The topic was made anew or cut short: what was not read before that is lost, and it is read from its start";

/// What reading a partition brings.
pub enum Polled<'a> {
    /// The next message.
    Message(Received<'a>),
    /// Reading goes on from the oldest message that the broker has.
    Gap(Gap),
}

/// Why some of a partition's messages may be missing.
pub struct Gap {
    /// Where.
    pub partition: Partition,
    /// What happened.
    pub cause: String,
}

/// librdkafka's latest statistics, until they are taken. They have the ends of the partitions.
#[derive(Default)]
struct Latest(Mutex<Option<Statistics>>);

impl ClientContext for Latest {
    fn stats(&self, statistics: Statistics) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(statistics);
    }
}

impl ConsumerContext for Latest {}

struct Brokers {
    consumer: Client<Latest>,
    unreachable: String,
}

impl Brokers {
    fn watermarks(&self, (topic, id): &Partition) -> Result<(i64, i64)> {
        self.consumer.fetch_watermarks(topic, *id, TIMEOUT).context(self.unreachable.clone())
    }

    fn rewind(&self, assigned: &mut Assigned, index: usize, changed: i64) -> Result<Gap> {
        let partition = assigned.all[index].partition.clone();
        let (low, _) = self.watermarks(&partition)?;
        self.consumer.seek(&partition.0, partition.1, Offset::Offset(low), TIMEOUT)?;
        assigned.move_to(index, low);
        let cause = format!("gap: offset {changed} holds another message than it did. {MADE_ANEW}");
        Ok(Gap { partition, cause })
    }

    /// The last offsets of a partition may be transaction markers, which never arrive.
    fn note_end_reached(&self, assigned: &mut Assigned, id: i32) -> Result<()> {
        let mut with_id = assigned.topics.iter().filter_map(|topic| assigned.find(topic, id));
        if with_id.any(|index| assigned.all[index].is_behind()) {
            for at in self.consumer.position()?.elements() {
                let index = assigned.find(at.topic(), at.partition());
                if let Some((index, offset)) = index.zip(at.offset().to_raw()) {
                    assigned.reach(index, offset);
                }
            }
        }
        Ok(())
    }
}

/// A consumer of whole topics.
pub struct Reader {
    brokers: Brokers,
    witness: Witness,
    cluster: String,
    assigned: Assigned,
}

impl Reader {
    /// Makes a consumer that reads nothing yet.
    pub fn connect(kafka: &Kafka) -> Result<Reader> {
        let defaults = [
            ("group.id", "soilflow"),
            ("fetch.wait.max.ms", "100"),
            // A full queue pauses fetching for this long, and must not run dry meanwhile.
            ("fetch.queue.backoff.ms", "25"),
            // This also caps the size of one fetch.
            ("queued.max.messages.kbytes", "32768"),
            // A queued message takes some hundreds of bytes besides its own.
            ("queued.min.messages", "30000"),
            // Half of this passes between the first connection and the next.
            ("reconnect.backoff.ms", "20"),
            ("statistics.interval.ms", "2000"),
        ];
        let fixed = [
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", "error"),
        ];
        let consumer = crate::config(kafka, &defaults, &fixed)?
            .create_with_context(Latest::default())
            .map_err(crate::refused)?;
        Ok(Reader {
            brokers: Brokers { consumer: Client(consumer), unreachable: crate::unreachable(kafka) },
            witness: Witness::new(kafka)?,
            cluster: String::new(),
            assigned: Assigned::default(),
        })
    }

    /// Starts on those wanted partitions that exist and are not being read yet, and returns their gaps.
    ///
    /// `stored` gives a partition's position. That means nothing on another cluster, so it is told
    /// which one this is.
    pub fn assign(
        &mut self,
        is_wanted: impl Fn(&Partition) -> bool,
        stored: impl Fn(&str, &Partition) -> Option<Position>,
    ) -> Result<Vec<Gap>> {
        let Brokers { consumer, unreachable } = &self.brokers;
        let metadata = consumer.fetch_metadata(None, TIMEOUT).context(unreachable.clone())?;
        if self.assigned.all.is_empty() {
            self.cluster = consumer.client().fetch_cluster_id(TIMEOUT).unwrap_or_default();
        }
        let partitions = metadata.topics().iter().flat_map(|topic| {
            topic.partitions().iter().map(|partition| (topic.name().to_string(), partition.id()))
        });
        let is_new = |(topic, id): &Partition| self.assigned.find(topic, *id).is_none();
        let partitions: Vec<_> = partitions.filter(is_wanted).filter(is_new).collect();
        let watermarks = consumer.watermarks(&partitions).context(unreachable.clone())?;
        let mut gaps = Vec::new();
        let mut new = TopicPartitionList::new();
        for (partition, (low, high)) in partitions.into_iter().zip(watermarks) {
            let oldest = Position { next: low, mark: None };
            let mut position = stored(&self.cluster, &partition).unwrap_or(oldest);
            let next = position.next;
            if !(low..=high).contains(&next) {
                let cause = match next < low {
                    true => format!(
                        "gap: the broker deleted offsets {next} to {} before they were read",
                        low - 1
                    ),
                    false => format!(
                        "gap: offset {next} was next, but the partition ends at {high}. {MADE_ANEW}"
                    ),
                };
                gaps.push(Gap { partition: partition.clone(), cause });
                position = oldest;
            }
            let first = self.assigned.add(partition.clone(), position, (low, high));
            new.add_partition(&partition.0, partition.1).set_offset(Offset::Offset(first))?;
        }
        if new.count() > 0 {
            consumer.incremental_assign(&new)?;
        }
        self.check_ends()?;
        self.witness.ask(&mut self.assigned)?;
        Ok(gaps)
    }

    fn update_ends(&mut self) {
        let latest = &self.brokers.consumer.context().0;
        let statistics = latest.lock().unwrap_or_else(PoisonError::into_inner).take();
        for (name, topic) in statistics.into_iter().flat_map(|statistics| statistics.topics) {
            for (id, partition) in topic.partitions {
                if let Some(index) = self.assigned.find(&name, id) {
                    self.assigned.all[index].end = Some(partition.hi_offset);
                }
            }
        }
    }

    /// Kafka refuses a fetch beyond a partition's end, but some brokers let it wait.
    fn check_ends(&mut self) -> Result<()> {
        self.update_ends();
        for progress in &self.assigned.all {
            let (partition, next) = (&progress.partition, progress.next());
            let is_idle = progress.anchor.is_some_and(|anchor| anchor.next == next);
            // Those ends are some seconds old, so the broker has the last word.
            if is_idle
                && progress.end.is_some_and(|end| (0..next).contains(&end))
                && self.brokers.watermarks(partition)?.1 < next
            {
                bail!("partition {} of {} has become shorter", partition.1, partition.0);
            }
        }
        Ok(())
    }

    /// The gaps in topics that were made anew between two calls of [`Reader::assign`].
    pub fn replaced(&mut self) -> Result<Vec<Gap>> {
        let mut gaps = Vec::new();
        while let Some((index, offset)) = self.witness.changed(&mut self.assigned)? {
            gaps.push(self.brokers.rewind(&mut self.assigned, index, offset)?);
        }
        Ok(gaps)
    }

    /// The id of the cluster, once [`Reader::assign`] has reached it.
    pub fn cluster(&self) -> &str {
        &self.cluster
    }

    /// The next message, if one comes in time. `None` may come sooner. After an error, connect again.
    pub fn poll(&mut self, timeout: Duration) -> Result<Option<Polled<'_>>> {
        let Reader { brokers, assigned, .. } = self;
        let message = match brokers.consumer.poll(timeout) {
            Some(Ok(message)) => message,
            Some(Err(KafkaError::PartitionEOF(id))) => {
                return brokers.note_end_reached(assigned, id).map(|()| None);
            }
            // librdkafka connects again by itself.
            None
            | Some(Err(KafkaError::MessageConsumption(RDKafkaErrorCode::BrokerTransportFailure))) =>
            {
                return Ok(None);
            }
            Some(Err(error)) => return Err(error).context("cannot read from Kafka"),
        };
        let (partition, offset) = (message.partition(), message.offset());
        let Some(index) = assigned.find(message.topic(), partition) else { return Ok(None) };
        let progress = &mut assigned.all[index];
        let is_repeat = std::mem::take(&mut progress.is_unchecked) && progress.next() == offset + 1;
        if is_repeat && progress.position().mark != Some(mark(&message)) {
            return brokers.rewind(assigned, index, offset).map(|gap| Some(Polled::Gap(gap)));
        }
        let topic_index = progress.topic_index;
        assigned.pass(index, &message);
        let topic = &assigned.topics[topic_index];
        let received = Received { topic, partition, offset, message };
        Ok((!is_repeat).then_some(Polled::Message(received)))
    }

    /// The position of each partition that was assigned, read or rewound since the last call.
    pub fn take_moved(&mut self) -> Vec<(Partition, Position)> {
        self.assigned.take_moved()
    }

    /// How many messages of each topic are still to be read.
    pub fn lag(&mut self) -> BTreeMap<String, i64> {
        self.update_ends();
        let mut lags = vec![0; self.assigned.topics.len()];
        for progress in &self.assigned.all {
            lags[progress.topic_index] += progress.lag();
        }
        self.assigned.topics.iter().cloned().zip(lags).collect()
    }

    /// Whether all that was there when the partitions were assigned has been read.
    pub fn has_caught_up(&self) -> bool {
        self.assigned.has_caught_up()
    }
}
