//! The routes that show the past: changes of status, and incidents.

use axum::{
    Json,
    extract::State,
    response::{IntoResponse, Response},
};
use health_core::{Engine, Incident, Transition};
use serde::Deserialize;

use super::input::{self, Query};
use crate::{Daemon, refusal::Refusal};

const DEFAULT_LIMIT: usize = 1_000;
const MAX_LIMIT: usize = 20_000;

#[derive(Deserialize)]
pub(super) struct Wanted {
    check_id: Option<String>,
    limit: Option<usize>,
    since: Option<String>,
}

fn read(engine: &Engine, check_id: Option<&str>, limit: usize) -> Result<Vec<Transition>, Refusal> {
    let cx = engine.context();
    let history = engine.results().history(check_id, limit, cx.now());
    let mut history = history.map_err(Refusal::internal)?;
    history.iter_mut().flat_map(|it| &mut it.message).for_each(|it| cx.redactor().hide_known(it));
    Ok(history)
}

pub(super) async fn changes(
    State(daemon): State<Daemon>,
    query: Query<Wanted>,
) -> Result<Response, Refusal> {
    let Wanted { check_id, limit, .. } = query?.0;
    let limit = input::limit(limit, DEFAULT_LIMIT, MAX_LIMIT)?;
    let engine = daemon.parts().engine.clone();
    let show = move || Ok(Json(read(&engine, check_id.as_deref(), limit)?).into_response());
    daemon.0.quotas.read(show).await
}

pub(super) async fn incidents(
    State(daemon): State<Daemon>,
    query: Query<Wanted>,
) -> Result<Response, Refusal> {
    let Wanted { check_id, limit, since } = query?.0;
    let limit = input::limit(limit, DEFAULT_LIMIT, MAX_LIMIT)?;
    let engine = daemon.parts().engine.clone();
    let since = input::time("since", since, engine.context().now())?;
    let show = move || {
        let mut incidents = Incident::list(&read(&engine, check_id.as_deref(), usize::MAX)?, since);
        // So that the limit never hides what is still failing.
        incidents.sort_by_key(|incident| incident.end.is_some());
        incidents.truncate(limit);
        Ok(Json(incidents).into_response())
    };
    daemon.0.quotas.read(show).await
}
