//! Turns changes to a table's rows into changes to its files.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::{concat_batches, filter_record_batch};
use arrow::row::{RowConverter, SortField};
use soilflow_records::{Day, NodeId, Time};
use soilflow_tables::Layout;

use crate::files::{Fetched, Keys};
use crate::{DataFile, DeltaLog, Storage, writing};

/// What one epoch does to one table.
pub struct Changes<'a> {
    /// Rows that no longer hold.
    pub removed: RecordBatch,
    /// Rows that now hold. No two are equal.
    pub added: RecordBatch,
    /// Node-days for which `added` has every row from some time on, whatever is stored.
    pub replaced: &'a BTreeMap<(NodeId, Day), Time>,
    /// Whether `added` has every resident row, whatever is stored.
    pub whole_resident: bool,
}

/// Files that are written and synced, but that no reader sees yet.
pub struct Staged {
    gone: Vec<DataFile>,
    new: Vec<DataFile>,
    /// For each of [`Changes::added`], whether it was not stored already.
    pub is_news: Vec<bool>,
}

impl Staged {
    /// Whether the table stays as it is.
    pub fn is_empty(&self) -> bool {
        self.gone.is_empty() && self.new.is_empty()
    }
}

/// The writer of one derived table.
pub struct Sink(DeltaLog);

/// The stored rows that some changes may bear on.
#[derive(Default)]
struct Reach {
    /// For each node and day, from when its rows are replaced. `None` if some are only removed.
    days: HashMap<String, BTreeMap<Day, Option<Time>>>,
    /// The latest end of the spans that start at each time.
    spans: BTreeMap<Time, Time>,
    resident: bool,
    whole_resident: bool,
}

impl Reach {
    fn of(layout: &Layout, changes: &Changes) -> Reach {
        let whole_resident = changes.whole_resident;
        let mut reach = Reach { resident: whole_resident, whole_resident, ..Reach::default() };
        let keys = Keys::of(layout, &changes.removed);
        for row in 0..changes.removed.num_rows() {
            match keys.get(row) {
                Some((node, time)) => _ = reach.include(node, time, time),
                None => reach.resident = true,
            }
        }
        for ((node, day), from) in
            changes.replaced.iter().filter(|_| layout.node_and_time.is_some())
        {
            *reach.include(node, *from, Time(day.end().0 - 1)) = Some(*from);
        }
        reach
    }

    fn include(&mut self, node: &str, first: Time, last: Time) -> &mut Option<Time> {
        let end = self.spans.entry(first).or_insert(last);
        *end = last.max(*end);
        self.days.entry(node.to_string()).or_default().entry(first.day()).or_default()
    }

    fn may_be_in(&self, file: &DataFile) -> bool {
        let Some(times) = &file.times else { return self.resident };
        let near = times.start().day().start()..=*times.end();
        self.spans.range(near).any(|(_, last)| last >= times.start())
    }

    fn day(&self, node: &str, time: Time) -> Option<Option<Time>> {
        self.days.get(node)?.get(&time.day()).copied()
    }

    /// For each row, whether `added` says all that there is to say of its place.
    fn replaces(&self, layout: &Layout, rows: &RecordBatch) -> BooleanArray {
        let (whole_resident, keys) = (self.whole_resident, Keys::of(layout, rows));
        let mut from = keys.by_day(|node, time| self.day(node, time).flatten());
        let is_replaced = |row| {
            from(row).map_or(whole_resident, |(time, from)| from.is_some_and(|from| from <= time))
        };
        BooleanArray::from((0..rows.num_rows()).map(is_replaced).collect::<Vec<_>>())
    }

    /// A file's rows that lie in the node-days within reach, or that do not.
    fn select(self: &Arc<Self>, file: &Fetched, is_within: bool) -> Result<RecordBatch> {
        let reach = Arc::clone(self);
        file.select_by_key(move |keys, rows| {
            let mut day = keys.by_day(|node, time| reach.day(node, time).is_some());
            (0..rows).map(|row| day(row).is_some_and(|(_, holds)| holds == is_within)).collect()
        })
    }
}

impl Sink {
    /// Opens a table, and creates it if need be. One with other columns starts again, empty.
    pub fn open(storage: &Storage, layout: &Layout) -> Result<Sink> {
        DeltaLog::open_derived(storage, layout).map(Sink)
    }

    /// The last journal epoch that changed this table.
    pub fn epoch(&self) -> Option<i64> {
        self.0.epoch()
    }

    /// Writes the files for some changes. Only a file that loses a row is rewritten.
    pub fn stage(&self, changes: &Changes) -> Result<Staged> {
        let DeltaLog { storage, layout, .. } = &self.0;
        let reach = Arc::new(Reach::of(layout, changes));
        let candidates: Vec<_> =
            self.0.files().iter().filter(|file| reach.may_be_in(file)).collect();
        let mut is_news = vec![true; changes.added.num_rows()];
        let (mut gone, mut new, mut kept) = (Vec::new(), Vec::new(), Vec::new());

        if !candidates.is_empty() {
            let sort_fields =
                layout.schema.fields().iter().map(|f| SortField::new(f.data_type().clone()));
            let converter = RowConverter::new(sort_fields.collect())?;
            let replacing = reach.replaces(layout, &changes.added);
            let added = filter_record_batch(&changes.added, &replacing)?;
            let added = converter.convert_columns(added.columns())?;
            let added: HashMap<_, _> = added.iter().zip(replacing.values().set_indices()).collect();
            let removed = converter.convert_columns(changes.removed.columns())?;
            let removed: HashSet<_> = removed.iter().collect();

            for file in candidates {
                let fetched = file.fetch(storage, layout)?;
                let near = if file.times.is_some() {
                    reach.select(&fetched, true)?
                } else {
                    fetched.all()?
                };
                let rows = converter.convert_columns(near.columns())?;
                let replaced = reach.replaces(layout, &near);
                let stay = |(row, is_replaced)| match is_replaced {
                    true => added.get(&row).is_some_and(|at| std::mem::take(&mut is_news[*at])),
                    false => !removed.contains(&row),
                };
                let stays: Vec<bool> = rows.iter().zip(replaced.values()).map(stay).collect();
                if !stays.contains(&false) {
                    continue;
                }
                gone.push(file.clone());
                let mut rest = vec![filter_record_batch(&near, &BooleanArray::from(stays))?];
                if near.num_rows() < file.rows {
                    rest.push(reach.select(&fetched, false)?);
                }
                let rest = concat_batches(&layout.schema, &rest)?;
                if rest.num_rows() < REST_ROWS_WORTH_A_FILE {
                    kept.push(rest);
                } else {
                    new.extend(writing::write(storage, layout, &rest)?);
                }
            }
        }

        kept.push(filter_record_batch(&changes.added, &BooleanArray::from(is_news.clone()))?);
        new.extend(writing::write(storage, layout, &concat_batches(&layout.schema, &kept)?)?);
        Ok(Staged { gone, new, is_news })
    }

    /// Makes staged files the table's, as of a journal epoch, and merges small files.
    pub fn commit(&mut self, staged: Staged, epoch: i64) -> Result<()> {
        if staged.is_empty() {
            return Ok(());
        }
        self.0.commit(&staged.gone, staged.new, Some(epoch))?;
        self.0.compact(None, Ok)
    }
}

/// When fewer rows than this are left of a file, they go in with the added rows.
const REST_ROWS_WORTH_A_FILE: usize = 1_024;
