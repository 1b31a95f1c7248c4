//! One value that changes from round to round, such as a farm's settings.

use crate::erased::Erased;
use crate::parcel::{Packing, Route};
use crate::{Collection, Data, Events, Portable};

/// A collection that has exactly one record in every round.
pub struct Singleton<'s, T>(pub(crate) Collection<'s, T>);

impl<T> Clone for Singleton<'_, T> {
    fn clone(&self) -> Self {
        Singleton(self.0.clone())
    }
}

impl<'s, T: Data> Singleton<'s, T> {
    /// A value made of this one. What follows it does no work while it stays the same, so map the
    /// settings to the part that a step needs.
    pub fn map<U: Data>(&self, logic: impl FnMut(T) -> U + 'static) -> Singleton<'s, U> {
        Singleton(self.collection().map(logic))
    }

    /// Any number of records made of the value.
    pub fn flat_map<I: IntoIterator<Item: Data>>(
        &self,
        logic: impl FnMut(T) -> I + 'static,
    ) -> Collection<'s, I::Item> {
        self.collection().flat_map(logic)
    }

    /// A value made of two.
    pub fn zip<U: Portable, V: Data>(
        &self,
        other: &Singleton<'s, U>,
        logic: impl Fn(&T, &U) -> V + 'static,
    ) -> Singleton<'s, V> {
        Singleton(self.collection().with(other, move |own, other| [logic(own, other)]))
    }

    /// The value as a collection of one.
    pub fn collection(&self) -> Collection<'s, T> {
        self.0.clone()
    }
}

impl<'s, T: Portable> Singleton<'s, T> {
    /// Each new value, on every worker.
    pub fn broadcast(&self) -> Events<'s, T> {
        let changes = Events::of_changes(self.everywhere().consolidate());
        changes.flat_map(|(value, count)| (count > 0).then_some(value))
    }

    pub(crate) fn everywhere(&self) -> Erased<'s> {
        self.0.0.clone().send(Packing::of::<T>(), Route::All)
    }
}
