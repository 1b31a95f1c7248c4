//! Running a model through a subject's days, from the stored state before the first that has changed.
//!
//! A subject's *head* is its state a few days before its last, where new data starts from. Older
//! states stay in the journal as checkpoints, for corrections.

use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use soilflow_records::{Day, Digest};

use crate::calendar::EVER;

/// The head moves in steps of so many days, and stays at least two behind the last.
const HEAD_DAYS: i32 = 4;
const CHECKPOINT_DAYS: i32 = 32;
/// Raise this with any change to the models, so that stored farms are gone through again.
const MODEL_VERSION: u32 = 1;

/// A model's state, as text.
pub(crate) type Packed = String;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Head {
    /// Of all but daily data that the state depends on.
    context: Digest,
    /// The first day of the run that led here. The checkpoints after it, up to `day`, are current.
    pub first: Day,
    /// `state` is that at the start of this day.
    pub day: Day,
    state: Packed,
    /// The first day before `day` that has changed since.
    stale_from: Option<Day>,
    /// Whether the subject has rows in `water_balance`.
    pub has_rows: bool,
}

/// Where a run starts.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Start {
    Head(Day),
    Checkpoint(Day),
    Scratch,
}

impl Start {
    pub fn day(self) -> Option<Day> {
        match self {
            Start::Head(day) | Start::Checkpoint(day) => Some(day),
            Start::Scratch => None,
        }
    }
}

#[derive(Default)]
pub(crate) struct Fold {
    pub head: Option<Head>,
    /// The first day whose input has changed.
    pub stale: Option<Day>,
    /// Whether the journal lacks the head as it now is.
    pub is_unsaved: bool,
    context: Digest,
}

/// What a run leaves to be stored.
pub(crate) struct Run {
    pub head: Option<Head>,
    pub checkpoints: Vec<(Day, Packed)>,
}

fn floor(day: i32, step: i32) -> Day {
    Day(day - day.rem_euclid(step))
}

impl Fold {
    /// A subject's tables are stated again at each start, so it is stale from its head on.
    pub fn restored(head: Head) -> Fold {
        let stale = Some(head.stale_from.unwrap_or(head.day));
        Fold { head: Some(head), stale, ..Fold::default() }
    }

    /// Notes that a day's input has changed. [`Day::END`] stands for what bears only on the outlook.
    pub fn touch(&mut self, day: Day) {
        self.stale = Some(self.stale.map_or(day, |stale| stale.min(day)));
        let head = self.head.as_mut();
        if let Some(head) = head.filter(|head| day < head.stale_from.unwrap_or(head.day)) {
            (head.stale_from, self.is_unsaved) = (Some(day), true);
        }
    }

    pub fn set_context(&mut self, context: &impl Serialize) {
        self.context = Digest::of(&(MODEL_VERSION, context));
        let is_same = self.head.as_ref().is_some_and(|head| head.context == self.context);
        self.touch(if is_same { Day::END } else { EVER });
    }

    /// The first day whose rows must be stated again.
    pub fn rows_from(&self) -> Day {
        self.head.as_ref().map_or(EVER, |head| head.day.min(self.stale.unwrap_or(Day::END)))
    }

    /// The newest state from which a run goes through `day`, and through all that is stale.
    pub fn start(&self, day: Day) -> Start {
        let day = day.min(self.stale.unwrap_or(Day::END));
        match &self.head {
            Some(head) if head.day <= day => Start::Head(head.day),
            Some(head) if head.first < floor(day.0, CHECKPOINT_DAYS) => {
                Start::Checkpoint(floor(day.0, CHECKPOINT_DAYS))
            }
            _ => Start::Scratch,
        }
    }

    /// The model at a start. `checkpoint` is the stored one, where that is what it needs.
    pub fn load<M: Default + DeserializeOwned>(
        &self,
        start: Start,
        checkpoint: Option<&Packed>,
        subject: &Arc<str>,
    ) -> Result<M> {
        let packed = match start {
            Start::Scratch => return Ok(M::default()),
            Start::Head(_) => self.head.as_ref().map(|head| &head.state),
            Start::Checkpoint(_) => checkpoint,
        };
        let lacking = || anyhow::anyhow!("the table observations lacks a water state of {subject}");
        Ok(postcard::from_bytes(&BASE64_STANDARD.decode(packed.ok_or_else(lacking)?)?)?)
    }

    /// Takes a model through some days. `step` says whether a day has a row in `water_balance`.
    pub fn run<M: Serialize>(
        &self,
        start: Start,
        days: RangeInclusive<Day>,
        model: &mut M,
        mut step: impl FnMut(&mut M, Day) -> bool,
    ) -> Result<Run> {
        let (from, to) = days.into_inner();
        let earlier = self.head.as_ref().filter(|_| start != Start::Scratch);
        let (first, mut has_rows) =
            earlier.map_or((from, false), |head| (head.first, head.has_rows));
        let head_day = floor(to.0 - 2, HEAD_DAYS).max(from);
        let pack = |model: &M| anyhow::Ok(BASE64_STANDARD.encode(postcard::to_stdvec(model)?));
        let (mut state, mut checkpoints) = (Packed::new(), Vec::new());
        for day in (from.0..=to.0).map(Day) {
            if from < day && day <= head_day && day == floor(day.0, CHECKPOINT_DAYS) {
                checkpoints.push((day, pack(model)?));
            }
            if day == head_day {
                state = pack(model)?;
            }
            has_rows |= step(model, day);
        }
        let (context, day) = (self.context, head_day);
        let head = Head { context, first, day, state, stale_from: None, has_rows };
        Ok(Run { head: Some(head), checkpoints })
    }

    pub fn finish(&mut self, head: Option<Head>) {
        self.is_unsaved |= self.head != head;
        (self.head, self.stale) = (head, None);
    }
}
