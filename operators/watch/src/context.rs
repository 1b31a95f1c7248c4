//! A node's rules, and the rows that name the node and one of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use soilflow_records::{Limit, NodeId, Time, real};
use soilflow_settings::{NodeRule, Trigger};
use soilflow_tables::{Alert, ESTIMATED, LimitRow, MEASURED, ROOT_ZONE};

use crate::episode::Episode;
use crate::{Site, Soil};

/// What the checks need to know of a node and its farm.
pub struct Context<'a> {
    /// The node.
    pub node_id: &'a NodeId,
    /// The farm's rules on nodes, whatever their scope.
    pub rules: &'a [NodeRule],
    /// By field. It may lack one.
    pub soils: &'a BTreeMap<Arc<str>, Soil>,
}

impl Context<'_> {
    /// Whether a rule's fields and nodes take in the node.
    pub(crate) fn covers(&self, rule: &NodeRule, site: &Site) -> bool {
        let (scope, field_id) = (&rule.scope, site.field_id.as_deref());
        // `Scope::covers` allocates to fold letter case, which ASCII names can do without.
        if !(self.node_id.is_ascii() && field_id.is_none_or(str::is_ascii)) {
            return scope.covers(field_id, Some(self.node_id));
        }
        let has = |names: &[String], id: &str| names.iter().any(|n| n.eq_ignore_ascii_case(id));
        scope.covers(None, None)
            || has(&scope.nodes, self.node_id)
            || field_id.is_some_and(|id| has(&scope.fields, id))
    }

    /// The rules that take in one of its sensors.
    pub(crate) fn rules_at(&self, site: &Site) -> impl Iterator<Item = &NodeRule> {
        (self.rules.iter())
            .filter(|rule| rule.scope.covers_depth(site.depth_cm) && self.covers(rule, site))
    }

    /// The row of an episode that has fired, under a rule that still exists.
    pub(crate) fn alert(
        &self,
        site: &Site,
        episode: &Episode,
        resolved_at: Option<Time>,
    ) -> Option<Alert> {
        let fired = episode.fired?;
        let rule = self.rules.iter().find(|rule| rule.name == episode.rule)?;
        let (severity, subject) = (rule.severity.to_string(), self.node_id.clone());
        let (value, limit) = (fired.value, episode.limit);
        let basis = if fired.interval.is_some() { ESTIMATED } else { MEASURED };
        let alert = Alert {
            started_at: Some(episode.started_at),
            resolved_at,
            fired_at: Some(fired.time),
            node_id: Some(self.node_id.clone()),
            depth_cm: site.depth_cm,
            field_id: site.field_id.clone(),
            low: fired.interval.map(|(low, _)| low),
            high: fired.interval.map(|(_, high)| high),
            cleared_at: resolved_at,
            ..Alert::new(&rule.name, &severity, subject, property(rule), value, limit, basis)
        };
        Some(alert.named())
    }

    /// Only a root-zone rule can lack its limit, and that is a lower one.
    pub(crate) fn limit(&self, rule: &NodeRule, site: &Site, limit: Option<Limit>) -> LimitRow {
        LimitRow {
            rule: rule.name.clone(),
            node_id: Some(self.node_id.clone()),
            depth_cm: site.depth_cm,
            field_id: site.field_id.clone(),
            property: property(rule).into(),
            direction: Alert::direction(limit.unwrap_or(Limit::Below(real(0.0)))),
            threshold: limit.map(Limit::value),
            note: None,
            root_depth_cm: None,
        }
    }
}

fn property(rule: &NodeRule) -> &str {
    match &rule.trigger {
        Trigger::Level(level) => &level.property,
        Trigger::RootZone(_) => ROOT_ZONE,
        Trigger::Silent(_) => "silent",
        Trigger::Stuck(_) => "stuck",
    }
}
