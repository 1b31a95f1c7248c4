//! A map that outlasts the run.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Additions, State};

/// Values that the journal's state holds under one prefix.
pub struct Journaled<T> {
    prefix: &'static str,
    values: BTreeMap<String, T>,
    unsaved: BTreeSet<String>,
}

impl<T> Deref for Journaled<T> {
    type Target = BTreeMap<String, T>;

    fn deref(&self) -> &Self::Target {
        &self.values
    }
}

impl<T: Serialize + DeserializeOwned> Journaled<T> {
    /// Reads the values whose keys start with `prefix`.
    pub fn restore(state: &State, prefix: &'static str) -> Result<Journaled<T>> {
        Ok(Journaled { prefix, values: state.under(prefix)?, unsaved: BTreeSet::new() })
    }

    /// Sets a value.
    pub fn insert(&mut self, key: &str, value: T) {
        self.values.insert(key.into(), value);
        self.unsaved.insert(key.into());
    }

    /// Takes a value out.
    pub fn remove(&mut self, key: &str) -> Option<T> {
        let value = self.values.remove(key)?;
        self.unsaved.insert(key.into());
        Some(value)
    }

    /// Edits a value, if there is one. `edit` says whether that is worth journaling.
    pub fn edit(&mut self, key: &str, edit: impl FnOnce(&mut T) -> bool) {
        if self.values.get_mut(key).is_some_and(edit) {
            self.unsaved.insert(key.into());
        }
    }

    /// As [`Journaled::edit`], for every value.
    pub fn edit_all(&mut self, mut edit: impl FnMut(&mut T) -> bool) {
        for (key, value) in &mut self.values {
            if edit(value) {
                self.unsaved.insert(key.clone());
            }
        }
    }

    /// Adds what has changed to the epoch.
    pub fn save(&mut self, additions: &mut Additions) -> Result<()> {
        for key in std::mem::take(&mut self.unsaved) {
            additions.set(format!("{}{key}", self.prefix), &self.values.get(&key))?;
        }
        Ok(())
    }
}
