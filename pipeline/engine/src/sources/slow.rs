//! Files that may take long. Each is read on a thread of its own, so that others can pass it.
//!
//! Of two files that disagree, the one written last must be received last. So a later file passes
//! only if it cannot disagree, or if the slow one is a workbook that seems to hang.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use soilflow_records::Digest;

use super::context::SourceContext;
use super::delivery::Delivery;
use super::file::{Arrival, MOST_FILE_BYTES, read_at_most};
use super::guard;
use super::position::Position;
use super::remap::Extent;

/// About 100,000 rows.
const SLOW_BYTES: u64 = 4 << 20;
const SEEMS_TO_HANG: Duration = Duration::from_secs(10);

struct Slow {
    arrival: Arc<Arrival>,
    started: Instant,
    is_workbook: bool,
    /// Its position, and whether it was read to its end.
    outcome: Receiver<(Position, bool)>,
    /// Found once another file waits.
    extent: Option<Option<Extent>>,
    /// The stamps of the files that must come after it.
    followers: BTreeSet<Digest>,
}

#[derive(Default)]
pub(super) struct SlowFiles(Vec<Slow>);

fn extent(context: &SourceContext, arrival: &Arrival) -> Option<Extent> {
    let bytes = read_at_most(&arrival.parts[0], MOST_FILE_BYTES).ok()?;
    Extent::of(&*arrival.feed, &bytes, &arrival.context(&arrival.settings, context.options.now()))
}

impl SlowFiles {
    pub fn may_be_slow(arrival: &Arrival, position: &Position) -> bool {
        arrival.is_table() && position.growth(arrival).unwrap_or(arrival.size) > SLOW_BYTES
            || guard::is_workbook(arrival.format.shape, &arrival.parts[0])
    }

    pub fn is_idle(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_reading(&self, arrival: &Arrival) -> bool {
        self.0.iter().any(|slow| slow.arrival.file == arrival.file)
    }

    pub fn start(
        &mut self,
        context: &SourceContext,
        arrival: Arrival,
        mut position: Position,
    ) -> Result<()> {
        let ((sender, outcome), arrival) = (channel(), Arc::new(arrival));
        let own = Arc::clone(&arrival);
        context.spawn("the inbox", move |context| {
            let mut delivery = Delivery::default();
            let is_finished = own.read(context, &mut position, &mut delivery)?;
            context.send(&mut delivery)?;
            // Nobody listens once the run is over.
            let _ = sender.send((position, is_finished));
            Ok(())
        })?;
        let is_workbook = guard::is_workbook(arrival.format.shape, &arrival.parts[0]);
        let (started, followers) = (Instant::now(), BTreeSet::new());
        self.0.push(Slow { arrival, started, is_workbook, outcome, extent: None, followers });
        Ok(())
    }

    /// A file that has been read. Only one that has been under way for less than `patience` is waited for.
    pub fn finished(
        &mut self,
        patience: Duration,
    ) -> Result<Option<(Arc<Arrival>, Position, bool)>> {
        for (index, slow) in self.0.iter().enumerate() {
            match slow.outcome.recv_timeout(patience.saturating_sub(slow.started.elapsed())) {
                Ok((position, is_finished)) => {
                    return Ok(Some((self.0.remove(index).arrival, position, is_finished)));
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => bail!("{} was not read", slow.arrival.file),
            }
        }
        Ok(None)
    }

    /// Whether a file may be read now. `is_behind_another` if an earlier one has to wait.
    pub fn lets_pass(
        &mut self,
        context: &SourceContext,
        arrival: &Arrival,
        position: &Position,
        is_behind_another: bool,
    ) -> bool {
        if self.is_reading(arrival) {
            return false;
        }
        // A logger's new lines are news, and correct nothing.
        let is_append = position.growth(arrival).is_some_and(|bytes| bytes <= SLOW_BYTES);
        if is_append && !context.is_once() {
            return true;
        }
        let mut own = None;
        !is_behind_another
            && self.0.iter_mut().all(|slow| {
                if slow.is_workbook {
                    return slow.started.elapsed() > SEEMS_TO_HANG;
                }
                // A run that will end gains nothing by the order.
                if context.is_once()
                    || slow.followers.contains(&arrival.stamp)
                    || SlowFiles::may_be_slow(arrival, position)
                {
                    return false;
                }
                let theirs = slow.extent.get_or_insert_with(|| extent(context, &slow.arrival));
                let own = own.get_or_insert_with(|| extent(context, arrival));
                let is_apart = matches!((theirs, own), (Some(a), Some(b)) if !a.meets(b));
                slow.followers.extend((!is_apart).then_some(arrival.stamp));
                is_apart
            })
    }
}
