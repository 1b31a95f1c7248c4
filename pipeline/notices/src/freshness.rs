//! Telling news from history.
//!
//! A node's newest data is news, however late it comes. Only a first load of old data is not, and
//! more history of the time before that.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use soilflow_engine::{Additions, Epoch, Journaled, State, is_ahead};
use soilflow_records::{NodeId, Real, Time};
use soilflow_tables::{Alert, Latest, ROOT_ZONE};

/// How far a node's stored times may trail, so that not every reading writes them.
const STEP: Duration = Duration::from_secs(3600);
/// A node that has brought no news for this long raises nothing new, as under a rule that is added.
const LIVE_WITHIN: Duration = Duration::from_secs(7 * 24 * 3600);
/// Labs and satellites deliver late, but a result older than a season is history. Lead never is.
const RESULT_IS_NEWS: Duration = Duration::from_secs(90 * 24 * 3600);

/// A node, a depth, a property, and the rule of a root zone.
type Sensor = (NodeId, Option<Real>, Arc<str>, Option<String>);

/// What has come from one node.
#[derive(Serialize, Deserialize)]
struct Heard {
    /// The time of its newest record.
    newest: Time,
    /// When that arrived, if it was news.
    live_at: Option<Time>,
    /// When its first record arrived.
    known_since: Time,
    /// `newest` as this run has journaled it.
    #[serde(skip)]
    stored: Option<Time>,
}

/// What each node has reported lately.
pub(crate) struct Freshness {
    pub old_after: Duration,
    heard: Journaled<Heard>,
    /// The nodes whose first load is under way, and whether more has come since the last review.
    loading: HashMap<NodeId, bool>,
    latest: BTreeMap<Sensor, Latest>,
}

fn sensor(row: &Latest) -> Option<Sensor> {
    let rule = row.root_zone_rule().map(String::from);
    Some((row.node_id.clone()?, row.depth_cm, row.property.clone(), rule))
}

impl Freshness {
    pub fn restore(state: &State) -> Result<Freshness> {
        let mut heard = Journaled::restore(state, "node_heard/")?;
        // Format 1 has only the time of each node's newest fresh reading.
        for (node, newest) in state.under::<Time>("heard/")? {
            if !heard.contains_key(&node) {
                let (live_at, known_since) = (Some(newest), newest);
                heard.insert(&node, Heard { newest, live_at, known_since, stored: None });
            }
        }
        Ok(Freshness {
            old_after: Duration::ZERO,
            heard,
            loading: HashMap::default(),
            latest: BTreeMap::new(),
        })
    }

    /// Follows the records that an epoch took in, and its changes to `latest`.
    pub fn observe(&mut self, epoch: &mut Epoch) -> Result<()> {
        for heard in epoch.outputs.get::<soilflow_engine::Heard>() {
            self.judge(&heard.node_id, heard.newest, epoch.now());
        }
        for key in epoch.rows.removed().filter_map(sensor) {
            self.latest.remove(&key);
        }
        self.latest.extend(epoch.rows.added().filter_map(|row| Some((sensor(row)?, row.clone()))));
        self.heard.save(&mut epoch.additions)
    }

    /// Decides whether a node's record is news.
    fn judge(&mut self, node: &NodeId, time: Time, now: Time) {
        if !self.heard.contains_key(&**node) {
            let first: Sensor = (node.clone(), None, "".into(), None);
            let own = self.latest.range(first..).take_while(|((id, ..), _)| id == node);
            let stored = own.filter_map(|(_, row)| row.time).max();
            self.loading.extend(stored.is_none().then(|| (node.clone(), true)));
            let newest = stored.unwrap_or(Time(i64::MIN));
            self.heard
                .insert(node, Heard { newest, live_at: None, known_since: now, stored: None });
        }
        let is_loading = self.loading.get_mut(node).map(|has_more| *has_more = true).is_some();
        let (old_after, is_recent) = (self.old_after, time + LIVE_WITHIN >= now);
        self.heard.edit(node, |heard| {
            let follows_wrong_clock = is_ahead(heard.newest, now) && is_recent;
            if time <= heard.newest && !follows_wrong_clock {
                return false;
            }
            let is_news =
                time + old_after >= now.min(heard.known_since) || is_recent && !is_loading;
            let was_live = std::mem::replace(&mut heard.live_at, is_news.then_some(now)).is_some();
            heard.newest = time;
            let may_trail = was_live && is_news;
            if may_trail && heard.stored.is_some_and(|stored| stored.distance(time) <= STEP) {
                return false;
            }
            heard.stored = Some(time);
            true
        });
    }

    /// Ends the first loads that have paused, and mends what a clock that was ahead has left.
    pub fn review(&mut self, now: Time, additions: &mut Additions) -> Result<()> {
        self.loading.retain(|_, has_more| std::mem::take(has_more));
        let old_after = self.old_after;
        self.heard.edit_all(|heard| {
            let was_misjudged = is_ahead(heard.live_at.unwrap_or(heard.known_since), now);
            if !was_misjudged || is_ahead(heard.newest, now) {
                return false;
            }
            let is_news = heard.live_at.is_some() || heard.newest + old_after >= now;
            (heard.live_at, heard.known_since) =
                (is_news.then_some(now), now.min(heard.known_since));
            true
        });
        self.heard.save(additions)
    }

    /// The time of the newest trusted reading of any node.
    pub fn newest(&self) -> Option<Time> {
        self.latest.values().filter_map(|row| row.time).max()
    }

    /// What the sensor of an alert reads now.
    pub fn latest(&self, alert: &Alert) -> Option<&Latest> {
        let rule = (alert.property == ROOT_ZONE).then(|| alert.rule.clone());
        self.latest.get(&(
            alert.node_id.clone()?,
            alert.depth_cm,
            alert.property.as_str().into(),
            rule,
        ))
    }

    /// Whether an open alert rests on data that was news when it arrived.
    pub fn is_news(&self, alert: &Alert, now: Time) -> bool {
        let Some(node) = &alert.node_id else {
            return alert.property == "pb"
                || alert.fired_at.is_none_or(|at| at + RESULT_IS_NEWS >= now);
        };
        let Some(&Heard { newest, live_at: Some(live_at), .. }) = self.heard.get(&**node) else {
            return false;
        };
        if alert.property == "silent" && alert.depth_cm.is_none() {
            // A late feed looks silent before each delivery. It is, once nothing has come for as long.
            let span =
                alert.fired_at.zip(alert.started_at).map(|(fired, start)| fired.distance(start));
            return newest + self.old_after >= live_at
                || alert.fired_at <= Some(newest)
                || live_at + span.unwrap_or_default() <= now;
        }
        // One depth of a live node may have died long ago.
        let reads = self
            .latest(alert)
            .and_then(|row| row.time)
            .is_none_or(|at| at + self.old_after + STEP >= newest);
        reads && live_at + self.old_after.max(LIVE_WITHIN) >= now
    }
}
