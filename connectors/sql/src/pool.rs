//! The threads that run one query at a time.
//!
//! Starting them takes longer than a small query does, so a pool whose query has left nothing
//! running waits a while for another.

use std::sync::mpsc::{SendError, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::runtime::Runtime;
use tokio::sync::OwnedSemaphorePermit;

use crate::guard::{Budget, Governor};
use crate::statement::STACK_BYTES;

const IDLE_TIME: Duration = Duration::from_secs(5);
/// A query's tasks end just after its last row, so they are looked for a few times.
const LOOKS: usize = 20;
const BETWEEN_LOOKS: Duration = Duration::from_micros(50);

/// Runs a query on a runtime, or reports why there is none. Says whether the query succeeded.
type Supervise = Box<dyn FnOnce(&std::io::Result<Runtime>) -> bool + Send>;

/// One query, for a pool.
pub(crate) struct Order {
    pub budget: Arc<Budget>,
    pub supervise: Supervise,
    /// Given back only when nothing of the query is running.
    pub turns: Vec<OwnedSemaphorePermit>,
}

/// The pools of an engine.
pub(crate) struct Pools {
    pub threads: usize,
    idle: Mutex<Vec<SyncSender<Order>>>,
}

impl Pools {
    /// With so many threads in each.
    pub fn new(threads: usize) -> Arc<Pools> {
        Arc::new(Pools { threads, idle: Mutex::default() })
    }

    fn idle(&self) -> MutexGuard<'_, Vec<SyncSender<Order>>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives an order to an idle pool, or else to a new one.
    pub fn give(self: &Arc<Self>, mut order: Order) -> std::io::Result<()> {
        let take_idle = || self.idle().pop();
        while let Some(pool) = take_idle() {
            match pool.send(order) {
                Ok(()) => return Ok(()),
                Err(SendError(refused)) => order = refused,
            }
        }
        let pools = self.clone();
        let thread = std::thread::Builder::new().name("sql-query".into()).stack_size(STACK_BYTES);
        thread.spawn(move || pools.serve(order)).map(drop)
    }

    fn serve(&self, mut order: Order) {
        let governor = Governor::new(order.budget.clone());
        let runtime = runtime(&governor, self.threads);
        loop {
            governor.set(order.budget);
            if !((order.supervise)(&runtime) && runtime.as_ref().is_ok_and(comes_to_rest)) {
                // This ends every task that is left.
                drop(runtime);
                return drop(order.turns);
            }
            // Without a buffer, so that no order is lost to a pool that has just stopped waiting.
            let (sender, orders) = sync_channel(0);
            self.idle().push(sender);
            drop(order.turns);
            let Ok(next) = orders.recv_timeout(IDLE_TIME) else { return };
            order = next;
        }
    }
}

fn comes_to_rest(runtime: &Runtime) -> bool {
    for _ in 0..LOOKS {
        if runtime.metrics().num_alive_tasks() == 0 {
            return true;
        }
        std::thread::sleep(BETWEEN_LOOKS);
    }
    false
}

fn runtime(governor: &Governor, threads: usize) -> std::io::Result<Runtime> {
    let governor = governor.clone();
    tokio::runtime::Builder::new_multi_thread()
        .thread_name("sql-query")
        .thread_stack_size(STACK_BYTES)
        .worker_threads(threads)
        .max_blocking_threads(threads)
        .on_thread_start(move || governor.govern_this_thread())
        .build()
}
