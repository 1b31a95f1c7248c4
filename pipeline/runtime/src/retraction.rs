//! Finding the stored records that a retraction, or a file read anew, takes back.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use soilflow_graph::soil::{SampleClaim, SceneClaim};
use soilflow_history::{NodeClaim, Sensor};
use soilflow_records::{Change, Claim, Digest, Kind, NodeId, Real, Time, winner};
use soilflow_store::{Entry, Journal};

use crate::Farm;
use crate::journal::{LAYERS, NODES, PHOTOS, SAMPLES, SCENES};
use crate::sources::{Item, Origin, name_below, recording};

/// Which records to withdraw.
#[derive(Debug, Serialize, Deserialize)]
pub enum Retraction {
    /// All that came from the file of this name, or whose path ends so.
    File(String),
    /// A node's records in a span of time.
    Readings {
        /// The node.
        node_id: NodeId,
        /// The first instant.
        first: Time,
        /// The last instant.
        last: Time,
        /// Only those of this kind.
        kind: Option<Kind>,
        /// Only a probe's at this depth.
        depth_cm: Option<Real>,
    },
    /// A lab sample, or one property of it.
    Sample(String, Option<String>),
    /// The scene of this id.
    Scene(String),
}

/// Turns a stored claim into the one that cancels it.
type Cancel<K, V> = fn(Origin, K, Change<V>) -> Item;

impl Retraction {
    /// Of a file that the user names: by its name, or by a path that may lead into the inbox.
    pub fn file(farm: &Farm, path: &Path) -> Retraction {
        let Ok(real) = path.canonicalize().or_else(|_| farm.root().join(path).canonicalize())
        else {
            return Retraction::File(path.to_string_lossy().into_owned());
        };
        let kind = Kind::ALL.into_iter().find(|kind| real.starts_with(farm.inbox(*kind)));
        let main = recording(&real).map_or(real, |[meta, _]| meta);
        Retraction::File(match kind {
            Some(kind) => format!("inbox/{kind}/{}", name_below(&farm.inbox(kind), &main)),
            None => main.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        })
    }

    /// The claims that carry it out, or why there are none.
    pub(crate) fn resolve(
        &self,
        journal: &Journal,
        pair_within: Duration,
    ) -> Result<Result<Vec<Item>, String>> {
        let items = match self {
            Retraction::File(name) => {
                let (whole, ending) = (name.clone(), format!("/{name}"));
                let mut sources = BTreeSet::new();
                let is_named = move |source: &str| source == whole || source.ends_with(&ending);
                let items = withdraw(journal, is_named, |origin| {
                    sources.insert(origin.source.clone());
                    true
                })?;
                if sources.len() > 1 {
                    let sources = Vec::from_iter(sources).join(", ");
                    return Ok(Err(format!(
                        "several files have that name: {sources}. Give one of these in full"
                    )));
                }
                items
            }
            Retraction::Readings { node_id, first, last, kind, depth_cm } => {
                let around =
                    *first - pair_within * 2..Time(last.0.saturating_add(1)) + pair_within * 2;
                let entries = journal.during(NODES, [(node_id.clone(), around)])?;
                let claims =
                    entries.iter().map(Entry::parse).collect::<Result<Vec<NodeClaim>>>()?;
                let chirps: BTreeSet<Time> = claims
                    .iter()
                    .filter(|claim| claim.key.sensor == Sensor::Radio)
                    .map(|claim| claim.key.time)
                    .collect();
                let is_meant = |NodeClaim { key, .. }: &NodeClaim| {
                    // A VNIR row is part of the reading at its chirp's time.
                    let near = chirps.range(key.time - pair_within..=key.time + pair_within);
                    let chirp = near
                        .min_by_key(|chirp| chirp.distance(key.time))
                        .filter(|_| key.sensor == Sensor::Vnir);
                    let is_in_span = chirp
                        .into_iter()
                        .chain([&key.time])
                        .any(|time| (first..=last).contains(&time));
                    let depth_fits = depth_cm.is_none() || key.sensor == Sensor::Probe(*depth_cm);
                    is_in_span && depth_fits && kind.is_none_or(|kind| kind == key.sensor.kind())
                };
                retract(entries, is_meant, Item::Node)?
            }
            Retraction::Sample(id, property) => {
                let is_meant = |claim: &SampleClaim| {
                    claim.key.sample_id == *id
                        && property
                            .as_ref()
                            .is_none_or(|p| p.eq_ignore_ascii_case(&claim.key.property))
                };
                retract(journal.section(SAMPLES)?, is_meant, Item::Sample)?
            }
            Retraction::Scene(id) => retract(
                journal.section(SCENES)?,
                |claim: &SceneClaim| claim.key == *id,
                Item::Scene,
            )?,
        };
        Ok(if items.is_empty() { Err("no stored record matches".into()) } else { Ok(items) })
    }
}

fn retract<K: Ord + Clone + DeserializeOwned, V: PartialEq + DeserializeOwned>(
    entries: Vec<Entry>,
    is_meant: impl Fn(&Claim<K, V>) -> bool,
    cancel: Cancel<K, V>,
) -> Result<Vec<Item>> {
    let mut by_key: BTreeMap<K, Vec<Claim<K, V>>> = BTreeMap::new();
    for entry in entries {
        let claim: Claim<K, V> = entry.parse()?;
        if is_meant(&claim) {
            by_key.entry(claim.key.clone()).or_default().push(claim);
        }
    }
    let origin = Origin { source: "soilflow retract".into(), delivery: Digest::default() };
    let standing = by_key.into_iter().filter(|(_, claims)| winner(claims).is_some());
    Ok(standing.map(|(key, _)| cancel(origin.clone(), key, Change::Retract)).collect())
}

/// Takes back the records of some deliveries, which their files are about to give in another form.
pub(crate) fn withdraw_deliveries(journal: &Journal, origins: Vec<Origin>) -> Result<Vec<Item>> {
    let sources: Arc<HashSet<Arc<str>>> =
        Arc::new(origins.iter().map(|origin| origin.source.clone()).collect());
    let origins: BTreeSet<Origin> = origins.into_iter().collect();
    withdraw(journal, move |source| sources.contains(source), |origin| origins.contains(origin))
}

fn withdraw(
    journal: &Journal,
    is_source: impl Fn(&str) -> bool + Clone + Send + 'static,
    mut is_meant: impl FnMut(&Origin) -> bool,
) -> Result<Vec<Item>> {
    let mut items =
        withdrawals(journal.said_by(NODES, is_source.clone())?, &mut is_meant, Item::Node)?;
    items.extend(withdrawals(
        journal.said_by(SAMPLES, is_source.clone())?,
        &mut is_meant,
        Item::Sample,
    )?);
    items.extend(withdrawals(
        journal.said_by(LAYERS, is_source.clone())?,
        &mut is_meant,
        Item::Layer,
    )?);
    items.extend(withdrawals(
        journal.said_by(PHOTOS, is_source.clone())?,
        &mut is_meant,
        Item::Photo,
    )?);
    items.extend(withdrawals(journal.said_by(SCENES, is_source)?, &mut is_meant, Item::Scene)?);
    Ok(items)
}

fn withdrawals<K: Ord + DeserializeOwned, V: DeserializeOwned>(
    entries: Vec<Entry>,
    is_meant: &mut impl FnMut(&Origin) -> bool,
    cancel: Cancel<K, V>,
) -> Result<Vec<Item>> {
    let mut said = BTreeMap::new();
    for entry in entries {
        let Claim::<K, V> { key, source, delivery, change, .. } = entry.parse()?;
        let origin = Origin { source: source.clone(), delivery };
        match change {
            Change::Assert { .. } if is_meant(&origin) => drop(said.insert((key, source), origin)),
            Change::Withdraw => drop(said.remove(&(key, source))),
            Change::Assert { .. } | Change::Retract => {}
        }
    }
    Ok(said.into_iter().map(|((key, _), origin)| cancel(origin, key, Change::Withdraw)).collect())
}
