//! The inbox folders of scenes, survey layers and photos, each of which may be several files that come in any order.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use soilflow_geodata::Bundle;
use soilflow_inbox::{Folder, Stamp};
use soilflow_records::{Change, Digest, Kind, Time};
use soilflow_settings::Settings;

use super::Feed;
use super::decode::{Decoder, SceneInput, file_context};
use super::delivery::{Delivery, Item, Origin, Place};
use super::inbox::{
    ONCE_WAITS, POLL, SETTLE, Writers, name_below, report_unreadable, still_being_written,
};

pub(super) const KEY: &str = "bundle/";
const RETRY: Duration = Duration::from_secs(60);

/// A bundle as it was last inspected.
#[derive(Serialize, Deserialize)]
pub(super) struct Position {
    files: BTreeMap<String, Option<Stamp>>,
    mapping: Digest,
    /// The roots under which some of it was rejected. Under others it may not be.
    rejected_under: Option<Vec<String>>,
    source: String,
    #[serde(alias = "scenes")]
    keys: Vec<Key>,
    /// Of what its records and rejects said.
    outcome: Digest,
}

/// The key of a scene or a layer, or of a photo.
#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
enum Key {
    Name(String),
    Photo((String, Option<Time>)),
}

pub(super) fn read(
    feed: &Feed,
    kind: Kind,
    mut positions: BTreeMap<String, Position>,
) -> Result<()> {
    let started = Instant::now();
    let mut folder = Folder::new(feed.farm.inbox(kind), !feed.is_once());
    let mut settings = feed.config().settings;
    let mut pending: Vec<(Bundle, Instant)> = Vec::new();
    let mut told = BTreeSet::new();
    for round in 0.. {
        let found = folder.poll();
        report_unreadable(feed, found.unreadable, &mut told)?;
        let in_force = feed.config().settings;
        let has_changed = std::mem::replace(&mut settings, in_force.clone()) != in_force
            || !found.changed.is_empty();
        if has_changed && (round == 0 || !feed.is_once()) {
            let bundles = super::bundles(kind, folder.files().cloned().collect());
            pending = bundles.into_iter().map(|bundle| (bundle, Instant::now())).collect();
            pending.sort_by_cached_key(|(bundle, _)| {
                bundle.files.iter().filter_map(|f| Some(folder.stamp(f)?.modified())).max()
            });
        }
        let writers = Writers::now();
        for (bundle, due) in std::mem::take(&mut pending) {
            let position = describe(feed, kind, &settings, &folder, &bundle);
            if positions
                .get(&feed.farm.name_of(&bundle.main))
                .is_some_and(|known| known.covers(&position, &settings))
            {
                continue;
            }
            if due > Instant::now() || writers.at_rest_for(&folder, &bundle.files) < SETTLE {
                pending.push((bundle, due));
            } else if let Err(cause) =
                inspect(feed, kind, &settings, &bundle, position, &mut positions)?
            {
                feed.trouble(format!("{}: {cause}", feed.farm.name_of(&bundle.main)))?;
                pending.extend((!feed.is_once()).then(|| (bundle, Instant::now() + RETRY)));
            }
        }
        if feed.is_once() && (pending.is_empty() || round > 1 && started.elapsed() > ONCE_WAITS) {
            break;
        }
        feed.pause(POLL)?;
    }
    still_being_written(feed, pending.into_iter().map(|(bundle, _)| bundle.main))
}

fn describe(
    feed: &Feed,
    kind: Kind,
    settings: &Settings,
    folder: &Folder,
    bundle: &Bundle,
) -> Position {
    let name = name_below(&feed.farm.inbox(kind), &bundle.main);
    Position {
        files: bundle
            .files
            .iter()
            .map(|file| (feed.farm.name_of(file), folder.stamp(file)))
            .collect(),
        mapping: Digest::of(&settings.mapping(kind, Some(&name), None)),
        rejected_under: None,
        source: format!("inbox/{kind}/{name}"),
        keys: Vec::new(),
        outcome: Digest::default(),
    }
}

impl Position {
    /// Whether nothing has been added or changed. Files may be taken away: their copies are kept.
    fn covers(&self, now: &Position, settings: &Settings) -> bool {
        let is_known = |(file, stamp): (&String, &Option<Stamp>)| {
            stamp.is_none() || self.files.get(file) == Some(stamp)
        };
        let roots_are_same =
            self.rejected_under.as_ref().is_none_or(|roots| *roots == settings.scenes.roots);
        self.mapping == now.mapping && roots_are_same && now.files.iter().all(is_known)
    }
}

/// The inner error is a fault that may pass.
fn inspect(
    feed: &Feed,
    kind: Kind,
    settings: &Settings,
    bundle: &Bundle,
    mut position: Position,
    positions: &mut BTreeMap<String, Position>,
) -> Result<Result<(), String>> {
    let inbox = feed.farm.inbox(kind);
    let (main, name) = (feed.farm.name_of(&bundle.main), name_below(&inbox, &bundle.main));
    let decoder = Decoder {
        origin: Origin {
            source: position.source.as_str().into(),
            delivery: Digest::of(&position.files),
        },
        place: &|| Place::file(main.clone()),
        context: file_context(&name, settings.mapping(kind, Some(&name), None), feed.options.now()),
    };
    let mut delivery = Delivery::default();
    let decoded = match kind {
        Kind::Scenes => {
            decoder.scenes(SceneInput::Files(bundle, &inbox), &feed.farm, settings, &mut delivery)
        }
        _ => decoder.survey(kind, bundle, &feed.farm, feed.photos()?, &mut delivery),
    };
    if decoded.is_err() {
        return Ok(decoded);
    }
    position.keys = delivery.items.iter().filter_map(key).collect();
    if delivery.items.len() > position.keys.len() {
        position.rejected_under = Some(settings.scenes.roots.clone());
    }

    position.outcome = Digest::of(&delivery.items.iter().map(content).collect::<Vec<_>>());
    // Files that were only touched, as by restoring a backup, must not undo their retraction.
    if let Some(known) = positions.get(&main).filter(|known| known.outcome == position.outcome) {
        position.keys.clone_from(&known.keys);
        delivery.items.clear();
    } else {
        let withdrawals = supersede(kind, &main, &mut position, positions, &mut delivery)?;
        delivery.items.splice(..0, withdrawals);
    }
    delivery.set_position(format!("{KEY}{main}"), &position)?;
    positions.insert(main, position);
    feed.send(&mut delivery).map(Ok)
}

fn key(item: &Item) -> Option<Key> {
    match item {
        Item::Scene(_, name, _) | Item::Layer(_, name, _) => Some(Key::Name(name.clone())),
        Item::Photo(_, key, _) => Some(Key::Photo(key.clone())),
        _ => None,
    }
}

fn content(item: &Item) -> Option<Digest> {
    match item {
        Item::Scene(_, _, Change::Assert { value, .. }) => Some(value.digest()),
        Item::Layer(_, _, Change::Assert { value, .. }) => Some(value.digest()),
        Item::Photo(_, _, Change::Assert { value, .. }) => Some(value.digest()),
        Item::Reject(_, reason) => Some(Digest::of(reason)),
        _ => None,
    }
}

/// Withdraws what a bundle's files gave before their metadata or mask had come: those pixels are
/// not another scene. A main file that has itself been replaced is one, and what it gave stays.
fn supersede(
    kind: Kind,
    main: &String,
    position: &mut Position,
    positions: &mut BTreeMap<String, Position>,
    delivery: &mut Delivery,
) -> Result<Vec<Item>> {
    let earlier_mains: BTreeSet<&String> = position.files.keys().chain([main]).collect();
    let mut withdrawals = Vec::new();
    let mut kept = Vec::new();
    for earlier_main in earlier_mains {
        let Some(earlier) = positions.get_mut(earlier_main) else { continue };
        if earlier.files.get(earlier_main) != position.files.get(earlier_main) {
            continue;
        }
        if position.keys.is_empty() {
            kept.extend(earlier.keys.iter().filter(|_| earlier_main == main).cloned());
            continue;
        }
        let origin = Origin { source: earlier.source.as_str().into(), delivery: Digest::default() };
        withdrawals.extend(earlier.keys.drain(..).map(|key| match key {
            Key::Name(id) if kind == Kind::Scenes => {
                Item::Scene(origin.clone(), id, Change::Withdraw)
            }
            Key::Name(id) => Item::Layer(origin.clone(), id, Change::Withdraw),
            Key::Photo(key) => Item::Photo(origin.clone(), key, Change::Withdraw),
        }));
        delivery.set_position(format!("{KEY}{earlier_main}"), earlier)?;
    }
    position.keys.extend(kept);
    Ok(withdrawals)
}
