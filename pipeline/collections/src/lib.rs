//! Collections that change from round to round, on differential dataflow.
//!
//! Differential's operators are generic, and each use with a new type compiles another copy of
//! its arrangements. Here every operator is compiled once, for one erased record type.
//! [`Collection`], [`Singleton`] and [`Events`] are thin typed fronts, as in Feldera's dbsp.
//!
//! An operator's logic must be a pure function. Within a round, a join may call it for a pair of an
//! old and a new record, whose results then cancel.

mod chain;
mod circuit;
mod erased;
mod events;
mod parcel;
mod record;
mod singleton;

use std::hash::Hash;
use std::marker::PhantomData;

pub use differential_dataflow::{Data, ExchangeData};

pub use circuit::{Circuit, Ports, Update, count_held};
use erased::Erased;
pub use events::{Events, Message};
use parcel::{Packing, Route};
pub use record::AnyValue;
use record::Record;
pub use singleton::Singleton;

/// A record that can go to another worker.
pub trait Portable: ExchangeData + Sync {}

impl<T: ExchangeData + Sync> Portable for T {}

/// Records of one type, each with a count.
pub struct Collection<'s, D>(Erased<'s>, PhantomData<D>);

fn typed<D>(records: Erased<'_>) -> Collection<'_, D> {
    Collection(records, PhantomData)
}

fn erase(records: impl IntoIterator<Item: Data>) -> Vec<Record> {
    records.into_iter().map(Record::new).collect()
}

fn unerase<'a, D: Data>(records: &[&'a Record]) -> Vec<&'a D> {
    records.iter().map(|record| record.get()).collect()
}

impl<D> Clone for Collection<'_, D> {
    fn clone(&self) -> Self {
        typed(self.0.clone())
    }
}

impl<'s, D: Data> Collection<'s, D> {
    /// One record for each.
    pub fn map<E: Data>(self, mut logic: impl FnMut(D) -> E + 'static) -> Collection<'s, E> {
        typed(self.0.map(Box::new(move |record| Record::new(logic(record.take())))))
    }

    /// Any number of records for each.
    pub fn flat_map<I: IntoIterator<Item: Data>>(
        self,
        mut logic: impl FnMut(D) -> I + 'static,
    ) -> Collection<'s, I::Item> {
        typed(self.0.flat_map(Box::new(move |record| erase(logic(record.take())))))
    }

    /// The records that pass a test.
    pub fn filter(self, mut test: impl FnMut(&D) -> bool + 'static) -> Self {
        typed(self.0.filter(Box::new(move |record| test(record.get()))))
    }

    /// Each record beside its key.
    pub fn key_by<K: Data>(self, key: impl Fn(&D) -> K + 'static) -> Collection<'s, (K, D)> {
        self.map(move |record| (key(&record), record))
    }

    /// The records of both.
    pub fn concat(self, other: Self) -> Self {
        self.concatenate([other])
    }

    /// The records of all.
    pub fn concatenate(self, others: impl IntoIterator<Item = Self>) -> Self {
        typed(self.0.concatenate(others.into_iter().map(|other| other.0).collect()))
    }

    /// Each record once.
    pub fn distinct(self) -> Self
    where
        D: Portable + Hash,
    {
        self.map(|record| (record, ())).group(|_, _| [()]).map(|(record, ())| record)
    }

    /// Applies `logic` to each record and one value. A change to that value costs every record.
    pub fn with<T: Portable, I: IntoIterator<Item: Data>>(
        self,
        value: &Singleton<'s, T>,
        logic: impl Fn(&D, &T) -> I + 'static,
    ) -> Collection<'s, I::Item> {
        let logic =
            move |_: &Record, own: &Record, value: &Record| erase(logic(own.get(), value.get()));
        typed(self.0.beside(value.everywhere(), Box::new(logic)))
    }

    /// One value made of all distinct records, which `logic` gets in order. There may be none.
    /// A change to any record costs them all.
    pub fn gather<T: Data>(self, logic: impl Fn(&[&D]) -> T + 'static) -> Singleton<'s, T>
    where
        D: Portable,
    {
        let seed = typed(self.0.constant(Record::new(((), ()))));
        let all = self.map(|record| ((), record));
        Singleton(all.cogroup(seed, move |(), all, _: &[&()]| [logic(all)]).values())
    }
}

impl<'s, K: Data, V: Data> Collection<'s, (K, V)> {
    /// Drops the keys.
    pub fn values(self) -> Collection<'s, V> {
        self.map(|(_, value)| value)
    }
}

impl<'s, K: Portable + Hash, V: Portable> Collection<'s, (K, V)> {
    /// Applies `logic` to each key's distinct values, which it gets in order.
    pub fn group<I: IntoIterator<Item: Data>>(
        self,
        logic: impl Fn(&K, &[&V]) -> I + 'static,
    ) -> Collection<'s, (K, I::Item)> {
        let logic = move |key: &Record, values: &[&Record]| {
            let key: &K = key.get();
            erase(logic(key, &unerase(values)).into_iter().map(|result| (key.clone(), result)))
        };
        typed(self.pairs().group(Box::new(logic)))
    }

    /// As [`Collection::group`], with each key's values in two collections. Either may have none,
    /// so this serves as an outer join and as an antijoin.
    pub fn cogroup<W: Portable, I: IntoIterator<Item: Data>>(
        self,
        other: Collection<'s, (K, W)>,
        logic: impl Fn(&K, &[&V], &[&W]) -> I + 'static,
    ) -> Collection<'s, (K, I::Item)> {
        let logic = move |key: &Record, left: &[&Record], right: &[&Record]| {
            let key: &K = key.get();
            let results = logic(key, &unerase(left), &unerase(right)).into_iter();
            erase(results.map(|result| (key.clone(), result)))
        };
        typed(self.pairs().cogroup(other.pairs(), Box::new(logic)))
    }

    /// Applies `logic` to each pair of records that have the same key.
    pub fn join<W: Portable, I: IntoIterator<Item: Data>>(
        self,
        other: Collection<'s, (K, W)>,
        logic: impl Fn(&K, &V, &W) -> I + 'static,
    ) -> Collection<'s, I::Item> {
        let logic = move |key: &Record, left: &Record, right: &Record| {
            erase(logic(key.get(), left.get(), right.get()))
        };
        typed(self.pairs().join(other.pairs(), Box::new(logic)))
    }

    /// Each round's net changes, on the worker that has their key. See [`Events::by_key`].
    pub fn changes_by_key(self) -> Events<'s, ((K, V), isize)> {
        Events::of_changes(self.send_by_key().consolidate())
    }

    fn send_by_key(self) -> Erased<'s> {
        let route = Route::ByKey(|pair| parcel::hash(&pair.get::<(K, V)>().0));
        self.0.send(Packing::of::<(K, V)>(), route)
    }

    fn pairs(self) -> erased::Pairs<'s> {
        self.send_by_key().split(|pair| {
            let (key, value): (K, V) = pair.take();
            (Record::new(key), Record::new(value))
        })
    }
}
