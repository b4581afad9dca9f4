//! One thing to tell a person, and why it is told now.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::LOG_SOURCE;
use crate::{Category, CheckResult, ErrorSeverity, NewError, Severity, support::time};

/// Why an alert is due.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// The check has failed often enough in a row, or its failure is confirmed.
    Failing,
    /// It still fails, and the last alert is old.
    Reminder,
    /// It is worse than the last alert said.
    Escalated,
    /// It failed anew: its `details.event` has changed.
    Recurred,
    /// It passes again.
    Recovered,
    /// It is no longer checked, so nobody knows whether it recovered.
    Gone,
    /// Something happened that no check watches. No recovery will follow.
    OneOff,
}

impl Reason {
    /// Whether this ends an incident.
    pub fn is_closing(self) -> bool {
        matches!(self, Self::Recovered | Self::Gone)
    }
}

/// News of one check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Alert {
    /// The check's id.
    pub check_id: String,
    /// The check's name for people.
    pub name: String,
    /// The check's group.
    pub category: Category,
    /// Why this is due.
    pub reason: Reason,
    /// How bad it is; in a closing alert, how bad it was.
    pub severity: Severity,
    /// The severity that was told before, if it was another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous_severity: Option<Severity>,
    /// What was seen.
    pub message: String,
    /// What to do about it; may be empty.
    pub fix_hint: String,
    /// The line that the message should open with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub headline: Option<String>,
    /// The id of the check that probably explains this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caused_by: Option<String>,
    /// When the first failure was seen.
    #[serde(serialize_with = "time::serialize")]
    pub since: DateTime<Utc>,
    /// When this became due.
    #[serde(serialize_with = "time::serialize")]
    pub timestamp: DateTime<Utc>,
}

impl Alert {
    /// An alert that no rule decides on, such as a supervisor giving up.
    pub fn one_off(result: &CheckResult) -> Self {
        Self::about(result, Reason::OneOff, result.timestamp, result.timestamp)
    }

    pub(super) fn about(
        result: &CheckResult,
        reason: Reason,
        since: DateTime<Utc>,
        now: DateTime<Utc>,
    ) -> Self {
        Self {
            check_id: result.check_id.clone(),
            name: result.name.clone(),
            category: result.category.clone(),
            reason,
            severity: result.status.severity().unwrap_or_default(),
            previous_severity: None,
            message: result.message.clone(),
            fix_hint: result.fix_hint.clone(),
            headline: result.headline.clone(),
            caused_by: result.caused_by.clone(),
            since,
            timestamp: now,
        }
    }

    /// The notice that ends the incident which this alert told of.
    pub(super) fn closed(self, reason: Reason, message: &str, now: DateTime<Utc>) -> Self {
        Self {
            reason,
            previous_severity: None,
            message: message.into(),
            fix_hint: String::new(),
            headline: None,
            caused_by: None,
            timestamp: now,
            ..self
        }
    }

    pub(super) fn label(&self) -> &'static str {
        match (self.reason, self.severity) {
            (Reason::Recovered, _) => "RECOVERED",
            (Reason::Gone, _) => "CLOSED",
            (_, Severity::Critical) => "CRITICAL",
            (_, Severity::Warning) => "WARNING",
        }
    }

    /// This alert as an entry for the error log.
    pub(super) fn log_entry(&self) -> NewError {
        let is_error = self.severity == Severity::Critical && !self.reason.is_closing();
        let headline = self.headline.as_ref().map(|line| format!("{line} ")).unwrap_or_default();
        let entry =
            NewError::new(format!("{headline}[{}] {}: {}", self.label(), self.name, self.message))
                .source(LOG_SOURCE)
                .severity(if is_error { ErrorSeverity::Error } else { ErrorSeverity::Warning })
                .context("check_id", self.check_id.as_str())
                .context("reason", serde_json::json!(self.reason));
        match self.fix_hint.as_str() {
            "" => entry,
            fix => entry.context("fix_hint", fix),
        }
    }
}
