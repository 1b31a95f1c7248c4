//! The threads that do tasks, apart from the timely workers. There are none while there is no work.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use soilflow_collections::AnyValue;
use soilflow_records::Digest;
use soilflow_settings::Settings;
use soilflow_store::{Blobs, Storage, check_room, is_outage};

use super::{AnyTask, StoredOutcome, Workshop};
use crate::Farm;

/// A task's priority, its work and its slot: the order in which tasks are taken up.
type Place = (u8, AnyValue, Digest);

fn place(task: &AnyTask) -> Option<Place> {
    Some((task.kind.priority, task.work.clone()?, task.slot))
}

#[derive(Default)]
struct Board {
    settings: Arc<Settings>,
    queued: BTreeMap<Place, AnyTask>,
    /// By slot: the task's id, and what it last said of its progress. A slot runs one task at a
    /// time, so that a model whose inputs keep changing takes one thread.
    running: BTreeMap<Digest, (Digest, Option<String>)>,
    finished: Vec<(AnyTask, StoredOutcome)>,
    /// A fault of the storage, which is no outcome of the task that met it.
    outage: Option<anyhow::Error>,
    threads: usize,
}

impl Board {
    /// Starts the next task, with those after it that can join its batch.
    fn start(&mut self) -> Vec<(AnyValue, AnyTask)> {
        let mut batch: Vec<(AnyValue, AnyTask)> = Vec::new();
        while let Some((place, task)) =
            self.queued.iter().find(|(_, task)| !self.running.contains_key(&task.slot))
            && batch.first().is_none_or(|(work, first)| {
                let fits = batch.len() < first.kind.batch && task.type_id == first.type_id;
                fits && (first.kind.joins)(&place.1, work)
            })
        {
            let (place, task) = (place.clone(), task.clone());
            self.queued.remove(&place);
            self.running.insert(task.slot, (task.id, None));
            batch.push((place.1, task));
        }
        batch
    }
}

struct Shared {
    board: Mutex<Board>,
    farm: Farm,
    storage: Storage,
}

pub(crate) struct Pool {
    shared: Arc<Shared>,
    most_threads: usize,
}

impl Pool {
    pub fn new(farm: &Farm, storage: &Storage, most_threads: usize) -> Pool {
        let (farm, storage) = (farm.clone(), storage.clone());
        Pool { shared: Arc::new(Shared { board: Mutex::default(), farm, storage }), most_threads }
    }

    pub fn configure(&self, settings: &Arc<Settings>) {
        self.shared.board().settings = Arc::clone(settings);
    }

    /// Queues tasks all at once, so that they start in their order.
    pub fn queue<'a>(&self, tasks: impl IntoIterator<Item = &'a AnyTask>) -> Result<()> {
        let mut board = self.shared.board();
        for task in tasks {
            if board.running.get(&task.slot).is_none_or(|(id, _)| *id != task.id) {
                board.queued.extend(place(task).map(|place| (place, task.clone())));
            }
        }
        for _ in 0..board.queued.len().min(self.most_threads - board.threads) {
            let shared = Arc::clone(&self.shared);
            std::thread::Builder::new().name("tasks".into()).spawn(move || shared.serve())?;
            board.threads += 1;
        }
        Ok(())
    }

    /// A task that has started runs to its end.
    pub fn cancel(&self, task: &AnyTask) {
        if let Some(place) = place(task) {
            self.shared.board().queued.remove(&place);
        }
    }

    pub fn finished(&self) -> Result<Vec<(AnyTask, StoredOutcome)>> {
        let mut board = self.shared.board();
        board.outage.take().map_or_else(|| Ok(std::mem::take(&mut board.finished)), Err)
    }

    pub fn is_idle(&self) -> bool {
        let board = self.shared.board();
        board.queued.is_empty() && board.running.is_empty() && board.finished.is_empty()
    }

    /// How many tasks wait or run.
    pub fn jobs(&self) -> usize {
        let board = self.shared.board();
        board.queued.len() + board.running.len()
    }

    pub fn progress(&self) -> Vec<String> {
        let board = self.shared.board();
        let mut left: BTreeMap<&str, usize> = BTreeMap::new();
        board.queued.values().for_each(|task| *left.entry(task.kind.doing).or_default() += 1);
        let left = left.into_iter().map(|(doing, count)| format!("{doing}: {count} left"));
        board.running.values().filter_map(|(_, note)| note.clone()).chain(left).collect()
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.shared.board().queued.clear();
    }
}

impl Shared {
    fn board(&self) -> MutexGuard<'_, Board> {
        self.board.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn serve(&self) {
        let mut board = self.board();
        loop {
            let (batch, settings) = (board.start(), Arc::clone(&board.settings));
            if batch.is_empty() {
                board.threads -= 1;
                return;
            }
            drop(board);
            let outcomes = self.run(&batch, &settings);
            board = self.board();
            let outcomes = match outcomes {
                Ok(outcomes) => outcomes,
                Err(outage) => return board.outage = Some(outage),
            };
            for ((_, task), outcome) in batch.into_iter().zip(outcomes) {
                board.running.remove(&task.slot);
                board.finished.push((task, outcome));
            }
        }
    }

    /// An error is an outage.
    fn run(
        &self,
        batch: &[(AnyValue, AnyTask)],
        settings: &Settings,
    ) -> Result<Vec<StoredOutcome>> {
        let (Shared { farm, storage, .. }, AnyTask { slot, id, kind, .. }) = (self, &batch[0].1);
        let progress = &|note: String| drop(self.board().running.insert(*slot, (*id, Some(note))));
        let blobs = &Blobs::new(storage);
        let workshop = Workshop { farm, storage, blobs, settings, id: *id, progress };
        let work: Vec<_> = batch.iter().map(|(work, _)| work).collect();
        let cause = match super::guarded(|| (kind.run_all)(&work, &workshop)) {
            Ok(Ok(outcomes)) => return Ok(outcomes),
            Ok(Err(error)) if is_outage(&error) => return Err(error),
            Ok(Err(error)) => format!("{error:#}"),
            Err(cause) => cause,
        };
        check_room_for_a_map(&farm.maps())?;
        if batch.len() == 1 {
            return Ok(vec![StoredOutcome::failed(&cause)]);
        }
        let alone = batch.chunks(1).map(|one| self.run(one, settings));
        Ok(alone.collect::<Result<Vec<_>>>()?.concat())
    }
}

/// GDAL's errors do not say that a disk is full, and the map that did not fit is gone by now.
fn check_room_for_a_map(folder: &std::path::Path) -> Result<()> {
    const LARGE_MAP_BYTES: u64 = 32 << 20;
    check_room(folder)?;
    let is_full = soilflow_inbox::free_bytes(folder).is_ok_and(|free| free < LARGE_MAP_BYTES);
    anyhow::ensure!(!is_full, "the disk of {} is nearly full", folder.display());
    Ok(())
}
