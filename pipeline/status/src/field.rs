//! The fields' statuses, from their own alerts and advice and from what their nodes report.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chrono_tz::Tz;
use soilflow_engine::Rows;
use soilflow_records::{NodeId, Time};
use soilflow_tables::Alert;
use soilflow_water::IrrigationAdvice;

use crate::node::Node;
use crate::{Cause, FieldStatus, Need, Status, StatusReason, restate};

/// Irrigation that is due today or tomorrow is worth watching.
const SOON: Need = Need::Due(1);

#[derive(Default)]
pub(crate) struct Fields {
    pub ids: BTreeSet<Arc<str>>,
    /// The open ones that are about no node.
    pub alerts: BTreeSet<Alert>,
    pub advice: BTreeSet<IrrigationAdvice>,
    statuses: BTreeSet<FieldStatus>,
    reasons: BTreeSet<StatusReason>,
}

/// What is known of one field.
#[derive(Default)]
struct Tally {
    nodes: i64,
    /// Those of them that have yet to give their first reading there.
    without_reading: i64,
    /// The most urgent of the other reasons.
    worst: Option<Status>,
}

impl Tally {
    /// A node that has yet to report is a reason, but does not hide what the others say.
    fn status(&self) -> Status {
        let least = if self.nodes == self.without_reading { Status::NoData } else { Status::Well };
        self.worst.map_or(least, |worst| worst.max(least))
    }
}

impl Fields {
    /// Brings their rows up to date.
    pub fn judge(
        &mut self,
        nodes: &BTreeMap<NodeId, Node>,
        now: Time,
        zone: Tz,
        tables: &mut Rows,
    ) {
        let mut reasons = BTreeSet::from_iter(self.alerts.iter().map(StatusReason::of));
        let advising = self.alerts.iter().filter(|alert| alert.advice.is_some());
        let told = BTreeSet::from_iter(advising.filter_map(|alert| alert.field_id.as_ref()));
        for row in self.advice.iter().filter(|row| !told.contains(&row.field_id)) {
            if Need::of(row, now, zone) <= SOON {
                let field_id = Some(row.field_id.clone());
                reasons.insert(StatusReason::new(Status::Soon, Cause::NeedsWater, field_id));
            }
        }

        let mut tallies: BTreeMap<Option<Arc<str>>, Tally> = BTreeMap::new();
        for node in nodes.values().flat_map(|node| &node.status) {
            tallies.entry(node.field_id.clone()).or_default().nodes += 1;
        }
        for reason in nodes.values().flat_map(|node| &node.reasons).chain(&reasons) {
            let tally = tallies.entry(reason.field_id.clone()).or_default();
            match reason.status {
                Status::NoData => tally.without_reading += 1,
                _ => tally.worst = tally.worst.max(Some(reason.status)),
            }
        }

        let mut statuses = BTreeSet::new();
        for id in &self.ids {
            let tally = tallies.remove(&Some(id.clone())).unwrap_or_default();
            if tally.nodes == 0 {
                reasons.insert(StatusReason::new(Status::NoData, Cause::NoNode, Some(id.clone())));
            }
            let status = tally.status();
            statuses.insert(FieldStatus {
                field_id: id.clone(),
                status,
                urgency: status as i64,
                needs_attention: status.needs_attention(),
                nodes: tally.nodes,
            });
        }
        restate(&mut self.statuses, statuses, tables);
        restate(&mut self.reasons, reasons, tables);
    }
}
