//! A time on both clocks. The monotonic one stands still during sleep; the other can be set back.

use std::time::Duration;

use chrono::{DateTime, Utc};
use health_core::Context;
use tokio::time::Instant;

#[derive(Clone, Copy, Debug)]
pub(super) struct Moment {
    steady: Instant,
    pub(super) wall: DateTime<Utc>,
}

impl Moment {
    pub(super) fn now(cx: &Context) -> Self {
        Self { steady: Instant::now(), wall: cx.now() }
    }

    /// By whichever clock has moved further.
    pub(super) fn since(self, earlier: Self) -> Duration {
        let wall = (self.wall - earlier.wall).to_std().unwrap_or_default();
        wall.max(self.steady.duration_since(earlier.steady))
    }
}
