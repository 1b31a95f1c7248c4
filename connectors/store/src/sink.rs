//! Turns changes to a table's rows into changes to its files.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::{concat_batches, filter_record_batch};
use arrow::row::{RowConverter, SortField};
use foldhash::{HashMap, HashSet};
use soilflow_records::{Day, NodeId, Time};
use soilflow_tables::Layout;

use crate::files::Keys;
use crate::writing::Files;
use crate::{DataFile, DeltaLog, Storage};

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
    /// How many rows were not stored already, with the appended ones.
    pub news: usize,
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

    /// For each row, whether it lies in a node-day within reach, or has none.
    fn holds(&self, keys: Keys, rows: usize) -> Vec<bool> {
        let mut day = keys.by_day(|node, time| self.day(node, time).is_some());
        (0..rows).map(|row| day(row).is_none_or(|(_, is_within)| is_within)).collect()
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
    ///
    /// `appended` has more rows that now hold, none of which is stored or replaces any.
    pub fn stage(
        &self,
        changes: &Changes,
        appended: impl IntoIterator<Item = RecordBatch>,
    ) -> Result<Staged> {
        let DeltaLog { storage, layout, .. } = &self.0;
        let mut is_news = vec![true; changes.added.num_rows()];
        let mut files = Files::new(storage, layout);
        let (gone, mut rest) = self.take_out(changes, &mut is_news, &mut files)?;
        rest.push(filter_record_batch(&changes.added, &BooleanArray::from(is_news.clone()))?);
        files.push(&concat_batches(&layout.schema, &rest)?)?;
        let mut news = is_news.iter().filter(|is_news| **is_news).count();
        for piece in appended {
            news += piece.num_rows();
            files.push(&piece)?;
        }
        Ok(Staged { gone, new: files.finish()?, is_news, news })
    }

    /// Rewrites the files that lose rows, and marks the added rows that are stored already.
    ///
    /// Returns those files, and what is left of any that would be too small.
    fn take_out(
        &self,
        changes: &Changes,
        is_news: &mut [bool],
        files: &mut Files,
    ) -> Result<(Vec<DataFile>, Vec<RecordBatch>)> {
        let DeltaLog { storage, layout, .. } = &self.0;
        let reach = Arc::new(Reach::of(layout, changes));
        let mut candidates = self.0.files().iter().filter(|file| reach.may_be_in(file)).peekable();
        let (mut gone, mut rest) = (Vec::new(), Vec::new());
        if candidates.peek().is_none() {
            return Ok((gone, rest));
        }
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
            let (fetched, within) = (file.fetch(storage, layout)?, Arc::clone(&reach));
            let near = match file.times {
                Some(_) => fetched.select_by_key(move |keys, rows| within.holds(keys, rows))?,
                None => fetched.all()?,
            };
            let rows = converter.convert_columns(near.columns())?;
            let stay = |(row, is_replaced)| match is_replaced {
                true => added.get(&row).is_some_and(|at| std::mem::take(&mut is_news[*at])),
                false => !removed.contains(&row),
            };
            let stays: Vec<bool> =
                rows.iter().zip(reach.replaces(layout, &near).values()).map(stay).collect();
            let left = file.rows - stays.iter().filter(|stays| !**stays).count();
            if left == file.rows {
                continue;
            }
            gone.push(file.clone());
            let mut stays = stays.into_iter();
            for piece in fetched.pieces()?.take_while(|_| left > 0) {
                let piece = piece?;
                let is_near = reach.holds(Keys::of(layout, &piece), piece.num_rows()).into_iter();
                let keep = is_near.map(|is_near| !is_near || stays.next() == Some(true));
                let kept = filter_record_batch(&piece, &BooleanArray::from(Vec::from_iter(keep)))?;
                match left < REST_ROWS_WORTH_A_FILE {
                    true => rest.push(kept),
                    false => files.push(&kept)?,
                }
            }
            files.close()?;
        }
        Ok((gone, rest))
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
