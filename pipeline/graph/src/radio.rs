//! Measuring captures: plain timely, since each is seen once and only its phases are kept.

use std::panic::{AssertUnwindSafe, catch_unwind};

use soilflow_radio::Receiver;
use soilflow_records::{Capture, Phases};
use timely::dataflow::Stream;
use timely::dataflow::operators::Exchange;
use timely::dataflow::operators::vec::Map;

/// A capture's phases, or why it has none.
pub type Measured = Result<Phases, String>;

/// Deals numbered captures out to the workers, each of which keeps one receiver.
pub fn measure(
    captures: Stream<'_, u64, Vec<(u64, Capture)>>,
) -> Stream<'_, u64, Vec<(u64, Measured)>> {
    let mut receiver = Receiver::default();
    captures.exchange(|(number, _)| *number).map(move |(number, capture)| {
        let measured = match catch_unwind(AssertUnwindSafe(|| receiver.measure(&capture))) {
            Ok(measured) => measured.map_err(|error| error.to_string()),
            Err(_) => {
                receiver = Receiver::default();
                Err("this recording met a fault in soilflow's receiver".to_string())
            }
        };
        (number, measured)
    })
}
