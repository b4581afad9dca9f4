//! The routes that mute alerts and acknowledge them.

use axum::{Json, body::Body, extract::State, http::StatusCode};
use health_core::{Mute, Mutes, alert::Alerter};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::input::{self, Path};
use crate::{Daemon, daemon::Topic, refusal::Refusal};

const MAX_BODY_BYTES: usize = 16 << 10;

fn alerter(daemon: &Daemon) -> Result<Alerter, Refusal> {
    daemon.parts().alerter.clone().ok_or_else(|| Refusal::lacks("alerts"))
}

/// Changes the mutes, and has the results show it before the caller is answered.
async fn change<T: Send + 'static>(
    daemon: &Daemon,
    change: impl FnOnce(&Mutes) -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    let (alerter, store) = (alerter(daemon)?, daemon.parts().engine.results());
    let changed =
        daemon.0.quotas.write(move || change(alerter.mutes()).inspect(|_| store.sync())).await;
    daemon.shown();
    daemon.announce(Topic::Checks);
    changed
}

pub(super) async fn mutes(State(daemon): State<Daemon>) -> Result<Json<Vec<Mute>>, Refusal> {
    let (alerter, now) = (alerter(&daemon)?, daemon.parts().engine.context().now());
    daemon
        .0
        .quotas
        .read(move || alerter.mutes().list(now).map(Json).map_err(Refusal::internal))
        .await
}

#[derive(Deserialize)]
struct NewMute {
    pattern: String,
    #[serde(rename = "for", alias = "duration")]
    length: Value,
    reason: Option<String>,
}

#[derive(Serialize)]
pub(super) struct Muted {
    #[serde(flatten)]
    mute: Mute,
    /// The ids that it matches now.
    matches: Vec<String>,
}

pub(super) async fn mute(
    State(daemon): State<Daemon>,
    body: Body,
) -> Result<(StatusCode, Json<Muted>), Refusal> {
    let new = input::json::<NewMute>(body, MAX_BODY_BYTES).await?;
    let new = new.ok_or_else(|| Refusal::bad_request("the body needs `pattern` and `for`"))?;
    let text = new.length.as_str().map_or_else(|| new.length.to_string(), Into::into);
    let length = health_core::support::time::parse_span(&text).map_err(Refusal::bad_request)?;
    let reason = new.reason.unwrap_or_default();
    let mute = Mute::new(&new.pattern, length, &reason, daemon.parts().engine.context())?;
    let mute = change(&daemon, move |mutes| Ok(mutes.set(&mute).map(|()| mute)?)).await?;
    let matches = mute.matching(&daemon.report());
    Ok((StatusCode::CREATED, Json(Muted { mute, matches })))
}

pub(super) async fn unmute(
    State(daemon): State<Daemon>,
    id: Path<String>,
) -> Result<Json<Mute>, Refusal> {
    let (id, now) = (id?.0, daemon.parts().engine.context().now());
    let mut ended = change(&daemon, move |mutes| Ok(mutes.end(now, |mute| mute.id == id)?)).await?;
    ended
        .pop()
        .map(Json)
        .ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "there is no such mute"))
}

pub(super) async fn acknowledge(
    State(daemon): State<Daemon>,
    id: Path<String>,
) -> Result<Json<Value>, Refusal> {
    let id = id?.0;
    if alerter(&daemon)?.acknowledge(&id).await.map_err(Refusal::internal)? {
        daemon.announce(Topic::Checks);
        return Ok(Json(json!({ "acknowledged": id })));
    }
    Err(match daemon.report().get(&id) {
        Some(_) => Refusal::new(StatusCode::CONFLICT, "this check has no open alert"),
        None => Refusal::new(StatusCode::NOT_FOUND, "there is no such check"),
    })
}
