//! The pages. All that a page shows follows from its address and the tables.

mod alerts;
pub mod console;
mod downloads;
mod field;
mod inputs;
pub mod layout;
mod map_contest;
pub mod models;
mod ndvi;
mod node;
mod nodes;
mod overview;
pub mod parts;
mod problems;
pub mod rates;
pub mod soil;
pub mod standing;
mod water;
pub mod zones;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use maud::{Markup, html};
use serde::Deserialize;

use crate::farm::Farm;
use crate::{App, User, link};

/// The query of a page's address.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Asked(BTreeMap<String, String>);

impl Asked {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// A link to the same page with one thing changed.
    pub fn with(&self, name: &str, value: Option<&str>) -> String {
        let others = self.0.iter().map(|(name, value)| (&**name, &**value));
        link("", others.filter(|(other, _)| *other != name).chain(value.map(|value| (name, value))))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Page {
    Overview,
    Field,
    Alerts,
    Nodes,
    Node,
    Models,
    Inputs,
    Console,
    Setup,
}

/// What lies under the menu.
pub struct Content {
    title: String,
    body: Markup,
}

impl Content {
    pub fn new(title: &str, body: Markup) -> Content {
        Content { title: title.into(), body }
    }
}

pub async fn show(app: Arc<App>, page: Page, user: User, asked: Asked) -> Response {
    render(&app, page, &user, &asked).await.unwrap_or_else(|error| {
        tracing::warn!("the dashboard could not read the tables: {error:#}");
        let page = layout::unreadable(&error);
        (StatusCode::INTERNAL_SERVER_ERROR, Html(page.into_string())).into_response()
    })
}

async fn render(app: &App, page: Page, user: &User, asked: &Asked) -> Result<Response> {
    // Taken first, so that a commit while the tables are read leads to another fetch.
    let commit = *app.commits.borrow();
    let (view, health) = app.ask(|host| (host.farm(), host.health())).await?;
    let mut farm = Farm::load(&app.tables, &view).await?;
    farm.fault = health.err();
    farm.may_edit = user.may_edit();
    let content = match page {
        Page::Overview => Some(overview::content(app, &farm, asked).await?),
        Page::Field => field::content(app, &farm, asked).await?,
        Page::Alerts => Some(alerts::content(app, &farm, asked).await?),
        Page::Nodes => Some(nodes::content(&farm, asked)),
        Page::Node => node::content(app, &farm, asked).await?,
        Page::Models => Some(models::content(app, &farm, asked).await?),
        Page::Inputs => Some(inputs::content(app, &farm, asked).await?),
        Page::Console => Some(console::content(app)),
        Page::Setup => Some(crate::setup::content(app, asked).await?),
    };
    let status = if content.is_some() { StatusCode::OK } else { StatusCode::NOT_FOUND };
    let content = content.unwrap_or_else(|| missing(page, asked));
    let problems = problems::banner(app).await?;
    let frame = layout::Frame { page, user, commit, problems, base_map: view.base_map.as_ref() };
    let html = frame.around(content, &farm);
    Ok((status, Html(html.into_string())).into_response())
}

fn missing(page: Page, asked: &Asked) -> Content {
    let noun = if page == Page::Node { "node" } else { "field" };
    let body = html! {
        header.heading {
            h1 { "This farm has no " (noun) " “" (asked.get("id").unwrap_or_default()) "”" }
            p.muted { "It may have been renamed or removed. " a href="./" { "See the whole farm" } "." }
        }
    };
    Content::new("Not found", body)
}
