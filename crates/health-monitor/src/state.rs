//! The states of a member, and the reasons for them.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The verdict on a member.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum MemberState {
    /// It sends heartbeats and makes progress, or it is idle.
    #[default]
    Healthy,
    /// No beat for `stale_threshold`, or it waits for its supervisor to restart it.
    Stale,
    /// No beat for `unresponsive_threshold`.
    Unresponsive,
    /// It sends heartbeats, but makes no progress.
    Stuck,
    /// Unresponsive at three checks in a row, or known to have exited.
    Dead,
}

impl MemberState {
    /// The name used in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Healthy => "healthy",
            Self::Stale => "stale",
            Self::Unresponsive => "unresponsive",
            Self::Stuck => "stuck",
            Self::Dead => "dead",
        }
    }
}

impl fmt::Display for MemberState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// Why a member is not healthy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// Its beats have stopped.
    Silent,
    /// It beats, but has made no progress for `stuck_threshold`.
    NoProgress,
    /// It repeats the same actions with the same results.
    Looping,
    /// Its process is known to have ended.
    Exited,
}

impl Reason {
    /// The name used in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Silent => "silent",
            Self::NoProgress => "no_progress",
            Self::Looping => "looping",
            Self::Exited => "exited",
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
