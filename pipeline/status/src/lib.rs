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
mod tables;

use std::collections::{BTreeMap, BTreeSet};

use chrono_tz::Tz;
use soilflow_engine::{Graph, Registry, Row, Rows};
use soilflow_nodes::Now;
use soilflow_records::{NodeId, Time};
use soilflow_tables::{Alert, FieldRow, Forecast, Latest, LimitRow, NodeRow};
use soilflow_water::IrrigationAdvice;

use field::Fields;
pub use need::Need;
use node::Node;
pub use place_rows::{PlaceRows, is_moisture, is_sensed, is_water};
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
    nodes: BTreeMap<NodeId, Node>,
    fields: Fields,
}

impl Statuses {
    /// Takes an epoch's changes to other tables, and adds those that follow for its own.
    pub fn follow(&mut self, rows: &mut Rows, now: Time, zone: Tz) {
        let nodes = &mut self.nodes;
        file::<NodeRow>(rows, nodes, |row| Some(&row.node_id), |node| &mut node.installations);
        file::<Latest>(rows, nodes, |row| row.node_id.as_ref(), |node| &mut node.rows.values);
        file::<LimitRow>(rows, nodes, |row| row.node_id.as_ref(), |node| &mut node.rows.limits);
        file::<Forecast>(rows, nodes, |row| row.node_id.as_ref(), |node| &mut node.rows.forecasts);
        file::<Alert>(
            rows,
            nodes,
            |row| row.node_id.as_ref().filter(|_| row.resolved_at.is_none()),
            |node| &mut node.rows.alerts,
        );
        let has_ticked = self.clock.replace((now, zone)) != Some((now, zone));
        let fields = &mut self.fields;
        let mut is_changed = has_ticked
            | mirror(rows, &mut fields.ids, |row: &FieldRow| Some(row.field_id.clone()))
            | mirror(rows, &mut fields.advice, |row: &IrrigationAdvice| Some(row.clone()))
            | mirror(rows, &mut fields.alerts, |row: &Alert| {
                (row.node_id.is_none() && row.resolved_at.is_none()).then(|| row.clone())
            });
        nodes.retain(|id, node| {
            if std::mem::take(&mut node.is_changed) || has_ticked {
                is_changed |= node.judge(id, now, rows);
            }
            !node.is_forgotten()
        });
        if is_changed {
            fields.judge(nodes, now, zone, rows);
        }
    }
}

/// Keeps each row of a table under its node.
fn file<R: Row>(
    rows: &Rows,
    nodes: &mut BTreeMap<NodeId, Node>,
    node_of: fn(&R) -> Option<&NodeId>,
    list: fn(&mut Node) -> &mut Vec<R>,
) {
    let removed = rows.removed::<R>().map(|row| (row, false));
    for (row, is_added) in removed.chain(rows.added().map(|row| (row, true))) {
        let Some(id) = node_of(row) else { continue };
        let node = nodes.entry(id.clone()).or_default();
        node.is_changed = true;
        match is_added {
            true => list(node).push(row.clone()),
            false => list(node).retain(|kept| kept != row),
        }
    }
}

/// Keeps a part of some rows of a table, and says whether there was any news of them.
fn mirror<R: Row, T: Ord>(rows: &Rows, kept: &mut BTreeSet<T>, part: fn(&R) -> Option<T>) -> bool {
    let removed = rows.removed().filter_map(part).filter(|old| kept.remove(old)).count();
    let left = kept.len();
    kept.extend(rows.added().filter_map(part));
    removed > 0 || kept.len() > left
}

/// Gives a table other rows in place of those that it was given, and says whether they differ.
fn restate<R: Row>(given: &mut BTreeSet<R>, new: BTreeSet<R>, rows: &mut Rows) -> bool {
    given.difference(&new).for_each(|row| rows.remove(row.clone()));
    new.difference(given).for_each(|row| rows.add(row.clone()));
    std::mem::replace(given, new) != *given
}
