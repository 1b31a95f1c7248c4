//! Which alerts and problems people are told of, and when.
//!
//! The notifier compares what is open with what it has told. Both follow from the journal, so a
//! crash at any point leads to the same notices, with the same ids.

mod acknowledgements;
mod courier;
mod episode;
mod freshness;
mod news;
mod outbox;
mod problems;
mod review;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use soilflow_engine::{
    Answer, Epoch, Event, Journaled, Registry, Request, Rows, Service, State, Status, Until,
};
use soilflow_notify::{About, watched};
use soilflow_records::{Fault, Time};
use soilflow_tables::{Acknowledgement, Alert, Notification};

use acknowledgements::Acknowledgements;
use episode::Episode;
use freshness::Freshness;
use news::AlertNews;
use outbox::Outbox;
use problems::ToldProblems;

/// A change must last this long to be told: a chirp may be about to join its VNIR row.
const SETTLE: Duration = Duration::from_secs(2);
/// After a start, every node looks silent until the waiting input has been read.
const SILENCE_SETTLES: Duration = Duration::from_secs(30);

/// Adds notices. It must come after every feature that raises alerts.
pub fn register(registry: &mut Registry) {
    registry.log::<Notification>("notices").table::<Acknowledgement>();
    registry.service(Notifier::restore).request::<Acknowledge>();
}

/// How long a new alert must last before anyone hears of it.
fn settling(alert: &Alert) -> Duration {
    match alert.property.as_str() {
        "silent" => {
            SILENCE_SETTLES.min(Duration::from_secs_f64(alert.threshold.0.clamp(0.0, 1.0) * 3600.0))
        }
        _ if alert.node_id.is_some() && alert.low.is_some() => SETTLE,
        _ => Duration::ZERO,
    }
}

/// What people have been told of one rule at one place.
#[derive(Serialize, Deserialize)]
struct Told {
    #[serde(flatten)]
    episode: Episode,
    /// When the last notice was made.
    at: Option<Time>,
    #[serde(default)]
    progress: Progress,
    /// Where format 1 keeps an acknowledgement.
    #[serde(default, skip_serializing)]
    is_acknowledged: bool,
}

/// Whether any notice of an episode has reached anyone.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
enum Progress {
    Waiting,
    #[default]
    Delivered,
    /// Its destinations were taken out of the settings first.
    Dropped,
}

/// Decides on notices, and sees them delivered.
pub struct Notifier {
    /// Each of these is by [`watched`]. Samples that share an id and lie in no field share a key.
    open: BTreeMap<String, BTreeSet<Alert>>,
    told: Journaled<Told>,
    changed: BTreeMap<String, Instant>,
    acknowledgements: Acknowledgements,
    problems: ToldProblems,
    has_destinations: bool,
    freshness: Freshness,
    outbox: Outbox,
    news: AlertNews,
}

impl Notifier {
    fn restore(state: &State, epoch: &mut Epoch) -> Result<Notifier> {
        let options = &epoch.options;
        let mut told: Journaled<Told> = Journaled::restore(state, "told/")?;
        let mut acknowledgements = Acknowledgements::restore(state)?;
        told.edit_all(|told| {
            let Told { episode, at, is_acknowledged: true, .. } = told else { return false };
            let since = at.or(episode.alert.fired_at).unwrap_or_else(|| options.now());
            acknowledgements.give(&watched(&episode.alert), episode.clone(), since, None);
            told.progress = if told.at.is_some() { Progress::Delivered } else { Progress::Dropped };
            true
        });
        Ok(Notifier {
            open: BTreeMap::new(),
            told,
            changed: BTreeMap::new(),
            acknowledgements,
            problems: ToldProblems::restore(state)?,
            has_destinations: false,
            freshness: Freshness::restore(state)?,
            outbox: Outbox::restore(state, options)?,
            news: AlertNews::default(),
        })
    }

    fn advance(&mut self, key: &str, progress: Progress) {
        self.told.edit(key, |told| {
            let waits = told.progress == Progress::Waiting;
            told.progress = if waits { progress } else { told.progress };
            waits
        });
    }

    fn save(&mut self, epoch: &mut Epoch) -> Result<()> {
        self.told.save(&mut epoch.additions)?;
        self.acknowledgements.save(&mut epoch.additions)
    }

    /// What keeps notices from reaching people.
    fn faults(&self) -> Vec<Fault> {
        let is_unheard = |(key, told): (&String, &Told)| {
            told.progress == Progress::Dropped && !self.acknowledgements.has(key)
        };
        let problem = "The notice of an open alert was dropped with its destination, and no other \
                       takes its severity. Add one, or acknowledge the alert";
        let is_lost = self.has_destinations && self.told.iter().any(is_unheard);
        let mut faults = self.outbox.faults();
        faults.extend(is_lost.then(|| Fault::new("farm.toml", problem)));
        faults
    }

    /// Follows a round's changes to `alerts`.
    fn observe(&mut self, rows: &mut Rows) {
        let mut was_open = BTreeMap::new();
        for alert in rows.removed::<Alert>().filter(|alert| alert.resolved_at.is_none()) {
            let key = watched(alert);
            self.open.entry(key.clone()).or_default().remove(alert);
            was_open.insert(key, true);
        }
        for alert in rows.added::<Alert>() {
            let key = watched(alert);
            if alert.resolved_at.is_none() {
                was_open.entry(key.clone()).or_insert(self.open.contains_key(&key));
                self.open.entry(key).or_default().insert(alert.clone());
            } else {
                self.told.edit(&key, |told| told.episode.note(alert));
                self.acknowledgements.note(&key, alert);
            }
        }
        for (key, was_open) in was_open {
            let open = self.open.get(&key).and_then(BTreeSet::last);
            self.acknowledgements.follow(&key, open, rows);
            let is_open = open.is_some();
            if !is_open {
                self.open.remove(&key);
            }
            if is_open != was_open {
                self.changed.insert(key, Instant::now());
            }
        }
    }
}

impl Service for Notifier {
    /// An alert whose notices are dropped with their destination is told anew.
    fn configure(&mut self, epoch: &mut Epoch) -> Result<()> {
        let settings = epoch.config.settings.clone();
        self.freshness.old_after = settings.notify.old_after;
        self.has_destinations = !settings.notify.to.is_empty();
        for key in self.outbox.configure(&settings, epoch)? {
            self.advance(&key, Progress::Dropped);
        }
        self.save(epoch)
    }

    fn collect(&mut self, epoch: &mut Epoch) -> Result<()> {
        for notice in self.outbox.collect(epoch)? {
            if notice.status.is_firing() {
                self.advance(&notice.about.watched(), Progress::Delivered);
            }
        }
        self.save(epoch)
    }

    fn has_input(&self) -> bool {
        self.outbox.has_unsent()
    }

    fn is_done(&self) -> bool {
        self.outbox.has_tried()
    }

    fn after_round(&mut self, epoch: &mut Epoch) -> Result<()> {
        self.freshness.observe(epoch)?;
        self.observe(&mut epoch.rows);
        epoch.problems.set("notices", self.faults());
        self.outbox.seal();
        self.save(epoch)
    }

    fn after_commit(&mut self, news: &Rows) {
        self.outbox.hand_over();
        news.removed().for_each(|alert| self.news.remove(alert));
        news.added().cloned().for_each(|alert| self.news.add(alert));
    }

    fn review(&mut self, epoch: &mut Epoch) -> Result<()> {
        if epoch.options.until == Until::Answered { Ok(()) } else { self.queue_due(epoch) }
    }

    fn report(&mut self, is_last: bool, report: &mut dyn FnMut(Event)) {
        self.news.report(!is_last, report);
    }

    fn status(&self, status: &mut Status) {
        status.newest_reading = self.freshness.newest();
        status.open_alerts = self.open.values().map(BTreeSet::len).sum();
        status.notices = self.outbox.waiting();
    }
}

/// Stops the repeats of open alerts.
#[derive(Serialize, Deserialize)]
pub struct Acknowledge {
    /// An alert is meant if it has all of these as its id, rule or subject.
    pub names: Vec<String>,
    /// Who asks.
    pub by: Option<String>,
}

impl Request for Acknowledge {
    const NAME: &'static str = "acknowledge";
    type Service = Notifier;

    fn carry_out(self, notifier: &mut Notifier, epoch: &mut Epoch) -> Result<Answer> {
        let (Acknowledge { names, by }, now) = (self, epoch.now());
        let is_meant = |alert: &Alert| {
            let own = [alert.alert_id.as_str(), &alert.rule, &alert.subject];
            names.iter().all(|name| own.contains(&name.as_str()))
        };
        let mut done = Vec::new();
        for (key, open) in notifier.open.iter().filter(|(_, open)| open.iter().any(is_meant)) {
            let Some(alert) = open.last() else { continue };
            notifier.acknowledgements.give(key, Episode::new(alert), now, by.clone());
            notifier.acknowledgements.follow(key, Some(alert), &mut epoch.rows);
            let about = About::Alert(alert.clone().into());
            let event = outbox::event(&about, "acknowledged", now);
            epoch.log(Notification { detail: by.clone(), ..event })?;
            let depth = alert.depth().map(|depth| format!(" ({depth})")).unwrap_or_default();
            done.push(format!("{} at {}{depth}", alert.rule, alert.subject));
        }
        notifier.save(epoch)?;
        Ok(match done.is_empty() {
            true => Err(format!(
                "no open alert matches {}; `soilflow alerts list` shows them",
                names.join(" ")
            )),
            false => Ok(format!(
                "Acknowledged {}. It is not told again until it ends, or a lab result is worse.",
                done.join(", ")
            )),
        })
    }
}
