//! What commands can ask: to retract readings, and to use another node model.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use soilflow_engine::{Answer, Epoch, Farm, Request, State, Stored, retracted, retractions};
use soilflow_history::NodeSettings;
use soilflow_node_model::NodeModel;
use soilflow_records::{Digest, Kind, NodeClaim, NodeId, Real, Sensor, Shared, Time};
use soilflow_store::Blobs;

use crate::{NodeService, Nodes, journal};

const NODE_MODEL: &str = "node_model";

/// Takes back a node's records in a span of time.
#[derive(Serialize, Deserialize)]
pub struct RetractReadings {
    /// The node.
    pub node_id: NodeId,
    /// The first instant.
    pub first: Time,
    /// The last instant.
    pub last: Time,
    /// Only those of this kind.
    pub kind: Option<Kind>,
    /// Only a probe's at this depth.
    pub depth_cm: Option<Real>,
}

impl Request for RetractReadings {
    const NAME: &'static str = "retract readings";
    type Service = NodeService;

    fn carry_out(self, service: &mut NodeService, epoch: &mut Epoch) -> Result<Answer> {
        let RetractReadings { node_id, first, last, kind, depth_cm } = self;
        let pair_within = epoch.config.settings.nodes.pair_within;
        let around = first - pair_within * 2..Time(last.0.saturating_add(1)) + pair_within * 2;
        let claims = journal::claims_during(epoch, vec![(node_id, around)])?;
        let chirps = claims.iter().filter(|claim| claim.key.sensor == Sensor::Radio);
        let chirps: BTreeSet<Time> = chirps.map(|claim| claim.key.time).collect();
        let is_meant = |NodeClaim { key, .. }: &NodeClaim| {
            // A VNIR row is part of the reading at its chirp's time.
            let near = chirps.range(key.time - pair_within..=key.time + pair_within);
            let chirp = near
                .min_by_key(|chirp| chirp.distance(key.time))
                .filter(|_| key.sensor == Sensor::Vnir);
            let is_in_span =
                chirp.into_iter().chain([&key.time]).any(|time| (first..=last).contains(time));
            let depth_fits = depth_cm.is_none() || key.sensor == Sensor::Probe(depth_cm);
            is_in_span && depth_fits && kind.is_none_or(|kind| kind == key.sensor.kind())
        };
        let claims = retractions::<Nodes>(claims.into_iter().filter(is_meant));
        let answer = retracted(claims.len());
        service.intake.add(claims, &service.days, epoch).map(|()| answer)
    }
}

/// Uses the node model in this blob, or the shipped one.
#[derive(Serialize, Deserialize)]
pub struct UseNodeModel(pub Option<Digest>);

impl Request for UseNodeModel {
    const NAME: &'static str = "use node model";
    type Service = NodeService;

    fn carry_out(self, service: &mut NodeService, epoch: &mut Epoch) -> Result<Answer> {
        service.model = match load(&epoch.blobs, self.0) {
            Ok(model) => ModelInUse { blob: self.0, model: Shared::new(model) },
            Err(error) => return Ok(Err(format!("{error:#}"))),
        };
        epoch.additions.set(NODE_MODEL.into(), &self.0)?;
        let id = service.model.state_settings(epoch).model_id();
        Ok(Ok(format!("The farm now uses {id}, for its past readings too.")))
    }
}

pub(crate) struct ModelInUse {
    /// `None` for the shipped one.
    pub blob: Option<Digest>,
    model: Shared<NodeModel>,
}

impl ModelInUse {
    pub fn restore(state: &State, blobs: &Blobs) -> Result<ModelInUse> {
        let blob = state.get(NODE_MODEL)?;
        Ok(ModelInUse { blob, model: Shared::new(load(blobs, blob)?) })
    }

    /// Gives the graph the settings for all nodes.
    pub fn state_settings(&self, epoch: &mut Epoch) -> NodeSettings {
        let settings = NodeSettings::new(self.model.clone(), &epoch.config.settings);
        epoch.updates.set(settings.clone());
        settings
    }
}

fn load(blobs: &Blobs, blob: Option<Digest>) -> Result<NodeModel> {
    let Some(blob) = blob else { return Ok(NodeModel::shipped()) };
    NodeModel::from_bytes(&blobs.get(blob)?).context("cannot load the farm's node model")
}

/// The node model that a farm uses, whether or not it is running.
pub fn node_model(farm: &Farm) -> Result<NodeModel> {
    let stored = Stored::open(farm)?;
    load(&stored.blobs, stored.state.get(NODE_MODEL)?)
}
