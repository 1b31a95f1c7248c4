//! The inbox folders of recordings, node tables and lab sheets.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use soilflow_inbox::Folder;
use soilflow_records::{Digest, Kind};
use soilflow_settings::Settings;

use super::decode::{Decoder, file_context};
use super::delivery::{Delivery, Origin, Place};
use super::growing::{self, Progress};
use super::{Feed, QUICK_KINDS};

pub(super) const KEY: &str = "file/";
/// Starts the name of a folder in which `send` puts another version of a file that is in the inbox.
pub(crate) const SENT: &str = "sent-again-";

pub(super) const POLL: Duration = Duration::from_millis(100);
/// How long a file that can be read only whole must have been left alone.
pub(super) const SETTLE: Duration = Duration::from_secs(1);
/// How long a live run gives a last line to get its end, or half a recording its other half.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long `--once` waits for files that are being written.
pub(super) const ONCE_WAITS: Duration = Duration::from_millis(2500);

/// A file is read whole, so this bounds the memory that one takes.
pub(super) const MOST_FILE_BYTES: u64 = 1 << 30;

/// How far a file has been read.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Position {
    /// Of its parts, when all of it had been read.
    pub stamp: Option<Digest>,
    pub mapping: Digest,
    pub delivery: Digest,
    /// For a table that may grow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<Progress>,
}

/// The metadata and data files of the recording that a file is one half of.
pub(crate) fn recording(path: &Path) -> Option<[PathBuf; 2]> {
    let ending = path.extension()?.to_str()?;
    let halves = [["sigmf-meta", "sigmf-data"], ["SIGMF-META", "SIGMF-DATA"]]
        .into_iter()
        .find(|pair| pair.contains(&ending))?;
    Some(halves.map(|half| path.with_extension(half)))
}

/// A file's path below its kind's folder. All versions that `send` put there have one name.
pub(crate) fn name_below(folder: &Path, path: &Path) -> String {
    let mut parts = path
        .strip_prefix(folder)
        .unwrap_or(path)
        .iter()
        .map(|part| part.to_string_lossy())
        .peekable();
    parts.next_if(|first| first.starts_with(SENT));
    parts.collect::<Vec<_>>().join("/")
}

/// Tells whether files are still being written. It asks the system once, and only if need be.
pub(super) struct Writers(LazyCell<HashSet<PathBuf>>);

impl Writers {
    pub fn now() -> Writers {
        Writers(LazyCell::new(soilflow_inbox::open_for_writing))
    }

    /// For how long all these files have been closed and unchanged.
    pub fn at_rest_for(&self, folder: &Folder, files: &[PathBuf]) -> Duration {
        let is_open = |file: &PathBuf| file.canonicalize().is_ok_and(|real| self.0.contains(&real));
        let rest =
            |file: &PathBuf| if is_open(file) { Duration::ZERO } else { folder.quiet_for(file) };
        files.iter().map(rest).min().unwrap_or(Duration::MAX)
    }
}

/// Passes on, once each, why folders cannot be listed.
pub(super) fn report_unreadable(
    feed: &Feed,
    causes: Vec<String>,
    told: &mut BTreeSet<String>,
) -> Result<()> {
    causes
        .into_iter()
        .filter(|cause| told.insert(cause.clone()))
        .try_for_each(|cause| feed.trouble(cause))
}

pub(super) fn still_being_written(feed: &Feed, files: impl Iterator<Item = PathBuf>) -> Result<()> {
    let notice = |file: PathBuf| {
        format!("{} is still being written; a later run reads the rest", feed.farm.name_of(&file))
    };
    feed.send(&mut Delivery { notices: files.map(notice).collect(), ..Delivery::default() })
}

pub(super) fn read(feed: &Feed, mut positions: BTreeMap<String, Position>) -> Result<()> {
    let started = Instant::now();
    let mut folders =
        QUICK_KINDS.map(|kind| (kind, Folder::new(feed.farm.inbox(kind), !feed.is_once())));
    let mut settings = feed.config().settings;
    let mut pending: BTreeSet<(usize, PathBuf)> = BTreeSet::new();
    let mut told = BTreeSet::new();
    for round in 0.. {
        let in_force = feed.config().settings;
        let is_remapped =
            std::mem::replace(&mut settings, in_force.clone()).mappings != in_force.mappings;
        let mut gone = Vec::new();
        for (index, (kind, folder)) in folders.iter_mut().enumerate() {
            let found = folder.poll();
            report_unreadable(feed, found.unreadable, &mut told)?;
            gone.extend(
                found
                    .gone
                    .iter()
                    .map(|path| feed.farm.name_of(path))
                    .filter(|name| positions.remove(name).is_some()),
            );
            let main = |path: PathBuf| {
                recording(&path).filter(|_| *kind == Kind::Chirps).map_or(path, |[meta, _]| meta)
            };
            if round == 0 || !feed.is_once() {
                let remapped = folder.files().filter(|_| is_remapped).cloned();
                pending.extend(
                    found.changed.into_iter().chain(remapped).map(|path| (index, main(path))),
                );
            }
        }
        if round == 0 {
            let present: HashSet<String> =
                pending.iter().map(|(_, path)| feed.farm.name_of(path)).collect();
            let absent = positions.extract_if(.., |name, _| !present.contains(name));
            // A folder that cannot be listed now may be back at the next start.
            gone.extend(
                absent.map(|(name, _)| name).filter(|_| told.is_empty()).collect::<Vec<_>>(),
            );
        }

        // Of two files that disagree, the one written last is received last.
        let mut queue: Vec<_> = std::mem::take(&mut pending).into_iter().collect();
        queue.sort_by_cached_key(|(index, path)| {
            folders[*index].1.stamp(path).map(|stamp| stamp.modified())
        });
        let mut reader = Reader {
            feed,
            settings: &settings,
            writers: Writers::now(),
            delivery: Delivery::default(),
        };
        gone.into_iter()
            .try_for_each(|name| reader.delivery.set_position(format!("{KEY}{name}"), &()))?;
        for (index, path) in queue {
            let (kind, folder) = &folders[index];
            let position = positions.entry(feed.farm.name_of(&path)).or_default();
            if !reader.read(*kind, folder, &path, position)? {
                pending.insert((index, path));
            }
        }
        feed.send(&mut reader.delivery)?;
        if feed.is_once() && (pending.is_empty() || round > 1 && started.elapsed() > ONCE_WAITS) {
            break;
        }
        feed.pause(POLL)?;
    }
    still_being_written(feed, pending.into_iter().map(|(_, path)| path))
}

struct Reader<'a> {
    feed: &'a Feed,
    settings: &'a Settings,
    writers: Writers,
    delivery: Delivery,
}

/// A file that has changed, and what is known of its writer.
pub(super) struct Arrival<'a> {
    pub kind: Kind,
    pub decoder: Decoder<'a>,
    /// In the journal's state.
    pub key: String,
    pub stamp: Digest,
    /// For how long it has been closed and unchanged.
    pub at_rest_for: Duration,
    /// How long it must have been so, for a last line without an end to count as whole.
    pub patience: Duration,
}

impl Reader<'_> {
    /// Reads what is new in a file. Returns false if it must be looked at again.
    fn read(
        &mut self,
        kind: Kind,
        folder: &Folder,
        path: &Path,
        position: &mut Position,
    ) -> Result<bool> {
        let Reader { feed, delivery, .. } = self;
        let parts = recording(path)
            .filter(|_| kind == Kind::Chirps)
            .map_or_else(|| vec![path.to_path_buf()], Vec::from);
        let stamps: Vec<_> = parts.iter().map(|part| folder.stamp(part)).collect();
        let name = name_below(&feed.farm.inbox(kind), path);
        let mapping = self.settings.mapping(kind, Some(&name), None);
        let (stamp, mapped) = (Digest::of(&stamps), Digest::of(&mapping));
        if stamps.iter().all(Option::is_none)
            || (position.stamp, position.mapping) == (Some(stamp), mapped)
        {
            return Ok(true);
        }
        let present: Vec<_> =
            parts.iter().filter(|part| folder.stamp(part).is_some()).cloned().collect();
        let (file, source) = (feed.farm.name_of(path), format!("inbox/{kind}/{name}"));
        let mut arrival = Arrival {
            kind,
            key: format!("{KEY}{file}"),
            decoder: Decoder {
                origin: Origin { source: source.into(), delivery: position.delivery },
                place: &|| Place::file(file.clone()),
                context: file_context(&name, mapping, feed.options.now()),
            },
            stamp,
            at_rest_for: self.writers.at_rest_for(folder, &present),
            patience: if feed.is_once() { SETTLE } else { PATIENCE },
        };
        let is_table = matches!(kind, Kind::Vnir | Kind::Probes);
        let rest_needed = if present.len() < parts.len() { arrival.patience } else { SETTLE };
        if !is_table && arrival.at_rest_for < rest_needed || position.is_waiting_on(&arrival) {
            return Ok(false);
        }

        if position.mapping != mapped && position.delivery != Digest::default() {
            // What was read by the old mapping may have other keys, such as times in another zone.
            delivery.withdrawn.push(arrival.decoder.origin.clone());
            *position = Position::default();
            delivery.set_position(arrival.key.clone(), position)?;
        }
        position.mapping = mapped;
        let contents = parts.iter().map(|part| read_at_most(part, MOST_FILE_BYTES));
        match contents.collect::<Result<Vec<_>, _>>() {
            Ok(contents) if is_table => {
                return growing::read(feed, arrival, &contents[0], position, delivery);
            }
            Ok(contents)
                if kind == Kind::Samples
                    && is_cut_short(&contents[0])
                    && arrival.at_rest_for < arrival.patience =>
            {
                return Ok(false);
            }
            Ok(contents) => {
                let digest = Digest::of(
                    &contents.iter().map(|bytes| Digest::of_bytes(bytes)).collect::<Vec<_>>(),
                );
                // A file that was only touched, as by restoring a backup, must not undo its retraction.
                if std::mem::replace(&mut position.delivery, digest) != digest {
                    arrival.decoder.origin.delivery = digest;
                    decode_whole(&arrival, contents, delivery);
                }
            }
            Err(reason) => arrival.decoder.reject(reason, delivery),
        }
        position.stamp = Some(stamp);
        delivery.set_position(arrival.key, position)?;
        feed.send_if_full(delivery).map(|()| true)
    }
}

/// A file's bytes, or the reason to reject it.
pub(super) fn read_at_most(path: &Path, most_bytes: u64) -> Result<Vec<u8>, String> {
    let name = path.file_name().unwrap_or_default().display();
    match path.metadata().map(|file| file.len()) {
        Ok(size) if size > most_bytes => {
            Err(format!("{name} has {} MiB, and the limit is {}", size >> 20, most_bytes >> 20))
        }
        _ => std::fs::read(path).map_err(|error| format!("cannot read {name}: {error}")),
    }
}

fn is_cut_short(bytes: &[u8]) -> bool {
    soilflow_formats::is_line_based(bytes) && growing::whole_lines(bytes).len() < bytes.len()
}

fn decode_whole(arrival: &Arrival, contents: Vec<Vec<u8>>, delivery: &mut Delivery) {
    let mut contents = contents.into_iter();
    match (arrival.kind, contents.next().unwrap_or_default(), contents.next()) {
        (Kind::Chirps, meta, Some(iq)) => arrival.decoder.capture(&meta, iq, delivery),
        (Kind::Chirps, ..) => {
            let reason = "not a SigMF recording, which is a pair of files, NAME.sigmf-meta and NAME.sigmf-data";
            arrival.decoder.reject(reason.into(), delivery);
        }
        (_, sheet, _) => arrival.decoder.lab_sheet(&sheet, delivery),
    }
}
