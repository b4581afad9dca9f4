//! The thresholds by which traces are judged.

use std::time::Duration;

use health_monitor::HealthConfig;

const RETRY_WAIT: Duration = Duration::from_secs(120);

/// The settings of a [`Tracker`](super::Tracker).
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct TrackerConfig {
    pub(super) health: HealthConfig,
    pub(super) tokens_per_hour: Option<u64>,
    pub(super) retry_wait: Duration,
}

impl Default for TrackerConfig {
    fn default() -> Self {
        Self::new(HealthConfig::default())
    }
}

impl TrackerConfig {
    /// Judges traces by the same thresholds as beats.
    pub fn new(health: HealthConfig) -> Self {
        let retry_wait = RETRY_WAIT.min(health.stuck_threshold());
        Self { health, tokens_per_hour: None, retry_wait }
    }

    /// Sets the most tokens that a member should use in an hour. By default there is no limit.
    pub fn tokens_per_hour(self, limit: u64) -> Self {
        Self { tokens_per_hour: Some(limit), ..self }
    }

    /// Sets how long a failure waits for a retry while its trace is open. The default is two
    /// minutes, or `stuck_threshold` if that is less.
    pub fn retry_wait(self, retry_wait: Duration) -> Self {
        Self { retry_wait, ..self }
    }
}
