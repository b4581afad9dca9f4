//! Whether to restart after a failure, and when. No I/O and no clock.

use std::time::Duration;

use health_core::Restart;

use crate::HealthConfig;

/// The first wait for a temporary cause. Each further wait is twice as long.
const FIRST_WAIT: Duration = Duration::from_secs(5);
/// Added to a stated wait, since that is often rounded down and the provider's clock may differ.
const MARGIN: Duration = Duration::from_secs(1);
/// A total wait this long is reported as an issue.
const LONG_WAIT: Duration = Duration::from_secs(300);

/// What follows a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Next {
    /// A restart after this delay, which counts against the budget.
    Restart(Duration),
    /// A restart after waiting for a temporary cause, which does not count against the budget.
    Wait(Duration),
    OutOfRestarts,
    /// The wait would go past this limit.
    OutOfTime(Duration),
    /// A restart cannot fix the cause.
    Unrecoverable,
    /// A rule has stopped the member.
    Stop,
}

/// The restarts since the last long healthy run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Restarts {
    pub(super) spent: u32,
    waits: u32,
    waited: Duration,
}

impl Restarts {
    pub(super) fn count(&self) -> u32 {
        self.spent.saturating_add(self.waits)
    }

    /// `stated` is the wait that the error message itself asks for.
    pub(super) fn next(
        &self,
        advice: Option<Restart>,
        stated: Option<Duration>,
        config: &HealthConfig,
    ) -> Next {
        match advice {
            Some(Restart::Never) => Next::Unrecoverable,
            // A budget of zero means that the program must never be restarted, even after a wait.
            Some(Restart::Later) if config.max_restart_attempts > 0 => {
                let backoff = FIRST_WAIT.saturating_mul(2_u32.saturating_pow(self.waits));
                let stated = stated.map(|stated| stated.saturating_add(MARGIN));
                let wait = backoff.min(config.max_backoff).max(stated.unwrap_or_default());
                if self.waited.saturating_add(wait) > config.max_wait {
                    return Next::OutOfTime(config.max_wait);
                }
                Next::Wait(wait)
            }
            _ if self.spent < config.max_restart_attempts => {
                Next::Restart(config.restart_delay(self.spent))
            }
            _ => Next::OutOfRestarts,
        }
    }

    /// Whether `next` is a wait that brings the total wait to `LONG_WAIT` or more.
    pub(super) fn is_long_wait(&self, next: Next) -> bool {
        matches!(next, Next::Wait(wait) if self.waited + wait >= LONG_WAIT)
    }

    pub(super) fn record(&mut self, next: Next) {
        match next {
            Next::Wait(wait) => (self.waits, self.waited) = (self.waits + 1, self.waited + wait),
            _ => self.spent += 1,
        }
    }
}

impl Next {
    pub(super) fn delay(self) -> Option<Duration> {
        match self {
            Self::Restart(delay) | Self::Wait(delay) => Some(delay),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LATER: Option<Restart> = Some(Restart::Later);

    /// The seconds before each restart, until it gives up.
    fn delays(restarts: &mut Restarts, advice: Option<Restart>) -> Vec<u64> {
        let step = || {
            let next = restarts.next(advice, None, &HealthConfig::default());
            next.delay().inspect(|_| restarts.record(next)).map(|delay| delay.as_secs())
        };
        std::iter::from_fn(step).collect()
    }

    #[test]
    fn a_cause_that_passes_is_waited_out_for_a_day_and_spends_no_budget() {
        let mut restarts = Restarts::default();
        assert!(delays(&mut restarts, Some(Restart::Never)).is_empty());
        let waits = delays(&mut restarts, LATER);
        assert_eq!(waits[..8], [5, 10, 20, 40, 80, 160, 300, 300]);
        assert!((86_100..=86_400).contains(&waits.iter().sum::<u64>()));
        assert_eq!(delays(&mut restarts, None), [1, 2, 4]);
    }

    #[test]
    fn a_stated_time_is_kept_to_within_the_limit() {
        let (restarts, config) = (Restarts::default(), HealthConfig::default());
        let next = |seconds| restarts.next(LATER, Some(Duration::from_secs(seconds)), &config);
        assert_eq!(next(1), Next::Wait(FIRST_WAIT));
        assert_eq!(next(7_200), Next::Wait(Duration::from_secs(7_201)));
        assert_eq!(next(500_000), Next::OutOfTime(config.max_wait));
        assert!(restarts.is_long_wait(next(7_200)) && !restarts.is_long_wait(next(60)));
    }
}
