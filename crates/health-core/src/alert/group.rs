//! Stage 5, grouping: an alert can wait briefly for related alerts, so that a channel gets them all
//! in one message.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

/// Each new alert extends the wait, up to this many times `group_wait` or [`LONGEST_WAIT`],
/// whichever is longer.
const WAITS: u32 = 4;
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// The timer for the alerts that are being grouped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Group {
    first: DateTime<Utc>,
    last: DateTime<Utc>,
    wait: Duration,
}

impl Group {
    /// Adds an alert to the group, or starts a group.
    pub(super) fn join(group: Option<Self>, wait: Duration, now: DateTime<Utc>) -> Self {
        let Self { first, wait: before, .. } =
            group.unwrap_or(Self { first: now, last: now, wait });
        Self { first, last: now, wait: wait.max(before) }
    }

    /// The remaining wait, if any. Setting the clock back ends the wait.
    pub(super) fn left(&self, now: DateTime<Utc>) -> Option<Duration> {
        let left =
            |since: DateTime<Utc>, span: Duration| span.checked_sub((now - since).to_std().ok()?);
        let longest = LONGEST_WAIT.max(self.wait.saturating_mul(WAITS));
        Some(left(self.last, self.wait)?.min(left(self.first, longest)?)).filter(|it| !it.is_zero())
    }
}
