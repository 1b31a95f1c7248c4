//! The first page: which fields need attention, and why.

use anyhow::Result;
use maud::{Markup, html};

use super::parts::{self, Pages};
use super::{Asked, Content, standing, water};
use crate::farm::Farm;
use crate::farm::advice::Need;
use crate::farm::status::{Place, Status};
use crate::{App, map, setup, words};

const CARDS_PER_PAGE: usize = 20;
const REASONS_PER_CARD: usize = 2;

pub async fn content(app: &App, farm: &Farm, asked: &Asked) -> Result<Content> {
    let (map, guide) =
        tokio::try_join!(map::panel(app, farm, None, asked), setup::guide(app, farm.may_edit))?;
    let places = farm.places();
    let search = asked.get("find").unwrap_or_default();
    let wanted = search.trim().to_lowercase();
    let found = Vec::from_iter(places.iter().filter(|it| it.name.to_lowercase().contains(&wanted)));
    let pages = Pages::of(asked, "page", found.len(), CARDS_PER_PAGE);
    let newest = farm.nodes.values().filter_map(|node| node.newest()).max();
    let body = html! {
        header #heading .heading.split {
            div {
                h1 { (headline(&places)) }
                p.muted {
                    @if !places.is_empty() { a href="alerts" { (words::counted(farm.alerts.len(), "open alert")) } }
                    @if newest.is_some() { " · newest reading " (parts::ago(newest, farm.now)) }
                    @if let Some(next) = water::next(farm) { " · " a href="#irrigation" { (next) } }
                    @if farm.rejects > 0 { " · " a href="inputs" { (words::counted(farm.rejects, "rejected input")) } }
                    @if !farm.fields.is_empty() { " · " a href="download?file=report" { "download the report" } }
                }
            }
            ul.tally {
                @for alike in places.chunk_by(|one, other| one.status == other.status) {
                    li { (parts::mark(alike[0].status)) b { (alike.len()) } (alike[0].status.label()) }
                }
            }
        }
        (guide)
        div #overview .beside-map {
            section #places aria-label="Fields, the most urgent first" {
                @if places.len() > CARDS_PER_PAGE || !search.is_empty() {
                    input #find type="search" name="find" value=(search) data-asks placeholder="Find a field" aria-label="Find a field";
                    @if found.is_empty() { p.empty { "No field matches." } }
                }
                ul.places { @for place in pages.slice(&found) { (card(place, farm)) } }
                (pages.links(asked))
            }
            (map)
        }
        (water::ranking(farm, asked))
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
        (tally(|status| status == Status::Soon), "needs watching", "need watching"),
        (unknown, "is not being watched", "are not being watched"),
        (tally(|status| status == Status::Info), "has a notice", "have notices"),
    ];
    let well = (places.len(), "is within limits", "are within limits");
    let (number, one, many) = counts.into_iter().find(|(number, ..)| *number > 0).unwrap_or(well);
    let verb = if number == 1 { one } else { many };
    match places.len() {
        1 => format!("{} {} {verb}", words::capital(first.noun), first.name),
        all if all == number => format!("All {all} {noun}s {verb}"),
        all => format!("{number} of {all} {noun}s {verb}"),
    }
}

fn card(place: &Place, farm: &Farm) -> Markup {
    let more = place.findings.len().saturating_sub(REASONS_PER_CARD);
    let advice = farm
        .advice(place.name)
        .filter(|advice| place.noun == "field" && advice.need != Need::FactMissing);
    let need = advice.map(|advice| advice.headline()).filter(|text| {
        place.findings.iter().take(REASONS_PER_CARD).all(|finding| finding.text != *text)
    });
    let readings = [place.sensors(), place.root_zones()].map(|all| standing::worst(&all, farm));
    let readings = Vec::from_iter(readings.into_iter().flatten());
    let key = blake3::hash(format!("{} {}", place.link, place.name).as_bytes()).to_hex();
    html! {
        li id={ "place-" (key[..12]) } class={ "card place " (parts::class(place.status)) } data-urgent[place.status.needs_attention()] {
            div.story {
                div.title { h2 { a href=(place.link) { (place.name) } } (parts::status(place.status)) }
                @if !place.findings.is_empty() {
                    ul {
                        @for finding in place.findings.iter().take(REASONS_PER_CARD) { (standing::finding(finding, place.noun, farm)) }
                        @if more > 0 { li.muted { "and " (more) " more" } }
                    }
                }
                p.muted.small { (place.about) @if let Some(need) = need { br; (need) } }
            }
            @if !readings.is_empty() { div.readings { @for reading in &readings { (reading) } } }
        }
    }
}
