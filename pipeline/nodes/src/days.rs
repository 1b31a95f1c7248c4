//! Which node-days are in the dataflow, and which stored ones are out of date.
//!
//! Every closed day was derived from the stored end state of the node's day before it, under the
//! node's stored context, unless the node's `revise` covers it. Live input, corrections, new
//! settings and recovery all work by opening days, which keeps that true.

mod future;
mod node;
mod set;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use foldhash::HashMap;
use soilflow_engine::{Epoch, Missing, NodeDays, State};
use soilflow_history::{Claims, Revision, by_day, needed_by, span_of};
use soilflow_records::{Day, NodeClaim, NodeId, Time};

use crate::{Reporting, journal};
use node::Node;

/// How many stored days an epoch revises, unless more nodes than this are waiting.
const REVISED_PER_EPOCH: usize = 512;
const KEY: &str = "node/";
/// A node that floods would slow every epoch, and made-up names would fill the memory.
const MOST_RECORDS_A_DAY: usize = 200_000;
const MOST_NODES: usize = 100_000;

/// Every node's days.
pub(crate) struct Days {
    nodes: HashMap<NodeId, Node>,
    /// The nodes that this epoch has done something to.
    active: BTreeSet<NodeId>,
    /// Stored days whose rows the last run may not have finished writing.
    unfinished: NodeDays,
}

/// Where a node may have more records, by the limits as they stood before this epoch.
pub(crate) enum Room {
    /// The farm is full, and this node is new.
    None,
    /// On all days but these.
    Except(Vec<Day>),
}

impl Room {
    pub fn check(&self, day: Day) -> Result<(), String> {
        match self {
            Room::None => {
                Err(format!("the farm has {MOST_NODES} nodes already, which is the limit"))
            }
            Room::Except(full) if full.contains(&day) => Err(format!(
                "the node has {MOST_RECORDS_A_DAY} records on this day already, which is the limit"
            )),
            Room::Except(_) => Ok(()),
        }
    }
}

impl Days {
    /// With no day open. The first epoch puts every node into the dataflow as it stood.
    pub fn restore(state: &State, epoch: &mut Epoch) -> Result<Days> {
        let stored = state.under(KEY)?.into_iter();
        let nodes: HashMap<_, _> =
            stored.map(|(id, own)| (NodeId::from(id), Node::restore(own))).collect();
        let last_days = nodes
            .iter()
            .filter_map(|(id, node)| Some((id.clone(), node.summary.days.before(Day::END)?)));
        let last_days = last_days.collect();
        let mut days =
            Days { active: nodes.keys().cloned().collect(), nodes, unfinished: NodeDays::new() };
        days.load_ends(last_days, epoch)?;
        Ok(days)
    }

    /// Schedules the stored days that a table lacks.
    pub fn derive_again(&mut self, missing: &Missing) {
        match missing {
            Missing::Nothing => {}
            Missing::Days(days) => {
                let own: Vec<_> = days.iter().filter(|(id, day)| self.has_day(id, *day)).collect();
                self.unfinished.extend(own.into_iter().cloned());
            }
            Missing::Everything => self.nodes.values_mut().for_each(Node::revise_all),
        }
    }

    pub fn room(&self, id: &NodeId) -> Room {
        let node = self.nodes.get(id);
        if node.is_none() && self.nodes.len() >= MOST_NODES {
            return Room::None;
        }
        let open = node.into_iter().flat_map(|node| &node.open);
        Room::Except(
            open.filter(|(_, open)| open.claims >= MOST_RECORDS_A_DAY)
                .map(|(day, _)| *day)
                .collect(),
        )
    }

    /// Whether the node may have stored records on a day.
    pub fn has_day(&self, id: &NodeId, day: Day) -> bool {
        self.nodes.get(id).is_some_and(|node| node.summary.days.contains(day))
    }

    /// How many stored days are known to be out of date.
    pub fn backlog(&self) -> usize {
        self.nodes.values().map(|node| node.out_of_date().count()).sum()
    }

    /// Opens the days that new claims fall in, and the next that are out of date.
    ///
    /// Returns those that came from storage: the dataflow will put out all their rows.
    pub fn open(&mut self, claims: &[(Day, Claims)], epoch: &mut Epoch) -> Result<NodeDays> {
        let mut wanted = std::mem::take(&mut self.unfinished);
        let mut brought: Vec<_> =
            claims.iter().flat_map(|(day, own)| needed_by(*day, own)).collect();
        wanted.extend(brought.iter().map(|(day, claims)| (claims[0].key.node_id.clone(), *day)));
        wanted.extend(self.next_to_revise());
        self.active.extend(wanted.iter().map(|(id, _)| id.clone()));

        let (mut stored, mut ends) = (NodeDays::new(), NodeDays::new());
        wanted.retain(|(id, day)| {
            let node = self.nodes.entry(id.clone()).or_default();
            if node.open.contains_key(day) {
                return false;
            }
            let own = node.summary.days.contains(*day).then_some(*day);
            stored.extend(own.map(|day| (id.clone(), day)));
            let needed = own.into_iter().chain(node.summary.days.before(*day));
            ends.extend(
                needed.filter(|day| !node.ends.contains_key(day)).map(|day| (id.clone(), day)),
            );
            true
        });
        self.load_ends(ends, epoch)?;
        for (id, day) in wanted {
            self.node(&id)?.open_day(day);
        }

        let new = brought.len();
        brought.extend(load_claims(&stored, epoch)?);
        let mut by_node: HashMap<NodeId, Vec<_>> = HashMap::default();
        for (index, (day, claims)) in brought.into_iter().enumerate() {
            let id = claims[0].key.node_id.clone();
            let open = self.node(&id)?.open.get_mut(&day).context("a record's day is not open")?;
            open.touched = open.touched.max((index < new).then_some(epoch.additions.epoch));
            open.claims += claims.len();
            by_node.entry(id).or_default().push((day, claims));
        }
        for id in &self.active {
            let node = self.nodes.get_mut(id).context("an active node is unknown")?;
            if !std::mem::replace(&mut node.is_known, true) {
                epoch.updates.insert(Reporting(id.clone()));
            }
            let claims = by_node.remove(id).unwrap_or_default();
            epoch.updates.send((id.clone(), node.update(claims, epoch.options.open_days)));
        }
        Ok(stored)
    }

    /// Takes in a round's end states and contexts, journals what has changed, and closes days.
    pub fn settle(&mut self, revisions: &[Revision], epoch: &mut Epoch) -> Result<()> {
        for revision in revisions {
            self.node(&revision.node)?.settle(revision, &mut epoch.additions)?;
            self.active.insert(revision.node.clone());
        }
        for id in std::mem::take(&mut self.active) {
            let node = self.node(&id)?;
            node.close_days(epoch.options.open_days);
            if node.summary != node.stored {
                epoch.additions.set(format!("{KEY}{id}"), &node.summary)?;
                node.stored.clone_from(&node.summary);
            }
        }
        Ok(())
    }

    fn node(&mut self, id: &NodeId) -> Result<&mut Node> {
        self.nodes.get_mut(id).with_context(|| format!("the node {id} is unknown"))
    }

    /// The same number of days from each node, so that they lie in few files.
    fn next_to_revise(&self) -> NodeDays {
        let waiting = self.nodes.iter().filter(|(_, node)| node.summary.revise.is_some());
        let share = (REVISED_PER_EPOCH / waiting.clone().count().max(1)).max(1);
        waiting
            .flat_map(|(id, node)| node.out_of_date().take(share).map(|day| (id.clone(), day)))
            .collect()
    }

    fn load_ends(&mut self, mut wanted: NodeDays, epoch: &mut Epoch) -> Result<()> {
        if wanted.is_empty() {
            return Ok(());
        }
        let spans =
            wanted.iter().map(|(id, day)| (id.clone(), day.start()..Time(day.start().0 + 1)));
        for (id, day, state) in journal::day_ends(epoch.journal()?, spans.collect())? {
            self.node(&id)?.ends.insert(day, state);
            wanted.remove(&(id, day));
        }
        match wanted.first() {
            Some((id, day)) => {
                anyhow::bail!("the table observations lacks the state of {id} on {}", day.start())
            }
            None => Ok(()),
        }
    }
}

/// The journal's claims that some stored days need, each under such a day.
fn load_claims(days: &NodeDays, epoch: &mut Epoch) -> Result<Vec<(Day, Claims)>> {
    let mut by_node: BTreeMap<NodeId, Vec<NodeClaim>> = BTreeMap::new();
    let spans = days.iter().map(|(id, day)| (id.clone(), span_of(*day)));
    for claim in journal::claims_during(epoch, spans.collect())? {
        by_node.entry(claim.key.node_id.clone()).or_default().push(claim);
    }
    let all = by_node.into_values().flat_map(by_day).flat_map(|(day, own)| needed_by(day, &own));
    Ok(all.filter(|(day, claims)| days.contains(&(claims[0].key.node_id.clone(), *day))).collect())
}
