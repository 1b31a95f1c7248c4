//! The nodes' two sections of the journal: their records, and the state at the end of each day.

mod columns;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use arrow::array::RecordBatch;
use soilflow_engine::{Additions, Epoch, Section};
use soilflow_history::{Claims, DailyMoisture, DayState};
use soilflow_records::{Day, NodeClaim, NodeId, Time};
use soilflow_store::{Entry, Journal};

use crate::Nodes;
use crate::rows::in_pieces;

const DAYS: &str = "days";

/// Spans of time, each of one node.
type Spans = Vec<(NodeId, Range<Time>)>;

/// Has an epoch's claims written when it is committed.
pub(crate) fn add_claims(days: Vec<(Day, Claims)>, additions: &mut Additions) {
    if days.is_empty() {
        return;
    }
    additions.stage(move |journal: &Journal, epoch: i64| {
        let mut kinds = BTreeSet::new();
        days.iter()
            .flat_map(|(_, own)| own.iter())
            .for_each(|claim| _ = kinds.insert(claim.key.sensor.kind()));
        let batch = |days: &[(Day, Claims)]| {
            columns::write(
                &Vec::from_iter(days.iter().flat_map(|(_, own)| own.iter())),
                &kinds,
                epoch,
            )
        };
        journal.stage(in_pieces(days.into(), |(_, claims)| claims.len(), batch))
    });
}

/// The stored claims in some spans, in order of arrival. With no span, this waits for no commit.
pub(crate) fn claims_during(epoch: &mut Epoch, spans: Spans) -> Result<Vec<NodeClaim>> {
    match spans.is_empty() {
        true => Ok(Vec::new()),
        false => in_order(epoch.journal()?.rows_during(Nodes::NAME, spans)?),
    }
}

/// The stored claims of some sources, in order of arrival.
pub(crate) fn claims_by(
    journal: &Journal,
    is_source: impl Fn(&str) -> bool + Clone + Send + 'static,
) -> Result<Vec<NodeClaim>> {
    in_order(journal.rows_said_by(Nodes::NAME, is_source)?)
}

fn in_order(batches: Vec<RecordBatch>) -> Result<Vec<NodeClaim>> {
    let mut claims = Vec::with_capacity(batches.iter().map(RecordBatch::num_rows).sum());
    batches.iter().try_for_each(|batch| columns::read(batch, &mut claims))?;
    claims.sort_by_cached_key(|claim| claim.sequence);
    Ok(claims)
}

pub(crate) fn add_day_end(
    node: &NodeId,
    day: Day,
    state: &DayState,
    additions: &mut Additions,
) -> Result<()> {
    let entry = additions.entry(DAYS, &(node, day, state))?;
    entry.key = Some(format!("{node}/{}", day.0));
    (entry.node_id, entry.time) = (Some(node.clone()), Some(day.start()));
    Ok(())
}

/// The end states of the stored days that start in some spans.
pub(crate) fn day_ends(
    journal: &Journal,
    spans: Spans,
) -> Result<Vec<(NodeId, Day, Arc<DayState>)>> {
    journal.during(DAYS, spans)?.iter().map(Entry::parse).collect()
}

/// The moisture of the stored days that start in some spans of time, or with `None` of all.
pub fn daily_moisture(
    journal: &Journal,
    spans: Option<Vec<(NodeId, Range<Time>)>>,
) -> Result<Vec<DailyMoisture>> {
    let entries =
        spans.map_or_else(|| journal.section(DAYS), |spans| journal.during(DAYS, spans))?;
    let days = entries.iter().map(|entry| {
        let (node, day, end) = entry.parse()?;
        Ok(DailyMoisture::of(node, day, &end))
    });
    days.collect()
}
