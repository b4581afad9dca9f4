//! Time comparisons that tolerate the clock being set back.

use std::time::Duration;

use chrono::{DateTime, Utc};

/// Whether less than `span` has passed since `start`. It is false if `start` is in the future, so
/// that setting the clock back cannot prolong a wait.
pub(super) fn within(start: DateTime<Utc>, span: Duration, now: DateTime<Utc>) -> bool {
    (now - start).to_std().is_ok_and(|elapsed| elapsed < span)
}
