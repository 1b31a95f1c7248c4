//! Readings that were taken in while the machine's clock was ahead.
//!
//! They would hide all that follow, so they are set aside until their time comes. But a stored
//! reading that is ahead of the clock may as well show that the clock is behind, and setting it
//! aside would then end real alerts. So it takes evidence: a new reading that agrees with the clock,
//! or a history that runs up to the clock's time and then breaks off for weeks.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::Result;
use soilflow_engine::{Epoch, LEEWAY, is_ahead};
use soilflow_history::Claims;
use soilflow_records::{Day, NodeClaim, NodeId, Time};

use super::{Days, Node};
use crate::journal;

/// A reading that is older says nothing of the clock.
const AGREES_WITHIN: Duration = Duration::from_hours(7 * 24);
/// A late feed can agree with a clock that is some hours behind. So one node's reading sets
/// another's aside only from this far ahead, where that starts to hide the rest of its field.
const FAR_AHEAD: Duration = Duration::from_hours(24);
/// A clock that is wrong hardly ever lands within this of the start of a gap in all readings,
const START_OF_GAP: Duration = Duration::from_hours(2 * 24);
/// if the gap goes on for this long.
const LONG_GAP: Duration = Duration::from_hours(21 * 24);

impl Node {
    /// The time of its newest reading that counts. `None` while later ones are being set aside.
    fn newest(&self) -> Option<Time> {
        let newest = self.ends.last_key_value()?.1.newest()?;
        self.summary.future_from.is_none_or(|from| newest < from).then_some(newest)
    }
}

impl Days {
    /// The time of the farm's newest reading that counts.
    pub fn newest(&self) -> Option<Time> {
        self.nodes.values().filter_map(Node::newest).max()
    }

    /// Sets aside the readings that new claims show to be misdated, and admits those whose time has come.
    pub fn follow_clock(
        &mut self,
        now: Time,
        claims: &[(Day, Claims)],
        epoch: &mut Epoch,
    ) -> Result<()> {
        let (mut due, mut ahead) = (BTreeSet::new(), Vec::new());
        for (id, node) in &self.nodes {
            if node.summary.future_from.is_some_and(|from| !is_ahead(from, now)) {
                due.insert(id.clone());
            }
            ahead.extend(node.newest().filter(|newest| is_ahead(*newest, now)).map(|at| (id, at)));
        }
        if !ahead.is_empty() {
            let agreeing = self.agreeing(now, claims, epoch)?;
            let is_right = !agreeing.is_empty() || self.breaks_off_at(now);
            let is_misdated = |(id, newest): &(&NodeId, Time)| {
                agreeing.contains(*id) || is_right && *newest > now + FAR_AHEAD
            };
            due.extend(ahead.into_iter().filter(is_misdated).map(|(id, _)| id.clone()));
        }

        let horizon = Time((now + LEEWAY).0 + 1);
        let firsts = self.first_stored(due.iter().map(|id| (id, horizon)), epoch)?;
        for id in due {
            let (node, from) = (self.node(&id)?, firsts.get(&id).copied());
            let was_from = std::mem::replace(&mut node.summary.future_from, from);
            if let Some(first) = from.into_iter().chain(was_from).min() {
                node.revise(first.day(), Day::END);
                self.active.insert(id);
            }
        }
        Ok(())
    }

    /// Whether the farm has records of the last days, and none of the weeks after today.
    fn breaks_off_at(&self, now: Time) -> bool {
        let has_any = |first: Day, last: Day| {
            let mut nexts =
                self.nodes.values().filter_map(|node| node.summary.days.from(first).next());
            nexts.any(|day| day <= last)
        };
        let today = (now + LEEWAY).day();
        has_any((now - START_OF_GAP).day(), today)
            && !has_any(Day(today.0 + 1), (now + LONG_GAP).day())
    }

    /// The known nodes with a new reading that is recent by the clock, and their newest up to now.
    fn agreeing(
        &self,
        now: Time,
        claims: &[(Day, Claims)],
        epoch: &mut Epoch,
    ) -> Result<BTreeSet<NodeId>> {
        let mut recent = BTreeMap::new();
        for NodeClaim { key, change, .. } in claims.iter().flat_map(|(_, own)| own.iter()) {
            let is_recent = key.time + AGREES_WITHIN >= now && !is_ahead(key.time, now);
            if is_recent && change.is_assertion() && self.nodes.contains_key(&key.node_id) {
                let newest = recent.entry(&key.node_id).or_insert(key.time);
                *newest = key.time.max(*newest);
            }
        }
        let next = self.first_stored(recent.iter().map(|(id, time)| (*id, *time)), epoch)?;
        let is_newest = |id: &&NodeId| next.get(*id).is_none_or(|next| is_ahead(*next, now));
        Ok(recent.into_keys().filter(is_newest).cloned().collect())
    }

    /// The time of each node's first stored record from some time on.
    fn first_stored<'a>(
        &self,
        starts: impl Iterator<Item = (&'a NodeId, Time)>,
        epoch: &mut Epoch,
    ) -> Result<BTreeMap<NodeId, Time>> {
        // A day can be stored only for the records in its margins, so a few are read.
        let spans = starts.filter_map(|(id, from)| {
            let last = self.nodes.get(id)?.summary.days.from(from.day()).take(4).last()?;
            Some((id.clone(), from..last.end()))
        });
        let mut firsts = BTreeMap::new();
        for NodeClaim { key, .. } in journal::claims_during(epoch, spans.collect())? {
            let first = firsts.entry(key.node_id).or_insert(key.time);
            *first = key.time.min(*first);
        }
        Ok(firsts)
    }
}
