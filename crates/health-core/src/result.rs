//! What one check found, in the shape that is printed, served and saved.

use std::{borrow::Cow, fmt, path::Path, time::Duration};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Diagnosis, Redactor, support::time};

/// The status of a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// Verified to work.
    Ok,
    /// Works, but needs attention.
    Warning,
    /// Broken.
    Critical,
    /// Not verified. This is no issue, and leaves the overall status alone.
    Skipped,
}

impl Status {
    /// How bad this is, or `None` when it is no issue.
    pub fn severity(self) -> Option<Severity> {
        match self {
            Self::Warning => Some(Severity::Warning),
            Self::Critical => Some(Severity::Critical),
            Self::Ok | Self::Skipped => None,
        }
    }

    /// The name used in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Warning => "warning",
            Self::Critical => "critical",
            Self::Skipped => "skipped",
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// How bad a failure is. Critical sorts above warning.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Makes the system degraded.
    #[default]
    Warning,
    /// Makes the system unhealthy.
    Critical,
}

impl From<Severity> for Status {
    fn from(severity: Severity) -> Self {
        match severity {
            Severity::Warning => Self::Warning,
            Severity::Critical => Self::Critical,
        }
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Status::from(*self).fmt(f)
    }
}

/// The category of a check: one of the constants, or a custom name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Category(Cow<'static, str>);

impl Category {
    /// Config files, keys and dependencies.
    pub const CONFIG: Self = Self(Cow::Borrowed("config"));
    /// Disks, logs and folders.
    pub const STORAGE: Self = Self(Cow::Borrowed("storage"));
    /// Providers and other services on the network.
    pub const CONNECTIVITY: Self = Self(Cow::Borrowed("connectivity"));
    /// MCP servers.
    pub const MCP: Self = Self(Cow::Borrowed("mcp"));
    /// Teams of agents.
    pub const TEAM: Self = Self(Cow::Borrowed("team"));
    /// Scheduled jobs.
    pub const JOB: Self = Self(Cow::Borrowed("job"));
    /// Other hosts.
    pub const FLEET: Self = Self(Cow::Borrowed("fleet"));

    /// A custom category.
    pub fn new(name: impl Into<Cow<'static, str>>) -> Self {
        Self(name.into())
    }

    /// Whether only a running daemon can renew its results.
    pub(crate) fn is_live(&self) -> bool {
        *self == Self::TEAM || *self == Self::FLEET
    }

    /// Whether its results come from shared records, so that observers cannot disagree about them.
    pub(crate) fn is_recorded(&self) -> bool {
        *self == Self::JOB
    }

    /// The name used in JSON.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Category {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The kind of success that a check observed. Each variant implies the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Success {
    /// A key or a login was accepted.
    Access,
    /// A model answered, so there is credit too.
    Inference,
}

/// One check's finding at one time.
///
/// In a result made by the [`Engine`](crate::Engine), all text is redacted and bounded, and every
/// field outside `details` is one line with no control characters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CheckResult {
    /// The check's stable id, such as `config_permissions`.
    pub check_id: String,
    /// The check's project folder, or `None` for a check that belongs to no project.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// The check's display name.
    pub name: String,
    /// The check's category.
    pub category: Category,
    /// The check's status.
    pub status: Status,
    /// What was seen.
    pub message: String,
    /// What to do about it; empty when there is nothing to do.
    pub fix_hint: String,
    /// When the run that made it began.
    #[serde(with = "time")]
    pub timestamp: DateTime<Utc>,
    /// Facts for programs.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub details: Map<String, Value>,
    /// The cause of a failure and its fixes, if they are known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diagnosis: Option<Diagnosis>,
    /// The kind of success needed for this failure to count as recovered, rather than just closed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until_success: Option<Success>,
    /// The kind of success that the check observed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub success: Option<Success>,
    /// The id of another failing check that probably explains this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caused_by: Option<String>,
    /// The line that an alert about this result opens with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub headline: Option<String>,
    /// The failure is alerted on its first occurrence.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub confirmed: bool,
    /// It fails, and its alerts are muted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub muted: bool,
    /// The observer that found it, when it is shown among another observer's results.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub found_by: Option<String>,
    /// What was checked, where the id alone does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) subject: Option<String>,
    /// An earlier failure no longer applies, although it was not fixed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) clears_failure: bool,
    #[serde(skip)]
    pub(crate) hints: AlertHints,
    /// Only carried to the store, which saves it separately.
    #[serde(skip)]
    pub(crate) deadline: Option<Box<Deadline>>,
    /// Only carried to the store, as `deadline` is.
    #[serde(skip)]
    pub(crate) liveness: Option<Box<Liveness>>,
    /// The wording that the prompt keeps while only the numbers in `message` change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) first_message: Option<String>,
    /// The team members that the failure is limited to. Empty if it could affect any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) members: Vec<String>,
    /// No other failure explains this one.
    #[serde(default, rename = "root_cause", skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_root: bool,
}

/// Information for the alerter in the same process. It is never saved or served.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct AlertHints {
    /// The parts that fail, such as a team's members.
    pub(crate) parts: Vec<(String, Severity)>,
    /// How long to wait for related alerts before sending.
    pub(crate) group_wait: Duration,
    /// It was read from a record that all observers share.
    pub(crate) is_recorded: bool,
}

/// The failure that replaces a result if no newer result arrives by `time`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Deadline {
    #[serde(deserialize_with = "time::deserialize")]
    pub(crate) time: DateTime<Utc>,
    pub(crate) severity: Severity,
    pub(crate) message: String,
    pub(crate) fix_hint: String,
}

/// The failure that replaces a result if a process dies. The process holds a lock file while it
/// lives, and removes that file when it ends normally.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Liveness {
    /// One for each process.
    pub(crate) locks: Vec<String>,
    pub(crate) severity: Severity,
    pub(crate) message: String,
    pub(crate) fix_hint: String,
}

pub(crate) fn key(check_id: &str, project: Option<&str>) -> String {
    project.map_or_else(|| check_id.into(), |project| format!("{check_id} in {project}"))
}

/// Converts a path to the text that results store.
pub(crate) fn path_text(path: impl AsRef<Path>) -> String {
    path.as_ref().to_string_lossy().replace(char::is_control, "\u{fffd}")
}

impl CheckResult {
    /// The result's unique key: the check id, plus the project if it has one.
    pub fn key(&self) -> String {
        key(&self.check_id, self.project.as_deref())
    }

    /// Whether the result belongs to no project, or to a project that contains this folder.
    pub fn applies_in(&self, folder: &Path) -> bool {
        self.project.as_ref().is_none_or(|it| Path::new(&path_text(folder)).starts_with(it))
    }

    /// Whether this result says nothing about the failure in `earlier`, because it did not test it.
    pub(crate) fn leaves_open(&self, earlier: &Self) -> bool {
        match self.status {
            Status::Skipped => !self.clears_failure,
            // A key that is accepted says nothing of the credit.
            Status::Ok => self.success.is_some() && self.success < earlier.until_success,
            Status::Warning | Status::Critical => false,
        }
    }

    /// Whether this is a warning or a critical.
    pub fn is_issue(&self) -> bool {
        self.status.severity().is_some()
    }

    /// Whether this shows a recovery from a failure that had this `until_success`.
    pub fn shows_recovery(&self, until_success: Option<Success>) -> bool {
        self.status == Status::Ok && self.success >= until_success
    }

    /// Whether this is a failure that is limited to some team members, and this is one of them.
    pub fn names_member(&self, id: &str) -> bool {
        self.is_issue() && self.members.iter().any(|member| member == id)
    }

    /// Whether this failure affects every member that `effect` is about. One member's error does
    /// not explain another member's death.
    pub(crate) fn reaches(&self, effect: &Self) -> bool {
        self.members.is_empty() || effect.members.iter().all(|it| self.members.contains(it))
    }

    /// Hides the secrets that `redactor` has learnt since this result was made.
    pub(crate) fn hide_known(&mut self, redactor: &Redactor) {
        let optional = [&mut self.first_message, &mut self.headline].into_iter().flatten();
        for text in [&mut self.message, &mut self.fix_hint].into_iter().chain(optional) {
            redactor.hide_known(text);
        }
        self.details.values_mut().for_each(|value| redactor.hide_known_in(value));
        self.diagnosis.iter_mut().for_each(|diagnosis| diagnosis.hide_known(redactor));
    }

    /// The message without changes in drifting numbers, so that it stays the same between runs.
    pub(crate) fn steady_message(&self) -> &str {
        self.first_message.as_deref().unwrap_or(&self.message)
    }
}
