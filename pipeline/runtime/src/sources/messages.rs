//! From one Kafka message to items.

use std::borrow::Cow;
use std::fmt::Write;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, bail};
use soilflow_formats::Context;
use soilflow_geodata::Bundle;
use soilflow_kafka::{Headers, Partition, Received};
use soilflow_records::{Digest, Kind};
use soilflow_settings::Settings;
use soilflow_tables::Reject;

use super::decode::{Decoder, SceneInput, check_archive, file_context};
use super::delivery::{Delivery, Origin, Place};
use super::inbox::{MOST_FILE_BYTES, read_at_most};
use super::{Feed, QUICK_KINDS, companions, recording};

/// How often a scene is tried whose server does not answer, before it is rejected.
const SCENE_TRIES: u32 = 4;

/// The message that a reject is about, if it is about one.
pub(crate) fn message_of(reject: &Reject) -> Option<(Partition, i64)> {
    let (partition, rest) = reject.position.strip_prefix("partition ")?.split_once(", offset ")?;
    let offset = rest.split(|letter: char| !letter.is_ascii_digit()).next()?;
    Some(((reject.source.to_string(), partition.parse().ok()?), offset.parse().ok()?))
}

/// The header `file` of that message.
pub(super) fn file_of(reject: &Reject) -> Option<&str> {
    Some(reject.position.split_once(" (")?.1.rsplit_once(')')?.0)
}

pub(super) fn decode(
    feed: &Feed,
    settings: &Settings,
    kind: Kind,
    received: &Received,
    delivery: &mut Delivery,
) -> Result<()> {
    let Received { topic, partition, offset, .. } = *received;
    let (key, value) = (received.key(), received.value());
    let Headers { sigmf, file, reference } = received.headers();
    let (file, reference) = (file.as_deref(), reference.as_deref());
    let mut source = String::with_capacity(topic.len() + 32);
    match file {
        Some(file) => write!(source, "{topic}/{file}")?,
        None => write!(source, "{topic}/{partition}@{offset}")?,
    }
    let mapping = settings.mapping(kind, file, Some(topic));
    // A photo needs no name of its own, and one that is sent again is then the same photo.
    let content = Digest::of_bytes(value);
    let unnamed: Cow<str> =
        if kind == Kind::Photos { content.short().into() } else { topic.into() };
    let decoder = Decoder {
        origin: Origin {
            source: source.into(),
            delivery: Digest::of(&(content, sigmf, reference)),
        },
        place: &|| {
            let mut position = format!("partition {partition}, offset {offset}");
            position.extend(file.map(|file| format!(" ({file})")));
            Place { source: topic.into(), position }
        },
        context: Context {
            from_topic: file.is_none(),
            key: key.as_deref(),
            ..file_context(file.unwrap_or(&unnamed), mapping, feed.options.now())
        },
    };
    let decoded = match reference {
        Some(reference) => match in_outbox(feed, reference) {
            Ok(path) if kind != Kind::Scenes && !QUICK_KINDS.contains(&kind) => {
                return survey(feed, kind, &decoder, &path, delivery);
            }
            found => {
                found.and_then(|path| by_reference(feed, settings, kind, &decoder, &path, delivery))
            }
        },
        None if kind == Kind::Scenes => {
            scene(feed, settings, &decoder, || SceneInput::Item(value), delivery)
        }
        None if QUICK_KINDS.contains(&kind) => inline(kind, &decoder, sigmf, value, delivery),
        None if file.is_none() && kind != Kind::Photos => {
            Err(anyhow!("the message has no header `file`, whose ending would tell its format"))
        }
        None => {
            // GDAL reads files. A fault in writing one is no fault of the message.
            let folder = tempfile::tempdir()?;
            let name = Path::new(decoder.context.name)
                .file_name()
                .filter(|name| name.len() < 200 && !name.as_encoded_bytes().contains(&0));
            let path = folder.path().join(name.unwrap_or("message".as_ref()));
            std::fs::write(&path, value).context("cannot write a temporary file")?;
            return survey(feed, kind, &decoder, &path, delivery);
        }
    };
    if let Err(error) = decoded {
        // A run that ends while a scene is being tried must leave its message unread.
        feed.pause(Duration::ZERO)?;
        if kind == Kind::Scenes {
            check_archive(&feed.farm.archive(), &error.to_string())
                .map_err(|cause| anyhow!(cause))?;
        }
        decoder.reject(format!("{error:#}"), delivery);
    }
    Ok(())
}

/// An error leaves the message unread.
fn survey(
    feed: &Feed,
    kind: Kind,
    decoder: &Decoder,
    path: &Path,
    delivery: &mut Delivery,
) -> Result<()> {
    let bundle = Bundle { main: path.to_path_buf(), files: companions(kind, path) };
    decoder
        .survey(kind, &bundle, &feed.farm, feed.photos()?, delivery)
        .map_err(|cause| anyhow!(cause))
}

fn inline(
    kind: Kind,
    decoder: &Decoder,
    sigmf: Option<&[u8]>,
    value: &[u8],
    delivery: &mut Delivery,
) -> Result<()> {
    let before = delivery.items.len();
    match (kind, sigmf) {
        (Kind::Chirps, Some(meta)) => decoder.capture(meta, value.to_vec(), delivery),
        (Kind::Chirps, None) => {
            bail!("the message has no header `sigmf` with the recording's metadata")
        }
        (Kind::Samples, _) => decoder.lab_sheet(value, delivery),
        _ => drop(
            decoder
                .node_rows(kind, value, None, usize::MAX, delivery)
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
    let read = |path: &Path| read_at_most(path, MOST_FILE_BYTES).map_err(|cause| anyhow!(cause));
    match (kind, recording(path)) {
        (Kind::Scenes, _) => {
            let bundle = Bundle { main: path.to_path_buf(), files: companions(kind, path) };
            let outbox = feed.farm.outbox();
            scene(feed, settings, decoder, || SceneInput::Files(&bundle, &outbox), delivery)
        }
        (Kind::Chirps, Some([meta, data])) => {
            inline(kind, decoder, Some(&read(&meta)?), &read(&data)?, delivery)
        }
        _ => inline(kind, decoder, None, &read(path)?, delivery),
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
