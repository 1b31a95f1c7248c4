//! The frame around every page.

use maud::{DOCTYPE, Markup, html};
use serde_json::json;
use soilflow_settings::BaseMap;

use super::{Content, Page};
use crate::User;
use crate::assets::VERSION;
use crate::farm::Farm;
use crate::http::session::signed_in_as;

/// Each entry's label, address, and the pages that belong to it.
const MENU: [(&str, &str, &[Page]); 7] = [
    ("Farm", "./", &[Page::Overview, Page::Field]),
    ("Alerts", "alerts", &[Page::Alerts]),
    ("Nodes", "nodes", &[Page::Nodes, Page::Node]),
    ("Models", "models", &[Page::Models]),
    ("Inputs", "inputs", &[Page::Inputs]),
    ("SQL", "sql", &[Page::Console]),
    ("Set up", "setup", &[Page::Setup]),
];

fn asset(name: &str) -> String {
    format!("assets/{name}?v={}", *VERSION)
}

fn document(title: &str, is_live: bool, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                link rel="icon" href=(asset("icon.svg"));
                link rel="stylesheet" href=(asset("style.css"));
                @if is_live {
                    script defer src=(asset("libraries.js")) {}
                    script type="module" src=(asset("script.js")) {}
                }
            }
            body { (body) }
        }
    }
}

/// A page that shows nothing of the farm.
pub fn bare(title: &str, body: Markup) -> Markup {
    let body = html! { main.gate { img src=(asset("icon.svg")) alt="soilflow" width="44" height="44"; (body) } };
    document(&format!("{title} · soilflow"), false, body)
}

pub fn unreadable(error: &anyhow::Error) -> Markup {
    let body = html! {
        div.card {
            h1 { "The tables cannot be read" }
            p.error { (format!("{error:#}")) }
            p { a href="" { "Try again" } }
        }
    };
    bare("Error", body)
}

/// What a page has around its own content.
pub struct Frame<'a> {
    pub page: Page,
    pub user: &'a User,
    /// The commit that the page is no older than.
    pub commit: u64,
    pub problems: Markup,
    pub base_map: Option<&'a BaseMap>,
}

impl Frame<'_> {
    /// `#page` is what a live update replaces.
    pub fn around(self, content: Content, farm: &Farm) -> Markup {
        let Frame { page, user, commit, problems, base_map } = self;
        let open = farm.alerts.len();
        let count = |pages: &[Page]| match pages[0] {
            Page::Alerts => open,
            Page::Inputs => farm.rejects,
            _ => 0,
        };
        let menu =
            MENU.into_iter().filter(|(.., pages)| user.may_edit() || pages[0] != Page::Setup);
        let body = html! {
            a.skip href="#main" { "Skip to the content" }
            p #lost .banner role="alert" data-kept hidden {}
            div #page data-commit=(commit) data-version=(*VERSION) data-base-map=[base_map.map(|tiles| json!(tiles))] {
                header.top {
                    a.brand href="./" { img src=(asset("icon.svg")) alt="" width="26" height="26"; span { (farm.name) } }
                    nav aria-label="Pages" {
                        @for (label, address, pages) in menu {
                            a href=(address) aria-current=[pages.contains(&page).then_some("page")] {
                                (label)
                                @if count(pages) > 0 {
                                    span.count.urgent[pages[0] == Page::Alerts] {
                                        @if count(pages) > 99 { "99+" } @else { (count(pages)) }
                                    }
                                }
                            }
                        }
                    }
                    span #pulse .pulse data-kept {}
                }
                @if let Some(fault) = &farm.fault {
                    p #fault .banner role="alert" { "The pipeline has a fault, so new data may be missing: " (fault) }
                }
                (problems)
                main #main tabindex="-1" data-kept[page == Page::Console] { (content.body) }
                footer #footer {
                    p { @if ![Page::Console, Page::Setup].contains(&page) { "Moisture is in % by volume. A range in brackets is a 90% interval. A drying time assumes that no water comes, and other forecasts that no irrigation does. Times are in your own zone." } }
                    (signed_in_as(user))
                }
            }
            p #toast .toast role="status" {}
        };
        let badge = if open > 0 { format!("({open}) ") } else { String::new() };
        document(&format!("{badge}{} · {}", content.title, farm.name), true, body)
    }
}
