//! From one Kafka message to claims and rejects.

use std::fmt::Write;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use soilflow_formats::Context;
use soilflow_inbox::Bundle;
use soilflow_kafka::{Headers, Received};
use soilflow_records::{Digest, Time};
use soilflow_settings::{Mapping, Settings};

use super::context::SourceContext;
use super::decode::{Failure, Input};
use super::delivery::{Delivery, Place};
use super::erased::AnyFeed;
use super::feed::{Files, Inline, InputFormat, Shape};
use super::file::{read_parts, slices};
use super::guard;
use super::layouts::Layouts;
use super::run::Origin;
use crate::journal::{Columns, InputId};
use crate::send::split_reference;

/// How many of a delivery's messages have their columns accounted for, at most.
const MOST_ACCOUNTED: usize = 64;
/// How often a message is tried whose server does not answer, before it is rejected.
const REMOTE_TRIES: u32 = 4;

/// What holds for all messages of a topic, for as long as the settings do.
pub(super) struct Topic {
    pub name: String,
    feed: Arc<dyn AnyFeed>,
    format: InputFormat,
    settings: Arc<Settings>,
    /// Of the messages that name no file, with its hash.
    mapping: (Option<Mapping>, Digest),
    /// Of the messages whose columns have been accounted for.
    layouts: Layouts,
    /// For the source of the message at hand.
    buffer: String,
}

impl Topic {
    pub fn new(name: &str, feed: &Arc<dyn AnyFeed>, settings: &Arc<Settings>) -> Topic {
        let format = feed.format();
        let mapping = settings.mapping(format.kind, None, Some(name));
        Topic {
            name: name.into(),
            feed: Arc::clone(feed),
            format,
            settings: Arc::clone(settings),
            mapping: (mapping.cloned(), mapping.map(Digest::of).unwrap_or_default()),
            layouts: Layouts::default(),
            buffer: String::new(),
        }
    }

    /// An error leaves the message unread.
    pub fn decode(
        &mut self,
        context: &SourceContext,
        received: &Received,
        now: Time,
        delivery: &mut Delivery,
    ) -> Result<()> {
        let Topic { name: topic, feed, format, settings, mapping, layouts, buffer } = self;
        let (partition, offset, value) = (received.partition, received.offset, received.value());
        let (key, Headers { sigmf, file, reference }) = (received.key(), received.headers());
        let (file, reference) = (file.as_deref(), reference.as_deref());
        buffer.clone_from(topic);
        match file {
            Some(file) => write!(buffer, "/{file}")?,
            None => write!(buffer, "/{partition}@{offset}")?,
        }
        let (mapping, version) = match file {
            None => (mapping.0.as_ref(), mapping.1),
            Some(_) => {
                let mapping = settings.mapping(format.kind, file, Some(topic));
                (mapping, mapping.map(Digest::of).unwrap_or_default())
            }
        };
        // A redelivery also has the same record, which tells a recording's samples well enough.
        let is_stream_of_samples = format.shape == Shape::Recording && file.is_none();
        let content =
            if is_stream_of_samples { Digest::default() } else { Digest::of_bytes(value) };
        // A file that needs no name, and is sent again, is then the same file.
        let hash = (format.shape == Shape::Bundle(Inline::File)).then(|| content.short());
        let sent = reference.and_then(split_reference);
        let same_for_a_repeat = sent.map(|(_, own)| own).or(reference);
        let origin = Origin {
            source: buffer.as_str().into(),
            delivery: Digest::of(&(content, sigmf.map(Bytes), same_for_a_repeat)),
        };
        let id = || InputId { source: topic.as_str().into(), file: file.map(String::from) };
        let input = Input {
            origin: &origin,
            place: &|| {
                let mut position = format!("partition {partition}, offset {offset}");
                position.extend(file.map(|file| format!(" ({file})")));
                Place { input: id(), position, message: Some((partition, offset)), is_whole: true }
            },
            context: Context {
                from_topic: file.is_none(),
                key: key.as_deref(),
                time_zone: settings.time_zone,
                ..format.context(file.or(hash.as_deref()).unwrap_or(topic), mapping, now)
            },
        };

        let message =
            Message { context, feed: &**feed, shape: format.shape, value, sigmf, reference };
        let (claims, rejects) = (delivery.claim_count(), delivery.rejects.len());
        // An account costs more than the decoding, so of a stream only a new layout gets one.
        let is_accounted = match (file, format.shape) {
            (None, Shape::Table) => {
                delivery.columns.len() < MOST_ACCOUNTED && layouts.insert(value)
            }
            (None, Shape::Recording) => false,
            _ => true,
        };
        if is_accounted {
            let (decoded, account) = input.accounted(|own| message.take_in(own, delivery));
            decoded?;
            let version = file.map_or(version, |_| Digest::of(&(version, origin.delivery)));
            delivery.account(id(), Columns::new(format.kind, file, version), account);
        } else {
            message.take_in(&input, delivery)?;
            if delivery.rejects.len() > rejects {
                let (_, account) =
                    input.accounted(|own| message.take_in(own, &mut Delivery::default()));
                delivery.due.extend(account.earliest_future.map(|time| (id(), time)));
            }
        }
        // A file that is sent again mends the one before, if it can be read.
        if file.is_some() && delivery.claim_count() > claims {
            delivery.replace_rejects(rejects, id(), None);
            if format.may_repeat_rows() {
                feed.may_repeat(&origin.source, &origin.source, delivery);
            }
        }
        delivery.spent.extend(sent.map(|(folder, _)| (id(), folder.to_string())));
        Ok(())
    }
}

/// Serialises as a slice does, but all at once.
struct Bytes<'a>(&'a [u8]);

impl serde::Serialize for Bytes<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}

#[derive(Clone, Copy)]
struct Message<'a> {
    context: &'a SourceContext,
    feed: &'a dyn AnyFeed,
    shape: Shape,
    value: &'a [u8],
    sigmf: Option<&'a [u8]>,
    reference: Option<&'a str>,
}

impl Message<'_> {
    /// Adds its claims and rejects. An error leaves it unread.
    fn take_in(&self, input: &Input, delivery: &mut Delivery) -> Result<()> {
        let mut tries = 1;
        let reason = loop {
            match self.decode(input, delivery)? {
                Ok(()) => return Ok(()),
                Err(Failure::Refused(reason)) => break reason,
                Err(Failure::Local(cause)) => bail!(cause),
                Err(Failure::Remote(cause)) if tries == REMOTE_TRIES => {
                    break format!("{cause}. Send it again when the server answers");
                }
                Err(Failure::Remote(_)) => self.context.pause(Duration::from_secs(1 << tries))?,
            }
            tries += 1;
        };
        delivery.reject((input.place)(), reason);
        Ok(())
    }

    fn decode(&self, input: &Input, delivery: &mut Delivery) -> Result<Result<(), Failure>> {
        let Message { context, feed, shape, value, sigmf, reference } = *self;
        if let Some(reference) = reference {
            return match in_outbox(&context.farm.outbox(), reference) {
                Ok(path) => self.decode_file(input, &path, delivery),
                Err(reason) => Ok(Err(reason.into())),
            };
        }
        let refuse = |reason: &str| Err(Failure::Refused(reason.into()));
        Ok(match (shape, sigmf) {
            (Shape::Recording, Some(meta)) => self.decode_parts(input, &[meta, value], delivery),
            (Shape::Recording, None) => {
                refuse("the message has no header `sigmf` with the recording's metadata")
            }
            (Shape::Table | Shape::Sheet, _) if !guard::is_container(value) => {
                self.decode_parts(input, &[value], delivery)
            }
            (Shape::Bundle(Inline::Document), _) => {
                context.with_site(|site| feed.decode_document(input, value, site, delivery))?
            }
            (Shape::Bundle(Inline::NamedFile), _) if input.context.from_topic => {
                refuse("the message has no header `file`, whose ending would tell its format")
            }
            _ => {
                // The guard reads files, as do bundles' feeds. A fault in writing one is not the message's.
                let folder = tempfile::tempdir()?;
                let name = Path::new(input.context.name)
                    .file_name()
                    .filter(|name| name.len() < 200 && !name.as_encoded_bytes().contains(&0));
                let path = folder.path().join(name.unwrap_or("message".as_ref()));
                std::fs::write(&path, value).context("cannot write a temporary file")?;
                self.decode_file(input, &path, delivery)?
            }
        })
    }

    fn decode_parts(
        &self,
        input: &Input,
        parts: &[&[u8]],
        into: &mut Delivery,
    ) -> Result<(), Failure> {
        let before = into.len();
        self.feed.decode(input, parts, into)?;
        // A LoRaWAN device also sends frames that hold no reading.
        if into.len() == before && !soilflow_formats::is_uplink(parts[0]) {
            return Err(Failure::Refused("every value in the message is missing".into()));
        }
        Ok(())
    }

    fn decode_file(
        &self,
        input: &Input,
        path: &Path,
        delivery: &mut Delivery,
    ) -> Result<Result<(), Failure>> {
        let Message { context, feed, shape, reference, .. } = *self;
        let bundle = Bundle { main: path.to_path_buf(), files: feed.companions(path) };
        let _marker = match guard::admit(&context.farm, feed, &bundle, input.origin.delivery) {
            Ok(marker) => marker,
            Err(reason) => return Ok(Err(reason.into())),
        };
        if !shape.is_bundle() {
            let parts = read_parts(&feed.parts(path).files).map_err(|cause| cause.reason().into());
            return Ok(parts.and_then(|parts| self.decode_parts(input, &slices(&parts), delivery)));
        }
        // An id may have the folders below the root, and must not depend on when it was sent.
        let mut root = context.farm.outbox();
        root.extend(reference.and_then(split_reference).map(|(folder, _)| folder));
        let files = Files { bundle: &bundle, root: &root, earlier_key: None };
        context.with_site(|site| context.feeds.decode_files(feed, input, files, site, delivery))
    }
}

/// A message can name nothing outside the outbox, whoever sent it.
fn in_outbox(outbox: &Path, reference: &str) -> Result<PathBuf, String> {
    let is_plain = |part| matches!(part, Component::Normal(_));
    if reference.is_empty() || !Path::new(reference).components().all(is_plain) {
        return Err(format!(
            "the header `reference` must be a path inside data/outbox, not {reference:?}"
        ));
    }
    Some(outbox.join(reference)).filter(|path| path.exists()).ok_or_else(|| {
        format!(
            "data/outbox has no {reference}; a large file must be sent from a machine that shares \
             the farm's folder"
        )
    })
}
