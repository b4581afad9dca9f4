//! What a member's OpenTelemetry traces show of it. It is stored, so a new field needs a default.

use chrono::{DateTime, Utc};
use health_core::Outcome;
use serde::{Deserialize, Serialize};

use crate::{Activity, Reason};

/// The verdict on a member's traces. It counts beside the member's own beats, if it sends any.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TraceSummary {
    /// `Working` while a trace is open, and otherwise `Idle`.
    pub activity: Activity,
    /// Why one of its open traces is stuck.
    pub stuck: Option<Reason>,
    /// The tokens that its model calls have used.
    pub tokens: TokenCount,
    /// When its last span arrived.
    pub last_seen: DateTime<Utc>,
}

impl TraceSummary {
    /// A warning about the agent called `name`, if it is stuck or over its token limit.
    pub fn problem(&self, name: &str) -> Option<Outcome> {
        let (problem, fix) = self.problem_and_fix()?;
        Some(Outcome::warning(format!("{name} is {problem}")).fix(fix).confirmed())
    }

    /// The problem is worded to follow "is".
    pub(crate) fn problem_and_fix(&self) -> Option<(String, &'static str)> {
        let stuck = self.stuck.map(|reason| match reason {
            Reason::Looping => ("stuck (looping)".to_owned(), fix::LOOPING),
            _ => ("stuck (no progress)".to_owned(), fix::NO_PROGRESS),
        });
        let overspent = (self.tokens.exceeded_limit())
            .map(|limit| (format!("over the limit of {limit} tokens an hour"), fix::TOKENS));
        let (problems, fixes): (Vec<_>, Vec<_>) = stuck.into_iter().chain(overspent).unzip();
        Some((problems.join(" and "), *fixes.first()?))
    }
}

/// The input and output tokens of a member's model calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TokenCount {
    /// Since the member joined its team.
    pub total: u64,
    /// In the last 60 minutes.
    pub last_hour: u64,
    /// The most that it should use in an hour, if that is set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit_per_hour: Option<u64>,
}

impl TokenCount {
    /// The limit, if the last hour's count is above it.
    pub fn exceeded_limit(&self) -> Option<u64> {
        self.limit_per_hour.filter(|limit| self.last_hour > *limit)
    }
}

/// What to do about a member whose traces show a problem.
pub(crate) mod fix {
    pub(crate) const LOOPING: &str = "The agent calls the same tool again and gets the same \
        result. Find the tool with `agent-health errors`, then fix it or stop the agent";
    pub(crate) const NO_PROGRESS: &str = "A model call or a tool may hang: give it a timeout, and \
        restart the agent. If its steps are meant to take this long, raise `stuck_threshold`";
    pub(crate) const TOKENS: &str = "Check that the agent is doing useful work, and stop it if \
        not. If it needs this many tokens, raise `tokens_per_hour` in `[traces]`";
}
