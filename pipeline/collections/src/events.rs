//! Things that happen once, for operators that keep their own state.

use std::cmp::Ordering;
use std::fmt;
use std::hash::Hash;
use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::erased::Erased;
use crate::parcel::{self, Packing, Route};
use crate::record::Record;
use crate::{Collection, Data, typed};

/// An event that can go to another worker.
pub trait Message: Clone + Send + Sync + Serialize + DeserializeOwned + 'static {}

impl<T: Clone + Send + Sync + Serialize + DeserializeOwned + 'static> Message for T {}

/// Values that are never taken back, sorted or indexed, so each may be a large batch.
pub struct Events<'s, T>(pub(crate) Erased<'s>, PhantomData<T>);

/// An event as a record. Nothing compares it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Event<T>(pub T);

impl<T> fmt::Debug for Event<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Event")
    }
}

impl<T> Ord for Event<T> {
    fn cmp(&self, _: &Self) -> Ordering {
        unreachable!("events enter no arrangement")
    }
}

impl<T> PartialOrd for Event<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for Event<T> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<T> Eq for Event<T> {}

fn wrap<T: Clone + 'static>(event: T) -> Record {
    Record::new(Event(event))
}

pub(crate) fn unwrap<T: Clone + 'static>(record: Record) -> T {
    record.take::<Event<T>>().0
}

impl<T> Clone for Events<'_, T> {
    fn clone(&self) -> Self {
        Events(self.0.clone(), PhantomData)
    }
}

impl<'s, D: Data> Events<'s, (D, isize)> {
    pub(crate) fn of_changes(changes: Erased<'s>) -> Self {
        Events::new(changes.map_changes(|record, count| wrap((record.take::<D>(), count))))
    }
}

impl<'s, T: Clone + 'static> Events<'s, T> {
    pub(crate) fn new(events: Erased<'s>) -> Self {
        Events(events, PhantomData)
    }

    /// One event for each.
    pub fn map<U: Clone + 'static>(self, mut logic: impl FnMut(T) -> U + 'static) -> Events<'s, U> {
        Events::new(self.0.map(Box::new(move |event| wrap(logic(unwrap(event))))))
    }

    /// Any number of events for each.
    pub fn flat_map<I: IntoIterator<Item: Clone + 'static>>(
        self,
        mut logic: impl FnMut(T) -> I + 'static,
    ) -> Events<'s, I::Item> {
        let logic = move |event| logic(unwrap(event)).into_iter().map(wrap).collect();
        Events::new(self.0.flat_map(Box::new(logic)))
    }

    /// The events of both.
    pub fn concat(self, other: Self) -> Self {
        Events::new(self.0.concatenate(vec![other.0]))
    }

    /// Gives `logic` all that a round brings to this worker, if anything, once it is complete there.
    ///
    /// `logic` returns events, which stay on the worker, and adds changes to a collection. No round
    /// starts before the last is complete everywhere, so two such operators may share their state.
    pub fn by_round<R: Clone + 'static, D: Data>(
        self,
        name: &str,
        mut logic: impl FnMut(Vec<T>, &mut Vec<(D, isize)>) -> Vec<R> + 'static,
    ) -> (Events<'s, R>, Collection<'s, D>) {
        let logic = move |events: Vec<(Record, isize)>| {
            let (events, mut changes) = (events.into_iter(), Vec::new());
            let results = logic(events.map(|(event, _)| unwrap(event)).collect(), &mut changes);
            let changes = changes.into_iter().map(|(record, count)| (Record::new(record), count));
            (results.into_iter().map(wrap).collect(), changes.collect())
        };
        let (results, changes) = self.0.by_round(name, Box::new(logic));
        (Events::new(results), typed(changes))
    }
}

impl<T: Message> Events<'_, T> {
    /// Sends each to every worker.
    pub fn broadcast(self) -> Self {
        Events::new(self.0.send(Packing::of::<Event<T>>(), Route::All))
    }
}

impl<K: Message + Hash, V: Message> Events<'_, (K, V)> {
    /// Sends each to the worker that has its key.
    pub fn by_key(self) -> Self {
        let route = Route::ByKey(|event| parcel::hash(&event.get::<Event<(K, V)>>().0.0));
        Events::new(self.0.send(Packing::of::<Event<(K, V)>>(), route))
    }
}
