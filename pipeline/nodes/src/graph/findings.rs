//! The rows and faults that come of how nodes now stand.

use std::collections::BTreeSet;

use soilflow_engine::{Collection, Graph, Singleton};
use soilflow_history::{Finding, NodeSettings};
use soilflow_records::{Fault, Field, NodeId, Shared};
use soilflow_tables::{Latest, LimitRow};

use crate::{LeftBehind, Now};

/// How the nodes stand.
pub(super) struct Standing<'s> {
    pub latest: Collection<'s, Latest>,
    /// Those that are in force.
    pub limits: Collection<'s, LimitRow>,
    /// With those of the nodes that have left their place, so that a winter's break is no problem.
    pub last_limits: Collection<'s, LimitRow>,
}

/// Puts out the alerts, failed sensors and limits.
pub(super) fn report<'s>(graph: &Graph<'s>, findings: Collection<'s, Finding>) -> Standing<'s> {
    let as_latest = |finding| match finding {
        Finding::Latest(latest) => Some(latest),
        _ => None,
    };
    let as_limit = |finding| match finding {
        Finding::Limit(limit) => Some(limit),
        _ => None,
    };
    // Most changes are to newest values, which thus pass few operators.
    let latest = findings.clone().flat_map(as_latest);
    let others = findings.filter(|finding| !matches!(finding, Finding::Latest(_)));

    let timed = others.clone().filter(|finding| matches!(finding, Finding::During(..)));
    let due = timed.with(&graph.singleton(), |finding, Now(now)| {
        let Finding::During(from, until, finding) = finding else { return None };
        let holds = from.is_none_or(|from| from <= *now) && until.is_none_or(|until| *now < until);
        holds.then(|| (**finding).clone())
    });
    let current = others.clone().concat(due);
    graph.faults(current.clone().flat_map(|finding| match finding {
        Finding::Failure(fault) => Some(fault),
        _ => None,
    }));
    graph.table(current.clone().flat_map(|finding| match finding {
        Finding::Alert(alert) => Some(*alert),
        _ => None,
    }));
    graph.output(current.clone().flat_map(|finding| match finding {
        Finding::LeftBehind(alert) => Some(LeftBehind(*alert)),
        _ => None,
    }));
    let limits = current.clone().flat_map(as_limit);
    graph.table(limits.clone());
    let last_limits = others.flat_map(move |finding| match finding {
        Finding::During(.., finding) => as_limit(*finding),
        finding => as_limit(finding),
    });
    Standing { latest: latest.concat(current.flat_map(as_latest)), limits, last_limits }
}

/// The rules that cannot fire. No new reading changes these facts, unless it is from a new sensor.
pub(super) fn idle_rules<'s>(
    settings: &Singleton<'s, NodeSettings>,
    nodes: Collection<'s, NodeId>,
    limits: Collection<'s, LimitRow>,
    fields: Collection<'s, Field>,
) -> Collection<'s, Fault> {
    let lower_case = |names: &[&NodeId]| {
        Shared::new(BTreeSet::from_iter(names.iter().map(|name| name.to_lowercase())))
    };
    let fields = fields.map(|field| field.field_id).gather(lower_case);
    let names =
        nodes.gather(lower_case).zip(&fields, |nodes, fields| (nodes.clone(), fields.clone()));
    let rules = settings.flat_map(|settings| settings.rules.to_vec());
    let rules =
        rules.with(&names, |rule, names| [(rule.name.clone(), (rule.clone(), names.clone()))]);
    let faults = rules.cogroup(limits.key_by(|limit| limit.rule.clone()), |_, rules, limits| {
        let Some((rule, (nodes, fields))) = rules.first() else { return Vec::new() };
        soilflow_watch::why_idle(rule, limits, nodes, fields)
    });
    faults.values()
}
