//! How a place stands: its status with the reasons, its open alerts, and values beside their limits.

use maud::{Markup, html};
use soilflow_records::Real;
use soilflow_tables::{Alert, Latest};

use super::Asked;
use super::parts::{self, Pages};
use crate::farm::status::{Finding, NodeValue, Place, Status};
use crate::farm::{Farm, Rows, is_moisture};
use crate::numbers::{Amount, Unit};
use crate::times::Moment;
use crate::words;

/// The right end of a moisture gauge, in m³/m³.
const GAUGE_FULL: f64 = 0.5;
const REASONS_PER_PAGE: usize = 5;

/// Moisture and its interval on a fixed scale, beside its limits.
fn gauge(row: &Latest, rows: &Rows) -> Markup {
    let share = |value: f64| (value / GAUGE_FULL).clamp(0.0, 1.0) * 100.0;
    let at = |value: Real| format!("{:.1}%", share(value.0));
    let limits: Vec<_> = rows.limits_of(row).collect();
    html! {
        svg.gauge height="32" aria-hidden="true" {
            rect.track y="5" width="100%" height="8" rx="4" {}
            @for (limit, threshold) in &limits {
                @if &*limit.direction == "below" {
                    rect.past y="5" width=(at(*threshold)) height="8" rx="4" {}
                } @else {
                    rect.past x=(at(*threshold)) y="5" width=(at(-*threshold + GAUGE_FULL)) height="8" rx="4" {}
                }
            }
            @if let Some((low, high)) = row.low.zip(row.high) {
                rect.interval x=(at(low)) y="5" width={ (format!("{:.1}%", share(high.0) - share(low.0))) } height="8" rx="4" {}
            }
            @for (_, threshold) in &limits { line x1=(at(*threshold)) x2=(at(*threshold)) y1="1" y2="17" {} }
            @if let Some(threshold) = rows.threshold_near(row) {
                text x=(at(threshold)) y="30" { "limit " (Unit::of(&row.unit).exact(threshold.0)) }
            }
            @if let Some(value) = row.value { circle cx=(at(value)) cy="9" r="6" {} }
        }
    }
}

/// A node's value in large type, with a gauge if it is a moisture.
pub fn figure(row: &Latest, rows: &Rows) -> Markup {
    html! {
        p.figure { (parts::amount(Amount::of(row).beside(rows.threshold_near(row)))) }
        @if is_moisture(&row.property) { (gauge(row, rows)) }
    }
}

/// The worst of some values, with its node and depth.
pub fn worst(values: &[NodeValue], farm: &Farm) -> Option<Markup> {
    let (node, row) = farm.worst(values)?;
    let alike = values.iter().filter(|(_, other)| other.property == row.property).count();
    let is_stale = node.is_stale(row.time, farm.now);
    Some(html! {
        div.reading.stale[is_stale] {
            p.muted.small { (words::property(&row.property)) @if alike > 1 { ", worst of " (alike) } }
            (figure(row, &node.rows))
            p.muted.small {
                (parts::subject(Some(&node.id), None)) (words::at(None, row.depth_cm))
                @if is_stale { ", " (parts::ago(row.time, farm.now)) }
            }
        }
    })
}

/// One line for each reason. It links to its node, unless the page or card is that node's.
pub fn finding(finding: &Finding, noun: &str, farm: &Farm) -> Markup {
    let is_acknowledged =
        finding.alert.is_some_and(|alert| farm.acknowledgements.contains_key(&alert.alert_id));
    html! {
        li.finding {
            (parts::mark(finding.status))
            span {
                (finding.text)
                @if noun == "field" && finding.node_id.is_some() { span.muted { " · " } (parts::subject(finding.node_id, None)) }
                @if is_acknowledged { span.muted { " · acknowledged" } }
            }
        }
    }
}

/// An open alert, with its evidence, and who has acknowledged it or the button to.
pub fn alert(alert: &Alert, farm: &Farm) -> Markup {
    let status = Status::of(alert);
    let (node_id, field_id) = (alert.node_id.as_deref(), alert.field_id.as_deref());
    let node = node_id.and_then(|id| farm.nodes.get(id));
    let has_left =
        node.is_some_and(|node| node.is_removed() || !node.standing.is_from_here(alert.fired_at));
    html! {
        li id={ "alert-" (alert.alert_id) } class={ "alert " (parts::class(status)) } {
            div {
                p.title { (parts::status(status)) b { (words::alert(alert)) } }
                @if let Some(evidence) = words::evidence(alert) { p { (evidence) "." } }
                @if has_left { p { "The node has been moved since. This stays open until it reports from its new place." } }
                p.muted {
                    @if node_id.is_some() { (parts::subject(node_id, None)) @if field_id.is_some() { " in " } }
                    @if field_id.is_some() { (parts::subject(None, field_id)) } @else if node_id.is_none() { (alert.subject) }
                    @if alert.started_at.is_some() { " · since " (parts::when(Moment::of_alert(alert))) }
                    " · rule “" (alert.rule) "”"
                }
            }
            @if let Some(given) = farm.acknowledgements.get(&alert.alert_id) {
                span.done {
                    "Acknowledged" @if let Some(name) = &given.acknowledged_by { " by " (name) }
                    " " span.muted { (parts::ago(Some(given.acknowledged_at), farm.now)) }
                }
            } @else if farm.may_edit {
                button data-acknowledge=(alert.alert_id) title="Stops the reminders. The alert stays open until it clears." { "Acknowledge" }
            }
        }
    }
}

/// Reasons in full, one to a row.
pub fn reasons(findings: &[Finding], noun: &str, farm: &Farm) -> Markup {
    html! {
        ul.rows {
            @for reason in findings {
                @if let Some(open) = reason.alert { (alert(open, farm)) } @else { (finding(reason, noun, farm)) }
            }
        }
    }
}

/// The top of a node's or field's page: its name, its status and the reasons for it.
pub fn heading(place: &Place, about: Markup, farm: &Farm, asked: &Asked) -> Markup {
    let pages = Pages::of(asked, "reasons", place.findings.len(), REASONS_PER_PAGE);
    html! {
        header #heading .heading {
            div.title { h1 { (place.name) } (parts::status(place.status)) }
            p.muted { (about) }
        }
        @if !place.findings.is_empty() {
            section #findings .card aria-label="Reasons" {
                (reasons(pages.slice(&place.findings), place.noun, farm))
                (pages.links(asked))
            }
        }
    }
}
