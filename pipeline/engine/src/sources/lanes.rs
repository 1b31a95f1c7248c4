//! Which thread reads which of Kafka's partitions.

use std::collections::BTreeMap;

use anyhow::Result;
use soilflow_kafka::Position;

use super::context::{Reporter, SourceContext};
use super::feed::{Inline, Shape};
use super::kafka;

/// Topics that are read together. Those of one lane hold up no other's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Lane {
    /// Rows, sheets and recordings, whose partitions are shared out among all processes and workers.
    Records,
    /// A bundle may take minutes to copy or reach.
    Bundles,
    /// Small files that may come by the thousand.
    Files,
}

impl Lane {
    pub const ALL: [Lane; 3] = [Lane::Records, Lane::Bundles, Lane::Files];

    fn of(shape: Shape) -> Lane {
        match shape {
            Shape::Bundle(Inline::File) => Lane::Files,
            Shape::Bundle(_) => Lane::Bundles,
            _ => Lane::Records,
        }
    }
}

/// The partitions of one reader. They are dealt to the processes, and then to each one's readers.
#[derive(Clone, Copy)]
pub(super) struct Share {
    pub process: i32,
    pub processes: i32,
    reader: i32,
    readers: i32,
}

impl Share {
    pub fn first(self) -> i32 {
        self.reader * self.processes + self.process
    }

    pub fn has(self, partition: i32) -> bool {
        partition % (self.processes * self.readers) == self.first()
    }
}

/// Starts this process's readers of some lanes.
pub(super) fn start(
    context: &SourceContext,
    lanes: &[Lane],
    stored: &BTreeMap<String, Position>,
) -> Result<()> {
    for &lane in lanes {
        let shared = Some(&context.options).filter(|_| lane == Lane::Records);
        let cluster = shared.and_then(|options| options.cluster.as_ref());
        let (process, processes) = cluster.map_or((0, 1), |own| own.place());
        let (process, processes) = (process.try_into()?, processes.try_into()?);
        let readers = shared.map_or(1, |options| options.workers).try_into()?;
        let kinds = context.feeds.firsts().map(|feed| feed.format());
        let kinds =
            Vec::from_iter(kinds.filter(|own| Lane::of(own.shape) == lane).map(|own| own.kind));
        for reader in 0..readers {
            let share = Share { process, processes, reader, readers };
            let reporter = Reporter::new(format!("kafka/{lane:?}/{}", share.first()));
            let (kinds, stored) = (kinds.clone(), stored.clone());
            context.spawn("Kafka", move |context| {
                kafka::read(context, kinds, share, stored, reporter)
            })?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_partition_has_one_reader_whatever_each_process_has() {
        let readers_of = [2, 1, 3];
        let shares = (0..).zip(readers_of).flat_map(|(process, readers)| {
            (0..readers).map(move |reader| Share { process, processes: 3, reader, readers })
        });
        let shares: Vec<_> = shares.collect();
        for partition in 0..40 {
            assert_eq!(shares.iter().filter(|share| share.has(partition)).count(), 1);
        }
        assert!(shares.iter().all(|share| share.has(share.first())));
    }
}
