//! Searching STAC APIs for new scenes of the farm's fields.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use soilflow_geodata::SearchPosition;
use soilflow_records::{Digest, Kind};
use soilflow_settings::Search;

use super::Feed;
use super::decode::{Decoder, SceneInput, file_context};
use super::delivery::{Delivery, Origin, Place};
use super::inbox::POLL;
use crate::config::Config;

pub(super) const KEY: &str = "search/";
const RETRY: Duration = Duration::from_secs(300);

#[derive(Serialize, Deserialize)]
pub(super) struct Position {
    /// Of the roots. Items that were rejected under others may now be usable.
    settings: Digest,
    search: SearchPosition,
}

pub(super) fn read(feed: &Feed, mut positions: BTreeMap<String, Position>) -> Result<()> {
    // When each search is next due, for the settings and fields that it last ran with.
    let mut due: BTreeMap<usize, Instant> = BTreeMap::new();
    let mut taken = BTreeSet::new();
    let mut config = feed.config();
    loop {
        for (index, search) in config.settings.scenes.searches.iter().enumerate() {
            if config.fields.is_empty() || due.get(&index).is_some_and(|at| *at > Instant::now()) {
                continue;
            }
            let wait = match poll(feed, &config, search, &mut positions, &mut taken)? {
                Ok(()) => search.every,
                Err(cause) => feed.trouble(cause).map(|()| search.every.min(RETRY))?,
            };
            due.insert(index, Instant::now() + wait);
        }
        if feed.is_once() {
            return Ok(());
        }
        feed.pause(POLL)?;
        let earlier = std::mem::replace(&mut config, feed.config());
        let same_fields = std::sync::Arc::ptr_eq(&earlier.fields, &config.fields)
            || earlier.fields == config.fields;
        if earlier.settings.scenes != config.settings.scenes || !same_fields {
            due.clear();
        }
    }
}

/// The inner error is a fault that may pass. The position moves only once every item is taken in;
/// until then `taken` keeps those that are from being taken again.
fn poll(
    feed: &Feed,
    config: &Config,
    search: &Search,
    positions: &mut BTreeMap<String, Position>,
    taken: &mut BTreeSet<Digest>,
) -> Result<Result<(), String>> {
    let name = Digest::of(search).to_string();
    let settings = Digest::of(&config.settings.scenes.roots);
    let known = positions.get(&name).filter(|position| position.settings == settings);
    let now = feed.options.now();
    let (items, next) = match soilflow_geodata::search(
        search,
        &config.fields,
        known.map(|known| &known.search),
        now,
    ) {
        Ok(found) => found,
        Err(error) => return Ok(Err(format!("the search for {}: {error}", search.collection))),
    };
    let mut delivery = Delivery::default();
    let mut fault = None;
    let mark = |json: &[u8]| Digest::of(&(settings, Digest::of_bytes(json)));
    for (id, json) in &items {
        if taken.contains(&mark(json)) {
            continue;
        }
        let decoder = Decoder {
            origin: Origin {
                source: format!("{}/{id}", search.collection).into(),
                delivery: Digest::of_bytes(json),
            },
            place: &|| Place {
                source: format!("search for {}", search.collection),
                position: format!("item {id}"),
            },
            context: file_context(id, config.settings.mapping(Kind::Scenes, Some(id), None), now),
        };
        match decoder.scenes(SceneInput::Item(json), &feed.farm, &config.settings, &mut delivery) {
            Ok(_) => taken.extend([mark(json)]),
            Err(cause) => fault = Some(format!("{id}: {cause}")),
        }
        feed.send(&mut delivery)?;
    }
    if let Some(cause) = fault {
        return Ok(Err(cause));
    }
    for (_, json) in &items {
        taken.remove(&mark(json));
    }
    let position = Position { settings, search: next };
    delivery.set_position(format!("{KEY}{name}"), &position)?;
    positions.insert(name, position);
    feed.send(&mut delivery).map(Ok)
}
