//! Checking a reading, and what holds of a node once all are checked.

use std::collections::BTreeSet;

use soilflow_records::{Estimate, Fault, NODE_PROPERTIES, NodeId, Time, record, unit_of};
use soilflow_tables::{
    Alert, ESTIMATED, Latest, LimitRow, MEASURED, NODE_MOVED, NODE_REMOVED, ROOT_ZONE,
    RootZoneReading,
};
use soilflow_watch::{Context, Flag, Observed, Reading, Site, Value, Verdict, Watch};

use crate::Setup;
use crate::estimate::Estimated;
use crate::rows::Labels;

record! {
    /// Something that holds of a node as it now stands.
    pub enum Finding {
        /// A newest value.
        Latest(Latest),
        /// An alert that no reading has ended.
        Alert(Box<Alert>),
        /// An alert that a move has ended, though its soil is as it was.
        LeftBehind(Box<Alert>),
        /// A failed sensor.
        Failure(Fault),
        /// The limit that a rule sets.
        Limit(LimitRow),
        /// What holds only while the clock is at or after the one time, and before the other.
        During(Option<Time>, Option<Time>, Box<Finding>),
    }
}

impl Finding {
    fn during(self, from: Option<Time>, until: Option<Time>) -> Finding {
        if from.or(until).is_some() { Finding::During(from, until, self.into()) } else { self }
    }
}

pub(crate) fn context<'a>(node_id: &'a NodeId, setup: &'a Setup) -> Context<'a> {
    Context { node_id, rules: &setup.settings.rules, soils: &setup.soils }
}

/// When the node's installation ends, so do its limits, its failures and its part in its field.
pub(crate) fn findings(watch: &Watch, node: &NodeId, setup: &Setup) -> BTreeSet<Finding> {
    let (context, mut found) = (&context(node, setup), BTreeSet::new());
    let until = watch.newest().and_then(|newest| setup.out_since(newest)).or(watch.until());
    let values = watch.latest().map(|(site, value)| latest(node, site, value));
    for row in values.chain(watch.root_zones(context).map(latest_root_zone)) {
        if until.is_some() {
            let left_behind = Latest { field_id: None, ..row.clone() };
            found.insert(Finding::Latest(left_behind).during(until, None));
        }
        found.insert(Finding::Latest(row).during(None, until));
    }
    let silences = watch.silences(context).into_iter().map(|alert| (alert.fired_at, alert));
    for (from, alert) in watch.alerts(context).into_iter().map(|it| (None, it)).chain(silences) {
        let ended = until.and_then(|until| ended_by(until, &alert, setup));
        let end = ended.as_ref().and_then(|ended| ended.resolved_at);
        found.extend(ended.map(|ended| Finding::Alert(ended.into()).during(end, None)));
        found.insert(Finding::Alert(alert.into()).during(from, end));
    }
    for (left_at, alert, forgotten_at) in watch.left_behind() {
        if setup.removed_at(left_at).is_none_or(|at| Some(at) > alert.resolved_at) {
            found
                .insert(Finding::LeftBehind(alert.clone().into()).during(None, Some(forgotten_at)));
        }
    }
    let failure = |(fault, from)| Finding::Failure(fault).during(Some(from), until);
    found.extend(watch.failures(context).into_iter().map(failure));
    let limit = |row| Finding::Limit(row).during(None, until);
    found.extend(watch.limits(context).into_iter().map(limit));
    found
}

/// An alert as the `until` of its installation resolves it.
///
/// `None` if the node is only moved: the soil that it leaves is as it was.
fn ended_by(until: Time, alert: &Alert, setup: &Setup) -> Option<Alert> {
    let removed_at = setup.removed_at(until);
    let end = if alert.property == "silent" { until } else { removed_at? };
    let resolution = if removed_at == Some(end) { NODE_REMOVED } else { NODE_MOVED };
    Some(Alert { resolved_at: Some(end), resolution: Some(resolution.into()), ..alert.clone() })
}

fn latest_root_zone(row: RootZoneReading) -> Latest {
    let mean = Value {
        property: ROOT_ZONE.into(),
        time: row.time,
        value: row.moisture,
        interval: row.moisture_low.zip(row.moisture_high),
        method: Some(row.rule),
    };
    latest(&row.node_id, &Site { field_id: row.field_id, depth_cm: None }, &mean)
}

fn latest(node: &NodeId, site: &Site, value: &Value) -> Latest {
    Latest {
        node_id: Some(node.clone()),
        field_id: site.field_id.clone(),
        depth_cm: site.depth_cm,
        property: value.property.clone(),
        time: Some(value.time),
        value: Some(value.value),
        low: value.interval.map(|(low, _)| low),
        high: value.interval.map(|(_, high)| high),
        unit: unit_of(&value.property).into(),
        basis: if value.interval.is_some() { ESTIMATED } else { MEASURED }.into(),
        method: value.method.clone(),
        depth_from_cm: None,
        samples: None,
        since: None,
    }
}

/// The verdict on a reading whose time has not come.
pub(crate) fn set_aside(reading: &Estimated) -> Verdict {
    let mut flags = reading.flags;
    flags.set(Flag::Future);
    Verdict { flags, trusted: false, resolved: Vec::new() }
}

pub(crate) fn observe(
    watch: &mut Watch,
    reading: &Estimated,
    setup: &Setup,
    labels: &Labels,
) -> Option<Verdict> {
    let (mut others, mut count) = ([Observed::default(); NODE_PROPERTIES.len()], 0);
    // The reading's own moisture is better than the model's, which comes first.
    for (index, property) in NODE_PROPERTIES.into_iter().enumerate().skip(1) {
        if let Some(Estimate { value, low, high, validated: true }) =
            labels.estimate(reading, index)
        {
            let (interval, method) = (Some((low, high)), labels.method(index));
            others[count] = Observed { property, value, interval, method };
            count += 1;
        }
    }
    let placed = setup.installation_at(reading.time);
    let checked = Reading {
        time: reading.time,
        installation: placed.id,
        until: placed.installation.until,
        is_retired: setup.out_since(reading.time).is_some(),
        frame: reading.frame,
        field_id: placed.field_id.as_deref(),
        depth_cm: reading.depth_cm,
        flags: reading.flags,
        temperature_c: reading.temperature_c,
        tension_kpa: reading.tension_kpa,
        bulk_ec: reading.bulk_ec,
        is_probe: reading.is_probe,
        moisture: reading.moisture.as_ref().map(|moisture| Observed {
            property: "moisture",
            value: moisture.value,
            interval: moisture.interval,
            method: Some(&moisture.method),
        }),
        others: &others[..count],
    };
    let left_at = watch.until().filter(|until| *until <= reading.time);
    let mut verdict = watch.observe(&checked, &context(&labels.node, setup))?;
    // These may have ended before this reading came.
    for alert in verdict.resolved.iter_mut().filter(|alert| alert.resolution.is_some()) {
        let ended = left_at.and_then(|until| ended_by(until, alert, setup));
        if let Some(ended) = ended.filter(|ended| ended.resolved_at <= alert.resolved_at) {
            *alert = ended;
        }
    }
    Some(verdict)
}
