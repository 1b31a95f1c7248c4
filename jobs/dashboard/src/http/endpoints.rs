//! Health, metrics, uplinks, acknowledgements and the stream of commits.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::response::sse::{Event, Sse};
use axum::{Extension, Form};
use futures::{StreamExt, stream};
use serde::Deserialize;
use soilflow_access::Pass;
use tokio::time::{sleep, timeout};

use super::Failure;
use crate::{Shared, User};

/// However fast the pipeline commits, a page hears of it this often at most.
const EVENT_EVERY: Duration = Duration::from_secs(1);
/// A page that hears nothing for much longer than this says that it has lost the server.
const HEARTBEAT: Duration = Duration::from_secs(5);

/// `GET /healthz`. It needs no token, so it gives no cause.
pub async fn health(State(app): Shared) -> (StatusCode, &'static str) {
    let is_running = matches!(app.ask(|host| host.health()).await, Ok(Ok(())));
    let critical = "problems WHERE severity = 'critical'";
    if is_running && matches!(app.tables.count(critical, Vec::new()).await, Ok(0)) {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "unhealthy\n")
    }
}

/// `GET /metrics`.
pub async fn metrics(State(app): Shared) -> Result<impl IntoResponse, Failure> {
    let kind = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    Ok(([(CONTENT_TYPE, kind)], app.ask(|host| host.metrics()).await?))
}

#[derive(Deserialize)]
pub struct Webhook {
    event: Option<String>,
}

/// `POST /uplinks`. ChirpStack posts joins, statuses and logs to the same address.
pub async fn uplink(
    State(app): Shared,
    Query(webhook): Query<Webhook>,
    body: Bytes,
) -> Result<StatusCode, Failure> {
    if webhook.event.is_none_or(|event| event == "up") {
        let object = serde_json::from_slice(&body).map_err(|error| {
            Failure::bad_request(format!(
                "an uplink must be one JSON object; set the webhook's encoding to JSON ({error})"
            ))
        })?;
        let stored = app.ask(move |host| host.accept_uplink(&serde_json::Value::Object(object)));
        stored.await?.map_err(|error| {
            tracing::warn!("an uplink was not stored: {error:#}");
            let cause = format!("the uplink was not stored: {error:#}");
            Failure(StatusCode::SERVICE_UNAVAILABLE, cause)
        })?;
    }
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize)]
pub struct Acknowledgement {
    alert_id: String,
}

/// `POST /acknowledge`.
pub async fn acknowledge(
    State(app): Shared,
    Extension(user): Extension<User>,
    Form(form): Form<Acknowledgement>,
) -> Result<String, Failure> {
    let done = app.ask(move |host| host.acknowledge(&form.alert_id, user.name.as_deref()));
    done.await?.map_err(Failure::bad_request)
}

/// `GET /events`: the newest commit's number, at once, when it changes, and as a heartbeat. It
/// ends when its client may no longer read.
pub async fn events(State(app): Shared, Extension(pass): Extension<Pass>) -> impl IntoResponse {
    let mut commits = app.commits.clone();
    let first = *commits.borrow_and_update();
    let later = stream::unfold(commits, |mut commits| async {
        sleep(EVENT_EVERY).await;
        if let Ok(Err(_stopped)) = timeout(HEARTBEAT, commits.changed()).await {
            return None;
        }
        let commit = *commits.borrow_and_update();
        Some((commit, commits))
    });
    let event = |commit: u64| Ok::<_, Infallible>(Event::default().data(commit.to_string()));
    let revoked = async move { app.access.revoked(pass).await };
    let events = stream::iter([first]).chain(later).take_until(revoked).map(event);
    // The header keeps nginx from holding events back.
    ([("x-accel-buffering", "no")], Sse::new(events))
}
