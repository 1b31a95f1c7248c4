//! The claims about nodes that an epoch gathers.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use foldhash::HashMap;
use soilflow_engine::sources::NewClaim;
use soilflow_engine::{Epoch, Heard};
use soilflow_history::{Claims, by_day};
use soilflow_records::{Day, NodeClaim, NodeId, NodeKey, Time};

use crate::days::{Days, Room};
use crate::{Nodes, journal};

/// By node, in order of arrival.
#[derive(Default)]
pub(crate) struct Intake(HashMap<NodeId, (Vec<NodeClaim>, Room)>);

impl Intake {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Numbers and counts claims, and rejects the records that are over a limit.
    pub fn add(
        &mut self,
        claims: Vec<NewClaim<Nodes>>,
        days: &Days,
        epoch: &mut Epoch,
    ) -> Result<()> {
        let (first, mut counts) = (epoch.additions.sequences(claims.len()), BTreeMap::new());
        for (sequence, claim) in (first..).zip(claims) {
            let claim = claim.numbered(sequence);
            let NodeKey { node_id, time, sensor } = &claim.key;
            let (own, room) = match self.0.get_mut(node_id) {
                Some(known) => known,
                None => self.0.entry(node_id.clone()).or_insert((Vec::new(), days.room(node_id))),
            };
            if claim.change.is_assertion() {
                if let Err(reason) = room.check(time.day()) {
                    let (position, now) = (format!("{node_id} at {time}"), epoch.now());
                    epoch.additions.reject(&claim.source, position, reason, now)?;
                    continue;
                }
                *counts.entry(sensor.kind()).or_default() += 1;
            }
            own.push(claim);
        }
        counts.into_iter().for_each(|(kind, count)| epoch.count(kind, count));
        Ok(())
    }

    /// The claims so far, in order of arrival, in the span that some keys have on each of their days.
    pub fn earlier_claims<'k>(
        &self,
        keys: impl Iterator<Item = &'k NodeKey>,
        days: &Days,
        epoch: &mut Epoch,
    ) -> Result<Vec<NodeClaim>> {
        let (mut spans, mut nodes) = (BTreeMap::new(), BTreeSet::new());
        for key in keys {
            nodes.insert(&key.node_id);
            if days.has_day(&key.node_id, key.time.day()) {
                let (first, last) =
                    spans.entry((&key.node_id, key.time.day())).or_insert((key.time, key.time));
                (*first, *last) = (key.time.min(*first), key.time.max(*last));
            }
        }
        let spans = spans.into_iter();
        let spans = spans.map(|((node, _), (first, last))| (node.clone(), first..Time(last.0 + 1)));
        let mut claims = journal::claims_during(epoch, spans.collect())?;
        let new = nodes.into_iter().filter_map(|node| self.0.get(node));
        claims.extend(new.flat_map(|(own, _)| own).cloned());
        Ok(claims)
    }

    /// Hands over the epoch's claims, in order of day and node.
    pub fn finish(&mut self, epoch: &mut Epoch) -> Vec<(Day, Claims)> {
        let mut all = Vec::new();
        for (node_id, (claims, _)) in self.0.drain() {
            let days = by_day(claims);
            let mut claims = days.iter().flat_map(|(_, own)| own.iter());
            if let Some(last) = claims.rfind(|claim| claim.change.is_assertion()) {
                epoch.outputs.push(Heard { node_id, newest: last.key.time });
            }
            all.extend(days);
        }
        all.sort_by(|(a, of_a), (b, of_b)| (a, &of_a[0].key).cmp(&(b, &of_b[0].key)));
        all
    }
}
