//! The style sheet and the script, each one file inside the binary.

use std::sync::LazyLock;

use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::IntoResponse;

macro_rules! joined {
    ($($file:literal),+) => { concat!($(include_str!(concat!("../assets/", $file)), "\n"),+) };
}

const STYLE: &str = joined!(
    "vendor/leaflet-1.9.4/leaflet.css",
    "vendor/uplot-1.6.32/uPlot.min.css",
    "theme.css",
    "layout.css",
    "parts.css",
    "tables.css",
    "forms.css",
    "figures.css",
    "setup.css"
);

const LIBRARIES: &str = joined!(
    "vendor/leaflet-1.9.4/leaflet.js",
    "vendor/uplot-1.6.32/uPlot.iife.min.js",
    "vendor/idiomorph-0.8.0/idiomorph.min.js"
);

const SCRIPT: &str =
    joined!("page.js", "tables.js", "live.js", "map.js", "chart.js", "console.js", "setup.js");

/// Goes in each asset's address, so that browsers can keep the assets until they change.
pub static VERSION: LazyLock<String> = LazyLock::new(|| {
    blake3::hash([STYLE, LIBRARIES, SCRIPT].concat().as_bytes()).to_hex()[..12].to_owned()
});

fn lasting(kind: &'static str, text: &'static str) -> impl IntoResponse {
    ([(CONTENT_TYPE, kind), (CACHE_CONTROL, "max-age=31536000, immutable")], text)
}

pub async fn style() -> impl IntoResponse {
    lasting("text/css; charset=utf-8", STYLE)
}

pub async fn libraries() -> impl IntoResponse {
    lasting("text/javascript; charset=utf-8", LIBRARIES)
}

pub async fn script() -> impl IntoResponse {
    lasting("text/javascript; charset=utf-8", SCRIPT)
}

pub async fn icon() -> impl IntoResponse {
    lasting("image/svg+xml", include_str!("../assets/icon.svg"))
}
