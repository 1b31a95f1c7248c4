//! What the journal's entries mean: its state, and one epoch's additions.

mod chores;
mod columns;
mod journaled;
mod rejects;

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use soilflow_records::{Claim, Digest};
use soilflow_store::{DataFile, Entry, Journal};
use soilflow_tables::{Observation, Table};

pub(crate) use columns::{Columns, column_row};
pub use journaled::Journaled;
pub(crate) use rejects::{InputId, Standing};

use crate::{NodeDays, Rows};
use chores::Chores;
use columns::Accounts;
use rejects::Rejects;

/// The version of all that a farm stores. A later one is refused.
const FORMAT: u32 = 2;

const STATE: &str = "state";
const COMMIT: &str = "commit";

/// What the last epoch did, for a restart to finish.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Commit {
    /// For each derived table, the last epoch that had changes for it.
    pub tables: BTreeMap<String, i64>,
    /// The node-days whose rows this epoch changed.
    pub days: NodeDays,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    rest: T,
}

/// The newest entry under each key of the `state` section.
#[derive(Default)]
pub struct State {
    entries: BTreeMap<String, Entry>,
    /// In a farm of format 1, the deliveries of the lab sheets that were taken in.
    pub(crate) format_1_sheets: BTreeSet<Digest>,
    /// Until the next epoch takes them.
    inputs: Cell<(Rejects, Accounts, Chores)>,
}

impl State {
    pub(crate) fn load(journal: &Journal) -> Result<State> {
        let entries = journal.section(STATE)?.into_iter();
        let entries = entries.filter_map(|entry| Some((entry.key.clone()?, entry))).collect();
        let mut state = State { entries, ..State::default() };
        if let Some(Versioned::<serde_json::Value> { format, .. }) = state.get(COMMIT)? {
            ensure!(
                format <= FORMAT,
                "this farm is stored in format {format}, and needs a newer soilflow"
            );
            if format == 1 {
                state.format_1_sheets = sheets_taken_in(journal)?;
            }
        }
        state.inputs.set((Rejects::load(journal)?, Accounts::load(&state)?, Chores::load(&state)?));
        Ok(state)
    }

    /// The value of a key, if it is set.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        Ok(self.entries.get(key).map(Entry::parse::<Option<T>>).transpose()?.flatten())
    }

    /// The values whose keys start with `prefix`, by the rest of their key.
    pub fn under<T: DeserializeOwned>(&self, prefix: &str) -> Result<BTreeMap<String, T>> {
        let mut values = BTreeMap::new();
        for (key, entry) in self.entries.range(prefix.to_string()..) {
            let Some(rest) = key.strip_prefix(prefix) else { break };
            values.extend(entry.parse::<Option<T>>()?.map(|value| (rest.to_string(), value)));
        }
        Ok(values)
    }

    pub(crate) fn last_commit(&self) -> Result<Commit> {
        Ok(self.get::<Versioned<Commit>>(COMMIT)?.map(|commit| commit.rest).unwrap_or_default())
    }

    /// An empty epoch that follows the last one, which ended with its `commit` entry.
    pub(crate) fn next_epoch(&self) -> Additions {
        let (epoch, sequence) =
            self.entries.get(COMMIT).map_or((0, 0), |last| (last.epoch + 1, last.sequence + 1));
        let (rejects, accounts, chores) = self.inputs.take();
        Additions {
            epoch,
            committed: epoch,
            sequence,
            rejects,
            accounts,
            chores,
            ..Additions::default()
        }
    }
}

fn sheets_taken_in(journal: &Journal) -> Result<BTreeSet<Digest>> {
    let mut deliveries = BTreeSet::new();
    for entry in journal.section("samples")? {
        let Claim::<IgnoredAny, IgnoredAny> { delivery, change, .. } = entry.parse()?;
        match change.is_assertion() {
            true => deliveries.insert(delivery),
            false => deliveries.remove(&delivery),
        };
    }
    Ok(deliveries)
}

/// Writes files for the journal, given the epoch's number.
type Stage = Box<dyn FnOnce(&Journal, i64) -> Result<Vec<DataFile>> + Send>;

/// What the epoch that is under way adds to the journal.
#[derive(Default)]
pub struct Additions {
    /// Its number. One that turns out to change nothing may leave a gap.
    pub epoch: i64,
    /// The epochs before this one are durable.
    pub(crate) committed: i64,
    sequence: i64,
    entries: Vec<Observation>,
    stages: Vec<Stage>,
    rejects: Rejects,
    accounts: Accounts,
    chores: Chores,
    has_new_chores: bool,
}

impl Additions {
    /// Whether there is nothing so far.
    pub fn is_empty(&self) -> bool {
        let is_journaled = self.rejects.is_journaled() && !self.has_new_chores;
        self.entries.is_empty() && self.stages.is_empty() && is_journaled
    }

    /// A place in the order of arrival.
    pub fn next_sequence(&mut self) -> i64 {
        self.sequences(1)
    }

    /// The first of some places in a row.
    pub fn sequences(&mut self, count: usize) -> i64 {
        self.sequence += count as i64;
        self.sequence - count as i64
    }

    /// Adds an entry to a section. Its key, node and time can then be set.
    pub fn entry(&mut self, section: &str, body: &impl Serialize) -> Result<&mut Observation> {
        let sequence = self.next_sequence();
        self.push(sequence, section, body)
    }

    /// Adds a claim to a section.
    pub fn claim<K: Serialize, V: Serialize>(
        &mut self,
        section: &str,
        claim: &Claim<K, V>,
    ) -> Result<&mut Observation> {
        let entry = self.push(claim.sequence, section, claim)?;
        entry.source = Some(Arc::clone(&claim.source));
        Ok(entry)
    }

    /// Adds entries that are too many to be made one by one. `write` runs on the thread that commits.
    pub fn stage(
        &mut self,
        write: impl FnOnce(&Journal, i64) -> Result<Vec<DataFile>> + Send + 'static,
    ) {
        self.stages.push(Box::new(write));
    }

    /// Sets a key of the [`State`].
    pub fn set(&mut self, key: String, value: &impl Serialize) -> Result<()> {
        self.entry(STATE, value)?.key = Some(key);
        Ok(())
    }

    /// Takes a key out of the [`State`].
    pub fn unset(&mut self, key: String) -> Result<()> {
        self.set(key, &())
    }

    /// As [`Additions::set`], for a value that is JSON already.
    pub(crate) fn set_json(&mut self, key: String, json: String) -> Result<()> {
        self.set(key, &serde_json::value::RawValue::from_string(json)?)
    }

    fn push(
        &mut self,
        sequence: i64,
        section: &str,
        body: &impl Serialize,
    ) -> Result<&mut Observation> {
        let body = serde_json::to_string(body)?;
        Ok(self.entries.push_mut(Observation { body, ..blank(sequence, self.epoch, section) }))
    }

    /// Hands over the changes to the tables of input, or with `all` every row that they are to hold.
    pub(crate) fn take_input_rows(&mut self, all: bool, rows: &mut Rows) {
        self.rejects.take_rows(all, rows);
        self.accounts.take_rows(all, rows);
    }

    /// Ends the epoch, and starts the next.
    pub(crate) fn seal(&mut self) -> Result<Sealed> {
        self.journal_cleared_rejects()?;
        self.journal_chores()?;
        let last = blank(self.next_sequence(), self.epoch, STATE);
        self.epoch += 1;
        let (entries, stages) =
            (std::mem::take(&mut self.entries), std::mem::take(&mut self.stages));
        Ok(Sealed { last: Observation { key: Some(COMMIT.into()), ..last }, entries, stages })
    }
}

/// An epoch's additions, on their way to the journal.
pub(crate) struct Sealed {
    /// The entry that is to hold the [`Commit`].
    last: Observation,
    entries: Vec<Observation>,
    stages: Vec<Stage>,
}

impl Sealed {
    pub fn epoch(&self) -> i64 {
        self.last.epoch
    }

    pub fn has_entries(&self) -> bool {
        !self.entries.is_empty()
    }

    /// Writes the files of [`Additions::stage`].
    pub fn stage(&mut self, journal: &Journal) -> Result<Vec<DataFile>> {
        let (epoch, mut files) = (self.epoch(), Vec::new());
        for write in self.stages.drain(..) {
            files.extend(write(journal, epoch)?);
        }
        Ok(files)
    }

    /// Commits the entries with those files.
    pub fn append(
        self,
        journal: &mut Journal,
        mut files: Vec<DataFile>,
        commit: Commit,
    ) -> Result<()> {
        let body = serde_json::to_string(&Versioned { format: FORMAT, rest: commit })?;
        let last = Observation { body, ..self.last };
        let entries = Vec::from_iter(self.entries.iter().chain([&last]));
        files.extend(journal.stage([Ok(Observation::batch(&entries))])?);
        journal.append(last.epoch, files)
    }
}

fn blank(sequence: i64, epoch: i64, section: &str) -> Observation {
    let (section, body) = (section.into(), String::new());
    Observation {
        sequence,
        epoch,
        section,
        key: None,
        node_id: None,
        time: None,
        source: None,
        body,
    }
}
