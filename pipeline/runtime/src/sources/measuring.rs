//! Having captures measured while their source reads on, and while the driver commits.

use std::collections::VecDeque;

use anyhow::Result;

use super::delivery::{Delivery, Item};
use crate::dataflow::{Measuring, Meter};

/// Enough samples to keep the workers busy for far longer than it takes to wake them.
const BATCH_BYTES: usize = 2 << 20;
/// How many batches the workers may hold before the source waits.
const BATCHES_AHEAD: usize = 2;

/// The captures of a delivery that the workers have.
#[derive(Default)]
pub(crate) struct InFlight {
    /// Each batch with the places of its items.
    batches: VecDeque<(Vec<usize>, Measuring)>,
    /// How many items have been looked through.
    seen: usize,
}

impl Delivery {
    /// Hands over the captures that have come, if they fill a batch.
    pub(super) fn measure_some(&mut self, meter: &Meter) -> Result<()> {
        if self.iq_bytes < BATCH_BYTES { Ok(()) } else { self.measure(meter, BATCHES_AHEAD) }
    }

    /// Turns every capture into a record or a reject.
    pub(super) fn measure_all(&mut self, meter: &Meter) -> Result<()> {
        self.measure(meter, 0)
    }

    fn measure(&mut self, meter: &Meter, may_stay: usize) -> Result<()> {
        let InFlight { batches, seen } = &mut self.in_flight;
        let unseen = self.items.iter_mut().enumerate().skip(*seen);
        let (places, captures): (Vec<_>, Vec<_>) =
            unseen.filter_map(|(place, item)| Some((place, Item::take_capture(item)?))).unzip();
        (*seen, self.iq_bytes) = (self.items.len(), 0);
        if !captures.is_empty() {
            batches.push_back((places, meter.measure(captures)?));
        }
        for (places, batch) in batches.drain(..batches.len().saturating_sub(may_stay)) {
            places.into_iter().zip(batch.wait()?).for_each(|(at, one)| self.items[at].settle(one));
        }
        Ok(())
    }
}
