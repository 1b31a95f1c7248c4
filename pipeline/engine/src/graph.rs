//! What a feature's graph functions read, and where their results go.
//!
//! A graph function goes from collections to collections, with no I/O and no clock. Dataflow time
//! counts rounds of input. Measurement time is data, so a late record is a change like any other.

use std::cell::RefCell;
use std::rc::Rc;

use soilflow_collections::{
    AnyValue, Collection, Data, Events, Message, Portable, Ports, Singleton,
};
use soilflow_records::{Digest, Fault, winner};
use soilflow_tables::Table;

use crate::dataflow::Round;
use crate::tasks::{AnyTask, Finished};
use crate::{ClaimOf, Progress, Row, Section, Task, Wanted};

/// The dataflow, while it is being built.
pub struct Graph<'s> {
    pub(crate) ports: Ports<'s>,
    pub(crate) round: Rc<RefCell<Round>>,
}

impl<'s> Graph<'s> {
    /// The records of one type that [`Updates`](crate::Updates) give. A type has one input, so
    /// wrap a common type such as `Time` in one of your own.
    pub fn input<T: Data + Send + Sync>(&self) -> Collection<'s, T> {
        self.ports.input()
    }

    /// The value that [`Updates::set`](crate::Updates::set) gave last. It must be set before the
    /// first round.
    pub fn singleton<T: Data + Send + Sync>(&self) -> Singleton<'s, T> {
        self.ports.singleton()
    }

    /// What [`Updates::send`](crate::Updates::send) gives.
    pub fn events<T: Message>(&self) -> Events<'s, T> {
        self.ports.events()
    }

    /// Every claim of a section that is held in the dataflow.
    pub fn claims<S: Section>(&self) -> Collection<'s, ClaimOf<S>>
    where
        ClaimOf<S>: Portable,
    {
        self.input()
    }

    /// For each key of such a section, the value that stands after its claims.
    pub fn standing<S: Section>(&self) -> Collection<'s, S::Value>
    where
        S::Key: Portable,
        S::Value: Portable,
    {
        let by_key = self.claims::<S>().key_by(|claim| claim.key.clone());
        by_key.group(|_, claims| winner(claims.iter().copied()).cloned()).values()
    }

    /// Makes records rows of their table, for as long as they are derived. Several calls add up.
    pub fn table<R: Row>(&self, rows: Collection<'s, R>) {
        self.drain(rows, |round, row, count| round.rows.derive(R::NAME, AnyValue::new(row), count));
    }

    /// Makes a table hold the rows in these blobs. See [`Registry::table_in_blobs`](crate::Registry).
    pub fn table_in_blobs<R: Table>(&self, blobs: Collection<'s, Digest>) {
        self.drain(blobs, |round, blob, count| round.rows.count_blob(R::NAME, blob, count));
    }

    /// Makes faults rows of `problems`, for as long as they are derived.
    pub fn faults(&self, faults: Collection<'s, Fault>) {
        self.drain(faults, |round, fault, count| round.faults.push((fault, count)));
    }

    /// Hands each round's net changes to the services, as [`Outputs`](crate::Outputs) of the type
    /// `(T, isize)`.
    pub fn output<T: Portable>(&self, records: Collection<'s, T>) {
        self.drain(records, |round, record, count| round.outputs.push((record, count)));
    }

    /// Hands events to the services, as [`Outputs`](crate::Outputs) of the type `T`.
    pub fn emit<T: Message>(&self, events: Events<'s, T>) {
        let round = Rc::clone(&self.round);
        self.ports.emit(events, move |event| round.borrow_mut().outputs.push(event));
    }

    /// Asks for tasks, and says of each, with the note that it came with, where it stands.
    pub fn request<T: Task, N: Portable>(
        &self,
        wanted: Collection<'s, (Wanted<T>, N)>,
    ) -> Collection<'s, (N, Progress<T::Outcome>)> {
        self.drain(wanted.clone().map(|(task, _)| task), |round, task, count| {
            round.tasks.push((AnyTask::new(task), count));
        });
        let notes = wanted.map(|(task, note)| (task.slot, (task.id(), note)));
        let progress = notes.cogroup(self.finished(T::STORED_AS), |_, notes, finished| {
            let last = finished.first().filter(|_| !notes.is_empty());
            let last = last.and_then(|last| Some((last.id, last.outcome.read::<T>()?)));
            let progress = |id: &Digest| match last.clone() {
                Some((done, outcome)) if done == *id => Progress::Done(outcome),
                last => Progress::Pending(last.map(|(_, outcome)| outcome)),
            };
            notes.iter().map(|(id, note)| (note.clone(), progress(id))).collect::<Vec<_>>()
        });
        progress.values()
    }

    /// The stored outcomes of a type of task, for a step that decides by them what it wants.
    pub fn outcomes<T: Task>(&self) -> Collection<'s, T::Outcome> {
        self.finished(T::STORED_AS).flat_map(|(_, done)| done.outcome.read::<T>()?.ok())
    }

    /// By slot, the outcomes that may be of the tasks which store theirs under a name.
    fn finished(&self, stored_as: &'static str) -> Collection<'s, (Digest, Finished)> {
        let own = self.input::<Finished>().filter(move |done| done.outcome.may_be(stored_as));
        own.key_by(|done| done.slot)
    }

    fn drain<D: Portable>(&self, records: Collection<'s, D>, take: fn(&mut Round, D, isize)) {
        let round = Rc::clone(&self.round);
        self.ports
            .output(records, move |record, count| take(&mut round.borrow_mut(), record, count));
    }
}
