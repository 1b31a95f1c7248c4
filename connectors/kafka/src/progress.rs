//! How far each partition has been read.

use std::collections::BTreeMap;
use std::time::Duration;

use rdkafka::Message;
use serde::{Deserialize, Serialize};
use soilflow_records::Digest;

use crate::mark::Marked;

/// A topic, and one of its partitions.
pub type Partition = (String, i32);

/// How far a partition has been read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    /// The offset to read next.
    pub next: i64,
    /// A hash of the message before it. Another message there shows that the topic was made anew.
    pub mark: Option<Digest>,
    /// An earlier message. If that is no longer there, the topic was made anew while it was read.
    #[serde(default)]
    pub anchor: Option<Landmark>,
    /// The farm has moved to other brokers, and a gap says so.
    #[serde(default)]
    pub is_left: bool,
}

/// A message that has been read.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Landmark {
    pub(crate) offset: i64,
    pub(crate) mark: Digest,
}

impl Position {
    /// Whether reading would go on from the same place.
    pub fn is_at(&self, other: &Position) -> bool {
        (self.next, self.mark, self.is_left) == (other.next, other.mark, other.is_left)
    }

    pub(crate) fn last(&self) -> Option<Landmark> {
        self.mark.map(|mark| Landmark { offset: self.next - 1, mark })
    }
}

/// One assigned partition.
pub(crate) struct Progress {
    pub partition: Partition,
    pub topic_index: usize,
    /// Its end, as the brokers last gave it.
    pub end: i64,
    /// Nothing before this offset is still to come.
    pub reached: i64,
    /// How far it had been reached when the brokers were last asked about it.
    pub reached_when_asked: i64,
    /// The reader's idle time when it was found to have unread messages. `None` once it moves.
    pub waiting_since: Option<Duration>,
    /// Whether it has given anything since it was assigned, or had nothing to give.
    pub has_started: bool,
    /// False before its turn, and after it.
    pub is_fetched: bool,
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

    /// Notes that all up to a message is known to be of one topic.
    pub fn anchor_at(&mut self, landmark: Option<Landmark>) {
        self.position.anchor = landmark;
    }

    pub fn is_behind(&self) -> bool {
        self.backlog.is_some()
    }

    pub fn lag(&self) -> i64 {
        (self.end - self.position.next.max(self.reached)).max(0)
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
    ///
    /// That is of a message to check against its mark, if the broker still has one.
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
        let mut landmarks = position.anchor.into_iter().chain(position.last());
        let anchor = landmarks.find(|landmark| landmark.offset >= low);
        let first = anchor.map_or(position.next, |anchor| anchor.offset);
        self.indices[topic_index].insert(partition.1, self.all.len());
        self.moved.push(self.all.len());
        self.behind += usize::from(first < high);
        self.all.push(Progress {
            partition,
            topic_index,
            end: high,
            reached: first,
            reached_when_asked: first,
            waiting_since: None,
            has_started: first >= high,
            is_fetched: false,
            backlog: (first < high).then_some(high),
            position: Position { anchor, is_left: false, ..position },
            last: Marked::default(),
            is_unmarked: false,
            has_moved: true,
        });
        first
    }

    /// Puts a partition back to its oldest message.
    pub fn rewind(&mut self, index: usize, low: i64) {
        let progress = &mut self.all[index];
        progress.position = Position { next: low, ..Position::default() };
        (progress.reached, progress.reached_when_asked, progress.is_unmarked) = (low, low, false);
        self.note_moved(index);
    }

    fn note_moved(&mut self, index: usize) {
        if !std::mem::replace(&mut self.all[index].has_moved, true) {
            self.moved.push(index);
        }
    }

    /// Puts a partition after a message.
    pub fn pass(&mut self, index: usize, message: &impl Message) {
        self.note_moved(index);
        self.reach(index, message.offset() + 1);
        let progress = &mut self.all[index];
        progress.last.keep(message);
        (progress.position.next, progress.is_unmarked) = (message.offset() + 1, true);
        if progress.position.anchor.is_none() {
            progress.position.anchor = progress.position().last();
        }
    }

    /// Notes that nothing before an offset is still to come.
    pub fn reach(&mut self, index: usize, offset: i64) {
        let progress = &mut self.all[index];
        if offset > progress.reached {
            (progress.reached, progress.waiting_since, progress.has_started) = (offset, None, true);
        }
        if progress.backlog.take_if(|end| offset >= *end).is_some() {
            self.behind -= 1;
        }
    }

    /// How many partitions have yet to give all that they had when they were assigned.
    pub fn behind(&self) -> usize {
        self.behind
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
