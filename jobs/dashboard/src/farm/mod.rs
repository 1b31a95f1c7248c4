//! The farm as it stands: each node and field with its status, newest values, limits and open alerts.
//!
//! This reads only tables whose size does not grow with the length of the farm's history.

pub mod advice;
mod reasons;
pub mod status;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::Result;
use chrono_tz::Tz;
use soilflow_records::{Field, LonLat, NodeId, Time};
use soilflow_status::{FieldStatus, NodeStatus, Status, StatusReason};
pub use soilflow_status::{PlaceRows as Rows, is_moisture, is_sensed, is_water};
use soilflow_tables::{Acknowledgement, Alert, Forecast, Latest, LimitRow};
use soilflow_water::IrrigationAdvice;

use crate::{FarmTables, FarmView, words};

pub struct Farm {
    pub name: String,
    pub now: Time,
    pub time_zone: Tz,
    /// What is wrong with the pipeline.
    pub fault: Option<String>,
    /// Whether the person who looks may change anything.
    pub may_edit: bool,
    pub fields: Arc<[Field]>,
    pub nodes: BTreeMap<NodeId, Node>,
    /// By the field's name, as are the next three.
    statuses: HashMap<Arc<str>, Status>,
    /// Those under `None` are about no field.
    reasons: HashMap<Option<Arc<str>>, Vec<StatusReason>>,
    /// The rows that are about a whole field.
    field_rows: HashMap<Arc<str>, Rows>,
    advice: HashMap<Arc<str>, IrrigationAdvice>,
    /// Those that are open, the most severe first.
    pub alerts: Vec<Alert>,
    /// By alert.
    pub acknowledgements: HashMap<String, Acknowledgement>,
    pub rejects: usize,
}

pub struct Node {
    pub id: NodeId,
    pub field_id: Option<Arc<str>>,
    pub position: Option<LonLat>,
    pub standing: NodeStatus,
    /// With those that it gives the fields that it has left.
    pub reasons: Vec<StatusReason>,
    pub rows: Rows,
}

impl Node {
    fn new(standing: NodeStatus) -> Node {
        Node {
            id: standing.node_id.clone(),
            field_id: standing.field_id.clone(),
            position: standing.lon.zip(standing.lat).map(|(lon, lat)| LonLat { lon, lat }),
            standing,
            reasons: Vec::new(),
            rows: Rows::default(),
        }
    }

    /// Its newest moisture at each depth.
    pub fn moisture(&self) -> impl Iterator<Item = &Latest> {
        self.rows.sensors().filter(|row| is_moisture(&row.property))
    }

    pub fn newest(&self) -> Option<Time> {
        self.rows.values.iter().filter_map(|row| row.time).max()
    }

    pub fn is_stale(&self, time: Option<Time>, now: Time) -> bool {
        self.standing.is_stale(time, now)
    }

    /// Whether one of its reasons is about it as it now stands, and not about a field that it has left.
    pub fn is_about_here(&self, reason: &StatusReason) -> bool {
        self.is_removed() || self.standing.rests_on(reason)
    }

    pub fn is_removed(&self) -> bool {
        self.standing.status == Status::Removed
    }
}

impl Farm {
    pub async fn load(tables: &FarmTables, view: &FarmView) -> Result<Farm> {
        let (fields, nodes, mut reasons, advice, acknowledgements) = tokio::try_join!(
            tables.select::<FieldStatus>("SELECT * FROM field_status", vec![]),
            tables.select::<NodeStatus>("SELECT * FROM node_status", vec![]),
            tables.select::<StatusReason>("SELECT * FROM status_reasons", vec![]),
            tables.select::<IrrigationAdvice>("SELECT * FROM irrigation_advice", vec![]),
            tables.select::<Acknowledgement>("SELECT * FROM acknowledgements", vec![]),
        )?;
        let (mut values, mut limits, mut forecasts, mut alerts, rejects) = tokio::try_join!(
            tables.select::<Latest>("SELECT * FROM latest", vec![]),
            tables.select::<LimitRow>("SELECT * FROM limits", vec![]),
            tables.select::<Forecast>("SELECT * FROM forecasts ORDER BY hours, rule", vec![]),
            tables.select::<Alert>("SELECT * FROM alerts WHERE resolved_at IS NULL", vec![]),
            tables.count("rejects", vec![]),
        )?;
        values.sort_by_cached_key(|row| {
            let name = (!is_moisture(&row.property), words::property(&row.property));
            (name, row.depth_cm, row.method.clone())
        });
        limits.sort();
        alerts.sort_by_cached_key(|alert| {
            let urgency = (Status::of(alert), alert.fired_at);
            (Reverse(urgency), alert.subject.clone(), alert.alert_id.clone())
        });
        reasons.sort_by_cached_key(|row| (Reverse(row.status), row.cause, row.clone()));
        let mut farm = Farm {
            name: view.name.clone(),
            now: view.now,
            time_zone: view.time_zone,
            fault: None,
            may_edit: false,
            fields: Arc::clone(&view.fields),
            nodes: nodes.into_iter().map(|row| (row.node_id.clone(), Node::new(row))).collect(),
            statuses: fields.into_iter().map(|row| (row.field_id, row.status)).collect(),
            reasons: HashMap::new(),
            field_rows: HashMap::new(),
            advice: advice.into_iter().map(|row| (Arc::clone(&row.field_id), row)).collect(),
            alerts: alerts.clone(),
            acknowledgements: (acknowledgements.into_iter())
                .map(|row| (row.alert_id.clone(), row))
                .collect(),
            rejects,
        };
        let is_from_here = |node_id: &Option<NodeId>, time| {
            let node = node_id.as_ref().and_then(|id| farm.nodes.get(id));
            node.is_none_or(|node| node.standing.is_from_here(time))
        };
        values.retain(|row| is_from_here(&row.node_id, row.time));
        forecasts.retain(|row| is_from_here(&row.node_id, Some(row.time)));
        farm.file(values, |row| (&row.node_id, &row.field_id), |rows| &mut rows.values);
        farm.file(limits, |row| (&row.node_id, &row.field_id), |rows| &mut rows.limits);
        farm.file(forecasts, |row| (&row.node_id, &row.field_id), |rows| &mut rows.forecasts);
        farm.file(alerts, |row| (&row.node_id, &row.field_id), |rows| &mut rows.alerts);
        for reason in reasons {
            if let Some(node) = reason.node_id.as_ref().and_then(|id| farm.nodes.get_mut(id)) {
                node.reasons.push(reason.clone());
            }
            farm.reasons.entry(reason.field_id.clone()).or_default().push(reason);
        }
        Ok(farm)
    }

    /// Puts each row under its node, or else its field.
    fn file<T>(
        &mut self,
        rows: Vec<T>,
        owner: impl Fn(&T) -> (&Option<NodeId>, &Option<Arc<str>>),
        list: impl Fn(&mut Rows) -> &mut Vec<T>,
    ) {
        for row in rows {
            let rows = match owner(&row) {
                (Some(id), _) => self.nodes.get_mut(id).map(|node| &mut node.rows),
                (None, field) => field.clone().map(|id| self.field_rows.entry(id).or_default()),
            };
            if let Some(rows) = rows {
                list(rows).push(row);
            }
        }
    }

    /// The rows about a field as a whole.
    pub fn rows_of(&self, field_id: &str) -> &Rows {
        static NONE: Rows =
            Rows { values: vec![], limits: vec![], forecasts: vec![], alerts: vec![] };
        self.field_rows.get(field_id).unwrap_or(&NONE)
    }

    /// Nothing is known of a field that the tables do not have yet.
    pub fn status_of(&self, field_id: &str) -> Status {
        self.statuses.get(field_id).copied().unwrap_or(Status::NoData)
    }

    /// Those for a field's status, the most urgent first.
    pub fn reasons_in(&self, field_id: &str) -> &[StatusReason] {
        self.reasons.get(&Some(field_id.into())).map_or(&[], Vec::as_slice)
    }

    pub fn nodes_in(&self, field_id: &str) -> Vec<&Node> {
        self.nodes.values().filter(|node| node.field_id.as_deref() == Some(field_id)).collect()
    }

    /// Every limit, of nodes and of fields.
    pub fn limits(&self) -> impl Iterator<Item = &LimitRow> {
        let of_nodes = self.nodes.values().map(|node| &node.rows);
        of_nodes.chain(self.field_rows.values()).flat_map(|rows| &rows.limits)
    }
}
