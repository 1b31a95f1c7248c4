//! The sources of input. Each runs on its own thread, so a slow one holds up no other.
//!
//! A source sends its position with the records before it, and the two are committed together.

mod decode;
mod delivery;
mod growing;
mod inbox;
mod kafka;
mod scene_inbox;
mod stac;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Result, anyhow};
use soilflow_records::Kind;

pub use decode::file_context;
pub(crate) use delivery::{Delivery, Item, Origin};
pub(crate) use inbox::{SENT, name_below, recording};

use crate::config::Config;
use crate::journal::State;
use crate::{Farm, Options, Until};

/// How many deliveries may wait for the driver before the sources do.
const QUEUE: usize = 8;
/// A scene may take minutes to copy or reach, so scenes have sources of their own.
const QUICK_KINDS: [Kind; 4] = [Kind::Chirps, Kind::Vnir, Kind::Probes, Kind::Samples];

/// What a source has of the run.
#[derive(Clone)]
struct Feed {
    farm: Farm,
    options: Options,
    config: Arc<Mutex<Config>>,
    sender: SyncSender<Result<Delivery>>,
    is_over: Arc<AtomicBool>,
}

impl Feed {
    fn config(&self) -> Config {
        self.config.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Whether to end once all that is there has been read.
    fn is_once(&self) -> bool {
        self.options.until != Until::Stopped
    }

    fn send(&self, delivery: &mut Delivery) -> Result<()> {
        let delivery = std::mem::take(delivery);
        if delivery.is_empty() {
            Ok(())
        } else {
            self.sender.send(Ok(delivery)).map_err(|_| anyhow!("the run is over"))
        }
    }

    fn send_if_full(&self, delivery: &mut Delivery) -> Result<()> {
        if delivery.is_full(self.options.epoch_records) { self.send(delivery) } else { Ok(()) }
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
                drop(feed.sender.send(Err(error.context(format!("cannot read {name}")))));
            }
        })?;
        Ok(())
    }
}

/// The driver's end of all sources.
pub(crate) struct Sources {
    receiver: Receiver<Result<Delivery>>,
    config: Arc<Mutex<Config>>,
    is_over: Arc<AtomicBool>,
    /// A delivery that must start an epoch.
    waiting: Option<Delivery>,
    are_done: bool,
}

impl Sources {
    pub fn start(
        farm: &Farm,
        options: &Options,
        config: &Config,
        state: &State,
    ) -> Result<Sources> {
        let (sender, receiver) = sync_channel(QUEUE);
        let config = Arc::new(Mutex::new(config.clone()));
        let feed = Feed {
            farm: farm.clone(),
            options: options.clone(),
            config,
            sender,
            is_over: Arc::default(),
        };
        if options.until != Until::Answered {
            Kind::ALL.iter().try_for_each(|kind| std::fs::create_dir_all(farm.inbox(*kind)))?;
            let positions = state.under(inbox::KEY)?;
            feed.spawn("the inbox", move |feed| inbox::read(feed, positions))?;
            let positions = state.under(scene_inbox::KEY)?;
            feed.spawn("inbox/scenes", move |feed| scene_inbox::read(feed, positions))?;
            for kinds in [&QUICK_KINDS[..], &[Kind::Scenes]] {
                let offsets = state.under(kafka::KEY)?;
                feed.spawn("Kafka", move |feed| kafka::read(feed, kinds, offsets))?;
            }
            let positions = state.under(stac::KEY)?;
            feed.spawn("the STAC searches", move |feed| stac::read(feed, positions))?;
        }
        Ok(Sources {
            receiver,
            config: feed.config,
            is_over: feed.is_over,
            waiting: None,
            are_done: false,
        })
    }

    pub fn configure(&self, config: &Config) {
        self.config.lock().unwrap_or_else(PoisonError::into_inner).clone_from(config);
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
        self.is_over.store(true, Ordering::Relaxed);
    }
}
