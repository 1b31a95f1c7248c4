//! The rows that belong to a node-day, on their way to the tables.

use std::sync::Arc;

use arrow::array::RecordBatch;
use soilflow_engine::{Epoch, Missing, Rows};
use soilflow_history::{DayRows, Revision};
use soilflow_records::{Day, NodeId};
use soilflow_tables::{Alert, NodeEstimate, PhasesRow, Reading, RootZoneReading, Table};

/// The columns of this many records fit in the processor's cache.
const PIECE_RECORDS: usize = 2_048;

/// What each of the tables lacked at the start.
pub(crate) fn missing(epoch: &Epoch) -> [Missing<'_>; 5] {
    [
        epoch.missing::<PhasesRow>(),
        epoch.missing::<Reading>(),
        epoch.missing::<RootZoneReading>(),
        epoch.missing::<NodeEstimate>(),
        epoch.missing::<Alert>(),
    ]
}

/// Says that the epoch gives every row of a stored day.
pub(crate) fn replace_day(node: NodeId, day: Day, rows: &mut Rows) {
    rows.replace::<PhasesRow>(node.clone(), day.start());
    rows.replace::<Reading>(node.clone(), day.start());
    rows.replace::<RootZoneReading>(node.clone(), day.start());
    rows.replace::<NodeEstimate>(node.clone(), day.start());
    rows.replace::<Alert>(node, day.start());
}

/// Adds the rows of a round's revisions, which are in order of node.
pub(crate) fn add(revisions: Vec<Revision>, rows: &mut Rows) {
    let mut days = Vec::new();
    for revision in revisions {
        revision.resolved.into_iter().for_each(|(alert, count)| rows.update(alert, count));
        days.extend(revision.rows);
    }
    if days.is_empty() {
        return;
    }
    days.sort_by_key(|rows| rows.day);
    let days: Arc<[DayRows]> = days.into();
    add_to::<PhasesRow>(&days, DayRows::phases, rows);
    add_to::<Reading>(&days, DayRows::readings, rows);
    add_to::<RootZoneReading>(&days, DayRows::root_zones, rows);
    add_to::<NodeEstimate>(&days, DayRows::estimates, rows);
}

fn add_to<R: Table>(days: &Arc<[DayRows]>, batch: fn(&[DayRows]) -> RecordBatch, rows: &mut Rows) {
    for (of, from) in days.iter().filter_map(|of| Some((of, of.replaces?))) {
        rows.replace::<R>(of.node().clone(), from);
    }
    let batches = in_pieces(Arc::clone(days), DayRows::count, batch);
    rows.add_batches::<R>(days.iter().map(|of| (of.node().clone(), of.day)), batches);
}

/// Applies `make` to runs of node-days that have about [`PIECE_RECORDS`], as each is asked for.
pub(crate) fn in_pieces<T, R>(
    days: Arc<[T]>,
    records: fn(&T) -> usize,
    make: impl Fn(&[T]) -> R,
) -> impl Iterator<Item = R> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let (start, mut count) = (end, 0);
        while end < days.len() && count < PIECE_RECORDS {
            count += records(&days[end]);
            end += 1;
        }
        (start < end).then(|| make(&days[start..end]))
    })
}
