//! Detects when the machine was asleep or off, by comparing the wall clock with one that stops
//! then.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::plan::delta;

/// A shorter gap is treated as a clock correction.
const SHORTEST: TimeDelta = TimeDelta::minutes(2);
/// A sleep is only known to lie between two clock readings. If the machine was also awake for
/// longer than this between them, it may have been awake when a run was due, so the sleep is
/// ignored. An hourly timer stays within this limit.
const LONGEST_UNWATCHED: TimeDelta = TimeDelta::minutes(75);
const NOTED_EVERY: TimeDelta = TimeDelta::minutes(1);
const KEPT: usize = 100;

/// The period from the last clock reading before a sleep to the first one after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Sleep {
    pub(super) from: DateTime<Utc>,
    pub(super) to: DateTime<Utc>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Sleeps {
    /// The time of the last clock reading, and the machine's uptime then.
    last_look: Option<(DateTime<Utc>, Duration)>,
    /// Oldest first.
    pub(super) past: Vec<Sleep>,
    /// The end of the last sleep whose missed runs were reported.
    pub(super) reported: Option<DateTime<Utc>>,
}

impl Sleeps {
    /// Records a reading of both clocks, and returns whether there is something to save.
    pub(super) fn look(&mut self, now: DateTime<Utc>, uptime: Duration) -> bool {
        if let Some((then, uptime_then)) = self.last_look {
            if (TimeDelta::zero()..NOTED_EVERY).contains(&(now - then)) {
                return false;
            }
            // After a reboot, uptime counts from zero.
            let awake = delta(uptime.checked_sub(uptime_then).unwrap_or(uptime));
            self.past.retain(|sleep| sleep.to <= now);
            if now - then - awake >= SHORTEST && awake <= LONGEST_UNWATCHED {
                self.past.push(Sleep { from: then, to: now });
                self.past.drain(..self.past.len().saturating_sub(KEPT));
            }
        }
        self.last_look = Some((now, uptime));
        true
    }
}

/// `time`, or the end of the last sleep if that is later.
pub(super) fn awake_since(time: DateTime<Utc>, sleeps: &[Sleep]) -> DateTime<Utc> {
    sleeps.last().map_or(time, |sleep| time.max(sleep.to))
}

/// How long the machine has been awake since it started. `Instant` reads the same clock, but its
/// values mean nothing to another process.
#[expect(unsafe_code, reason = "macOS's clock has no safe form")]
pub(super) fn uptime() -> Duration {
    #[cfg(target_vendor = "apple")]
    const CLOCK: libc::clockid_t = libc::CLOCK_UPTIME_RAW;
    #[cfg(not(target_vendor = "apple"))]
    const CLOCK: libc::clockid_t = libc::CLOCK_MONOTONIC;
    // SAFETY: a `timespec` is plain data, and the call only writes to it.
    let time = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(CLOCK, &raw mut time);
        time
    };
    Duration::from_secs(time.tv_sec.try_into().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sleep_is_a_gap_between_the_clocks_that_two_close_looks_enclose() {
        let slept = |wall: i64, uptime: u64| {
            let mut sleeps = Sleeps::default();
            sleeps.look(DateTime::UNIX_EPOCH, Duration::from_secs(60 * 100));
            sleeps.look(
                DateTime::UNIX_EPOCH + TimeDelta::minutes(wall),
                Duration::from_secs(60 * uptime),
            );
            !sleeps.past.is_empty()
        };
        assert!(slept(480, 105) && slept(480, 3));
        assert!(!slept(480, 580) && !slept(480, 300) && !slept(-480, 105));
    }

    #[test]
    fn the_stored_sample_opens_whole() {
        health_testkit::assert_opens_whole("v1/state/sleeps.json", |path| {
            health_core::support::state::StateFile::<Sleeps>::new(path, 1).load().unwrap()
        });
    }
}
