//! One alert, and why it is sent now.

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
    /// It still fails, and the last alert is old.
    Reminder,
    /// It is worse than the last alert said.
    Escalated,
    /// It failed anew: its `details.event` has changed, or a further part of it fails.
    Recurred,
    /// It passes again.
    Recovered,
    /// It is no longer checked, or has merely gone quiet, so nobody knows whether it recovered.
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
    /// The check's project, unless it is the user's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// The check's name for people.
    pub name: String,
    /// The check's group.
    pub category: Category,
    /// Why this is due.
    pub reason: Reason,
    /// How bad it is; in a closing alert, how bad it was.
    pub severity: Severity,
    /// The severity that was sent before, if it was another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous_severity: Option<Severity>,
    /// What was seen.
    pub message: String,
    /// The diagnosed cause, where the message does not hold it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// The parts, such as a team's members, that no earlier alert has named as failing this badly.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub newly_failing: Vec<String>,
    /// The check keeps failing and passing. Its next alert comes when it has settled.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub flapping: bool,
    /// It is about other hosts of a fleet, and a mute must be made on those.
    #[doc(hidden)]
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
    /// How long it waits for others of the same event.
    #[doc(hidden)]
    #[serde(skip)]
    pub group_wait: Duration,
    /// It is open and muted, so a channel that lacks it is not given it.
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

    /// Also names the parts that an alert which this one replaces had named.
    #[doc(hidden)]
    pub fn add_newly_failing(&mut self, parts: &[String]) {
        self.newly_failing.extend_from_slice(parts);
        self.newly_failing.sort_unstable();
        self.newly_failing.dedup();
        self.newly_failing.truncate(MAX_NAMED_PARTS);
    }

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

    /// The notice that ends the incident which this alert was about.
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
