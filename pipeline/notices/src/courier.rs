//! One destination's thread, so that a receiver that is down holds up no other.

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use soilflow_notify::{Failure, Messenger, Notice, Queue, Route};

/// How often notices that wait are looked at.
const LOOK: Duration = Duration::from_millis(200);

/// The keys of a message's notices, and how it fared.
pub(crate) type Outcome = (Vec<String>, Result<(), Failure>);

struct Work {
    /// By recipient, so that an address that is refused holds up no other.
    queues: BTreeMap<Option<String>, Queue>,
    outcomes: Vec<Outcome>,
    is_closed: bool,
}

struct Shared {
    work: Mutex<Work>,
    has_changed: Condvar,
}

impl Shared {
    fn work(&self) -> MutexGuard<'_, Work> {
        self.work.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) struct Courier {
    pub route: Route,
    shared: Arc<Shared>,
}

impl Courier {
    /// It sends nothing until `pause` is over.
    pub fn start(route: Route, pause: Duration) -> Result<Courier> {
        let queues = route.recipients().into_iter().map(|one| (one, Queue::new(&route, pause)));
        let work = Work { queues: queues.collect(), outcomes: Vec::new(), is_closed: false };
        let shared = Arc::new(Shared { work: Mutex::new(work), has_changed: Condvar::new() });
        let courier = Courier { route: route.clone(), shared: Arc::clone(&shared) };
        std::thread::Builder::new().name("notices".into()).spawn(move || serve(&shared, route))?;
        Ok(courier)
    }

    pub fn set_group_interval(&self, interval: Duration) {
        self.shared.work().queues.values_mut().for_each(|queue| queue.group_interval = interval);
    }

    /// Takes notices, each with its key and recipient. It sees all at once, and so can group them.
    pub fn take<'a>(
        &self,
        notices: impl Iterator<Item = (&'a String, &'a Option<String>, &'a Notice)>,
    ) {
        let mut work = self.shared.work();
        for (key, recipient, notice) in notices {
            if let Some(queue) = work.queues.get_mut(recipient) {
                queue.push(key.clone(), notice.clone());
            }
        }
        self.shared.has_changed.notify_one();
    }

    pub fn outcomes(&self) -> Vec<Outcome> {
        std::mem::take(&mut self.shared.work().outcomes)
    }

    pub fn has_tried(&self) -> bool {
        let work = self.shared.work();
        work.outcomes.is_empty() && work.queues.values().all(Queue::has_tried)
    }
}

impl Drop for Courier {
    fn drop(&mut self) {
        self.shared.work().is_closed = true;
        self.shared.has_changed.notify_one();
    }
}

fn serve(shared: &Shared, route: Route) {
    let (recipients, mut messenger) = (route.recipients(), Messenger::new(route));
    loop {
        let is_idle =
            |work: &mut Work| !work.is_closed && work.queues.values().all(Queue::is_empty);
        drop(shared.has_changed.wait_while(shared.work(), is_idle));
        let mut has_sent = false;
        for recipient in &recipients {
            let work = shared.work();
            if work.is_closed {
                return;
            }
            let Some((batch, notices)) = work.queues[recipient].next(Instant::now()) else {
                continue;
            };
            drop(work);
            let result =
                soilflow_engine::guarded(|| messenger.deliver(recipient.as_deref(), &notices))
                    .unwrap_or_else(|cause| Err(Failure { cause, ..Failure::default() }));
            let work = &mut *shared.work();
            let Some(queue) = work.queues.get_mut(recipient) else { continue };
            let keys = queue.keys(&batch);
            match &result {
                Ok(()) => queue.delivered(&batch, Instant::now()),
                Err(failure) => queue.failed(&batch, failure, Instant::now()),
            }
            work.outcomes.push((keys, result));
            has_sent = true;
        }
        if !has_sent {
            drop(shared.has_changed.wait_timeout(shared.work(), LOOK));
        }
    }
}
