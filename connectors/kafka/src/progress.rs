//! How far each partition has been read.

use std::collections::BTreeMap;

use rdkafka::Message;
use serde::{Deserialize, Serialize};
use soilflow_records::Digest;

use crate::mark::Marked;

/// A topic, and one of its partitions.
pub type Partition = (String, i32);

/// How far a partition has been read.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Position {
    /// The offset to read next.
    pub next: i64,
    /// A hash of the message before it. Another message there shows that the topic was made anew.
    pub mark: Option<Digest>,
}

/// One assigned partition.
pub(crate) struct Progress {
    pub partition: Partition,
    pub topic_index: usize,
    /// Its last message is being read again, to check it against its mark.
    pub is_unchecked: bool,
    /// Its end, as the brokers last gave it.
    pub end: Option<i64>,
    /// The position that the witness's next question will be about.
    pub anchor: Option<Position>,
    /// The end that it had when it was assigned, until reading gets there.
    backlog: Option<i64>,
    position: Position,
    last: Marked,
    /// The mark in `position` has yet to be made from `last`.
    is_unmarked: bool,
    has_moved: bool,
}

impl Progress {
    pub fn next(&self) -> i64 {
        self.position.next
    }

    pub fn position(&mut self) -> Position {
        if std::mem::take(&mut self.is_unmarked) {
            self.position.mark = Some(self.last.mark());
        }
        self.position
    }

    pub fn is_behind(&self) -> bool {
        self.backlog.is_some()
    }

    pub fn lag(&self) -> i64 {
        (self.end.max(self.backlog).unwrap_or(0) - self.position.next).max(0)
    }
}

/// The assigned partitions. Each keeps its index.
#[derive(Default)]
pub(crate) struct Assigned {
    pub all: Vec<Progress>,
    pub topics: Vec<String>,
    /// For each topic, the index of each of its partitions.
    indices: Vec<BTreeMap<i32, usize>>,
    moved: Vec<usize>,
    behind: usize,
}

impl Assigned {
    pub fn find(&self, topic: &str, id: i32) -> Option<usize> {
        self.indices[self.topics.iter().position(|own| own == topic)?].get(&id).copied()
    }

    /// Adds a partition that has these watermarks, and returns the offset to fetch first.
    pub fn add(
        &mut self,
        partition: Partition,
        position: Position,
        (low, high): (i64, i64),
    ) -> i64 {
        let known = self.topics.iter().position(|own| *own == partition.0);
        let topic_index = known.unwrap_or_else(|| {
            self.topics.push(partition.0.clone());
            self.indices.push(BTreeMap::new());
            self.topics.len() - 1
        });
        let is_unchecked = position.mark.is_some() && position.next > low;
        let first = position.next - i64::from(is_unchecked);
        self.indices[topic_index].insert(partition.1, self.all.len());
        self.moved.push(self.all.len());
        self.behind += usize::from(first < high);
        self.all.push(Progress {
            partition,
            topic_index,
            is_unchecked,
            end: None,
            anchor: None,
            backlog: (first < high).then_some(high),
            position,
            last: Marked::default(),
            is_unmarked: false,
            has_moved: true,
        });
        first
    }

    /// Puts a partition before an offset, with no mark.
    pub fn move_to(&mut self, index: usize, next: i64) {
        let progress = &mut self.all[index];
        (progress.position, progress.is_unmarked) = (Position { next, mark: None }, false);
        if !std::mem::replace(&mut progress.has_moved, true) {
            self.moved.push(index);
        }
    }

    /// Puts a partition after a message.
    pub fn pass(&mut self, index: usize, message: &impl Message) {
        self.move_to(index, message.offset() + 1);
        self.reach(index, message.offset() + 1);
        let progress = &mut self.all[index];
        progress.last.keep(message);
        progress.is_unmarked = true;
        if progress.anchor.is_none() {
            progress.anchor = Some(progress.position());
        }
    }

    /// Notes that nothing before an offset is still to come.
    pub fn reach(&mut self, index: usize, offset: i64) {
        if self.all[index].backlog.take_if(|end| offset >= *end).is_some() {
            self.behind -= 1;
        }
    }

    pub fn has_caught_up(&self) -> bool {
        self.behind == 0
    }

    pub fn take_moved(&mut self) -> Vec<(Partition, Position)> {
        let take = |index: usize| {
            let progress = &mut self.all[index];
            progress.has_moved = false;
            (progress.partition.clone(), progress.position())
        };
        self.moved.drain(..).map(take).collect()
    }
}
