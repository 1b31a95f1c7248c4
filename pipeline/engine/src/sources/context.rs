//! A source's end of the run.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use soilflow_records::Fault;
use soilflow_store::Storage;

use super::delivery::Delivery;
use super::feed::Site;
use super::feeds::Feeds;
use crate::{Config, Farm, Options, Until, guarded};

/// How often a source looks for news.
pub const POLL: Duration = Duration::from_millis(100);

/// What a source has of the run. Its methods fail once the run is over, which ends the source.
#[derive(Clone)]
pub struct SourceContext {
    /// The farm's folder.
    pub farm: Farm,
    /// How it is run.
    pub options: Options,
    pub(super) feeds: &'static Feeds,
    pub(super) config: Arc<Mutex<Config>>,
    /// Only the process that commits has it.
    pub(super) storage: Option<Storage>,
    /// `None` in the driver's own copy, so that the sources' end shows.
    pub(super) sender: Option<SyncSender<Result<Delivery>>>,
    pub(super) is_over: Arc<AtomicBool>,
}

impl SourceContext {
    /// What is in force now.
    pub fn config(&self) -> Config {
        self.config.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Whether to end once all that is there has been read.
    pub fn is_once(&self) -> bool {
        self.options.until != Until::Stopped
    }

    /// Gives a decoder the farm as it is now.
    pub fn with_site<T>(&self, decode: impl FnOnce(&Site) -> T) -> Result<T> {
        let storage = self.storage.as_ref().context("only the first process reads bundles")?;
        let (farm, config, data) = (&self.farm, &self.config(), &self.farm.data());
        Ok(decode(&Site { farm, config, data, storage }))
    }

    /// Hands a delivery to the driver, and leaves it empty. Waits while the driver is behind.
    pub fn send(&self, delivery: &mut Delivery) -> Result<()> {
        if delivery.is_empty() { Ok(()) } else { self.hand_in(Ok(std::mem::take(delivery))) }
    }

    /// Fails a run that was to take in everything, for a fault that keeps it from doing so.
    pub fn fail_if_once(&self, Fault { subject, problem, .. }: &Fault) -> Result<()> {
        self.fail(self.is_once().then(|| format!("{subject}: {problem}")))
    }

    /// Sleeps.
    pub fn pause(&self, span: Duration) -> Result<()> {
        std::thread::sleep(span);
        ensure!(!self.is_over.load(Ordering::Relaxed), "the run is over");
        Ok(())
    }

    pub(super) fn fail(&self, failure: Option<String>) -> Result<()> {
        let mut delivery = Delivery::default();
        delivery.failure = failure;
        self.send(&mut delivery)
    }

    /// Tells the run's user something.
    pub fn notify(&self, notices: impl IntoIterator<Item = String>) -> Result<()> {
        let mut delivery = Delivery::default();
        delivery.notices.extend(notices);
        self.send(&mut delivery)
    }

    pub(super) fn is_full(&self, delivery: &Delivery) -> bool {
        delivery.len() >= Delivery::room(self.options.epoch_records)
    }

    pub(super) fn send_if_full(&self, delivery: &mut Delivery) -> Result<()> {
        if self.is_full(delivery) { self.send(delivery) } else { Ok(()) }
    }

    fn hand_in(&self, delivery: Result<Delivery>) -> Result<()> {
        let sent = self.sender.as_ref().and_then(|sender| sender.send(delivery).ok());
        sent.context("the run is over")
    }

    pub(super) fn spawn(
        &self,
        name: &'static str,
        source: impl FnOnce(&SourceContext) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let context = self.clone();
        std::thread::Builder::new().name(name.into()).spawn(move || {
            let outcome = guarded(|| source(&context)).map_err(|cause| anyhow!(cause));
            if let Err(error) = outcome.flatten() {
                // If the driver is gone, that is the error, and nobody needs to hear of it.
                drop(context.hand_in(Err(error.context(format!("cannot read {name}")))));
            }
        })?;
        Ok(())
    }
}

/// The faults of one scope. They are passed on when they change.
pub struct Reporter {
    pub(super) scope: String,
    pub(super) stated: Option<Vec<Fault>>,
}

impl Reporter {
    /// No other source may have this scope.
    pub fn new(scope: impl Into<String>) -> Reporter {
        Reporter { scope: scope.into(), stated: None }
    }

    /// States all that is wrong in the scope now. An empty list ends its faults.
    pub fn state(&mut self, context: &SourceContext, faults: Vec<Fault>) -> Result<()> {
        let mut delivery = Delivery::default();
        if self.stated.as_ref() != Some(&faults) {
            delivery.faults.insert(self.scope.clone(), self.stated.insert(faults).clone());
        }
        context.send(&mut delivery)
    }
}
