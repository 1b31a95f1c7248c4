//! The sources of input. Each runs on its own thread, so a slow one holds up no other.
//!
//! A source sends its position with the records before it, and the two are committed together.

mod bundles;
mod decode;
mod delivery;
mod growing;
mod inbox;
mod kafka;
mod measuring;
mod messages;
mod stac;
mod surveys;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use soilflow_kafka::{Partition, Position};
use soilflow_records::Kind;
use soilflow_store::Blobs;
use soilflow_tables::Reject;

pub use decode::file_context;
pub(crate) use delivery::{Delivery, Item, Origin};
pub(crate) use inbox::{SENT, name_below, recording};
pub(crate) use kafka::KEY as KAFKA;
pub(crate) use messages::message_of;
pub(crate) use surveys::{bundles, companions};

use crate::config::Config;
use crate::dataflow::Meter;
use crate::journal::State;
use crate::{Farm, Options, Until};

/// How many deliveries may wait for the driver before the sources do.
const QUEUE: usize = 8;
/// A scene may take minutes to copy or reach, so scenes have sources of their own.
pub(crate) const QUICK_KINDS: [Kind; 4] = [Kind::Chirps, Kind::Vnir, Kind::Probes, Kind::Samples];

const SLOW_KINDS: [Kind; 6] =
    [Kind::Scenes, Kind::Eca, Kind::Elevation, Kind::SoilMaps, Kind::Drone, Kind::Yield];

/// The keys in the journal's state under which a file's position may be.
pub(crate) fn position_keys(file: &str) -> [String; 2] {
    [inbox::KEY, bundles::KEY].map(|prefix| format!("{prefix}{file}"))
}

/// The source of the claims that came from the same file as a reject.
pub(crate) fn source_of(farm: &Farm, reject: &Reject) -> String {
    let path = farm.root().join(&*reject.source);
    match Kind::ALL.into_iter().find(|kind| path.starts_with(farm.inbox(*kind))) {
        Some(kind) => format!("inbox/{kind}/{}", name_below(&farm.inbox(kind), &path)),
        None => format!("{}/{}", reject.source, messages::file_of(reject).unwrap_or_default()),
    }
}

/// What a source has of the run.
#[derive(Clone)]
struct Feed {
    farm: Farm,
    options: Options,
    config: Arc<Mutex<Config>>,
    /// Only the process that commits has these. The others measure captures when they are polled.
    leader: Option<(Blobs, Meter)>,
    /// `None` in the feed that the driver keeps, so that the sources' end shows.
    sender: Option<SyncSender<Result<Delivery>>>,
    is_over: Arc<AtomicBool>,
}

impl Feed {
    fn photos(&self) -> Result<&Blobs> {
        self.leader.as_ref().map(|(photos, _)| photos).context("this process stores no photos")
    }

    fn hand_in(&self, delivery: Result<Delivery>) -> Result<()> {
        self.sender
            .as_ref()
            .and_then(|sender| sender.send(delivery).ok())
            .context("the run is over")
    }

    fn config(&self) -> Config {
        self.config.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Whether to end once all that is there has been read.
    fn is_once(&self) -> bool {
        self.options.until != Until::Stopped
    }

    fn meter(&self) -> Option<&Meter> {
        self.leader.as_ref().map(|(_, meter)| meter)
    }

    fn send(&self, delivery: &mut Delivery) -> Result<()> {
        let mut delivery = std::mem::take(delivery);
        self.meter().map_or(Ok(()), |meter| delivery.measure_all(meter))?;
        if delivery.is_empty() { Ok(()) } else { self.hand_in(Ok(delivery)) }
    }

    /// Sets the workers to its captures, and says whether it must be sent now.
    fn is_full(&self, delivery: &mut Delivery) -> Result<bool> {
        self.meter().map_or(Ok(()), |meter| delivery.measure_some(meter))?;
        Ok(delivery.is_full(self.options.epoch_records))
    }

    fn send_if_full(&self, delivery: &mut Delivery) -> Result<()> {
        if self.is_full(delivery)? { self.send(delivery) } else { Ok(()) }
    }

    /// Reports a fault that may pass. It fails a run that was to take in everything.
    fn trouble(&self, cause: String) -> Result<()> {
        self.send(&mut match self.is_once() {
            true => Delivery { failure: Some(cause), ..Delivery::default() },
            false => {
                Delivery { notices: vec![format!("{cause}; trying again")], ..Delivery::default() }
            }
        })
    }

    fn pause(&self, span: Duration) -> Result<()> {
        std::thread::sleep(span);
        if self.is_over.load(Ordering::Relaxed) { Err(anyhow!("the run is over")) } else { Ok(()) }
    }

    fn spawn(
        &self,
        name: &'static str,
        source: impl FnOnce(&Feed) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let feed = self.clone();
        std::thread::Builder::new().name(name.into()).spawn(move || {
            if let Err(error) =
                crate::tasks::guarded(|| source(&feed)).map_err(|cause| anyhow!(cause)).flatten()
            {
                // If the driver is gone, that is the error, and nobody needs to hear of it.
                drop(feed.hand_in(Err(error.context(format!("cannot read {name}")))));
            }
        })?;
        Ok(())
    }
}

/// The driver's end of all sources.
pub(crate) struct Sources {
    receiver: Receiver<Result<Delivery>>,
    feed: Feed,
    /// A delivery that must start an epoch.
    waiting: Option<Delivery>,
    are_done: bool,
}

impl Sources {
    /// With no source yet, and the feed to give them.
    fn new(
        farm: &Farm,
        options: &Options,
        config: &Config,
        leader: Option<(Blobs, Meter)>,
    ) -> (Sources, Feed) {
        let (sender, receiver) = sync_channel(QUEUE);
        let config = Arc::new(Mutex::new(config.clone()));
        let (farm, options) = (farm.clone(), options.clone());
        let feed = Feed { farm, options, config, leader, sender: None, is_over: Arc::default() };
        let sending = Feed { sender: Some(sender), ..feed.clone() };
        (Sources { receiver, feed, waiting: None, are_done: false }, sending)
    }

    pub fn start(
        farm: &Farm,
        options: &Options,
        config: &Config,
        state: &State,
        leader: (Blobs, Meter),
    ) -> Result<Sources> {
        let (sources, feed) = Sources::new(farm, options, config, Some(leader));
        if options.until != Until::Answered {
            Kind::ALL.iter().try_for_each(|kind| std::fs::create_dir_all(farm.inbox(*kind)))?;
            let positions = state.under(inbox::KEY)?;
            feed.spawn("the inbox", move |feed| inbox::read(feed, positions))?;
            for kind in SLOW_KINDS.into_iter().chain([Kind::Photos]) {
                let folder = format!("inbox/{kind}/");
                let own = state.under(&format!("{}{folder}", bundles::KEY))?.into_iter();
                let positions =
                    own.map(|(name, position)| (format!("{folder}{name}"), position)).collect();
                feed.spawn("the inbox", move |feed| bundles::read(feed, kind, positions))?;
            }
            for kinds in [&QUICK_KINDS[..], &SLOW_KINDS, &[Kind::Photos]] {
                let positions = state.under(kafka::KEY)?;
                feed.spawn("Kafka", move |feed| kafka::read(feed, kinds, positions))?;
            }
            let positions = state.under(stac::KEY)?;
            feed.spawn("the STAC searches", move |feed| stac::read(feed, positions))?;
        }
        Ok(sources)
    }

    /// Those of a process that does not commit: its share of the partitions.
    pub fn follow(
        farm: &Farm,
        options: &Options,
        config: &Config,
        positions: BTreeMap<String, Position>,
    ) -> Result<Sources> {
        let (sources, feed) = Sources::new(farm, options, config, None);
        feed.spawn("Kafka", move |feed| kafka::read(feed, &QUICK_KINDS, positions))?;
        Ok(sources)
    }

    /// Starts again from the journal's positions. What had been read beyond them is read again.
    pub fn restart(&mut self, state: &State) -> Result<()> {
        let Feed { farm, options, leader, .. } = &self.feed;
        let leader = leader.clone().context("only the first process restarts its sources")?;
        *self = Sources::start(farm, options, &self.feed.config(), state, leader)?;
        Ok(())
    }

    /// Decodes the first of some messages again, and says which of them the broker still had.
    pub fn read_again(
        &self,
        partition: &Partition,
        offsets: &BTreeSet<i64>,
    ) -> Result<(Delivery, BTreeSet<i64>)> {
        let (mut delivery, found) = kafka::read_again(&self.feed, partition, offsets)?;
        self.feed.meter().map_or(Ok(()), |meter| delivery.measure_all(meter))?;
        Ok((delivery, found))
    }

    pub fn configure(&self, config: &Config) {
        self.feed.config.lock().unwrap_or_else(PoisonError::into_inner).clone_from(config);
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
        self.feed.is_over.store(true, Ordering::Relaxed);
    }
}
