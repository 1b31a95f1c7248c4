//! Searching STAC APIs for new scenes of the farm's fields.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use soilflow_engine::Config;
use soilflow_engine::sources::{
    Delivery, Feed, Input, Origin, POLL, Place, Reporter, SourceContext,
};
use soilflow_formats::Context;
use soilflow_geodata::SearchPosition;
use soilflow_records::{Digest, Fault, Kind};
use soilflow_settings::Search;

use super::{SceneFiles, SceneSection};

pub(crate) const SEARCH_KEY: &str = "search/";
const RETRY: Duration = Duration::from_secs(300);

#[derive(Serialize, Deserialize)]
pub(crate) struct Position {
    /// Of the roots. Items that were rejected under others may now be usable.
    settings: Digest,
    search: SearchPosition,
}

pub(crate) fn search(
    source: &SourceContext,
    mut positions: BTreeMap<String, Position>,
) -> Result<()> {
    // When each search is next due, for the settings and fields that it last ran with.
    let mut due: BTreeMap<usize, Instant> = BTreeMap::new();
    let mut taken = BTreeSet::new();
    let mut config = source.config();
    let (mut faults, mut reporter) = (BTreeMap::new(), Reporter::new("searches"));
    loop {
        for (index, search) in config.settings.scenes.searches.iter().enumerate() {
            if config.fields.is_empty() || due.get(&index).is_some_and(|at| *at > Instant::now()) {
                continue;
            }
            let wait = match poll(source, &config, search, &mut positions, &mut taken)? {
                Ok(()) => {
                    faults.remove(&index);
                    search.every
                }
                Err(cause) => {
                    let fault = Fault::new(subject(search), cause);
                    source.fail_if_once(&fault)?;
                    faults.insert(index, fault);
                    search.every.min(RETRY)
                }
            };
            due.insert(index, Instant::now() + wait);
        }
        reporter.state(source, faults.values().cloned().collect())?;
        if source.is_once() {
            return Ok(());
        }
        source.pause(POLL)?;
        let earlier = std::mem::replace(&mut config, source.config());
        if earlier.settings.scenes != config.settings.scenes || earlier.fields != config.fields {
            due.clear();
            faults.clear();
        }
    }
}

fn subject(search: &Search) -> String {
    format!("search for {}", search.collection)
}

/// The inner error is a fault that may pass. The position moves only once every item is taken in;
/// until then `taken` keeps those that are from being taken again.
fn poll(
    source: &SourceContext,
    config: &Config,
    search: &Search,
    positions: &mut BTreeMap<String, Position>,
    taken: &mut BTreeSet<Digest>,
) -> Result<Result<(), String>> {
    let name = Digest::of(search).to_string();
    let settings = Digest::of(&config.settings.scenes.roots);
    let known = positions.get(&name).filter(|position| position.settings == settings);
    let now = source.options.now();
    let (items, next) = match soilflow_geodata::search(
        search,
        &config.fields,
        known.map(|known| &known.search),
        now,
    ) {
        Ok(found) => found,
        Err(error) => return Ok(Err(error.to_string())),
    };
    let mut delivery = Delivery::default();
    let mut fault = None;
    let mark = |json: &[u8]| Digest::of(&(settings, Digest::of_bytes(json)));
    for (id, json) in &items {
        if taken.contains(&mark(json)) {
            continue;
        }
        let place = || Place::part(&subject(search), format!("item {id}"));
        let origin = Origin {
            source: format!("{}/{id}", search.collection).into(),
            delivery: Digest::of_bytes(json),
        };
        let mapping = config.settings.mapping(Kind::Scenes, Some(id), None);
        let context = Context::new(id, mapping, now, &soilflow_geodata::to_lon_lat);
        let input = Input { origin: &origin, place: &place, context };
        let decoded = source.with_site(|site| {
            input.decode::<SceneSection, _>(&mut delivery, |decoder| {
                SceneFiles.decode_document(json, site, decoder)
            })
        })?;
        match input.settle(decoded, &mut delivery) {
            Ok(()) => {
                taken.insert(mark(json));
                delivery.replace_rejects_at(place());
            }
            Err(cause) => fault = Some(format!("{id}: {cause}")),
        }
        source.send(&mut delivery)?;
    }
    if let Some(cause) = fault {
        return Ok(Err(cause));
    }
    for (_, json) in &items {
        taken.remove(&mark(json));
    }
    let position = Position { settings, search: next };
    delivery.set_position(format!("{SEARCH_KEY}{name}"), &position)?;
    positions.insert(name, position);
    source.send(&mut delivery).map(Ok)
}
