//! The dashboard's files and the API's schema, built into the program.

use axum::{
    extract::{OriginalUri, Path},
    http::{
        StatusCode,
        header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY},
    },
    response::{Html, IntoResponse},
};

use super::Refusal;

pub(super) const SCHEMA: &str = include_str!("openapi.json");

/// Trusted Types make it an error to assign text to any sink that would parse it as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'";
const JAVASCRIPT: &str = "text/javascript; charset=utf-8";

macro_rules! embedded {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../../ui/", $name)))),*] };
}

const FILES: &[(&str, &str)] = embedded![
    "base.css",
    "connection.js",
    "dom.js",
    "element.js",
    "format.js",
    "header.js",
    "login.js",
    "notices.js",
    "pace.js",
    "page.css",
    "page.js",
    "panel.css",
    "panel.js",
    "parts/advice.js",
    "parts/command.js",
    "parts/dialog.js",
    "parts/edit.js",
    "parts/issue.js",
    "parts/mutes.js",
    "parts/parts.css",
    "parts/prose.js",
    "parts/widgets.js",
    "verdict.js",
    "views/checks.js",
    "views/error-filters.js",
    "views/error-row.js",
    "views/errors.js",
    "views/fleet.js",
    "views/index.js",
    "views/job-runs.js",
    "views/jobs.js",
    "views/servers.js",
    "views/teams.js",
    "views/timeline.js",
    "views/tracks.js",
    "views/views.css",
];

pub(super) async fn page(OriginalUri(uri): OriginalUri) -> impl IntoResponse {
    // Links are relative, to work behind a proxy. Nested as `/a/health`, the page's folder is `/a/`.
    let last = uri.path().rsplit('/').next().unwrap_or_default();
    let last = last.replace('"', "%22").replace('&', "&amp;");
    let base = if last.is_empty() { ".".into() } else { format!("./{last}") };
    let headers = [(CONTENT_SECURITY_POLICY, POLICY), (REFERRER_POLICY, "no-referrer")];
    (headers, Html(include_str!("../../ui/index.html").replace("BASE/", &format!("{base}/"))))
}

pub(super) async fn loader() -> impl IntoResponse {
    ([(CONTENT_TYPE, JAVASCRIPT)], include_str!("../../ui/loader.js"))
}

pub(super) async fn file(Path(name): Path<String>) -> Result<impl IntoResponse, Refusal> {
    let missing = || Refusal::new(StatusCode::NOT_FOUND, "the dashboard has no such file");
    let (_, content) = FILES.iter().find(|(known, _)| *known == name).ok_or_else(missing)?;
    let kind = if name.ends_with(".css") { "text/css; charset=utf-8" } else { JAVASCRIPT };
    Ok(([(CONTENT_TYPE, kind)], *content))
}

pub(super) async fn schema() -> impl IntoResponse {
    ([(CONTENT_TYPE, "application/json")], SCHEMA)
}
