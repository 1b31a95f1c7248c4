//! From the records of open node-days to readings, estimates and alerts.
//!
//! A node lives on one worker. Single readings never enter an arrangement, where each would be
//! sorted and copied at every step. Only what other records are joined with is a collection: a
//! node's setup, its calibration pairs, and its findings.

mod findings;
mod setup;
mod soils;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use soilflow_engine::{Collection, Events, Graph, Singleton};
use soilflow_history::{
    CalibrationPair, DailyMoisture, DayUpdate, Finding, History, NodeSettings, Recalibrations,
    Revision, Setup, model_rows, recalibrations,
};
use soilflow_places::Places;
use soilflow_records::{LocatedSample, NodeId, record};
use soilflow_tables::{Alert, Latest, LimitRow, ZoneRow};
use soilflow_watch::Soil;

record! {
    /// An alert that ended within the last week because its node was moved. Services get it as an output.
    pub struct LeftBehind(pub Alert);

    /// A node that has records.
    pub struct Reporting(pub NodeId);
}

/// What other features take from the nodes.
pub struct NodeResults<'s> {
    /// The nodes that have records.
    pub reporting: Collection<'s, NodeId>,
    /// Each node's newest trusted values. They are not in the table `latest` yet.
    pub latest: Collection<'s, Latest>,
    /// The limit that each rule sets at each node.
    pub limits: Collection<'s, LimitRow>,
    /// By field.
    pub soils: Collection<'s, (Arc<str>, Soil)>,
    /// Each day that a round has derived, on its node's worker.
    pub daily: Events<'s, DailyMoisture>,
}

/// Derives all that follows from the nodes' records.
///
/// `samples` recalibrate the node model. The fields' `lab` means and their `zones` give textures.
pub fn derive<'s>(
    graph: &Graph<'s>,
    places: &Places<'s>,
    samples: Collection<'s, LocatedSample>,
    lab: Collection<'s, Latest>,
    zones: Collection<'s, ZoneRow>,
) -> NodeResults<'s> {
    let settings = graph.singleton::<NodeSettings>();
    let reporting = graph.input().map(|Reporting(node)| node);
    let soils = soils::soils(places.fields.by_id(), lab, zones);
    let setups = setup::setups(
        reporting.clone(),
        places.installations.clone(),
        samples,
        soils.clone(),
        &settings,
    );

    let histories = Histories::default();
    let (estimated, pairs) = estimate(histories.clone(), graph.events(), setups);
    let recalibrations = pairs.gather(|pairs| recalibrations(pairs.iter().copied()));
    let (revisions, findings) = check(histories, estimated, &recalibrations);

    graph.table(settings.collection().with(&recalibrations, model_rows));
    graph.emit(revisions.clone());
    let findings::Standing { latest, limits, last_limits } = findings::report(graph, findings);
    graph.faults(findings::idle_rules(
        &settings,
        reporting.clone(),
        last_limits,
        places.fields.all(),
    ));
    NodeResults { reporting, latest, limits, soils, daily: revisions.flat_map(daily_moisture) }
}

/// One worker's nodes, which its two operators share.
type Histories = Rc<RefCell<BTreeMap<NodeId, History>>>;

#[derive(Clone)]
enum ToEstimate {
    Setup(Arc<Setup>),
    Update(DayUpdate),
}

#[derive(Clone)]
enum ToCheck {
    Recalibrations(Recalibrations),
    Estimated(NodeId),
}

/// Yields the nodes that it has estimated. A node's first update comes with its first setup.
fn estimate<'s>(
    histories: Histories,
    updates: Events<'s, (NodeId, DayUpdate)>,
    setups: Collection<'s, (NodeId, Arc<Setup>)>,
) -> (Events<'s, NodeId>, Collection<'s, CalibrationPair>) {
    let setups = setups.changes_by_key();
    let setups = setups
        .flat_map(|((node, setup), count)| (count > 0).then_some((node, ToEstimate::Setup(setup))));
    let updates = updates.by_key().map(|(node, update)| (node, ToEstimate::Update(update)));
    setups.concat(updates).by_round("Estimate", move |events, pairs| {
        let (mut histories, mut due) = (histories.borrow_mut(), BTreeMap::new());
        for (node, event) in events {
            let update = due.entry(node.clone()).or_default();
            match (event, histories.get_mut(&node)) {
                (ToEstimate::Update(new), _) => *update = Some(new),
                (ToEstimate::Setup(setup), Some(history)) => history.set_up(setup),
                (ToEstimate::Setup(setup), None) => {
                    drop(histories.insert(node.clone(), History::new(node, setup)))
                }
            }
        }
        let estimate = |(node, update)| {
            let history = histories.get_mut(&node).expect("a node with records has a setup");
            pairs.extend(history.estimate(update));
            node
        };
        due.into_iter().map(estimate).collect()
    })
}

fn check<'s>(
    histories: Histories,
    estimated: Events<'s, NodeId>,
    recalibrations: &Singleton<'s, Recalibrations>,
) -> (Events<'s, Revision>, Collection<'s, Finding>) {
    let events = recalibrations.broadcast().map(ToCheck::Recalibrations);
    let mut current = soilflow_history::recalibrations([]);
    events.concat(estimated.map(ToCheck::Estimated)).by_round("Check", move |events, findings| {
        let (mut histories, mut due) = (histories.borrow_mut(), BTreeSet::new());
        for event in events {
            match event {
                ToCheck::Estimated(node) => drop(due.insert(node)),
                ToCheck::Recalibrations(new) => {
                    current = new;
                    due.extend(histories.keys().cloned());
                }
            }
        }
        let check = |node: &NodeId| Some(histories.get_mut(node)?.check(&current, findings));
        due.iter().filter_map(check).collect()
    })
}

fn daily_moisture(Revision { node, ends, .. }: Revision) -> Vec<DailyMoisture> {
    ends.iter().map(|(day, end)| DailyMoisture::of(node.clone(), *day, end)).collect()
}
