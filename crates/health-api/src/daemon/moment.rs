//! A reading of both clocks. The monotonic clock stops during suspend, and the wall clock can be
//! set back.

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

    /// The elapsed time, by whichever clock has advanced more.
    pub(super) fn since(self, earlier: Self) -> Duration {
        let wall = (self.wall - earlier.wall).to_std().unwrap_or_default();
        wall.max(self.steady.duration_since(earlier.steady))
    }
}
