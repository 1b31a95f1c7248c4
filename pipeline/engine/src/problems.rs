//! What is wrong now: the one source of the table `problems`.
//!
//! Each reporter owns a scope, and states all the faults that it has. A problem therefore ends
//! when its reporter stops stating it, and no code has to remember to clear it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use soilflow_records::{Digest, Fault, FaultSeverity, Time};
use soilflow_tables::Problem;

use crate::{Additions, Rows, State};

const KEY: &str = "problem/";
/// The scope of the faults that the graph derives.
const DATAFLOW: &str = "dataflow";

/// A row of `problems`, as it is journaled so that `since` outlasts a restart.
#[derive(Serialize, Deserialize)]
struct Standing {
    scope: String,
    row: Problem,
}

/// The faults that each scope has stated.
#[derive(Default)]
pub struct Problems {
    stated: BTreeMap<String, BTreeSet<Fault>>,
    /// The faults that the dataflow derives, with their counts.
    derived: BTreeMap<Fault, isize>,
    /// Scopes that the last run left faults in, and that no reporter of this run has stated yet.
    inherited: BTreeSet<String>,
    standing: BTreeMap<Fault, Standing>,
    is_changed: bool,
    /// Whether the table has been given every row, which its first commit needs.
    has_given_rows: bool,
}

impl Problems {
    pub(crate) fn restore(state: &State) -> Result<Problems> {
        let mut problems = Problems { is_changed: true, ..Problems::default() };
        for standing in state.under::<Standing>(KEY)?.into_values() {
            let Problem { subject, problem, severity, .. } = &standing.row;
            let fault = match severity == FaultSeverity::Warning.name() {
                true => Fault::warning(subject, problem),
                false => Fault::new(subject, problem),
            };
            problems.inherited.insert(standing.scope.clone());
            problems.stated.entry(standing.scope.clone()).or_default().insert(fault.clone());
            problems.standing.insert(fault, standing);
        }
        Ok(problems)
    }

    /// States all that is wrong in a scope now.
    pub fn set(&mut self, scope: &str, faults: impl IntoIterator<Item = Fault>) {
        let faults = BTreeSet::from_iter(faults);
        self.inherited.remove(scope);
        if self.stated.get(scope).map_or(!faults.is_empty(), |stated| *stated != faults) {
            self.stated.insert(scope.into(), faults);
            self.is_changed = true;
        }
    }

    /// Follows a round's changes to the faults that the dataflow derives.
    pub(crate) fn derive(&mut self, changes: Vec<(Fault, isize)>) {
        if changes.is_empty() && !self.inherited.contains(DATAFLOW) {
            return;
        }
        changes
            .into_iter()
            .for_each(|(fault, count)| *self.derived.entry(fault).or_default() += count);
        self.derived.retain(|_, count| *count != 0);
        self.set(DATAFLOW, Vec::from_iter(self.derived.keys().cloned()));
    }

    /// Ends the last run's faults that nobody has stated again, once all have had the time to.
    pub(crate) fn end_inherited(&mut self) {
        for scope in std::mem::take(&mut self.inherited) {
            self.set(&scope, []);
        }
    }

    /// Whether [`Problems::settle`] has something to do.
    pub(crate) fn is_changed(&self) -> bool {
        self.is_changed
    }

    /// Whether the rows are what this run has found, with none left over from the last.
    pub fn are_current(&self) -> bool {
        !self.is_changed && self.inherited.is_empty()
    }

    /// The rows of `problems`.
    pub fn rows(&self) -> Vec<Problem> {
        self.standing.values().map(|standing| standing.row.clone()).collect()
    }

    /// Makes the table follow what has been stated. Returns the rows that this adds and ends.
    pub(crate) fn settle(
        &mut self,
        now: Time,
        additions: &mut Additions,
        rows: &mut Rows,
    ) -> Result<[Vec<Problem>; 2]> {
        // A time that is still to come was given by a wrong clock.
        let is_dated_ahead = |standing: &Standing| standing.row.since > now;
        if !std::mem::take(&mut self.is_changed) && !self.standing.values().any(is_dated_ahead) {
            return Ok(Default::default());
        }
        let stated: BTreeMap<&Fault, &String> = (self.stated.iter())
            .flat_map(|(scope, faults)| faults.iter().map(move |fault| (fault, scope)))
            .collect();
        let key = |fault: &Fault| format!("{KEY}{}", Digest::of(fault));
        let is_over = |fault: &Fault, standing: &mut Standing| {
            !stated.contains_key(fault) || is_dated_ahead(standing)
        };
        let (mut added, mut ended, mut began) = (Vec::new(), Vec::new(), BTreeMap::new());
        for (fault, Standing { scope, row }) in self.standing.extract_if(.., is_over) {
            additions.unset(key(&fault))?;
            began.insert((scope, fault.subject), row.since.min(now));
            ended.push(row);
        }
        for (fault, scope) in stated {
            if !self.standing.contains_key(fault) {
                // A subject whose fault is only worded anew has been at fault all along.
                let since = *began.get(&(scope.clone(), fault.subject.clone())).unwrap_or(&now);
                let Fault { subject, problem, severity } = fault.clone();
                let row = Problem { subject, problem, since, severity: severity.name().into() };
                let standing = Standing { scope: scope.clone(), row };
                additions.set(key(fault), &standing)?;
                added.push(standing.row.clone());
                self.standing.insert(fault.clone(), standing);
            }
        }
        if std::mem::replace(&mut self.has_given_rows, true) {
            ended.iter().for_each(|row| rows.remove(row.clone()));
            added.iter().for_each(|row| rows.add(row.clone()));
        } else {
            self.rows().into_iter().for_each(|row| rows.add(row));
        }
        Ok([added, ended])
    }
}
