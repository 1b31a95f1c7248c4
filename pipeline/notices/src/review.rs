//! Finding the notices that are due.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use soilflow_engine::{Epoch, Until, is_ahead};
use soilflow_notify::{About, Notice, Status, watched};
use soilflow_records::{Digest, Time};
use soilflow_settings::Severity;
use soilflow_tables::{Alert, Problem};

use crate::episode::Episode;
use crate::{Notifier, Progress, SETTLE, Told, settling};

/// With more unread messages than this, a node that looks silent may not be.
const LAG_THAT_HIDES_NODES: i64 = 10_000;

impl Notifier {
    /// Makes the notices that are due.
    pub(crate) fn queue_due(&mut self, epoch: &mut Epoch) -> Result<()> {
        let (now, settings) = (epoch.now(), epoch.config.settings.clone());
        let (notify, is_behind) = (&settings.notify, epoch.unread > LAG_THAT_HIDES_NODES);
        if epoch.problems.are_current() {
            self.problems.set(&epoch.problems.rows());
        }
        self.freshness.review(now, &mut epoch.additions)?;
        let reminders = self.reminders(notify.repeat, now);
        let known = self.open.keys().chain(self.told.keys()).chain(self.acknowledgements.keys());
        let keys: BTreeSet<String> = known.cloned().collect();
        self.changed.retain(|key, _| keys.contains(key));
        let mut due = Vec::new();
        for key in keys {
            let open = self.open.get(&key).and_then(BTreeSet::last);
            let settle = open.map_or(SETTLE, settling);
            let is_unsettled = self.changed.get(&key).is_some_and(|at| at.elapsed() < settle);
            let may_be_heard = is_behind && open.is_some_and(|alert| alert.property == "silent");
            if epoch.options.until != Until::Stopped || !(is_unsettled || may_be_heard) {
                due.extend(
                    self.end(&key).map(|(status, alert)| (status, About::Alert(alert.into()))),
                );
                let begun = self.begin_or_repeat(&key, reminders.contains(&key), now);
                due.extend(begun.map(|(status, alert)| (status, About::Alert(alert.into()))));
            }
        }
        let can_be_told = |row: &Problem| self.outbox.reaches_anyone(&About::Problem(row.clone()));
        let problems =
            self.problems.review(notify.problem_after, now, can_be_told, &mut epoch.additions)?;
        due.extend(problems.into_iter().map(|(status, row)| (status, About::Problem(row))));

        let notice = |(status, about)| self.notice(status, about, epoch);
        let notices = due.into_iter().map(notice).collect();
        self.outbox.queue(notices, epoch)?;
        self.save(epoch)
    }

    /// The alerts to remind people of. Those of the same rule that are nearly due go along, so that
    /// a group that fired over some hours is repeated in one message.
    fn reminders(&mut self, repeat: Duration, now: Time) -> BTreeSet<String> {
        // Unless the readings show that the clock is behind, a notice from the future shows that it was ahead.
        if !self.freshness.newest().is_some_and(|newest| is_ahead(newest, now)) {
            self.told.edit_all(|told| {
                let is_misdated = told.at.is_some_and(|at| is_ahead(at, now));
                told.at = if is_misdated { Some(now) } else { told.at };
                is_misdated
            });
        }
        let waited = |span: Duration| {
            self.told.iter().filter(move |(_, told)| told.at.is_some_and(|at| at + span <= now))
        };
        let is_wanted = |key: &String| !repeat.is_zero() && !self.acknowledgements.has(key);
        let due = waited(repeat).filter(|(key, _)| is_wanted(key));
        let rules: BTreeSet<&String> = due.map(|(_, told)| &told.episode.alert.rule).collect();
        let nearly = waited(repeat - repeat / 4).filter(|(key, _)| is_wanted(key));
        let grouped = nearly.filter(|(_, told)| rules.contains(&told.episode.alert.rule));
        grouped.map(|(key, _)| key.clone()).collect()
    }

    /// Closes the episode that people know of, if it is over. Returns what to tell them.
    fn end(&mut self, key: &str) -> Option<(Status, Alert)> {
        let open = self.open.get(key).and_then(BTreeSet::last);
        if open.is_none() {
            self.acknowledgements.forget(key);
        }
        let episode = &self.told.get(key)?.episode;
        if open.is_some_and(|open| episode.goes_on_as(open)) {
            return None;
        }
        let told = self.told.remove(key).filter(|told| told.progress != Progress::Dropped)?;
        Some(match told.episode.ended {
            Some(ended) => (Status::Resolved, ended),
            None => (Status::Withdrawn, told.episode.alert),
        })
    }

    /// What to tell of an open alert, if anything.
    fn begin_or_repeat(
        &mut self,
        key: &str,
        is_repeat_due: bool,
        now: Time,
    ) -> Option<(Status, Alert)> {
        let alert = self.open.get(key)?.last()?;
        let told = self.told.get(key);
        let is_taken = self.outbox.takes(Severity::named(&alert.severity));
        let status = match told {
            _ if self.acknowledgements.has(key) || !is_taken => None,
            None => self.freshness.is_news(alert, now).then_some(Status::Firing),
            Some(told) if told.progress == Progress::Dropped => Some(Status::Firing),
            Some(told) if told.episode.is_worse_in(alert) => Some(Status::Firing),
            Some(_) => is_repeat_due.then_some(Status::Repeat),
        };
        let Some(status) = status else {
            self.told.edit(key, |told| told.episode.revise(alert));
            return None;
        };
        let progress = match told {
            Some(told) if told.progress == Progress::Delivered => Progress::Delivered,
            _ => Progress::Waiting,
        };
        let episode = Episode::new(alert);
        self.told.insert(key, Told { episode, at: Some(now), progress, is_acknowledged: false });
        Some((status, alert.clone()))
    }

    fn notice(&self, status: Status, about: About, epoch: &mut Epoch) -> Notice {
        let Epoch { config, options, additions, .. } = epoch;
        let (now, server) = (options.now(), &config.settings.server);
        let address = server.url.as_ref().unwrap_or(&options.address).trim_end_matches('/');
        let (latest, page) = match &about {
            About::Problem(_) => (None, "/".into()),
            About::Alert(alert) => {
                // What the sensor reads now says nothing of an episode that another has followed.
                let is_followed = !status.is_firing() && self.open.contains_key(&watched(alert));
                let latest = self.freshness.latest(alert).filter(|_| !is_followed).cloned();
                (latest, (options.page_of)(alert.node_id.as_deref(), alert.field_id.as_deref()))
            }
        };
        Notice {
            // The journal commits this number with the notice, so no event gets a second one.
            id: Digest::of(&(about.id(), status, now, additions.next_sequence())).to_string(),
            status,
            time: now,
            farm: config.name.clone(),
            about,
            latest,
            link: format!("{address}{page}"),
        }
    }
}
