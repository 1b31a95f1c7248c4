//! A feature's state outside the dataflow, and the epoch that it works on.

use std::any::Any;

use anyhow::{Context, Result};
use soilflow_records::{Digest, Kind, NodeId, Time};
use soilflow_store::{Blobs, Journal, Storage};
use soilflow_tables::Table;

use crate::commit::Writer;
use crate::journal::Additions;
use crate::problems::Problems;
use crate::sources::Delivery;
use crate::tables::Recovery;
use crate::{
    Config, Event, Farm, NodeDays, Options, Outputs, Row, Rows, Status, Summary, Updates,
    Withdrawal,
};

/// What a feature keeps on the driver's thread. Each hook does nothing by default.
///
/// The driver calls the services in the order of their registration. An epoch goes: `take` and
/// `collect` any number of times, `before_round`, the dataflow's round, `after_round`, and the
/// commit. That runs on another thread while the next epoch is gathered and derived, and
/// `after_commit` is called before the next `after_round`.
#[expect(unused_variables, reason = "the defaults do nothing")]
pub trait Service: Any {
    /// Follows [`Epoch::config`]: before the first round, and whenever the farm's files are read.
    fn configure(&mut self, epoch: &mut Epoch) -> Result<()> {
        Ok(())
    }

    /// Takes the claims of the section that it stores out of a delivery, and journals them.
    fn take(&mut self, delivery: &mut Delivery, epoch: &mut Epoch) -> Result<()> {
        Ok(())
    }

    /// Gives [`Withdrawal::cancel`] the stored claims of its section that come from the sources of
    /// a withdrawal. All that it has taken is committed by then.
    fn withdraw(&self, withdrawal: &mut Withdrawal, journal: &Journal) -> Result<()> {
        Ok(())
    }

    /// Takes in what threads of its own have done. It is called many times a second.
    fn collect(&mut self, epoch: &mut Epoch) -> Result<()> {
        Ok(())
    }

    /// Whether it holds input that is not in [`Epoch::additions`] or [`Epoch::updates`] yet.
    fn has_input(&self) -> bool {
        false
    }

    /// How many stored days it has still to derive again. Epochs follow each other while any are left.
    fn backlog(&self) -> usize {
        0
    }

    /// Whether a run that is to end need not wait for its threads.
    fn is_done(&self) -> bool {
        true
    }

    /// Completes [`Epoch::updates`].
    fn before_round(&mut self, epoch: &mut Epoch) -> Result<()> {
        Ok(())
    }

    /// Takes its [`Epoch::outputs`], and completes the epoch's rows and journal entries. Updates
    /// that it gives now start another epoch.
    fn after_round(&mut self, epoch: &mut Epoch) -> Result<()> {
        Ok(())
    }

    /// All up to the last `after_round` is durable, and in the tables. `news` has the rows that
    /// were removed, and the added ones that were not stored before.
    fn after_commit(&mut self, news: &Rows) {}

    /// Does what has become due: twice a second in a live run, and in any other each time that it
    /// would otherwise end. If this gives the epoch anything, that is committed and the run goes on.
    fn review(&mut self, epoch: &mut Epoch) -> Result<()> {
        Ok(())
    }

    /// Tells the user what is committed: from time to time in a live run, and at the end of any.
    fn report(&mut self, is_last: bool, report: &mut dyn FnMut(Event)) {}

    /// Fills in its part of the status.
    fn status(&self, status: &mut Status) {}

    /// How many records its operators hold outside arrangements.
    fn held(&self) -> i64 {
        0
    }

    /// The blobs that it refers to. Those that nothing refers to are deleted.
    fn blobs(&self) -> Vec<Digest> {
        Vec::new()
    }
}

/// The epoch that is under way, and the run that it is part of.
pub struct Epoch {
    /// The farm's folder.
    pub farm: Farm,
    /// How it is run.
    pub options: Options,
    /// The settings, nodes and fields that are in force.
    pub config: Config,
    /// Its tables and blobs.
    pub storage: Storage,
    /// Its blobs.
    pub blobs: Blobs,
    /// What the epoch adds to the journal.
    pub additions: Additions,
    /// What it changes in the graph's inputs.
    pub updates: Updates,
    /// What the graph and other services have put out in it.
    pub outputs: Outputs,
    /// What it changes in the derived tables.
    pub rows: Rows,
    /// What is wrong now.
    pub problems: Problems,
    /// How many Kafka messages are still to be read.
    pub unread: i64,
    /// In [`Service::review`], whether all input so far is derived, and no task waits or runs.
    pub is_settled: bool,
    /// Whether further epochs follow to derive stored days again. The service that has this
    /// [backlog](Service::backlog) sets it in [`Service::after_round`], for those registered later.
    pub is_revising: bool,
    pub(crate) summary: Summary,
    pub(crate) recovery: Recovery,
    pub(crate) writer: Writer,
}

/// The newest record that an epoch took in from a node. Put it in [`Epoch::outputs`] by the end of
/// `before_round`, for notices to tell news from history.
pub struct Heard {
    /// The node.
    pub node_id: NodeId,
    /// The record's time.
    pub newest: Time,
}

/// What a table lacks at the start of a run.
pub enum Missing<'a> {
    /// It has every dated row.
    Nothing,
    /// The last run died in a commit, so these days must be derived again and replaced. They are
    /// those of all tables, so pass over the nodes and days that are not yours.
    Days(&'a NodeDays),
    /// It is gone, has other columns, or is being rebuilt. Every day must be derived again. Journal
    /// how far that has come, since the next start will not say so again.
    Everything,
}

impl Epoch {
    /// The time, by [`Options::now`].
    pub fn now(&self) -> Time {
        self.options.now()
    }

    /// The journal, with every epoch before this one. This waits for a commit that is under way,
    /// so ask only when there is something to read.
    pub fn journal(&mut self) -> Result<&Journal> {
        self.writer.journal()
    }

    /// Adds a row to a table that is a [log](crate::Registry::log).
    pub fn log<R: Row>(&mut self, row: R) -> Result<()> {
        let table = self.farm.registry().tables.iter().find(|table| table.layout.name == R::NAME);
        let (section, _) = table.and_then(|table| table.log).context("a log is not registered")?;
        self.additions.entry(section, &row)?;
        self.rows.add(row);
        Ok(())
    }

    /// Counts records that were taken in, for the status and the summary.
    pub fn count(&mut self, kind: Kind, records: u64) {
        *self.summary.records.entry(kind).or_default() += records;
    }

    /// Which dated rows a table lacked at the start. They must be replaced in the first epoch.
    pub fn missing<R: Table>(&self) -> Missing<'_> {
        self.recovery.missing(R::NAME)
    }
}
