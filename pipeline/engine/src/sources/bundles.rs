//! An inbox folder whose pieces of input may each be several files that come in any order.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use soilflow_inbox::{Bundle, Stamp};
use soilflow_records::{Digest, Fault};

use super::context::SourceContext;
use super::decode::{Failure, Input};
use super::delivery::{Delivery, Place};
use super::erased::AnyFeed;
use super::feed::Files;
use super::guard::JointTrial;
use super::inbox::{FilePosition, Inbox, Inherited, Left, SETTLE, Writers};
use super::run::Origin;
use crate::journal::{Columns, InputId};

pub(super) const KEY: &str = "bundle/";
const RETRY: Duration = Duration::from_secs(60);

/// A bundle as it was last read.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Position {
    files: BTreeMap<String, Option<Stamp>>,
    mapping: Digest,
    /// The feed's permissions when some of it was rejected. Under others it may not be.
    rejected_under: Option<Vec<String>>,
    source: String,
    #[serde(alias = "scenes")]
    keys: Vec<Value>,
    /// Of what its records and rejects said.
    outcome: Digest,
    /// Whether `send` has brought a version that corrects it.
    is_replaced: bool,
    /// False in format 1, whose users could delete a file and keep its rejects.
    is_watched: bool,
}

impl Position {
    /// Whether no file has been added or changed. Files may be taken away, since their copies are
    /// kept, unless that may mend a bundle that gave nothing.
    fn has_files_of(&self, now: &Position) -> bool {
        let is_known = |(file, stamp): (&String, &Option<Stamp>)| {
            stamp.is_none() || self.files.get(file) == Some(stamp)
        };
        now.files.iter().all(is_known) && (!self.keys.is_empty() || self.files == now.files)
    }

    /// Format 1 went on listing a bundle as rejected after it was mended.
    fn has_stale_rejects(&self) -> bool {
        !self.is_watched && self.rejected_under.is_none()
    }

    fn covers(&self, now: &Position, permissions: &[String]) -> bool {
        let permits_no_more = self.rejected_under.as_ref().is_none_or(|own| own == permissions);
        self.has_files_of(now)
            && (self.is_replaced || self.mapping == now.mapping && permits_no_more)
    }
}

impl FilePosition for Position {
    const KEY: &str = KEY;

    /// Another field's file of the same name gives other keys.
    fn yield_to(&mut self, later: &Position, _: &dyn AnyFeed) -> bool {
        let is_mended =
            !later.keys.is_empty() && self.keys.iter().all(|key| later.keys.contains(key));
        is_mended && !std::mem::replace(&mut self.is_replaced, true)
    }
}

/// The bundles to look at, each with when to try it.
type Queue = Vec<(Bundle, Instant)>;

pub(super) fn read(
    context: &SourceContext,
    feed: Arc<dyn AnyFeed>,
    positions: BTreeMap<String, Position>,
    inherited: &Inherited,
) -> Result<()> {
    Inbox::<_, Queue>::new(context, feed, positions).watch(|inbox, found, earlier| {
        let is_first = earlier.is_none();
        let mut has_changed =
            earlier.is_some_and(|own| *own != *inbox.settings) || !found.changed.is_empty();
        if is_first || !found.gone.is_empty() {
            has_changed |= inbox.forget_deleted(!is_first || inherited.has_inbox)?;
        }
        if has_changed && (is_first || !context.is_once()) {
            inbox.group_files();
        }
        inbox.read_pending()?;
        let waiting = inbox.queue.iter().map(|(bundle, _)| bundle.main.clone()).collect();
        Ok(Left { waiting, is_reading: false })
    })
}

impl Inbox<'_, Position, Queue> {
    /// Drops the positions of the main files that are gone, and if they `were_deleted` their rejects.
    ///
    /// Returns whether a bundle that gave nothing has lost a part, which may have been its fault.
    fn forget_deleted(&mut self, were_deleted: bool) -> Result<bool> {
        let Inbox { context, folder, positions, delivery, .. } = self;
        let is_there = |file: &String| {
            let path = context.farm.root().join(file);
            folder.stamp(&path).is_some() || folder.is_out_of_sight(&path)
        };
        for (main, position) in positions.extract_if(.., |main, _| !is_there(main)) {
            delivery.set_position(format!("{KEY}{main}"), &())?;
            if were_deleted && position.is_watched || position.has_stale_rejects() {
                delivery.clear_rejects(InputId::new(&main));
            }
        }
        for (main, position) in positions.iter_mut().filter(|(_, own)| !own.is_watched) {
            if position.has_stale_rejects() {
                delivery.clear_rejects(InputId::new(main));
            }
            position.is_watched = true;
            delivery.set_position(format!("{KEY}{main}"), position)?;
        }
        self.faults.retain(|main, _| is_there(main));
        self.queue.retain(|(bundle, _)| is_there(&context.farm.name_of(&bundle.main)));
        context.send(delivery)?;
        Ok(positions.values().any(|own| own.keys.is_empty() && !own.files.keys().all(is_there)))
    }

    fn group_files(&mut self) {
        let (farm, folder) = (&self.context.farm, &self.folder);
        let bundles = self.feed.bundles(folder.files().cloned().collect());
        let mains: BTreeSet<_> = bundles.iter().map(|own| farm.name_of(&own.main)).collect();
        self.faults.retain(|main, _| mains.contains(main));
        self.queue = bundles.into_iter().map(|bundle| (bundle, Instant::now())).collect();
        self.queue.sort_by_cached_key(|(bundle, _)| {
            bundle.files.iter().filter_map(|file| Some(folder.stamp(file)?.modified())).max()
        });
    }

    fn read_pending(&mut self) -> Result<()> {
        let (context, writers) = (self.context, Writers::now());
        let permissions = self.feed.permissions(&self.settings);
        let mut queue = std::mem::take(&mut self.queue).into_iter();
        let mut trial = JointTrial::default();
        while let Some((bundle, due)) = queue.next() {
            let (main, position) = (context.farm.name_of(&bundle.main), self.describe(&bundle));
            if self.is_read(&bundle, &position, &permissions) {
                self.faults.remove(&main);
            } else if due > Instant::now()
                || writers.at_rest_for(&self.folder, &bundle.files) < SETTLE
            {
                self.queue.push((bundle, due));
            } else {
                let next = queue.as_slice().iter().map(|(own, _)| own);
                let next = next.filter(|own| !self.is_read(own, &self.describe(own), &permissions));
                trial.cover(&context.farm, &*self.feed, &bundle, next);
                match self.decode(&bundle, &position, &trial)? {
                    Ok(decoded) => self.take_in(&bundle, position, decoded)?,
                    Err(cause) => {
                        context.fail_if_once(&Fault::new(&main, &cause))?;
                        self.faults
                            .insert(main, format!("{cause}. It is tried again every minute"));
                        let later = (bundle, Instant::now() + RETRY);
                        self.queue.extend((!context.is_once()).then_some(later));
                    }
                }
            }
        }
        Ok(())
    }

    fn is_read(&self, bundle: &Bundle, now: &Position, permissions: &[String]) -> bool {
        let known = self.positions.get(&self.context.farm.name_of(&bundle.main));
        known.is_some_and(|own| own.covers(now, permissions))
    }

    fn describe(&self, bundle: &Bundle) -> Position {
        let (farm, name) = (&self.context.farm, self.names(&bundle.main).1);
        let files = bundle.files.iter().map(|file| (farm.name_of(file), self.folder.stamp(file)));
        Position {
            files: files.collect(),
            mapping: self.read_settings(&name).digest(),
            source: format!("inbox/{}/{name}", self.kind),
            is_watched: true,
            ..Position::default()
        }
    }

    /// The inner error is a fault that may pass.
    fn decode(
        &self,
        bundle: &Bundle,
        position: &Position,
        trial: &JointTrial,
    ) -> Result<Result<Delivery, Failure>> {
        let (context, feed, (main, name)) = (self.context, &*self.feed, self.names(&bundle.main));
        let (settings, version) = (self.read_settings(&name), Digest::of(&position.files));
        let format = feed.format();
        let input = Input {
            origin: &Origin { source: position.source.as_str().into(), delivery: version },
            place: &|| Place::file(&main),
            context: settings.context(&format, &name, context.options.now()),
        };
        let known = self.positions.get(&main);
        let known = known.filter(|own| own.files.get(&main) == position.files.get(&main));
        let (root, earlier_key) =
            (&context.farm.inbox(self.kind), known.and_then(|own| own.keys.first()));
        let mut delivery = Delivery::default();
        let (decoded, account) = context.with_site(|site| {
            input.accounted(|input| {
                let _marker = trial.admit(&context.farm, feed, bundle, version)?;
                let files = Files { bundle, root, earlier_key };
                context.feeds.decode_files(feed, input, files, site, &mut delivery)
            })
        })?;
        let columns =
            Columns::new(self.kind, Some(&name), Digest::of(&(version, position.mapping)));
        delivery.account(InputId::new(&main), columns, account);
        Ok(input.settle(decoded, &mut delivery).map(|()| delivery))
    }

    fn take_in(
        &mut self,
        bundle: &Bundle,
        mut position: Position,
        mut new: Delivery,
    ) -> Result<()> {
        let (main, mut records) = (self.context.farm.name_of(&bundle.main), Vec::new());
        for feed in self.context.feeds.of(self.kind) {
            feed.records(&mut new, 0, &mut |record| {
                position.keys.push(record.key());
                records.push(record.stored_digest());
            });
        }
        let reasons: Vec<_> = new.rejects_since(0).map(|(_, reason)| reason).collect();
        // As format 1 hashed it, so that its files may be touched too.
        let said = reasons.iter().map(Digest::of).chain(records);
        position.outcome = Digest::of(&Vec::from_iter(said.map(Some)));
        position.rejected_under = reasons.first().map(|_| self.feed.permissions(&self.settings));
        self.faults.remove(&main);
        match (self.positions.get(&main), reasons.first()) {
            (Some(known), Some(reason))
                if known.mapping != position.mapping
                    && known.has_files_of(&position)
                    && known.keys.len() > position.keys.len() =>
            {
                let problem = "it no longer reads under its new mapping, so it stays as it was \
                               read before. Mend farm.toml";
                self.faults.insert(main, format!("{problem}: {reason}"));
                return Ok(());
            }
            // Files that were only touched, as by restoring a backup, must not undo their retraction.
            (Some(known), _) if known.outcome == position.outcome => {
                position.keys.clone_from(&known.keys);
            }
            _ => {
                // A part may have been rejected on its own, before the others came.
                let parts = BTreeSet::from_iter(position.files.keys().chain([&main]).cloned());
                self.supersede(&main, &parts, &mut position)?;
                parts.iter().for_each(|part| new.replace_rejects(0, InputId::new(part), None));
                self.delivery.append_claims(&mut new);
                self.delivery.rejects.append(&mut new.rejects);
                self.replace_earlier_versions(&bundle.main, &position)?;
            }
        }
        self.delivery.columns.append(&mut new.columns);
        self.delivery.due.append(&mut new.due);
        self.positions.insert(main.clone(), position);
        self.store(&main)?;
        self.context.send(&mut self.delivery)
    }

    /// Withdraws what a bundle's parts gave before their metadata or mask had come: those pixels are
    /// not another scene. A main file that has itself been replaced is one, and what it gave stays.
    fn supersede(
        &mut self,
        main: &String,
        parts: &BTreeSet<String>,
        position: &mut Position,
    ) -> Result<()> {
        let gave_nothing = position.keys.is_empty();
        for part in parts {
            let Some(earlier) = self.positions.get_mut(part) else { continue };
            if earlier.files.get(part) != position.files.get(part) {
                continue;
            }
            if gave_nothing {
                position.keys.extend(earlier.keys.iter().filter(|_| part == main).cloned());
                continue;
            }
            let origin =
                Origin { source: earlier.source.as_str().into(), delivery: Digest::default() };
            for key in earlier.keys.drain(..) {
                let feeds = self.context.feeds.of(self.kind);
                feeds.for_each(|feed| feed.withdraw(&origin, &key, &mut self.delivery));
            }
            self.store(part)?;
        }
        Ok(())
    }
}
