//! One member's open traces, and the verdict on all of them.

use std::{collections::HashMap, time::Duration};

use chrono::{DateTime, Utc};
use health_monitor::{Activity, Reason, TraceSummary};

use super::{config::TrackerConfig, log::Log, tokens::Tokens, trace::Trace};

#[derive(Debug, Default)]
pub(super) struct Member {
    pub(super) traces: HashMap<u128, Trace>,
    pub(super) tokens: Tokens,
    /// The log already says that some of its tokens cannot be counted.
    pub(super) has_lost_tokens: bool,
    pub(super) last_heard: Duration,
    pub(super) last_seen: DateTime<Utc>,
    /// When a process that was not known before first sent spans.
    pub(super) last_start: Duration,
    /// An earlier tracker's verdict, which holds until the member is heard from.
    pub(super) was_stuck: Option<Reason>,
    /// What was last handed out.
    pub(super) reported: Option<TraceSummary>,
}

impl Member {
    /// Logs the failures that no retry has overcome in time, and drops the traces that are over.
    pub(super) fn expire(&mut self, now: Duration, config: &TrackerConfig, log: &mut Log<'_>) {
        let (health, cutoff) = (&config.health, now.checked_sub(config.retry_wait));
        let mut abandoned = 0;
        self.traces.retain(|&id, trace| {
            let lifetime = if trace.is_open_ended {
                health.unresponsive_threshold()
            } else if trace.last_heard < self.last_start {
                // Its process was probably replaced, and will never send the root.
                health.stuck_threshold()
            } else if trace.last_heard + health.stuck_threshold() < self.last_heard {
                // The member has worked on since this trace became stuck.
                health.stuck_threshold() + health.forget_after()
            } else {
                Duration::MAX
            };
            let is_over = now - trace.last_heard >= lifetime;
            trace.failures.log_due(id, if is_over { Some(now) } else { cutoff }, log);
            abandoned += usize::from(is_over && !trace.is_open_ended);
            !is_over
        });
        if abandoned > 0 {
            log.abandoned(abandoned);
        }
        self.traces.shrink_to(self.traces.len() * 2);
    }

    pub(super) fn summary(
        &mut self,
        now: Duration,
        wall: DateTime<Utc>,
        config: &TrackerConfig,
    ) -> TraceSummary {
        let current = self.traces.values().filter(|trace| trace.last_heard >= self.last_start);
        let reasons = current.filter_map(|trace| trace.stuck(now, &config.health));
        let mut summary = TraceSummary::default();
        summary.stuck = reasons.max_by_key(|reason| *reason == Reason::Looping).or(self.was_stuck);
        let is_idle = self.traces.is_empty() && summary.stuck.is_none();
        summary.activity = if is_idle { Activity::Idle } else { Activity::Working };
        summary.tokens = self.tokens.count(config.tokens_per_hour, wall);
        summary.last_seen = self.last_seen;
        summary
    }
}
