//! The routes that accept heartbeats and show teams.

use std::sync::atomic::Ordering::Relaxed;

use axum::{
    Json,
    body::Body,
    extract::State,
    response::{IntoResponse, Response},
};
use health_monitor::{BeatReply, MonitorError, TeamManager, validate_id};
use serde_json::{Value, json};

use super::{
    Refusal,
    input::{self, Path},
};
use crate::{Daemon, Heartbeat};

const MAX_BODY_BYTES: usize = 16 << 10;

type Member = Path<(String, String)>;

fn manager(daemon: &Daemon) -> Result<TeamManager, Refusal> {
    daemon.parts().teams.clone().ok_or_else(|| Refusal::lacks("teams"))
}

pub(super) async fn heartbeat(
    State(daemon): State<Daemon>,
    member: Member,
    body: Body,
) -> Result<Json<BeatReply>, Refusal> {
    count(&daemon, member, &input::json(body, MAX_BODY_BYTES).await?.unwrap_or_default())
}

pub(super) async fn progress(
    State(daemon): State<Daemon>,
    member: Member,
    body: Body,
) -> Result<Json<BeatReply>, Refusal> {
    let beat = input::json(body, MAX_BODY_BYTES).await?.unwrap_or_default();
    count(&daemon, member, &Heartbeat { progress: true, ..beat })
}

fn count(daemon: &Daemon, member: Member, beat: &Heartbeat) -> Result<Json<BeatReply>, Refusal> {
    let (team, id) = member?.0;
    let reply = manager(daemon)?.beat(&team, &id, beat.into());
    // Report an invalid id rather than a full team, since retrying later would not help.
    let reply = reply.map_err(|error| validate_id(&id).err().unwrap_or(error))?;
    daemon.0.counts.beats.fetch_add(1, Relaxed);
    Ok(Json(reply))
}

pub(super) async fn leave(
    State(daemon): State<Daemon>,
    member: Member,
) -> Result<Json<Value>, Refusal> {
    let (team, id) = member?.0;
    let (teams, registry) = (manager(&daemon)?, daemon.0.disk.registry());
    let leave = move || {
        daemon.0.traces.forget(&team, &id);
        // Remove the supervisor's record too, or a member that it gave up on would reappear.
        let was_recorded = registry.is_some_and(|it| it.remove(&team, &id).unwrap_or(false));
        teams.unregister(&team, &id).or_else(|error| was_recorded.then_some(()).ok_or(error))
    };
    tokio::task::spawn_blocking(leave).await.unwrap_or(Ok(()))?;
    Ok(Json(json!({ "left": true })))
}

pub(super) async fn all(State(daemon): State<Daemon>) -> Result<Response, Refusal> {
    let (teams, parts) = (manager(&daemon)?, daemon.parts());
    let show = move || {
        let mut teams = teams.teams();
        teams.iter_mut().for_each(|team| team.redact(parts.engine.context().redactor()));
        Ok(Json(teams).into_response())
    };
    daemon.0.quotas.read(show).await
}

pub(super) async fn one(
    State(daemon): State<Daemon>,
    name: Path<String>,
) -> Result<Response, Refusal> {
    let (teams, name, parts) = (manager(&daemon)?, name?.0, daemon.parts());
    validate_id(&name)?;
    let show = move || {
        let mut team = teams.team(&name).ok_or(MonitorError::UnknownTeam(name))?;
        team.redact(parts.engine.context().redactor());
        Ok(Json(team).into_response())
    };
    daemon.0.quotas.read(show).await
}
