//! Runs a graph in a test, round by round and from scratch, with no farm and with faked tasks.

use std::any::TypeId;
use std::collections::{BTreeMap, HashMap};

use soilflow_collections::{AnyValue, Data, Update};
use soilflow_records::{Digest, Fault};

use crate::dataflow::{Dataflow, Round};
use crate::registry::BuildGraph;
use crate::tasks::{AnyTask, Finished, StoredOutcome};
use crate::{Options, Outputs, Row, Task, Until, Updates};

/// The name that faults are kept under, among the tables.
const FAULTS: &str = "faults";
/// Tasks that still want others after this many rounds are taken to go round in a circle.
const MOST_ROUNDS: usize = 100;

type Fake = Box<dyn Fn(&AnyValue) -> StoredOutcome>;
type Fakes = HashMap<TypeId, Fake>;

/// A graph on two workers that serialise what they exchange. Its methods panic when a check fails.
///
/// Give it a fixed part through [`Harness::updates`], say what else [may come and go](Harness::vary),
/// and [shuffle](Harness::shuffle).
pub struct Harness {
    /// Changes for the next [`Harness::settle`].
    pub updates: Updates,
    /// What the last round gave to [`Graph::output`](crate::Graph) and `emit`.
    pub outputs: Outputs,
    graph: BuildGraph,
    fakes: Fakes,
    live: Run,
    /// Every update so far.
    history: Vec<Update>,
    /// Each with its alternatives, and which of them is in.
    choices: Vec<(Vec<Option<AnyValue>>, usize)>,
}

struct Run {
    dataflow: Dataflow,
    rows: BTreeMap<(&'static str, AnyValue), isize>,
    /// By slot and id.
    wanted: BTreeMap<(Digest, Digest), (AnyTask, isize)>,
    finished: BTreeMap<Digest, Finished>,
}

impl Harness {
    /// With every input empty.
    pub fn new(graph: BuildGraph) -> Harness {
        Harness {
            updates: Updates::default(),
            outputs: Outputs::default(),
            graph,
            fakes: Fakes::new(),
            live: Run::new(graph, 2),
            history: Vec::new(),
            choices: Vec::new(),
        }
    }

    /// Says what comes of a type of task. One without a fake stays pending.
    pub fn fake<T: Task>(
        &mut self,
        outcome: impl Fn(&T) -> Result<T::Outcome, String> + 'static,
    ) -> &mut Self {
        let fake = move |task: &AnyValue| match outcome(task.get()) {
            Ok(outcome) => {
                StoredOutcome::of::<T>(&outcome).expect("a fake's outcome can be stored")
            }
            Err(cause) => StoredOutcome::failed(&cause),
        };
        self.fakes.insert(TypeId::of::<T>(), Box::new(fake));
        self
    }

    /// Inserts records that [`Harness::shuffle`] may each remove, and insert again.
    pub fn vary<T: Data + Send + Sync>(
        &mut self,
        records: impl IntoIterator<Item = T>,
    ) -> &mut Self {
        records.into_iter().for_each(|record| self.choose(vec![Some(AnyValue::new(record)), None]));
        self
    }

    /// Inserts the first of some records, of which exactly one is in at any time, as in a singleton.
    pub fn one_of<T: Data + Send + Sync>(
        &mut self,
        records: impl IntoIterator<Item = T>,
    ) -> &mut Self {
        self.choose(records.into_iter().map(|record| Some(AnyValue::new(record))).collect());
        self
    }

    fn choose(&mut self, alternatives: Vec<Option<AnyValue>>) {
        alternatives[0].iter().for_each(|first| self.updates.update(first.clone(), 1));
        self.choices.push((alternatives, 0));
    }

    /// Runs rounds until every task that has a fake is done.
    pub fn settle(&mut self) -> &mut Self {
        let updates = self.updates.take();
        self.history.extend(updates.iter().cloned());
        self.outputs = self.live.settle(updates, &self.fakes);
        self
    }

    /// Takes seeded steps that each change up to three records. After each, the tables and faults
    /// must be those of a new dataflow that is given all input at once.
    pub fn shuffle(&mut self, seed: u64, steps: usize) {
        let mut draws = 0_u64;
        let mut below = |bound: usize| {
            draws += 1;
            let digits = Digest::of(&(seed, draws)).short();
            usize::from_str_radix(&digits, 16).expect("a digest is hexadecimal") % bound
        };
        self.settle();
        for step in 0..steps {
            for _ in 0..=below(3) {
                let index = below(self.choices.len());
                let (alternatives, chosen) = &mut self.choices[index];
                let next =
                    (*chosen + 1 + below(alternatives.len().max(2) - 1)) % alternatives.len();
                for (record, count) in [(&alternatives[*chosen], -1), (&alternatives[next], 1)] {
                    record.iter().for_each(|record| self.updates.update(record.clone(), count));
                }
                *chosen = next;
            }
            let differences = self.settle().differences();
            assert!(differences.is_empty(), "seed {seed}, step {step}: {differences:#?}");
        }
    }

    /// The rows and faults that only the dataflow has, or only one that is run from scratch.
    pub fn differences(&self) -> Vec<String> {
        let mut fresh = Run::new(self.graph, 1);
        fresh.settle(self.history.clone(), &self.fakes);
        let only = |name: &str, own: &Run, other: &Run| {
            let rows = own.rows.iter().filter(|(row, count)| other.rows.get(row) != Some(count));
            rows.map(|row| format!("only {name}: {row:?}")).collect::<Vec<_>>()
        };
        [only("incremental", &self.live, &fresh), only("from scratch", &fresh, &self.live)].concat()
    }

    /// A table's rows, in order.
    pub fn rows<R: Row>(&self) -> Vec<R> {
        self.values(R::NAME).map(|row| row.get::<R>().clone()).collect()
    }

    /// The faults that the graph derives.
    pub fn faults(&self) -> Vec<Fault> {
        self.values(FAULTS).map(|fault| fault.get::<Fault>().clone()).collect()
    }

    fn values(&self, table: &'static str) -> impl Iterator<Item = &AnyValue> {
        self.live.rows.keys().filter(move |(own, _)| *own == table).map(|(_, row)| row)
    }
}

impl Run {
    fn new(graph: BuildGraph, workers: usize) -> Run {
        let options = Options { workers, serialise: true, ..Options::new(Until::Drained) };
        let dataflow = Dataflow::start(graph, &options, None, &mut |_| {});
        let dataflow = dataflow.ok().flatten().expect("the workers start");
        Run { dataflow, rows: BTreeMap::new(), wanted: BTreeMap::new(), finished: BTreeMap::new() }
    }

    fn settle(&mut self, mut changes: Vec<Update>, fakes: &Fakes) -> Outputs {
        for _ in 0..MOST_ROUNDS {
            let round = self.dataflow.derive(changes, Round::default()).expect("the round ends");
            let outputs = self.take(round);
            changes = self.do_tasks(fakes).take();
            if changes.is_empty() {
                return outputs;
            }
        }
        panic!("the tasks have not settled after {MOST_ROUNDS} rounds");
    }

    fn take(&mut self, Round { rows, faults, tasks, outputs }: Round) -> Outputs {
        let mut count = |key, change| *self.rows.entry(key).or_default() += change;
        for (table, changes) in rows.0 {
            for sign in [-1, 1] {
                changes.net(sign).into_iter().for_each(|row| count((table, row.clone()), sign));
            }
            changes.blobs.into_iter().for_each(|(blob, n)| count((table, AnyValue::new(blob)), n));
        }
        faults.into_iter().for_each(|(fault, n)| count((FAULTS, AnyValue::new(fault)), n));
        self.rows.retain(|_, count| *count != 0);
        for (task, change) in tasks {
            let entry = self.wanted.entry((task.slot, task.id)).or_insert((task.clone(), 0));
            *entry = (if change > 0 { task } else { entry.0.clone() }, entry.1 + change);
        }
        self.wanted.retain(|_, (_, count)| *count != 0);
        outputs
    }

    fn do_tasks(&mut self, fakes: &Fakes) -> Updates {
        let mut updates = Updates::default();
        let slots: BTreeMap<_, _> =
            self.wanted.values().map(|(task, _)| (task.slot, task)).collect();
        assert_eq!(slots.len(), self.wanted.len(), "a slot has two tasks at once");
        let unwanted = self.finished.extract_if(.., |slot, _| !slots.contains_key(slot));
        unwanted.for_each(|(_, done)| updates.remove(done));
        for AnyTask { slot, id, work, type_id, .. } in slots.into_values() {
            if let Some((work, fake)) = work.as_ref().zip(fakes.get(type_id))
                && self.finished.get(slot).is_none_or(|done| done.id != *id)
            {
                let done = Finished { slot: *slot, id: *id, outcome: fake(work) };
                updates.insert(done.clone());
                self.finished.insert(*slot, done).into_iter().for_each(|old| updates.remove(old));
            }
        }
        updates
    }
}
