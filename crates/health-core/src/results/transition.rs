//! A change of status: the record that history, subscribers and the log all read.

use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::{CheckResult, Status, result::key, support::time};

/// One check's change of status.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Transition {
    /// When it changed.
    #[serde(serialize_with = "time::serialize")]
    pub timestamp: DateTime<Utc>,
    /// The check.
    pub check_id: String,
    /// The check's project folder, or `None` for a check that belongs to no project.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// The check's display name.
    pub name: String,
    /// Its status before; `None` for a new check.
    pub from: Option<Status>,
    /// Its status now; `None` for one that is gone, or whose result has expired.
    pub to: Option<Status>,
    /// The result's message, if the check now fails or its failure was cleared without a fix.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

impl Transition {
    pub(super) fn to(result: &CheckResult, from: Option<Status>, time: DateTime<Utc>) -> Self {
        let message = (result.is_issue()
            || (result.clears_failure && from.and_then(Status::severity).is_some()))
        .then(|| result.message.clone());
        Self { to: Some(result.status), message, ..Self::end(result, from, time) }
    }

    pub(super) fn end(result: &CheckResult, from: Option<Status>, time: DateTime<Utc>) -> Self {
        Self {
            timestamp: time,
            check_id: result.check_id.clone(),
            project: result.project.clone(),
            name: result.name.clone(),
            from,
            to: None,
            message: None,
        }
    }

    /// The id and the project in one string, as [`CheckResult::key`] gives it.
    pub fn key(&self) -> String {
        key(&self.check_id, self.project.as_deref())
    }
}
