//! Keeps foreign web pages from using a visitor's browser to reach the server.

use anyhow::Context;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method};
use axum::response::Response;
use soilflow_settings::BaseMap;
use url::{Host, Url};

use super::header;

/// The sources of images come last, so that a base map's can be added.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'; img-src 'self' data:";

const HEADERS: [(&str, &str); 7] = [
    ("content-security-policy", POLICY),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    // Under `no-referrer`, browsers would send our own forms with `Origin: null`.
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// Reads `url` of `[server]`.
pub fn public_url(text: &str) -> anyhow::Result<Url> {
    Url::parse(text).context("[server]: url must be like \"https://farm.example.org\"")
}

/// Lets a page show a base map's tiles.
pub fn allow_tiles(page: &mut Response, base_map: &BaseMap) {
    if let Ok(policy) = HeaderValue::try_from(format!("{POLICY} {}", base_map.origin())) {
        page.headers_mut().insert("content-security-policy", policy);
    }
}

/// Adds each of [`HEADERS`] that the handler has not set.
pub async fn harden(mut response: Response) -> Response {
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Whether another site's page made the request, and not just as a link.
pub fn is_from_foreign_page(head: &Parts, public: Option<&Url>) -> bool {
    !is_own_page(&head.headers, public) && !follows_link(head)
}

/// DNS rebinding needs a name that the attacker controls, so any bare address is safe.
pub fn is_own_name(headers: &HeaderMap, public: Option<&Url>) -> bool {
    let asked = header(headers, "host").and_then(|host| Url::parse(&format!("http://{host}")).ok());
    asked.as_ref().and_then(Url::host).is_some_and(|host| match host {
        Host::Domain(name) => name == "localhost" || public.and_then(Url::domain) == Some(name),
        Host::Ipv4(_) | Host::Ipv6(_) => true,
    })
}

/// Whether a proxy has passed the request on, as far as its headers show.
pub fn is_forwarded(headers: &HeaderMap) -> bool {
    let marks = ["forwarded", "x-forwarded-for", "x-real-ip"];
    !is_own_name(headers, None) || marks.iter().any(|mark| headers.contains_key(*mark))
}

/// Programs send neither header. Browsers send `Sec-Fetch-Site` only to HTTPS and loopback, and
/// `Origin` with every POST.
fn is_own_page(headers: &HeaderMap, public: Option<&Url>) -> bool {
    let is_own = |origin: &str| {
        let host = origin.split_once("://").map(|(_, host)| host);
        host.is_some_and(|host| Some(host) == header(headers, "host"))
            || public.is_some_and(|url| url.origin().ascii_serialization() == origin)
    };
    header(headers, "sec-fetch-site").is_none_or(|site| ["same-origin", "none"].contains(&site))
        && header(headers, "origin").is_none_or(is_own)
}

/// Opening a link, as from mail, changes nothing and shows the other site nothing.
fn follows_link(head: &Parts) -> bool {
    head.method == Method::GET && header(&head.headers, "sec-fetch-dest") == Some("document")
}
