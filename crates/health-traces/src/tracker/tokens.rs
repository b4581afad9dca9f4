//! Counts a member's tokens, in all and over the last hour.

use std::collections::VecDeque;

use chrono::{DateTime, Utc};
use health_monitor::TokenCount;

#[derive(Debug, Default)]
pub(super) struct Tokens {
    total: u64,
    /// The count of each minute that had any, oldest first.
    minutes: VecDeque<(i64, u64)>,
}

fn minute_of(time: DateTime<Utc>) -> i64 {
    time.timestamp().div_euclid(60)
}

impl Tokens {
    /// Goes on from a saved count, whose last tokens came at `last_seen` or before.
    pub(super) fn resume(saved: TokenCount, last_seen: DateTime<Utc>) -> Self {
        Self { total: saved.total, minutes: [(minute_of(last_seen), saved.last_hour)].into() }
    }

    pub(super) fn add(&mut self, tokens: u64, now: DateTime<Utc>) {
        self.total = self.total.saturating_add(tokens);
        match self.minutes.back_mut() {
            Some((minute, count)) if *minute == minute_of(now) => {
                *count = count.saturating_add(tokens);
            }
            _ => self.minutes.push_back((minute_of(now), tokens)),
        }
    }

    pub(super) fn count(&mut self, limit_per_hour: Option<u64>, now: DateTime<Utc>) -> TokenCount {
        // By distance, so that a clock that was set back keeps no count for longer than need be.
        self.minutes.retain(|(minute, _)| minute.abs_diff(minute_of(now)) < 60);
        let mut count = TokenCount::default();
        count.total = self.total;
        count.last_hour = self.minutes.iter().map(|it| it.1).fold(0, u64::saturating_add);
        count.limit_per_hour = limit_per_hour;
        count
    }
}
