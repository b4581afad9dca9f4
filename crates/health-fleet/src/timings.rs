//! Timeouts and delays that are derived from the report interval.

use std::time::Duration;

pub(crate) const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);
pub(crate) const LONGEST_INTERVAL: Duration = Duration::from_secs(3_600);
/// How long the bucket keeps a report. Expiry sends no event, so the roster tracks it too.
pub(crate) const REPORT_RETENTION: Duration = Duration::from_secs(30 * 86_400);

/// The report interval. Its methods give the durations that scale with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Timings(pub(crate) Duration);

impl Timings {
    /// The interval that another host reports, clamped to the allowed range.
    pub(crate) fn of_millis(millis: u64) -> Self {
        Self(Duration::from_millis(millis).clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL))
    }

    pub(crate) fn millis(self) -> u64 {
        self.0.as_millis() as u64
    }

    /// How often each loop looks for work.
    pub(crate) fn tick(self) -> Duration {
        (self.0 / 4).min(Duration::from_secs(1))
    }

    /// The request timeout. It is short enough that one lost request does not make a host silent.
    pub(crate) fn timeout(self) -> Duration {
        self.0.clamp(Duration::from_secs(1), Duration::from_secs(5))
    }

    /// How long until a host counts as silent, a lease expires, or a disconnected host is cut off.
    pub(crate) fn silence_timeout(self) -> Duration {
        self.0 * 3
    }

    /// How long an incident waits for more hosts to join before its alert is sent.
    pub(crate) fn group_wait(self) -> Duration {
        self.0 * 2
    }

    /// The longest that an incident's alert is delayed while hosts keep joining.
    pub(crate) fn max_group_wait(self) -> Duration {
        self.0 * 6
    }

    /// How long a host waits for a leader to accept its alert. This allows for two elections.
    pub(crate) fn leader_timeout(self) -> Duration {
        self.0 * 8
    }

    /// The minimum time between two alerts that add hosts to one incident. A transient problem is
    /// also reported for this long after it ends.
    pub(crate) fn group_interval(self) -> Duration {
        self.0 * 30
    }
}
