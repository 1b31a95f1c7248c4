//! Reading what a farm has stored, whether or not it is running.

use anyhow::Result;
use soilflow_store::{Blobs, Entry, Journal, Storage};

use crate::tasks::{self, Finished};
use crate::{ClaimOf, Farm, Section, State, Task};

/// A farm as its last commit left it. One that has never run has nothing.
pub struct Stored {
    /// Its tables and blobs.
    pub storage: Storage,
    /// Its blobs.
    pub blobs: Blobs,
    /// The journal's state.
    pub state: State,
    journal: Option<Journal>,
}

impl Stored {
    /// Reads the journal's state.
    pub fn open(farm: &Farm) -> Result<Stored> {
        let storage = farm.storage()?;
        let journal = Journal::read(&storage)?;
        let state = journal.as_ref().map(State::load).transpose()?.unwrap_or_default();
        Ok(Stored { blobs: Blobs::new(&storage), storage, state, journal })
    }

    /// Every claim of a section that [`Claims`](crate::Claims) stores, in order of arrival.
    pub fn claims<S: Section>(&self) -> Result<Vec<ClaimOf<S>>> {
        let entries = self.journal.as_ref().map(|journal| journal.section(S::NAME)).transpose()?;
        entries.iter().flatten().map(Entry::parse).collect()
    }

    /// The outcome in each slot of a type of task, unless it is a failure.
    pub fn outcomes<T: Task>(&self) -> Result<Vec<T::Outcome>> {
        let finished = self.state.under::<Finished>(tasks::KEY)?.into_values();
        Ok(finished.filter_map(|done| done.outcome.read::<T>()?.ok()).collect())
    }
}
