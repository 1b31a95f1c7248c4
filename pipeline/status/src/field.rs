//! A field's status, from its own alerts and advice and from what its nodes report.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chrono_tz::Tz;
use soilflow_engine::Rows;
use soilflow_records::Time;
use soilflow_tables::Alert;
use soilflow_water::IrrigationAdvice;

use crate::{Cause, FieldStatus, Need, Status, StatusReason, restate};

/// Irrigation that is due today or tomorrow is worth watching.
const SOON: Need = Need::Due(1);

/// `None` stands for all that lies in no field.
pub(crate) type FieldId = Option<Arc<str>>;

#[derive(Default)]
pub(crate) struct Field {
    /// How many rows it has in `fields`.
    pub listings: i64,
    /// The open ones that are about no node.
    pub alerts: Vec<Alert>,
    pub advice: Vec<IrrigationAdvice>,
    /// How many nodes lie in it.
    pub nodes: i64,
    /// How many reasons of each status nodes give it.
    pub node_reasons: BTreeMap<Status, i64>,
    /// Its row, which it has for as long as it is listed.
    status: BTreeSet<FieldStatus>,
    reasons: BTreeSet<StatusReason>,
}

impl Field {
    /// Whether no table names it any more.
    pub fn is_forgotten(&self) -> bool {
        self.listings == 0
            && self.nodes == 0
            && self.alerts.is_empty()
            && self.advice.is_empty()
            && self.node_reasons.values().all(|count| *count == 0)
    }

    /// Brings its rows up to date.
    pub fn judge(&mut self, id: &FieldId, now: Time, zone: Tz, tables: &mut Rows) {
        let mut reasons = BTreeSet::from_iter(self.alerts.iter().map(StatusReason::of));
        let is_told = self.alerts.iter().any(|alert| alert.advice.is_some());
        if !is_told && self.advice.iter().any(|row| Need::of(row, now, zone) <= SOON) {
            reasons.insert(StatusReason::new(Status::Soon, Cause::NeedsWater, id.clone()));
        }
        let row = id.clone().filter(|_| self.listings > 0).map(|field_id| {
            let status = self.verdict(&reasons);
            FieldStatus {
                field_id,
                status,
                urgency: status as i64,
                needs_attention: status.needs_attention(),
                nodes: self.nodes,
            }
        });
        if row.is_some() && self.nodes == 0 {
            reasons.insert(StatusReason::new(Status::NoData, Cause::NoNode, id.clone()));
        }
        restate(&mut self.status, BTreeSet::from_iter(row), tables);
        restate(&mut self.reasons, reasons, tables);
    }

    /// A node that has yet to report is a reason, but does not hide what the others say.
    fn verdict(&self, own: &BTreeSet<StatusReason>) -> Status {
        let without_reading = self.node_reasons.get(&Status::NoData).copied().unwrap_or(0);
        let least = if self.nodes == without_reading { Status::NoData } else { Status::Well };
        let given = self.node_reasons.iter().filter(|(_, count)| **count > 0);
        let all = given.map(|(status, _)| *status).chain(own.iter().map(|reason| reason.status));
        all.filter(|status| *status != Status::NoData).fold(least, Status::max)
    }
}
