//! Pieces that several pages share.

use maud::{Markup, html};
use soilflow_records::{Real, Time};
use soilflow_tables::{Alert, Latest};

use super::Asked;
use crate::farm::status::{Finding, Place, Status};
use crate::farm::{Farm, Rows};
use crate::numbers::{Amount, Unit};
use crate::{link_to, words};

/// The right end of a moisture gauge, in m³/m³.
const GAUGE_FULL: f64 = 0.5;

/// A status's icon, which differs in shape as well as in colour.
pub fn mark(status: Status) -> Markup {
    html! { span class={ "mark " (status.class()) } aria-hidden="true" {} }
}

pub fn badge(status: Status, label: &str) -> Markup {
    html! { span class={ "badge " (status.class()) } { (mark(status)) (label) } }
}

pub fn status(status: Status) -> Markup {
    badge(status, status.label())
}

/// The browser rewrites it in the viewer's zone.
pub fn clock(time: Time) -> Markup {
    html! { time datetime=(time) data-show="clock" { (time.to_utc().format("%F %R UTC")) } }
}

/// A lab's date is stored as midnight UTC, and is the same day in every zone.
pub fn date(time: Time) -> Markup {
    let show = if time.day().start() == time { "calendar" } else { "date" };
    html! { time datetime=(time) data-show=(show) { (time.to_utc().format("%F")) } }
}

/// The time of a reading, or the date of a lab's result.
pub fn when(time: Option<Time>) -> Markup {
    match time {
        Some(time) if time.day().start() == time => date(time),
        Some(time) => clock(time),
        None => html! { "undated" },
    }
}

pub fn ago(time: Option<Time>, now: Time) -> Markup {
    html! { @if let Some(time) = time { time datetime=(time) { (words::ago(time, now)) } } @else { "never" } }
}

pub fn amount(amount: Amount) -> Markup {
    html! {
        span.amount { b { (amount.with_unit()) } @if let Some(interval) = amount.interval() { " " span.muted { "(" (interval) ")" } } }
    }
}

/// A link to a node's or field's page.
pub fn subject(node_id: Option<&str>, field_id: Option<&str>) -> Markup {
    html! { @if let Some(name) = node_id.or(field_id) { a href=(link_to(node_id, field_id)) { (name) } } @else { "–" } }
}

/// Moisture and its interval on a fixed scale, beside its limits.
pub fn gauge(row: &Latest, rows: &Rows) -> Markup {
    let share = |value: f64| (value / GAUGE_FULL).clamp(0.0, 1.0) * 100.0;
    let at = |value: Real| format!("{:.1}%", share(value.0));
    let limits: Vec<_> = rows.limits_on(&row.property, row.depth_cm).collect();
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

/// One line for each reason. It links to its node, unless the page or card is that node's.
pub fn finding(finding: &Finding, place: &Place, farm: &Farm) -> Markup {
    let is_acknowledged =
        finding.alert.is_some_and(|alert| farm.acknowledged.contains(&alert.alert_id));
    html! {
        li.finding {
            (mark(finding.status))
            span {
                (finding.text)
                @if place.noun == "field" && finding.node_id.is_some() { span.muted { " · " } (subject(finding.node_id, None)) }
                @if is_acknowledged { span.muted { " · acknowledged" } }
            }
        }
    }
}

/// An open alert, with its evidence and its button.
pub fn alert(alert: &Alert, farm: &Farm) -> Markup {
    let status = Status::of(alert);
    let (node_id, field_id) = (alert.node_id.as_deref(), alert.field_id.as_deref());
    html! {
        li id={ "alert-" (alert.alert_id) } class={ "alert " (status.class()) } {
            div {
                p.title { (self::status(status)) b { (words::alert(alert)) } }
                @if let Some(evidence) = words::evidence(alert) { p { (evidence) "." } }
                p.muted {
                    @if node_id.is_some() { (subject(node_id, None)) @if field_id.is_some() { " in " } }
                    @if field_id.is_some() { (subject(None, field_id)) } @else if node_id.is_none() { (alert.subject) }
                    @if alert.started_at.is_some() { " · since " (when(alert.started_at)) }
                    " · rule “" (alert.rule) "”"
                }
            }
            @if farm.acknowledged.contains(&alert.alert_id) {
                span.done { "Acknowledged" }
            } @else {
                button data-acknowledge=(alert.alert_id) title="Stops the reminders. The alert stays open until it clears." { "Acknowledge" }
            }
        }
    }
}

/// The top of a node's or field's page: its name, its status and the reasons for it.
pub fn heading(place: &Place, about: Markup, farm: &Farm, asked: &Asked) -> Markup {
    let pages = Pages::of(asked, "reasons", place.findings.len(), 5);
    html! {
        header #heading .heading {
            div.title { h1 { (place.name) } (status(place.status)) }
            p.muted { (about) }
        }
        @if !place.findings.is_empty() {
            section #findings .card aria-label="Reasons" {
                ul.rows {
                    @for reason in pages.slice(&place.findings) {
                        @if let Some(open) = reason.alert { (alert(open, farm)) } @else { (finding(reason, place, farm)) }
                    }
                }
                (pages.links(asked))
            }
        }
    }
}

/// Estimates that are not validated: hatched, folded away, and never in bold.
pub fn unvalidated(estimates: Vec<(String, Amount)>) -> Markup {
    html! {
        @if !estimates.is_empty() {
            details #unvalidated .doubtful {
                summary { "Not validated, so not to be acted on: " (words::counted(estimates.len(), "estimate")) }
                p {
                    "The model has not shown that it can tell these, or the input is unlike what it learned from. "
                    "They reach no alert or map. " a href="models" { "See what would improve it" } "."
                }
                dl { @for (name, amount) in estimates { div { dt { (name) } dd { (amount) } } } }
            }
        }
    }
}

/// A table that scrolls by itself if it is too wide. A heading that starts with `#` is of numbers.
pub fn table(name: &str, headings: &[&str], rows: Markup) -> Markup {
    html! {
        div.scroll tabindex="0" role="region" aria-label=(name) {
            table {
                thead { tr { @for heading in headings { th.number[heading.starts_with('#')] { (heading.trim_start_matches('#')) } } } }
                tbody { (rows) }
            }
        }
    }
}

/// One page of a long list.
pub struct Pages {
    name: &'static str,
    index: usize,
    size: usize,
    total: usize,
}

impl Pages {
    pub fn of(asked: &Asked, name: &'static str, total: usize, size: usize) -> Pages {
        let number: usize = asked.get(name).and_then(|number| number.parse().ok()).unwrap_or(1);
        let index = number.saturating_sub(1).min(total.saturating_sub(1) / size);
        Pages { name, index, size, total }
    }

    fn range(&self) -> std::ops::Range<usize> {
        self.index * self.size..self.total.min((self.index + 1) * self.size)
    }

    pub fn slice<'a, T>(&self, all: &'a [T]) -> &'a [T] {
        &all[self.range()]
    }

    pub fn sql(&self) -> String {
        format!("LIMIT {} OFFSET {}", self.size, self.range().start)
    }

    pub fn links(&self, asked: &Asked) -> Markup {
        let to = |number: usize| asked.with(self.name, Some(&number.to_string()));
        let range = self.range();
        html! {
            @if self.total > self.size {
                nav.pages aria-label="More" {
                    span.muted { (range.start + 1) "–" (range.end) " of " (self.total) }
                    div.segments {
                        @if self.index > 0 { a href=(to(self.index)) data-pages { "‹ Previous" } }
                        @if range.end < self.total { a href=(to(self.index + 2)) data-pages { "Next ›" } }
                    }
                }
            }
        }
    }
}
