//! Running one query on threads of its own.
//!
//! The operating system shares the cores among them, so a query that never yields holds up neither
//! other queries nor the pipeline, and ending a query's runtime ends every task that it spawned.

use std::sync::Arc;
use std::sync::mpsc::{self as blocking, RecvTimeoutError};
use std::time::Duration;

use futures::FutureExt;
use tokio::runtime::Runtime;
use tokio::sync::{OwnedSemaphorePermit, mpsc};

use crate::guard::Budget;
use crate::pool::{Order, Pools};
use crate::refusal::Refusal;

/// How far a query may get ahead of its reader.
const ITEMS_AHEAD: usize = 2;

type Outcome = Result<(), Refusal>;

enum Message<T> {
    Item(T),
    End(Outcome),
}

/// Where a job puts what it makes.
pub(crate) struct Output<T>(mpsc::Sender<Message<T>>);

impl<T> Output<T> {
    pub async fn send(&self, item: T) -> Outcome {
        self.0.send(Message::Item(item)).await.map_err(|_| Refusal::cancelled())
    }
}

/// Work under way. Dropping it stops the work.
pub(crate) struct Job<T> {
    /// `None` once it has ended.
    messages: Option<mpsc::Receiver<Message<T>>>,
    end: blocking::Sender<Outcome>,
}

impl<T: Send + 'static> Job<T> {
    /// Starts the work. Its `turns` are given back only when nothing of it is running.
    pub fn start<F: Future<Output = Outcome> + Send + 'static>(
        budget: Arc<Budget>,
        pools: &Arc<Pools>,
        turns: Vec<OwnedSemaphorePermit>,
        work: impl FnOnce(Output<T>) -> F,
    ) -> Result<Job<T>, Refusal> {
        let (sender, messages) = mpsc::channel(ITEMS_AHEAD + 1);
        let last_word = sender.clone().try_reserve_owned().map_err(Refusal::internal)?;
        let (end, ended) = blocking::channel();
        let (work, finished) = (work(Output(sender)), end.clone());
        let work = async move {
            let outcome = std::panic::AssertUnwindSafe(work).catch_unwind().await;
            let panicked = |_| Err(Refusal::internal("the query met an error in the SQL engine"));
            let _ = finished.send(outcome.unwrap_or_else(panicked));
        };
        // A thread of its own keeps the time, as a runtime's timers stand still while its threads are busy.
        let governing = budget.clone();
        let supervise = move |runtime: &std::io::Result<Runtime>| {
            let outcome = runtime.as_ref().map_err(Refusal::internal).and_then(|runtime| {
                runtime.spawn(work);
                match ended.recv_timeout(budget.time().unwrap_or(Duration::MAX)) {
                    Err(RecvTimeoutError::Timeout) => Err(budget.out_of_time()),
                    ended => ended.map_err(Refusal::internal)?,
                }
            });
            budget.stop();
            let has_succeeded = outcome.is_ok();
            last_word.send(Message::End(outcome));
            has_succeeded
        };
        let order = Order { budget: governing, supervise: Box::new(supervise), turns };
        pools.give(order).map_err(Refusal::internal)?;
        Ok(Job { messages: Some(messages), end })
    }

    /// Nothing follows an error.
    pub async fn next(&mut self) -> Option<Result<T, Refusal>> {
        let outcome = match self.messages.as_mut()?.recv().await {
            Some(Message::Item(item)) => return Some(Ok(item)),
            Some(Message::End(outcome)) => outcome,
            None => Err(Refusal::internal("the query's thread failed")),
        };
        self.messages = None;
        outcome.err().map(Err)
    }

    /// The next item, of a job that always makes one.
    pub async fn first(&mut self) -> Result<T, Refusal> {
        self.next().await.unwrap_or_else(|| Err(Refusal::internal("the query gave no answer")))
    }
}

impl<T> Drop for Job<T> {
    fn drop(&mut self) {
        let _ = self.end.send(Err(Refusal::cancelled()));
    }
}

#[cfg(test)]
mod tests {
    use futures::executor::block_on;
    use tokio::sync::Semaphore;

    use super::*;

    #[test]
    fn a_panic_is_an_error_and_gives_its_turn_back() -> anyhow::Result<()> {
        let turns = Arc::new(Semaphore::new(1));
        let turn = vec![turns.clone().try_acquire_owned()?];
        let mut job =
            Job::start(Arc::new(Budget::new(None)), &Pools::new(1), turn, |output| async move {
                output.send(7).await?;
                panic!("a fault in a function")
            })?;
        assert_eq!(block_on(job.first())?, 7);
        assert!(block_on(job.first()).is_err_and(|error| error.message.contains("SQL engine")));
        assert!(block_on(turns.acquire()).is_ok());
        Ok(())
    }
}
