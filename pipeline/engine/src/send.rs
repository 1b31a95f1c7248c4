//! Putting files on a farm's input: its Kafka topic if it has brokers, and else its inbox.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use soilflow_inbox::Bundle;
use soilflow_kafka::{Message, Writer};
use soilflow_records::{Digest, Kind, Time};

use crate::Farm;
use crate::sources::{AnyFeed, Inline, SENT, Shape};

/// Brokers take a million bytes in a message unless told otherwise.
const LARGEST_INLINE: u64 = 900_000;

/// Starts the name of a folder of `data/outbox` that is one message's own.
const SENT_AT: &str = "sent-at-";

/// Sends files of one kind.
pub struct Sender {
    farm: Farm,
    kind: Kind,
    feed: Arc<dyn AnyFeed>,
    kafka: Option<(String, Writer)>,
}

impl Sender {
    /// Reads the farm's settings, and reaches its brokers if it has any.
    pub fn new(farm: &Farm, kind: Kind) -> Result<Sender> {
        let feed = Arc::clone(farm.registry().feeds().first(kind)?);
        let kafka = farm.settings()?.kafka;
        let connect = |_| {
            Ok::<_, anyhow::Error>((kafka.topic(kind), Writer::connect(&kafka, kafka.topic(kind))?))
        };
        Ok(Sender {
            farm: farm.clone(),
            kind,
            feed,
            kafka: kafka.brokers().map(connect).transpose()?,
        })
    }

    /// The topic or folder that files go to.
    pub fn destination(&self) -> String {
        self.kafka.as_ref().map_or_else(
            || self.farm.name_of(&self.farm.inbox(self.kind)),
            |(topic, _)| topic.clone(),
        )
    }

    /// Sends files and the files of folders, each recording or scene once and with all its parts.
    ///
    /// Returns how many were sent, once they are safe at their destination.
    pub fn send(&self, paths: &[PathBuf]) -> Result<usize> {
        let mut bundles = Vec::new();
        let mut seen = std::collections::BTreeSet::new();
        for path in paths {
            let path = std::path::absolute(path)?;
            ensure!(path.exists(), "there is no file {}", path.display());
            let found = self.feed.bundles_at(&path).into_iter();
            bundles.extend(found.filter(|bundle| seen.insert(bundle.main.clone())));
        }
        for file in bundles.iter().flat_map(|bundle| &bundle.files) {
            ensure!(file.is_file(), "{} is missing", file.display());
        }
        for bundle in &bundles {
            match &self.kafka {
                Some((_, writer)) => writer.send(&self.message(bundle)?)?,
                None => self.put_in_inbox(bundle)?,
            }
        }
        self.kafka.iter().try_for_each(|(_, writer)| writer.flush())?;
        Ok(bundles.len())
    }

    /// Nothing in the inbox is overwritten: another version of a file goes into a folder of its own.
    fn put_in_inbox(&self, bundle @ Bundle { main, files }: &Bundle) -> Result<()> {
        let inbox = self.farm.inbox(self.kind);
        let base = common_folder(bundle);
        let target =
            |folder: &Path, file: &Path| folder.join(file.strip_prefix(&base).unwrap_or(file));
        let differs = |file: &PathBuf| {
            let there = target(&inbox, file);
            there.exists() && digest(&[there]).ok() != digest(std::slice::from_ref(file)).ok()
        };
        // A file that goes back to its first version is a new version too.
        let is_version =
            files.iter().any(differs) || has_later_version(&inbox, &target(Path::new(""), main));
        let folder =
            if is_version { inbox.join(format!("{SENT}{}", Time::now().0)) } else { inbox.clone() };
        files
            .iter()
            .filter(|file| !target(&folder, file).exists())
            .try_for_each(|file| copy(file, &target(&folder, file)))
    }

    fn message(&self, bundle @ Bundle { main, files }: &Bundle) -> Result<Message> {
        let read =
            |file: &Path| fs::read(file).with_context(|| format!("cannot read {}", file.display()));
        let size: u64 = files.iter().filter_map(|file| Some(file.metadata().ok()?.len())).sum();
        let is_item = main.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json"));
        let mut message = Message {
            file: main.file_name().map(|name| name.to_string_lossy().into_owned()),
            ..Message::default()
        };
        let shape = self.feed.format().shape;
        let may_be_inline = shape != Shape::Bundle(Inline::Document) || is_item;
        match &files[..] {
            [meta, data] if shape == Shape::Recording && size <= LARGEST_INLINE => {
                let meta = read(meta)?;
                message.key = self.feed.message_key(&meta);
                (message.sigmf, message.value) = (Some(meta), read(data)?);
            }
            [file] if size <= LARGEST_INLINE && may_be_inline => message.value = read(file)?,
            _ => {
                // A run deletes the folder once it has taken this message in.
                let own = format!("{SENT_AT}{}-{}", Time::now().0, std::process::id());
                let folder = Path::new(&own).join(digest(files)?.to_string());
                let base = common_folder(bundle);
                let inside = |file: &Path| folder.join(file.strip_prefix(&base).unwrap_or(file));
                files
                    .iter()
                    .try_for_each(|file| copy(file, &self.farm.outbox().join(inside(file))))?;
                message.reference = Some(inside(main).to_string_lossy().into_owned());
            }
        }
        Ok(message)
    }
}

/// For a reference that `send` made: its folder, which no other message has, and the reference
/// that the same files would have had at any other time.
pub(crate) fn split_reference(reference: &str) -> Option<(&str, &str)> {
    reference.split_once('/').filter(|(folder, _)| folder.starts_with(SENT_AT))
}

fn has_later_version(inbox: &Path, name: &Path) -> bool {
    let mut entries = fs::read_dir(inbox).into_iter().flatten().flatten();
    inbox.join(name).exists()
        && entries.any(|entry| {
            entry.file_name().to_string_lossy().starts_with(SENT)
                && entry.path().join(name).exists()
        })
}

/// The deepest folder that holds the main file and all the others.
pub(crate) fn common_folder(Bundle { main, files }: &Bundle) -> PathBuf {
    let mut folders = main.ancestors().skip(1);
    folders
        .find(|folder| files.iter().all(|file| file.starts_with(folder)))
        .unwrap_or(Path::new("/"))
        .to_path_buf()
}

fn digest(files: &[PathBuf]) -> Result<Digest> {
    let of = |file: &PathBuf| {
        let content = fs::File::open(file).and_then(Digest::of_reader);
        Ok((
            file.file_name().map(|name| name.to_owned()),
            content.with_context(|| format!("cannot read {}", file.display()))?,
        ))
    };
    Ok(Digest::of(&files.iter().map(of).collect::<Result<Vec<_>>>()?))
}

/// The copy gets its name only when it is whole and on disk.
fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::File::open(from)
        .and_then(|file| soilflow_store::write_synced(to, file, true))
        .with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))
}
