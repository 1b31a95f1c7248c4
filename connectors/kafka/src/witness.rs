//! Notices a topic that is made anew while it is being read.
//!
//! If the new topic is already longer than the old, a consumer reads on in it and hears of no error.
//! So a second consumer keeps fetching messages that have been read, to see that they are the same.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use rdkafka::consumer::{Consumer, DefaultConsumerContext};
use rdkafka::{ClientConfig, Message as _, Offset, TopicPartitionList};
use soilflow_settings::Kafka;

use crate::client::Client;
use crate::mark::mark;
use crate::progress::{Assigned, Landmark};

pub(crate) struct Witness {
    config: ClientConfig,
    /// Made for the first question, to which a short run never comes.
    consumer: Option<Client<DefaultConsumerContext>>,
    /// By the partition's index: the message that is asked for, and the last one read by then.
    asked: BTreeMap<usize, (Landmark, Landmark)>,
}

impl Witness {
    pub fn new(kafka: &Kafka) -> Result<Witness> {
        // A broker sends one batch however low the limit is.
        let fixed = [
            ("allow.auto.create.topics", "false"),
            ("enable.auto.commit", "false"),
            ("enable.partition.eof", "false"),
            ("auto.offset.reset", "earliest"),
            ("max.partition.fetch.bytes", "1024"),
            ("queued.min.messages", "1"),
            ("fetch.queue.backoff.ms", "100"),
        ];
        let defaults = [("group.id", "soilflow"), ("queued.max.messages.kbytes", "4096")];
        let config = crate::config(kafka, &defaults, &fixed)?;
        Ok(Witness { config, consumer: None, asked: BTreeMap::new() })
    }

    /// Asks whether each partition that has been read further still has what it had before.
    pub fn ask(&mut self, assigned: &mut Assigned) -> Result<()> {
        let mut wanted = TopicPartitionList::new();
        for (index, progress) in assigned.all.iter_mut().enumerate() {
            let position = progress.position();
            let Some((anchor, last)) = position.anchor.zip(position.last()) else { continue };
            if anchor != last
                && progress.reached >= position.next
                && !self.asked.contains_key(&index)
            {
                let (topic, id) = &progress.partition;
                wanted.add_partition(topic, *id).set_offset(Offset::Offset(anchor.offset))?;
                self.asked.insert(index, (anchor, last));
            }
        }
        if wanted.count() > 0 {
            let consumer = match &mut self.consumer {
                Some(consumer) => consumer,
                none => none.insert(Client(self.config.create().map_err(crate::refused)?)),
            };
            consumer.incremental_assign(&wanted)?;
        }
        Ok(())
    }

    /// The index of a partition, and an offset that turned out to hold another message. This never waits.
    pub fn changed(&mut self, assigned: &mut Assigned) -> Result<Option<(usize, i64)>> {
        let Some(consumer) = &self.consumer else { return Ok(None) };
        while let Some(polled) = consumer.poll(Duration::ZERO) {
            // The reader meets the same errors.
            let Ok(message) = polled else { continue };
            let index = assigned.find(message.topic(), message.partition());
            let Some((index, (asked, last))) =
                index.and_then(|index| self.asked.remove_entry(&index))
            else {
                continue;
            };
            let mut answered = TopicPartitionList::new();
            answered.add_partition(message.topic(), message.partition());
            consumer.incremental_unassign(&answered)?;
            let progress = &mut assigned.all[index];
            if progress.position().anchor != Some(asked) {
                // It has been rewound since.
                continue;
            }
            // A later offset means only that retention or compaction has taken the message.
            if message.offset() <= asked.offset && asked.mark != mark(&message) {
                return Ok(Some((index, asked.offset)));
            }
            progress.anchor_at(Some(last));
        }
        Ok(None)
    }
}
