//! One node's days: which are stored, which are open, and which are out of date.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use soilflow_engine::Additions;
use soilflow_history::{Claims, DayState, DayUpdate, Revision};
use soilflow_records::{Day, Digest, Time};

use super::REVISED_PER_EPOCH;
use super::set::DaySet;
use crate::journal;

/// What is stored of a node.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Summary {
    pub days: DaySet,
    context: Digest,
    /// The first and last of the days that may be out of date.
    pub revise: Option<(Day, Day)>,
    /// From when on its readings are set aside, as dated ahead of the clock.
    #[serde(default)]
    pub future_from: Option<Time>,
}

#[derive(Default)]
pub(super) struct Node {
    pub summary: Summary,
    pub stored: Summary,
    pub open: BTreeMap<Day, OpenDay>,
    /// The end states of the open days, of the day before each, and of the last day.
    pub ends: BTreeMap<Day, Arc<DayState>>,
    /// Whether the dataflow has been told of it.
    pub is_known: bool,
    /// How many days a change of state is followed next. It doubles while the change lasts.
    stride: usize,
}

pub(super) struct OpenDay {
    pub claims: usize,
    /// The last epoch that brought it a record.
    pub touched: Option<i64>,
    is_stored: bool,
}

impl Node {
    pub fn restore(summary: Summary) -> Node {
        Node { stored: summary.clone(), summary, ..Node::default() }
    }

    /// A new day starts out with the end state that the day after it was derived from.
    pub fn open_day(&mut self, day: Day) {
        let is_stored = self.summary.days.contains(day);
        if !is_stored {
            let inherited = self.summary.days.before(day).and_then(|before| self.ends.get(&before));
            self.ends.insert(day, inherited.cloned().unwrap_or_default());
            self.summary.days.insert(day);
        }
        self.open.insert(day, OpenDay { claims: 0, touched: None, is_stored });
    }

    /// Which days are open, with new claims in them. Only `keep` days stay open after the round.
    pub fn update(&self, claims: Vec<(Day, Claims)>, keep: usize) -> DayUpdate {
        let seed = |day: Day| match self.summary.days.before(day) {
            Some(before) if self.open.contains_key(&before) => None,
            Some(before) => self.ends.get(&before).cloned(),
            None => Some(Arc::default()),
        };
        let open = self.open.keys().chain([&Day::END]).map(|day| (*day, seed(*day))).collect();
        DayUpdate { open, claims, kept: self.kept(keep), future_from: self.summary.future_from }
    }

    /// The open days that had records last.
    fn kept(&self, keep: usize) -> Vec<Day> {
        let touched: BTreeSet<_> =
            self.open.iter().filter_map(|(day, open)| Some((open.touched?, *day))).collect();
        touched.into_iter().rev().take(keep).map(|(_, day)| day).collect()
    }

    /// Takes in what a round has made of it, and journals the end states that are new.
    pub fn settle(&mut self, revision: &Revision, additions: &mut Additions) -> Result<()> {
        for (day, end) in &revision.ends {
            let open = self.open.get_mut(day).context("a closed day has changed")?;
            let old = self.ends.insert(*day, Arc::clone(end)).unwrap_or_default();
            if !std::mem::replace(&mut open.is_stored, true) || old != *end {
                journal::add_day_end(&revision.node, *day, end, additions)?;
            }
            if !old.hands_on_same(end) {
                self.pass_on(*day);
            }
        }
        if std::mem::replace(&mut self.summary.context, revision.context) != revision.context {
            self.revise_all();
        }
        Ok(())
    }

    /// Ends a round, as its [`DayUpdate`] said.
    pub fn close_days(&mut self, keep: usize) {
        // The round has made the open days current, so revising starts at the first closed one.
        let first = self.out_of_date().find(|day| !self.open.contains_key(day));
        self.summary.revise =
            first.zip(self.summary.revise).map(|(first, (_, last))| (first, last));
        if first.is_none() {
            self.stride = 0;
        }

        let kept = self.kept(keep);
        self.open.retain(|day, _| kept.contains(day));
        let seeds = kept.iter().chain([&Day::END]).filter_map(|day| self.summary.days.before(*day));
        let needed: Vec<Day> = seeds.chain(kept.iter().copied()).collect();
        self.ends.retain(|day, _| needed.contains(day));
    }

    pub fn out_of_date(&self) -> impl Iterator<Item = Day> {
        let span = self.summary.revise.into_iter();
        span.flat_map(|(first, last)| {
            self.summary.days.from(first).take_while(move |day| *day <= last)
        })
    }

    pub fn revise(&mut self, first: Day, last: Day) {
        let (known_first, known_last) = self.summary.revise.unwrap_or((first, last));
        self.summary.revise = Some((first.min(known_first), last.max(known_last)));
    }

    pub fn revise_all(&mut self) {
        self.revise(Day(i32::MIN), Day::END);
    }

    /// A day's end state has changed, so the day after it is out of date, unless it is open.
    fn pass_on(&mut self, day: Day) {
        let Some(next) = self.summary.days.after(day).filter(|next| !self.open.contains_key(next))
        else {
            return;
        };
        self.stride = (self.stride * 2).clamp(1, REVISED_PER_EPOCH);
        let last = self.summary.days.from(next).take(self.stride).last().unwrap_or(next);
        self.revise(next, last);
    }
}
