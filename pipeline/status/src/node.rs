//! A node's status, and the reasons that it gives its fields.

use std::collections::{BTreeMap, BTreeSet};

use soilflow_engine::Rows;
use soilflow_records::{NodeId, Real, Time, real};
use soilflow_tables::{Alert, Forecast, Latest, LimitRow, NodeRow};

use crate::tables::hours_between;
use crate::{Cause, NodeStatus, PlaceRows, Status, StatusReason, is_sensed, is_water, restate};

/// Unless a `silent_for` rule sets another span. It is a little over a day, so that a logger that
/// reports daily is not stale just before each report.
const STALE_AFTER_HOURS: Real = real(26.0);
/// A forecast of less than this is worth watching.
const SOON_HOURS: f64 = 48.0;

#[derive(Default)]
pub(crate) struct Node {
    pub installations: Vec<NodeRow>,
    pub rows: PlaceRows,
    /// The alerts that its moves have ended lately.
    pub left_behind: Vec<Alert>,
    /// When it was first found to be listed with no `since`, and to have given no reading.
    pub awaited_since: Option<Time>,
    /// Its row, which it has for as long as it is in `nodes`.
    pub status: BTreeSet<NodeStatus>,
    pub reasons: BTreeSet<StatusReason>,
}

impl Node {
    /// Whether no table names it any more.
    pub fn is_forgotten(&self) -> bool {
        let PlaceRows { values, limits, forecasts, alerts } = &self.rows;
        self.installations.len() + values.len() + limits.len() + forecasts.len() + alerts.len() == 0
    }

    /// Whether it has given no reading, and nothing says from when one was due.
    pub fn is_awaited(&self) -> bool {
        self.status.iter().any(|row| row.since.is_none())
            && self.reasons.iter().any(|reason| reason.cause == Cause::NoReading)
    }

    /// Brings its rows up to date.
    pub fn judge(&mut self, id: &NodeId, now: Time, tables: &mut Rows) {
        let is_known = !self.installations.is_empty();
        let (status, reasons) = is_known.then(|| self.verdict(id, now)).unzip();
        restate(&mut self.status, BTreeSet::from_iter(status), tables);
        restate(&mut self.reasons, reasons.unwrap_or_default(), tables);
    }

    fn verdict(&self, id: &NodeId, now: Time) -> (NodeStatus, BTreeSet<StatusReason>) {
        let is_over = |row: &NodeRow| row.until.is_some_and(|until| until <= now);
        let here = self.installations.iter().find(|row| row.since <= Some(now) && !is_over(row));
        let silent = self.rows.limits_on("silent", None).map(|(_, hours)| hours).min();
        let node = NodeStatus {
            node_id: id.clone(),
            status: if here.is_some() { Status::Well } else { Status::Removed },
            urgency: 0,
            needs_attention: false,
            field_id: here.and_then(|row| row.field_id.clone()),
            lon: here.and_then(|row| row.lon),
            lat: here.and_then(|row| row.lat),
            since: here.and_then(|row| row.since),
            stale_after_hours: silent.unwrap_or(STALE_AFTER_HOURS),
        };
        let mut reasons = BTreeSet::from_iter(self.rows.alerts.iter().map(StatusReason::of));
        let case = Case { node: &node, rows: &self.rows, now };
        if here.is_some() {
            reasons.extend(case.stale().into_iter().chain(case.past_limits()));
            reasons.extend(case.forecast().into_iter().chain(case.unknown(self.awaited_since)));
        }

        let elsewhere = self.left_behind.iter();
        let elsewhere =
            elsewhere.filter(|it| it.field_id.is_some() && it.field_id != node.field_id);
        reasons.extend(elsewhere.map(|alert| StatusReason {
            status: Status::of(alert).min(Status::Soon),
            cause: Cause::LeftPastLimit,
            alert_id: None,
            ..StatusReason::of(alert)
        }));

        let mut left = BTreeMap::new();
        for row in self.installations.iter().filter(|row| is_over(row)) {
            let until = left.entry(&row.field_id).or_insert(row.until);
            *until = row.until.max(*until);
        }
        left.retain(|field, _| here.is_none() || field.is_some() && **field != node.field_id);
        if here.is_none() && left.is_empty() {
            reasons.insert(case.reason(Status::Removed, Cause::Removed));
        }
        let cause = if here.is_some() { Cause::Moved } else { Cause::Removed };
        reasons.extend(left.into_iter().map(|(field_id, until)| StatusReason {
            field_id: field_id.clone(),
            until,
            ..case.reason(Status::Removed, cause)
        }));

        let own = reasons.iter().filter(|reason| node.rests_on(reason));
        let status = own.map(|reason| reason.status).fold(node.status, Status::max);
        let (urgency, needs_attention) = (status as i64, status.needs_attention());
        (NodeStatus { status, urgency, needs_attention, ..node }, reasons)
    }
}

/// A node in the place where it now lies.
struct Case<'a> {
    node: &'a NodeStatus,
    rows: &'a PlaceRows,
    now: Time,
}

impl Case<'_> {
    fn reason(&self, status: Status, cause: Cause) -> StatusReason {
        let node_id = Some(self.node.node_id.clone());
        StatusReason { node_id, ..StatusReason::new(status, cause, self.node.field_id.clone()) }
    }

    fn about(&self, row: &Latest, status: Status, cause: Cause) -> StatusReason {
        let (property, depth_cm) = (Some(row.property.clone()), row.depth_cm);
        StatusReason { property, depth_cm, ..self.reason(status, cause) }
    }

    fn is_current(&self, time: Option<Time>) -> bool {
        self.node.is_from_here(time) && !self.node.is_stale(time, self.now)
    }

    fn has_fired(&self, rule: &str, depth_cm: Option<Real>) -> bool {
        self.rows.alerts.iter().any(|alert| alert.rule == rule && alert.depth_cm == depth_cm)
    }

    /// The main sensors and the watched ones that have stopped, or the node if all have.
    fn stale(&self) -> Vec<StatusReason> {
        let watched = self.rows.sensors().filter(|row| self.rows.limits_of(row).next().is_some());
        let sensors = self.rows.main_sensors().chain(watched);
        let is_told = |row: &Latest| {
            self.rows.alerts.iter().any(|alert: &Alert| {
                alert.property == "silent"
                    && Status::of(alert).needs_attention()
                    && (alert.depth_cm.is_none() || alert.depth_cm == row.depth_cm)
            })
        };
        let stale = sensors.filter(|row| {
            self.node.is_from_here(row.time) && !self.is_current(row.time) && !is_told(row)
        });
        let reason = |row| match self.rows.values.iter().any(|row| self.is_current(row.time)) {
            true => self.about(row, Status::Stale, Cause::Stale),
            false => self.reason(Status::Stale, Cause::Stale),
        };
        stale.map(reason).collect()
    }

    fn past_limits(&self) -> impl Iterator<Item = StatusReason> {
        self.rows.values.iter().filter(|row| self.is_current(row.time)).filter_map(|row| {
            let limits = self.rows.limits_of(row).map(|(limit, _)| limit);
            let is_waiting = |limit: &&LimitRow| {
                row.value.is_some_and(|value| limit.is_crossed_by(value))
                    && !self.has_fired(&limit.rule, row.depth_cm)
            };
            let rule = Some(limits.filter(is_waiting).min()?.rule.clone());
            Some(StatusReason { rule, ..self.about(row, Status::Soon, Cause::PastLimit) })
        })
    }

    /// The soonest.
    fn forecast(&self) -> Option<StatusReason> {
        let left = |row: &Forecast| real(row.hours.0 - hours_between(row.time, self.now));
        let soon = self.rows.forecasts.iter().filter(|row| {
            self.is_current(Some(row.time))
                && left(row).0 < SOON_HOURS
                && !self.has_fired(&row.rule, row.depth_cm)
        });
        let soonest = soon.min_by_key(|row| (left(row), *row))?;
        let (rule, depth_cm) = (Some(soonest.rule.clone()), soonest.depth_cm);
        Some(StatusReason { rule, depth_cm, ..self.reason(Status::Soon, Cause::Forecast) })
    }

    /// Why nothing can be said of its soil.
    fn unknown(&self, awaited_since: Option<Time>) -> Option<StatusReason> {
        let sensors = self.rows.main_sensors().filter(|row| self.node.is_from_here(row.time));
        let Some(property) = sensors.map(|row| &row.property).min() else {
            let due = self.node.since.or(awaited_since);
            let is_overdue = due.is_some() && self.node.is_stale(due, self.now);
            let status = if is_overdue { Status::Stale } else { Status::NoData };
            return Some(self.reason(status, Cause::NoReading));
        };
        // A rule on its temperature says nothing of whether a node's soil is dry.
        let bears = if is_water(property) { is_water } else { is_sensed };
        let limits = || self.rows.limits.iter().filter(|limit| bears(&limit.property));
        limits().all(|limit| limit.threshold.is_none()).then(|| {
            let rule = limits().map(|limit| &limit.rule).min().cloned();
            let cause = if rule.is_some() { Cause::NoLimit } else { Cause::NoRule };
            let property = Some(property.clone());
            StatusReason { rule, property, ..self.reason(Status::Unwatched, cause) }
        })
    }
}
