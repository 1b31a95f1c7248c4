//! Pieces that several pages share.

use maud::{Markup, PreEscaped, html};
use soilflow_records::Time;

use super::Asked;
use crate::farm::status::Status;
use crate::numbers::Amount;
use crate::times::Moment;
use crate::{link_to, words};

/// The CSS class that gives a status its colour and icon.
pub fn class(status: Status) -> &'static str {
    match status {
        Status::Removed | Status::Unwatched => "is-unwatched",
        Status::Well => "is-well",
        Status::NoData => "is-unknown",
        Status::Info => "is-info",
        Status::Soon => "is-soon",
        Status::Stale => "is-stale",
        Status::Warning => "is-warning",
        Status::Critical => "is-critical",
    }
}

/// A status's icon, which differs in shape as well as in colour.
pub fn mark(status: Status) -> Markup {
    html! { span class={ "mark " (class(status)) } aria-hidden="true" {} }
}

pub fn badge(status: Status, label: &str) -> Markup {
    html! { span class={ "badge " (class(status)) } { (mark(status)) (label) } }
}

pub fn status(status: Status) -> Markup {
    badge(status, status.label())
}

/// An instant, which the browser rewrites in the viewer's zone.
pub fn clock(time: Time) -> Markup {
    html! { (Moment::Instant(time)) }
}

/// A calendar day, such as a lab's date, which is the same in every zone.
pub fn date(time: Time) -> Markup {
    html! { (Moment::Date(time)) }
}

/// The day on which an instant falls, in the viewer's zone.
pub fn day_of(time: Time) -> Markup {
    html! { time datetime=(time) data-show="date" { (time.to_utc().format("%F")) } }
}

pub fn when(moment: Option<Moment>) -> Markup {
    html! { @if let Some(moment) = moment { (moment) } @else { "undated" } }
}

pub fn ago(time: Option<Time>, now: Time) -> Markup {
    html! { @if let Some(time) = time { time datetime=(time) { (words::ago(time, now)) } } @else { "never" } }
}

pub fn amount(amount: Amount) -> Markup {
    html! {
        span.amount { b { (amount.with_unit()) } @if let Some(interval) = amount.interval() { " " span.muted { "(" (interval) ")" } } }
    }
}

/// Text in which backticks enclose code.
pub fn prose(text: &str) -> Markup {
    html! { @for (index, part) in text.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

/// A link to a node's or field's page.
pub fn subject(node_id: Option<&str>, field_id: Option<&str>) -> Markup {
    html! { @if let Some(name) = node_id.or(field_id) { a href=(link_to(node_id, field_id)) { (name) } } @else { "–" } }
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

/// A table that becomes a list where it does not fit. A heading that starts with `#` is of numbers.
pub fn table(name: &str, headings: &[&str], rows: Markup) -> Markup {
    html! {
        div.scroll tabindex="0" role="group" aria-label=(name) {
            table {
                thead { tr { @for heading in headings { th.number[heading.starts_with('#')] { (heading.trim_start_matches('#')) } } } }
                tbody { (labelled(rows, headings)) }
            }
        }
    }
}

/// Gives each cell its column's heading, to show in a list. Text has no `<`, so each one is a tag.
fn labelled(rows: Markup, headings: &[&str]) -> Markup {
    let label = |heading: &&str| html! { (heading.trim_start_matches('#')) }.0;
    let labels = Vec::from_iter(headings.iter().map(label));
    let mut labelled = String::new();
    for row in rows.0.split_inclusive("</tr>") {
        let mut cells = row.split("<td");
        labelled.extend(cells.next());
        for (column, cell) in cells.enumerate() {
            let label = labels.get(column).map_or("", String::as_str);
            labelled.extend(["<td data-label=\"", label, "\"", cell]);
        }
    }
    PreEscaped(labelled)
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
                div.pages {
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
