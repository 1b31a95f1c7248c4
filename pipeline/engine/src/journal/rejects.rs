//! The input that is still not taken in: the rows of `rejects`.
//!
//! A reject stands until its input is read again without it, or is gone. Whoever reads an input
//! again first puts its rejects in doubt; those that the reading does not repeat then go.

mod faults;
mod standing;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use soilflow_records::{Digest, Time};
use soilflow_store::Journal;
use soilflow_tables::Reject;

use super::Additions;
use crate::Rows;
use crate::sources::{Place, RejectChange};
use standing::Extent;
pub(crate) use standing::Standing;

const REJECTS: &str = "rejects";
/// The numbers of the rejects that no longer stand.
const CLEARED: &str = "cleared";
/// Bounds the memory that one input's rejects take.
const MOST_OF_AN_INPUT: usize = 1_000_000;

/// What is read, mended or taken away as one.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct InputId {
    /// As in the table `rejects`: a file, a topic, or what a task failed on.
    pub source: Arc<str>,
    /// In a topic, the name of a file that was sent to it.
    pub file: Option<String>,
}

impl InputId {
    pub fn new(source: &str) -> InputId {
        InputId { source: source.into(), file: None }
    }

    /// As `input_columns` names it.
    pub fn name(&self) -> Arc<str> {
        match &self.file {
            Some(file) => format!("{}/{file}", self.source).into(),
            None => self.source.clone(),
        }
    }
}

/// The rejects of one input.
#[derive(Default)]
struct Listed {
    /// By their number in the journal.
    rows: BTreeMap<i64, Standing>,
    /// Those numbers, by the hash of position and reason.
    numbers: HashMap<Digest, i64>,
    in_doubt: BTreeSet<i64>,
    /// Those that are of a whole file or task.
    whole: BTreeSet<i64>,
    /// Its file was gone at the start, so that nobody can mend it.
    is_gone: bool,
}

#[derive(Default)]
pub(super) struct Rejects {
    standing: BTreeMap<InputId, Listed>,
    /// What the table has yet to gain and lose.
    added: BTreeMap<i64, Reject>,
    removed: Vec<Reject>,
    /// What the journal has yet to be told.
    cleared: Vec<i64>,
}

impl Listed {
    fn insert(&mut self, number: i64, reject: Standing) {
        if reject.of != Some(Extent::Part) && reject.message.is_none() {
            self.whole.insert(number);
        }
        self.rows.insert(number, reject);
    }
}

impl Rejects {
    pub fn load(journal: &Journal) -> Result<Rejects> {
        let mut cleared = BTreeSet::new();
        for entry in journal.section(CLEARED)? {
            cleared.extend(entry.parse::<Vec<i64>>()?);
        }
        let mut rejects = Rejects::default();
        for entry in journal.section(REJECTS)?.iter().filter(|one| !cleared.contains(&one.sequence))
        {
            let mut reject: Standing = entry.parse()?;
            if reject.of.is_none() {
                reject.upgrade();
            }
            let listed = rejects.standing.entry(reject.input()).or_default();
            if *listed.numbers.entry(reject.fingerprint()).or_insert(entry.sequence)
                == entry.sequence
            {
                listed.insert(entry.sequence, reject);
            } else {
                // Format 1 listed a bad row again at each reading.
                rejects.cleared.push(entry.sequence);
            }
        }
        Ok(rejects)
    }

    pub fn is_journaled(&self) -> bool {
        self.cleared.is_empty()
    }

    /// Hands over the table's changes, or with `all` every row that it is to hold.
    pub fn take_rows(&mut self, all: bool, rows: &mut Rows) {
        let (new, gone) = (std::mem::take(&mut self.added), std::mem::take(&mut self.removed));
        if all {
            let standing = self.standing.values().flat_map(|listed| listed.rows.values());
            standing.for_each(|reject| rows.add(reject.row.clone()));
        } else {
            new.into_values().for_each(|row| rows.add(row));
            gone.into_iter().for_each(|row| rows.remove(row));
        }
    }
}

impl Additions {
    /// Adds a reject, unless it stands already. The position `file` stands for all of a file.
    pub fn reject(
        &mut self,
        source: &str,
        position: String,
        reason: String,
        now: Time,
    ) -> Result<()> {
        self.add_reject(Standing::new(Place::file(source).within(&position), reason, now))
    }

    fn add_reject(&mut self, mut reject: Standing) -> Result<()> {
        let sequence = self.next_sequence();
        let listed = self.rejects.standing.entry(reject.input()).or_default();
        if listed.rows.len() - listed.in_doubt.len() >= MOST_OF_AN_INPUT {
            (reject.message, reject.of) = (None, Some(Extent::Part));
            reject.row.position = "the rest".into();
            reject.row.reason = format!("only the first {MOST_OF_AN_INPUT} rejects are listed");
        }
        listed.is_gone = false;
        let number = *listed.numbers.entry(reject.fingerprint()).or_insert(sequence);
        if number != sequence {
            listed.in_doubt.remove(&number);
            return Ok(());
        }
        self.push(sequence, REJECTS, &reject)?.source = Some(reject.row.source.clone());
        self.rejects.added.insert(sequence, reject.row.clone());
        self.rejects.standing.entry(reject.input()).or_default().insert(sequence, reject);
        Ok(())
    }

    /// Takes in what a delivery says of rejects.
    pub(crate) fn change_rejects(&mut self, changes: Vec<RejectChange>, now: Time) -> Result<()> {
        for change in changes {
            match change {
                RejectChange::Add(at, reason) => self.add_reject(Standing::new(at, reason, now))?,
                RejectChange::Rereading(input, parts) => self.doubt_rejects(&input, parts),
                RejectChange::Reread(input) => self.drop_doubted_rejects(&input),
            }
        }
        Ok(())
    }

    /// States all the rejects of a source, each as its position and reason.
    pub fn set_rejects(
        &mut self,
        source: &str,
        rejects: Vec<(String, String)>,
        now: Time,
    ) -> Result<()> {
        let input = InputId::new(source);
        self.doubt_rejects(&input, None);
        for (position, reason) in rejects {
            self.reject(source, position, reason, now)?;
        }
        self.drop_doubted_rejects(&input);
        Ok(())
    }

    /// States the rejects of all tasks that have failed, each as its source, position and cause.
    pub(crate) fn set_task_rejects(
        &mut self,
        failures: Vec<(String, &'static str, String)>,
        now: Time,
    ) -> Result<()> {
        let mut doubted = Vec::new();
        for (input, Listed { rows, whole, in_doubt, .. }) in &mut self.rejects.standing {
            for number in whole.iter().filter(|number| rows[number].of == Some(Extent::Task)) {
                in_doubt.insert(*number);
                doubted.push(input.clone());
            }
        }
        for (source, position, cause) in failures {
            let reject = Standing::new(Place::part(&source, position.into()), cause, now);
            self.add_reject(Standing { of: Some(Extent::Task), ..reject })?;
        }
        doubted.iter().for_each(|input| self.drop_doubted_rejects(input));
        Ok(())
    }

    /// Marks the rejects of an input that is about to be read again: all, or those at some positions.
    fn doubt_rejects(&mut self, input: &InputId, positions: Option<Vec<String>>) {
        if let Some(Listed { rows, in_doubt, .. }) = self.rejects.standing.get_mut(input) {
            let is_meant =
                |own: &Standing| positions.as_ref().is_none_or(|at| at.contains(&own.row.position));
            in_doubt.extend(rows.iter().filter(|(_, own)| is_meant(own)).map(|(at, _)| *at));
        }
    }

    /// Marks one reject so, by its number.
    pub(crate) fn doubt_reject(&mut self, input: &InputId, number: i64) {
        let listed = self.rejects.standing.get_mut(input);
        if let Some(listed) = listed.filter(|own| own.rows.contains_key(&number)) {
            listed.in_doubt.insert(number);
        }
    }

    /// Clears the marked rejects that have not been repeated since.
    pub(crate) fn drop_doubted_rejects(&mut self, input: &InputId) {
        if let Some(listed) = self.rejects.standing.get_mut(input) {
            let numbers = std::mem::take(&mut listed.in_doubt);
            self.clear_rejects(input, numbers);
        }
    }

    /// Clears some of an input's rejects, by their numbers.
    fn clear_rejects(&mut self, input: &InputId, numbers: impl IntoIterator<Item = i64>) {
        let Rejects { standing, added, removed, cleared } = &mut self.rejects;
        let Some(listed) = standing.get_mut(input) else { return };
        for number in numbers {
            let Some(reject) = listed.rows.remove(&number) else { continue };
            listed.numbers.remove(&reject.fingerprint());
            listed.in_doubt.remove(&number);
            listed.whole.remove(&number);
            cleared.push(number);
            if added.remove(&number).is_none() {
                removed.push(reject.row);
            }
        }
        if listed.rows.is_empty() {
            standing.remove(input);
        }
    }

    /// Clears all of an input's rejects, and returns how many it had.
    pub(crate) fn clear_all_rejects(&mut self, input: &InputId) -> usize {
        let numbers: Vec<i64> = self.rejects_of(input).map(|(number, _)| number).collect();
        self.clear_rejects(input, numbers.iter().copied());
        numbers.len()
    }

    /// The inputs that have rejects.
    pub(crate) fn rejected_inputs(&self) -> impl Iterator<Item = &InputId> {
        self.rejects.standing.keys()
    }

    /// An input's rejects, each with its number.
    pub(crate) fn rejects_of(&self, input: &InputId) -> impl Iterator<Item = (i64, &Standing)> {
        let rows = self.rejects.standing.get(input).into_iter().flat_map(|listed| &listed.rows);
        rows.map(|(number, reject)| (*number, reject))
    }

    /// The reject of all of a file, if it has one.
    pub(crate) fn whole_reject_of(&self, source: &str) -> Option<&Reject> {
        let listed = self.rejects.standing.get(&InputId::new(source))?;
        listed.whole.first().map(|number| &listed.rows[number].row)
    }

    pub(super) fn journal_cleared_rejects(&mut self) -> Result<()> {
        let numbers = std::mem::take(&mut self.rejects.cleared);
        if !numbers.is_empty() {
            let sequence = self.next_sequence();
            self.push(sequence, CLEARED, &numbers)?;
        }
        Ok(())
    }
}
