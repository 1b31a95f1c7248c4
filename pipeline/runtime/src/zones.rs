//! A farm's stored zones, for commands to judge and export.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail};
use soilflow_graph::task::Outcome;
use soilflow_graph::zones::{LayerClaim, Zoned};
use soilflow_records::{Kind, Shared, ZoneRecipe};
use soilflow_store::{Blobs, Journal};
use soilflow_zoning::{Stack, Zoning};

use crate::journal::LAYERS;
use crate::{Farm, tasks};

/// One field's current zones.
pub struct FieldZones {
    zoned: Shared<Zoned>,
    blobs: Blobs,
}

impl FieldZones {
    /// Those of all fields, by name, or of one. It is an error if there are none.
    pub fn load(farm: &Farm, field_id: Option<&str>) -> Result<Vec<FieldZones>> {
        let storage = farm.storage()?;
        let own = |done: &soilflow_graph::task::Finished| match &*done.outcome {
            Outcome::Zoned(zoned) => {
                Some(FieldZones { zoned: zoned.clone(), blobs: Blobs::new(&storage) })
            }
            _ => None,
        };
        let mut all: Vec<_> = crate::stored::outcomes(&storage)?.iter().filter_map(own).collect();
        all.sort_by(|a, b| a.field_id().cmp(b.field_id()));
        let names = all.iter().map(FieldZones::field_id).collect::<Vec<_>>().join(", ");
        all.retain(|zones| field_id.is_none_or(|name| name.eq_ignore_ascii_case(zones.field_id())));
        match field_id {
            _ if !all.is_empty() => Ok(all),
            Some(name) if !names.is_empty() => {
                bail!("the field {name:?} has no zones; these have: {names}")
            }
            _ => bail!(
                "no field has zones yet. They need a boundary, a survey layer or scene that covers it, and a `soilflow run`; the tables models and rejects say what failed"
            ),
        }
    }

    /// The field.
    pub fn field_id(&self) -> &str {
        &self.zoned.order.field_id
    }

    /// The settings that they were made with.
    pub fn recipe(&self) -> &ZoneRecipe {
        &self.zoned.order.recipe
    }

    /// The zones and their cells.
    pub fn zoning(&self) -> Result<Zoning> {
        Zoning::from_bytes(&self.blobs.get(self.zoned.blob)?)
    }

    /// The features that they were made from.
    pub fn stack(&self) -> Result<Stack> {
        tasks::stack(&self.zoned.order, &self.blobs)
    }
}

/// The yield maps that a farm has taken in, and the folder that they are kept in.
pub fn yield_maps(farm: &Farm) -> Result<(Vec<soilflow_surveys::Layer>, PathBuf)> {
    let entries =
        Journal::read(&farm.storage()?)?.map(|journal| journal.section(LAYERS)).transpose()?;
    let mut by_name: BTreeMap<String, Vec<LayerClaim>> = BTreeMap::new();
    for entry in entries.iter().flatten() {
        let claim: LayerClaim = entry.parse()?;
        by_name.entry(claim.key.clone()).or_default().push(claim);
    }
    let layers = by_name
        .values()
        .filter_map(soilflow_records::winner)
        .filter(|layer| layer.kind == Kind::Yield);
    Ok((layers.map(|layer| tasks::survey(layer)).collect::<Result<_>>()?, farm.layers()))
}
