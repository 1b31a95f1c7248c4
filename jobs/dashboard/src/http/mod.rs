//! Who may ask, and the endpoints that are not pages.

mod door;
mod download;
mod endpoints;
pub mod guard;
pub mod routes;
pub mod session;
pub mod sql;
mod starting;

use axum::http::{HeaderMap, StatusCode};
use axum::response::{Html, IntoResponse, Response};
use maud::html;

use crate::pages::layout;
pub use routes::{Route, Rule};

/// Why a request was not served. The client gets it as plain text.
pub struct Failure(pub StatusCode, pub String);

impl Failure {
    /// The client's fault.
    pub fn bad_request(cause: impl std::fmt::Display) -> Failure {
        Failure(StatusCode::BAD_REQUEST, format!("{cause:#}"))
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Failure {
        tracing::warn!("the dashboard could not answer a request: {error:#}");
        Failure(StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}"))
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, self.1 + "\n").into_response()
    }
}

/// A page that says why a browser is not shown what it asked for.
fn notice(status: StatusCode, title: &str, cause: &str) -> Response {
    let body =
        html! { div.card { h1 { (title) } p { (cause) } p { a href="./" { "Go to the farm" } } } };
    (status, Html(layout::bare(title, body).into_string())).into_response()
}

/// A header that is not ASCII counts as empty, not as absent, so it passes no check.
pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}
