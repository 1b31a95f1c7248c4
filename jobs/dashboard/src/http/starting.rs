//! Until the pipeline has read its files, a farm would seem to have no fields, nodes or rules.

use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::notice;
use crate::Shared;

/// Less than a page's script or a proxy waits for an answer.
const MOST_WAIT: Duration = Duration::from_secs(40);

/// Holds a request until the pipeline has started, or says that it has not.
pub async fn wait(State(app): Shared, request: Request, next: Next) -> Response {
    let mut started = app.started.clone();
    let has_started = async { started.wait_for(|started| *started).await.is_ok() };
    if tokio::time::timeout(MOST_WAIT, has_started).await == Ok(true) {
        return next.run(request).await;
    }
    let cause = "It has not read the farm’s files yet. This page tries again by itself.";
    let page = notice(StatusCode::SERVICE_UNAVAILABLE, "soilflow is starting", cause);
    ([("retry-after", "3"), ("refresh", "3")], page).into_response()
}
