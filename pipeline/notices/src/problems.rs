//! Which problems people are told of: each once when it has lasted, and once when it ends.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use soilflow_engine::{Additions, Journaled, State};
use soilflow_notify::Status;
use soilflow_records::{Digest, Time};
use soilflow_tables::Problem;

pub(crate) struct ToldProblems {
    /// The rows of `problems` by subject, once they are known.
    current: Option<BTreeMap<String, Vec<Problem>>>,
    /// As they were worded when they were told.
    told: Journaled<Problem>,
}

impl ToldProblems {
    pub fn restore(state: &State) -> Result<ToldProblems> {
        Ok(ToldProblems { current: None, told: Journaled::restore(state, "told_problem/")? })
    }

    pub fn set<'a>(&mut self, rows: impl IntoIterator<Item = &'a Problem>) {
        let current = self.current.insert(BTreeMap::new());
        for row in rows {
            current.entry(row.subject.clone()).or_default().push(row.clone());
        }
    }

    /// The notices that are due. A problem that cannot be told to anyone stays due.
    pub fn review(
        &mut self,
        after: Duration,
        now: Time,
        can_be_told: impl Fn(&Problem) -> bool,
        additions: &mut Additions,
    ) -> Result<Vec<(Status, Problem)>> {
        let Some(mut untold) = self.current.clone() else { return Ok(Vec::new()) };
        let mut take = |told: &Problem, is_same: fn(&Problem, &Problem) -> bool| {
            let rows = untold.get_mut(&told.subject)?;
            Some(rows.swap_remove(rows.iter().position(|row| is_same(row, told))?))
        };
        // One that is worded anew keeps its `since`, and one that is timed anew its words.
        let mut gone = Vec::from_iter(self.told.iter());
        gone.retain(|(_, told)| take(told, |a, b| a.problem == b.problem).is_none());
        gone.retain(|(_, told)| take(told, |a, b| a.since == b.since).is_none());

        let has_lasted = |row: &Problem| row.since + after <= now;
        // An end would sound like an all-clear while its subject has a problem that is yet to be told.
        gone.retain(|(_, told)| untold.get(&told.subject).into_iter().flatten().all(has_lasted));
        let gone: Vec<String> = gone.into_iter().map(|(key, _)| key.clone()).collect();
        let ended = gone.iter().filter_map(|key| self.told.remove(key));
        let mut due: Vec<_> = ended.map(|problem| (Status::Resolved, problem)).collect();
        for row in untold.into_values().flatten().filter(|row| has_lasted(row) && can_be_told(row))
        {
            self.told.insert(&Digest::of(&row).to_string(), row.clone());
            due.push((Status::Firing, row));
        }
        self.told.save(additions).map(|()| due)
    }
}
