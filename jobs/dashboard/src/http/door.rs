//! Holds each request to its endpoint's rule, before its body is read.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use soilflow_access::{Denial, MOST_WAIT, Pass, Role, User};

use super::{Failure, Rule, guard, header, notice, session};
use crate::App;

pub const TOO_MANY_GUESSES: &str =
    "Too many wrong tokens have come from this address. Try again in a few seconds.";

/// Gives the handler the request's [`User`] and [`Pass`] as extensions, or answers in its place.
pub async fn admit(
    State((app, rule)): State<(Arc<App>, Rule)>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    let (mut head, body) = request.into_parts();
    match check(&app, rule, &mut head, peer.ip()).await {
        Some(refusal) => refusal,
        None => next.run(Request::from_parts(head, body)).await,
    }
}

/// The answer to a request that is refused.
async fn check(app: &App, rule: Rule, head: &mut Parts, from: IpAddr) -> Option<Response> {
    if rule == Rule::Monitor {
        return None;
    }
    let (headers, public) = (&head.headers, app.public_url.as_ref());
    if guard::is_from_foreign_page(head, public) {
        return Some(forbidden("soilflow takes no requests from another site's pages."));
    }
    let is_own_name = guard::is_own_name(headers, public);
    if is_own_name && rule == Rule::Anyone {
        return None;
    }
    let session = session::of(app, headers).filter(|_| is_own_name);
    let pass = match (session, bearer(headers).filter(|_| !app.access.is_open())) {
        (Some(pass), _) => Ok(pass),
        // No foreign page has a token, so a program that shows one may use any name, such as a container's.
        (None, Some(token)) => app.access.judge(Some(token), from).await,
        (None, None) if is_own_name => Ok(Pass::default()),
        (None, None) => Err(Denial::Wrong),
    };
    match pass.and_then(|pass| Ok((pass, app.access.user(pass).ok_or(Denial::Wrong)?))) {
        Ok(_) if rule == Rule::Edit && app.access.is_open() && guard::is_forwarded(headers) => {
            let cause = "This farm has no users, so only its own machine may change it. Add an editor to [[server.users]] in farm.toml.";
            Some(not_allowed(cause, head))
        }
        Ok((pass, user)) if allows(rule, &user) => {
            head.extensions.insert(pass);
            head.extensions.insert(user);
            None
        }
        Ok((_, user)) => Some(not_allowed(beyond_role(rule, user.role), head)),
        Err(Denial::TooManyGuesses) => Some(slowed(format!("{TOO_MANY_GUESSES}\n"))),
        Err(Denial::Wrong) if !is_own_name => Some(forbidden(
            "soilflow does not answer to this host name. Use its IP address or localhost, or set url under [server] in farm.toml.",
        )),
        Err(Denial::Wrong) => Some(match page_wanted(head) {
            Some(page) => unauthorized(session::form(page, None)),
            None => unauthorized(
                "This needs a token of the farm, in the header \"Authorization: Bearer TOKEN\".\n",
            ),
        }),
    }
}

fn allows(rule: Rule, user: &User) -> bool {
    match rule {
        Rule::Monitor | Rule::Anyone => true,
        Rule::Read => user.may_read(),
        Rule::Acknowledge | Rule::Edit => user.may_edit(),
        Rule::Post => user.may_post(),
    }
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = header(headers, "authorization")?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}

/// The address that a browser is opening, relative to the dashboard's.
fn page_wanted(head: &Parts) -> Option<&str> {
    let wants_page = header(&head.headers, "accept")?.contains("text/html");
    let page = head.uri.path_and_query()?.as_str().trim_start_matches('/');
    (wants_page && head.method == Method::GET).then_some(page)
}

fn beyond_role(rule: Rule, role: Role) -> &'static str {
    match (role, rule) {
        (Role::Device, _) => session::ONLY_POSTS,
        (_, Rule::Post) => {
            "A viewer only reads. Posting data needs a device’s or an editor’s token."
        }
        _ => "A viewer only reads. This needs an editor’s token.",
    }
}

fn not_allowed(cause: &str, head: &Parts) -> Response {
    match page_wanted(head) {
        Some(_) => notice(StatusCode::FORBIDDEN, "You may not open this page", cause),
        None => forbidden(cause),
    }
}

fn forbidden(cause: &str) -> Response {
    Failure(StatusCode::FORBIDDEN, cause.into()).into_response()
}

pub fn unauthorized(body: impl IntoResponse) -> Response {
    (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], body).into_response()
}

pub fn slowed(body: impl IntoResponse) -> Response {
    let retry = [(RETRY_AFTER, MOST_WAIT.as_secs().to_string())];
    (StatusCode::TOO_MANY_REQUESTS, retry, body).into_response()
}
