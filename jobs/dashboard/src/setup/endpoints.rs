//! What the set-up pages post to. A refusal is plain text, which the page shows beside its form.

use anyhow::{Result, bail};
use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::Html;
use axum::{Form, Json};
use serde::{Deserialize, Serialize};
use soilflow_setup::{Conflict, Editor};

use super::form::Posted;
use super::{
    destinations, farm, fields, files, irrigation, nodes, renaming, review, rules, sentence,
};
use crate::http::{Failure, Route, Rule, header};
use crate::{App, FarmView, Shared};

pub fn routes() -> Vec<Route> {
    vec![
        Route::post("/setup/save", Rule::Edit, save),
        Route::post("/setup/upload", Rule::Edit, upload),
        Route::post("/setup/inspect", Rule::Edit, inspect),
    ]
}

/// What was done.
#[derive(Serialize)]
pub struct Done {
    message: String,
    /// The page that shows the outcome. With none, the form stays.
    next: Option<String>,
}

impl Done {
    pub fn then(message: impl Into<String>, next: String) -> Result<Done> {
        Ok(Done { message: message.into(), next: Some(next) })
    }

    pub fn here(message: impl Into<String>) -> Result<Done> {
        Ok(Done { message: message.into(), next: None })
    }
}

async fn with_editor<T: Send + 'static>(
    app: &App,
    work: impl FnOnce(&Editor, &FarmView) -> Result<T> + Send + 'static,
) -> Result<T, Failure> {
    app.ask(|host| work(&host.editor()?, &host.farm())).await?.map_err(|error| {
        let is_conflict = error.is::<Conflict>();
        let status = if is_conflict { StatusCode::CONFLICT } else { StatusCode::BAD_REQUEST };
        Failure(status, sentence(&error))
    })
}

/// `POST /setup/save`. The button that was pressed says what to `do`.
async fn save(
    State(app): Shared,
    headers: HeaderMap,
    Form(form): Form<Posted>,
) -> Result<Json<Done>, Failure> {
    let is_renaming = form.text("do") == Some("change-field")
        && form.exact("name").trim() != form.exact("subject");
    let held_by = if is_renaming {
        renaming::held_by(&app, form.exact("subject")).await?
    } else {
        Vec::new()
    };
    let home = format!("http://{}/", header(&headers, "host").unwrap_or_default());
    let carry_out =
        move |editor: &Editor, view: &FarmView| match form.text("do").unwrap_or_default() {
            "describe-farm" => farm::describe(editor, &form),
            "base-map-on" => farm::set_base_map(editor, &form, true),
            "base-map-off" => farm::set_base_map(editor, &form, false),
            "import-fields" => fields::import(editor, &form),
            "draw-field" => fields::draw(editor, &form),
            "change-field" => fields::change(editor, &form, &held_by),
            "reshape-field" => fields::reshape(editor, &form),
            "remove-field" => fields::remove(editor, &form),
            "add-node" => nodes::add(editor, &form, view),
            "change-node" => nodes::change(editor, &form, view),
            "save-rule" => rules::save(editor, &form),
            "remove-rule" => rules::remove(editor, &form),
            "add-destination" => destinations::add(editor, &form),
            "test-destination" => destinations::test(editor, &form, &home),
            "remove-destination" => destinations::remove(editor, &form),
            "take-in" => files::take_in(editor, &form),
            "log-irrigation" => irrigation::log(editor, &form, view),
            other => bail!("there is no such thing to do as {other:?}"),
        };
    with_editor(&app, carry_out).await.map(Json)
}

#[derive(Deserialize)]
struct Part {
    name: String,
    /// That of the files which were chosen with it, once the first is there.
    upload: Option<String>,
}

/// `POST /setup/upload`, whose body is one file. It answers with the upload's id.
async fn upload(
    State(app): Shared,
    Query(part): Query<Part>,
    body: Body,
) -> Result<String, Failure> {
    let receive = move |editor: &Editor, _: &FarmView| {
        let chunks = futures::executor::block_on_stream(body.into_data_stream());
        editor.receive(part.upload.as_deref(), &part.name, chunks.map(|chunk| anyhow::Ok(chunk?)))
    };
    with_editor(&app, receive).await
}

/// `POST /setup/inspect`: how an upload would be read, with the form that corrects it.
async fn inspect(State(app): Shared, Form(form): Form<Posted>) -> Result<Html<String>, Failure> {
    let shown = with_editor(&app, move |editor, _| {
        let kind = files::kind(&form)?;
        let seen =
            editor.review(form.required("upload", "a file")?, kind, &review::choices(&form)?)?;
        Ok(review::section(&seen, kind, &form))
    });
    Ok(Html(shown.await?.into_string()))
}
