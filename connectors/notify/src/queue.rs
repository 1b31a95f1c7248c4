//! One recipient's notices: which go together in the next message, and when.
//!
//! As in Alertmanager, notices of one rule and status form a group. A group that has been quiet
//! sends at once. The more messages it has sent lately, the longer its next one waits for company.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

use crate::{Failure, Notice, Route, Status};

/// How many notices of a group that has been quiet go at once, each in its own message.
const SENT_SINGLY: u32 = 3;
/// The wait after those. It triples with each message, up to `group_interval`.
const FIRST_WAIT: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// A run that is about to end still waits out a `Retry-After` of this long,
const PATIENCE: Duration = Duration::from_secs(30);
/// and this often in a row.
const MOST_WAITS: u32 = 3;
/// Enough to halve the largest message down to one notice.
const MOST_REFUSALS: u32 = 10;

type Group = (String, Status);

struct Entry {
    key: String,
    notice: Notice,
    watched: String,
    group: Group,
    /// Whether the receiver has objected to a message of this alone.
    is_refused: bool,
}

/// The places in a queue of the notices of one message.
pub struct Batch(Vec<u64>);

/// What waits for one recipient. It reads no clock once it is made.
pub struct Queue {
    route: Route,
    /// How long a group waits at most.
    pub group_interval: Duration,
    entries: BTreeMap<u64, Entry>,
    next_place: u64,
    /// How many messages each group has sent since it was last quiet, and when the last.
    sent: HashMap<Group, (u32, Instant)>,
    /// It is halved while the receiver objects to large messages.
    most_at_once: usize,
    paused_until: Instant,
    /// In a row.
    failures: u32,
    /// Whether a run that is about to end should leave the rest to the next.
    has_given_up: bool,
}

impl Queue {
    /// `pause` is what is left of a `Retry-After` that an earlier run was given.
    pub fn new(route: &Route, pause: Duration) -> Queue {
        Queue {
            route: route.clone(),
            group_interval: Duration::ZERO,
            entries: BTreeMap::new(),
            next_place: 0,
            sent: HashMap::new(),
            most_at_once: route.most_at_once(),
            // An earlier run may have only just sent something.
            paused_until: Instant::now() + pause.max(route.spacing()),
            failures: 0,
            has_given_up: pause > PATIENCE,
        }
    }

    /// Takes a notice, under a key of the caller's.
    pub fn push(&mut self, key: String, notice: Notice) {
        let (watched, group) =
            (notice.about.watched(), (notice.about.rule().into(), notice.status));
        self.push_entry(Entry { key, notice, watched, group, is_refused: false });
    }

    fn push_entry(&mut self, entry: Entry) {
        self.entries.insert(self.next_place, entry);
        self.next_place += 1;
    }

    /// Whether nothing waits.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Whether all has been delivered that one run can be asked to.
    pub fn has_tried(&self) -> bool {
        self.has_given_up || self.entries.values().next().is_none_or(|first| first.is_refused)
    }

    /// How many messages a group has sent lately, and from when it may send the next.
    fn pace(&self, group: &Group, now: Instant) -> (u32, Instant) {
        let quiet_after = (self.group_interval * 2).max(LONGEST_PAUSE);
        match self.sent.get(group).filter(|(_, last)| now < *last + quiet_after) {
            Some(&(count, last)) if count >= SENT_SINGLY => {
                let wait = FIRST_WAIT.saturating_mul(3u32.saturating_pow(count - SENT_SINGLY));
                (count, last + wait.min(self.group_interval))
            }
            few => (few.map_or(0, |(count, _)| *count), now),
        }
    }

    /// The message that is due, if any. No notice passes an earlier one about the same thing.
    pub fn next(&self, now: Instant) -> Option<(Batch, Vec<Notice>)> {
        if now < self.paused_until {
            return None;
        }
        let (mut chosen, mut seen) = (Vec::<(u64, &Entry)>::new(), HashSet::new());
        for (place, entry) in &self.entries {
            let is_next_of_its_kind = seen.insert(&entry.watched);
            let fits = match chosen.first() {
                Some((_, first)) => first.group == entry.group && !entry.is_refused,
                None => self.pace(&entry.group, now).1 <= now,
            };
            if is_next_of_its_kind && fits {
                chosen.push((*place, entry));
                if chosen.len() == self.most_at_once || entry.is_refused {
                    break;
                }
            }
        }
        let (sent, _) = self.pace(&chosen.first()?.1.group, now);
        if chosen.len() as u32 + sent <= SENT_SINGLY {
            chosen.truncate(1);
        }
        let notices = chosen.iter().map(|(_, entry)| entry.notice.clone()).collect();
        Some((Batch(chosen.into_iter().map(|(place, _)| place).collect()), notices))
    }

    /// The keys of a message's notices.
    pub fn keys(&self, batch: &Batch) -> Vec<String> {
        batch.0.iter().map(|place| self.entries[place].key.clone()).collect()
    }

    /// Notes that a message has been taken.
    pub fn delivered(&mut self, batch: &Batch, now: Instant) {
        // The rest of a group that did not fit in one message follows at once.
        if self.route.groups() && batch.0.len() < self.most_at_once {
            let group = self.entries[&batch.0[0]].group.clone();
            let (count, _) = self.pace(&group, now);
            self.sent.insert(group, (count.saturating_add(1), now));
        }
        batch.0.iter().for_each(|place| drop(self.entries.remove(place)));
        if self.entries.is_empty() {
            self.most_at_once = self.route.most_at_once();
        }
        (self.failures, self.has_given_up) = (0, false);
        self.paused_until = now + self.route.spacing();
    }

    /// Notes that it has not, and pauses.
    pub fn failed(&mut self, batch: &Batch, failure: &Failure, now: Instant) {
        if failure.is_of_message && batch.0.len() > 1 {
            self.most_at_once = batch.0.len() / 2;
        } else {
            if failure.is_of_message {
                self.most_at_once = self.route.most_at_once();
                self.entries.entry(batch.0[0]).and_modify(|entry| entry.is_refused = true);
            }
            self.put_last(batch);
        }
        let backoff = FIRST_PAUSE.saturating_mul(2u32.saturating_pow(self.failures));
        self.failures = self.failures.saturating_add(1);
        let has_other = failure.is_of_message
            && self.failures <= MOST_REFUSALS
            && self.entries.values().next().is_some_and(|first| !first.is_refused);
        let pause = if has_other { Duration::ZERO } else { backoff.min(LONGEST_PAUSE) };
        let asked = failure.retry_after;
        self.paused_until = now + pause.max(asked.unwrap_or_default()).max(self.route.spacing());
        self.has_given_up = match asked {
            Some(asked) => asked > PATIENCE || self.failures > MOST_WAITS,
            None => !has_other,
        };
    }

    /// The receiver may refuse just these. Later notices about the same things stay behind them.
    fn put_last(&mut self, batch: &Batch) {
        let failed: HashSet<String> =
            batch.0.iter().map(|place| self.entries[place].watched.clone()).collect();
        let behind = self.entries.extract_if(.., |_, entry| failed.contains(&entry.watched));
        for (_, entry) in Vec::from_iter(behind) {
            self.push_entry(entry);
        }
    }
}
