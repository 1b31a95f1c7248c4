//! `POST /sql`.

use anyhow::Result;
use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use soilflow_sql::{Encoder, Format, Rows};

use super::Failure;
use crate::Shared;

/// An answer is held back until it is this long, so that an error can still set the status.
const HELD_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
pub struct Options {
    format: Option<String>,
    errors: Option<Errors>,
}

/// How an answer ends after an error that came too late to set the status.
#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Errors {
    /// As a whole answer does. A browser gives a script nothing of one that breaks off.
    Inline,
}

/// The body itself, or its field `query`. `curl -d` calls any body a form, so the type cannot decide.
pub fn query_in(body: &str) -> Result<String, Failure> {
    let query = match url::form_urlencoded::parse(body.as_bytes()).next() {
        Some((name, query)) if name == "query" => query.into_owned(),
        _ => body.to_owned(),
    };
    match query.trim().is_empty() {
        true => Err(Failure::bad_request("there is no query in the request's body")),
        false => Ok(query),
    }
}

/// Streams the answer. An error past [`HELD_BYTES`] is its last line, and the only one that has no
/// newline. The connection is then broken, so that no client takes a part for the whole.
pub async fn answer(
    State(app): Shared,
    Query(options): Query<Options>,
    body: String,
) -> Result<Response, Failure> {
    let (format, kind) = match options.format.as_deref() {
        None | Some("json") => (Format::Json, "application/json"),
        Some("csv") => (Format::Csv, "text/csv; charset=utf-8"),
        Some(other) => {
            return Err(Failure::bad_request(format!("format is csv or json, not {other:?}")));
        }
    };
    let rows =
        app.console.rows(&query_in(&body)?, Vec::new()).await.map_err(Failure::bad_request)?;
    let encoder = Encoder::new(format, rows.schema());
    let mut chunks = Box::pin(stream::try_unfold(Some((rows, encoder)), next_chunk));
    let mut held = Vec::new();
    while held.len() < HELD_BYTES {
        match chunks.try_next().await.map_err(Failure::bad_request)? {
            Some(chunk) => held.extend(chunk),
            None => return Ok(([(CONTENT_TYPE, kind)], held).into_response()),
        }
    }
    let breaks = options.errors != Some(Errors::Inline);
    let rest = chunks.flat_map(move |chunk| {
        let cause = match chunk {
            Ok(chunk) => return stream::iter([Ok(chunk)]).boxed(),
            Err(cause) => cause,
        };
        let line = format!("\nerror: {}", format!("{cause:#}").replace('\n', " "));
        let broken = stream::iter(breaks.then_some(cause)).then(|cause| async {
            // In the pause, hyper sends what it has.
            tokio::task::yield_now().await;
            Err(cause)
        });
        stream::iter([Ok(line.into_bytes())]).chain(broken).boxed()
    });
    let body = Body::from_stream(stream::iter([Ok(held)]).chain(rest));
    Ok(([(CONTENT_TYPE, kind)], body).into_response())
}

type Unsent = Option<(Rows, Encoder)>;

async fn next_chunk(unsent: Unsent) -> Result<Option<(Vec<u8>, Unsent)>> {
    let Some((mut rows, mut encoder)) = unsent else { return Ok(None) };
    Ok(Some(match rows.next().await {
        Some(batch) => (encoder.push(&batch?)?, Some((rows, encoder))),
        None => (encoder.finish()?, None),
    }))
}
