//! The monitor's own clock, which stops whenever the monitor could not have received a heartbeat.

use std::{
    ops::{Add, Sub},
    time::Duration,
};

use crate::HealthConfig;

/// A point in time, in half the space of a `Duration`. Its arithmetic saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Time(i64);

impl Time {
    pub(crate) const NEVER: Self = Self(i64::MAX);

    /// Zero if `earlier` is in fact later.
    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0).try_into().unwrap_or(0))
    }
}

fn nanos(duration: Duration) -> i64 {
    duration.as_nanos().try_into().unwrap_or(i64::MAX)
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(nanos(duration)))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(nanos(duration)))
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Timeline {
    /// The time without the pauses. All deadlines are in it.
    pub(super) own: Time,
    /// The time with the pauses, for showing ages.
    pub(super) real: Time,
    /// Regular ticks are expected, so a long gap counts as a pause.
    pub(super) ticking: bool,
    /// When, in real time, the host called `pause`.
    pub(super) paused_since: Option<Time>,
    last_reading: Option<Duration>,
    grace_ends: Time,
    /// How many pauses in a row began before the previous one's grace period had ended.
    pauses_in_a_row: u32,
}

impl Timeline {
    /// Takes a reading of the host's clock. Returns the length of the pause that it shows, if any.
    pub(super) fn advance(&mut self, now: Duration, config: &HealthConfig) -> Option<Duration> {
        let last = self.last_reading.replace(now)?;
        self.real = self.real + now.saturating_sub(last);
        let gap = now.abs_diff(last);
        if self.paused_since.is_some() {
            return None;
        }
        if now < last || (self.ticking && gap > config.longest_gap()) {
            return Some(gap);
        }
        self.own = self.own + gap;
        None
    }

    /// The real time at the clock reading `now`, without advancing.
    pub(super) fn real_at(&self, now: Duration) -> Time {
        self.real + now.saturating_sub(self.last_reading.unwrap_or(now))
    }

    /// Starts a grace period for heartbeats. Returns false if one was already running.
    pub(super) fn start_grace(&mut self, config: &HealthConfig) -> bool {
        let fresh = self.own >= self.grace_ends;
        self.grace_ends = self.own + config.grace();
        self.pauses_in_a_row = if fresh { 1 } else { self.pauses_in_a_row.saturating_add(1) };
        fresh
    }

    /// Whether pauses are so frequent that members are never evaluated.
    pub(super) fn is_starved(&self) -> bool {
        self.pauses_in_a_row > 3 && !self.may_judge()
    }

    pub(super) fn may_judge(&self) -> bool {
        self.paused_since.is_none() && self.own >= self.grace_ends
    }
}
