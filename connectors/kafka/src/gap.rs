//! Messages that are gone unread, and where reading then goes on.

use anyhow::{Context, Result};
use rdkafka::Offset;
use rdkafka::consumer::Consumer;

use crate::TIMEOUT;
use crate::client::Client;
use crate::health::Errors;
use crate::progress::{Assigned, Partition, Position};

const MADE_ANEW: &str = "The topic was made anew or cut short: what was not read before that is lost, and it is read from its start";

/// Why some of a partition's messages may be missing.
pub struct Gap {
    /// Where.
    pub partition: Partition,
    /// What happened.
    pub cause: String,
}

/// Where to go on in a partition, and the gap if that is not where it was left.
pub(crate) fn resume(stored: Option<Position>, low: i64, high: i64) -> (Position, Option<String>) {
    let oldest = Position { next: low, ..Position::default() };
    let gap = match stored.unwrap_or(oldest) {
        Position { next, .. } if next < low => {
            format!("gap: the broker deleted offsets {next} to {} before they were read", low - 1)
        }
        Position { next, .. } if next > high => {
            format!("gap: offset {next} was next, but the partition ends at {high}. {MADE_ANEW}")
        }
        position => return (position, None),
    };
    (oldest, Some(gap))
}

/// Reads a partition again from its start, since the message at `changed` is another.
pub(crate) fn rewind(
    consumer: &Client<Errors>,
    assigned: &mut Assigned,
    index: usize,
    changed: i64,
) -> Result<Gap> {
    let partition = assigned.all[index].partition.clone();
    let watermarks = consumer.fetch_watermarks(&partition.0, partition.1, TIMEOUT);
    let (low, _) = watermarks.context("cannot ask Kafka where a partition starts")?;
    consumer.seek(&partition.0, partition.1, Offset::Offset(low), TIMEOUT)?;
    // This tells the gap from an earlier one at the same offset, even if the clock does not.
    let mark = assigned.all[index].position().mark;
    let last = mark.map(|mark| format!(" (the last one read had the hash {})", mark.short()));
    let last = last.unwrap_or_default();
    assigned.rewind(index, low);
    let cause =
        format!("gap: offset {changed} holds another message than it did{last}. {MADE_ANEW}");
    Ok(Gap { partition, cause })
}
