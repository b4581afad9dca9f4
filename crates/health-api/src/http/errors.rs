//! The routes of the error log.

use axum::{Json, body::Body, extract::State};
use health_core::{ErrorSeverity, NewError};
use health_playbooks::{LoggedError, Playbooks};
use health_store::{ErrorEntry, ErrorGroup, ErrorStore, StoreError};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    Refusal,
    input::{self, Query},
};
use crate::{Daemon, daemon::Topic};

const MAX_BODY_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
pub(super) struct Search {
    limit: Option<usize>,
    search: Option<String>,
}

impl Search {
    pub(super) async fn entries(self, daemon: &Daemon) -> Result<Vec<ErrorEntry>, Refusal> {
        Ok(self.scan(daemon, ErrorStore::read).await?.entries)
    }

    async fn scan<T: Send + 'static>(
        self,
        daemon: &Daemon,
        read: impl FnOnce(&ErrorStore, &health_store::Query) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, Refusal> {
        let query = health_store::Query::new()
            .limit(input::limit(self.limit, 20, 1_000)?)
            .search(self.search.unwrap_or_default());
        let store = store(daemon)?;
        daemon.0.quotas.read(move || Ok(read(&store, &query)?)).await
    }
}

fn store(daemon: &Daemon) -> Result<ErrorStore, Refusal> {
    daemon.parts().errors.clone().ok_or_else(|| Refusal::lacks("error log"))
}

pub(super) async fn list(
    State(daemon): State<Daemon>,
    search: Query<Search>,
) -> Result<Json<Vec<ErrorEntry>>, Refusal> {
    search?.0.entries(&daemon).await.map(Json)
}

pub(super) async fn groups(
    State(daemon): State<Daemon>,
    search: Query<Search>,
) -> Result<Json<Vec<Value>>, Refusal> {
    let playbooks = daemon.parts().playbooks.clone();
    let read = move |store: &ErrorStore, query: &health_store::Query| {
        Ok(store.group(query)?.groups.iter().map(|group| diagnosed(group, &playbooks)).collect())
    };
    search?.0.scan(&daemon, read).await.map(Json)
}

fn diagnosed(group: &ErrorGroup, playbooks: &Playbooks) -> Value {
    let ErrorEntry { message, source, traceback, context, .. } = &group.latest;
    let error = LoggedError::new(message).source(source).traceback(traceback).context(context);
    let mut fields = json!(group);
    if let Some(diagnosis) = playbooks.explain(error) {
        fields["diagnosis"] = json!(diagnosis);
        fields["diagnosis"]["fix"] = diagnosis.fix_hint().into();
    }
    fields
}

#[derive(Deserialize)]
struct Posted {
    message: String,
    source: Option<String>,
    severity: Option<ErrorSeverity>,
    traceback: Option<String>,
    context: Option<Map<String, Value>>,
}

pub(super) async fn record(
    State(daemon): State<Daemon>,
    body: Body,
) -> Result<Json<Value>, Refusal> {
    let store = store(&daemon)?;
    let posted = input::json::<Posted>(body, MAX_BODY_BYTES).await?;
    let posted = posted.filter(|posted| !posted.message.trim().is_empty());
    let posted = posted.ok_or_else(|| Refusal::bad_request("the body needs a `message`"))?;
    let mut error = NewError::new(posted.message)
        .severity(posted.severity.unwrap_or_default())
        .traceback(posted.traceback.unwrap_or_default());
    error = posted.source.into_iter().fold(error, NewError::source);
    error.context = posted.context.unwrap_or_default();

    let id = daemon.0.quotas.write(move || Ok(store.record(error)?)).await?;
    daemon.announce(Topic::Errors);
    Ok(Json(json!({ "id": id })))
}

pub(super) async fn clear(State(daemon): State<Daemon>) -> Result<Json<Value>, Refusal> {
    let store = store(&daemon)?;
    daemon.0.quotas.write(move || Ok(store.clear()?)).await?;
    daemon.announce(Topic::Errors);
    Ok(Json(json!({ "cleared": true })))
}
