//! Rows of the tables, with plain defaults, and the statuses that follow from them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use soilflow_engine::{Row, Rows};
use soilflow_records::{Field, Installation, Limit, LonLat, NodeId, Time, real};
use soilflow_status::{FieldStatus, NodeStatus, StatusReason, Statuses};
use soilflow_store::{Outdated, Sink, Storage};
use soilflow_tables::{Alert, FieldRow, Latest, LimitRow, NodeRow, Reading};

/// 2026-05-20T12:00:00Z.
pub const NOW: Time = Time(1_779_278_400_000_000);

pub fn hours_ago(hours: f64) -> Time {
    NOW - Duration::from_secs_f64(hours * 3600.0)
}

/// A square of 0.01°, in a grid of ten to a row that starts at 10° E, 60° N.
pub fn field(name: &str, index: usize) -> Field {
    let (west, south) = (10.0 + (index % 10) as f64 * 0.011, 60.0 + (index / 10) as f64 * 0.011);
    let boundary = geo::Rect::new((west, south), (west + 0.01, south + 0.01)).into();
    Field::new(name, boundary)
}

pub fn installation(node: &str, lon: f64, lat: f64) -> Installation {
    let position = Some(LonLat { lon: real(lon), lat: real(lat) });
    Installation { position, ..Installation::unlisted(node.into()) }
}

pub fn latest(node: &str, field: &str, time: Time, moisture: f64) -> Latest {
    Latest {
        node_id: Some(node.into()),
        field_id: Some(field.into()),
        depth_cm: Some(real(20.0)),
        property: "moisture".into(),
        time: Some(time),
        value: Some(real(moisture)),
        low: Some(real(moisture - 0.05)),
        high: Some(real(moisture + 0.05)),
        unit: "m3/m3".into(),
        basis: "estimated".into(),
        method: Some("lab".into()),
        depth_from_cm: None,
        samples: None,
        since: None,
    }
}

pub fn reading(node: &str, field: &str, time: Time, moisture: f64) -> Reading {
    Reading {
        node_id: node.into(),
        depth_cm: Some(real(20.0)),
        field_id: Some(field.into()),
        time,
        permittivity: None,
        moisture: Some(real(moisture)),
        moisture_low: Some(real(moisture - 0.05)),
        moisture_high: Some(real(moisture + 0.05)),
        flags: String::new(),
        trusted: true,
        method: Some("lab".into()),
        soil_temperature: None,
        bulk_ec: None,
        tension: None,
    }
}

/// The rule `dry`, below 0.18.
pub fn limit(node: &str, field: &str) -> LimitRow {
    LimitRow {
        rule: "dry".into(),
        node_id: Some(node.into()),
        depth_cm: Some(real(20.0)),
        field_id: Some(field.into()),
        property: "moisture".into(),
        direction: "below".into(),
        threshold: Some(real(0.18)),
        note: None,
        root_depth_cm: None,
    }
}

/// An open episode of that rule.
pub fn alert(node: &str, field: &str, moisture: f64) -> Alert {
    let limit = Limit::Below(real(0.18));
    Alert {
        started_at: Some(hours_ago(2.0)),
        fired_at: Some(hours_ago(1.0)),
        node_id: Some(node.into()),
        depth_cm: Some(real(20.0)),
        field_id: Some(field.into()),
        low: Some(real(moisture - 0.05)),
        high: Some(real(moisture + 0.05)),
        ..Alert::new("dry", "warning", node.into(), "moisture", real(moisture), limit, "estimated")
    }
    .named()
}

/// The pipeline's own statuses, of the rows that a test writes.
#[derive(Default)]
pub struct StatusTables {
    statuses: Statuses,
    nodes: BTreeSet<NodeId>,
}

impl StatusTables {
    pub fn new(
        storage: &Storage,
        fields: &[Field],
        installations: &[Installation],
    ) -> StatusTables {
        let (mut tables, mut rows) = (StatusTables::default(), Rows::default());
        for field in fields {
            rows.add(FieldRow {
                field_id: field.field_id.clone(),
                area_ha: field.area_ha(),
                crop: None,
                land_use: None,
                texture: None,
                outline: "".into(),
                attributes: String::new(),
            });
        }
        for Installation { node_id, position, since, until, .. } in installations {
            let field = position.and_then(|at| Field::at(fields, at));
            let (lon, lat) = position.map(|at| (at.lon, at.lat)).unzip();
            let own = node_row(node_id, field.map(|field| &*field.field_id));
            rows.add(NodeRow { lon, lat, since: *since, until: *until, ..own });
            tables.nodes.insert(node_id.clone());
        }
        tables.commit(storage, rows);
        tables
    }

    /// A node that has no installation lies where its first row says.
    pub fn follow<T: Row>(&mut self, storage: &Storage, written: &[T]) {
        let mut rows = Rows::default();
        for row in written {
            rows.add(row.clone());
            let columns = serde_json::to_value(row).unwrap();
            let id = columns["node_id"].as_str().map(NodeId::from);
            if let Some(id) = id.filter(|id| self.nodes.insert(id.clone())) {
                rows.add(node_row(&id, columns["field_id"].as_str()));
            }
        }
        self.commit(storage, rows);
    }

    fn commit(&mut self, storage: &Storage, mut rows: Rows) {
        self.statuses.follow(&mut rows, NOW, chrono_tz::Pacific::Auckland);
        store::<FieldStatus>(storage, &rows);
        store::<NodeStatus>(storage, &rows);
        store::<StatusReason>(storage, &rows);
    }
}

fn node_row(node_id: &NodeId, field_id: Option<&str>) -> NodeRow {
    NodeRow {
        node_id: node_id.clone(),
        lon: None,
        lat: None,
        field_id: field_id.map(Into::into),
        depth_cm: None,
        since: None,
        until: None,
        listed: true,
    }
}

fn store<T: Row>(storage: &Storage, rows: &Rows) {
    let [removed, added] = [Vec::from_iter(rows.removed::<T>()), Vec::from_iter(rows.added())];
    if removed.len() + added.len() > 0 {
        let mut sink = Sink::open(storage, &T::layout()).unwrap();
        let gone = Outdated { rows: T::batch(&removed), spans: &BTreeMap::new(), resident: false };
        sink.commit(sink.stage(&gone, [T::batch(&added)]).unwrap(), 0).unwrap();
    }
}
