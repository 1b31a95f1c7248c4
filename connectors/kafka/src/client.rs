//! A consumer that closes at once, and asks for many partitions' offsets in one request.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};

use crate::Partition;

pub(crate) struct Client<C: ConsumerContext>(pub BaseConsumer<C>);

impl<C: ConsumerContext> Client<C> {
    /// The oldest offset of each partition, and its end. They should have one leader.
    ///
    /// A partition that the joint request leaves unanswered is asked about alone.
    pub fn watermarks(
        &self,
        partitions: &[Partition],
        timeout: Duration,
    ) -> Vec<KafkaResult<(i64, i64)>> {
        // In Kafka's protocol, the start and the end are two special times.
        let ask = |time| {
            let mut list = TopicPartitionList::with_capacity(partitions.len());
            for (topic, id) in partitions {
                list.add_partition(topic, *id).set_offset(time)?;
            }
            self.offsets_for_times(list, timeout)
        };
        let lists = match ask(Offset::Beginning).and_then(|lows| Ok([lows, ask(Offset::End)?])) {
            Ok(lists) => Some(lists),
            Err(error) if is_silence(&error) => return vec![Err(error); partitions.len()],
            Err(_) => None,
        };
        let mut answers = BTreeMap::<Partition, Vec<i64>>::new();
        for found in lists.iter().flatten().flat_map(TopicPartitionList::elements) {
            if let (Ok(()), Offset::Offset(offset)) = (found.error(), found.offset()) {
                answers.entry((found.topic().into(), found.partition())).or_default().push(offset);
            }
        }
        let both = |partition: &Partition| match answers.get(partition).map(Vec::as_slice) {
            Some(&[low, high]) => Ok((low, high)),
            _ => self.fetch_watermarks(&partition.0, partition.1, timeout),
        };
        partitions.iter().map(both).collect()
    }
}

/// Asking again would only double the wait.
fn is_silence(error: &KafkaError) -> bool {
    error.rdkafka_error_code() == Some(RDKafkaErrorCode::OperationTimedOut)
}

impl<C: ConsumerContext> Deref for Client<C> {
    type Target = BaseConsumer<C>;

    fn deref(&self) -> &BaseConsumer<C> {
        &self.0
    }
}

impl<C: ConsumerContext> Drop for Client<C> {
    /// rdkafka's own `drop` looks only every 100 ms whether the consumer has closed.
    fn drop(&mut self) {
        if self.close_queue().is_ok() {
            while !self.closed() {
                self.poll(Duration::from_millis(1));
            }
        }
    }
}
