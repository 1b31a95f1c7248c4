//! An inbox folder of recordings, tables or sheets: which file to read when.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use soilflow_inbox::Found;
use soilflow_records::Digest;
use soilflow_settings::Settings;

use super::context::SourceContext;
use super::delivery::Place;
use super::erased::AnyFeed;
use super::file::{Arrival, Contents};
use super::inbox::{Inbox, Inherited, Left, SETTLE, Writers};
use super::position::Position;
use super::read_settings::ReadSettings;
use super::slow::SlowFiles;
use crate::journal::InputId;

/// How long a live run gives a last line to get its end, or half a recording its other half.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
struct Queue {
    pending: BTreeSet<PathBuf>,
    /// Files to look at again, though they may not change.
    later: BTreeMap<String, Instant>,
    slow: SlowFiles,
    contents: Contents,
}

pub(super) fn read(
    context: &SourceContext,
    feed: Arc<dyn AnyFeed>,
    positions: BTreeMap<String, Position>,
    inherited: &Inherited,
) -> Result<()> {
    Inbox::<_, Queue>::new(context, feed, positions).watch(|inbox, found, earlier| {
        let gone = match earlier {
            None => inbox.start(found, inherited)?,
            Some(earlier) => inbox.follow(found, earlier),
        };
        inbox.read_pending()?;
        // After the new files, one of which may be the same file under another name.
        inbox.forget(gone)?;
        let Queue { pending, slow, .. } = &inbox.queue;
        Ok(Left { waiting: pending.iter().cloned().collect(), is_reading: !slow.is_idle() })
    })
}

impl Inbox<'_, Position, Queue> {
    /// Notes every file. Returns those that have been deleted since the last run.
    fn start(&mut self, found: Found, inherited: &Inherited) -> Result<Vec<String>> {
        let farm = &self.context.farm;
        self.queue.pending = found.changed.iter().map(|path| self.feed.parts(path).main).collect();
        let present: HashSet<_> =
            self.queue.pending.iter().map(|path| farm.name_of(path)).collect();
        let mut gone = Vec::new();
        for (file, mut position) in std::mem::take(&mut self.positions) {
            let (path, is_format_1) = (farm.root().join(&file), position.settings.is_none());
            let name = self.names(&path).1;
            // Format 1 went on listing a file as rejected after it was mended.
            let was_read =
                inherited.sheets.contains(&position.delivery) || position.has_read_rows();
            if is_format_1 && was_read {
                self.delivery.clear_rejects_at(Place::file(&file));
            }
            if !present.contains(&file) && !self.folder.is_out_of_sight(&path) {
                // Format 1 told its users that they may delete a file, and its rejects would stay.
                if !inherited.has_inbox || is_format_1 {
                    self.store(&file)?;
                    continue;
                }
                gone.push(file.clone());
            }
            let format = self.feed.format();
            (position.settings)
                .get_or_insert_with(|| ReadSettings::of(&inherited.settings, format, &name));
            let source: Arc<str> = format!("inbox/{}/{name}", self.kind).into();
            let content = position.progress.as_ref().map(|own| (own.digest, source));
            self.queue.contents.lock().unwrap_or_else(PoisonError::into_inner).extend(content);
            self.keep(file.clone(), position);
            if is_format_1 {
                self.store(&file)?;
            }
        }
        Ok(gone)
    }

    /// Notes what is to be read. Returns the files that have been deleted.
    fn follow(&mut self, found: Found, earlier: &Settings) -> Vec<String> {
        let (farm, main) = (&self.context.farm, |path: &PathBuf| self.feed.parts(path).main);
        if !self.context.is_once() {
            let is_remapped = earlier.mappings != self.settings.mappings
                || earlier.time_zone != self.settings.time_zone;
            let remapped = self.folder.files().take_while(|_| is_remapped);
            let changed = found.changed.iter().chain(remapped).map(main);
            let due = self.queue.later.extract_if(.., |_, at| *at <= Instant::now());
            self.queue.pending.extend(due.map(|(file, _)| farm.root().join(file)).chain(changed));
        }
        found.gone.iter().map(|path| farm.name_of(&main(path))).collect()
    }

    fn forget(&mut self, gone: Vec<String>) -> Result<()> {
        for file in gone {
            let parts = self.feed.parts(&self.context.farm.root().join(&file)).files;
            if parts.iter().any(|part| self.folder.stamp(part).is_some()) {
                continue;
            }
            let Some(position) = self.positions.remove(&file) else { continue };
            if let Some(progress) = position.progress {
                let contents = self.queue.contents.lock();
                contents.unwrap_or_else(PoisonError::into_inner).remove(&progress.digest);
            }
            self.queue.later.remove(&file);
            self.faults.remove(&file);
            self.store(&file)?;
            self.delivery.clear_rejects(InputId::new(&file));
        }
        Ok(())
    }

    fn keep(&mut self, file: String, position: Position) {
        self.queue.later.extend(position.look_again.map(|at| (file.clone(), at)));
        match position.refusal.as_ref().filter(|_| !position.is_replaced) {
            Some((_, problem)) => self.faults.insert(file.clone(), problem.clone()),
            None => self.faults.remove(&file),
        };
        self.positions.insert(file, position);
    }

    fn read_pending(&mut self) -> Result<()> {
        self.collect_slow(Duration::ZERO)?;
        // Of two files that disagree, the one written last is received last.
        let mut queue = Vec::from_iter(std::mem::take(&mut self.queue.pending));
        queue.sort_by_cached_key(|path| self.folder.stamp(path).map(|stamp| stamp.modified()));
        let (context, writers, mut is_held) = (self.context, Writers::now(), false);
        for path in queue {
            let Some(arrival) = self.arrival(&path, &writers) else { continue };
            let mut position = self.positions.get(&arrival.file).cloned().unwrap_or_default();
            let is_whole = arrival.parts.iter().all(|part| self.folder.stamp(part).is_some());
            let rest_needed = if is_whole { SETTLE } else { arrival.patience };
            if !arrival.is_table() && arrival.at_rest_for < rest_needed
                || position.is_waiting_on(&arrival)
            {
                self.queue.pending.insert(path);
            } else if !self.queue.slow.lets_pass(context, &arrival, &position, is_held) {
                is_held |= !self.queue.slow.is_reading(&arrival);
                self.queue.pending.insert(path);
            } else if SlowFiles::may_be_slow(&arrival, &position) {
                context.send(&mut self.delivery)?;
                self.queue.slow.start(context, arrival, position)?;
                self.collect_slow(SETTLE)?;
            } else {
                let is_finished = arrival.read(context, &mut position, &mut self.delivery)?;
                self.settle(&arrival, position, is_finished)?;
                context.send_if_full(&mut self.delivery)?;
            }
        }
        Ok(())
    }

    fn collect_slow(&mut self, patience: Duration) -> Result<()> {
        while let Some((arrival, position, is_finished)) = self.queue.slow.finished(patience)? {
            self.settle(&arrival, position, is_finished)?;
            self.forget(vec![arrival.file.clone()])?;
        }
        Ok(())
    }

    /// `None` if there is nothing new to read.
    fn arrival(&self, path: &Path, writers: &Writers) -> Option<Arrival> {
        let (folder, parts) = (&self.folder, self.feed.parts(path).files);
        let stamps: Vec<_> = parts.iter().map(|part| folder.stamp(part)).collect();
        let (file, name) = self.names(path);
        let (stamp, settings) = (Digest::of(&stamps), self.read_settings(&name));
        let is_covered =
            self.positions.get(&file).is_some_and(|own| own.covers(stamp, settings.digest()));
        if is_covered || stamps.iter().all(Option::is_none) || folder.is_out_of_sight(path) {
            return None;
        }
        let present: Vec<_> =
            parts.iter().filter(|part| folder.stamp(part).is_some()).cloned().collect();
        Some(Arrival {
            feed: Arc::clone(&self.feed),
            format: self.feed.format(),
            parts,
            file,
            name,
            stamp,
            size: stamps.iter().flatten().map(|own| own.size).sum(),
            settings,
            at_rest_for: writers.at_rest_for(folder, &present),
            patience: if self.context.is_once() { SETTLE } else { PATIENCE },
            contents: Arc::clone(&self.queue.contents),
        })
    }

    /// Follows the reading of a file.
    fn settle(&mut self, arrival: &Arrival, position: Position, is_finished: bool) -> Result<()> {
        if is_finished {
            self.replace_earlier_versions(&arrival.parts[0], &position)?;
        } else {
            self.queue.pending.insert(arrival.parts[0].clone());
        }
        self.keep(arrival.file.clone(), position);
        Ok(())
    }
}
