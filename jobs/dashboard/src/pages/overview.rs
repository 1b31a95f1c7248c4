//! The first page: which fields need attention, and why.

use anyhow::Result;
use maud::{Markup, html};

use super::parts::{self, Pages};
use super::{Asked, Content};
use crate::farm::Farm;
use crate::farm::status::{Place, Status};
use crate::numbers::Amount;
use crate::{App, map, words};

const CARDS_PER_PAGE: usize = 20;
const REASONS_PER_CARD: usize = 2;

pub async fn content(app: &App, farm: &Farm, asked: &Asked) -> Result<Content> {
    let map = map::panel(app, farm, None, asked).await?;
    let places = farm.places();
    let pages = Pages::of(asked, "page", places.len(), CARDS_PER_PAGE);
    let newest = farm.nodes.values().filter_map(|node| node.newest()).max();
    let body = html! {
        header #heading .heading.split {
            div {
                h1 { (headline(&places)) }
                p.muted {
                    a href="alerts" { (words::counted(farm.alerts.len(), "open alert")) }
                    @if newest.is_some() { " · newest reading " (parts::ago(newest, farm.now)) }
                    @if farm.rejects > 0 { " · " a href="inputs" { (words::counted(farm.rejects, "rejected input")) } }
                }
            }
            ul.tally {
                @for alike in places.chunk_by(|one, other| one.status == other.status) {
                    li { (parts::mark(alike[0].status)) b { (alike.len()) } (alike[0].status.label()) }
                }
            }
        }
        div #overview .beside-map {
            section #places aria-label="Fields, the most urgent first" {
                @if places.is_empty() { (first_steps()) }
                ul.places { @for place in pages.slice(&places) { (card(place, farm)) } }
                (pages.links(asked))
            }
            (map)
        }
    };
    Ok(Content::new("Farm", body))
}

fn headline(places: &[Place]) -> String {
    let Some(first) = places.first() else { return "No fields or nodes yet".into() };
    let noun =
        if places.iter().all(|place| place.noun == first.noun) { first.noun } else { "place" };
    let tally = |test: fn(Status) -> bool| places.iter().filter(|place| test(place.status)).count();
    let unknown = tally(|status| [Status::NoData, Status::Unwatched].contains(&status));
    let counts = [
        (tally(Status::needs_attention), "needs attention", "need attention"),
        (tally(|status| status == Status::Soon), "is near a limit", "are near a limit"),
        (unknown, "is not being watched", "are not being watched"),
        (tally(|status| status == Status::Info), "has a notice", "have notices"),
    ];
    let well = (places.len(), "is within limits", "are within limits");
    let (number, one, many) = counts.into_iter().find(|(number, ..)| *number > 0).unwrap_or(well);
    let verb = if number == 1 { one } else { many };
    match places.len() {
        1 => format!("{} {verb}", first.name),
        all if all == number => format!("All {all} {noun}s {verb}"),
        all => format!("{number} of {all} {noun}s {verb}"),
    }
}

fn card(place: &Place, farm: &Farm) -> Markup {
    let more = place.findings.len().saturating_sub(REASONS_PER_CARD);
    let key = blake3::hash(format!("{} {}", place.link, place.name).as_bytes()).to_hex();
    html! {
        li id={ "place-" (key[..12]) } class={ "card place " (place.status.class()) } data-urgent[place.status.needs_attention()] {
            div.story {
                div.title { h2 { a href=(place.link) { (place.name) } } (parts::status(place.status)) }
                @if !place.findings.is_empty() {
                    ul {
                        @for finding in place.findings.iter().take(REASONS_PER_CARD) { (parts::finding(finding, place, farm)) }
                        @if more > 0 { li.muted { "and " (more) " more" } }
                    }
                }
                p.muted.small { (place.about) }
            }
            @if let Some((node, row)) = place.driest(farm) {
                @let is_stale = node.is_stale(row.time, farm.now);
                @let sensors: usize = place.nodes.iter().map(|node| node.moisture().count()).sum();
                div.reading.stale[is_stale] {
                    p.muted.small {
                        @if is_stale { "Moisture " (parts::ago(row.time, farm.now)) }
                        @else if sensors > 1 { "Moisture, worst of " (sensors) }
                        @else { (words::property_at(&row.property, row.depth_cm)) }
                    }
                    p.figure { (parts::amount(Amount::of(row).beside(node.rows.threshold_near(row)))) }
                    (parts::gauge(row, &node.rows))
                }
            }
        }
    }
}

fn first_steps() -> Markup {
    html! {
        div.card.prose {
            h2 { "To begin" }
            ol {
                li { "Put your fields’ boundaries in " code { "fields.geojson" } ", and list your nodes in " code { "nodes.csv" } "." }
                li { "Drop a logger’s file into " code { "inbox/probes" } ", or a lab sheet into " code { "inbox/samples" } "." }
                li { "Set a limit under " code { "[[alerts]]" } " in " code { "farm.toml" } "." }
            }
            p.muted { "This page fills in as you go." }
        }
    }
}
