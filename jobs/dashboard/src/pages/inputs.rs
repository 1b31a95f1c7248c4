//! Input that could not be used and why, and the scenes and survey layers that were.

use anyhow::Result;
use maud::{Markup, html};
use serde::Deserialize;
use soilflow_records::{Real, Time};
use soilflow_sql::Param;
use soilflow_tables::{LayerRow, Reject};

use super::parts::{self, Pages};
use super::{Asked, Content};
use crate::farm::Farm;
use crate::numbers::significant;
use crate::{App, link, words};

const PER_PAGE: usize = 20;

/// The rejects of one file or topic.
#[derive(Deserialize)]
struct Source {
    source: String,
    count: usize,
    newest: Time,
    reason: String,
}

#[derive(Deserialize)]
struct Scene {
    scene_id: String,
    time: Time,
    sensor: String,
    bands: usize,
    pixel_m: Real,
}

pub async fn content(app: &App, farm: &Farm, asked: &Asked) -> Result<Content> {
    let scenes = "SELECT scene_id, time, sensor, bands, pixel_m FROM scenes ORDER BY time DESC, scene_id LIMIT 10";
    let (rejects, scenes, layers) = tokio::try_join!(
        async {
            match asked.get("source") {
                Some(source) => of_source(app, source, asked).await,
                None => by_source(app, farm.now, asked).await,
            }
        },
        app.select::<Scene>(scenes, vec![]),
        app.select::<LayerRow>("SELECT * FROM layers ORDER BY kind, layer_id", vec![]),
    )?;
    let pages = Pages::of(asked, "layers", layers.len(), PER_PAGE);
    let layer_rows = html! {
        @for layer in pages.slice(&layers) { tr { td { (layer.layer_id) } td { (layer.kind) } td.wide { (layer.content) } } }
    };
    let scene_rows = html! {
        @for scene in &scenes {
            tr {
                td.wide { (scene.scene_id) } td { (parts::date(scene.time)) } td { (scene.sensor) }
                td.number { (words::counted(scene.bands, "band")) } td.number { (significant(scene.pixel_m.0, 3)) "\u{a0}m" }
            }
        }
    };
    let body = html! {
        header #heading .heading {
            h1 { @if farm.rejects == 0 { "No input has been rejected" } @else { (words::counted(farm.rejects, "rejected input")) } }
            p.muted { "Whatever cannot be used is listed here with its cause. The original is left as it was." }
        }
        @if farm.rejects > 0 { section #rejects .card { (rejects) } }
        section #scenes .card {
            header { h2 { "Newest scenes" } }
            @if scenes.is_empty() { p.empty { "None yet. They go in " code { "inbox/scenes" } "." } }
            @else { (parts::table("Scenes", &["Scene", "Taken", "Sensor", "#Spectrum", "#Pixel"], scene_rows)) }
        }
        section #layers .card {
            header { h2 { "Survey layers" } }
            @if layers.is_empty() { p.empty { "None yet. ECa, elevation, soil maps and yield each have a folder in " code { "inbox" } "." } }
            @else { (parts::table("Layers", &["Layer", "Kind", "What was read"], layer_rows)) (pages.links(asked)) }
        }
    };
    Ok(Content::new("Inputs", body))
}

async fn by_source(app: &App, now: Time, asked: &Asked) -> Result<Markup> {
    let total = app.count("(SELECT DISTINCT source FROM rejects)", vec![]).await?;
    let pages = Pages::of(asked, "page", total, PER_PAGE);
    let sql = format!(
        "SELECT source, count(*) AS count, max(received_at) AS newest, first_value(reason ORDER BY received_at DESC, reason) AS reason
         FROM rejects GROUP BY source ORDER BY newest DESC, source {}",
        pages.sql()
    );
    let sources: Vec<Source> = app.select(&sql, vec![]).await?;
    Ok(html! {
        ul.rows {
            @for row in &sources {
                li.reject {
                    p {
                        b { a href=(link("inputs", [("source", &*row.source)])) { (row.source) } }
                        span.muted { " · " (words::counted(row.count, "reject")) " · " (parts::ago(Some(row.newest), now)) }
                    }
                    pre { (row.reason) }
                }
            }
        }
        (pages.links(asked))
    })
}

async fn of_source(app: &App, source: &str, asked: &Asked) -> Result<Markup> {
    let (from, params) = ("rejects WHERE source = $1", vec![Param::Text(source.into())]);
    let pages = Pages::of(asked, "page", app.count(from, params.clone()).await?, PER_PAGE);
    // By length first, so that line 9 comes before line 10.
    let order = "received_at DESC, length(position), position, reason";
    let sql = format!("SELECT * FROM {from} ORDER BY {order} {}", pages.sql());
    let rejects: Vec<Reject> = app.select(&sql, params).await?;
    Ok(html! {
        header { h2 { (source) } a href="inputs" { "All sources" } }
        ul.rows {
            @for row in &rejects {
                li.reject { p { b { (row.position) } " " span.muted { (parts::clock(row.received_at)) } } pre { (row.reason) } }
            }
        }
        (pages.links(asked))
    })
}
