//! Stage 5: what waits for one channel goes out as one message. An alert may ask to wait a moment
//! for others of the same event.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

/// Alerts that keep coming hold the first for this many of its waits, or for [`LONGEST_WAIT`].
const WAITS: u32 = 4;
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// The wait of the alerts that are being grouped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Group {
    first: DateTime<Utc>,
    last: DateTime<Utc>,
    wait: Duration,
}

impl Group {
    /// The group, with one more alert in it.
    pub(super) fn join(group: Option<Self>, wait: Duration, now: DateTime<Utc>) -> Self {
        let Self { first, wait: before, .. } =
            group.unwrap_or(Self { first: now, last: now, wait });
        Self { first, last: now, wait: wait.max(before) }
    }

    /// How much longer it waits, if at all. A clock that was set back ends the wait.
    pub(super) fn left(&self, now: DateTime<Utc>) -> Option<Duration> {
        let left =
            |since: DateTime<Utc>, span: Duration| span.checked_sub((now - since).to_std().ok()?);
        let longest = LONGEST_WAIT.max(self.wait.saturating_mul(WAITS));
        Some(left(self.last, self.wait)?.min(left(self.first, longest)?)).filter(|it| !it.is_zero())
    }
}
