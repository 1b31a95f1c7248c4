//! Which fields and nodes need attention, and why. A place is never called well for lack of evidence.
//!
//! This is the one owner of a status: pages, the report and commands read its tables. It follows
//! the rows that other features put out, so a status is committed with what it rests on. Its rows
//! hold no reading, and so stay as they are until a status or a reason changes.

mod field;
mod need;
mod node;
mod place_rows;
mod service;
mod subjects;
mod tables;

use std::collections::BTreeSet;

use chrono_tz::Tz;
use soilflow_engine::{Graph, Registry, Row, Rows};
use soilflow_nodes::Now;
use soilflow_records::{NodeId, Time};
use soilflow_tables::{Alert, FieldRow, Forecast, Latest, LimitRow, NodeRow};
use soilflow_water::IrrigationAdvice;

use field::{Field, FieldId};
pub use need::Need;
use node::Node;
pub use place_rows::{PlaceRows, is_moisture, is_sensed, is_water};
use subjects::{Subjects, changes};
pub use tables::{Cause, FieldStatus, NodeStatus, Status, StatusReason};

/// Adds the tables. It must come after every feature that raises alerts or makes forecasts.
pub fn register(registry: &mut Registry) {
    registry.table::<FieldStatus>().table::<NodeStatus>().table::<StatusReason>();
    registry.service(service::StatusService::restore);
}

/// Hands the service the time by which silent nodes and installations are judged.
pub fn derive(graph: &Graph) {
    graph.output(graph.singleton::<Now>().collection());
}

/// What the statuses rest on, and the rows that their tables have been given.
#[derive(Default)]
pub struct Statuses {
    clock: Option<(Time, Tz)>,
    nodes: Subjects<NodeId, Node>,
    fields: Subjects<FieldId, Field>,
}

impl Statuses {
    /// Takes an epoch's changes to other tables, and adds those that follow for its own.
    ///
    /// Returns the nodes that it has judged: those whose rows changed, or all if the time did.
    pub fn follow(&mut self, rows: &mut Rows, now: Time, zone: Tz) -> BTreeSet<NodeId> {
        let has_ticked = self.clock.replace((now, zone)) != Some((now, zone));
        self.file_under_nodes(rows);
        let judged = self.nodes.judge(has_ticked, |id, node| {
            node.judge(id, now, rows);
            !node.is_forgotten()
        });
        self.file_under_fields(rows);
        self.fields.judge(has_ticked, |id, field| {
            field.judge(id, now, zone, rows);
            !field.is_forgotten()
        });
        judged
    }

    fn file_under_nodes(&mut self, rows: &Rows) {
        let nodes = &mut self.nodes;
        nodes.file::<NodeRow>(rows, |row| Some(row.node_id.clone()), |it| &mut it.installations);
        nodes.file::<Latest>(rows, |row| row.node_id.clone(), |it| &mut it.rows.values);
        nodes.file::<LimitRow>(rows, |row| row.node_id.clone(), |it| &mut it.rows.limits);
        nodes.file::<Forecast>(rows, |row| row.node_id.clone(), |it| &mut it.rows.forecasts);
        nodes.file::<Alert>(
            rows,
            |row| row.node_id.clone().filter(|_| row.resolved_at.is_none()),
            |it| &mut it.rows.alerts,
        );
    }

    /// The nodes have been judged and the fields have not, so every reason in `rows` is a node's.
    fn file_under_fields(&mut self, rows: &Rows) {
        let fields = &mut self.fields;
        fields.file::<IrrigationAdvice>(
            rows,
            |row| Some(Some(row.field_id.clone())),
            |it| &mut it.advice,
        );
        fields.file::<Alert>(
            rows,
            |row| {
                (row.node_id.is_none() && row.resolved_at.is_none()).then(|| row.field_id.clone())
            },
            |it| &mut it.alerts,
        );
        for (row, count) in changes::<FieldRow>(rows) {
            fields.edit(Some(row.field_id.clone())).listings += count;
        }
        for (row, count) in changes::<NodeStatus>(rows) {
            fields.edit(row.field_id.clone()).nodes += count;
        }
        for (row, count) in changes::<StatusReason>(rows) {
            let field = fields.edit(row.field_id.clone());
            *field.node_reasons.entry(row.status).or_default() += count;
        }
    }
}

/// Gives a table other rows in place of those that it was given.
fn restate<R: Row>(given: &mut BTreeSet<R>, new: BTreeSet<R>, rows: &mut Rows) {
    given.difference(&new).for_each(|row| rows.remove(row.clone()));
    new.difference(given).for_each(|row| rows.add(row.clone()));
    *given = new;
}
