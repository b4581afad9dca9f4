//! The routes that show results and run checks.

use std::sync::atomic::Ordering::SeqCst;

use axum::{
    Json,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use health_core::{
    CheckResult, HealthStatus, Mute, Scope, Summary,
    alert::Alerter,
    support::{lock, time},
};
use health_playbooks::Playbook;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Refusal, edits, input::Query};
use crate::Daemon;

pub(super) async fn summary(State(daemon): State<Daemon>) -> Json<Summary> {
    Json(daemon.summary())
}

pub(super) async fn check(State(daemon): State<Daemon>) -> Result<Json<Summary>, Refusal> {
    daemon.0.quotas.forced_run()?;
    Ok(Json(daemon.check_all().await))
}

/// A result, with what a person needs in order to act on it.
#[derive(Serialize)]
struct Explained<'a> {
    #[serde(flatten)]
    result: &'a CheckResult,
    #[serde(skip_serializing_if = "Option::is_none")]
    playbook: Option<&'a Playbook>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    acknowledged: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    muted_by: Vec<&'a Mute>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fix_command: Option<&'a String>,
}

pub(super) async fn checks(State(daemon): State<Daemon>) -> Result<Response, Refusal> {
    // Not behind the quota of reads, where a long search of the error log would hold it up.
    let explain = tokio::task::spawn_blocking(move || explained_checks(&daemon));
    explain.await.map_err(Refusal::internal)
}

fn explained_checks(daemon: &Daemon) -> Response {
    let (report, parts) = (daemon.report(), daemon.parts());
    let issues = report.issues();
    let alerter = parts.alerter.as_ref().filter(|_| !issues.is_empty());
    let acknowledged = alerter.map(Alerter::acknowledged).unwrap_or_default();
    let now = parts.engine.context().now();
    let mutes = alerter.and_then(|it| it.mutes().list(now).ok()).unwrap_or_default();
    let fix_commands = edits::fix_commands(daemon, &report);
    let issues = issues.into_iter().map(|result| Explained {
        result,
        playbook: parts.playbooks.for_result(result),
        acknowledged: acknowledged.contains(&result.key()),
        muted_by: mutes.iter().filter(|mute| mute.matches(&result.check_id)).collect(),
        fix_command: fix_commands.get(&result.key()),
    });
    let others = report.checks().iter().filter(|result| !result.is_issue());
    let others = others.map(|result| Explained {
        result,
        playbook: None,
        acknowledged: false,
        muted_by: Vec::new(),
        fix_command: None,
    });
    Json(issues.chain(others).collect::<Vec<_>>()).into_response()
}

pub(super) async fn fix(State(daemon): State<Daemon>) -> Result<Json<Value>, Refusal> {
    let fix = daemon.parts().fixer.clone().ok_or_else(|| Refusal::lacks("automatic fixes"))?;
    daemon.0.quotas.forced_run()?;
    let fixed = fix().await.map_err(Refusal::internal)?;
    fixed.iter().for_each(|change| tracing::info!("fixed: {change}"));

    let (report, parts) = (daemon.report(), daemon.parts());
    let can_fix =
        |it: &&CheckResult| parts.playbooks.for_result(it).is_some_and(|p| p.auto_fixable);
    let ids = report.issues().into_iter().filter(can_fix).map(|issue| &issue.check_id);
    daemon.check(Scope::all().ids(ids)).await;
    Ok(Json(json!({ "fixed": fixed, "summary": daemon.summary() })))
}

#[derive(Deserialize)]
pub(super) struct PromptQuery {
    folder: Option<String>,
}

pub(super) async fn prompt(
    State(daemon): State<Daemon>,
    query: Query<PromptQuery>,
) -> Result<String, Refusal> {
    let folder = daemon.parts().engine.context().env().resolve(query?.0.folder.unwrap_or_default());
    Ok(daemon.report().for_folder(&folder).prompt_block())
}

pub(super) async fn fleet(State(daemon): State<Daemon>) -> Result<Response, Refusal> {
    let fleet = lock(&daemon.0.fleet).clone().ok_or_else(|| Refusal::lacks("fleet"))?;
    Ok(Json(fleet).into_response())
}

pub(super) async fn about(State(daemon): State<Daemon>) -> Json<Value> {
    let (parts, counts) = (daemon.parts(), &daemon.0.counts);
    let features = [
        ("errors", parts.errors.is_some()),
        ("teams", parts.teams.is_some()),
        ("jobs", parts.jobs.is_some()),
        ("alerts", parts.alerter.is_some()),
        ("fix", parts.fixer.is_some()),
        ("fleet", lock(&daemon.0.fleet).is_some()),
    ];
    Json(json!({
        "version": env!("CARGO_PKG_VERSION"),
        "now": time::iso(&parts.engine.context().now()),
        "interval": parts.interval.as_secs_f64(),
        "checking": counts.rounds_started.load(SeqCst) > counts.rounds_ended.load(SeqCst),
        "verified": counts.rounds_ended.load(SeqCst) > 0,
        "settings_url": parts.settings_url,
        "features": features.iter().filter(|it| it.1).map(|it| it.0).collect::<Vec<_>>(),
    }))
}

pub(super) async fn live() -> Json<Value> {
    Json(json!({ "status": "ok" }))
}

pub(super) async fn ready(State(daemon): State<Daemon>) -> (StatusCode, Json<Value>) {
    let status = daemon.report().status();
    let is_ready = status != HealthStatus::Unhealthy;
    let code = if is_ready { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    (code, Json(json!({ "status": status })))
}
