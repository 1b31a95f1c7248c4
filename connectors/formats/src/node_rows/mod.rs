//! Rows from probes and VNIR modules, read in batches from files that may still grow.

mod cache;
pub(crate) mod plan;
pub(crate) mod row;
mod survey;

use std::rc::Rc;

use serde::{Deserialize, Serialize};
use soilflow_records::{Kind, NodeRecord};
use soilflow_settings::DateOrder;

use crate::input::{Context, Input, Reject};
use crate::number::Numbers;
use crate::table::{Cursor, Row, Table};
use crate::uplinks::{self, Maker};
pub use cache::RowCache;
use cache::{NodeIds, Planned, Plans, Route};
use row::RowReader;
use survey::Survey;

/// An input that must be parsed whole for every batch is read in at most this many.
const MOST_PASSES: usize = 16;

/// One batch of an input's rows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rows {
    /// Each with the number of its line, sheet row or JSON item.
    pub records: Vec<(u64, NodeRecord)>,
    /// At most one per row. A row can give records too, from its other depths.
    pub rejects: Vec<Reject>,
    /// Where the next batch starts.
    pub bookmark: Bookmark,
    /// Whether the bytes hold more rows.
    pub more: bool,
}

/// How far an input has been read, its layout, and what its values have shown so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bookmark {
    /// `None` until the first row, as a header may be incomplete until then.
    cursor: Option<Cursor>,
    survey: Survey,
}

/// Reads about `limit` records of `vnir` or `probes` rows, or of LoRaWAN uplinks from probes.
///
/// To go on, pass the last bookmark with the same bytes, or with lines added to them. The first
/// call looks through all the bytes to settle what is ambiguous; later ones read only what is new.
///
/// An error means that the input can't be understood. More lines may change that, as a 13th of the
/// month does for dates: try again from the last bookmark when the file has grown.
pub fn node_rows(
    kind: Kind,
    bytes: &[u8],
    resume: Option<&Bookmark>,
    limit: usize,
    context: &Context,
) -> Result<Rows, String> {
    RowCache::default().node_rows(kind, bytes, resume, limit, context)
}

impl RowCache {
    /// Gives what [`node_rows`] gives, and sooner where an earlier input was laid out like this one.
    pub fn node_rows(
        &mut self,
        kind: Kind,
        bytes: &[u8],
        resume: Option<&Bookmark>,
        limit: usize,
        context: &Context,
    ) -> Result<Rows, String> {
        if !matches!(kind, Kind::Vnir | Kind::Probes) {
            return Err(format!("{kind} are not rows from nodes"));
        }
        let input = Input::new(context, Some(kind));
        let (Route { preset, tables, plans, .. }, node_ids) = self.open(kind, input)?;
        let mut reader = BatchReader { kind, preset: *preset, limit, input, plans, node_ids };
        let start = resume.and_then(|bookmark| bookmark.cursor.as_ref());
        let mut rows = Rows { bookmark: resume.cloned().unwrap_or_default(), ..Rows::default() };

        let mut table = Table::open_with(bytes, start, &plan::knows, input, Some(&mut *tables))?;
        let Pass { assumed, fault } = reader.pass(&mut table, &mut rows);
        let survey = &rows.bookmark.survey;
        let (numbers, place) = (table.numbers(survey.marks), table.place());
        let settled = match (start, &assumed, fault) {
            (None, None, _) if context.from_topic => Err("the message holds no rows".into()),
            (None, _, Some(reason)) => Err(reason),
            _ => survey.dates.settle(place, input),
        };
        let settled = settled.and_then(|order| survey.check_moisture(place, input).map(|()| order));
        let is_misread = settled.as_ref().is_ok_and(|order| {
            assumed.is_some_and(|own| own.order != *order || !own.numbers.reads_as(&numbers))
        });
        drop(table);
        tables.trim();
        if is_misread {
            // The survey is now complete, so the second pass assumes rightly.
            rows = Rows { bookmark: rows.bookmark, ..Rows::default() };
            reader.pass(&mut Table::open(bytes, start, &plan::knows, input)?, &mut rows);
        }
        settled.map(|_| rows)
    }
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

struct BatchReader<'a> {
    kind: Kind,
    preset: Option<Maker>,
    limit: usize,
    input: Input<'a>,
    plans: &'a mut Plans,
    node_ids: &'a mut NodeIds,
}

impl BatchReader<'_> {
    /// Reads a batch into `rows`. Rows not yet surveyed are surveyed, to the very end.
    ///
    /// Later rows seldom change what the first has shown, so no row is held back to wait for them.
    fn pass<'t>(&mut self, table: &mut Table<'t, '_>, rows: &mut Rows) -> Pass<'t> {
        let limit = self.limit.max(table.parsed_rows() / MOST_PASSES).max(1);
        let surveyed = rows.bookmark.survey.offset;
        let numbers = table.numbers(rows.bookmark.survey.marks);
        let mut last: Option<(Rc<[String]>, Planned)> = None;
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
                    let planned =
                        self.plans.get(self.kind, &row.headers, table.is_json(), self.input);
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
            let plan = planned.and_then(|planned| planned.as_ref().ok());
            let survey = &mut rows.bookmark.survey;
            if is_new {
                survey.offset = table.offset();
                if let (Ok(cells), Some(plan)) = (&row.cells, plan) {
                    survey.observe(plan, row.number, cells, &numbers, table.is_workbook());
                }
            }
            if !full {
                let spelling = pass.assumed.get_or_insert_with(|| Spelling {
                    numbers: table.numbers(survey.marks),
                    order: survey.dates.order(),
                });
                let faults = self.read(&row, planned, spelling, &mut rows.records);
                if !faults.is_empty() {
                    rows.rejects.push(table.place().reject(row.number, faults.join("; ")));
                }
                records += plan.map_or(1, |plan| plan.records_per_row());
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

    /// Adds a row's records, and returns its faults. An uplink has no plan.
    fn read(
        &mut self,
        row: &Row,
        planned: Option<&Planned>,
        Spelling { numbers, order }: &Spelling,
        records: &mut Vec<(u64, NodeRecord)>,
    ) -> Vec<String> {
        let add = |record| records.push((row.number, record));
        match (&row.cells, planned) {
            (Err(reason), _) | (_, Some(Err(reason))) => vec![reason.clone()],
            (Ok(cells), None) => {
                let (own, faults) = uplinks::read(&cells[0].text, self.preset, self.input);
                own.into_iter().for_each(add);
                faults
            }
            (Ok(cells), Some(Ok(plan))) => {
                let mut reader = RowReader { cells, numbers, faults: Vec::new() };
                if let Err(reason) = reader.records(plan, *order, self.node_ids, add) {
                    reader.faults.push(reason);
                }
                reader.faults
            }
        }
    }
}
