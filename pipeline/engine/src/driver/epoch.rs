//! One epoch: gathering its input, and deriving and committing it.

use std::mem::take;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Driver, LOOK};
use crate::cluster::Order;
use crate::dataflow::Round;
use crate::sources::{Delivery, Sources};
use crate::{Epoch, Event, Withdrawal};

/// How long an epoch waits for more input once it has some. Each commit costs files and syncs.
const GATHER: Duration = Duration::from_millis(300);
/// The same with more than [`LAG_OF_A_BACKLOG`] messages unread, when throughput counts for more.
const GATHER_A_BACKLOG: Duration = Duration::from_secs(2);
const LAG_OF_A_BACKLOG: i64 = 2_000;
/// A smaller epoch would cost more in files than it gains at the end of a backlog.
const LEAST_OF_A_BACKLOG: i64 = 10_000;

impl Driver<'_> {
    pub(super) fn is_behind(&self) -> bool {
        self.epoch.unread > LAG_OF_A_BACKLOG
    }

    /// Epochs shrink towards the end of a backlog, since nothing overlaps with the last one's commit.
    fn most_records(&self) -> usize {
        let Epoch { options, unread, .. } = &self.epoch;
        let left = if self.is_behind() { LEAST_OF_A_BACKLOG.max(*unread) } else { i64::MAX };
        options.epoch_records.min(left as usize)
    }

    /// Takes input and finished tasks for one epoch. With other work waiting, it takes only what is ready.
    pub(super) fn gather(&mut self, sources: &mut Sources, is_busy: bool) -> Result<()> {
        let (started, mut records) = (Instant::now(), 0);
        let time = |is_behind| if is_behind { GATHER_A_BACKLOG } else { GATHER };
        let is_over = |driver: &Driver, sources: &Sources| {
            driver.is_drained(sources) && driver.services_are_done()
        };
        while records < self.most_records() && started.elapsed() < time(self.is_behind()) {
            let mut deliveries = self.dataflow.order(Order::Poll)?;
            let waits = !is_busy && deliveries.is_empty() && !is_over(self, sources);
            let patience = if waits { LOOK } else { Duration::ZERO };
            // One that withdraws records goes first, since it is handed over only to a fresh epoch.
            deliveries.splice(..0, sources.next(patience, self.is_fresh())?);
            self.collect()?;
            // A broker that awaits acknowledgements sends no more, however long the epoch waits.
            let is_awaited = !self.receipts.is_empty();
            let is_idle = is_busy || !self.has_input() || sources.is_waiting() || is_awaited;
            if deliveries.is_empty() && (is_idle || is_over(self, sources)) {
                break;
            }
            for delivery in deliveries {
                records += delivery.len();
                self.take(delivery)?;
            }
        }
        if records > 0 {
            self.heard_at = Instant::now();
        }
        Ok(())
    }

    pub(super) fn take(&mut self, mut delivery: Delivery) -> Result<()> {
        if !delivery.withdrawn.is_empty() {
            let withdrawal = self.find(Withdrawal::of_origins(take(&mut delivery.withdrawn)))?;
            self.take(withdrawal.delivery)?;
        }
        let now = self.epoch.now();
        self.epoch.additions.change_rejects(take(&mut delivery.rejects), now)?;
        for service in &mut self.services {
            service.take(&mut delivery, &mut self.epoch)?;
        }
        let Epoch { additions, problems, summary, unread, .. } = &mut self.epoch;
        for (input, columns) in delivery.columns {
            additions.note_columns(input, columns)?;
        }
        delivery.due.into_iter().for_each(|(input, time)| additions.set_due(input, time));
        for (input, folder) in delivery.spent {
            let epoch = additions.epoch;
            additions.edit_chores().outbox.insert(folder, (input, epoch));
        }
        for (key, position) in delivery.positions {
            additions.set_json(key, position)?;
        }
        delivery.notices.iter().for_each(|notice| (self.report)(Event::Notice(notice)));
        delivery.faults.into_iter().for_each(|(scope, faults)| problems.set(&scope, faults));
        summary.failures.extend(delivery.failure);
        self.receipts.extend(delivery.receipt.map(|receipt| (additions.epoch, receipt)));
        self.lag.extend(delivery.lag);
        *unread = self.lag.values().sum();
        Ok(())
    }

    /// Finds the claims that carry a withdrawal out.
    pub(super) fn find(&mut self, mut withdrawal: Withdrawal) -> Result<Withdrawal> {
        let journal = self.epoch.journal()?;
        self.services.iter().try_for_each(|service| service.withdraw(&mut withdrawal, journal))?;
        Ok(withdrawal)
    }

    /// Derives what has been gathered, and starts to commit it.
    pub(super) fn derive(&mut self) -> Result<()> {
        let started = Instant::now();
        self.each(|service, epoch| service.before_round(epoch))?;
        let Epoch { updates, rows, outputs, .. } = &mut self.epoch;
        let so_far = Round { rows: take(rows), outputs: take(outputs), ..Round::default() };
        let round = self.dataflow.derive(updates.take(), so_far)?;
        (*rows, *outputs) = (round.rows, round.outputs);
        self.epoch.problems.derive(round.faults);
        self.tasks.want(round.tasks, &mut self.epoch)?;

        self.finish_commit()?;
        self.each(|service, epoch| service.after_round(epoch))?;
        self.check_rejects();
        let (now, held) = (self.epoch.now(), self.held());
        let Epoch { additions, rows, outputs, problems, summary, writer, .. } = &mut self.epoch;
        (*outputs, summary.most_held) = (Default::default(), held.max(summary.most_held));
        self.committing = Some(problems.settle(now, additions, rows)?);
        let is_first = take(&mut self.is_first);
        additions.take_input_rows(is_first, rows);
        match is_first || !additions.is_empty() || !rows.is_empty() {
            true => writer.start(additions.seal()?, take(rows), started),
            false => self.finish_commit(),
        }
    }

    /// Waits for the commit that is under way, and does what had to wait for it.
    pub(super) fn finish_commit(&mut self) -> Result<()> {
        let Some([added, ended]) = self.committing.take() else { return Ok(()) };
        let news = self.epoch.writer.finish()?.unwrap_or_default();
        let committed = self.epoch.additions.epoch;
        self.epoch.additions.committed = committed;
        self.receipts.extract_if(.., |own| own.0 < committed).for_each(|own| own.1.confirm());
        self.services.iter_mut().for_each(|service| service.after_commit(&news.rows));
        self.report_commit(&news, Event::Problems { added: &added, ended: &ended });
        Ok(())
    }

    /// Derives and commits what has been gathered, and waits for that.
    pub(super) fn commit(&mut self) -> Result<()> {
        self.derive()?;
        self.finish_commit()
    }

    /// As [`Driver::commit`], with no round unless there is input.
    pub(super) fn flush(&mut self) -> Result<()> {
        if self.has_input() { self.commit() } else { self.finish_commit() }
    }
}
