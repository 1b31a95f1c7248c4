//! One query's share of time and memory.

use std::cell::OnceCell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use arrow::array::{Array, ArrayRef};
use datafusion::common::{Result, resources_err};
use datafusion::execution::memory_pool::{MemoryPool, MemoryReservation};

use super::BATCH_ROWS;
use crate::refusal::Refusal;

/// However small the limit, a batch of ordinary rows must fit.
const LEAST_SCRATCH_BYTES: usize = 64 << 20;
/// Smaller results of functions are not worth keeping track of.
const LEAST_TRACKED_BYTES: usize = 256 << 10;

thread_local! {
    static GOVERNING: OnceCell<Governor> = const { OnceCell::new() };
}

/// The budget of the query that some threads are running.
#[derive(Clone)]
pub(crate) struct Governor(Arc<Mutex<Arc<Budget>>>);

impl Governor {
    pub fn new(budget: Arc<Budget>) -> Governor {
        Governor(Arc::new(Mutex::new(budget)))
    }

    pub fn govern_this_thread(&self) {
        GOVERNING.with(|governing| drop(governing.set(self.clone())));
    }

    pub fn set(&self, budget: Arc<Budget>) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = budget;
    }

    fn budget(&self) -> Arc<Budget> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

/// The memory of all queries.
#[derive(Debug)]
pub(crate) struct SharedMemory {
    limit_bytes: usize,
    used_bytes: AtomicUsize,
}

impl SharedMemory {
    pub fn new(limit_bytes: usize) -> Arc<SharedMemory> {
        Arc::new(SharedMemory { limit_bytes, used_bytes: AtomicUsize::new(0) })
    }
}

/// What one query may use, and whether it should go on.
#[derive(Debug)]
pub(crate) struct Budget {
    time: Option<Duration>,
    memory: Arc<SharedMemory>,
    own_bytes: AtomicUsize,
    is_stopped: AtomicBool,
    /// The large results of functions, which count for as long as they exist.
    built: Mutex<Vec<(Weak<dyn Array>, usize)>>,
}

impl Budget {
    pub fn new(limits: Option<(Duration, Arc<SharedMemory>)>) -> Budget {
        let (time, memory) = limits.unzip();
        Budget {
            time,
            memory: memory.unwrap_or_else(|| SharedMemory::new(usize::MAX)),
            own_bytes: AtomicUsize::new(0),
            is_stopped: AtomicBool::new(false),
            built: Mutex::default(),
        }
    }

    /// Functions are shared among queries, and find their query's budget by its threads.
    pub fn of_this_thread() -> Result<Arc<Budget>, Refusal> {
        let budget = GOVERNING.with(|governing| governing.get().map(Governor::budget));
        budget.ok_or_else(|| Refusal::internal("a function ran outside its query's threads"))
    }

    pub fn time(&self) -> Option<Duration> {
        self.time
    }

    pub fn is_limited(&self) -> bool {
        self.time.is_some()
    }

    pub fn out_of_time(&self) -> Refusal {
        let time = self.time.unwrap_or_default();
        let message = format!(
            "the query was stopped at the time limit of {time:?} (query_time under [server])"
        );
        Refusal::new("57014", message)
    }

    pub fn stop(&self) {
        self.is_stopped.store(true, Relaxed);
    }

    pub fn go_on(&self) -> Result<(), Refusal> {
        if self.is_stopped.load(Relaxed) { Err(Refusal::cancelled()) } else { Ok(()) }
    }

    /// What one step may allocate before anything can count it.
    fn scratch_bytes(&self) -> usize {
        (self.memory.limit_bytes / 2).max(LEAST_SCRATCH_BYTES)
    }

    /// Whether `what` may allocate this much at once.
    pub fn allow(&self, bytes: usize, what: &str) -> Result<(), Refusal> {
        self.go_on()?;
        if self.is_limited() && bytes > self.scratch_bytes() {
            return Err(Refusal::new("53200", format!("{what} would need too much memory")));
        }
        Ok(())
    }

    /// Whether `what` may be copied into each row of a batch.
    pub fn allow_in_each_row(&self, bytes: usize, what: &str) -> Result<(), Refusal> {
        self.allow(bytes.saturating_mul(BATCH_ROWS), what)
    }

    /// Counts a function's result, beside those of other functions that still exist.
    pub fn count_built(&self, array: &ArrayRef, what: &str) -> Result<(), Refusal> {
        let bytes = array.get_buffer_memory_size();
        if bytes < LEAST_TRACKED_BYTES {
            return Ok(());
        }
        let mut built = self.built.lock().unwrap_or_else(PoisonError::into_inner);
        built.retain(|(array, _)| array.strong_count() > 0);
        built.push((Arc::downgrade(array), bytes));
        self.allow(built.iter().map(|(_, bytes)| bytes).sum(), what)
    }
}

impl std::fmt::Display for Budget {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

impl MemoryPool for Budget {
    fn name(&self) -> &str {
        "queries"
    }

    fn grow(&self, _: &MemoryReservation, bytes: usize) {
        self.memory.used_bytes.fetch_add(bytes, Relaxed);
        self.own_bytes.fetch_add(bytes, Relaxed);
    }

    fn shrink(&self, _: &MemoryReservation, bytes: usize) {
        self.memory.used_bytes.fetch_sub(bytes, Relaxed);
        self.own_bytes.fetch_sub(bytes, Relaxed);
    }

    /// The last quarter is kept for small queries, so that a runaway cannot make a page fail.
    fn try_grow(&self, _: &MemoryReservation, bytes: usize) -> Result<()> {
        let limit = self.memory.limit_bytes;
        let is_small = self.own_bytes.load(Relaxed).saturating_add(bytes) <= limit / 16;
        let most = if is_small { limit } else { limit - limit / 4 };
        let grown = |used: usize| used.checked_add(bytes).filter(|used| *used <= most);
        if self.memory.used_bytes.fetch_update(Relaxed, Relaxed, grown).is_err() {
            return resources_err!("queries may use {limit} bytes");
        }
        self.own_bytes.fetch_add(bytes, Relaxed);
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.memory.used_bytes.load(Relaxed)
    }
}
