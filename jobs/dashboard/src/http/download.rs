//! `GET /download`: a field's report, maps and files for other tools.

use anyhow::{Context, Result};
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{Html, IntoResponse, Response};
use maud::html;
use serde::Deserialize;
use soilflow_rates::export::Download;

use crate::pages::layout;
use crate::{App, MapFormat, Shared, link_to, words};

#[derive(Deserialize)]
pub struct Wanted {
    file: File,
    /// Without one, a report or map is of the whole farm.
    field: Option<String>,
    layer: Option<String>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum File {
    Report,
    Png,
    Tif,
    Zones,
    SamplingPlan,
    RateSheet,
    Isoxml,
    Shapefile,
}

pub async fn answer(State(app): Shared, Query(wanted): Query<Wanted>) -> Response {
    match make(&app, &wanted).await {
        Ok((name, bytes)) => {
            let name =
                wanted.field.iter().map(|field| format!("{field}-")).collect::<String>() + &name;
            let disposition = format!("attachment; filename*=UTF-8''{}", encoded(&name));
            (
                [
                    (CONTENT_TYPE, "application/octet-stream".into()),
                    (CONTENT_DISPOSITION, disposition),
                ],
                bytes,
            )
                .into_response()
        }
        Err(error) => {
            let back =
                wanted.field.as_deref().map_or("./".into(), |field| link_to(None, Some(field)));
            let body = html! {
                div.card {
                    h1 { "This file cannot be made" }
                    pre { (words::capital(&format!("{error:#}"))) }
                    p { a href=(back) { "Go back" } }
                }
            };
            (StatusCode::CONFLICT, Html(layout::bare("No file", body).into_string()))
                .into_response()
        }
    }
}

async fn make(app: &App, wanted: &Wanted) -> Result<(String, Vec<u8>)> {
    let _turn = app.downloads.lock().await;
    let field = wanted.field.as_deref();
    let download = match wanted.file {
        File::Report => {
            let report = app.tables.report(app.ask(|host| host.farm()).await?, field).await?;
            return Ok(("report.html".into(), report.into()));
        }
        File::Png => return map(app, wanted, MapFormat::Png, "png").await,
        File::Tif => return map(app, wanted, MapFormat::Tif, "tif").await,
        File::Zones => Download::Zones,
        File::SamplingPlan => Download::SamplingPlan,
        File::RateSheet => Download::RateSheet,
        File::Isoxml => Download::Isoxml,
        File::Shapefile => Download::Shapefile,
    };
    let field = field.context("name a field")?.to_owned();
    let (name, bytes) = app.ask(move |host| host.download(&field, download)).await??;
    Ok((name.into(), bytes))
}

async fn map(
    app: &App,
    wanted: &Wanted,
    format: MapFormat,
    ending: &str,
) -> Result<(String, Vec<u8>)> {
    let name = format!("{}.{ending}", wanted.layer.as_deref().unwrap_or("map"));
    Ok((name, app.tables.map(wanted.layer.clone(), wanted.field.as_deref(), format).await?))
}

/// A file's name as RFC 8187 has it in a header. All but letters, digits and dots becomes `-`, so
/// that no name is a path or a formula.
fn encoded(name: &str) -> String {
    let plain = name.replace(|letter: char| !letter.is_alphanumeric() && letter != '.', "-");
    url::form_urlencoded::byte_serialize(plain.trim_start_matches(['-', '.']).as_bytes()).collect()
}
