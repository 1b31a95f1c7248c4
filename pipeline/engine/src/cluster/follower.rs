//! A process other than the first: it computes, and reads its partitions when it is told to.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use soilflow_kafka::Position;
use soilflow_settings::{Kafka, Settings};

use crate::config::{Config, parse_settings};
use crate::dataflow::Dataflow;
use crate::sources::{Delivery, Sources};
use crate::{Event, Farm, Options, Until};

/// What the first process tells the others.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Order {
    /// Read on from these positions, under these settings, and to the end only if `is_once`.
    Start { settings: String, positions: BTreeMap<String, Position>, is_once: bool },
    /// The settings have changed. They come without their secrets.
    Configure(String),
    /// Send what has been read.
    Poll,
}

/// One worker's answer to a poll.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Parcel {
    /// Deliveries from one process must be taken in this order.
    pub number: u64,
    /// A [`Delivery`] in its packed form, or why the process cannot go on.
    pub delivery: Result<Option<Vec<u8>>, String>,
    pub is_done: bool,
}

/// What the workers of a following process share.
pub(crate) struct Follower {
    farm: Farm,
    options: Options,
    kafka: Kafka,
    is_once: AtomicBool,
    /// With how many deliveries have been taken.
    sources: Mutex<(Option<Result<Sources, String>>, u64)>,
}

impl Follower {
    fn config(&self, settings: &str) -> Result<Config> {
        let settings = Settings { kafka: self.kafka.clone(), ..parse_settings(settings)? };
        Ok(Config { settings: settings.into(), ..Config::default() })
    }

    /// Every worker gets every order.
    pub fn obey(&self, order: Order) -> Option<Parcel> {
        let mut guard = self.sources.lock().unwrap_or_else(PoisonError::into_inner);
        let (sources, taken) = &mut *guard;
        let describe = |error: anyhow::Error| format!("{error:#}");
        match (order, &mut *sources) {
            (Order::Start { settings, positions, is_once }, None) => {
                self.is_once.store(is_once, Ordering::Relaxed);
                let options = Options {
                    until: if is_once { Until::Drained } else { Until::Stopped },
                    ..self.options.clone()
                };
                let started = self
                    .config(&settings)
                    .and_then(|config| Sources::follow(&self.farm, &options, &config, positions));
                *sources = Some(started.map_err(describe));
                None
            }
            (Order::Configure(settings), Some(Ok(sources))) => {
                // The first process has read this text, with the same version of soilflow.
                self.config(&settings).iter().for_each(|config| sources.configure(config));
                None
            }
            (Order::Poll, Some(Ok(sources))) => {
                let next = sources.next(Duration::ZERO, true);
                *taken += 1;
                let (number, is_done) = (*taken, sources.are_done());
                drop(guard);
                let packed = next.and_then(|next| next.map(Delivery::pack).transpose());
                Some(Parcel { number, delivery: packed.map_err(describe), is_done })
            }
            (Order::Poll, Some(Err(cause))) => {
                Some(Parcel { number: 0, delivery: Err(cause.clone()), is_done: true })
            }
            _ => None,
        }
    }
}

/// Works for the first process, and for the next one after it, until a run that was to end has.
pub(crate) fn follow(farm: &Farm, options: &Options, report: &mut dyn FnMut(Event)) -> Result<()> {
    loop {
        let follower = Arc::new(Follower {
            farm: farm.clone(),
            options: options.clone(),
            kafka: farm.settings()?.kafka,
            is_once: AtomicBool::new(false),
            sources: Mutex::default(),
        });
        let Some(dataflow) =
            Dataflow::start(farm.registry().graph, options, Some(Arc::clone(&follower)), report)?
        else {
            return Ok(());
        };
        drop(dataflow);
        if follower.is_once.load(Ordering::Relaxed) {
            return Ok(());
        }
    }
}
