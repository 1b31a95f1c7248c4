//! Reading the backlog of very many partitions a few at a time.
//!
//! librdkafka goes through every partition that it fetches whenever some bytes arrive, which with
//! hundreds of them costs as much as decoding. Partitions take turns in the order of their ids, so a
//! node's messages in several topics also come together, and its readings are derived once.

use std::collections::BTreeMap;
use std::time::Duration;

use rdkafka::consumer::Consumer;
use rdkafka::error::KafkaResult;
use rdkafka::{Offset, TopicPartitionList};

use crate::client::Client;
use crate::health::Errors;
use crate::progress::Assigned;

/// The next partitions start when half of these are done.
const AT_ONCE: usize = 64;
/// Partitions that give nothing for this long hold up no others.
const PATIENCE: Duration = Duration::from_secs(1);

/// Which partitions are fetched.
#[derive(Default)]
pub(crate) struct Turns {
    /// The first offset of each partition that has yet to start, by its id and index. All are behind.
    waiting: BTreeMap<(i32, usize), i64>,
    fetched: Vec<usize>,
    /// The reader's idle time when the last turn began.
    idle: Duration,
}

impl Turns {
    /// Starts on new partitions, each from an offset. If they `may_wait`, some do.
    pub fn add(
        &mut self,
        new: Vec<(usize, i64)>,
        may_wait: bool,
        consumer: &Client<Errors>,
        assigned: &mut Assigned,
    ) -> KafkaResult<()> {
        let may_wait = may_wait && assigned.behind() > AT_ONCE;
        let (later, now): (Vec<_>, _) =
            new.into_iter().partition(|(index, _)| may_wait && assigned.all[*index].is_behind());
        let by_id =
            |(index, first): (usize, i64)| ((assigned.all[index].partition.1, index), first);
        self.waiting.extend(later.into_iter().map(by_id));
        self.start(now, consumer, assigned)
    }

    /// If a turn is due, pauses the partitions that are done and starts others.
    pub fn advance(
        &mut self,
        idle: Duration,
        consumer: &Client<Errors>,
        assigned: &mut Assigned,
    ) -> KafkaResult<()> {
        if self.waiting.is_empty() {
            return Ok(());
        }
        let count = match assigned.behind() - self.waiting.len() {
            busy if busy <= AT_ONCE / 2 => AT_ONCE - busy,
            _ if idle >= self.idle + PATIENCE => self.waiting.len(),
            _ => return Ok(()),
        };
        self.idle = idle;
        let mut paused = TopicPartitionList::new();
        let done = self.fetched.extract_if(.., |index| !assigned.all[*index].is_behind());
        for index in Vec::from_iter(done) {
            let progress = &mut assigned.all[index];
            progress.is_fetched = false;
            paused.add_partition(&progress.partition.0, progress.partition.1);
        }
        if paused.count() > 0 {
            consumer.pause(&paused)?;
        }
        let next = std::iter::from_fn(|| self.waiting.pop_first()).take(count);
        let next = next.map(|((_, index), first)| (index, first)).collect();
        self.start(next, consumer, assigned)
    }

    fn start(
        &mut self,
        partitions: Vec<(usize, i64)>,
        consumer: &Client<Errors>,
        assigned: &mut Assigned,
    ) -> KafkaResult<()> {
        let mut list = TopicPartitionList::new();
        for (index, first) in partitions {
            let progress = &mut assigned.all[index];
            progress.is_fetched = true;
            let (topic, id) = &progress.partition;
            list.add_partition(topic, *id).set_offset(Offset::Offset(first))?;
            self.fetched.push(index);
        }
        if list.count() > 0 { consumer.incremental_assign(&list) } else { Ok(()) }
    }
}
