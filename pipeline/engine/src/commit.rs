//! Committing an epoch on a thread of its own, while the driver goes on to the next.
//!
//! A commit starts only when the one before it is in every table, so after a crash only the last
//! epoch can be missing from one. Whoever reads the journal first waits for the commit under way.

use std::thread::JoinHandle;
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use soilflow_store::Journal;

use crate::Rows;
use crate::journal::Sealed;
use crate::tables::{News, Tables};

type Store = (Journal, Tables);

pub(crate) struct Writer {
    /// `None` while a commit has it, and after one has failed.
    store: Option<Store>,
    under_way: Option<JoinHandle<Result<(Store, News)>>>,
    /// Of the last commit, until the driver takes it.
    news: Option<News>,
}

impl Writer {
    pub fn new(journal: Journal, tables: Tables) -> Writer {
        Writer { store: Some((journal, tables)), under_way: None, news: None }
    }

    /// Starts to commit an epoch whose round began at `started`.
    pub fn start(&mut self, additions: Sealed, rows: Rows, started: Instant) -> Result<()> {
        self.wait()?;
        let (mut journal, mut tables) = self.store.take().context("a commit has failed")?;
        let commit = move || {
            let news = tables.commit(additions, rows, &mut journal)?;
            Ok(((journal, tables), News { took: started.elapsed(), ..news }))
        };
        self.under_way = Some(std::thread::Builder::new().name("commit".into()).spawn(commit)?);
        Ok(())
    }

    pub fn is_busy(&self) -> bool {
        self.under_way.as_ref().is_some_and(|commit| !commit.is_finished())
    }

    /// Waits for the last commit, and says what it did unless that has been taken.
    pub fn finish(&mut self) -> Result<Option<News>> {
        self.wait().map(|()| self.news.take())
    }

    pub fn journal(&mut self) -> Result<&Journal> {
        self.wait()?;
        self.store.as_ref().map(|(journal, _)| journal).context("a commit has failed")
    }

    fn wait(&mut self) -> Result<()> {
        if let Some(commit) = self.under_way.take() {
            let (store, news) =
                commit.join().map_err(|_| anyhow!("the commit's thread failed"))??;
            (self.store, self.news) = (Some(store), Some(news));
        }
        Ok(())
    }
}

/// A run that fails must not give up the farm's lock while a commit still writes.
impl Drop for Writer {
    fn drop(&mut self) {
        drop(self.wait());
    }
}
