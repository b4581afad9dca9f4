//! The spans of time that follow from the report interval.

use std::time::Duration;

pub(crate) const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);
pub(crate) const LONGEST_INTERVAL: Duration = Duration::from_secs(3_600);

/// The report interval, and every span that is a multiple of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pace(pub(crate) Duration);

impl Pace {
    /// The pace that another host says it keeps.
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

    /// How long a request may take. A lost one must not make its host silent.
    pub(crate) fn timeout(self) -> Duration {
        self.0.clamp(Duration::from_secs(1), Duration::from_secs(5))
    }

    /// Makes a host silent, a lease void, and a host without a connection cut off.
    pub(crate) fn silence(self) -> Duration {
        self.0 * 3
    }

    /// How long an incident must have gained no host before it is told.
    pub(crate) fn quiet(self) -> Duration {
        self.0 * 2
    }

    /// The longest that an incident gathers hosts.
    pub(crate) fn gathering(self) -> Duration {
        self.0 * 6
    }

    /// How long a host waits for a leader to take its alert. An election fits in twice.
    pub(crate) fn patience(self) -> Duration {
        self.0 * 8
    }

    /// The least time between two alerts that add hosts to one incident. It is also how long a
    /// mishap that has healed stays a finding.
    pub(crate) fn follow_up(self) -> Duration {
        self.0 * 30
    }
}
