//! Reading a table of node rows that a logger may be appending to.
//!
//! Whole lines are read as soon as they are there. A last line without an end may be cut short,
//! so it is read only when its writer seems done, and is taken back if the file grows after all.

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use soilflow_formats::Bookmark;
use soilflow_history::NodeKey;
use soilflow_records::{Change, Digest};

use super::Feed;
use super::delivery::{Delivery, Item};
use super::inbox::{Arrival, Position, SETTLE};

/// A file that has grown by whole lines before gets this long to end its last one.
const PATIENCE_WITH_A_LOGGER: Duration = Duration::from_secs(60);

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Progress {
    /// The bytes that `bookmark` refers to, by their length and hash.
    length: usize,
    digest: Digest,
    bookmark: Option<Bookmark>,
    /// The records of a last line that had no end.
    unended: Vec<NodeKey>,
    /// Whether an earlier version of the file ended where a line does.
    ends_its_lines: bool,
    /// A stamp under which all was read but a last line, and the rest that this line waits for.
    #[serde(skip)]
    waiting: Option<(Digest, Duration)>,
}

impl Position {
    /// Whether all that is left to read is a last line whose time has not come.
    pub(super) fn is_waiting_on(&self, arrival: &Arrival) -> bool {
        let waiting = self.progress.as_ref().and_then(|progress| progress.waiting);
        waiting.is_some_and(|(stamp, rest)| stamp == arrival.stamp && arrival.at_rest_for < rest)
    }
}

pub(super) fn whole_lines(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|byte| matches!(byte, b'\n' | b'\r')).map_or(0, |end| end + 1)]
}

/// Reads what is new in the file. Returns false if it must be looked at again.
pub(super) fn read(
    feed: &Feed,
    mut arrival: Arrival,
    bytes: &[u8],
    position: &mut Position,
    delivery: &mut Delivery,
) -> Result<bool> {
    let is_line_based = soilflow_formats::is_line_based(bytes);
    let is_at_rest = arrival.at_rest_for >= SETTLE;
    if !is_line_based && !is_at_rest {
        return Ok(false);
    }
    let body = if is_line_based { whole_lines(bytes) } else { bytes };
    let mut progress = position.progress.take().unwrap_or_default();
    let has_only_grown = progress.bookmark.is_some()
        && (is_line_based || progress.length == body.len())
        && body
            .get(..progress.length)
            .is_some_and(|start| Digest::of_bytes(start) == progress.digest);
    if has_only_grown {
        let origin = &arrival.decoder.origin;
        delivery.items.extend(
            progress.unended.drain(..).map(|key| Item::Node(origin.clone(), key, Change::Withdraw)),
        );
    } else {
        progress = Progress::default();
        position.delivery = Digest::of_bytes(bytes);
        arrival.decoder.origin.delivery = position.delivery;
    }
    (progress.length, progress.digest, position.stamp) = (body.len(), Digest::of_bytes(body), None);

    let Arrival { kind, decoder, .. } = &arrival;
    let limit = Delivery::room(feed.options.epoch_records);
    let mut fault = None;
    while fault.is_none() {
        match decoder.node_rows(*kind, body, progress.bookmark.as_ref(), limit, delivery) {
            Ok((bookmark, more)) => {
                progress.bookmark = Some(bookmark);
                if !more {
                    break;
                }
                delivery.set_position(
                    arrival.key.clone(),
                    &Position { progress: Some(progress.clone()), ..position.clone() },
                )?;
                feed.send_if_full(delivery)?;
            }
            Err(reason) => fault = Some(reason),
        }
    }

    if fault.is_some() && progress.bookmark.is_some() {
        // Later rows have shown that the earlier ones were misread, as when they turn out to be percent.
        feed.send(delivery)?;
        delivery.withdrawn.push(decoder.origin.clone());
        progress = Progress::default();
    }

    let has_unended_line = !bytes[body.len()..].trim_ascii().is_empty();
    let rest_needed = match (has_unended_line, &fault) {
        (true, _) if progress.ends_its_lines => PATIENCE_WITH_A_LOGGER,
        (true, _) => arrival.patience,
        // The rest of the file may yet make sense of its start.
        (false, Some(_)) => SETTLE,
        (false, None) => Duration::ZERO,
    };
    let is_finished = arrival.at_rest_for >= rest_needed;
    if is_finished && has_unended_line {
        let before = delivery.items.len();
        fault =
            decoder.node_rows(*kind, bytes, progress.bookmark.as_ref(), usize::MAX, delivery).err();
        let keys = delivery.items[before..].iter().filter_map(|item| match item {
            Item::Node(_, key, _) => Some(key.clone()),
            _ => None,
        });
        progress.unended = keys.collect();
    }
    if is_finished {
        progress.ends_its_lines = !has_unended_line && !body.is_empty();
        position.stamp = Some(arrival.stamp);
        fault.into_iter().for_each(|reason| decoder.reject(reason, delivery));
    }
    progress.waiting = (!is_finished).then_some((arrival.stamp, rest_needed));
    position.progress = Some(progress);
    delivery.set_position(arrival.key, position)?;
    feed.send_if_full(delivery).map(|()| is_finished)
}
