//! The history as incidents: when each failure began and ended, and what was seen.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::{Severity, Status, Transition, support::time};

/// A time for which one check failed at one severity, with one cause.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Incident {
    /// The check.
    pub check_id: String,
    /// The check's project, unless it is the user's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// The check's name for people.
    pub name: String,
    /// How bad it was.
    pub severity: Severity,
    /// What was seen when it began. The history of an early release lacks that.
    pub message: Option<String>,
    /// When it began.
    #[serde(serialize_with = "time::serialize")]
    pub start: DateTime<Utc>,
    /// When it ended, unless it goes on.
    #[serde(serialize_with = "time::serialize_optional")]
    pub end: Option<DateTime<Utc>>,
    /// What the check did then, such as `passed again`.
    pub ending: Option<String>,
}

impl Incident {
    /// The incidents that had not ended before `since`. Both lists have the newest first.
    pub fn list(transitions: &[Transition], since: Option<DateTime<Utc>>) -> Vec<Self> {
        let mut later = HashMap::new();
        let incidents = transitions.iter().filter_map(|start| {
            let end = later.insert(start.key(), start);
            Some(Self {
                severity: start.to?.severity()?,
                check_id: start.check_id.clone(),
                project: start.project.clone(),
                name: start.name.clone(),
                message: start.message.clone(),
                start: start.timestamp,
                end: end.map(|end| end.timestamp),
                ending: end.map(ending),
            })
        });
        incidents.filter(|it| it.end.zip(since).is_none_or(|(end, since)| end >= since)).collect()
    }
}

fn ending(end: &Transition) -> String {
    match (end.to, &end.message) {
        _ if end.from == end.to => "failed in another way".into(),
        (Some(Status::Ok | Status::Skipped), Some(why)) => format!("was closed: {why}"),
        (Some(Status::Ok), None) => "passed again".into(),
        (None | Some(Status::Skipped), _) => "was no longer checked".into(),
        (Some(Status::Warning), _) => "became warning".into(),
        (Some(Status::Critical), _) => "became critical".into(),
    }
}
