//! The notices that wait for delivery. Each is in the journal before a courier sees it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use soilflow_engine::{Epoch, Journaled, Options, State, Until};
use soilflow_notify::{About, Notice, Route, Status};
use soilflow_records::{Fault, Time};
use soilflow_settings::{Settings, Severity};
use soilflow_tables::Notification;

use crate::courier::Courier;

/// A destination, and for mail one of its addresses.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Address {
    destination: String,
    #[serde(default)]
    recipient: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Waiting {
    notice: Notice,
    #[serde(flatten)]
    to: Address,
    /// Why its last try failed.
    #[serde(default)]
    failure: Option<String>,
}

pub(crate) struct Outbox {
    /// By a key that sorts in the order of their making.
    waiting: Journaled<Waiting>,
    /// The keys of those that no courier has yet, and that no commit has taken.
    unsent: BTreeSet<String>,
    /// The keys of those that are being committed.
    committing: BTreeSet<String>,
    /// From when and until when each destination has asked to be left alone.
    pauses: Journaled<(Time, Time)>,
    /// What is wrong with the destinations' settings. A command that delivers nothing may lack the
    /// run's environment, so it keeps these as it finds them.
    flaws: Journaled<Vec<Fault>>,
    couriers: Vec<Courier>,
    until: Until,
}

/// A row of `notifications`.
pub(crate) fn event(about: &About, event: &str, time: Time) -> Notification {
    let (depth_from_cm, depth_cm) = match about {
        About::Alert(alert) => (alert.depth_from_cm, alert.depth_cm),
        About::Problem(_) => (None, None),
    };
    Notification {
        time,
        event: event.into(),
        notice_id: None,
        status: None,
        destination: None,
        alert_id: about.id(),
        rule: about.rule().into(),
        subject: about.subject().into(),
        detail: None,
        depth_cm,
        depth_from_cm,
    }
}

impl Address {
    fn all(route: &Route) -> impl Iterator<Item = Address> + use<> {
        let destination = route.name().to_string();
        let address = move |recipient| Address { destination: destination.clone(), recipient };
        route.recipients().into_iter().map(address)
    }

    fn subject(&self) -> String {
        let recipient = self.recipient.as_ref().map(|recipient| format!(", {recipient}"));
        format!("destination {}{}", self.destination, recipient.unwrap_or_default())
    }

    fn fault(&self, cause: &str) -> Fault {
        let whom = self.recipient.as_ref().unwrap_or(&self.destination);
        let problem = format!(
            "Notices do not reach {whom}: {cause}. They wait, and are tried again. Check the \
             receiver and farm.toml; `soilflow alerts test` tries each destination"
        );
        Fault::new(self.subject(), problem)
    }
}

impl Waiting {
    fn event(&self, name: &str, detail: Option<String>, time: Time) -> Notification {
        let recipient = self.to.recipient.as_ref().map(|recipient| format!("To {recipient}"));
        Notification {
            notice_id: Some(self.notice.id.clone()),
            status: Some(self.notice.status.to_string()),
            destination: Some(self.to.destination.clone()),
            detail: recipient.into_iter().chain(detail).reduce(|first, rest| first + ": " + &rest),
            ..event(&self.notice.about, name, time)
        }
    }
}

/// Says so if a farm has rules and destinations, but no rule is severe enough for any of these.
fn nobody_listens(settings: &Settings, routes: &[Route]) -> Option<Fault> {
    let of_nodes = settings.alerts.nodes.iter().map(|rule| rule.severity);
    let worst = of_nodes.chain(settings.alerts.fields.iter().map(|rule| rule.severity)).max()?;
    let problem = "No alert can reach anyone, since each destination asks for a higher `severity` \
                   than any rule has. Raise a rule's, or lower a destination's";
    let is_unheard = !routes.is_empty() && !routes.iter().any(|route| route.wants(worst));
    is_unheard.then(|| Fault::new("farm.toml", problem))
}

impl Outbox {
    pub fn restore(state: &State, options: &Options) -> Result<Outbox> {
        Ok(Outbox {
            waiting: Journaled::restore(state, "notice/")?,
            unsent: BTreeSet::new(),
            committing: BTreeSet::new(),
            pauses: Journaled::restore(state, "pause/")?,
            flaws: Journaled::restore(state, "flaws/")?,
            couriers: Vec::new(),
            until: options.until,
        })
    }

    /// Follows the settings. What waits for an address that they no longer have is dropped.
    ///
    /// Returns what the dropped notices were about, unless another about it still waits.
    pub fn configure(
        &mut self,
        settings: &Settings,
        epoch: &mut Epoch,
    ) -> Result<BTreeSet<String>> {
        if self.until == Until::Answered {
            return Ok(BTreeSet::new());
        }
        let (routes, now) = (Route::all(settings), epoch.now());
        self.couriers.retain(|courier| routes.contains(&courier.route));
        for route in &routes {
            if !self.couriers.iter().any(|courier| courier.route == *route) {
                self.start(route, epoch)?;
            }
        }
        // A run that will end has nothing to wait for.
        let is_live = self.until == Until::Stopped;
        let interval = if is_live { settings.notify.group_interval } else { Duration::ZERO };
        self.couriers.iter().for_each(|courier| courier.set_group_interval(interval));

        let mut flaws = Vec::from_iter(nobody_listens(settings, &routes));
        let mut addresses = BTreeSet::new();
        for route in &routes {
            for address in Address::all(route) {
                let flaw = route.check(address.recipient.as_deref()).err();
                flaws.extend(flaw.map(|error| address.fault(&format!("{error:#}"))));
                addresses.insert(address);
            }
        }
        if self.flaws.get("").map_or(!flaws.is_empty(), |known| *known != flaws) {
            self.flaws.insert("", flaws);
        }

        let mut lost = BTreeSet::new();
        for key in self.keys_of(|to| !addresses.contains(to)) {
            let Some(waiting) = self.waiting.remove(&key) else { continue };
            let cause = "farm.toml no longer has this destination".to_string();
            epoch.log(waiting.event("dropped", Some(cause), now))?;
            lost.insert(waiting.notice.about.watched());
        }
        for waiting in self.waiting.values() {
            lost.remove(&waiting.notice.about.watched());
        }
        self.save(epoch).map(|()| lost)
    }

    fn keys_of(&self, is_meant: impl Fn(&Address) -> bool) -> Vec<String> {
        let meant = self.waiting.iter().filter(|(_, waiting)| is_meant(&waiting.to));
        meant.map(|(key, _)| key.clone()).collect()
    }

    fn start(&mut self, route: &Route, epoch: &mut Epoch) -> Result<()> {
        let now = epoch.now();
        // A pause that has not begun was timed by a wrong clock.
        let pause =
            self.pauses.get(route.name()).filter(|(from, until)| (*from..*until).contains(&now));
        let pause = pause.map_or(Duration::ZERO, |(_, until)| until.distance(now));
        self.couriers.push(Courier::start(route.clone(), pause)?);
        let addresses = Vec::from_iter(Address::all(route));
        for key in self.keys_of(|to| to.destination == route.name()) {
            // What waited for the destination as a whole now waits for each of its addresses.
            if self.waiting[&key].to.recipient.is_none() && addresses[0].recipient.is_some() {
                self.waiting.edit(&key, |waiting| {
                    waiting.to = addresses[0].clone();
                    true
                });
                for to in &addresses[1..] {
                    self.add(self.waiting[&key].notice.clone(), to.clone(), epoch)?;
                }
            }
            self.committing.remove(&key);
            self.unsent.insert(key);
        }
        Ok(())
    }

    fn routes(&self) -> impl Iterator<Item = &Route> {
        self.couriers.iter().map(|courier| &courier.route)
    }

    /// Whether any destination hears of alerts of a severity.
    pub fn takes(&self, severity: Severity) -> bool {
        self.routes().any(|route| route.wants(severity))
    }

    /// Where a notice goes. The topic is for alerts alone. A problem can hide an alert of any
    /// severity, so it goes to every destination if none would hear of it otherwise.
    fn addresses_for(&self, about: &About) -> Vec<Address> {
        let is_wanted = |route: &&Route| route.wants(about.severity());
        let About::Problem(problem) = about else {
            return self.routes().filter(is_wanted).flat_map(Address::all).collect();
        };
        let people = || self.routes().filter(|route| matches!(route, Route::To(_)));
        // An address that fails cannot be told so.
        let can_be_told = |to: &Address| to.subject() != problem.subject;
        let wanted = people().filter(is_wanted).flat_map(Address::all).filter(can_be_told);
        match Vec::from_iter(wanted) {
            none if none.is_empty() => {
                people().flat_map(Address::all).filter(can_be_told).collect()
            }
            some => some,
        }
    }

    pub fn reaches_anyone(&self, about: &About) -> bool {
        !self.addresses_for(about).is_empty()
    }

    pub fn queue(&mut self, notices: Vec<Notice>, epoch: &mut Epoch) -> Result<()> {
        // Reminders do not pile up behind a receiver that is down.
        let mut ahead = BTreeSet::new();
        if notices.iter().any(|notice| notice.status == Status::Repeat) {
            let all = self.waiting.values();
            ahead.extend(all.map(|waiting| (waiting.to.clone(), waiting.notice.about.watched())));
        }
        for notice in notices {
            for to in self.addresses_for(&notice.about) {
                if notice.status != Status::Repeat
                    || !ahead.contains(&(to.clone(), notice.about.watched()))
                {
                    self.add(notice.clone(), to, epoch)?;
                }
            }
        }
        self.save(epoch)
    }

    fn add(&mut self, notice: Notice, to: Address, epoch: &mut Epoch) -> Result<()> {
        let key = format!("{:020}", epoch.additions.next_sequence());
        let text = format!("{}. {}", notice.title(), notice.description());
        let waiting = Waiting { notice, to, failure: None };
        epoch.log(waiting.event("queued", Some(text), waiting.notice.time))?;
        self.waiting.insert(&key, waiting);
        self.unsent.insert(key);
        Ok(())
    }

    pub fn has_unsent(&self) -> bool {
        !self.unsent.is_empty()
    }

    /// Notes that what has been queued so far is about to be committed.
    pub fn seal(&mut self) {
        self.committing.append(&mut self.unsent);
    }

    /// Gives that to the couriers, once it has been.
    pub fn hand_over(&mut self) {
        let unsent = std::mem::take(&mut self.committing);
        for courier in self.couriers.iter().filter(|_| !unsent.is_empty()) {
            let all = unsent.iter().filter_map(|key| self.waiting.get_key_value(key));
            let own = all.filter(|(_, waiting)| waiting.to.destination == courier.route.name());
            courier.take(own.map(|(key, waiting)| (key, &waiting.to.recipient, &waiting.notice)));
        }
    }

    /// Journals what the couriers have done, and returns the notices that they have delivered.
    pub fn collect(&mut self, epoch: &mut Epoch) -> Result<Vec<Notice>> {
        let (mut delivered, now) = (Vec::new(), epoch.now());
        for (keys, result) in self.couriers.iter().flat_map(Courier::outcomes) {
            for key in &keys {
                let Some(waiting) = self.waiting.get(key) else { continue };
                let Err(failure) = &result else {
                    epoch.log(waiting.event("delivered", None, now))?;
                    self.pauses.remove(&waiting.to.destination);
                    delivered.extend(self.waiting.remove(key).map(|waiting| waiting.notice));
                    continue;
                };
                if let Some(pause) = failure.retry_after {
                    self.pauses.insert(&waiting.to.destination, (now, now + pause));
                }
                if waiting.failure.is_none() {
                    epoch.log(waiting.event("failing", Some(failure.to_string()), now))?;
                }
                self.waiting.edit(key, |waiting| {
                    waiting.failure.replace(failure.cause.clone()) != waiting.failure
                });
            }
        }
        self.save(epoch).map(|()| delivered)
    }

    fn save(&mut self, epoch: &mut Epoch) -> Result<()> {
        self.waiting.save(&mut epoch.additions)?;
        self.pauses.save(&mut epoch.additions)?;
        self.flaws.save(&mut epoch.additions)
    }

    /// One for each address that is wrongly set, or that has not taken a notice that it was sent.
    pub fn faults(&self) -> Vec<Fault> {
        let mut failing = BTreeMap::new();
        for waiting in self.waiting.values() {
            if let Some(cause) = &waiting.failure {
                failing.entry(&waiting.to).or_insert(cause);
            }
        }
        let flaws = self.flaws.values().flatten().cloned();
        flaws.chain(failing.into_iter().map(|(to, cause)| to.fault(cause))).collect()
    }

    /// How many notices wait.
    pub fn waiting(&self) -> usize {
        self.waiting.len()
    }

    /// Whether each courier has delivered all that it has, or has just failed to.
    pub fn has_tried(&self) -> bool {
        self.couriers.iter().all(Courier::has_tried)
    }
}
