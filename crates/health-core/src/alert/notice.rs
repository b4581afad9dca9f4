//! The [`Alert`] type, and the reasons for sending one.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{Category, CheckResult, ErrorSeverity, NewError, Severity, result::key, support::time};

/// The `source` of the entry that each alert leaves in the error log.
pub const LOG_SOURCE: &str = "agent-health.alert";
/// The check id of a test message.
pub(super) const TEST_ID: &str = "alert_test";
const MAX_NAMED_PARTS: usize = 100;

/// Why an alert is due.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// The check has failed often enough in a row, or its failure is confirmed.
    Failing,
    /// The check still fails, and the reminder interval has passed.
    Reminder,
    /// The severity has risen since the last alert.
    Escalated,
    /// There is a new failure: `details.event` has changed, or another part of the check fails.
    Recurred,
    /// The check passes again.
    Recovered,
    /// The check was removed or its symptom stopped, without proof that it recovered.
    Gone,
    /// An event that does not come from a check. No recovery will follow.
    OneOff,
}

impl Reason {
    /// Whether this ends an incident.
    pub fn is_closing(self) -> bool {
        matches!(self, Self::Recovered | Self::Gone)
    }
}

/// A notification about one check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Alert {
    /// The check's id.
    pub check_id: String,
    /// The check's project folder, or `None` for a check that belongs to no project.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// The check's display name.
    pub name: String,
    /// The check's category.
    pub category: Category,
    /// Why this is due.
    pub reason: Reason,
    /// How bad it is; in a closing alert, how bad it was.
    pub severity: Severity,
    /// The severity of the previous alert, if it was different.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous_severity: Option<Severity>,
    /// What was seen.
    pub message: String,
    /// The diagnosed cause, unless the message already states it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// The parts, such as team members, that have started failing or got worse since the last
    /// alert.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub newly_failing: Vec<String>,
    /// The check is flapping. Its next alert is sent when it stops.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub flapping: bool,
    /// The alert is about other hosts in a fleet, so it must be muted on those hosts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub remote: bool,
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
    /// How long to wait for related alerts before sending.
    #[doc(hidden)]
    #[serde(skip)]
    pub group_wait: Duration,
    /// The incident is muted, so it is not sent to a channel that has not had it yet.
    #[serde(skip)]
    pub(super) is_muted: bool,
}

impl Alert {
    /// The [key](CheckResult::key) of its check.
    pub fn key(&self) -> String {
        key(&self.check_id, self.project.as_deref())
    }

    /// Whether it is the message of [`Alerter::test`](super::Alerter::test), and no failure.
    pub fn is_test(&self) -> bool {
        self.reason == Reason::OneOff && self.check_id == TEST_ID
    }

    /// Adds to `newly_failing`, for when this alert replaces one that was never sent.
    #[doc(hidden)]
    pub fn add_newly_failing(&mut self, parts: &[String]) {
        self.newly_failing.extend_from_slice(parts);
        self.newly_failing.sort_unstable();
        self.newly_failing.dedup();
        self.newly_failing.truncate(MAX_NAMED_PARTS);
    }

    /// Creates a one-off alert, which skips the failure threshold. A supervisor giving up is one.
    pub fn one_off(result: &CheckResult) -> Self {
        Self::about(result, Reason::OneOff, result.timestamp, result.timestamp)
    }

    pub(super) fn about(
        result: &CheckResult,
        reason: Reason,
        since: DateTime<Utc>,
        now: DateTime<Utc>,
    ) -> Self {
        let cause = result.diagnosis.as_ref().map(|diagnosis| &diagnosis.cause);
        let is_news =
            |cause: &&String| !result.message.to_lowercase().contains(&cause.to_lowercase());
        Self {
            check_id: result.check_id.clone(),
            project: result.project.clone(),
            cause: cause.filter(is_news).cloned(),
            newly_failing: Vec::new(),
            flapping: false,
            remote: false,
            is_muted: false,
            group_wait: result.hints.group_wait,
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

    /// Converts this alert to the one that closes its incident.
    pub(super) fn closed(self, reason: Reason, message: &str, now: DateTime<Utc>) -> Self {
        Self {
            reason,
            previous_severity: None,
            message: message.into(),
            fix_hint: String::new(),
            headline: None,
            caused_by: None,
            cause: None,
            newly_failing: Vec::new(),
            timestamp: now,
            ..self
        }
    }

    pub(super) fn label(&self) -> &'static str {
        match (self.reason, self.severity) {
            _ if self.is_test() => "TEST",
            (Reason::Recovered, _) => "RECOVERED",
            (Reason::Gone, _) => "CLOSED",
            (_, Severity::Critical) => "CRITICAL",
            (_, Severity::Warning) => "WARNING",
        }
    }

    /// This alert as an entry for the error log.
    pub(super) fn log_entry(&self) -> NewError {
        let severity = match self.severity {
            _ if self.reason.is_closing() => ErrorSeverity::Info,
            Severity::Critical => ErrorSeverity::Error,
            Severity::Warning => ErrorSeverity::Warning,
        };
        let headline = self.headline.as_ref().map(|line| format!("{line} ")).unwrap_or_default();
        let entry =
            NewError::new(format!("{headline}[{}] {}: {}", self.label(), self.name, self.message))
                .source(LOG_SOURCE)
                .severity(severity)
                .context("check_id", self.check_id.as_str())
                .context("reason", serde_json::json!(self.reason));
        let entry =
            self.project.iter().fold(entry, |entry, it| entry.context("project", it.as_str()));
        match self.fix_hint.as_str() {
            "" => entry,
            fix => entry.context("fix_hint", fix),
        }
    }
}
