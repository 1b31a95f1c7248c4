//! What the driver tells its user.

use std::collections::BTreeMap;

use soilflow_tables::{FieldRow, InputColumn, NodeRow, Problem, Reject, Table};

use super::Driver;
use crate::tables::News;
use crate::{Event, Status, Until};

/// These describe the farm and its inputs. A run's summary is of what was measured and derived.
const NOT_COUNTED: [&str; 7] = [
    InputColumn::NAME,
    NodeRow::NAME,
    FieldRow::NAME,
    Problem::NAME,
    "field_status",
    "node_status",
    "status_reasons",
];

impl Driver<'_> {
    /// See [`Status::held`].
    pub(super) fn held(&self) -> i64 {
        self.dataflow.held() + self.services.iter().map(|service| service.held()).sum::<i64>()
    }

    pub(super) fn report_status(&mut self) {
        let mut lag = BTreeMap::new();
        for ((topic, _), unread) in &self.lag {
            *lag.entry(topic.clone()).or_default() += unread;
        }
        let mut status = Status {
            records: self.epoch.summary.records.clone(),
            lag,
            tasks: self.tasks.pool.jobs(),
            problems: self.epoch.problems.rows(),
            held: self.held(),
            ..Status::default()
        };
        self.services.iter().for_each(|service| service.status(&mut status));
        (self.report)(Event::Status(&status));
    }

    pub(super) fn report_commit(&mut self, news: &News, problems: Event) {
        let summary = &mut self.epoch.summary;
        for (table, count) in &news.counts {
            if *count > 0 && !NOT_COUNTED.contains(table) {
                *summary.rows.entry(table).or_default() += *count as u64;
            }
        }
        summary.epochs += u64::from(news.is_journaled);
        (self.report)(Event::Rejects(&Vec::from_iter(news.rows.added::<Reject>().cloned())));
        if self.epoch.options.until == Until::Stopped {
            self.report_services(false);
        }
        (self.report)(problems);
        if news.is_journaled {
            (self.report)(Event::Committed(news.took));
        }
    }

    pub(super) fn report_services(&mut self, is_last: bool) {
        self.services.iter_mut().for_each(|service| service.report(is_last, self.report));
    }

    pub(super) fn report_progress(&mut self) {
        let (mut parts, backlog) = (self.tasks.pool.progress(), self.backlog());
        if backlog > 0 {
            parts.push(format!("Revising stored days: {backlog} left"));
        }
        if self.epoch.options.until == Until::Drained {
            let counts = self.epoch.summary.records.iter().filter(|(_, count)| **count > 0);
            parts.extend(counts.map(|(kind, count)| format!("{count} {kind} taken in")));
        }
        if !parts.is_empty() {
            (self.report)(Event::Progress(&parts.join("; ")));
        }
    }
}
