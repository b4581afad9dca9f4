//! Thresholds and limits, and the combinations of them that cannot work.

use std::time::Duration;

use health_core::support::time::span;

const SHORTEST: Duration = Duration::from_millis(1);
const LONGEST: Duration = Duration::from_secs(365 * 86_400);

/// An invalid setting, with the reason.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{key} {reason}")]
#[non_exhaustive]
pub struct ConfigError {
    /// The setting at fault.
    pub key: &'static str,
    /// What is wrong with it.
    pub reason: String,
}

/// Declares each setting once: its field, default, getter and setter.
macro_rules! settings {
    ($($(#[$doc:meta])* $name:ident: $kind:ty = $default:expr,)*) => {
        /// Thresholds and limits that are known to work together.
        #[derive(Clone, Debug, PartialEq)]
        pub struct HealthConfig {
            $(pub(crate) $name: $kind,)*
        }

        impl Default for HealthConfig {
            fn default() -> Self {
                Self { $($name: $default,)* }
            }
        }

        impl HealthConfig {
            $($(#[$doc])* pub fn $name(&self) -> $kind {
                self.$name
            })*
        }

        impl HealthConfigBuilder {
            $($(#[$doc])* pub fn $name(mut self, value: $kind) -> Self {
                self.config.$name = value;
                self.has_check_interval |= stringify!($name) == "check_interval";
                self
            })*
        }
    };
}

settings! {
    /// How often members are expected to send a heartbeat. Default: 30 s.
    heartbeat_interval: Duration = Duration::from_secs(30),
    /// The silence that makes a member stale. Default: 90 s.
    stale_threshold: Duration = Duration::from_secs(90),
    /// The silence that makes a member unresponsive. Default: 5 min.
    unresponsive_threshold: Duration = Duration::from_secs(300),
    /// The time without progress that makes a working member stuck. Default: 10 min.
    stuck_threshold: Duration = Duration::from_secs(600),
    /// How often members are evaluated. Default: 15 s, or half of a `stale_threshold` under 30 s.
    check_interval: Duration = Duration::from_secs(15),
    /// The most that `busy_for` can add to a deadline. Default: 1 h.
    max_busy: Duration = Duration::from_secs(3_600),
    /// How many equal pairs of action and result in a row are a loop; 0 for never. Default: 5.
    loop_repeats: u32 = 5,
    /// How many rounds of two alternating pairs are a loop; 0 for never. Default: 4.
    loop_alternations: u32 = 4,
    /// How many restarts a member gets. Default: 3.
    max_restart_attempts: u32 = 3,
    /// A restart waits this many seconds to the power of the restarts so far. Default: 2.
    backoff_base: f64 = 2.0,
    /// The longest wait for a restart. Default: 5 min.
    max_backoff: Duration = Duration::from_secs(300),
    /// How long in total a supervisor waits for a temporary cause to clear. Default: 24 h.
    max_wait: Duration = Duration::from_secs(86_400),
    /// How long a member must stay healthy to reset its restart count. Default: 1 h.
    restart_reset_after: Duration = Duration::from_secs(3_600),
    /// How many deaths within the window are a mass death; 0 for never. Default: 3.
    mass_death_threshold: usize = 3,
    /// The time within which deaths count towards a mass death. Default: 30 s.
    mass_death_window: Duration = Duration::from_secs(30),
    /// How long restarts of silent members are delayed after a mass death. Default: 1 min.
    mass_death_hold: Duration = Duration::from_secs(60),
    /// The time between those restarts once the delay is over. Default: 5 s.
    mass_restart_interval: Duration = Duration::from_secs(5),
    /// How long a dead member is remembered. Default: 1 h.
    forget_after: Duration = Duration::from_secs(3_600),
    /// How long an idle member that sends heartbeats only while working is remembered. Default: 24
    /// h.
    forget_idle_after: Duration = Duration::from_secs(86_400),
    /// The most members of a monitor, or of all teams of a manager. Default: 100,000.
    max_members: usize = 100_000,
    /// The most teams of a manager. Default: 1,000.
    max_teams: usize = 1_000,
}

impl HealthConfig {
    /// Starts from the defaults.
    pub fn builder() -> HealthConfigBuilder {
        HealthConfigBuilder { config: Self::default(), has_check_interval: false }
    }

    /// Starts from these settings.
    #[cfg(feature = "supervisor")]
    pub(crate) fn into_builder(self) -> HealthConfigBuilder {
        HealthConfigBuilder { config: self, has_check_interval: true }
    }

    /// The wait before the next restart of a member that has had `restart_count` of them.
    pub fn restart_delay(&self, restart_count: u32) -> Duration {
        let seconds = self.backoff_base.powf(restart_count.into());
        Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX).min(self.max_backoff)
    }

    /// The longest gap between ticks that does not count as a pause of the monitor. It allows for a
    /// late timer, but is otherwise too short to make a punctual member stale.
    pub(crate) fn longest_gap(&self) -> Duration {
        (self.check_interval * 3 / 2).max((self.stale_threshold - self.heartbeat_interval) / 2)
    }

    /// How long members have to send a heartbeat after a pause.
    pub(crate) fn grace(&self) -> Duration {
        (self.heartbeat_interval * 2).min(self.stale_threshold)
    }
}

/// Makes a [`HealthConfig`].
#[derive(Clone, Debug)]
#[must_use]
pub struct HealthConfigBuilder {
    config: HealthConfig,
    has_check_interval: bool,
}

impl HealthConfigBuilder {
    /// The settings, or the first reason why they cannot work.
    pub fn build(self) -> Result<HealthConfig, ConfigError> {
        let mut config = self.config;
        if !self.has_check_interval {
            // With the default interval, a short threshold would be detected late.
            config.check_interval =
                (config.stale_threshold / 2).clamp(SHORTEST, config.check_interval);
        }
        let refuse = |key, reason: String| Err(ConfigError { key, reason });
        macro_rules! named {
            ($($name:ident),*) => { [$((stringify!($name), config.$name)),*] };
        }

        let durations = named![
            heartbeat_interval,
            stale_threshold,
            unresponsive_threshold,
            stuck_threshold,
            check_interval,
            max_busy,
            max_backoff,
            max_wait,
            restart_reset_after,
            mass_death_window,
            mass_death_hold,
            mass_restart_interval,
            forget_after,
            forget_idle_after
        ];
        for (key, value) in durations {
            if !(SHORTEST..=LONGEST).contains(&value) {
                return refuse(key, format!("must be from 1ms to 365 days, not {}", span(value)));
            }
        }

        let orders = [
            (named![stale_threshold, heartbeat_interval], "a punctual member would be stale"),
            (named![unresponsive_threshold, stale_threshold], "no member could be stale"),
            (named![stuck_threshold, heartbeat_interval], "a member would be stuck between beats"),
        ];
        for ([(key, long), (other, short)], harm) in orders {
            if long <= short {
                let (long, short) = (span(long), span(short));
                let reason = format!("({long}) must be longer than {other} ({short}), or {harm}");
                return refuse(key, reason);
            }
        }

        if !(config.backoff_base.is_finite() && config.backoff_base >= 1.0) {
            let reason = "must be a number from 1 up, or each wait would be shorter than the last";
            return refuse("backoff_base", reason.into());
        }
        for (key, value) in named![loop_repeats, loop_alternations] {
            if value == 1 {
                return refuse(
                    key,
                    "must be 2 or more (or 0 for never): a single step is not a loop".into(),
                );
            }
        }
        if config.mass_death_threshold == 1 {
            let reason = "must be 2 or more (or 0 for never): one death is not a mass death";
            return refuse("mass_death_threshold", reason.into());
        }
        for (key, value) in named![max_members, max_teams] {
            if value == 0 {
                return refuse(key, "must be 1 or more, or nobody could join".into());
            }
        }
        Ok(config)
    }
}
