//! The tasks that the graph wants: which to run, and keeping their outcomes.

mod draw_map;
mod fit_map;
mod pool;
mod work;

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use anyhow::Result;
use soilflow_graph::soil::{Finished, Outcome, Task, Work};
use soilflow_graph::{Input, MinSamples};
use soilflow_records::{Digest, Time};
use soilflow_store::Blobs;

pub use work::describe_model;
pub(crate) use work::spectrum;

use crate::config::Config;
use crate::dataflow::Updates;
use crate::journal::{Additions, State};
use crate::{Farm, Options, Until};
use pool::Pool;

pub(crate) const KEY: &str = "task/";
pub(crate) const MIN_SAMPLES: MinSamples = MinSamples {
    model: soilflow_soil_model::MIN_SAMPLES,
    fields: soilflow_soil_model::MIN_GROUPS,
    map: soilflow_map_model::MIN_SAMPLES,
};
const FAULT: &str = "this met a fault in soilflow itself";
/// How often unused blobs and maps are looked for, and how old a map must be to go.
const TIDY: Duration = Duration::from_secs(3600);
/// A failed task is tried again at each start, when the settings change, and this often.
const RETRY: Duration = Duration::from_secs(15 * 60);

/// Runs code that reads users' input, so that a fault in it costs that input alone.
pub(crate) fn guarded<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|_| FAULT.to_string())
}

pub(crate) struct Tasks {
    pool: Pool,
    farm: Farm,
    blobs: Blobs,
    tidied: Option<Instant>,
    /// By slot, with how many times the graph asks for it.
    wanted: BTreeMap<Digest, (Task, isize)>,
    finished: BTreeMap<Digest, Finished>,
    /// Slots whose wish or outcome has changed since the last round.
    unsettled: BTreeSet<Digest>,
    retry_at: Option<Instant>,
}

impl Tasks {
    pub fn restore(
        farm: &Farm,
        state: &State,
        blobs: &Blobs,
        config: &Config,
        options: &Options,
        updates: &mut Updates,
    ) -> Result<Tasks> {
        let finished: BTreeMap<_, _> =
            state.under::<Finished>(KEY)?.into_values().map(|done| (done.slot, done)).collect();
        updates.extend(finished.values().map(|done| (Input::Finished(done.clone()), 1)));
        Ok(Tasks {
            pool: Pool::start(farm, blobs, config, options.workers)?,
            farm: farm.clone(),
            blobs: blobs.clone(),
            tidied: None,
            wanted: BTreeMap::new(),
            unsettled: finished.keys().copied().collect(),
            finished,
            retry_at: (options.until == Until::Stopped).then(|| Instant::now() + RETRY),
        })
    }

    /// Deletes old blobs and maps that no outcome refers to, if that is due. `others` are in use too.
    pub fn tidy(&mut self, others: impl Iterator<Item = Digest>) -> Result<()> {
        if self.tidied.is_some_and(|at| at.elapsed() < TIDY) || !self.are_done() {
            return Ok(());
        }
        self.tidied = Some(Instant::now());
        self.blobs.keep_only(
            self.finished.values().filter_map(|done| done.outcome.blob()).chain(others),
        )?;
        let layers = self.finished.values().flat_map(|done| match &*done.outcome {
            Outcome::Drawn(drawn) => drawn.layers.as_slice(),
            _ => &[],
        });
        let used: BTreeSet<_> = layers.map(|(_, path)| self.farm.root().join(path)).collect();
        for entry in std::fs::read_dir(self.farm.maps()).into_iter().flatten() {
            let (path, metadata) = entry.and_then(|entry| Ok((entry.path(), entry.metadata()?)))?;
            if !used.contains(&path) && metadata.modified()?.elapsed().is_ok_and(|age| age > TIDY) {
                if metadata.is_dir() {
                    std::fs::remove_dir_all(path)?
                } else {
                    std::fs::remove_file(path)?
                }
            }
        }
        Ok(())
    }

    pub fn configure(&mut self, config: &Config) {
        self.pool.configure(config);
        self.retry_failed();
    }

    pub fn are_done(&self) -> bool {
        self.pool.is_idle()
    }

    pub fn progress(&self) -> Vec<String> {
        self.pool.progress()
    }

    /// Follows a round's changes to what the graph wants.
    pub fn want(
        &mut self,
        mut changes: Vec<(Task, isize)>,
        additions: &mut Additions,
        updates: &mut Updates,
    ) -> Result<()> {
        changes.sort_by_key(|(_, count)| *count);
        for (task, change) in changes {
            let count = self.wanted.remove(&task.slot).map_or(0, |(_, count)| count) + change;
            self.unsettled.insert(task.slot);
            if count > 0 {
                self.wanted.insert(task.slot, (task, count));
            } else {
                self.pool.cancel(&task);
            }
        }
        for slot in std::mem::take(&mut self.unsettled) {
            match (self.wanted.get(&slot), self.finished.get(&slot)) {
                (Some((task, _)), Some(done)) if done.id == task.id && !has_failed(done) => {}
                (Some((task, _)), _) => self.pool.queue(task),
                (None, _) => {
                    if let Some(done) = self.finished.remove(&slot) {
                        additions.unset(format!("{KEY}{slot}"))?;
                        updates.push((Input::Finished(done), -1));
                    }
                }
            }
        }
        Ok(())
    }

    /// Takes in the outcomes that are ready, and returns what each of their tasks did.
    pub fn collect(
        &mut self,
        additions: &mut Additions,
        now: Time,
        updates: &mut Updates,
    ) -> Result<Vec<&'static str>> {
        if self.retry_at.is_some_and(|at| at < Instant::now()) {
            self.retry_at = Some(Instant::now() + RETRY);
            self.retry_failed();
        }
        let mut names = Vec::new();
        for (work, done) in self.pool.finished() {
            let is_wanted = self.wanted.get(&done.slot).is_some_and(|(task, _)| task.id == done.id);
            if !is_wanted || self.finished.get(&done.slot) == Some(&done) {
                continue;
            }
            if let (Outcome::Failed(cause), Work::Measure(scene, _) | Work::Predict(_, scene, _)) =
                (&*done.outcome, &work)
            {
                // A scene that cannot be read fails for each of its fields alike.
                let is_told = additions
                    .rejects
                    .iter()
                    .any(|reject| *reject.source == scene.scene_id && reject.reason == *cause);
                if !is_told {
                    additions.reject(&scene.scene_id, "scene".into(), cause.clone(), now)?;
                }
            }
            if let (Outcome::Failed(cause), Work::DrawMap(order)) = (&*done.outcome, &work) {
                additions.reject(
                    &format!("map of {}", order.model.analyte.property),
                    "map".into(),
                    cause.clone(),
                    now,
                )?;
            }
            names.push(work::name(&work));
            additions.set(format!("{KEY}{}", done.slot), &done)?;
            updates.push((Input::Finished(done.clone()), 1));
            updates.extend(
                self.finished.insert(done.slot, done).map(|old| (Input::Finished(old), -1)),
            );
        }
        Ok(names)
    }

    fn retry_failed(&mut self) {
        let failed = self.finished.values().filter(|done| has_failed(done));
        failed
            .filter_map(|done| self.wanted.get(&done.slot))
            .for_each(|(task, _)| self.pool.queue(task));
    }
}

fn has_failed(done: &Finished) -> bool {
    matches!(*done.outcome, Outcome::Failed(_))
}
