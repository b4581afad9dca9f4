//! The stored form of teams. A later release must read it, so a new field needs a default.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use chrono::{DateTime, Utc};
use health_core::{StateError, support::state::StateFile};
use serde::{Deserialize, Serialize};

use crate::{Activity, MemberState, Reason, Supervision, TraceSummary};

const VERSION: u32 = 1;

/// One team's members and restart budgets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Snapshot {
    pub(crate) saved_at: Option<DateTime<Utc>>,
    pub(crate) members: Vec<SavedMember>,
}

/// Times are stored as durations, since a monotonic time means nothing to another process.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SavedMember {
    pub(crate) member_id: Arc<str>,
    pub(crate) state: MemberState,
    pub(crate) activity: Activity,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) incarnation: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) only_while_working: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) interruptible: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) stuck: Option<Reason>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) exited: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) restarting: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) restart_count: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) gave_up: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) backoff_left_ms: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) busy_left_ms: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) run: Option<Box<Supervision>>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) beats_itself: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) traces: Option<Box<TraceSummary>>,
    pub(crate) in_state_ms: u64,
    pub(crate) silent_ms: u64,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Snapshot {
    /// Replaces the file at `path`, atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), StateError> {
        StateFile::new(path.as_ref(), VERSION).save(self)
    }

    /// Reads what [`save`](Self::save) wrote. With no file, there are no members.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, StateError> {
        StateFile::new(path.as_ref(), VERSION).load().map(Option::unwrap_or_default)
    }

    /// Adds the time since it was saved to the ages that are shown. No deadline depends on them.
    pub(crate) fn age(&mut self, now: DateTime<Utc>) {
        let away = self.saved_at.map_or(0, |then| (now - then).num_milliseconds());
        for member in &mut self.members {
            member.silent_ms = member.silent_ms.saturating_add(away.try_into().unwrap_or(0));
        }
    }
}

/// The members and restart budgets of all teams of a manager.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TeamsSnapshot {
    pub(crate) teams: BTreeMap<Arc<str>, Snapshot>,
}

impl TeamsSnapshot {
    /// Replaces the file at `path`, atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), StateError> {
        StateFile::new(path.as_ref(), VERSION).save(self)
    }

    /// Reads what [`save`](Self::save) wrote. With no file, there are no teams.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, StateError> {
        StateFile::new(path.as_ref(), VERSION).load().map(Option::unwrap_or_default)
    }

    /// Forgets a member. Returns whether it was there.
    #[doc(hidden)]
    pub fn remove(&mut self, team: &str, member: &str) -> bool {
        let Some(Snapshot { members, .. }) = self.teams.get_mut(team) else { return false };
        members.extract_if(.., |saved| &*saved.member_id == member).count() > 0
    }
}

#[cfg(test)]
#[test]
fn what_a_release_stored_opens_whole() {
    for sample in ["v1/state/teams.json", "v1-traces/state/teams.json"] {
        health_testkit::assert_opens_whole(sample, |path| TeamsSnapshot::load(path).unwrap());
    }
}
