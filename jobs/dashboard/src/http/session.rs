//! Signing in and out: people trade their token for a cookie.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Form;
use axum::extract::{ConnectInfo, State};
use axum::http::header::{LOCATION, SET_COOKIE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{Html, IntoResponse, Response};
use maud::{Markup, html};
use serde::Deserialize;
use soilflow_access::{Denial, Pass, SESSION_LIFE};

use super::door::{TOO_MANY_GUESSES, slowed, unauthorized};
use super::{Failure, header};
use crate::pages::layout;
use crate::{App, Shared, User};

pub const ONLY_POSTS: &str = "That is a device’s token, which only posts data.";

/// The session that a request's cookie belongs to.
pub fn of(app: &App, headers: &HeaderMap) -> Option<Pass> {
    // As bytes, since another program on this host may have set a cookie that is not ASCII.
    headers.get_all("cookie").iter().find_map(|cookies| {
        String::from_utf8_lossy(cookies.as_bytes())
            .split(';')
            .filter_map(|cookie| cookie.trim().split_once('='))
            .filter(|(name, _)| *name == app.cookie_name)
            .find_map(|(_, cookie)| app.access.resume(cookie))
    })
}

/// `Lax` and not `Strict`, which would withhold the cookie from a link in mail.
fn cookie(app: &App, value: &str, life: Duration, headers: &HeaderMap) -> String {
    let is_https = header(headers, "origin").is_some_and(|origin| origin.starts_with("https:"));
    format!(
        "{}={value}; Max-Age={}; Path=/; HttpOnly; SameSite=Lax{}",
        app.cookie_name,
        life.as_secs(),
        if is_https { "; Secure" } else { "" }
    )
}

/// `GET /sign-in`. A farm that is open has nothing to sign in to.
pub async fn page(State(app): Shared) -> Response {
    if app.access.is_open() { go_to("", None) } else { form("", None).into_response() }
}

#[derive(Deserialize)]
pub struct SignIn {
    token: String,
    #[serde(default)]
    next: String,
}

/// `POST /sign-in`. The session that the browser had ends, since its cookie is replaced.
pub async fn sign_in(
    State(app): Shared,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    Form(given): Form<SignIn>,
) -> Result<Response, Failure> {
    let is_plain = given.next.bytes().all(|byte| byte.is_ascii_graphic());
    let next = if is_plain { &given.next } else { "" };
    if app.access.is_open() {
        return Ok(go_to(next, None));
    }
    let wrong = || unauthorized(form(next, Some("That is not a token of this farm.")));
    let pass = match app.access.judge(Some(&given.token), peer.ip()).await {
        Ok(pass) => pass,
        Err(Denial::Wrong) => return Ok(wrong()),
        Err(Denial::TooManyGuesses) => return Ok(slowed(form(next, Some(TOO_MANY_GUESSES)))),
    };
    if app.access.user(pass).is_some_and(|user| !user.may_read()) {
        return Ok((StatusCode::FORBIDDEN, form(next, Some(ONLY_POSTS))).into_response());
    }
    end_session(&app, &headers).await?;
    let access = Arc::clone(&app.access);
    let started = tokio::task::spawn_blocking(move || access.sign_in(pass)).await;
    Ok(match started.map_err(anyhow::Error::from)? {
        Some(value) => go_to(next, Some(cookie(&app, &value, SESSION_LIFE, &headers))),
        None => wrong(),
    })
}

/// `POST /sign-out`.
pub async fn sign_out(State(app): Shared, headers: HeaderMap) -> Result<Response, Failure> {
    end_session(&app, &headers).await?;
    Ok(go_to("", Some(cookie(&app, "", Duration::ZERO, &headers))))
}

async fn end_session(app: &App, headers: &HeaderMap) -> anyhow::Result<()> {
    let Some(pass) = of(app, headers) else { return Ok(()) };
    let access = Arc::clone(&app.access);
    tokio::task::spawn_blocking(move || access.sign_out(pass)).await?
}

/// After `./`, no text can name another site.
fn go_to(page: &str, cookie: Option<String>) -> Response {
    let cookie = cookie.map(|cookie| [(SET_COOKIE, cookie)]);
    (StatusCode::SEE_OTHER, [(LOCATION, format!("./{page}"))], cookie, ()).into_response()
}

/// The page that asks for a token, and then leads to `next`.
pub fn form(next: &str, refusal: Option<&str>) -> Html<String> {
    let body = html! {
        form.card method="post" action="sign-in" {
            h1 { "Sign in" }
            p.muted { "Ask whoever runs this farm’s soilflow for your token." }
            input type="hidden" name="next" value=(next);
            label for="token" { "Token" }
            input #token type="password" name="token" autocomplete="current-password" required autofocus;
            @if let Some(refusal) = refusal { p.error role="alert" { (refusal) } }
            button.primary { "Sign in" }
        }
    };
    Html(layout::bare("Sign in", body).into_string())
}

/// Who is signed in, and the button that ends it.
pub fn signed_in_as(user: &User) -> Markup {
    html! {
        @if user.is_signed_in {
            form.account method="post" action="sign-out" data-user=[&user.name] {
                @if let Some(name) = &user.name { span { (name) " (" (user.role) ") " } }
                button { "Sign out" }
            }
        }
    }
}
