//! What the journal's entries mean: its sections, the keys of its state, and one epoch's additions.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow::array::RecordBatch;
use foldhash::HashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use soilflow_history::{Claims, DayState, NodeClaim, by_day};
use soilflow_records::{Claim, Day, NodeId, Time};
use soilflow_store::{DataFile, Entry, Journal};
use soilflow_tables::{Notification, Observation, Reject, Row, Table};

use crate::tables::in_pieces;

/// The version of all that a farm stores. A later one is refused.
const FORMAT: u32 = 1;

pub(crate) const NODES: &str = "nodes";
pub(crate) const SAMPLES: &str = "samples";
pub(crate) const SCENES: &str = "scenes";
pub(crate) const LAYERS: &str = "layers";
pub(crate) const PHOTOS: &str = "photos";
pub(crate) const NOTICES: &str = "notices";
const REJECTS: &str = "rejects";
/// The numbers of rejects that have been tried again, or whose file was retracted.
const CLEARED: &str = "cleared";
pub(crate) const DAYS: &str = "days";
const STATE: &str = "state";
const COMMIT: &str = "commit";

/// What the last epoch did, for a restart to finish.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Commit {
    /// For each derived table, the last epoch that had changes for it.
    pub tables: BTreeMap<String, i64>,
    /// The node-days whose rows this epoch changed.
    pub days: Vec<(NodeId, Day)>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    rest: T,
}

/// The newest entry under each key of the `state` section.
pub(crate) struct State(BTreeMap<String, Entry>);

impl State {
    pub fn load(journal: &Journal) -> Result<State> {
        let entries = journal.section(STATE)?.into_iter();
        let state = State(entries.filter_map(|entry| Some((entry.key.clone()?, entry))).collect());
        if let Some(Versioned::<serde_json::Value> { format, .. }) = state.get(COMMIT)? {
            ensure!(
                format <= FORMAT,
                "this farm is stored in format {format}, and needs a newer soilflow"
            );
        }
        Ok(state)
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        Ok(self.0.get(key).map(Entry::parse::<Option<T>>).transpose()?.flatten())
    }

    /// The values whose keys start with `prefix`, by the rest of their key.
    pub fn under<T: DeserializeOwned>(&self, prefix: &str) -> Result<BTreeMap<String, T>> {
        let mut values = BTreeMap::new();
        for (key, entry) in self.0.range(prefix.to_string()..) {
            let Some(rest) = key.strip_prefix(prefix) else { break };
            values.extend(entry.parse::<Option<T>>()?.map(|value| (rest.to_string(), value)));
        }
        Ok(values)
    }

    pub fn last_commit(&self) -> Result<Commit> {
        Ok(self.get::<Versioned<Commit>>(COMMIT)?.map(|commit| commit.rest).unwrap_or_default())
    }

    /// An empty epoch that follows the last one, which ended with its `commit` entry.
    pub fn next_epoch(&self) -> Additions {
        let (epoch, sequence) =
            self.0.get(COMMIT).map_or((0, 0), |last| (last.epoch + 1, last.sequence + 1));
        Additions { epoch, sequence, ..Additions::default() }
    }
}

/// The rows of `rejects`, each with its number in the journal.
pub(crate) fn standing_rejects(journal: &Journal) -> Result<Vec<(i64, Reject)>> {
    let mut cleared = BTreeSet::new();
    for entry in journal.section(CLEARED)? {
        cleared.extend(entry.parse::<Vec<i64>>()?);
    }
    let entries =
        journal.section(REJECTS)?.into_iter().filter(|entry| !cleared.contains(&entry.sequence));
    entries.map(|entry| Ok((entry.sequence, entry.parse()?))).collect()
}

/// The entries of the epoch that is under way.
#[derive(Default)]
pub(crate) struct Additions {
    pub epoch: i64,
    sequence: i64,
    entries: Vec<Observation>,
    /// The claims about nodes, which are too many to be made into entries one by one.
    claims: HashMap<NodeId, Vec<NodeClaim>>,
    /// The rows that it adds to the logs, and those that it takes from them.
    pub logged: Vec<Row>,
    pub cleared: Vec<Row>,
}

impl Additions {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.claims.is_empty()
    }

    /// A place in the order of arrival.
    pub fn next_sequence(&mut self) -> i64 {
        self.sequence += 1;
        self.sequence - 1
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

    pub fn claim<K: Serialize, V: Serialize>(
        &mut self,
        section: &str,
        claim: &Claim<K, V>,
    ) -> Result<()> {
        self.push(claim.sequence, section, claim)?.source = Some(Arc::clone(&claim.source));
        Ok(())
    }

    pub fn node_claim(&mut self, claim: NodeClaim) {
        match self.claims.get_mut(&claim.key.node_id) {
            Some(own) => own.push(claim),
            None => drop(self.claims.insert(claim.key.node_id.clone(), vec![claim])),
        }
    }

    /// Takes the claims about nodes, in order of day and node, for [`stage_claims`].
    pub fn take_claims(&mut self) -> Vec<(Day, Claims)> {
        let mut days: Vec<_> = self.claims.drain().flat_map(|(_, own)| by_day(own)).collect();
        days.sort_by(|(a, of_a), (b, of_b)| (a, &of_a[0].key).cmp(&(b, &of_b[0].key)));
        days
    }

    pub fn day_end(&mut self, node: &NodeId, day: Day, state: &DayState) -> Result<()> {
        let sequence = self.next_sequence();
        let entry = self.push(sequence, DAYS, &(node, day, state))?;
        entry.key = Some(format!("{node}/{}", day.0));
        (entry.node_id, entry.time) = (Some(node.clone()), Some(day.start()));
        Ok(())
    }

    pub fn reject(
        &mut self,
        source: &str,
        position: String,
        reason: String,
        now: Time,
    ) -> Result<()> {
        let reject = Reject { source: source.into(), position, reason, received_at: now };
        let sequence = self.next_sequence();
        self.push(sequence, REJECTS, &reject)?.source = Some(reject.source.clone());
        self.logged.push(Row::Reject(reject));
        Ok(())
    }

    /// Takes rows of [`standing_rejects`] away.
    pub fn clear(&mut self, rejects: Vec<(i64, Reject)>) -> Result<()> {
        let (numbers, rows): (Vec<_>, Vec<_>) = rejects.into_iter().unzip();
        if !numbers.is_empty() {
            let sequence = self.next_sequence();
            self.push(sequence, CLEARED, &numbers)?;
            self.cleared.extend(rows.into_iter().map(Row::Reject));
        }
        Ok(())
    }

    pub fn notification(&mut self, row: Notification) -> Result<()> {
        let sequence = self.next_sequence();
        self.push(sequence, NOTICES, &row)?;
        self.logged.push(Row::Notification(row));
        Ok(())
    }

    /// As [`Additions::set`], for a value that is JSON already.
    pub fn set_json(&mut self, key: String, json: String) -> Result<()> {
        self.set(key, &serde_json::value::RawValue::from_string(json)?)
    }

    pub fn set(&mut self, key: String, value: &impl Serialize) -> Result<()> {
        let sequence = self.next_sequence();
        self.push(sequence, STATE, value)?.key = Some(key);
        Ok(())
    }

    pub fn unset(&mut self, key: String) -> Result<()> {
        self.set(key, &())
    }

    /// Commits the entries with the staged claims, and starts the next epoch.
    pub fn commit(
        &mut self,
        journal: &mut Journal,
        mut staged: Vec<DataFile>,
        commit: Commit,
    ) -> Result<()> {
        self.set(COMMIT.into(), &Versioned { format: FORMAT, rest: commit })?;
        let entries = std::mem::take(&mut self.entries);
        staged.extend(journal.stage([Ok(Observation::batch(&Vec::from_iter(&entries)))])?);
        journal.append(self.epoch, staged)?;
        self.epoch += 1;
        Ok(())
    }
}

/// Writes the entries of an epoch's claims about nodes.
pub(crate) fn stage_claims(
    journal: &Journal,
    epoch: i64,
    days: &[(Day, Claims)],
) -> Result<Vec<DataFile>> {
    journal.stage(in_pieces(days, |(_, claims)| claims.len()).map(|days| entries(epoch, days)))
}

fn entries(epoch: i64, days: &[(Day, Claims)]) -> Result<RecordBatch> {
    let (mut entry, mut outcome) = (blank(0, epoch, NODES), Ok(()));
    let entries = Observation::gather(days.iter().map(|(_, claims)| claims.len()).sum(), |push| {
        outcome = days.iter().try_for_each(|(_, claims)| {
            entry.node_id = Some(claims[0].key.node_id.clone());
            for claim in claims.iter() {
                let mut body = std::mem::take(&mut entry.body).into_bytes();
                body.clear();
                serde_json::to_writer(&mut body, claim)?;
                (entry.sequence, entry.time) = (claim.sequence, Some(claim.key.time));
                (entry.source, entry.body) = (Some(claim.source.clone()), String::from_utf8(body)?);
                push(&entry);
            }
            anyhow::Ok(())
        });
    });
    outcome.map(|()| entries)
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
