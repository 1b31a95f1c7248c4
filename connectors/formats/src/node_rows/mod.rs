//! Rows from probes and VNIR modules, read in batches from files that may still grow.

pub(crate) mod plan;
pub(crate) mod row;
mod survey;

use std::rc::Rc;

use serde::{Deserialize, Serialize};
use soilflow_records::{Kind, NodeRecord};

use crate::columns::Columns;
use crate::header::Header;
use crate::input::{Context, Input, Reject};
use crate::table::{Cursor, Row, Table};
use plan::Plan;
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

/// The plan for one list of headers, or why there is none.
type Planned = Rc<Result<Plan, String>>;

/// Reads about `limit` records of `vnir` or `probes` rows.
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
    if !matches!(kind, Kind::Vnir | Kind::Probes) {
        return Err(format!("{kind} are not rows from nodes"));
    }
    let input = Input::new(context, Some(kind));
    input.mapping.check_names(kind)?;
    let mut bookmark = resume.cloned().unwrap_or_default();
    let is_first = bookmark.cursor.is_none();
    let mut table = Table::open(bytes, bookmark.cursor.as_ref(), &plan::knows, input)?;
    let (batch, more) = take_batch(kind, &mut table, &mut bookmark, limit, input);
    if batch.is_empty() && context.from_topic && is_first {
        return Err("the message holds no rows".into());
    }

    // A stray JSON object costs only itself, and a header that changes midway only its own rows.
    let sound = || batch.iter().filter(|(row, _)| row.cells.is_ok() || !table.is_json());
    if let (true, Some((_, planned))) = (is_first, sound().next())
        && let Err(reason) = &**planned
        && sound().all(|(_, planned)| planned.is_err())
    {
        return Err(reason.clone());
    }
    let (numbers, place) = (table.numbers(bookmark.survey.marks), table.place());
    let order = bookmark.survey.dates.settle(place, input)?;
    bookmark.survey.check_moisture(place, &numbers)?;

    let mut rows = Rows { bookmark, more, ..Rows::default() };
    for (row, planned) in &batch {
        let faults = match (&row.cells, &**planned) {
            (Err(reason), _) | (_, Err(reason)) => vec![reason.clone()],
            (Ok(cells), Ok(plan)) => {
                let mut reader = RowReader { cells, numbers: &numbers, faults: Vec::new() };
                match reader.records(plan, order) {
                    Ok(records) => {
                        rows.records.extend(records.into_iter().map(|r| (row.number, r)))
                    }
                    Err(reason) => reader.faults.push(reason),
                }
                reader.faults
            }
        };
        if !faults.is_empty() {
            rows.rejects.push(place.reject(row.number, faults.join("; ")));
        }
    }
    Ok(rows)
}

/// The next rows, and whether more follow. Rows not yet surveyed are surveyed, to the very end.
fn take_batch(
    kind: Kind,
    table: &mut Table,
    bookmark: &mut Bookmark,
    limit: usize,
    input: Input,
) -> (Vec<(Row, Planned)>, bool) {
    let limit = limit.max(table.parsed_rows() / MOST_PASSES).max(1);
    let (surveyed, numbers) = (bookmark.survey.offset, table.numbers(bookmark.survey.marks));
    let mut last: Option<(Rc<[String]>, Planned)> = None;
    let (mut batch, mut records, mut full, mut more) = (Vec::new(), 0, false, false);
    while let Some(row) = table.next() {
        let is_new = table.offset() > surveyed;
        more |= full;
        if full && !is_new {
            break;
        }
        last.take_if(|(headers, _)| !Rc::ptr_eq(headers, &row.headers));
        let (_, planned) = last.get_or_insert_with(|| {
            let headers: Vec<Header> = row.headers.iter().map(|text| Header::new(text)).collect();
            let columns = Columns { headers: &headers, input, sparse: table.is_json() };
            (Rc::clone(&row.headers), Rc::new(Plan::new(kind, &columns)))
        });
        if is_new {
            bookmark.survey.offset = table.offset();
            if let (Ok(cells), Ok(plan)) = (&row.cells, &**planned) {
                bookmark.survey.observe(plan, row.number, cells, &numbers, table.is_workbook());
            }
        }
        if !full {
            records += (**planned).as_ref().map_or(1, Plan::records_per_row);
            batch.push((row, Rc::clone(planned)));
            if let Some(cursor) = (records >= limit).then(|| table.cursor()).flatten() {
                (bookmark.cursor, full) = (Some(cursor), true);
            }
        }
    }
    if !full && !batch.is_empty() {
        bookmark.cursor = table.cursor();
    }
    (batch, more)
}
