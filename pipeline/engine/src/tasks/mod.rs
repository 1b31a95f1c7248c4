//! The tasks that the graph wants: which to run, and keeping their outcomes.

mod pool;
mod task;

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use anyhow::Result;
use soilflow_records::Digest;

pub(crate) use task::{AnyTask, Finished, StoredOutcome};
pub use task::{Progress, Task, Wanted, Workshop};

use crate::{Epoch, State, Until};
use pool::Pool;

pub(crate) const KEY: &str = "task/";
/// How often unused blobs and maps are looked for, and how old a map must be to go.
const TIDY: Duration = Duration::from_secs(3600);
/// A failed task is tried again at each start, when the settings change, and this often.
const RETRY: Duration = Duration::from_secs(15 * 60);

/// Runs code that reads users' input, so that a fault in it costs that input alone.
pub fn guarded<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|_| "this met a fault in soilflow itself".into())
}

/// The source, position and reason of a failed task's reject.
type Failure = (String, &'static str, String);

fn failure(task: &AnyTask, outcome: &StoredOutcome) -> Option<Failure> {
    let cause = outcome.failure()?;
    let (source, position) = (task.kind.blame)(task.work.as_ref()?)?;
    Some((source, position, cause))
}

pub(crate) struct Tasks {
    pub pool: Pool,
    tidied: Option<Instant>,
    /// By slot, with how many times the graph asks for it.
    wanted: BTreeMap<Digest, (AnyTask, isize)>,
    finished: BTreeMap<Digest, Finished>,
    /// Slots whose task is to be done again, though it has an outcome.
    redo: BTreeSet<Digest>,
    retry_at: Option<Instant>,
    /// Why each slot's task last failed, where that is a reject. `None` until the first round.
    failures: Option<BTreeMap<Digest, Failure>>,
}

impl Tasks {
    /// With `redo_all`, an outcome stays only if its task now fails, as for a scene that is gone.
    pub fn restore(state: &State, redo_all: bool, epoch: &mut Epoch) -> Result<Tasks> {
        let finished: BTreeMap<_, _> =
            state.under::<Finished>(KEY)?.into_values().map(|done| (done.slot, done)).collect();
        finished.values().for_each(|done| epoch.updates.insert(done.clone()));
        Ok(Tasks {
            pool: Pool::new(&epoch.farm, &epoch.storage, epoch.options.workers),
            redo: finished.keys().copied().filter(|_| redo_all).collect(),
            failures: None,
            tidied: None,
            wanted: BTreeMap::new(),
            finished,
            retry_at: (epoch.options.until == Until::Stopped).then(|| Instant::now() + RETRY),
        })
    }

    /// Whether it is time for [`Tasks::tidy`].
    pub fn is_untidy(&self) -> bool {
        self.tidied.is_none_or(|at| at.elapsed() >= TIDY) && self.pool.is_idle()
    }

    /// Deletes old blobs and maps that no outcome refers to. `others` are in use too.
    pub fn tidy(
        &mut self,
        mut others: Vec<Digest>,
        Epoch { farm, blobs, .. }: &Epoch,
    ) -> Result<()> {
        self.tidied = Some(Instant::now());
        let mut used = BTreeSet::new();
        for (slot, (task, _)) in &self.wanted {
            let own =
                self.finished.get(slot).and_then(|done| (task.kind.references)(&done.outcome));
            let own = own.unwrap_or_default();
            others.extend(own.blobs);
            used.extend(own.files.iter().map(|path| farm.root().join(path)));
        }
        blobs.keep_only(others.into_iter())?;
        for entry in std::fs::read_dir(farm.maps()).into_iter().flatten() {
            let (path, metadata) = entry.and_then(|entry| Ok((entry.path(), entry.metadata()?)))?;
            if !used.contains(&path) && metadata.modified()?.elapsed().is_ok_and(|age| age > TIDY) {
                match metadata.is_dir() {
                    true => std::fs::remove_dir_all(path)?,
                    false => std::fs::remove_file(path)?,
                }
            }
        }
        Ok(())
    }

    /// Follows a round's changes to what the graph wants.
    pub fn want(&mut self, mut changes: Vec<(AnyTask, isize)>, epoch: &mut Epoch) -> Result<()> {
        let is_first = self.failures.is_none();
        let mut slots = BTreeSet::from_iter(self.finished.keys().copied().take_while(|_| is_first));
        changes.sort_by_key(|(_, count)| *count);
        for (task, change) in changes {
            let count = self.wanted.remove(&task.slot).map_or(0, |(_, count)| count) + change;
            slots.insert(task.slot);
            if count > 0 {
                self.wanted.insert(task.slot, (task, count));
            } else {
                self.pool.cancel(&task);
            }
        }
        let (failures, mut due) = (self.failures.get_or_insert_default(), Vec::new());
        let mut has_other_failures = is_first;
        for slot in slots {
            let Some((task, _)) = self.wanted.get(&slot) else {
                has_other_failures |= failures.remove(&slot).is_some();
                if let Some(done) = self.finished.remove(&slot) {
                    epoch.additions.unset(format!("{KEY}{slot}"))?;
                    epoch.updates.remove(done);
                }
                continue;
            };
            let done = self.finished.get(&slot);
            let stored_failure =
                done.filter(|_| is_first).and_then(|it| failure(task, &it.outcome));
            failures.extend(stored_failure.map(|failure| (slot, failure)));
            let serves = |done: &Finished| {
                done.id == task.id && (task.kind.references)(&done.outcome).is_some()
            };
            if self.redo.contains(&slot) || !done.is_some_and(serves) {
                due.push(task);
            }
        }
        self.pool.queue(due)?;
        if has_other_failures { self.state_failures(epoch) } else { Ok(()) }
    }

    /// Takes in the outcomes that are ready.
    pub fn collect(&mut self, epoch: &mut Epoch) -> Result<()> {
        if self.retry_at.is_some_and(|at| at < Instant::now()) {
            self.retry_at = Some(Instant::now() + RETRY);
            self.retry_failed()?;
        }
        let mut has_other_failures = false;
        for (task, outcome) in self.pool.finished()? {
            let AnyTask { slot, id, kind, .. } = task;
            let was_done =
                self.redo.remove(&slot) && self.finished.get(&slot).is_some_and(|old| old.id == id);
            if self.wanted.get(&slot).is_none_or(|(wanted, _)| wanted.id != id) {
                continue;
            }
            let failures = self.failures.get_or_insert_default();
            let failure = failure(&task, &outcome);
            has_other_failures |= failures.remove(&slot).is_some() || failure.is_some();
            failures.extend(failure.map(|failure| (slot, failure)));
            let done = Finished { slot, id, outcome };
            let keeps_old = was_done && done.outcome.failure().is_some();
            if keeps_old || self.finished.get(&slot) == Some(&done) {
                continue;
            }
            *epoch.summary.tasks.entry(kind.done).or_default() += 1;
            epoch.additions.set(format!("{KEY}{slot}"), &done)?;
            epoch.updates.insert(done.clone());
            self.finished.insert(slot, done).into_iter().for_each(|old| epoch.updates.remove(old));
        }
        if has_other_failures { self.state_failures(epoch) } else { Ok(()) }
    }

    pub fn retry_failed(&self) -> Result<()> {
        let failed = self.finished.values().filter(|done| done.outcome.failure().is_some());
        self.pool.queue(failed.filter_map(|done| Some(&self.wanted.get(&done.slot)?.0)))
    }

    fn state_failures(&self, epoch: &mut Epoch) -> Result<()> {
        let (failures, now) = (self.failures.iter().flat_map(BTreeMap::values), epoch.now());
        epoch.additions.set_task_rejects(failures.cloned().collect(), now)
    }
}
