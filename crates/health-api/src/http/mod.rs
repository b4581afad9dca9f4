//! The routes, and what all of them share.

mod alerts;
mod assets;
mod edits;
mod errors;
mod guard;
mod health;
mod history;
mod input;
mod jobs;
mod metrics;
pub(crate) mod otlp;
mod pings;
mod socket;
mod teams;

use std::time::Duration;

use axum::{
    Router,
    http::StatusCode,
    middleware::from_fn_with_state,
    routing::{MethodRouter, delete, get, post},
};

use crate::{Daemon, refusal::Refusal};

/// How long a client may leave our data unread before it is dropped.
pub(crate) const SEND_TIMEOUT: Duration = Duration::from_secs(10);

type Routes = Vec<(&'static str, MethodRouter<Daemon>)>;

/// Routes that tell nothing but the overall status, and need no token.
fn open_routes() -> Routes {
    vec![
        ("/", get(assets::page)),
        ("/agent-health.js", get(assets::loader)),
        ("/ui/{*file}", get(assets::file)),
        ("/openapi.json", get(assets::schema)),
        ("/livez", get(health::live)),
        ("/readyz", get(health::ready)),
    ]
}

fn guarded_routes() -> Routes {
    let mut routes = vec![
        ("/api/health", get(health::summary)),
        ("/api/health/check", post(health::check)),
        ("/api/health/checks", get(health::checks)),
        ("/api/health/checks/{id}/ack", post(alerts::acknowledge)),
        ("/api/health/checks/{id}/edit-preview", post(edits::preview)),
        ("/api/health/fix", post(health::fix)),
        ("/api/health/prompt", get(health::prompt)),
        ("/api/health/history", get(history::changes)),
        ("/api/health/incidents", get(history::incidents)),
        ("/api/health/errors", get(errors::list).post(errors::record).delete(errors::clear)),
        ("/api/health/errors/groups", get(errors::groups)),
        ("/api/mutes", get(alerts::mutes).post(alerts::mute)),
        ("/api/mutes/{id}", delete(alerts::unmute)),
        ("/api/teams", get(teams::all)),
        ("/api/teams/{team}", get(teams::one)),
        ("/api/teams/{team}/members/{id}", delete(teams::leave)),
        ("/api/teams/{team}/members/{id}/heartbeat", post(teams::heartbeat)),
        ("/api/teams/{team}/members/{id}/progress", post(teams::progress)),
        ("/api/jobs", get(jobs::all)),
        ("/api/jobs/{name}/runs", get(jobs::runs)),
        ("/ping/{name}", get(pings::success).post(pings::success)),
        ("/ping/{name}/{signal}", get(pings::signal).post(pings::signal)),
        ("/api/fleet", get(health::fleet)),
        ("/api/daemon", get(health::about)),
        ("/metrics", get(metrics::render)),
        ("/ws", get(socket::open)),
    ];
    routes.extend(otlp::routes());
    routes
}

impl Daemon {
    /// The API, the WebSocket and the dashboard, to be served as they are or nested under a prefix.
    pub fn router<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        router(self)
    }
}

fn router<S: Clone + Send + Sync + 'static>(daemon: &Daemon) -> Router<S> {
    let group = |routes: Routes, needs_token: bool| {
        let router = routes.into_iter().fold(Router::new(), |all, (path, to)| all.route(path, to));
        router
            .method_not_allowed_fallback(async || {
                Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "this route takes another method")
            })
            .route_layer(from_fn_with_state((daemon.clone(), needs_token), guard::guard))
    };
    group(open_routes(), false).merge(group(guarded_routes(), true)).with_state(daemon.clone())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use axum::{body::Body, http::Request};
    use health_core::{Engine, Environment};
    use serde_json::Value;
    use tower::ServiceExt;

    use super::*;

    #[tokio::test]
    async fn the_schema_lists_exactly_the_routes_and_which_need_a_token() {
        let daemon = Daemon::builder(Engine::builder(Environment::new("/")).build()).build();
        let mut served = BTreeSet::new();
        for (routes, is_open) in [(open_routes(), true), (guarded_routes(), false)] {
            for (path, methods) in routes {
                // No route takes TRACE, and the refusal names the methods that it does take.
                let request = Request::builder().method("TRACE").body(Body::empty()).unwrap();
                let reply =
                    methods.with_state::<()>(daemon.clone()).oneshot(request).await.unwrap();
                let allowed = reply.headers()["allow"].to_str().unwrap().to_lowercase();
                for method in allowed.split(',').filter(|&method| method != "head") {
                    served.insert((path.replace('*', ""), method.to_owned(), is_open));
                }
            }
        }

        let schema: Value = serde_json::from_str(assets::SCHEMA).unwrap();
        let mut listed = BTreeSet::new();
        for (path, item) in schema["paths"].as_object().unwrap() {
            for (method, it) in item.as_object().unwrap().iter().filter(|it| it.0 != "parameters") {
                listed.insert((path.clone(), method.clone(), it.get("security").is_some()));
            }
        }
        assert_eq!(listed, served);
    }
}
