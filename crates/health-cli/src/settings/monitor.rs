//! `[monitor]`: the thresholds of team liveness and restarts.

use agent_health::monitor::{ConfigError, HealthConfig};
use serde::{Deserialize, Deserializer};

use super::values::{Span, validated};

#[derive(Default)]
pub(crate) struct Monitor(pub(crate) HealthConfig);

impl<'de> Deserialize<'de> for Monitor {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        validated::<Keys, _, _>(from)
    }
}

/// Each key is the builder's method of the same name.
macro_rules! keys {
    (durations: $($span:ident),*; numbers: $($number:ident: $kind:ty),*) => {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Keys {
            $($span: Option<Span>,)*
            $($number: Option<$kind>,)*
        }

        impl TryFrom<Keys> for Monitor {
            type Error = ConfigError;

            fn try_from(keys: Keys) -> Result<Self, ConfigError> {
                let mut config = HealthConfig::builder();
                $(if let Some(Span(value)) = keys.$span {
                    config = config.$span(value);
                })*
                $(if let Some(value) = keys.$number {
                    config = config.$number(value);
                })*
                config.build().map(Self)
            }
        }
    };
}

keys! {
    durations: heartbeat_interval, stale_threshold, unresponsive_threshold, stuck_threshold,
        check_interval, max_busy, max_backoff, max_wait, restart_reset_after, mass_death_window,
        mass_death_hold, mass_restart_interval, forget_after, forget_idle_after;
    numbers: loop_repeats: u32, loop_alternations: u32, max_restart_attempts: u32,
        backoff_base: f64, mass_death_threshold: usize, max_members: usize, max_teams: usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_threshold_is_checked_in_time() {
        let Monitor(config) =
            toml::from_str("heartbeat_interval = 1\nstale_threshold = 4").unwrap();
        assert_eq!(config.check_interval().as_secs(), 2);
    }

    #[test]
    fn the_template_shows_the_defaults() {
        let lines = include_str!("template/monitor.toml").lines();
        let keys = lines.filter_map(|line| line.strip_prefix("# ")).skip(1).collect::<Vec<_>>();
        assert!(keys.len() > 10);
        assert_eq!(toml::from_str::<Monitor>(&keys.join("\n")).unwrap().0, HealthConfig::default());
    }
}
