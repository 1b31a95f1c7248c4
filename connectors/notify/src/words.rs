//! What a notice says.

use soilflow_records::{Real, Time, unit_of};
use soilflow_tables::{Alert, NODE_MOVED};

use crate::{About, Notice, Status};

/// To three decimals below 10, and to one from there.
fn figure(value: Real) -> String {
    let scale = if value.abs() < 10.0 { 1e3 } else { 10.0 };
    ((value.0 * scale).round() / scale).to_string()
}

fn minute(time: Time) -> String {
    time.to_utc().format("%F %R UTC").to_string()
}

fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

impl Notice {
    /// Where it is, in one line.
    pub(crate) fn place(&self) -> String {
        let About::Alert(alert) = &self.about else { return one_line(self.about.subject()) };
        let depth = alert.depth().map(|depth| format!(" at {depth}")).unwrap_or_default();
        one_line(&match (&alert.node_id, &alert.field_id) {
            (Some(node), Some(field)) => format!("field {field}, node {node}{depth}"),
            (Some(node), None) => format!("node {node}{depth}, in no field"),
            (None, Some(field)) => format!("field {field}{depth}"),
            (None, None) => format!("sample {}{depth}, in no field", alert.subject),
        })
    }

    /// Its state and its rule, which a group of notices shares.
    pub(crate) fn heading(&self) -> String {
        let severity = self.about.severity().to_string().to_uppercase();
        let state = match self.status {
            Status::Firing => severity,
            Status::Repeat => format!("{severity}, still"),
            Status::Resolved => "Resolved".into(),
            Status::Withdrawn => "Withdrawn".into(),
        };
        one_line(&format!("[{state}] {}", self.about.rule()))
    }

    /// One line, with no control characters.
    pub fn title(&self) -> String {
        format!("{}: {}", self.heading(), self.place())
    }

    /// The rest, in sentences.
    pub fn description(&self) -> String {
        match &self.about {
            About::Alert(alert) => self.describe(alert),
            About::Problem(problem) if self.status.is_firing() => {
                format!("Since {}: {}", minute(problem.since), problem.problem)
            }
            About::Problem(problem) => format!("This is over: {}", problem.problem),
        }
    }

    fn describe(&self, alert: &Alert) -> String {
        let Alert { property, direction, threshold, started_at, resolved_at, .. } = alert;
        let since = started_at.map(|time| format!(" since {}", minute(time))).unwrap_or_default();
        let until = resolved_at.map(|time| format!(" until {}", minute(time))).unwrap_or_default();
        let name = match property.as_str() {
            "pb" => "Lead",
            "moisture" => "Moisture",
            "root_zone_moisture" => "Root-zone moisture",
            "bulk_ec" => "Bulk EC",
            "tension" => "Soil water tension",
            "soil_temperature" => "Soil temperature",
            other => other,
        };
        let limit = format!("the limit of {} {}", figure(*threshold), unit_of(property));
        let is = if self.status.is_firing() { "has been" } else { "was" };
        if let Some(advice) = alert.advice.as_ref().filter(|_| self.status.is_firing()) {
            return advice.clone();
        }
        match (self.status, name) {
            (Status::Withdrawn, _) => {
                "Corrected data or a changed rule no longer support this alert.".into()
            }
            (Status::Resolved, _) if alert.resolution.is_some() => {
                let is_moved = alert.resolution.as_deref() == Some(NODE_MOVED);
                let how = if is_moved { "moved" } else { "removed" };
                format!(
                    "This alert, open{since}{until}, has ended because the node was {how}. \
                     Nothing shows that the soil has changed."
                )
            }
            (Status::Resolved, "silent") => {
                format!("Readings are back. There was no trusted one{since}{until}.")
            }
            (_, "silent") => format!(
                "No trusted reading for over {} hours,{since}. It is silent, or its sensor has failed.",
                figure(*threshold)
            ),
            (_, "stuck") => {
                format!("Its moisture {is} exactly the same{since}{until}, past {limit}.")
            }
            _ if !self.status.is_firing() && self.latest.is_none() => {
                format!("{name} was {direction} {limit}{since}{until}.")
            }
            _ => format!("{name} {is} {direction} {limit}{since}{until}. {}", self.evidence(alert)),
        }
    }

    fn evidence(&self, alert: &Alert) -> String {
        let Alert { property, sample_id, probability, area_ha, basis, fired_at, .. } = alert;
        let (value, interval) = self.reading(alert);
        let mut text = format!("{} {}", figure(value), unit_of(property));
        text += &match interval {
            Some((low, high)) => {
                format!(" (estimated; 90% interval {} to {})", figure(low), figure(high))
            }
            None => format!(" ({basis})"),
        };
        let time = self.latest.as_ref().map_or(*fired_at, |row| row.time);
        text.extend(sample_id.iter().map(|sample| format!(" in sample {sample}")));
        let layer = alert.depth_from_cm.zip(alert.depth_cm);
        text.extend(layer.map(|(top, bottom)| format!(", at {top} to {bottom} cm")));
        text.extend(alert.method.iter().map(|method| format!(", by {method}")));
        text.extend(
            time.filter(|_| alert.node_id.is_some()).map(|time| format!(" at {}", minute(time))),
        );
        text.extend(
            probability.map(|chance| format!(", past the limit with probability {chance:.2}")),
        );
        text.extend(area_ha.map(|area| format!(", on about {area:.2} ha")));
        let bounds = alert.area_low_ha.zip(alert.area_high_ha);
        text.extend(bounds.map(|(low, high)| format!(" (90% interval {low:.2} to {high:.2})")));
        format!("The value is {text}.")
    }
}
