//! A supervisor's record of its member. It is stored, so a new field needs a default.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use health_core::Diagnosis;
use serde::{Deserialize, Serialize};

use crate::TraceSummary;

/// The state of a supervised member.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Supervision {
    /// What its process is doing.
    pub phase: Phase,
    /// When its latest process started.
    pub started: DateTime<Utc>,
    /// The id of that process.
    pub pid: u32,
    /// When it will be restarted, if a restart is pending.
    pub next_start: Option<DateTime<Utc>>,
    /// Its restarts since its last long healthy run.
    pub restart_count: u32,
    /// Those of them that count against `max_restart_attempts`.
    pub restarts_spent: u32,
    /// Whether it is waiting out a temporary cause that has lasted, or will last, a long time.
    pub long_wait: bool,
    /// Whether the supervisor expects heartbeats, and so detects a hang itself.
    pub expects_beats: bool,
    /// Its last crash or hang.
    pub last_crash: Option<Crash>,
    /// What its traces show, if the supervisor receives them and any have come.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traces: Option<TraceSummary>,
}

/// What a supervised member's process is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Phase {
    /// It runs.
    #[default]
    Running,
    /// It has failed, and will be started again.
    Waiting,
    /// It has failed, and is not started again.
    GaveUp,
    /// A rule has stopped it.
    Stopped,
    /// Its supervisor was killed, or the machine went down.
    Lost,
}

impl Phase {
    /// Whether no supervisor looks after the member any more.
    pub fn is_over(self) -> bool {
        !matches!(self, Self::Running | Self::Waiting)
    }
}

/// A crash or a hang. Its text is redacted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Crash {
    /// When it was.
    pub time: DateTime<Utc>,
    /// What happened, with the most relevant line of stderr.
    pub message: String,
    /// What the supervisor did about it, such as `Restart 2 in 2s`.
    pub response: String,
    /// The exit code, or 128 plus the signal.
    pub exit_code: u8,
    /// Why it failed, if that is known.
    pub diagnosis: Option<Diagnosis>,
}

/// One member's file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) team: Arc<str>,
    pub(crate) member_id: Arc<str>,
    #[serde(flatten)]
    pub(crate) run: Supervision,
}
