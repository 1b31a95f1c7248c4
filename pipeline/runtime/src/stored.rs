//! Reading what a farm has stored, whether or not it is running.

use anyhow::{Context, Result};
use soilflow_graph::soil::{Scene, SceneClaim};
use soilflow_graph::task::Finished;
use soilflow_node_model::NodeModel;
use soilflow_records::{Digest, Shared};
use soilflow_store::{Blobs, Journal, Storage};

use crate::Farm;
use crate::journal::{SCENES, State};

pub(crate) const NODE_MODEL: &str = "node_model";

pub(crate) fn load_node_model(blobs: &Blobs, blob: Option<Digest>) -> Result<NodeModel> {
    match blob {
        Some(blob) => {
            NodeModel::from_bytes(&blobs.get(blob)?).context("cannot load the farm's node model")
        }
        None => Ok(NodeModel::shipped()),
    }
}

/// The node model that a farm uses.
pub fn node_model(farm: &Farm) -> Result<NodeModel> {
    let storage = farm.storage()?;
    let state = Journal::read(&storage)?.as_ref().map(State::load).transpose()?;
    load_node_model(
        &Blobs::new(&storage),
        state.map(|state| state.get(NODE_MODEL)).transpose()?.flatten(),
    )
}

/// The outcome of every task.
pub(crate) fn outcomes(storage: &Storage) -> Result<Vec<Finished>> {
    let Some(journal) = Journal::read(storage)? else { return Ok(Vec::new()) };
    Ok(State::load(&journal)?.under(crate::tasks::KEY)?.into_values().collect())
}

/// The scene of an id.
pub fn scene(farm: &Farm, scene_id: &str) -> Result<Shared<Scene>> {
    let entries =
        Journal::read(&farm.storage()?)?.map(|journal| journal.section(SCENES)).transpose()?;
    let claims =
        entries.iter().flatten().map(|entry| entry.parse()).collect::<Result<Vec<SceneClaim>>>()?;
    let scene = soilflow_records::winner(claims.iter().filter(|claim| claim.key == scene_id));
    scene.cloned().with_context(|| format!("the table scenes has no {scene_id:?}"))
}
