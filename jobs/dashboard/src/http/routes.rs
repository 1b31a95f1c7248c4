//! Every endpoint, with the rule that says who may use it.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Query, State};
use axum::handler::Handler;
use axum::http::{Method, StatusCode};
use axum::response::Response;
use axum::routing::{self, MethodRouter};
use axum::{Extension, Router, middleware};

use super::{door, download, endpoints, guard, notice, session, sql, starting};
use crate::pages::{self, Page};
use crate::{App, Shared, User, assets, map, setup};

/// Room for a long query, or an uplink that dozens of gateways heard. A handler that takes
/// its body as a stream sets a limit of its own.
const MAX_BODY_BYTES: usize = 256 << 10;

/// Who may use an endpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// Anyone, under any host name and from any site. The answer tells nothing of the farm.
    Monitor,
    /// Anyone, without a token.
    Anyone,
    /// Viewers and editors.
    Read,
    /// Editors.
    Acknowledge,
    /// Editors, but nobody who comes through a proxy to a farm that is open.
    Edit,
    /// Devices and editors.
    Post,
}

/// All pages are at the top level and link relatively, so a proxy may serve them under any prefix.
fn table() -> Vec<Route> {
    use Rule::{Acknowledge, Anyone, Edit, Monitor, Post, Read};
    let routes = vec![
        Route::page("/", Read, Page::Overview),
        Route::page("/field", Read, Page::Field),
        Route::page("/alerts", Read, Page::Alerts),
        Route::page("/nodes", Read, Page::Nodes),
        Route::page("/node", Read, Page::Node),
        Route::page("/models", Read, Page::Models),
        Route::page("/inputs", Read, Page::Inputs),
        Route::page("/sql", Read, Page::Console),
        Route::page("/setup", Edit, Page::Setup),
        Route::get("/layer.png", Read, map::overlay::image),
        Route::get("/value", Read, map::probe::value),
        Route::get("/download", Read, download::answer),
        Route::get("/events", Read, endpoints::events).without_waiting(),
        Route::get("/metrics", Read, endpoints::metrics).without_waiting(),
        Route::post("/preview", Read, pages::console::preview).without_waiting(),
        Route::post("/sql", Read, sql::answer).without_waiting(),
        Route::post("/acknowledge", Acknowledge, endpoints::acknowledge),
        Route::post("/uplinks", Post, endpoints::uplink),
        Route::get("/sign-in", Anyone, session::page),
        Route::post("/sign-in", Anyone, session::sign_in),
        Route::post("/sign-out", Anyone, session::sign_out),
        Route::get("/assets/style.css", Anyone, assets::style),
        Route::get("/assets/libraries.js", Anyone, assets::libraries),
        Route::get("/assets/script.js", Anyone, assets::script),
        Route::get("/assets/icon.svg", Anyone, assets::icon),
        Route::get("/healthz", Monitor, endpoints::health),
    ];
    routes.into_iter().chain(setup::routes()).collect()
}

/// The method and the path of every endpoint.
pub fn endpoints() -> Vec<(Method, &'static str)> {
    table().into_iter().map(|route| (route.method, route.path)).collect()
}

/// An endpoint. None can be made without a rule.
pub struct Route {
    method: Method,
    path: &'static str,
    rule: Rule,
    /// Whether it would show or change a farm that is not yet known.
    waits_for_start: bool,
    handler: MethodRouter<Arc<App>>,
}

impl Route {
    fn new(
        method: Method,
        path: &'static str,
        rule: Rule,
        handler: MethodRouter<Arc<App>>,
    ) -> Route {
        let waits_for_start = matches!(rule, Rule::Read | Rule::Acknowledge | Rule::Edit);
        Route { method, path, rule, waits_for_start, handler }
    }

    /// For what needs nothing of the farm's files.
    fn without_waiting(self) -> Route {
        Route { waits_for_start: false, ..self }
    }

    /// For what changes nothing.
    pub fn get<T: 'static>(
        path: &'static str,
        rule: Rule,
        handler: impl Handler<T, Arc<App>>,
    ) -> Route {
        Route::new(Method::GET, path, rule, routing::get(handler))
    }

    pub fn post<T: 'static>(
        path: &'static str,
        rule: Rule,
        handler: impl Handler<T, Arc<App>>,
    ) -> Route {
        Route::new(Method::POST, path, rule, routing::post(handler))
    }

    pub fn page(path: &'static str, rule: Rule, page: Page) -> Route {
        Route::get(
            path,
            rule,
            move |State(app): Shared, Extension(user): Extension<User>, Query(asked)| async move {
                let base_map = app.ask(|host| host.farm().base_map).await.ok().flatten();
                let mut response = pages::show(app, page, user, asked).await;
                if let Some(base_map) = &base_map {
                    guard::allow_tiles(&mut response, base_map);
                }
                response
            },
        )
    }
}

/// The only router, so that every request passes its rule.
pub fn router(app: Arc<App>) -> Router {
    let add = |router: Router<Arc<App>>, route: Route| {
        let door = middleware::from_fn_with_state((Arc::clone(&app), route.rule), door::admit);
        let starting = middleware::from_fn_with_state(Arc::clone(&app), starting::wait);
        let handler =
            if route.waits_for_start { route.handler.route_layer(starting) } else { route.handler };
        router.route(route.path, handler.route_layer(door))
    };
    let router = table().into_iter().fold(Router::new(), add);
    router
        .fallback(async || no_page(StatusCode::NOT_FOUND))
        .method_not_allowed_fallback(async || no_page(StatusCode::METHOD_NOT_ALLOWED))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::map_response(guard::harden))
        .with_state(app)
}

fn no_page(status: StatusCode) -> Response {
    notice(status, "There is no such page", "Its address may have been mistyped.")
}
