//! The sources of input. Each runs on its own thread, so a slow one holds up no other.
//!
//! A source decodes by a [`Feed`], and sends its position in one [`Delivery`] with the records
//! before it. The two are committed together. The queue to the driver is short, so a source waits
//! while the driver is behind.

mod bundles;
mod context;
mod decode;
mod delivery;
mod erased;
mod faults;
mod feed;
mod feeds;
mod file;
mod files;
mod growing;
mod guard;
mod inbox;
mod inspect;
mod kafka;
mod lanes;
mod layouts;
mod messages;
mod position;
mod pushed;
mod read_settings;
mod remap;
mod run;
mod slow;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use soilflow_kafka::{Partition, Position};
use soilflow_records::Kind;
use soilflow_settings::Settings;
use soilflow_store::{Journal, Storage};

pub use context::{POLL, Reporter, SourceContext};
pub use decode::{Decoder, Failure, Input, check_archive};
pub use delivery::{Delivery, Place};
pub(crate) use delivery::{RejectChange, WHOLE_FILE};
pub(crate) use erased::AnyFeed;
pub use feed::*;
pub use feeds::Feeds;
pub use file::read_at_most;
pub(crate) use inbox::SENT;
pub use inspect::{Inspection, inspect};
pub(crate) use kafka::KEY as KAFKA;
pub use pushed::{Decoded, Receipt};
pub use run::{NewClaim, Origin, Run};
pub use soilflow_inbox::Bundle;

use crate::journal::{Additions, InputId, State};
use crate::{Config, Farm, FarmFile, Options, Until};
use inbox::{name_below, recording};
use lanes::Lane;

/// How many deliveries may wait for the driver before the sources do.
const QUEUE: usize = 8;

/// The files with this in their name that refuse their new mapping.
pub(crate) fn refusing_files(journal: &Journal, name: &str) -> Result<Vec<String>> {
    let positions = State::load(journal)?.under::<position::Position>(position::KEY)?.into_iter();
    let refusing = positions.filter(|(file, own)| own.refusal.is_some() && file.contains(name));
    Ok(refusing.map(|(file, _)| file).collect())
}

/// Has a file read from its start when the sources next start. With `is_forced`, by its new
/// mapping, whatever that loses.
pub(crate) fn mark_for_retry(
    state: &State,
    file: &str,
    is_forced: bool,
    additions: &mut Additions,
) -> Result<()> {
    let key = format!("{}{file}", position::KEY);
    match state.get::<position::Position>(&key)? {
        Some(own) => additions
            .set(key, &position::Position { stamp: None, is_retried: true, is_forced, ..own }),
        None => additions.unset(format!("{}{file}", bundles::KEY)),
    }
}

/// The stored positions of the files of one kind, by their path from the farm's folder.
fn positions_in<P: serde::de::DeserializeOwned>(
    state: &State,
    key: &str,
    kind: Kind,
) -> Result<BTreeMap<String, P>> {
    let folder = format!("inbox/{kind}/");
    let own = state.under(&format!("{key}{folder}"))?.into_iter();
    Ok(own.map(|(name, position)| (format!("{folder}{name}"), position)).collect())
}

/// The source of the claims that came from a file of the inbox.
fn source_in_inbox(farm: &Farm, path: &Path) -> Option<String> {
    let kind = Kind::ALL.into_iter().find(|kind| path.starts_with(farm.inbox(*kind)))?;
    Some(format!("inbox/{kind}/{}", name_below(&farm.inbox(kind), path)))
}

/// The source of the claims that came from an input.
pub(crate) fn source_of(farm: &Farm, input: &InputId) -> String {
    let source = source_in_inbox(farm, &farm.root().join(&*input.source));
    source.unwrap_or_else(|| input.name().to_string())
}

/// What to retract for a file that the user names: by its name, or by a path that may lead into
/// the inbox.
pub fn name_to_retract(farm: &Farm, path: &Path) -> String {
    let Ok(real) = path.canonicalize().or_else(|_| farm.root().join(path).canonicalize()) else {
        return path.to_string_lossy().into_owned();
    };
    let main = recording(&real).map_or(real, |[meta, _]| meta);
    source_in_inbox(farm, &main)
        .unwrap_or_else(|| main.file_name().unwrap_or_default().to_string_lossy().into_owned())
}

/// The driver's end of all sources.
pub(crate) struct Sources {
    receiver: Receiver<Result<Delivery>>,
    context: SourceContext,
    /// A delivery that must start an epoch.
    waiting: Option<Delivery>,
    are_done: bool,
}

impl Sources {
    /// With no source yet, and the context to give them.
    fn new(
        farm: &Farm,
        options: &Options,
        config: &Config,
        storage: Option<&Storage>,
    ) -> (Sources, SourceContext) {
        let (sender, receiver) = sync_channel(QUEUE);
        let context = SourceContext {
            farm: farm.clone(),
            options: options.clone(),
            feeds: farm.registry().feeds(),
            config: Arc::new(Mutex::new(config.clone())),
            storage: storage.cloned(),
            sender: None,
            is_over: Arc::default(),
        };
        let sending = SourceContext { sender: Some(sender), ..context.clone() };
        (Sources { receiver, context, waiting: None, are_done: false }, sending)
    }

    pub fn start(
        farm: &Farm,
        options: &Options,
        config: &Config,
        state: &State,
        journal: &Journal,
        storage: &Storage,
    ) -> Result<Sources> {
        let (sources, context) = Sources::new(farm, options, config, Some(storage));
        let feeds = context.feeds;
        feeds.all.iter().try_for_each(|feed| feed.restore(journal))?;
        if options.until == Until::Answered {
            return Ok(sources);
        }
        let stored = state.get::<String>(FarmFile::Settings.name())?.unwrap_or_default();
        let inherited = Arc::new(inbox::Inherited {
            settings: Settings::parse(&stored).unwrap_or_default(),
            sheets: state.format_1_sheets.clone(),
            has_inbox: farm.root().join("inbox").is_dir(),
        });
        guard::prepare(farm);
        for feed in feeds.firsts() {
            let (InputFormat { kind, shape, .. }, feed) = (feed.format(), Arc::clone(feed));
            // The folder's reader reports whatever is in its way.
            let (_, inherited) = (std::fs::create_dir_all(farm.inbox(kind)), inherited.clone());
            if shape.is_bundle() {
                let own = positions_in(state, bundles::KEY, kind)?;
                context.spawn("the inbox", move |it| bundles::read(it, feed, own, &inherited))?;
            } else {
                let own = positions_in(state, position::KEY, kind)?;
                context.spawn("the inbox", move |it| files::read(it, feed, own, &inherited))?;
            }
        }
        context.spawn("the inbox", faults::watch_strays)?;
        lanes::start(&context, &Lane::ALL, &state.under(kafka::KEY)?)?;
        feeds.sources.iter().try_for_each(|start| start(&context, state))?;
        Ok(sources)
    }

    /// Those of a process that does not commit: its share of the partitions.
    pub fn follow(
        farm: &Farm,
        options: &Options,
        config: &Config,
        positions: BTreeMap<String, Position>,
    ) -> Result<Sources> {
        let (sources, context) = Sources::new(farm, options, config, None);
        lanes::start(&context, &[Lane::Records], &positions)?;
        Ok(sources)
    }

    /// Starts again from the journal's positions. What had been read beyond them is read again.
    pub fn restart(&mut self, state: &State, journal: &Journal) -> Result<()> {
        let SourceContext { farm, options, storage, .. } = &self.context;
        let storage = storage.as_ref().context("only the first process restarts its sources")?;
        let config = self.context.config();
        *self = Sources::start(farm, options, &config, state, journal, storage)?;
        Ok(())
    }

    /// Decodes the first of some messages again, and says which of them the broker still had.
    pub fn read_again(
        &self,
        partition: &Partition,
        offsets: &BTreeSet<i64>,
    ) -> Result<(Delivery, BTreeSet<i64>)> {
        kafka::read_again(&self.context, partition, offsets)
    }

    pub fn configure(&self, config: &Config) {
        self.context.config.lock().unwrap_or_else(PoisonError::into_inner).clone_from(config);
    }

    /// The next delivery. One that withdraws stored records waits until the epoch `is_fresh`,
    /// since it looks them up in the journal.
    pub fn next(&mut self, timeout: Duration, is_fresh: bool) -> Result<Option<Delivery>> {
        if self.are_done {
            std::thread::sleep(timeout);
        } else if self.waiting.is_none() {
            match self.receiver.recv_timeout(timeout) {
                Ok(delivery) => self.waiting = Some(delivery?),
                Err(cause) => self.are_done = cause == RecvTimeoutError::Disconnected,
            }
        }
        Ok(self.waiting.take_if(|delivery| is_fresh || delivery.withdrawn.is_empty()))
    }

    /// Whether a delivery waits for the epoch to end.
    pub fn is_waiting(&self) -> bool {
        self.waiting.is_some()
    }

    /// Whether every source has ended, and all that it sent has been taken.
    pub fn are_done(&self) -> bool {
        self.are_done
    }
}

impl Drop for Sources {
    fn drop(&mut self) {
        self.context.is_over.store(true, Ordering::Relaxed);
    }
}
