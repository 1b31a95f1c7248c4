//! The threads that do tasks, apart from the timely workers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use soilflow_graph::soil::{Finished, Outcome, Task, Work};
use soilflow_records::Digest;
use soilflow_settings::Settings;
use soilflow_store::Blobs;

use super::work::{self, Workshop};
use crate::Farm;
use crate::config::Config;

/// Sorted by its work first, so that the fields of one scene are read together.
type Job = (Work, Digest, Digest);

#[derive(Default)]
struct Board {
    settings: Arc<Settings>,
    queued: BTreeSet<Job>,
    /// By slot and id, with what the job last said of its progress.
    running: BTreeMap<(Digest, Digest), Option<String>>,
    finished: Vec<(Work, Finished)>,
    is_closed: bool,
}

#[derive(Default)]
struct Shared {
    board: Mutex<Board>,
    has_jobs: Condvar,
}

impl Shared {
    fn board(&self) -> MutexGuard<'_, Board> {
        self.board.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct Pool(Arc<Shared>);

fn job(task: &Task) -> Option<Job> {
    Some((task.work.clone()?, task.slot, task.id))
}

impl Pool {
    pub fn start(farm: &Farm, blobs: &Blobs, config: &Config, threads: usize) -> Result<Pool> {
        let pool = Pool(Arc::default());
        pool.configure(config);
        for _ in 0..threads {
            let (shared, farm, blobs) = (Arc::clone(&pool.0), farm.clone(), blobs.clone());
            std::thread::Builder::new()
                .name("tasks".into())
                .spawn(move || serve(&shared, &farm, &blobs))?;
        }
        Ok(pool)
    }

    pub fn configure(&self, config: &Config) {
        self.0.board().settings = Arc::clone(&config.settings);
    }

    pub fn queue(&self, task: &Task) {
        let mut board = self.0.board();
        if !board.running.contains_key(&(task.slot, task.id)) {
            board.queued.extend(job(task));
            self.0.has_jobs.notify_one();
        }
    }

    /// A task that has started runs to its end.
    pub fn cancel(&self, task: &Task) {
        if let Some(job) = job(task) {
            self.0.board().queued.remove(&job);
        }
    }

    pub fn finished(&self) -> Vec<(Work, Finished)> {
        std::mem::take(&mut self.0.board().finished)
    }

    pub fn is_idle(&self) -> bool {
        let board = self.0.board();
        board.queued.is_empty() && board.running.is_empty() && board.finished.is_empty()
    }

    pub fn progress(&self) -> Vec<String> {
        let board = self.0.board();
        let mut left: BTreeMap<&str, usize> = BTreeMap::new();
        board.queued.iter().for_each(|(work, ..)| *left.entry(work::name(work)).or_default() += 1);
        let left = left.into_iter().map(|(name, count)| format!("{count} to go of {name}"));
        board.running.values().flatten().cloned().chain(left).collect()
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.0.board().is_closed = true;
        self.0.has_jobs.notify_all();
    }
}

fn serve(shared: &Shared, farm: &Farm, blobs: &Blobs) {
    loop {
        let board = shared
            .has_jobs
            .wait_while(shared.board(), |board| board.queued.is_empty() && !board.is_closed);
        let mut board = board.unwrap_or_else(PoisonError::into_inner);
        let Some((work, slot, id)) = board.queued.pop_first().filter(|_| !board.is_closed) else {
            return;
        };
        board.running.insert((slot, id), None);
        let settings = Arc::clone(&board.settings);
        drop(board);

        let progress = |note: String| drop(shared.board().running.insert((slot, id), Some(note)));
        let workshop = Workshop { farm, blobs, settings: &settings, progress: &progress };
        let outcome =
            super::guarded(|| workshop.carry_out(&work, id).map_err(|error| format!("{error:#}")))
                .flatten();
        let mut board = shared.board();
        board.running.remove(&(slot, id));
        board.finished.push((
            work,
            Finished { slot, id, outcome: Arc::new(outcome.unwrap_or_else(Outcome::Failed)) },
        ));
    }
}
