//! The routes of the error log.

use axum::{Json, body::Body, extract::State};
use chrono::{DateTime, Utc};
use health_core::{ErrorSeverity, NewError};
use health_playbooks::{LoggedError, Playbooks};
use health_store::{ErrorEntry, ErrorStore, Query as LogQuery, StoreError, parse_severity};
use serde::{Deserialize, Serialize};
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
    offset: Option<usize>,
    search: Option<String>,
    since: Option<String>,
    until: Option<String>,
    source: Option<String>,
    severity: Option<String>,
    fingerprint: Option<String>,
}

impl Search {
    pub(super) async fn entries(self, daemon: &Daemon) -> Result<Vec<Value>, Refusal> {
        let read = |store: &ErrorStore, query: &LogQuery, playbooks: &Playbooks| {
            Ok(store.read(query)?.entries.iter().map(|it| diagnosed(it, it, playbooks)).collect())
        };
        self.scan(daemon, read).await
    }

    async fn scan(
        self,
        daemon: &Daemon,
        read: fn(&ErrorStore, &LogQuery, &Playbooks) -> Result<Vec<Value>, StoreError>,
    ) -> Result<Vec<Value>, Refusal> {
        let (store, parts) = (store(daemon)?, daemon.parts());
        let query = self.into_query(parts.engine.context().now())?;
        daemon.0.quotas.read(move || Ok(read(&store, &query, &parts.playbooks)?)).await
    }

    fn into_query(self, now: DateTime<Utc>) -> Result<LogQuery, Refusal> {
        let given = |text: Option<String>| text.into_iter().filter(|text| !text.is_empty());
        let mut query = LogQuery::new()
            .limit(input::limit(self.limit, 20, 1_000)?)
            .offset(self.offset.unwrap_or(0))
            .search(self.search.unwrap_or_default());
        query = input::time("since", self.since, now)?.into_iter().fold(query, LogQuery::since);
        query = input::time("until", self.until, now)?.into_iter().fold(query, LogQuery::until);
        query = given(self.source).fold(query, LogQuery::source);
        for word in given(self.severity) {
            let refusal = |why| Refusal::bad_request(format!("severity: {why}"));
            query = query.severity(parse_severity(&word).map_err(refusal)?);
        }
        Ok(given(self.fingerprint).fold(query, LogQuery::fingerprint))
    }
}

fn store(daemon: &Daemon) -> Result<ErrorStore, Refusal> {
    daemon.parts().errors.clone().ok_or_else(|| Refusal::lacks("error log"))
}

pub(super) async fn list(
    State(daemon): State<Daemon>,
    search: Query<Search>,
) -> Result<Json<Vec<Value>>, Refusal> {
    search?.0.entries(&daemon).await.map(Json)
}

pub(super) async fn groups(
    State(daemon): State<Daemon>,
    search: Query<Search>,
) -> Result<Json<Vec<Value>>, Refusal> {
    let read = |store: &ErrorStore, query: &LogQuery, playbooks: &Playbooks| {
        let groups = store.group(query)?.groups;
        Ok(groups.iter().map(|group| diagnosed(group, &group.latest, playbooks)).collect())
    };
    search?.0.scan(&daemon, read).await.map(Json)
}

/// `item` with the diagnosis of `entry`, unless its writer has used that field for something else.
fn diagnosed(item: &impl Serialize, entry: &ErrorEntry, playbooks: &Playbooks) -> Value {
    let ErrorEntry { message, source, traceback, context, .. } = entry;
    let error = LoggedError::new(message).source(source).traceback(traceback).context(context);
    let mut fields = json!(item);
    if let Some(diagnosis) = playbooks.explain(error).filter(|_| fields.get("diagnosis").is_none())
    {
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
    if let Some(scope) = ErrorStore::dependent_check(&daemon.report()) {
        daemon.check(scope).await;
    }
    Ok(Json(json!({ "cleared": true })))
}
