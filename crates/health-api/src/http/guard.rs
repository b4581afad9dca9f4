//! Applies the access rules to every request, and sets the common response headers.

use axum::{
    extract::{Request, State},
    http::{HeaderValue, Method, StatusCode, header::*},
    middleware::Next,
    response::{IntoResponse, Response},
};

use super::otlp;
use crate::Daemon;

pub(super) async fn guard(
    State((daemon, needs_token)): State<(Daemon, bool)>,
    mut request: Request,
    next: Next,
) -> Response {
    // HTTP/2 names the host in the URI.
    if let Some(Ok(host)) = request.uri().authority().map(|it| it.as_str().parse()) {
        request.headers_mut().insert(HOST, host);
    }
    let (origin, authorized) = {
        let access = &daemon.parts().access;
        match access.admit(request.headers()) {
            Ok(origin) if needs_token => (origin, access.authorize(request.headers())),
            Ok(origin) => (origin, Ok(())),
            Err(refusal) => (None, Err(refusal)),
        }
    };
    let mut response = match authorized {
        _ if origin.is_some() && request.method() == Method::OPTIONS => preflight(),
        Ok(()) => next.run(request).await,
        Err(refusal) => otlp::refuse(&request, refusal),
    };
    let headers = response.headers_mut();
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    if let Some(origin) = origin {
        headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    }
    response
}

fn preflight() -> Response {
    let headers = [
        (ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, DELETE"),
        (ACCESS_CONTROL_ALLOW_HEADERS, "authorization, content-type"),
        (ACCESS_CONTROL_MAX_AGE, "600"),
    ];
    (StatusCode::NO_CONTENT, headers).into_response()
}
