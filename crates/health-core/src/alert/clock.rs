//! Waits on a clock that can be set back.

use std::time::Duration;

use chrono::{DateTime, Utc};

/// Whether `now` is in the `span` that began at `start`. A start in the future means that the
/// clock was set back, and then no wait holds.
pub(super) fn within(start: DateTime<Utc>, span: Duration, now: DateTime<Utc>) -> bool {
    (now - start).to_std().is_ok_and(|elapsed| elapsed < span)
}
