//! From the records of open node-days to readings, estimates and alerts.
//!
//! A node lives on one worker, as the two stages of [`soilflow_history`]. Its readings pass
//! between them in batches. Only what other records are joined with is a collection: its setup,
//! its witnesses, and its findings.

mod findings;
mod setup;
mod soils;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use differential_dataflow::consolidation::consolidate;
use differential_dataflow::{AsCollection, Hashable};
use soilflow_history::{
    Estimates, Estimator, Finding, NodeSettings, Recalibrations, Revision, Setup, Visit, Watcher,
    Witness,
};
use soilflow_records::{NodeId, record};
use timely::dataflow::operators::vec::{Broadcast, Map};
use timely::dataflow::operators::{Concat, Exchange};

pub(crate) use findings::{model_rows, report};
pub(crate) use setup::setups;
pub(crate) use soils::soils;

use crate::Collection;
use crate::combine::{ByRound, Rounds, by_round, group, values};

/// What each round does to the rows and states of open days.
pub type Revisions<'s> = Rounds<'s, (NodeId, Revision)>;

record! {
    enum ToEstimator {
        Setup(Arc<Setup>),
        Visit(Visit),
    }
}

#[derive(Clone)]
enum ToWatcher {
    Recalibrations(Recalibrations),
    Estimates(NodeId, Estimates),
}

/// A node's first visit must come in the round that gives it a setup.
pub(crate) fn estimate<'s>(
    visits: Collection<'s, (NodeId, Visit)>,
    setups: Collection<'s, (NodeId, Arc<Setup>)>,
) -> ByRound<'s, (NodeId, Estimates), Witness> {
    let events = setups
        .map(|(node, setup)| (node, ToEstimator::Setup(setup)))
        .concat(visits.map(|(node, visit)| (node, ToEstimator::Visit(visit))));
    let events = events.inner.exchange(|((node, _), ..)| node.hashed());
    let mut nodes: HashMap<NodeId, Estimator> = HashMap::new();
    by_round(events, "Estimate", move |events, witnesses| {
        let (mut setups, mut due) = (Vec::new(), BTreeMap::new());
        for ((node, event), count) in events {
            match event {
                ToEstimator::Setup(setup) => setups.push(((node, setup), count)),
                ToEstimator::Visit(visit) => drop(due.insert(node, Some(visit))),
            }
        }
        consolidate(&mut setups);
        for ((node, setup), _) in setups.into_iter().filter(|(_, count)| *count > 0) {
            let known = nodes.entry(node.clone()).and_modify(|known| known.set_up(setup.clone()));
            known.or_insert_with(|| Estimator::new(setup));
            due.entry(node).or_default();
        }
        let advance = |(node, visit)| {
            let estimator = nodes.get_mut(&node).expect("a node with a visit has a setup");
            (node, estimator.advance(visit, witnesses))
        };
        due.into_iter().map(advance).collect()
    })
}

/// The farm's one set of recalibrations, which is empty until there are samples beside nodes.
pub(crate) fn recalibrate<'s>(
    witnesses: Collection<'s, Witness>,
    settings: Collection<'s, NodeSettings>,
) -> Collection<'s, Recalibrations> {
    let all = witnesses.map(|witness| ((), Some(witness))).concat(settings.map(|_| ((), None)));
    values(group(all, |(), all| [soilflow_history::recalibrations(all.iter().copied().flatten())]))
}

pub(crate) fn watch<'s>(
    estimates: Rounds<'s, (NodeId, Estimates)>,
    recalibrations: Collection<'s, Recalibrations>,
) -> ByRound<'s, (NodeId, Revision), Finding> {
    let everywhere = recalibrations.inner.broadcast().as_collection();
    let estimates = estimates
        .map(|((node, estimates), round)| (ToWatcher::Estimates(node, estimates), round, 1));
    let events = everywhere.map(ToWatcher::Recalibrations).inner.concat(estimates);
    let mut nodes: HashMap<NodeId, Watcher> = HashMap::new();
    let mut current = soilflow_history::recalibrations([]);
    by_round(events, "Watch", move |events, findings| {
        let mut due = BTreeMap::new();
        for (event, count) in events {
            match event {
                ToWatcher::Estimates(node, estimates) => drop(due.insert(node, Some(estimates))),
                ToWatcher::Recalibrations(new) if count > 0 => {
                    current = new;
                    for node in nodes.keys() {
                        due.entry(node.clone()).or_default();
                    }
                }
                ToWatcher::Recalibrations(_) => {}
            }
        }
        let advance = |(node, estimates): (NodeId, _)| {
            let watcher = nodes.entry(node.clone()).or_default();
            let revision = watcher.advance(&node, estimates, &current, findings);
            (node, revision)
        };
        due.into_iter().map(advance).collect()
    })
}
