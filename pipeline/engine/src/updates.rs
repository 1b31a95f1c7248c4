//! What goes into a round of the dataflow, and what services get out of it.

use std::any::{Any, TypeId};
use std::collections::{BTreeSet, HashMap};

use soilflow_collections::{AnyValue, Data, Message, Update};

/// Changes to the graph's inputs, for its next round. Each type of record has one input.
#[derive(Default)]
pub struct Updates {
    changes: Vec<Update>,
    /// What [`Updates::set_all`] last stated for each type.
    stated: HashMap<TypeId, BTreeSet<AnyValue>>,
}

impl Updates {
    /// Adds a record to its input.
    pub fn insert<T: Data + Send + Sync>(&mut self, record: T) {
        self.update(AnyValue::new(record), 1);
    }

    /// Removes a record that was inserted.
    pub fn remove<T: Data + Send + Sync>(&mut self, record: T) {
        self.update(AnyValue::new(record), -1);
    }

    /// States the value of a singleton.
    pub fn set<T: Data + Send + Sync>(&mut self, value: T) {
        self.set_all([value]);
    }

    /// States all the records of an input. Only the difference from the last time is a change.
    pub fn set_all<T: Data + Send + Sync>(&mut self, records: impl IntoIterator<Item = T>) {
        self.state(TypeId::of::<T>(), records.into_iter().map(AnyValue::new).collect());
    }

    /// Gives [`Graph::events`](crate::Graph::events) one.
    pub fn send<T: Message>(&mut self, event: T) {
        self.changes.push(Update::event(event));
    }

    /// Whether the next round has no changes so far.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    pub(crate) fn update(&mut self, record: AnyValue, count: isize) {
        self.changes.push(Update::new(record, count));
    }

    pub(crate) fn state(&mut self, input: TypeId, records: Vec<AnyValue>) {
        let (old, new) =
            (self.stated.remove(&input).unwrap_or_default(), records.into_iter().collect());
        old.difference(&new).for_each(|record| self.update(record.clone(), -1));
        new.difference(&old).for_each(|record| self.update(record.clone(), 1));
        self.stated.insert(input, new);
    }

    pub(crate) fn take(&mut self) -> Vec<Update> {
        std::mem::take(&mut self.changes)
    }
}

/// Values by type, from the graph or from one service for another. An epoch's end drops them.
#[derive(Default)]
pub struct Outputs(HashMap<TypeId, Box<dyn Any + Send>>);

impl Outputs {
    /// Adds a value.
    pub fn push<T: Send + 'static>(&mut self, value: T) {
        let list = self.0.entry(TypeId::of::<T>()).or_insert_with(|| Box::new(Vec::<T>::new()));
        list.downcast_mut::<Vec<T>>().expect("a list is kept under its type").push(value);
    }

    /// The values of one type, which stay for other services.
    pub fn get<T: 'static>(&self) -> &[T] {
        let list = self.0.get(&TypeId::of::<T>()).and_then(|list| list.downcast_ref::<Vec<T>>());
        list.map_or(&[], Vec::as_slice)
    }

    /// Takes the values of one type.
    pub fn take<T: 'static>(&mut self) -> Vec<T> {
        let list = self.0.remove(&TypeId::of::<T>()).and_then(|list| list.downcast().ok());
        list.map_or_else(Vec::new, |list| *list)
    }
}
