//! Input that could not be used and why, columns that were not read, and the files, scenes and survey layers that were.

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
struct RejectsOfSource {
    source: String,
    count: usize,
    newest: Time,
    reason: String,
}

/// The columns of numbers or dates that one file or topic has unread.
#[derive(Deserialize)]
struct Unread {
    source: String,
    headers: String,
}

/// A file or topic that was taken in.
#[derive(Deserialize)]
struct Accepted {
    source: String,
    /// What its columns were read as. A raster or a photo has none.
    read_as: Option<String>,
    rejects: Option<usize>,
}

#[derive(Deserialize)]
struct ListedScene {
    scene_id: String,
    time: Time,
    sensor: String,
    bands: usize,
    pixel_m: Real,
}

pub async fn content(app: &App, farm: &Farm, asked: &Asked) -> Result<Content> {
    let scenes = "SELECT scene_id, time, sensor, bands, pixel_m FROM scenes ORDER BY time DESC, scene_id LIMIT 10";
    let (rejects, unread, accepted, scenes, layers) = tokio::try_join!(
        async {
            match asked.get("source") {
                Some(source) => of_source(app, source, asked).await,
                None => by_source(app, farm.now, asked).await,
            }
        },
        unread_columns(app, asked),
        accepted(app, farm, asked),
        app.tables.select::<ListedScene>(scenes, vec![]),
        app.tables.select::<LayerRow>("SELECT * FROM layers ORDER BY kind, layer_id", vec![]),
    )?;
    let pages = Pages::of(asked, "layers", layers.len(), PER_PAGE);
    let layer_rows = html! {
        @for layer in pages.slice(&layers) { tr { td { (layer.layer_id) } td { (layer.kind) } td.wide { (layer.content) } } }
    };
    let scene_rows = html! {
        @for scene in &scenes {
            tr {
                td.wide { (scene.scene_id) } td { (parts::day_of(scene.time)) } td { (scene.sensor) }
                td.number { (words::counted(scene.bands, "band")) } td.number { (significant(scene.pixel_m.0, 3)) "\u{a0}m" }
            }
        }
    };
    let body = html! {
        header #heading .heading {
            h1 { @if farm.rejects == 0 { "No input has been rejected" } @else { (words::counted(farm.rejects, "rejected input")) } }
            p.muted { "Whatever cannot be used is listed here with its cause, until it is mended or removed. The original is left as it was." }
        }
        @if farm.rejects > 0 { section #rejects .card { (rejects) } }
        (unread)
        (accepted)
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

/// Tables are known by their columns, and other files by their records. The node records are not
/// searched, since they grow with the farm's history.
const ACCEPTED: &str = "(
    SELECT source, string_agg(DISTINCT read_as, ', ' ORDER BY read_as) AS read_as FROM (
        SELECT source, read_as FROM input_columns WHERE read_as IS NOT NULL
        UNION ALL SELECT source, CAST(NULL AS VARCHAR) AS read_as FROM observations
        WHERE section IN ('scenes', 'layers', 'photos') AND source LIKE 'inbox/%'
    ) AS sources GROUP BY source
) AS accepted LEFT JOIN (
    SELECT source AS rejected, count(*) AS rejects, bool_or(position = 'file') AS is_refused
    FROM rejects GROUP BY source
) AS faults ON source = rejected WHERE is_refused IS NOT TRUE";

async fn accepted(app: &App, farm: &Farm, asked: &Asked) -> Result<Markup> {
    let total = app.tables.count(ACCEPTED, vec![]).await?;
    let pages = Pages::of(asked, "accepted", total, PER_PAGE);
    let sql =
        format!("SELECT source, read_as, rejects FROM {ACCEPTED} ORDER BY source {}", pages.sql());
    let sources: Vec<Accepted> = app.tables.select(&sql, vec![]).await?;
    let rows = html! {
        @for row in &sources {
            tr {
                td.wide { (row.source) } td.wide { @if let Some(names) = &row.read_as { (names) } }
                td {
                    @if let Some(count) = row.rejects { a href=(link("inputs", [("source", &*row.source)])) { (words::counted(count, "reject")) } }
                    @else { "None" }
                }
            }
        }
    };
    Ok(html! {
        section #accepted .card {
            header { h2 { "Accepted files and topics" } @if farm.may_edit { a href="setup?step=files" { "Add a file" } } }
            @if total == 0 { p.empty { "None yet." } }
            @else { (parts::table("Accepted", &["Input", "What was read", "Rejects"], rows)) (pages.links(asked)) }
        }
    })
}

async fn unread_columns(app: &App, asked: &Asked) -> Result<Markup> {
    let from = "input_columns WHERE needs_mapping";
    let total = app.tables.count(&format!("(SELECT DISTINCT source FROM {from})"), vec![]).await?;
    let pages = Pages::of(asked, "unread", total, PER_PAGE);
    let sql = format!(
        "SELECT source, string_agg(label, ', ' ORDER BY position) AS headers FROM {from} GROUP BY source ORDER BY source {}",
        pages.sql()
    );
    let sources: Vec<Unread> = app.tables.select(&sql, vec![]).await?;
    let rows =
        html! { @for row in &sources { tr { td { (row.source) } td.wide { (row.headers) } } } };
    Ok(html! {
        @if total > 0 {
            section #unread .card {
                header { h2 { "Columns that were not read" } }
                p.muted {
                    "These hold numbers or dates. To read them or leave them out, add the file again under Set up, or run "
                    code { "soilflow inspect KIND FILE" } "."
                }
                (parts::table("Unread columns", &["Input", "Columns"], rows)) (pages.links(asked))
            }
        }
    })
}

async fn by_source(app: &App, now: Time, asked: &Asked) -> Result<Markup> {
    let total = app.tables.count("(SELECT DISTINCT source FROM rejects)", vec![]).await?;
    let pages = Pages::of(asked, "page", total, PER_PAGE);
    let sql = format!(
        "SELECT source, count(*) AS count, max(received_at) AS newest, first_value(reason ORDER BY received_at DESC, reason) AS reason
         FROM rejects GROUP BY source ORDER BY newest DESC, source {}",
        pages.sql()
    );
    let sources: Vec<RejectsOfSource> = app.tables.select(&sql, vec![]).await?;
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
    let pages = Pages::of(asked, "page", app.tables.count(from, params.clone()).await?, PER_PAGE);
    // By length first, so that line 9 comes before line 10.
    let order = "received_at DESC, length(position), position, reason";
    let sql = format!("SELECT * FROM {from} ORDER BY {order} {}", pages.sql());
    let rejects: Vec<Reject> = app.tables.select(&sql, params).await?;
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
