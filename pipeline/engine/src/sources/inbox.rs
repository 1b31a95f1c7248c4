//! One kind's inbox folder: what is known of its files, and the loop that watches it.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Serialize;
use soilflow_inbox::{Folder, Found};
use soilflow_records::{Digest, Fault, Kind};
use soilflow_settings::Settings;

use super::context::{POLL, SourceContext};
use super::delivery::Delivery;
use super::erased::AnyFeed;
use super::faults::FolderFaults;
use super::read_settings::ReadSettings;
use crate::journal::InputId;

/// Starts the name of a folder in which `send` puts another version of a file that is in the inbox.
pub(crate) const SENT: &str = "sent-again-";

/// How long a file that can be read only whole must have been left alone.
pub(super) const SETTLE: Duration = Duration::from_secs(1);
/// How long `--once` waits for files that are being written.
const ONCE_WAITS: Duration = Duration::from_millis(2500);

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

/// What the run before this one left.
pub(super) struct Inherited {
    /// The stored settings, by which format 1 read its files.
    pub settings: Settings,
    /// The deliveries of the lab sheets that format 1 took in.
    pub sheets: BTreeSet<Digest>,
    /// False after a restore from backup, say. That a file is missing then says nothing of it.
    pub has_inbox: bool,
}

/// What is stored of each piece of input in a folder.
pub(super) trait FilePosition: Serialize {
    /// Starts its key in the journal's state.
    const KEY: &str;

    /// Takes a later version as its correction, if it is one. Returns whether this changes anything.
    fn yield_to(&mut self, later: &Self, feed: &dyn AnyFeed) -> bool;
}

/// A folder of single files or of bundles. `Q` is what its reader has yet to do.
pub(super) struct Inbox<'a, P, Q> {
    pub context: &'a SourceContext,
    pub feed: Arc<dyn AnyFeed>,
    pub kind: Kind,
    pub folder: Folder,
    pub settings: Arc<Settings>,
    /// By the main file's path from the farm's folder.
    pub positions: BTreeMap<String, P>,
    /// By the same: why a file is not read as it now should be.
    pub faults: BTreeMap<String, String>,
    pub delivery: Delivery,
    pub queue: Q,
}

/// What a round has left to do.
pub(super) struct Left {
    /// The files that are still being written.
    pub waiting: Vec<PathBuf>,
    pub is_reading: bool,
}

impl<'a, P: FilePosition, Q: Default> Inbox<'a, P, Q> {
    pub fn new(
        context: &'a SourceContext,
        feed: Arc<dyn AnyFeed>,
        positions: BTreeMap<String, P>,
    ) -> Self {
        let kind = feed.format().kind;
        let folder = Folder::new(context.farm.inbox(kind), !context.is_once());
        let (settings, faults) = (context.config().settings, BTreeMap::new());
        let (delivery, queue) = Default::default();
        Inbox { context, feed, kind, folder, settings, positions, faults, delivery, queue }
    }

    /// Runs a round for each look at the folder, until the run ends or with `--once` all is read.
    ///
    /// A round gets what has changed, and the settings of the round before it, if there was one.
    pub fn watch(
        mut self,
        mut round: impl FnMut(&mut Self, Found, Option<&Settings>) -> Result<Left>,
    ) -> Result<()> {
        let (context, started) = (self.context, Instant::now());
        let (mut reporter, mut earlier, mut rounds) = (FolderFaults::new(self.kind), None, 0);
        loop {
            // Judged before the look, since a file may come to rest while a round is held up.
            let has_waited = rounds >= 2 && started.elapsed() > ONCE_WAITS;
            let found = self.folder.poll();
            // Taken after the look, so that no file is read by settings that ended before it came.
            if !context.is_once() {
                self.settings = context.config().settings;
            }
            let Left { waiting, is_reading } = round(&mut self, found, earlier.as_deref())?;
            context.send(&mut self.delivery)?;
            let faults = self.faults.iter().map(|(file, problem)| Fault::new(file, problem));
            reporter.state(context, &self.folder, faults)?;
            rounds += 1;
            if context.is_once() && !is_reading && (waiting.is_empty() || has_waited) {
                return context.notify(waiting.iter().map(|file| {
                    let file = context.farm.name_of(file);
                    format!("{file} is still being written; a later run reads the rest")
                }));
            }
            context.pause(POLL)?;
            earlier = Some(Arc::clone(&self.settings));
        }
    }

    /// A file's path from the farm's folder, and the name that mappings know it by.
    pub fn names(&self, path: &Path) -> (String, String) {
        let farm = &self.context.farm;
        (farm.name_of(path), name_below(&farm.inbox(self.kind), path))
    }

    pub fn read_settings(&self, name: &str) -> ReadSettings {
        ReadSettings::of(&self.settings, self.feed.format(), name)
    }

    /// Has a file's position committed as it now is, or its absence.
    pub fn store(&mut self, file: &str) -> Result<()> {
        self.delivery.set_position(format!("{}{file}", P::KEY), &self.positions.get(file))
    }

    /// Lets a version that `send` brought mend those that were in the inbox before it.
    pub fn replace_earlier_versions(&mut self, path: &Path, later: &P) -> Result<()> {
        let ((file, name), kind) = (self.names(path), self.kind);
        let (first, sent) = (format!("inbox/{kind}/{name}"), format!("inbox/{kind}/{SENT}"));
        if !file.starts_with(&sent) {
            return Ok(());
        }
        let is_version = |other: &&String| {
            other[sent.len()..].split_once('/').is_some_and(|(_, own)| own == name)
        };
        let others = self.positions.range(sent.clone()..file).map(|(other, _)| other);
        let versions: Vec<_> = others.filter(is_version).cloned().collect();
        for file in [first].into_iter().chain(versions) {
            if self.positions.get_mut(&file).is_some_and(|own| own.yield_to(later, &*self.feed)) {
                self.store(&file)?;
                self.delivery.forget(InputId::new(&file));
                self.faults.remove(&file);
            }
        }
        Ok(())
    }
}
