//! How members and teams are shown.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use health_core::Redactor;
use serde::{Deserialize, Serialize};

use crate::{Activity, MemberState, Reason, Supervision, TokenCount};

/// One member at one time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MemberHealth {
    /// Its id.
    pub member_id: Arc<str>,
    /// The verdict of the last beat or check.
    pub state: MemberState,
    /// What it last said it was doing.
    pub activity: Activity,
    /// Why it is not healthy.
    pub reason: Option<Reason>,
    /// Its restarts since its last long healthy run.
    pub restart_count: u32,
    /// The incarnation in its last heartbeat.
    pub incarnation: Option<u64>,
    /// Whether it beats only while working.
    pub only_while_working: bool,
    /// Seconds since its last beat, or since it was registered.
    pub seconds_since_beat: f64,
    /// What its supervisor says, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<Box<Supervision>>,
    /// Its latest reactions, oldest first. Only a manager's teams have any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reactions: Vec<PastReaction>,
    /// The tokens that it has used, if it sends traces.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokens: Option<TokenCount>,
}

/// One thing that a rule has done about a member.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PastReaction {
    /// When.
    pub time: DateTime<Utc>,
    /// What it answered: `unresponsive`, `stuck`, `looping`, `dead` or `mass_death`.
    pub on: String,
    /// What was done, such as `restart`, `stop`, `command notify.sh` or `escalate`.
    pub action: String,
    /// Which try it was, from 1. For an escalation, the tries that were made.
    pub attempt: u32,
}

/// One team at one time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TeamHealth {
    /// Its name.
    pub team: Arc<str>,
    /// Its members, in the order of their ids.
    pub members: Vec<MemberHealth>,
}

impl TeamHealth {
    /// Redacts its members' crashes again, since a secret may have become known after a crash.
    pub fn redact(&mut self, redactor: &Redactor) {
        let runs = self.members.iter_mut().flat_map(|member| &mut member.run);
        for crash in runs.flat_map(|run| &mut run.last_crash) {
            redactor.hide_known(&mut crash.message);
            crash.diagnosis = crash.diagnosis.take().map(|known| known.cleaned(redactor));
        }
    }
}

/// How many members are in each state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each field is named for its state")]
pub struct StateCounts {
    pub healthy: usize,
    pub stale: usize,
    pub unresponsive: usize,
    pub stuck: usize,
    pub dead: usize,
}

impl StateCounts {
    /// All members.
    pub fn total(&self) -> usize {
        self.healthy + self.stale + self.unresponsive + self.stuck + self.dead
    }
}

impl FromIterator<MemberState> for StateCounts {
    fn from_iter<I: IntoIterator<Item = MemberState>>(states: I) -> Self {
        let mut counts = Self::default();
        for state in states {
            *match state {
                MemberState::Healthy => &mut counts.healthy,
                MemberState::Stale => &mut counts.stale,
                MemberState::Unresponsive => &mut counts.unresponsive,
                MemberState::Stuck => &mut counts.stuck,
                MemberState::Dead => &mut counts.dead,
            } += 1;
        }
        counts
    }
}
