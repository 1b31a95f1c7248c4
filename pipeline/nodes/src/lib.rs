//! Chirps, VNIR rows and probes: from their records to readings, estimates and alerts.
//!
//! Readings are too many to hold, so the unit of work is a node-day. [`NodeService`] journals the
//! records as typed columns and decides which days are open. [`derive`] keeps each node's
//! [`History`](soilflow_history::History) of those days on one worker.

mod clock;
mod days;
mod devices;
mod feeds;
mod graph;
mod intake;
mod journal;
mod requests;
mod rows;
mod service;

use soilflow_engine::{Registry, Section};
pub use soilflow_history::{DailyMoisture, DepthMean};
use soilflow_records::{Kind, Measurement, NodeKey};
use soilflow_tables::{Alert, LimitRow, Model, NodeEstimate, PhasesRow, Reading, RootZoneReading};

pub use clock::Now;
pub use graph::{LeftBehind, NodeResults, Reporting, derive};
pub use journal::daily_moisture;
pub use requests::{RetractReadings, UseNodeModel, node_model};
pub use service::NodeService;

/// The section of the journal that holds the nodes' records.
pub struct Nodes;

impl Section for Nodes {
    const NAME: &'static str = "nodes";
    type Key = NodeKey;
    type Value = Measurement;

    fn kind(key: &NodeKey) -> Kind {
        key.sensor.kind()
    }
}

/// Adds the feature to a program.
pub fn register(registry: &mut Registry) {
    feeds::register(registry);
    registry
        .table::<PhasesRow>()
        .table::<Reading>()
        .table::<RootZoneReading>()
        .table::<NodeEstimate>();
    registry.table::<Alert>().table::<LimitRow>().table::<Model>();
    registry.service(NodeService::restore).request::<RetractReadings>().request::<UseNodeModel>();
}
