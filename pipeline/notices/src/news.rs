//! Which changes to the `alerts` table are worth printing.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use soilflow_engine::Event;
use soilflow_notify::watched;
use soilflow_tables::Alert;

use crate::settling;

/// The net changes since the last report.
#[derive(Default)]
pub(crate) struct AlertNews {
    added: BTreeSet<Alert>,
    /// Open alerts that the user may have been told of.
    removed: BTreeSet<Alert>,
    /// Since when each of the added ones has waited.
    since: BTreeMap<String, Instant>,
}

impl AlertNews {
    pub fn add(&mut self, alert: Alert) {
        if !self.removed.remove(&alert) {
            self.added.insert(alert);
        }
    }

    pub fn remove(&mut self, alert: &Alert) {
        if !self.added.remove(alert) && alert.resolved_at.is_none() {
            self.removed.insert(alert.clone());
        }
    }

    /// An open alert that was only revised, as when a chirp joins its VNIR row, is not told again.
    ///
    /// With `may_wait`, a new one is told only once it has lasted as long as a notice would need.
    pub fn report(&mut self, may_wait: bool, report: &mut dyn FnMut(Event)) {
        let AlertNews { mut added, removed, since } = std::mem::take(self);
        let mut successors: BTreeMap<String, Vec<&Alert>> = BTreeMap::new();
        for new in added.iter().filter(|_| !removed.is_empty()) {
            successors.entry(watched(new)).or_default().push(new);
        }
        let mut revised = Vec::new();
        for old in &removed {
            let own = successors.get(&watched(old)).map_or(&[][..], Vec::as_slice);
            if own.iter().any(|new| new.resolved_at.is_some() && new.resolved_at > old.fired_at) {
                continue;
            }
            match own.iter().find(|new| new.resolved_at.is_none()) {
                Some(&new) if new.basis == old.basis => revised.push(new.clone()),
                Some(_) => {}
                None => report(Event::Withdrawn(old)),
            }
        }
        for alert in &revised {
            added.remove(alert);
        }
        let since =
            |alert: &Alert| since.get(&alert.alert_id).copied().unwrap_or_else(Instant::now);
        let waits = |alert: &Alert| {
            may_wait && alert.resolved_at.is_none() && since(alert).elapsed() < settling(alert)
        };
        self.added = added.extract_if(.., waits).collect();
        self.since =
            self.added.iter().map(|alert| (alert.alert_id.clone(), since(alert))).collect();
        report(Event::Alerts(&Vec::from_iter(added)));
    }
}
