//! One open trace: whether it makes progress, and how many tokens it has used.

use std::{collections::VecDeque, time::Duration};

use health_monitor::{HealthConfig, LoopDetector, Reason};

use super::{failures::Failures, log::Log};
use crate::operation::{Kind, Operation};

/// How many spans can wait at one time for what their children have shown.
const WAITING_PARENTS: usize = 16;
/// So many steps in a row that were all seen lately are a long cycle.
const CYCLE_STEPS: u32 = 8;

/// What a span needs to know of its children, which arrive before it.
#[derive(Clone, Copy, Debug, Default)]
struct Children {
    /// The status of the last one, if that was a failed HTTP request.
    error_status: Option<u16>,
    /// Two libraries can each record the same model call, one inside the other.
    has_counted_tokens: bool,
}

/// What is remembered of a trace that has ended, in case more of its spans come.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ended {
    /// By the sender's clock.
    at: u64,
    has_failed: bool,
}

#[derive(Debug, Default)]
pub(super) struct Trace {
    pub(super) last_heard: Duration,
    /// No root is certain to come, so silence means that it is over.
    pub(super) is_open_ended: bool,
    /// When its root ended, by the sender's clock.
    ended_at: Option<u64>,
    has_agent_spans: bool,
    steps: LoopDetector,
    is_looping: bool,
    is_loop_logged: bool,
    /// Since when no step was new, and how many there have been.
    repeats: Option<(Duration, u32)>,
    parents: VecDeque<(u64, Children)>,
    pub(super) failures: Failures,
}

impl Trace {
    /// For spans that come after their root, as those of a background task do.
    pub(super) fn after(ended: Ended) -> Self {
        let logged = ended.has_failed.then(|| Failures::already_logged(ended.at));
        let (failures, ended_at) = (logged.unwrap_or_default(), Some(ended.at));
        Self { is_open_ended: true, ended_at, failures, ..Self::default() }
    }

    /// Takes in a span, and returns the tokens to count for it.
    pub(super) fn add(
        &mut self,
        mut operation: Operation,
        now: Duration,
        config: &HealthConfig,
        log: &mut Log<'_>,
    ) -> u64 {
        self.last_heard = now;
        self.is_open_ended |= operation.is_event;
        if operation.is_root {
            self.ended_at = Some(operation.end);
        } else if self.ended_at.is_some_and(|end| operation.start > end) {
            (self.ended_at, self.is_open_ended) = (None, true);
        }

        let children = self.take_children(operation.id);
        let (mut for_parent, mut counted) = (Children { error_status: None, ..children }, 0);
        match &operation.kind {
            Kind::Model { tokens, .. } => {
                counted = if children.has_counted_tokens { 0 } else { *tokens };
                for_parent.has_counted_tokens |= counted > 0;
            }
            Kind::Tool { name, step } => {
                self.add_step(*step, now, config);
                if self.is_looping && !std::mem::replace(&mut self.is_loop_logged, true) {
                    log.looping(operation.trace, name);
                }
            }
            Kind::Other { error_status } => for_parent.error_status = *error_status,
            Kind::Run => {}
        }
        self.tell_parent(operation.parent, for_parent);

        if let (Kind::Model { .. }, Some(failure)) = (&operation.kind, &mut operation.failure) {
            failure.http_status = failure.http_status.or(children.error_status);
        }
        // A failed request of the program's own is no failure of an agent.
        let is_agent_span = !matches!(operation.kind, Kind::Other { .. });
        self.has_agent_spans |= is_agent_span;
        if is_agent_span || (operation.is_root && self.has_agent_spans) {
            self.failures.add(operation, now, log);
        }
        counted
    }

    fn add_step(&mut self, step: Option<u32>, now: Duration, config: &HealthConfig) {
        let is_new = match step {
            Some(step) => self.steps.push(step),
            None => {
                self.steps = LoopDetector::default();
                true
            }
        };
        self.is_looping = self.steps.is_loop(config);
        let (since, count) = self.repeats.unwrap_or((now, 0));
        self.repeats = (!is_new).then_some((since, count.saturating_add(1)));
    }

    fn take_children(&mut self, id: u64) -> Children {
        let index = self.parents.iter().position(|(parent, _)| *parent == id);
        index.and_then(|index| self.parents.remove(index)).unwrap_or_default().1
    }

    fn tell_parent(&mut self, parent: u64, mut news: Children) {
        news.has_counted_tokens |= self.take_children(parent).has_counted_tokens;
        if parent != 0 && (news.has_counted_tokens || news.error_status.is_some()) {
            self.parents.truncate(WAITING_PARENTS - 1);
            self.parents.push_front((parent, news));
        }
    }

    pub(super) fn ended(&self) -> Option<Ended> {
        Some(Ended { at: self.ended_at?, has_failed: self.failures.has_failed() })
    }

    pub(super) fn stuck(&self, now: Duration, config: &HealthConfig) -> Option<Reason> {
        let is_long = |span: Duration| span >= config.stuck_threshold();
        let is_silent = !self.is_open_ended && is_long(now - self.last_heard);
        let is_cycling = (self.repeats)
            .is_some_and(|(since, count)| count >= CYCLE_STEPS && is_long(self.last_heard - since));
        if self.is_looping {
            Some(Reason::Looping)
        } else {
            (is_silent || is_cycling).then_some(Reason::NoProgress)
        }
    }
}
