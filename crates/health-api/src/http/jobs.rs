//! The route that lists the scheduled jobs.

use std::sync::Arc;

use axum::{Json, extract::State};
use health_monitor::jobs::{Job, Jobs};

use crate::{Daemon, refusal::Refusal};

pub(super) fn of(daemon: &Daemon) -> Result<Jobs, Refusal> {
    daemon.parts().jobs.clone().ok_or_else(|| Refusal::lacks("jobs"))
}

pub(super) async fn all(State(daemon): State<Daemon>) -> Result<Json<Vec<Arc<Job>>>, Refusal> {
    let (jobs, cx) = (of(&daemon)?, daemon.parts().engine.context().clone());
    daemon.0.quotas.read(move || Ok(Json(jobs.list(&cx)?))).await
}
