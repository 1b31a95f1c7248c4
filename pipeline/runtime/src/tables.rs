//! Committing an epoch: the journal, then every derived table that it changes.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, anyhow};
use soilflow_history::{Claims, DayRows};
use soilflow_records::{Day, Digest};
use soilflow_store::{Blobs, Changes, Journal, Parts, Sink, Staged, Storage};
use soilflow_tables::{Layout, Notification, Reject, Row, Table, ZoneCell};
use soilflow_zoning::Zoning;

use crate::days::NodeDays;
use crate::journal::{Additions, Commit, NOTICES, stage_claims, standing_rejects};

/// The tables that the dataflow does not hold. Their rows are in the journal as they are.
const LOGS: [&str; 2] = [Reject::NAME, Notification::NAME];

/// The rows of this many records fit in the processor's cache.
const PIECE_RECORDS: usize = 2_048;

/// The changes to the rows of all tables in one epoch.
#[derive(Default)]
pub(crate) struct RowChanges {
    pub removed: Vec<Row>,
    pub added: Vec<Row>,
    /// The rows of the tables that have some for each reading, in order of day and node.
    pub days: Vec<DayRows>,
    /// Days of which `added` and `days` have every row.
    pub whole_days: NodeDays,
}

/// The rows that an epoch stored, and that were not stored before.
#[derive(Default)]
pub(crate) struct News {
    pub counts: BTreeMap<&'static str, usize>,
    /// Those that came as rows.
    pub rows: Vec<Row>,
}

/// What a restart must do for tables that the journal is ahead of.
#[derive(Default)]
pub(crate) struct Recovery {
    pub days: NodeDays,
    /// All rows of the logs that are behind.
    pub logged: Vec<Row>,
    /// A table is gone, so every day must be derived again.
    pub all_days: bool,
}

pub(crate) struct Tables {
    sinks: Vec<(Layout, Sink)>,
    /// Until the first commit, the dataflow's resident rows have not been compared with the stored.
    is_first: bool,
    /// The logs for which the first commit brings every row.
    behind: Vec<&'static str>,
    cells: Parts,
}

impl Tables {
    pub fn open(storage: &Storage) -> Result<Tables> {
        let sinks = in_parallel(soilflow_tables::derived(), |table| {
            Ok((Sink::open(storage, &table)?, table))
        })?;
        Ok(Tables {
            sinks: sinks.into_iter().map(|(sink, table)| (table, sink)).collect(),
            is_first: true,
            behind: Vec::new(),
            cells: Parts::open(storage, &ZoneCell::layout())?,
        })
    }

    /// An epoch starts only when the one before it is in every table, so only the last can be missing.
    pub fn recovery(&mut self, last: Commit, journal: &Journal) -> Result<Recovery> {
        let mut recovery = Recovery::default();
        for (table, sink) in &self.sinks {
            if sink.epoch() >= last.tables.get(table.name).copied() {
                continue;
            }
            self.behind.push(table.name);
            if table.name == Reject::NAME {
                recovery.logged.extend(
                    standing_rejects(journal)?.into_iter().map(|(_, row)| Row::Reject(row)),
                );
            } else if table.name == Notification::NAME {
                for entry in journal.section(NOTICES)? {
                    recovery.logged.push(Row::Notification(entry.parse()?));
                }
            } else if table.node_and_time.is_some() {
                recovery.days.extend(last.days.iter().cloned());
                recovery.all_days |= sink.epoch().is_none();
            }
        }
        Ok(recovery)
    }

    /// Commits, unless nothing has changed.
    pub fn commit(
        &mut self,
        claims: &[(Day, Claims)],
        rows: RowChanges,
        additions: &mut Additions,
        journal: &mut Journal,
    ) -> Result<News> {
        let epoch = additions.epoch;
        let (claims, staged) = std::thread::scope(|scope| {
            let claims = scope.spawn(|| stage_claims(journal, epoch, claims));
            let staged = self.stage(&rows);
            anyhow::Ok((
                claims.join().map_err(|_| anyhow!("the journal's writer failed"))??,
                staged?,
            ))
        })?;
        self.is_first = false;
        if additions.is_empty() && claims.is_empty() && staged.iter().all(Staged::is_empty) {
            return Ok(News::default());
        }

        let RowChanges { removed, added, days, whole_days: mut changed } = rows;
        changed.extend(removed.iter().chain(&added).filter_map(Row::node_day));
        changed.extend(days.into_iter().map(|rows| (rows.node().clone(), rows.day)));
        let mut commit = Commit { tables: BTreeMap::new(), days: changed.into_iter().collect() };
        let (mut news, mut is_news) = (News::default(), BTreeMap::new());
        for ((table, sink), staged) in self.sinks.iter().zip(&staged) {
            let written = if staged.is_empty() { sink.epoch() } else { Some(epoch) };
            commit.tables.extend(written.map(|epoch| (table.name.to_string(), epoch)));
            news.counts.insert(table.name, staged.news);
            is_news.insert(table.name, staged.is_news.iter());
        }
        let is_news =
            |row: &Row| is_news.get_mut(row.table()).and_then(Iterator::next) == Some(&true);
        news.rows = added.into_iter().filter(is_news).collect();
        additions.commit(journal, claims, commit)?;

        let changed = self.sinks.iter_mut().zip(staged).filter(|(_, staged)| !staged.is_empty());
        in_parallel(changed, |((_, sink), staged)| sink.commit(staged, epoch))?;
        journal.compact()?;
        Ok(news)
    }

    fn stage(&self, rows: &RowChanges) -> Result<Vec<Staged>> {
        let whole = rows.whole_days.iter().map(|key| (key.clone(), key.1.start()));
        let whole: BTreeMap<_, _> = whole.collect();
        let tails =
            rows.days.iter().filter_map(|of| Some(((of.node().clone(), of.day), of.replaces?)));
        let mut tails: BTreeMap<_, _> = tails.collect();
        tails.extend(whole.clone());
        let is_compared = |of: &DayRows| tails.contains_key(&(of.node().clone(), of.day));
        let (compared, appended): (Vec<_>, Vec<_>) =
            rows.days.iter().cloned().partition(is_compared);
        in_parallel(&self.sinks, |(Layout { name, .. }, sink)| {
            let (removed, added, replaced) = match DayRows::pick(name, &compared) {
                Some(added) => (added.slice(0, 0), added, &tails),
                None => {
                    let both = Row::pick(name, &rows.removed).zip(Row::pick(name, &rows.added));
                    let (removed, added) =
                        both.with_context(|| format!("nothing derives {name}"))?;
                    (removed, added, &whole)
                }
            };
            let whole_resident =
                self.is_first && (!LOGS.contains(name) || self.behind.contains(name));
            let pieces = in_pieces(&appended, DayRows::readings);
            let appended = pieces.map_while(|days| DayRows::pick(name, days));
            sink.stage(&Changes { removed, added, replaced, whole_resident }, appended)
        })
    }

    /// Makes `zone_cells` hold the cells of these stored zonings. Returns how many rows that added.
    pub fn keep_cells(
        &mut self,
        zonings: &BTreeSet<Digest>,
        epoch: i64,
        blobs: &Blobs,
    ) -> Result<usize> {
        self.cells.keep(zonings, epoch, |blob| {
            let cells = Zoning::from_bytes(&blobs.get(**blob)?)?.cells(&blob.to_string())?;
            Ok(ZoneCell::batch(&cells.iter().collect::<Vec<_>>()))
        })
    }

    /// Deletes every table but the journal.
    pub fn drop_all(storage: &Storage) -> Result<()> {
        let names = soilflow_tables::derived().into_iter().map(|table| table.name);
        names.chain([ZoneCell::NAME]).try_for_each(|name| storage.drop_table(name))
    }
}

/// Cuts node-days into runs of about [`PIECE_RECORDS`].
pub(crate) fn in_pieces<T>(days: &[T], size: fn(&T) -> usize) -> impl Iterator<Item = &[T]> {
    let mut records = 0;
    days.chunk_by(move |last, _| {
        records += size(last);
        records = if records < PIECE_RECORDS { records } else { 0 };
        records > 0
    })
}

/// A thread for each table, since most of the time goes to waiting for the disk.
fn in_parallel<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = items.into_iter().map(|item| scope.spawn(|| work(item))).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().map_err(|_| anyhow!("a table's writer failed"))?)
            .collect()
    })
}
