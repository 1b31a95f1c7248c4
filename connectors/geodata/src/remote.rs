//! Reaching assets on HTTP and in S3.

use std::sync::LazyLock;
use std::time::Duration;

use gdal::config::{clear_config_option, get_config_option, set_config_option};
use ureq::Agent;
use ureq::http::{Response, StatusCode};
use url::Url;

use crate::error::{Result, SceneError, reject};
use crate::roots::{Roots, shown};
use crate::setup;

const MAX_REDIRECTS: usize = 5;
/// GDAL's first request asks for this much, so a smaller file needs no ranges.
const FIRST_REQUEST_BYTES: u64 = 16_384;

/// A client that leaves redirects and statuses to its caller.
pub(crate) static HTTP: LazyLock<Agent> = LazyLock::new(|| {
    Agent::config_builder()
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_connect(Some(Duration::from_secs(15)))
        .timeout_global(Some(Duration::from_secs(60)))
        .user_agent(concat!("soilflow/", env!("CARGO_PKG_VERSION")))
        .build()
        .into()
});

/// An allowed asset, as GDAL names it.
pub(crate) struct Located {
    pub gdal_name: String,
    pub size_bytes: Option<u64>,
}

/// Checks an asset against the roots, and likewise each URL that it redirects to.
///
/// GDAL follows any redirect, so it is given the end of the chain.
pub(crate) fn locate(url: &Url, roots: &Roots) -> Result<Located> {
    roots.allow(url)?;
    if url.scheme() == "s3" {
        choose_signing()?;
        // GDAL encodes the key itself.
        let key = Url::parse(&format!("file://{}", url.path())).ok();
        let Some(key) = key.and_then(|key| key.to_file_path().ok()) else {
            reject!("{} names no object", shown(url));
        };
        let gdal_name = format!("/vsis3/{}{}", url.host_str().unwrap_or_default(), key.display());
        return Ok(Located { gdal_name, size_bytes: None });
    }
    let mut url = url.clone();
    for _ in 0..=MAX_REDIRECTS {
        let request = HTTP.get(url.as_str()).header("Range", "bytes=0-0");
        let response = request.header("Accept-Encoding", "identity").call();
        let response = response.map_err(|error| unreachable(&url, &error))?;
        let size_bytes = match (response.status(), header(&response, "Location")) {
            (status, Some(target)) if status.is_redirection() => {
                let Ok(target) = url.join(target) else { return Err(refused(&url, status)) };
                let redirect = format!("{} redirects", shown(&url));
                roots.allow(&target).map_err(|error| error.within(&redirect))?;
                url = target;
                continue;
            }
            (StatusCode::PARTIAL_CONTENT, _) => header(&response, "Content-Range")
                .and_then(|range| range.rsplit('/').next()?.parse().ok()),
            (StatusCode::OK, _) => match response.body().content_length() {
                Some(size @ ..=FIRST_REQUEST_BYTES) => Some(size),
                _ => reject!("the server of {} does not answer range requests", shown(&url)),
            },
            (status, _) => return Err(refused(&url, status)),
        };
        return Ok(Located { gdal_name: format!("/vsicurl/{url}"), size_bytes });
    }
    reject!("{} redirects more than {MAX_REDIRECTS} times", shown(&url))
}

/// Without keys, requests go unsigned: else GDAL would ask a cloud's metadata service for some.
fn choose_signing() -> Result<()> {
    setup::init();
    let is_set = |key| get_config_option(key, "").is_ok_and(|value| !value.is_empty());
    let chosen = if is_set("AWS_ACCESS_KEY_ID") && is_set("AWS_SECRET_ACCESS_KEY") {
        clear_config_option("AWS_NO_SIGN_REQUEST")
    } else {
        set_config_option("AWS_NO_SIGN_REQUEST", "YES")
    };
    chosen.map_err(|error| SceneError::invalid(setup::cause(&error)))
}

pub(crate) fn header<'a, B>(response: &'a Response<B>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

pub(crate) fn unreachable(url: &Url, error: &ureq::Error) -> SceneError {
    SceneError::transient(format!("{} cannot be reached: {error}", shown(url)))
}

pub(crate) fn refused(url: &Url, status: StatusCode) -> SceneError {
    match status.as_u16() {
        404 | 410 => SceneError::invalid(format!("{} is missing (HTTP {status})", shown(url))),
        408 | 429 | 500 | 502.. => {
            SceneError::transient(format!("{} is unavailable (HTTP {status})", shown(url)))
        }
        _ => SceneError::invalid(format!("{} answers HTTP {status}", shown(url))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn s3_requests_are_signed_only_with_both_keys() {
        for (id, secret, unsigned) in [("", "", true), ("id", "", true), ("id", "secret", false)] {
            set_config_option("AWS_ACCESS_KEY_ID", id).unwrap();
            set_config_option("AWS_SECRET_ACCESS_KEY", secret).unwrap();
            choose_signing().unwrap();
            assert_eq!(get_config_option("AWS_NO_SIGN_REQUEST", "NO").unwrap() == "YES", unsigned);
        }
    }
}
