//! Sharing work out among a few threads, which may block.

use std::panic::resume_unwind;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;

/// Does some work on up to so many threads. The results are in the items' order, and no item is
/// started after one has failed.
pub fn in_parallel<T: Send, R: Send>(
    threads: usize,
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let items = Vec::from_iter(items);
    let mut results: Vec<Option<Result<R>>> = items.iter().map(|_| None).collect();
    let (threads, queue) =
        (items.len().min(threads), Mutex::new(items.into_iter().zip(&mut results)));
    let locked = || queue.lock().unwrap_or_else(PoisonError::into_inner);
    let serve = || {
        for (item, result) in std::iter::from_fn(|| locked().next()) {
            if result.insert(work(item)).is_err() {
                locked().by_ref().for_each(drop);
            }
        }
    };
    std::thread::scope(|scope| {
        let others = Vec::from_iter((1..threads).map(|_| scope.spawn(serve)));
        serve();
        others.into_iter().for_each(|other| other.join().unwrap_or_else(|it| resume_unwind(it)));
    });
    drop(queue);
    results.into_iter().flatten().collect()
}
