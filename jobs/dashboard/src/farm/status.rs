//! Which places need attention, and why. A place is never called well for lack of evidence.

use std::cmp::Reverse;

use geo::GeodesicArea;
use soilflow_records::Field;
use soilflow_tables::{Alert, Latest};

use super::{Farm, Node, is_moisture};
use crate::numbers::significant;
use crate::{link_to, words};

/// A forecast of less than this is worth watching.
const SOON_HOURS: f64 = 48.0;

/// From the least urgent to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Removed,
    Well,
    Unwatched,
    NoData,
    Info,
    Soon,
    Stale,
    Warning,
    Critical,
}

impl Status {
    pub fn of(alert: &Alert) -> Status {
        match &*alert.severity {
            "critical" => Status::Critical,
            "info" => Status::Info,
            _ => Status::Warning,
        }
    }

    /// Its name, and the CSS class that gives its colour and icon.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Status::Removed => ("Removed", "is-unwatched"),
            Status::Well => ("Within limits", "is-well"),
            Status::Unwatched => ("No limit set", "is-unwatched"),
            Status::NoData => ("No readings", "is-unknown"),
            Status::Info => ("Notice", "is-info"),
            Status::Stale => ("Stale", "is-stale"),
            Status::Soon => ("Watch", "is-soon"),
            Status::Warning => ("Warning", "is-warning"),
            Status::Critical => ("Critical", "is-critical"),
        }
    }

    pub fn label(self) -> &'static str {
        self.names().0
    }

    pub fn class(self) -> &'static str {
        self.names().1
    }

    pub fn needs_attention(self) -> bool {
        self >= Status::Stale
    }
}

/// One reason for a status.
pub struct Finding<'a> {
    pub status: Status,
    pub text: String,
    pub node_id: Option<&'a str>,
    pub alert: Option<&'a Alert>,
}

impl<'a> Finding<'a> {
    fn of(alert: &'a Alert) -> Finding<'a> {
        let (status, node_id) = (Status::of(alert), alert.node_id.as_deref());
        Finding { status, text: words::alert(alert), node_id, alert: Some(alert) }
    }

    fn plain(status: Status, text: &str) -> Finding<'a> {
        Finding { status, text: text.into(), node_id: None, alert: None }
    }
}

/// A field, a node, or a sample that lies in no field.
pub struct Place<'a> {
    pub name: &'a str,
    /// `field`, `node` or `sample`.
    pub noun: &'static str,
    pub link: String,
    pub about: String,
    pub status: Status,
    /// The most urgent first. Empty if all is well.
    pub findings: Vec<Finding<'a>>,
    pub nodes: Vec<&'a Node>,
}

fn ranked(findings: &mut [Finding]) -> Status {
    findings.sort_by_key(|finding| Reverse(finding.status));
    findings.first().map_or(Status::Well, |finding| finding.status)
}

impl<'a> Place<'a> {
    /// Whether a field's value that comes from its nodes is too old for all of them.
    pub fn is_stale(&self, row: &Latest, farm: &Farm) -> bool {
        self.nodes.iter().all(|node| node.is_stale(row.time, farm.now))
    }

    /// The sensor that is nearest its limit, or else the driest. A fresh one goes before a stale one.
    pub fn driest(&self, farm: &Farm) -> Option<(&'a Node, &'a Latest)> {
        let sensors =
            self.nodes.iter().flat_map(|&node| node.moisture().map(move |row| (node, row)));
        sensors.min_by_key(|(node, row)| {
            let margin = node.rows.nearest_limit(row).map(|(_, margin)| margin);
            (node.is_stale(row.time, farm.now), margin.is_none(), margin, row.value)
        })
    }
}

impl Farm {
    /// Every field, and whatever lies in none; the most urgent first.
    pub fn places(&self) -> Vec<Place<'_>> {
        let is_loose = |node: &&Node| {
            let is_gone = node.is_removed && node.rows.alerts.is_empty();
            !is_gone && !self.has_field(node.field_id.as_deref())
        };
        let nodes = self.nodes.values().filter(is_loose).map(|node| self.node(node));
        let samples = (self.alerts.iter())
            .filter(|alert| alert.node_id.is_none() && !self.has_field(alert.field_id.as_deref()))
            .map(|alert| Place {
                name: &alert.subject,
                noun: "sample",
                link: link_to(None, None),
                about: "In no field".into(),
                status: Status::of(alert),
                findings: vec![Finding::of(alert)],
                nodes: Vec::new(),
            });
        let mut places: Vec<_> =
            self.fields.iter().map(|field| self.field(field)).chain(nodes).chain(samples).collect();
        places.sort_by_key(|place| (Reverse(place.status), place.name));
        places
    }

    fn has_field(&self, field_id: Option<&str>) -> bool {
        field_id.is_some_and(|id| self.fields.iter().any(|field| field.field_id == id))
    }

    pub fn field<'a>(&'a self, field: &'a Field) -> Place<'a> {
        let nodes = self.nodes_in(&field.field_id);
        let mut findings: Vec<_> =
            self.rows_of(&field.field_id).alerts.iter().map(Finding::of).collect();
        findings.extend(nodes.iter().flat_map(|node| self.findings(node)));
        if nodes.is_empty() {
            findings.push(Finding::plain(Status::NoData, "No node lies in this field"));
        }
        // Unlike `geodesic_area_unsigned`, this holds for a ring that winds either way.
        let hectares: f64 =
            field.boundary.iter().map(|part| part.geodesic_area_signed().abs() / 1e4).sum();
        Place {
            name: &field.field_id,
            noun: "field",
            link: link_to(None, Some(&field.field_id)),
            about: words::dotted([
                field.crop.as_deref().map(words::capital),
                Some(significant(hectares, 3) + "\u{a0}ha"),
                (!nodes.is_empty()).then(|| words::counted(nodes.len(), "node")),
            ]),
            status: ranked(&mut findings),
            findings,
            nodes,
        }
    }

    pub fn node<'a>(&'a self, node: &'a Node) -> Place<'a> {
        let mut findings = self.findings(node);
        Place {
            name: &node.id,
            noun: "node",
            link: link_to(Some(&node.id), None),
            about: format!("Node in {}", node.field_id.as_deref().unwrap_or("no field")),
            status: ranked(&mut findings),
            findings,
            nodes: vec![node],
        }
    }

    fn findings<'a>(&self, node: &'a Node) -> Vec<Finding<'a>> {
        let rows = &node.rows;
        let mut findings: Vec<_> = rows.alerts.iter().map(Finding::of).collect();
        let mut add = |status, text: String| {
            findings.push(Finding { status, text, node_id: Some(&node.id), alert: None });
        };
        if node.is_removed {
            add(Status::Removed, "nodes.csv gives it no place at present".into());
            return findings;
        }
        let is_fresh = |row: &&Latest| !node.is_stale(row.time, self.now);
        let has_fired = |rule: &str, depth_cm| {
            rows.alerts.iter().any(|alert| alert.rule == rule && alert.depth_cm == depth_cm)
        };

        let says_as_much =
            |alert: &Alert| alert.property == "silent" && Status::of(alert).needs_attention();
        let stale = node.moisture().filter(|row| !is_fresh(row)).max_by_key(|row| row.time);
        let stale = stale.filter(|_| !rows.alerts.iter().any(says_as_much));
        if let Some((row, time)) = stale.and_then(|row| Some((row, row.time?))) {
            let depth = words::depth(None, row.depth_cm).filter(|_| node.newest() != Some(time));
            let at = depth.map(|depth| format!(" at {depth}")).unwrap_or_default();
            let span = words::span(words::hours_between(time, self.now));
            add(Status::Stale, format!("No trusted reading{at} for {span}"));
        }
        for row in rows.values.iter().filter(is_fresh) {
            if let Some((limit, margin)) = rows.nearest_limit(row)
                && let Some(threshold) = limit.threshold
                && margin.0 < 0.0
                && !has_fired(&limit.rule, row.depth_cm)
            {
                let breach =
                    words::breach(&row.property, &limit.direction, threshold, row.depth_cm);
                add(Status::Soon, breach + ", not yet an alert");
            }
        }
        let soonest = rows.forecasts.iter().find(|forecast| {
            let left = forecast.hours.0 - words::hours_between(forecast.time, self.now);
            let is_current = !node.is_stale(Some(forecast.time), self.now);
            is_current && left < SOON_HOURS && !has_fired(&forecast.rule, forecast.depth_cm)
        });
        if let Some(forecast) = soonest {
            add(Status::Soon, words::forecast(forecast, self.now));
        }

        let on_moisture = || rows.limits.iter().filter(|limit| is_moisture(&limit.property));
        if node.moisture().next().is_none() {
            add(Status::NoData, "No trusted reading yet".into());
        } else if on_moisture().all(|limit| limit.threshold.is_none()) {
            let text = on_moisture()
                .next()
                .map(|limit| format!("The rule “{}” cannot set a limit", limit.rule));
            add(Status::Unwatched, text.unwrap_or("No rule watches its moisture".into()));
        }
        findings
    }
}
