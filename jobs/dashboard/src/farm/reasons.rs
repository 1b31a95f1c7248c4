//! The reasons for a status, in words.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use soilflow_records::Time;
use soilflow_status::{Cause, Status, StatusReason};
use soilflow_tables::Alert;

use super::Farm;
use crate::{FarmTables, FarmView, words};

/// For this long, a field's reasons say that a node has left it.
const LEAVING_IS_NEWS: Duration = Duration::from_hours(14 * 24);
const REASONS_PER_LINE: usize = 3;

/// One reason for a status.
pub struct Finding<'a> {
    pub status: Status,
    pub text: String,
    pub node_id: Option<&'a str>,
    pub alert: Option<&'a Alert>,
}

impl Farm {
    /// The reasons for a field's status, the most urgent first.
    pub fn findings_in(&self, field_id: &str) -> Vec<Finding<'_>> {
        let is_news = |reason: &&StatusReason| {
            reason.until.is_none_or(|until| self.now < until + LEAVING_IS_NEWS)
        };
        let reasons = self.reasons_in(field_id).iter().filter(is_news);
        reasons.filter_map(|reason| self.finding(reason)).collect()
    }

    /// `None` if the row that it names is not in its table, as can be for an instant in a commit.
    pub fn finding<'a>(&'a self, reason: &'a StatusReason) -> Option<Finding<'a>> {
        let (node_id, field_id) = (reason.node_id.as_deref(), reason.field_id.as_deref());
        let alert = reason.alert_id.as_ref().and_then(|id| {
            let own = match (node_id, field_id) {
                (Some(node), _) => &self.nodes.get(node)?.rows.alerts,
                (None, Some(field)) => &self.rows_of(field).alerts,
                (None, None) => &self.alerts,
            };
            own.iter().find(|alert| alert.alert_id == *id)
        });
        let text = alert.map(words::alert).or_else(|| self.explain(reason))?;
        Some(Finding { status: reason.status, text, node_id, alert })
    }

    fn explain(&self, reason: &StatusReason) -> Option<String> {
        let StatusReason { rule, depth_cm, .. } = reason;
        let node = reason.node_id.as_ref().and_then(|id| self.nodes.get(id));
        let property = reason.property.as_deref();
        let name = property.map(|property| words::property(property).to_lowercase());
        let field = reason.field_id.as_ref().map(|id| format!(" from field {id}"));
        let on = |time: Time| self.date(time).format("%-d\u{a0}%B\u{a0}%Y");
        Some(match reason.cause {
            Cause::Alert => return None,
            Cause::Stale => {
                let own = node?.rows.sensors().filter(|row| {
                    property.is_none_or(|it| (it, *depth_cm) == (&*row.property, row.depth_cm))
                });
                let since = own.filter_map(|row| row.time).max()?;
                let of =
                    name.filter(|_| property != Some("moisture")).map(|it| format!(" of {it}"));
                let (at, hours) =
                    (words::at(None, *depth_cm), words::hours_between(since, self.now));
                format!(
                    "No trusted reading{}{at} for {}",
                    of.unwrap_or_default(),
                    words::span(hours)
                )
            }
            Cause::PastLimit => {
                let mut limits = node?.rows.limits_on(property?, *depth_cm);
                let (limit, _) = limits.find(|(limit, _)| Some(&limit.rule) == rule.as_ref())?;
                words::limit(limit)? + ", not yet an alert"
            }
            Cause::LeftPastLimit => format!(
                "{} was past the limit of the rule “{}” when the node was moved away. Check that spot",
                words::property_at(property?, *depth_cm),
                rule.as_ref()?
            ),
            Cause::Forecast => {
                let mut forecasts = node?.rows.forecasts.iter();
                let own = forecasts
                    .find(|row| (Some(&row.rule), row.depth_cm) == (rule.as_ref(), *depth_cm))?;
                words::forecast(own, self.now)
            }
            Cause::NeedsWater => self.advice(reason.field_id.as_ref()?)?.headline(),
            Cause::NoReading if reason.status == Status::Stale => match node?.standing.since {
                Some(since) => format!("No trusted reading since it was put here on {}", on(since)),
                None => "It has never given a trusted reading. Check it, and its name in nodes.csv"
                    .into(),
            },
            Cause::NoReading => "No trusted reading yet".into(),
            Cause::NoNode => "No node lies in this field".into(),
            Cause::NoRule => format!("No rule watches its {}", name?),
            Cause::NoLimit => format!("The rule “{}” cannot set a limit", rule.as_ref()?),
            Cause::Moved => {
                format!(
                    "Moved{} on {}, so its readings no longer count there",
                    field?,
                    on(reason.until?)
                )
            }
            Cause::Removed => match reason.until {
                None => "nodes.csv gives it no place at present".into(),
                Some(until) => format!(
                    "Removed{} on {}, its “until” in nodes.csv, so its readings no longer count{}",
                    field.unwrap_or_default(),
                    on(until),
                    if node?.rows.alerts.is_empty() { " and it has no alerts" } else { "" }
                ),
            },
        })
    }
}

impl Finding<'_> {
    /// With its node.
    pub fn line(&self) -> String {
        let node = self.node_id.map(|node| format!(" (node {node})"));
        format!("{}{}", self.text, node.unwrap_or_default())
    }
}

impl FarmTables {
    /// A line for each field with its status and the first reasons, the most urgent first.
    pub async fn statuses(&self, view: &FarmView) -> Result<Vec<String>> {
        let farm = Farm::load(self, view).await?;
        let mut fields = Vec::from_iter(&farm.statuses);
        fields.sort_by_key(|&(id, status)| (Reverse(status), id));
        let line = |(id, status): (&Arc<str>, &Status)| {
            let findings = farm.findings_in(id);
            let mut parts = vec![format!("Field {id}: {}", status.label())];
            parts.extend(findings.iter().take(REASONS_PER_LINE).map(Finding::line));
            let more = findings.len().saturating_sub(REASONS_PER_LINE);
            parts.extend((more > 0).then(|| format!("And {more} more")));
            parts.join(". ").replace('\u{a0}', " ") + "."
        };
        Ok(fields.into_iter().map(line).collect())
    }
}
