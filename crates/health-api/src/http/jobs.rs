//! The routes that list the scheduled jobs and their runs.

use std::sync::Arc;

use axum::{Json, extract::State, http::StatusCode};
use health_monitor::jobs::{Job, Jobs, Run};

use super::input::Path;
use crate::{Daemon, refusal::Refusal};

pub(super) fn of(daemon: &Daemon) -> Result<Jobs, Refusal> {
    daemon.parts().jobs.clone().ok_or_else(|| Refusal::lacks("jobs"))
}

pub(super) async fn all(State(daemon): State<Daemon>) -> Result<Json<Vec<Arc<Job>>>, Refusal> {
    let (jobs, cx) = (of(&daemon)?, daemon.parts().engine.context().clone());
    daemon.0.quotas.read(move || Ok(Json(jobs.list(&cx)?))).await
}

pub(super) async fn runs(
    State(daemon): State<Daemon>,
    name: Path<String>,
) -> Result<Json<Vec<Run>>, Refusal> {
    let (jobs, name) = (of(&daemon)?, name?.0);
    let cx = daemon.parts().engine.context().clone();
    let runs = daemon.0.quotas.read(move || Ok(jobs.runs(&name, &cx)?)).await?;
    runs.map(Json).ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "there is no such job"))
}
