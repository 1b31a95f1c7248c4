//! Counts finished fits across threads.

use std::sync::{Mutex, PoisonError};

pub(crate) struct Progress<'a> {
    report: &'a (dyn Fn(&str, f32) + Sync),
    stage: &'a str,
    done: Mutex<f32>,
}

impl<'a> Progress<'a> {
    pub fn start(stage: &'a str, report: &'a (dyn Fn(&str, f32) + Sync)) -> Progress<'a> {
        report(stage, 0.0);
        Progress { report, stage, done: Mutex::new(0.0) }
    }

    /// Reports under the lock, so that the share done never steps back.
    pub fn advance(&self, share: f32) {
        let mut done = self.done.lock().unwrap_or_else(PoisonError::into_inner);
        *done = (*done + share).min(1.0);
        (self.report)(self.stage, *done);
    }

    pub fn finish(self) {
        self.advance(1.0);
    }
}
