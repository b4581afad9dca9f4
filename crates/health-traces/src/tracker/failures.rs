//! Decides which of a trace's failed spans are logged.
//!
//! One exception marks every span that it passes through, and a retry may yet overcome it. So a
//! failure is held until its trace ends, and is logged once.

use std::time::Duration;

use super::log::Log;
use crate::{
    failure::Failure,
    fingerprint::hash,
    operation::{Kind, Operation},
};

/// Node rounds a span's start to a millisecond, so a retry can seem to begin before the failure.
const CLOCK_SLACK_NANOS: u64 = 2_000_000;

/// What has failed. A retry must be of the same kind, except that any success carries a run on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Subject {
    Model,
    Embedding,
    Run,
}

#[derive(Debug)]
struct Unresolved {
    subject: Subject,
    /// The earliest start of a retry, by the sender's clock.
    retry_from: u64,
    /// When the trace began to fail, by the tracker's.
    since: Duration,
    identity: u64,
    /// `None` once it is logged.
    failure: Option<Box<Failure>>,
}

#[derive(Debug, Default)]
pub(super) struct Failures {
    unresolved: Option<Unresolved>,
    /// For each subject, the latest start of a span whose success overcomes its earlier failures.
    last_success: [Option<u64>; 3],
    /// It is held for a moment, in case it has ended the run too.
    tool: Option<Box<Failure>>,
    /// The same failure of a tool is not logged twice in a row.
    last_tool_error: Option<u64>,
}

impl Failures {
    /// For more spans of a trace whose failure is in the log already.
    pub(super) fn already_logged(retry_from: u64) -> Self {
        let (subject, since) = (Subject::Model, Duration::ZERO);
        let logged = Unresolved { subject, retry_from, since, identity: 0, failure: None };
        Self { unresolved: Some(logged), ..Self::default() }
    }

    /// Takes in an operation of an agent, or the root above such operations.
    pub(super) fn add(&mut self, operation: Operation, now: Duration, log: &mut Log<'_>) {
        let Operation { trace, start, end, is_root, kind, failure, .. } = operation;
        let subject = match kind {
            Kind::Model { is_embedding: true, .. } => Subject::Embedding,
            Kind::Model { .. } => Subject::Model,
            Kind::Run | Kind::Other { .. } => Subject::Run,
            Kind::Tool { .. } => {
                return failure.into_iter().for_each(|it| self.tool_failed(trace, it, log));
            }
        };
        match failure {
            Some(failure) => {
                // A call that ran beside the failed one is no retry of it.
                let retry_from = end.saturating_sub(CLOCK_SLACK_NANOS).max(start.saturating_add(1));
                self.failed(subject, failure, retry_from, now);
            }
            // OpenInference marks a root as OK whatever has happened under it.
            None if is_root && subject == Subject::Run => {}
            None => self.succeeded(subject, start),
        }
    }

    fn tool_failed(&mut self, trace: u128, failure: Box<Failure>, log: &mut Log<'_>) {
        // A tool that runs an agent passes that agent's failure on.
        if self.unresolved.as_ref().is_none_or(|it| it.identity != failure.identity) {
            self.log_tool(trace, log);
            self.tool = Some(failure);
        }
    }

    fn failed(
        &mut self,
        subject: Subject,
        mut failure: Box<Failure>,
        retry_from: u64,
        now: Duration,
    ) {
        if self.is_overcome(subject, retry_from) {
            return;
        }
        let identity = failure.identity;
        match &mut self.unresolved {
            // The spans above a failure repeat it, with less detail.
            Some(_) if subject == Subject::Run => {}
            Some(earlier) => {
                (earlier.subject, earlier.identity) = (subject, identity);
                earlier.retry_from = retry_from;
                earlier.failure = earlier.failure.take().and(Some(failure));
            }
            None => {
                if let Some(tool) = self.tool.take_if(|tool| tool.identity == identity) {
                    failure = tool;
                }
                let failure = Some(failure);
                self.unresolved =
                    Some(Unresolved { subject, retry_from, since: now, identity, failure });
            }
        }
    }

    fn succeeded(&mut self, subject: Subject, start: u64) {
        for subject in [subject, Subject::Run] {
            let last = &mut self.last_success[subject as usize];
            *last = (*last).max(Some(start));
        }
        if self.unresolved.as_ref().is_some_and(|it| self.is_overcome(it.subject, it.retry_from)) {
            self.unresolved = None;
        }
    }

    fn is_overcome(&self, subject: Subject, retry_from: u64) -> bool {
        self.last_success[subject as usize] >= Some(retry_from)
    }

    /// Logs a tool's failure, and one that has been unresolved since `cutoff` or before.
    pub(super) fn log_due(&mut self, trace: u128, cutoff: Option<Duration>, log: &mut Log<'_>) {
        self.log_tool(trace, log);
        let due = self.unresolved.as_mut().filter(|it| Some(it.since) <= cutoff);
        match due.and_then(|it| Some((it.subject, it.failure.take()?))) {
            Some((Subject::Run, failure)) => log.run_failed(trace, *failure),
            Some((_, failure)) => log.model_failed(trace, *failure),
            None => {}
        }
    }

    pub(super) fn has_failed(&self) -> bool {
        self.unresolved.is_some()
    }

    fn log_tool(&mut self, trace: u128, log: &mut Log<'_>) {
        let Some(failure) = self.tool.take() else { return };
        let error = hash((&failure.tool, failure.identity));
        if self.last_tool_error.replace(error) != Some(error) {
            log.tool_failed(trace, *failure);
        }
    }
}
