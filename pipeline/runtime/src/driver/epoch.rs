//! One epoch: gathering its input, and deriving and committing it.

use std::time::{Duration, Instant};

use anyhow::Result;
use differential_dataflow::consolidation::consolidate;
use soilflow_graph::Output;
use soilflow_tables::{Row, Table, ZoneCell};

use super::{Driver, LOOK};
use crate::Event;
use crate::cluster::Order;
use crate::dataflow::Updates;
use crate::sources::Sources;
use crate::tables::RowChanges;

/// How long an epoch waits for more input once it has some. Each commit costs files and syncs.
const GATHER: Duration = Duration::from_millis(300);
/// The same with more than [`LAG_OF_A_BACKLOG`] messages unread, when throughput counts for more.
const GATHER_A_BACKLOG: Duration = Duration::from_secs(2);
const LAG_OF_A_BACKLOG: i64 = 2_000;

impl Driver<'_> {
    pub(super) fn is_behind(&self) -> bool {
        self.unread() > LAG_OF_A_BACKLOG
    }

    /// Takes input and finished tasks for one epoch. With other work waiting, it takes only what is ready.
    pub(super) fn gather(&mut self, sources: &mut Sources, is_busy: bool) -> Result<()> {
        let started = Instant::now();
        let mut records = 0;
        let time = |is_behind| if is_behind { GATHER_A_BACKLOG } else { GATHER };
        while records < self.options.epoch_records && started.elapsed() < time(self.is_behind()) {
            let mut deliveries = self.dataflow.order(Order::Poll)?;
            let patience = if is_busy || !deliveries.is_empty() { Duration::ZERO } else { LOOK };
            // One that withdraws records goes first, since it is handed over only to a fresh epoch.
            deliveries.splice(..0, sources.next(patience, self.additions.is_empty())?);
            self.collect()?;
            let is_over = self.is_drained(sources) && self.desk.outbox.has_tried();
            let is_idle = is_busy || !self.has_input() || sources.is_waiting() || is_over;
            if deliveries.is_empty() && is_idle {
                break;
            }
            for delivery in deliveries {
                records += delivery.items.len();
                self.take(delivery)?;
            }
        }
        Ok(())
    }

    /// Derives and commits what has been gathered, and the next days that are out of date.
    pub(super) fn epoch(&mut self) -> Result<()> {
        let (epoch, started) = (self.additions.epoch, Instant::now());
        let (claims, reopen) = (self.additions.take_claims(), std::mem::take(&mut self.reopen));
        let whole_days =
            self.days.open(&claims, reopen, epoch, &self.journal, &mut self.updates)?;

        let mut rows = RowChanges { whole_days, ..RowChanges::default() };
        let (mut ends, mut contexts, mut tasks) = (Vec::new(), Vec::new(), Vec::new());
        let (mut outputs, revisions) = self.dataflow.derive(std::mem::take(&mut self.updates))?;
        for (node, revision) in revisions {
            let resolved = revision.resolved.into_iter();
            outputs.extend(resolved.map(|(alert, count)| (Output::Row(Row::Alert(alert)), count)));
            rows.days.extend(revision.rows);
            ends.push((node, revision.ends));
        }
        rows.days.sort_by(|a, b| (a.day, a.node()).cmp(&(b.day, b.node())));
        consolidate(&mut outputs);
        for (output, count) in outputs {
            match output {
                Output::Row(row) if count > 0 => rows.added.push(row),
                Output::Row(row) => {
                    if let Row::Alert(alert) = &row {
                        self.alerts.remove(alert);
                    }
                    rows.removed.push(row);
                }
                Output::Context(node, context) if count > 0 => contexts.push((node, context)),
                Output::Context(..) => {}
                Output::Task(task) => tasks.push((task, count)),
                Output::Cells(blob) if count > 0 => drop(self.zonings.insert(blob)),
                Output::Cells(blob) => drop(self.zonings.remove(&blob)),
            }
        }
        self.days.settle(ends, contexts, &mut self.additions)?;
        self.tasks.want(tasks, &mut self.additions, &mut self.updates)?;
        self.desk.observe(&rows.removed, &rows.added, &mut self.additions)?;
        rows.added.append(&mut self.additions.logged);
        rows.removed.append(&mut self.additions.cleared);
        let news = self.tables.commit(&claims, rows, &mut self.additions, &mut self.journal)?;
        self.desk.outbox.hand_over();
        let cells = self.tables.keep_cells(&self.zonings, epoch, &self.blobs)?;
        *self.summary.rows.entry(ZoneCell::NAME).or_default() += cells as u64;
        self.summary.epochs += (self.additions.epoch - epoch) as u64;
        self.report_news(news);

        let mut closing = Updates::new();
        self.days.evict(self.options.open_days, &mut closing);
        if !closing.is_empty() {
            self.dataflow.derive(closing)?;
        }
        self.summary.most_held = self.summary.most_held.max(self.dataflow.held());
        if self.additions.epoch > epoch {
            (self.report)(Event::Committed(started.elapsed()));
        }
        Ok(())
    }
}
