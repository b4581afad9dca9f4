//! Healthchecks-style pings, with which a job reports its runs without `agent-health job`.

use axum::{
    body::Body,
    extract::State,
    http::{HeaderMap, StatusCode, header::*},
    response::IntoResponse,
};
use health_monitor::jobs::{Ending, validate_name};

use super::{
    input::{self, Path},
    jobs,
};
use crate::{Daemon, refusal::Refusal};

const KEPT_BYTES: usize = 64 << 10;
const MAX_BODY_BYTES: usize = 10 << 20;

enum Signal {
    Start,
    End(Ending),
    /// Accepted and ignored.
    Log,
}

pub(super) async fn success(
    State(daemon): State<Daemon>,
    name: Path<String>,
    headers: HeaderMap,
    body: Body,
) -> Result<impl IntoResponse, Refusal> {
    take(daemon, name?.0, Signal::End(Ending::succeeded()), &headers, body).await
}

pub(super) async fn signal(
    State(daemon): State<Daemon>,
    path: Path<(String, String)>,
    headers: HeaderMap,
    body: Body,
) -> Result<impl IntoResponse, Refusal> {
    let (name, word) = path?.0;
    let signal = match (&*word, word.parse::<u8>()) {
        ("start", _) => Signal::Start,
        ("log", _) => Signal::Log,
        ("fail", _) => Signal::End(Ending::failed("reported a failure")),
        (_, Ok(code)) => Signal::End(Ending::exited(code.into())),
        _ => {
            return Err(Refusal::bad_request(
                "after the name comes start, fail, log or an exit status up to 255",
            ));
        }
    };
    take(daemon, name, signal, &headers, body).await
}

async fn take(
    daemon: Daemon,
    name: String,
    signal: Signal,
    headers: &HeaderMap,
    body: Body,
) -> Result<impl IntoResponse + use<>, Refusal> {
    let (parts, jobs) = (daemon.parts(), jobs::of(&daemon)?);
    if !parts.access.has_token() && is_from_a_browser(headers) {
        let reason = "a browser may not ping, unless the daemon has a token and is sent it";
        return Err(Refusal::new(StatusCode::FORBIDDEN, reason));
    }
    validate_name(&name)?;
    let output = input::end_of(body, KEPT_BYTES, MAX_BODY_BYTES).await;
    let record = move || {
        let (engine, cx) = (&parts.engine, parts.engine.context());
        let log = |error| drop(engine.record_error(error));
        Ok(match signal {
            Signal::Start => jobs.report_start(&name, cx),
            Signal::End(ending) => jobs.report_end(&name, &ending.output(output), cx, log),
            Signal::Log => Ok(()),
        }?)
    };
    daemon.0.quotas.write(record).await?;
    Ok(([("ping-body-limit", KEPT_BYTES.to_string())], "OK"))
}

/// A web page can send a GET without `Origin`, as for an image, and can hide `Referer`.
/// `Sec-Fetch-Site` is sent only to secure addresses. But the browser's `User-Agent` is always
/// there.
fn is_from_a_browser(headers: &HeaderMap) -> bool {
    let agent = headers.get(USER_AGENT).map(|it| String::from_utf8_lossy(it.as_bytes()));
    agent.is_some_and(|it| it.starts_with("Mozilla/") && !it.contains("PowerShell/"))
        || [ORIGIN.as_str(), REFERER.as_str(), "sec-fetch-site"]
            .iter()
            .any(|it| headers.contains_key(*it))
}
