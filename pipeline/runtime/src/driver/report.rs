//! What the driver tells its user.

use std::collections::BTreeMap;

use soilflow_tables::Row;

use super::Driver;
use crate::tables::News;
use crate::{Event, Status, Until};

impl Driver<'_> {
    pub(super) fn report_status(&mut self, days_to_revise: usize) {
        let mut lag = BTreeMap::new();
        self.lag
            .iter()
            .for_each(|((topic, _), unread)| *lag.entry(topic.clone()).or_default() += unread);
        (self.report)(Event::Status(&Status {
            records: self.summary.records.clone(),
            lag,
            newest_reading: self.desk.freshness.newest(),
            days_to_revise,
            tasks: self.tasks.jobs(),
            open_alerts: self.desk.open_alerts(),
            notices: self.desk.outbox.waiting(),
            held: self.dataflow.held(),
        }));
    }

    pub(super) fn report_news(&mut self, news: News) {
        for (table, count) in news.counts.into_iter().filter(|(_, count)| *count > 0) {
            *self.summary.rows.entry(table).or_default() += count as u64;
        }
        let mut rejects = Vec::new();
        for row in news.rows {
            match row {
                Row::Alert(alert) => self.alerts.add(alert),
                Row::Reject(reject) => rejects.push(reject),
                _ => {}
            }
        }
        (self.report)(Event::Rejects(&rejects));
        // A run that will end tells only what holds once all its input is in.
        if self.options.until == Until::Stopped {
            self.alerts.report(true, self.report);
        }
    }

    pub(super) fn report_progress(&mut self, backlog: usize) {
        let mut parts = self.tasks.progress();
        if backlog > 0 {
            parts.push(format!("{backlog} stored node-days to revise"));
        }
        if self.options.until == Until::Drained {
            let counts: BTreeMap<_, _> =
                self.summary.records.iter().filter(|(_, count)| **count > 0).collect();
            parts
                .extend(counts.into_iter().map(|(kind, count)| format!("{count} {kind} taken in")));
        }
        if !parts.is_empty() {
            (self.report)(Event::Progress(&parts.join("; ")));
        }
    }
}
