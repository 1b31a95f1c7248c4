//! Turns changes to a table's rows into changes to its files.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::{filter_record_batch, not};
use arrow::row::{RowConverter, SortField};
use foldhash::{HashMap, HashSet};
use soilflow_records::{Day, NodeId, Time};
use soilflow_tables::Layout;

use crate::files::{Keys, concat};
use crate::writing::Files;
use crate::{DataFile, DeltaLog, Storage};

/// The stored rows of one table that an epoch takes out.
pub struct Outdated<'a> {
    /// These rows.
    pub rows: RecordBatch,
    /// All rows of these node-days, from some time on.
    pub spans: &'a BTreeMap<(NodeId, Day), Time>,
    /// All rows that have no node-day.
    pub resident: bool,
}

/// Files that are written and synced, but that no reader sees yet.
pub struct Staged {
    gone: Vec<DataFile>,
    new: Vec<DataFile>,
    /// For each row that was put in, whether it was not stored already.
    pub is_news: Vec<bool>,
    /// How many rows were not stored already.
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

/// Where the outdated rows lie.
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
    fn of(layout: &Layout, outdated: &Outdated) -> Reach {
        let whole_resident = outdated.resident;
        let mut reach = Reach { resident: whole_resident, whole_resident, ..Reach::default() };
        let keys = Keys::of(layout, &outdated.rows);
        for row in 0..outdated.rows.num_rows() {
            match keys.get(row) {
                Some((node, time)) => _ = reach.include(node, time, time),
                None => reach.resident = true,
            }
        }
        for ((node, day), from) in outdated.spans.iter().filter(|_| layout.node_and_time.is_some())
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

    /// For each row, whether all that is stored in its place is outdated.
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

    /// Writes the files that take some rows out and put others in, a piece at a time.
    ///
    /// Only a file that loses a row is rewritten, and a row that is outdated by its place and is
    /// put in again stays where it is. Any other row that is put in must not be stored already.
    pub fn stage(
        &self,
        outdated: &Outdated,
        rows: impl IntoIterator<Item = RecordBatch>,
    ) -> Result<Staged> {
        let DeltaLog { storage, layout, .. } = &self.0;
        let reach = Arc::new(Reach::of(layout, outdated));
        let (mut files, mut is_news) = (Files::new(storage, layout), Vec::new());
        // Those that may be stored already, and their places among all.
        let (mut doubtful, mut places) = (Vec::new(), Vec::new());
        for piece in rows {
            let first = is_news.len();
            is_news.resize(first + piece.num_rows(), true);
            if outdated.spans.is_empty() && !outdated.resident {
                files.push(&piece)?;
                continue;
            }
            let is_replacing = reach.replaces(layout, &piece);
            places.extend(is_replacing.values().set_indices().map(|row| first + row));
            if is_replacing.true_count() > 0 {
                doubtful.push(filter_record_batch(&piece, &is_replacing)?);
            }
            files.push(&filter_record_batch(&piece, &not(&is_replacing)?)?)?;
        }
        let mut differs = vec![true; places.len()];
        let (gone, mut rest) =
            self.take_out(&reach, &outdated.rows, &doubtful, &mut differs, &mut files)?;
        places.iter().zip(&differs).for_each(|(place, differs)| is_news[*place] = *differs);
        let mut differs = differs.into_iter();
        for piece in doubtful {
            let own = Vec::from_iter(differs.by_ref().take(piece.num_rows()));
            rest.push(filter_record_batch(&piece, &own.into())?);
            files.push(&concat(layout, &std::mem::take(&mut rest))?)?;
        }
        files.push(&concat(layout, &rest)?)?;
        let news = is_news.iter().filter(|is_news| **is_news).count();
        Ok(Staged { gone, new: files.finish()?, is_news, news })
    }

    /// Rewrites the files that lose rows, and marks which of the replacing rows are stored already.
    ///
    /// Returns those files, and what is left of any that would be too small.
    fn take_out(
        &self,
        reach: &Arc<Reach>,
        removed: &RecordBatch,
        replacing: &[RecordBatch],
        is_news: &mut [bool],
        files: &mut Files,
    ) -> Result<(Vec<DataFile>, Vec<RecordBatch>)> {
        let DeltaLog { storage, layout, .. } = &self.0;
        let mut candidates = self.0.files().iter().filter(|file| reach.may_be_in(file)).peekable();
        let (mut gone, mut rest) = (Vec::new(), Vec::new());
        if candidates.peek().is_none() {
            return Ok((gone, rest));
        }
        let sort_fields =
            layout.schema.fields().iter().map(|f| SortField::new(f.data_type().clone()));
        let converter = RowConverter::new(sort_fields.collect())?;
        let added = replacing.iter().map(|piece| converter.convert_columns(piece.columns()));
        let added = added.collect::<Result<Vec<_>, _>>()?;
        let added: HashMap<_, usize> = added.iter().flatten().zip(0..).collect();
        let removed = converter.convert_columns(removed.columns())?;
        let removed: HashSet<_> = removed.iter().collect();

        for file in candidates {
            let (fetched, within) = (file.fetch(storage, layout)?, Arc::clone(reach));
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
            // What is left of it keeps a file to itself, whose rows stay in order.
            if left >= REST_ROWS_WORTH_A_FILE {
                files.close()?;
            }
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
            if left >= REST_ROWS_WORTH_A_FILE {
                files.close()?;
            }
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
