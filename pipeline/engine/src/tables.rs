//! Writing an epoch: the journal, then every derived table that it changes.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use soilflow_records::Digest;
use soilflow_store::{Blobs, Journal, Outdated, Parts, Sink, Staged, Storage};

use crate::journal::{Commit, Sealed};
use crate::registry::{LoadBlob, TableType};
use crate::rows::TableChanges;
use crate::{Missing, NodeDays, Registry, Rows, in_parallel};

/// More than there are cores, since most of a small commit's time goes to waiting for the disk.
const WRITERS: usize = 6;

/// What a commit did.
#[derive(Default)]
pub(crate) struct News {
    /// For each table, how many rows it gained that were not stored before.
    pub counts: BTreeMap<&'static str, usize>,
    /// Those of them that were given one by one, and the removed ones.
    pub rows: Rows,
    /// Whether there was anything to add to the journal.
    pub is_journaled: bool,
    /// How long it took to derive and commit.
    pub took: Duration,
}

/// The tables that the journal was ahead of at the start.
#[derive(Default)]
pub(crate) struct Recovery {
    /// Each with whether it has nothing at all.
    behind: BTreeMap<&'static str, bool>,
    days: NodeDays,
}

impl Recovery {
    pub fn missing(&self, table: &str) -> Missing<'_> {
        match self.behind.get(table) {
            None => Missing::Nothing,
            Some(false) => Missing::Days(&self.days),
            Some(true) => Missing::Everything,
        }
    }
}

struct TableInBlobs {
    name: &'static str,
    parts: Parts,
    load: LoadBlob,
    wanted: BTreeMap<Digest, isize>,
}

pub(crate) struct Tables {
    sinks: Vec<(&'static TableType, Sink)>,
    in_blobs: Vec<TableInBlobs>,
    blobs: Blobs,
    /// The tables for which the next commit brings every resident row, whatever is stored.
    restated: BTreeSet<&'static str>,
}

impl Tables {
    /// With `is_rebuild`, every table but the journal is deleted first.
    pub fn open(
        registry: &'static Registry,
        storage: &Storage,
        is_rebuild: bool,
    ) -> Result<Tables> {
        let layouts = registry.tables.iter().map(|table| &table.layout);
        let layouts = layouts.chain(registry.tables_in_blobs.iter().map(|(layout, _)| layout));
        if is_rebuild {
            layouts.clone().try_for_each(|layout| storage.drop_table(layout.name))?;
        }
        let sinks = in_parallel(WRITERS, &registry.tables, |table| {
            Ok((table, Sink::open(storage, &table.layout)?))
        })?;
        let in_blobs = registry.tables_in_blobs.iter().map(|(layout, load)| {
            let parts = Parts::open(storage, layout)?;
            Ok(TableInBlobs { name: layout.name, parts, load: *load, wanted: BTreeMap::new() })
        });
        Ok(Tables {
            sinks,
            in_blobs: in_blobs.collect::<Result<_>>()?,
            blobs: Blobs::new(storage),
            restated: layouts.map(|layout| layout.name).collect(),
        })
    }

    /// Finds what the tables lack, and adds to `rows` all of each log that is behind.
    pub fn recover(
        &mut self,
        last: Commit,
        is_rebuild: bool,
        journal: &Journal,
        rows: &mut Rows,
    ) -> Result<Recovery> {
        let mut behind = BTreeMap::new();
        for (TableType { layout, log, .. }, sink) in &self.sinks {
            if is_rebuild || sink.epoch() < last.tables.get(layout.name).copied() {
                behind.insert(layout.name, sink.epoch().is_none());
                if let Some((section, parse)) = log {
                    for entry in journal.section(section)? {
                        rows.count(layout.name, parse(&entry)?, 1);
                    }
                }
            } else if log.is_some() {
                self.restated.remove(layout.name);
            }
        }
        Ok(Recovery { behind, days: last.days })
    }

    /// Commits, unless nothing has changed.
    pub fn commit(
        &mut self,
        mut additions: Sealed,
        rows: Rows,
        journal: &mut Journal,
    ) -> Result<News> {
        let (epoch, restated, mut rows) =
            (additions.epoch(), std::mem::take(&mut self.restated), rows.0);
        let mut take =
            |name| rows.remove(name).or(restated.contains(name).then(TableChanges::default));
        let (mut due, mut commit) = (Vec::new(), Commit::default());
        for (table, sink) in &mut self.sinks {
            commit.tables.extend(sink.epoch().map(|epoch| (table.layout.name.into(), epoch)));
            due.extend(take(table.layout.name).map(|changes| (*table, sink, changes)));
        }
        let in_blobs =
            self.in_blobs.iter_mut().filter_map(|table| Some((take(table.name)?, table)));
        let in_blobs: Vec<_> = in_blobs.collect();
        ensure!(rows.is_empty(), "the tables {:?} are not registered", rows.keys());

        let (files, staged) = std::thread::scope(|scope| {
            let files = scope.spawn(|| additions.stage(journal));
            let staged = in_parallel(WRITERS, due, |(table, sink, mut changes)| {
                let staged =
                    stage(table, sink, &mut changes, restated.contains(table.layout.name))?;
                Ok((table, sink, changes, staged))
            });
            anyhow::Ok((
                files.join().map_err(|_| anyhow!("the journal's writer failed"))??,
                staged?,
            ))
        })?;
        let (mut news, mut changed) = (News::default(), Vec::new());
        for (table, sink, changes, staged) in staged {
            news.note(table.layout.name, &changes, &staged);
            if !staged.is_empty() {
                commit.tables.insert(table.layout.name.into(), epoch);
                commit.days.extend(changes.into_days(table.node_day));
                changed.push((sink, staged));
            }
        }
        news.is_journaled = additions.has_entries() || !files.is_empty() || !changed.is_empty();
        if news.is_journaled {
            additions.append(journal, files, commit)?;
            in_parallel(WRITERS, changed, |(sink, staged)| sink.commit(staged, epoch))?;
            journal.compact()?;
        }
        for (changes, table) in in_blobs {
            news.counts.insert(table.name, table.follow(changes, epoch, &self.blobs)?);
        }
        Ok(news)
    }
}

fn stage(
    table: &TableType,
    sink: &Sink,
    changes: &mut TableChanges,
    resident: bool,
) -> Result<Staged> {
    let batches = std::mem::take(&mut changes.batches).into_iter().flatten();
    let [removed, added] = [-1, 1].map(|sign| (table.batch)(&changes.net(sign)));
    let outdated = Outdated { rows: removed, spans: &changes.replaced, resident };
    sink.stage(&outdated, [added].into_iter().chain(batches))
}

impl News {
    fn note(&mut self, table: &'static str, changes: &TableChanges, staged: &Staged) {
        self.counts.insert(table, staged.news);
        changes.net(-1).into_iter().for_each(|row| self.rows.count(table, row.clone(), -1));
        let added =
            changes.net(1).into_iter().zip(&staged.is_news).filter(|(_, is_news)| **is_news);
        added.for_each(|(row, _)| self.rows.count(table, row.clone(), 1));
    }
}

impl TableInBlobs {
    /// Returns how many rows that added.
    fn follow(&mut self, changes: TableChanges, epoch: i64, blobs: &Blobs) -> Result<usize> {
        for (blob, count) in changes.blobs {
            *self.wanted.entry(blob).or_default() += count;
        }
        self.wanted.retain(|_, count| *count != 0);
        self.parts.keep(self.wanted.keys(), epoch, |blob| (self.load)(blobs, **blob))
    }
}
