//! Which node-days are in the dataflow, and which stored ones are out of date.
//!
//! Every closed day was derived from the stored end state of the node's day before it, under the
//! node's stored context, unless the node's `revise` covers it. Live input, corrections, new
//! settings and recovery all work by opening days, which keeps that true.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use soilflow_graph::Input;
use soilflow_history::{
    Claims, DayEnd, DayState, Mark, NodeClaim, NodeKey, Visit, by_day, needed_by, span_of,
};
use soilflow_records::{Day, Digest, NodeId, Time};
use soilflow_store::Journal;

use crate::dataflow::Updates;
use crate::day_set::DaySet;
use crate::journal::{Additions, DAYS, NODES, State};

/// How many stored days an epoch revises, unless more nodes than this are waiting.
const REVISED_PER_EPOCH: usize = 512;
const KEY: &str = "node/";
/// A node that floods would slow every epoch, and made-up names would fill the memory.
const MOST_RECORDS_A_DAY: usize = 200_000;
const MOST_NODES: usize = 100_000;

pub(crate) type NodeDays = BTreeSet<(NodeId, Day)>;

/// What is stored of a node.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Summary {
    days: DaySet,
    context: Digest,
    /// The first and last of the days that may be out of date.
    revise: Option<(Day, Day)>,
}

#[derive(Default)]
struct Node {
    summary: Summary,
    stored: Summary,
    open: BTreeMap<Day, OpenDay>,
    /// The end states of the open days, of the day before each, and of the last day.
    ends: BTreeMap<Day, Arc<DayState>>,
    /// Whether the dataflow has been told of it.
    is_known: bool,
    /// How many days a change of state is followed next. It doubles while the change lasts.
    stride: usize,
}

struct OpenDay {
    claims: usize,
    /// The last epoch that brought it a record.
    touched: Option<i64>,
    is_stored: bool,
}

/// Every node's days.
pub(crate) struct Days {
    nodes: HashMap<NodeId, Node>,
    /// The nodes that this epoch has done something to.
    active: BTreeSet<NodeId>,
}

impl Days {
    /// With no day open. The first epoch puts every node into the dataflow as it stood.
    pub fn restore(state: &State, journal: &Journal) -> Result<Days> {
        let node = |(id, summary): (String, Summary)| {
            (NodeId::from(id), Node { stored: summary.clone(), summary, ..Node::default() })
        };
        let nodes: HashMap<_, _> = state.under(KEY)?.into_iter().map(node).collect();
        let last_days = nodes
            .iter()
            .filter_map(|(id, node)| Some((id.clone(), node.summary.days.before(Day::END)?)));
        let last_days = last_days.collect();
        let mut days = Days { active: nodes.keys().cloned().collect(), nodes };
        days.load_ends(journal, last_days)?;
        Ok(days)
    }

    /// Schedules every stored day to be derived again.
    pub fn revise_all(&mut self) {
        self.nodes.values_mut().for_each(Node::revise_all);
    }

    /// Whether a record is within the limits, as they stood before this epoch.
    pub fn has_room_for(&self, key: &NodeKey) -> Result<(), String> {
        match self.nodes.get(&key.node_id).map(|node| node.open.get(&key.time.day())) {
            None if self.nodes.len() >= MOST_NODES => {
                Err(format!("the farm has {MOST_NODES} nodes already, which is the limit"))
            }
            Some(Some(day)) if day.claims >= MOST_RECORDS_A_DAY => Err(format!(
                "the node has {MOST_RECORDS_A_DAY} records on this day already, which is the limit"
            )),
            _ => Ok(()),
        }
    }

    /// How many stored days are known to be out of date.
    pub fn backlog(&self) -> usize {
        self.nodes.values().map(|node| node.out_of_date().count()).sum()
    }

    /// Opens the days that new claims fall in, those in `also`, and the next that are out of date.
    ///
    /// Returns those that came from storage: the dataflow will put out all their rows.
    pub fn open(
        &mut self,
        claims: &[(Day, Claims)],
        also: NodeDays,
        epoch: i64,
        journal: &Journal,
        updates: &mut Updates,
    ) -> Result<NodeDays> {
        let mut wanted = also;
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
        self.load_ends(journal, ends)?;
        for (id, day) in wanted {
            self.node(&id)?.open_day(day);
        }

        let new = brought.len();
        brought.extend(load_claims(journal, &stored)?);
        let mut visits: HashMap<NodeId, Vec<_>> = HashMap::default();
        for (index, (day, claims)) in brought.into_iter().enumerate() {
            let id = claims[0].key.node_id.clone();
            let open = self.node(&id)?.open.get_mut(&day).context("a record's day is not open")?;
            open.touched = open.touched.max((index < new).then_some(epoch));
            open.claims += claims.len();
            visits.entry(id).or_default().push((day, claims));
        }
        for id in &self.active {
            let node = self.nodes.get_mut(id).context("an active node is unknown")?;
            node.visit(id, visits.remove(id).unwrap_or_default(), updates);
        }
        Ok(stored)
    }

    /// Takes in a round's end states and contexts, and journals what has changed.
    pub fn settle(
        &mut self,
        ends: Vec<(NodeId, Vec<(Day, DayEnd)>)>,
        contexts: Vec<(NodeId, Digest)>,
        additions: &mut Additions,
    ) -> Result<()> {
        for (id, ends) in ends {
            let (node, mut changes) = (self.node(&id)?, BTreeMap::<_, bool>::new());
            for (day, end) in ends {
                let state = node.ends.get_mut(&day).context("a closed day has changed")?;
                *changes.entry(day).or_default() |= Arc::make_mut(state).set(end);
            }
            for (day, has_changed) in changes {
                let open = node.open.get_mut(&day);
                let is_stored =
                    open.is_some_and(|open| std::mem::replace(&mut open.is_stored, true));
                if has_changed || !is_stored {
                    additions.day_end(&id, day, &node.ends[&day])?;
                }
                if has_changed {
                    node.pass_on(day);
                }
            }
            self.active.insert(id);
        }
        for (id, context) in contexts {
            let node = self.node(&id)?;
            if std::mem::replace(&mut node.summary.context, context) != context {
                node.revise_all();
                self.active.insert(id);
            }
        }
        for id in &self.active {
            let node = self.nodes.get_mut(id).context("an active node is unknown")?;
            node.skip_open_days();
            if node.summary != node.stored {
                additions.set(format!("{KEY}{id}"), &node.summary)?;
                node.stored.clone_from(&node.summary);
            }
        }
        Ok(())
    }

    /// Closes all but the `keep` days of each node that had records last.
    pub fn evict(&mut self, keep: usize, updates: &mut Updates) {
        for id in std::mem::take(&mut self.active) {
            let Some(node) = self.nodes.get_mut(&id) else { continue };
            let touched: BTreeSet<_> =
                node.open.iter().filter_map(|(day, open)| Some((open.touched?, *day))).collect();
            let kept: BTreeSet<Day> =
                touched.into_iter().rev().take(keep).map(|(_, day)| day).collect();
            let was_open = node.open.len();
            node.open.retain(|day, _| kept.contains(day));
            let seeds =
                kept.iter().chain([&Day::END]).filter_map(|day| node.summary.days.before(*day));
            let needed: BTreeSet<Day> = seeds.chain(kept.iter().copied()).collect();
            node.ends.retain(|day, _| needed.contains(day));
            if node.open.len() < was_open {
                node.visit(&id, Vec::new(), updates);
            }
        }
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

    fn load_ends(&mut self, journal: &Journal, mut wanted: NodeDays) -> Result<()> {
        let spans =
            wanted.iter().map(|(id, day)| (id.clone(), day.start()..Time(day.start().0 + 1)));
        for entry in journal.during(DAYS, spans)? {
            let (id, day, state): (NodeId, Day, DayState) = entry.parse()?;
            self.node(&id)?.ends.insert(day, state.into());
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
fn load_claims(journal: &Journal, days: &NodeDays) -> Result<Vec<(Day, Claims)>> {
    let mut by_node: BTreeMap<NodeId, Vec<NodeClaim>> = BTreeMap::new();
    for entry in journal.during(NODES, days.iter().map(|(id, day)| (id.clone(), span_of(*day))))? {
        let claim: NodeClaim = entry.parse()?;
        by_node.entry(claim.key.node_id.clone()).or_default().push(claim);
    }
    let all = by_node.into_values().flat_map(by_day).flat_map(|(day, own)| needed_by(day, &own));
    Ok(all.filter(|(day, claims)| days.contains(&(claims[0].key.node_id.clone(), *day))).collect())
}

impl Node {
    /// A new day starts out with the end state that the day after it was derived from.
    fn open_day(&mut self, day: Day) {
        let is_stored = self.summary.days.contains(day);
        if !is_stored {
            let inherited = self.summary.days.before(day).and_then(|before| self.ends.get(&before));
            self.ends.insert(day, inherited.cloned().unwrap_or_default());
            self.summary.days.insert(day);
        }
        self.open.insert(day, OpenDay { claims: 0, touched: None, is_stored });
    }

    /// Tells the dataflow which days are open, and gives it claims in them.
    fn visit(&mut self, id: &NodeId, claims: Vec<(Day, Claims)>, updates: &mut Updates) {
        let mark = |&day: &Day| {
            let seed = match self.summary.days.before(day) {
                Some(before) if self.open.contains_key(&before) => None,
                Some(before) => self.ends.get(&before).cloned(),
                None => Some(Arc::default()),
            };
            Mark { day, seed }
        };
        let marks = self.open.keys().chain([&Day::END]).map(mark).collect();
        if !std::mem::replace(&mut self.is_known, true) {
            updates.push((Input::Node(id.clone()), 1));
        }
        updates.push((Input::Visit((id.clone(), Visit { marks, claims })), 1));
    }

    fn out_of_date(&self) -> impl Iterator<Item = Day> {
        let span = self.summary.revise.into_iter();
        span.flat_map(|(first, last)| {
            self.summary.days.from(first).take_while(move |day| *day <= last)
        })
    }

    fn revise(&mut self, first: Day, last: Day) {
        let (known_first, known_last) = self.summary.revise.unwrap_or((first, last));
        self.summary.revise = Some((first.min(known_first), last.max(known_last)));
    }

    fn revise_all(&mut self) {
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

    /// The dataflow keeps open days current, so revising starts at the first closed one.
    fn skip_open_days(&mut self) {
        let first = self.out_of_date().find(|day| !self.open.contains_key(day));
        self.summary.revise =
            first.zip(self.summary.revise).map(|(first, (_, last))| (first, last));
        if first.is_none() {
            self.stride = 0;
        }
    }
}
