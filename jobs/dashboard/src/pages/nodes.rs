//! The list of nodes.

use std::cmp::Reverse;

use maud::{Markup, html};

use super::parts::{self, Pages};
use super::{Asked, Content};
use crate::farm::{Farm, Node};
use crate::numbers::Amount;
use crate::words;

const PER_PAGE: usize = 50;

pub fn content(farm: &Farm, asked: &Asked) -> Content {
    let search = asked.get("find").unwrap_or_default();
    let wanted = search.trim().to_lowercase();
    let matches = |node: &&Node| {
        [Some(&*node.id), node.field_id.as_deref()]
            .into_iter()
            .flatten()
            .any(|name| name.to_lowercase().contains(&wanted))
    };
    let found: Vec<_> = farm.nodes.values().filter(matches).collect();
    let in_place = || farm.nodes.values().filter(|node| !node.is_removed());
    let reporting = in_place().filter(|node| !node.is_stale(node.newest(), farm.now)).count();
    let body = html! {
        header #heading .heading.split {
            div {
                h1 { (words::counted(in_place().count(), "node")) }
                p.muted { (reporting) " with a recent, trusted reading." }
            }
            input #find type="search" name="find" value=(search) data-asks placeholder="Find a node or field" aria-label="Find a node or field";
        }
        section #nodes .card {
            @if found.is_empty() {
                p.empty { @if farm.nodes.is_empty() { "No node is listed in nodes.csv, and none has sent a reading." @if farm.may_edit { " " a href="setup?step=nodes" { "Place a node" } "." } } @else { "No node matches." } }
            } @else {
                (table(farm, &found, asked, true))
            }
        }
    };
    Content::new("Nodes", body)
}

/// One page of nodes, the most urgent first.
pub fn table(farm: &Farm, nodes: &[&Node], asked: &Asked, names_field: bool) -> Markup {
    let mut places: Vec<_> = nodes.iter().map(|node| (farm.node(node), *node)).collect();
    places.sort_by_key(|(place, _)| (Reverse(place.status), place.name));
    let pages = Pages::of(asked, "page", places.len(), PER_PAGE);
    let rows = html! {
        @for (place, node) in pages.slice(&places) {
            tr {
                td { b { (parts::subject(Some(place.name), None)) } }
                td { (parts::status(place.status)) }
                td {
                    @for row in node.rows.main_sensors().chain(node.rows.root_zones()) {
                        p.stale[node.is_stale(row.time, farm.now)] {
                            @if &*row.property != "moisture" { (words::property(&row.property)) " " }
                            (parts::amount(Amount::of(row).beside(node.rows.threshold_near(row))))
                            @if let Some(depth) = words::depth(None, row.depth_cm) { span.muted { " at " (depth) } }
                        }
                    }
                }
                td { (parts::ago(node.newest(), farm.now)) }
                @if names_field { td { (parts::subject(None, node.field_id.as_deref())) } }
                td.wide { @if let Some(finding) = place.findings.first() { (finding.text) } }
            }
        }
    };
    let mut headings = vec!["Node", "Status", "Reading", "Read", "Field", "Note"];
    headings.retain(|heading| names_field || *heading != "Field");
    html! { (parts::table("Nodes", &headings, rows)) (pages.links(asked)) }
}
