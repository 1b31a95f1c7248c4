//! The farm's topics.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use soilflow_formats::Context;
use soilflow_geodata::Bundle;
use soilflow_kafka::{Message, Offsets, Reader, Received};
use soilflow_records::{Digest, Kind};
use soilflow_settings::Settings;

use super::decode::{Decoder, SceneInput, file_context};
use super::delivery::{Delivery, Origin, Place};
use super::inbox::POLL;
use super::{Feed, recording};

pub(super) const KEY: &str = "kafka/";
/// How often to look for new topics and partitions.
const REFRESH: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_secs(5);
/// How long `--once` waits for messages that the brokers say they have.
const STALL: Duration = Duration::from_secs(60);
/// How often a scene is tried whose server does not answer, before it is rejected.
const SCENE_TRIES: u32 = 4;

/// The topics of some kinds: each kind's own, and those that mappings name.
fn topics(settings: &Settings, kinds: &[Kind]) -> BTreeMap<String, Kind> {
    let mapped =
        settings.mappings.iter().filter_map(|mapping| mapping.topic.clone().zip(mapping.kind));
    let own = Kind::ALL.into_iter().map(|kind| (settings.kafka.topic(kind), kind));
    let mut topics: BTreeMap<_, _> = mapped.chain(own).collect();
    topics.retain(|_, kind| kinds.contains(kind));
    topics
}

/// `stored` has the offsets that the driver has been sent, by cluster and topic.
pub(super) fn read(
    feed: &Feed,
    kinds: &[Kind],
    mut stored: BTreeMap<String, Offsets>,
) -> Result<()> {
    let mut told = None;
    loop {
        let mut wait = POLL;
        if feed.config().settings.kafka.brokers().is_some()
            && let Err(error) = consume(feed, kinds, &mut stored, &mut told)
        {
            let cause = format!("{error:#}");
            if told.replace(cause.clone()).as_ref() != Some(&cause) {
                feed.trouble(cause)?;
            }
            wait = RETRY;
        }
        if feed.is_once() {
            return Ok(());
        }
        feed.pause(wait)?;
    }
}

/// Reads until the `[kafka]` settings or the topics change, or with `--once` until it has caught up.
fn consume(
    feed: &Feed,
    kinds: &[Kind],
    stored: &mut BTreeMap<String, Offsets>,
    told: &mut Option<String>,
) -> Result<()> {
    let first = feed.config().settings;
    let kind_of = topics(&first, kinds);
    let names: Vec<String> = kind_of.keys().cloned().collect();
    let mut reader = Reader::connect(&first.kafka)?;
    let mut assigned: Option<Instant> = None;
    let mut heard = Instant::now();
    loop {
        let settings = feed.config().settings;
        if settings.kafka != first.kafka || topics(&settings, kinds) != kind_of {
            return Ok(());
        }
        let mut delivery = Delivery::default();
        let mut moved = BTreeSet::new();
        if assigned.is_none_or(|at| !feed.is_once() && at.elapsed() > REFRESH) {
            let offsets = |cluster: &str, topic: &str| {
                stored.get(&format!("{cluster}/{topic}")).cloned().unwrap_or_default()
            };
            for gap in reader.assign(&names, offsets)? {
                delivery.reject(
                    Place {
                        source: gap.topic.clone(),
                        position: format!("partition {}", gap.partition),
                    },
                    gap.cause,
                );
                moved.insert(gap.topic);
            }
            assigned = Some(Instant::now());
            delivery.notices.extend(told.take().map(|_| "Kafka answers again".to_string()));
        }

        let is_done = |reader: &Reader| feed.is_once() && reader.has_caught_up();
        let started = Instant::now();
        while !is_done(&reader)
            && !delivery.is_full(feed.options.epoch_records)
            && started.elapsed() < POLL
        {
            let Some(received) = reader.poll(POLL.saturating_sub(started.elapsed()))? else {
                continue;
            };
            let Some(&kind) = kind_of.get(&received.topic) else { continue };
            moved.insert(received.topic.clone());
            decode(feed, &settings, kind, received, &mut delivery)?;
            heard = Instant::now();
        }
        for topic in moved {
            let (name, offsets) = (format!("{}/{topic}", reader.cluster()), reader.offsets(&topic));
            delivery.set_position(format!("{KEY}{name}"), &offsets)?;
            stored.insert(name, offsets);
        }
        feed.send(&mut delivery)?;
        if is_done(&reader) {
            return Ok(());
        }
        if feed.is_once() && heard.elapsed() > STALL {
            bail!("the Kafka brokers have more messages, but have sent none for a minute");
        }
        feed.pause(Duration::ZERO)?;
    }
}

fn decode(
    feed: &Feed,
    settings: &Settings,
    kind: Kind,
    received: Received,
    delivery: &mut Delivery,
) -> Result<()> {
    let Received { topic, partition, offset, message } = received;
    let Message { key, value, sigmf, file, reference } = message;
    let mut position = format!("partition {partition}, offset {offset}");
    position.extend(file.iter().map(|file| format!(" ({file})")));
    let source = file
        .as_ref()
        .map_or_else(|| format!("{topic}/{partition}@{offset}"), |file| format!("{topic}/{file}"));
    let mapping = settings.mapping(kind, file.as_deref(), Some(&topic));
    let decoder = Decoder {
        origin: Origin {
            source: source.into(),
            delivery: Digest::of(&(Digest::of_bytes(&value), &sigmf, &reference)),
        },
        place: Place { source: topic.clone(), position },
        context: Context {
            from_topic: file.is_none(),
            key: key.as_deref(),
            ..file_context(file.as_deref().unwrap_or(&topic), mapping, feed.options.now())
        },
    };
    let decoded = match reference {
        Some(reference) => in_outbox(feed, &reference)
            .and_then(|path| by_reference(feed, settings, kind, &decoder, &path, delivery)),
        None if kind == Kind::Scenes => {
            scene(feed, settings, &decoder, || SceneInput::Item(&value), delivery)
        }
        None => inline(kind, &decoder, sigmf, value, delivery),
    };
    if let Err(error) = decoded {
        // A run that ends while a scene is being tried must leave its message unread.
        feed.pause(Duration::ZERO)?;
        decoder.reject(format!("{error:#}"), delivery);
    }
    Ok(())
}

fn inline(
    kind: Kind,
    decoder: &Decoder,
    sigmf: Option<Vec<u8>>,
    value: Vec<u8>,
    delivery: &mut Delivery,
) -> Result<()> {
    let before = delivery.items.len();
    match (kind, sigmf) {
        (Kind::Chirps, Some(meta)) => decoder.capture(&meta, value, delivery),
        (Kind::Chirps, None) => {
            bail!("the message has no header `sigmf` with the recording's metadata")
        }
        (Kind::Samples, _) => decoder.lab_sheet(&value, delivery),
        _ => drop(
            decoder
                .node_rows(kind, &value, None, usize::MAX, delivery)
                .map_err(|reason| anyhow!(reason))?,
        ),
    }
    if delivery.items.len() == before {
        bail!("every value in the message is missing");
    }
    Ok(())
}

/// A message can name nothing outside the outbox, whoever sent it.
fn in_outbox(feed: &Feed, reference: &str) -> Result<PathBuf> {
    if reference.is_empty()
        || !Path::new(reference).components().all(|part| matches!(part, Component::Normal(_)))
    {
        bail!("the header `reference` must be a path inside data/outbox, not {reference:?}");
    }
    let path = feed.farm.outbox().join(reference);
    if !path.exists() {
        bail!(
            "data/outbox has no {reference}; a large file must be sent from a machine that shares the farm's folder"
        );
    }
    Ok(path)
}

fn by_reference(
    feed: &Feed,
    settings: &Settings,
    kind: Kind,
    decoder: &Decoder,
    path: &Path,
    delivery: &mut Delivery,
) -> Result<()> {
    match (kind, recording(path)) {
        (Kind::Scenes, _) => {
            let bundle =
                Bundle { main: path.to_path_buf(), files: soilflow_geodata::companions(path) };
            let outbox = feed.farm.outbox();
            scene(feed, settings, decoder, || SceneInput::Files(&bundle, &outbox), delivery)
        }
        (Kind::Chirps, Some([meta, data])) => {
            inline(kind, decoder, Some(std::fs::read(meta)?), std::fs::read(data)?, delivery)
        }
        _ => inline(kind, decoder, None, std::fs::read(path)?, delivery),
    }
}

fn scene<'a>(
    feed: &Feed,
    settings: &Settings,
    decoder: &Decoder,
    input: impl Fn() -> SceneInput<'a>,
    delivery: &mut Delivery,
) -> Result<()> {
    let mut tries = 1;
    loop {
        match decoder.scenes(input(), &feed.farm, settings, delivery) {
            Ok(_) => return Ok(()),
            Err(cause) if tries == SCENE_TRIES => {
                bail!("{cause}. Send it again when the server answers")
            }
            Err(_) => feed.pause(Duration::from_secs(1 << tries))?,
        }
        tries += 1;
    }
}
