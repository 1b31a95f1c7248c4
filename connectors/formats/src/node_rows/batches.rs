//! Reading a table of timed rows in batches, from a file that may still grow.

use std::rc::Rc;

use serde::{Deserialize, Serialize};
use soilflow_records::NodeRecord;
use soilflow_settings::DateOrder;

use super::row::Past;
use super::survey::Survey;
use crate::header::Header;
use crate::input::{Input, Reject};
use crate::number::Numbers;
use crate::table::{Cell, Cursor, Memory, Row, Table};

/// An input that must be parsed whole for every batch is read in at most this many.
const MOST_PASSES: usize = 16;
/// How many records of a refused input are read under its advice, to learn what else it needs.
const TRIAL_RECORDS: usize = 1_000;

/// One batch of an input's rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Rows<R = NodeRecord> {
    /// Each with the number of its line, sheet row or JSON item.
    pub records: Vec<(u64, R)>,
    /// At most one per row. A row can give records too, from its other depths.
    pub rejects: Vec<Reject>,
    /// Where the next batch starts.
    pub bookmark: Bookmark,
    /// Whether the bytes hold more rows.
    pub more: bool,
}

impl Default for Rows {
    fn default() -> Self {
        Rows::at(Bookmark::default())
    }
}

impl<R> Rows<R> {
    fn at(bookmark: Bookmark) -> Self {
        Rows { records: Vec::new(), rejects: Vec::new(), bookmark, more: false }
    }
}

/// How far an input has been read, its layout, and what its values have shown so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bookmark {
    /// `None` until the first row, as a header may be incomplete until then.
    cursor: Option<Cursor>,
    survey: Survey,
    #[serde(default)]
    past: Past,
}

impl Bookmark {
    /// Whether the records so far stand, whatever follows. If not, an error from later rows may
    /// mean that they were misread, as when a first value of 0.5 turns out to be percent.
    pub fn is_final(&self) -> bool {
        self.survey.has_units() && !self.survey.dates.may_change()
    }

    /// The first byte of the file that reading on needs: 0 if it needs them all.
    pub fn resume_at(&self) -> usize {
        self.cursor.as_ref().map_or(0, Cursor::resume_at)
    }
}

/// What one kind of table makes of its headers and rows.
pub(super) trait RowFormat {
    /// What a list of headers means.
    type Plan;
    type Record;

    /// Whether it has a use for a column.
    fn knows(header: &Header) -> bool;
    fn plan(&mut self, row: &Row, table: &Table, input: Input) -> Planned<Self::Plan>;
    /// The most records that a row can give.
    fn records_per_row(plan: &Self::Plan) -> usize;
    /// Notes what a row shows of the file's dates and units.
    fn observe(
        plan: &Self::Plan,
        row: (u64, &[Cell]),
        numbers: &Numbers,
        survey: &mut Survey,
        is_workbook: bool,
    );
    /// Adds a row's records, and returns its faults. An uplink has no plan.
    fn read(
        &mut self,
        plan: Option<&Self::Plan>,
        cells: &[Cell],
        spelling: (&Numbers, Option<DateOrder>),
        past: &mut Past,
        add: impl FnMut(Self::Record),
    ) -> Vec<String>;
}

/// The plan for one list of headers, or why there is none.
pub(super) type Planned<P> = Result<Rc<P>, String>;

/// The part of a file that is to be read.
#[derive(Clone, Copy)]
pub struct RowBatch<'a> {
    /// Where `bytes` start in their file. It is no later than [`Bookmark::resume_at`].
    pub from: usize,
    /// The file from there on.
    pub bytes: &'a [u8],
    /// Where the last batch stopped, in the same file or in one with fewer lines.
    pub resume: Option<&'a Bookmark>,
    /// About how many records to read.
    pub limit: usize,
}

impl RowBatch<'_> {
    /// Every row of a file or message.
    pub fn all(bytes: &[u8]) -> RowBatch<'_> {
        RowBatch { from: 0, bytes, resume: None, limit: usize::MAX }
    }
}

/// Runs a reader, and if it refuses the input, finds all that the mapping must say.
pub(super) fn with_advice<T>(
    mut batch: RowBatch,
    input: Input,
    mut read: impl FnMut(RowBatch, Input) -> Result<T, String>,
) -> Result<T, String> {
    input.gather(|input| {
        let limit = std::mem::replace(&mut batch.limit, TRIAL_RECORDS);
        read(RowBatch { limit, ..batch }, input)
    })
}

pub(super) fn read<F: RowFormat>(
    format: F,
    RowBatch { from, bytes, resume, limit }: RowBatch,
    memory: &mut Memory,
    input: Input,
) -> Result<Rows<F::Record>, String> {
    let mut reader = BatchReader { format, limit, input };
    let start = resume.and_then(|bookmark| bookmark.cursor.as_ref());
    let mut rows = Rows::at(resume.cloned().unwrap_or_default());

    let mut table = Table::open_with(bytes, from, start, &F::knows, input, Some(&mut *memory))?;
    let Pass { assumed, fault } = reader.pass(&mut table, &mut rows);
    let survey = &rows.bookmark.survey;
    let (numbers, place) = (table.numbers(survey.marks), table.place());
    drop(table);
    memory.trim();
    match (start, &assumed, fault) {
        (None, None, _) if input.context.from_topic => {
            return Err("the message holds no rows".into());
        }
        (None, _, Some(reason)) => return Err(reason),
        _ => {}
    }
    let is_misread = assumed
        .is_some_and(|own| own.order != survey.dates.order() || !own.numbers.reads_as(&numbers));
    let settle =
        || survey.dates.settle(place, input).and_then(|_| survey.check_units(place, input));
    if settle().is_err() || is_misread {
        // What the rows have asked for may come of reading them wrongly.
        input.forget_needs();
        settle()?;
    }
    if is_misread {
        // The survey is now complete, so the second pass assumes rightly.
        let past = resume.map(|bookmark| bookmark.past.clone()).unwrap_or_default();
        rows = Rows::at(Bookmark { past, ..rows.bookmark });
        reader.pass(&mut Table::open_with(bytes, from, start, &F::knows, input, None)?, &mut rows);
    }
    Ok(rows)
}

/// A row's faults as one reason. Lines of TOML can only come last, so one fault with any is kept.
fn joined(mut faults: Vec<String>) -> String {
    faults.sort_by_key(|fault| fault.contains('\n'));
    faults.dedup_by(|later, earlier| later == earlier || earlier.contains('\n'));
    faults.join("; ")
}

/// How an input writes its numbers and dates.
struct Spelling<'a> {
    numbers: Numbers<'a>,
    order: Option<DateOrder>,
}

/// What a pass over the next rows of an input found, besides their records.
struct Pass<'a> {
    /// What the survey showed at the first row, if there was one. All rows were read by it.
    assumed: Option<Spelling<'a>>,
    /// Why none of the rows that were looked at can be understood.
    fault: Option<String>,
}

struct BatchReader<'a, F> {
    format: F,
    limit: usize,
    input: Input<'a>,
}

impl<F: RowFormat> BatchReader<'_, F> {
    /// Reads a batch into `rows`. Rows not yet surveyed are surveyed, to the very end.
    ///
    /// Later rows seldom change what the first has shown, so no row is held back to wait for them.
    fn pass<'t>(&mut self, table: &mut Table<'t, '_>, rows: &mut Rows<F::Record>) -> Pass<'t> {
        let limit = self.limit.max(table.parsed_rows() / MOST_PASSES).max(1);
        let surveyed = rows.bookmark.survey.offset;
        let numbers = table.numbers(rows.bookmark.survey.marks);
        let mut last: Option<(Rc<[String]>, _)> = None;
        let mut pass = Pass { assumed: None, fault: None };
        let (mut records, mut full, mut is_understood) = (0, false, false);
        while let Some(row) = table.next() {
            let is_new = table.offset() > surveyed;
            rows.more |= full;
            if full && !is_new {
                break;
            }
            last.take_if(|(headers, _)| !Rc::ptr_eq(headers, &row.headers));
            let planned = (!row.is_uplink).then(|| {
                let (_, planned) = last.get_or_insert_with(|| {
                    let planned = self.format.plan(&row, table, self.input);
                    (Rc::clone(&row.headers), planned)
                });
                &*planned
            });
            // A stray JSON object costs only itself, and a header that changes midway only its own rows.
            match planned {
                _ if row.cells.is_err() && table.is_json() => {}
                Some(Err(reason)) => pass.fault = pass.fault.or_else(|| Some(reason.clone())),
                _ => is_understood = true,
            }
            let plan = planned.and_then(|planned| planned.as_deref().ok());
            let survey = &mut rows.bookmark.survey;
            if is_new {
                survey.offset = table.offset();
                if let (Ok(cells), Some(plan)) = (&row.cells, plan) {
                    survey.observe_marks(cells);
                    F::observe(plan, (row.number, cells), &numbers, survey, table.is_workbook());
                }
            }
            if !full {
                let spelling = pass.assumed.get_or_insert_with(|| Spelling {
                    numbers: table.numbers(survey.marks),
                    order: survey.dates.order(),
                });
                let order = spelling.order.filter(|_| !survey.dates.has_changed_by(row.number));
                let faults = match (&row.cells, planned) {
                    (Err(reason), _) | (_, Some(Err(reason))) => vec![reason.clone()],
                    (Ok(cells), _) => {
                        let (spelling, past) =
                            ((&spelling.numbers, order), &mut rows.bookmark.past);
                        let add = |record| rows.records.push((row.number, record));
                        self.format.read(plan, cells, spelling, past, add)
                    }
                };
                if !faults.is_empty() {
                    rows.rejects.push(table.place().reject(row.number, joined(faults)));
                }
                records += plan.map_or(1, F::records_per_row);
                if let Some(cursor) = (records >= limit).then(|| table.cursor()).flatten() {
                    (rows.bookmark.cursor, full) = (Some(cursor), true);
                }
            }
            table.recycle(row);
        }
        if !full && pass.assumed.is_some() {
            rows.bookmark.cursor = table.cursor();
        }
        pass.fault.take_if(|_| is_understood);
        pass
    }
}
