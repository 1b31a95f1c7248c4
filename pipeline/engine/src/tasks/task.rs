//! Work that the graph wants done outside the dataflow, and how its outcome is kept.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::value::RawValue;
use soilflow_collections::{AnyValue, Portable};
use soilflow_records::{Digest, record};
use soilflow_settings::Settings;
use soilflow_store::{Blobs, Storage};

use crate::Farm;

/// Raise this when all work gives other outcomes, so that no stored one is used.
const RECIPE: u32 = 2;
/// What a failure is stored under.
const FAILED: &str = "failed";

/// A piece of work that is too slow for the dataflow, or needs I/O. It needs no registration: ask
/// for it with [`Graph::request`](crate::Graph::request).
///
/// Tasks of one type are taken up in their own order, so put first the field that they share I/O by.
pub trait Task: Portable {
    /// What comes of it. It is journaled as JSON, so it must hold no NaN. A stored one that no
    /// longer parses counts as none.
    type Outcome: Portable;

    /// The name that outcomes are journaled under, such as `measured`.
    const STORED_AS: &'static str;
    /// For progress lines, such as `Measuring areas`.
    const DOING: &'static str;
    /// For the summary, after a number, such as `areas measured`.
    const DONE: &'static str;
    /// Lower numbers are taken up first.
    const PRIORITY: u8;
    /// How many tasks [`Task::run_all`] may be given.
    const BATCH: usize = 1;

    /// A hash of all that its outcome depends on. It is done again when that changes.
    fn inputs(&self) -> Digest;

    /// Does it. After an error it is tried again: at each start, with new settings, and now and then.
    fn run(&self, workshop: &Workshop) -> Result<Self::Outcome>;

    /// Whether it may be in the batch that another starts.
    fn joins(&self, _first: &Self) -> bool {
        true
    }

    /// Does a batch, with an outcome for each. After an error, each is done alone.
    fn run_all(tasks: &[&Self], workshop: &Workshop) -> Result<Vec<Self::Outcome>> {
        tasks.iter().map(|task| task.run(workshop)).collect()
    }

    /// The source and position of the row that `rejects` has while it fails, such as a scene's id
    /// and `scene`. `None` for a task whose failure shows in its own rows.
    fn blame(&self) -> Option<(String, &'static str)> {
        None
    }

    /// The blobs that an outcome refers to. Those that nothing refers to are deleted.
    fn blobs(_outcome: &Self::Outcome) -> Vec<Digest> {
        Vec::new()
    }

    /// The same for what is in `data/maps`, by its path from the farm's folder.
    fn files(_outcome: &Self::Outcome) -> Vec<String> {
        Vec::new()
    }
}

/// What a task has of the farm.
pub struct Workshop<'a> {
    /// Its folder.
    pub farm: &'a Farm,
    /// Its tables and blobs.
    pub storage: &'a Storage,
    /// Its blobs.
    pub blobs: &'a Blobs,
    /// The settings in force. Those that bear on the outcome belong in the task itself.
    pub settings: &'a Settings,
    /// A hash of the task's inputs, to name its files by.
    pub id: Digest,
    /// Says how it is getting on.
    pub progress: &'a (dyn Fn(String) + Sync),
}

record! {
    /// A task that some row depends on.
    pub struct Wanted<T> {
        /// What it is for. A slot has one task at a time, and keeps its last outcome while it is wanted.
        pub slot: Digest,
        /// `None` while its inputs are themselves being worked out.
        pub task: Option<T>,
    }

    /// Where a task stands. An error is why it failed.
    pub enum Progress<O> {
        /// It has been done.
        Done(Result<O, String>),
        /// With what came of the slot's last task, if it had one.
        Pending(Option<Result<O, String>>),
    }

    /// The last task that was done in a slot.
    pub(crate) struct Finished {
        pub slot: Digest,
        pub id: Digest,
        pub outcome: StoredOutcome,
    }
}

impl<T: Task> Wanted<T> {
    /// A task in its slot.
    pub fn new(slot: Digest, task: impl Into<Option<T>>) -> Self {
        Wanted { slot, task: task.into() }
    }

    pub(crate) fn id(&self) -> Digest {
        Digest::of(&(RECIPE, self.task.as_ref().map(T::inputs)))
    }
}

impl<O> Progress<O> {
    /// What serves: the task's own result, or until then the one before it.
    pub fn serving(&self) -> Option<&Result<O, String>> {
        match self {
            Progress::Done(result) => Some(result),
            Progress::Pending(earlier) => earlier.as_ref(),
        }
    }

    /// The outcome that serves, unless that is a failure.
    pub fn outcome(&self) -> Option<&O> {
        self.serving()?.as_ref().ok()
    }

    /// Whether the task itself has been done, or has failed.
    pub fn is_done(&self) -> bool {
        matches!(self, Progress::Done(_))
    }
}

/// An outcome of any task. In the journal it is `{"name": json}`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct StoredOutcome {
    name: Arc<str>,
    json: Arc<str>,
}

impl StoredOutcome {
    pub fn of<T: Task>(outcome: &T::Outcome) -> Result<StoredOutcome> {
        let json = serde_json::to_string(outcome)?.into();
        let stored = StoredOutcome { name: T::STORED_AS.into(), json };
        ensure!(stored.read::<T>().is_some(), "its result has a figure that is not a number");
        Ok(stored)
    }

    pub fn failed(cause: &str) -> StoredOutcome {
        let json = serde_json::Value::from(cause).to_string().into();
        StoredOutcome { name: FAILED.into(), json }
    }

    pub fn failure(&self) -> Option<String> {
        (*self.name == *FAILED).then(|| serde_json::from_str(&self.json).ok()).flatten()
    }

    pub fn may_be(&self, stored_as: &str) -> bool {
        *self.name == *stored_as || *self.name == *FAILED
    }

    /// `None` if it is not of this type of task.
    pub fn read<T: Task>(&self) -> Option<Result<T::Outcome, String>> {
        match *self.name == *T::STORED_AS {
            true => serde_json::from_str(&self.json).ok().map(Ok),
            false => self.failure().map(Err),
        }
    }
}

impl Serialize for StoredOutcome {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if !to.is_human_readable() {
            return (&self.name, &self.json).serialize(to);
        }
        let json: &RawValue = serde_json::from_str(&self.json).map_err(ser::Error::custom)?;
        to.collect_map([(&self.name, json)])
    }
}

impl<'de> Deserialize<'de> for StoredOutcome {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let (name, json) = if from.is_human_readable() {
            let named = BTreeMap::<Arc<str>, Box<RawValue>>::deserialize(from)?.pop_first();
            let (name, json) = named.ok_or_else(|| de::Error::custom("an outcome has no name"))?;
            (name, json.get().into())
        } else {
            Deserialize::deserialize(from)?
        };
        Ok(StoredOutcome { name, json })
    }
}

/// What an outcome refers to.
#[derive(Default)]
pub(crate) struct References {
    pub blobs: Vec<Digest>,
    pub files: Vec<String>,
}

/// A [`Task`]'s constants and methods, for the engine's code to be compiled once.
pub(crate) struct TaskType {
    pub doing: &'static str,
    pub done: &'static str,
    pub priority: u8,
    pub batch: usize,
    pub joins: fn(&AnyValue, &AnyValue) -> bool,
    pub run_all: fn(&[&AnyValue], &Workshop) -> Result<Vec<StoredOutcome>>,
    pub blame: fn(&AnyValue) -> Option<(String, &'static str)>,
    /// `None` for a failure, and for an outcome that does not parse.
    pub references: fn(&StoredOutcome) -> Option<References>,
}

/// A [`Wanted`] of any type.
#[derive(Clone)]
pub(crate) struct AnyTask {
    pub slot: Digest,
    pub id: Digest,
    pub work: Option<AnyValue>,
    pub kind: &'static TaskType,
    pub type_id: std::any::TypeId,
}

impl AnyTask {
    pub fn new<T: Task>(wanted: Wanted<T>) -> AnyTask {
        let kind = &const {
            TaskType {
                doing: T::DOING,
                done: T::DONE,
                priority: T::PRIORITY,
                batch: T::BATCH,
                joins: |task, first| task.get::<T>().joins(first.get()),
                run_all: |tasks, workshop| {
                    let tasks: Vec<&T> = tasks.iter().map(|task| task.get()).collect();
                    T::run_all(&tasks, workshop)?.iter().map(StoredOutcome::of::<T>).collect()
                },
                blame: |task| task.get::<T>().blame(),
                references: |stored| {
                    let outcome = stored.read::<T>()?.ok()?;
                    Some(References { blobs: T::blobs(&outcome), files: T::files(&outcome) })
                },
            }
        };
        let (id, type_id) = (wanted.id(), std::any::TypeId::of::<T>());
        AnyTask { slot: wanted.slot, id, work: wanted.task.map(AnyValue::new), kind, type_id }
    }
}
