//! Rows from probes and VNIR modules, read in batches from files that may still grow.

mod batches;
mod cache;
mod clock;
mod lacking;
mod layers;
pub(crate) mod plan;
mod pooling;
pub(crate) mod row;
mod sensors;
mod series;
mod survey;
mod vendors;

use soilflow_records::{Kind, NodeRecord};
use soilflow_settings::DateOrder;

use crate::header::Header;
use crate::input::{Context, Input};
use crate::number::Numbers;
use crate::table::{Cell, Row, Table};
use crate::uplinks::{self, Maker};
pub use batches::{Bookmark, RowBatch, Rows};
use batches::{Planned, RowFormat};
pub use cache::RowCache;
use cache::{NodeIds, Plans, Route};
use plan::Plan;
use row::{Past, RowReader};
pub use series::{HeaderParts, Series, SeriesColumn, SeriesRow, series_rows};
use survey::Survey;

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
    RowCache::default().node_rows(kind, RowBatch { from: 0, bytes, resume, limit }, context)
}

impl RowCache {
    /// Gives what [`node_rows`] gives, and sooner where an earlier input was laid out like this one.
    pub fn node_rows(
        &mut self,
        kind: Kind,
        batch: RowBatch,
        context: &Context,
    ) -> Result<Rows, String> {
        if !matches!(kind, Kind::Vnir | Kind::Probes) {
            return Err(format!("{kind} are not rows from nodes"));
        }
        batches::with_advice(batch, Input::new(context, Some(kind)), |batch, input| {
            let (Route { preset, tables, plans, .. }, node_ids) = self.open(kind, input)?;
            batches::read(NodeRows { kind, preset: *preset, plans, node_ids }, batch, tables, input)
        })
    }
}

struct NodeRows<'a> {
    kind: Kind,
    preset: Option<Maker>,
    plans: &'a mut Plans,
    node_ids: &'a mut NodeIds,
}

impl RowFormat for NodeRows<'_> {
    type Plan = Plan;
    type Record = NodeRecord;

    fn knows(header: &Header) -> bool {
        plan::knows(header)
    }

    fn plan(&mut self, row: &Row, table: &Table, input: Input) -> Planned<Plan> {
        self.plans.get(self.kind, row, table, input)
    }

    fn records_per_row(plan: &Plan) -> usize {
        plan.records_per_row()
    }

    fn observe(
        plan: &Plan,
        (number, cells): (u64, &[Cell]),
        numbers: &Numbers,
        survey: &mut Survey,
        is_workbook: bool,
    ) {
        survey.observe(plan, number, cells, numbers, is_workbook);
    }

    fn read(
        &mut self,
        plan: Option<&Plan>,
        cells: &[Cell],
        (numbers, order): (&Numbers, Option<DateOrder>),
        past: &mut Past,
        add: impl FnMut(NodeRecord),
    ) -> Vec<String> {
        let Some(plan) = plan else {
            let (records, faults) = uplinks::read(&cells[0].text, self.preset, numbers.input);
            records.into_iter().for_each(add);
            return faults;
        };
        let mut reader = RowReader { cells, numbers, faults: Vec::new() };
        let fault = reader.records(plan, order, past, self.node_ids, add).err();
        reader.faults.extend(fault);
        reader.faults
    }
}
