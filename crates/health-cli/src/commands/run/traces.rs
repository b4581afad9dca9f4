//! `run --traces`: logs the errors in a supervised child's traces, and alerts on them.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    time::{Duration, Instant},
};

use agent_health::{
    AgentHealth, Category, Environment, ErrorSeverity, NewError, Scope,
    monitor::supervisor::{Failure, Supervisor},
    traces::{MemberName, TrackerConfig},
};
use tokio::sync::watch;

use super::OBSERVER;
use crate::{
    child_traces::{ChildTraces, diagnose},
    commands::watchdog::note_mishaps,
    output,
};

/// How long an error waits for a crash of the same cause, which would be logged as well.
const CRASH_WAIT: Duration = Duration::from_secs(2);

pub(super) struct RunTraces<'a> {
    health: &'a AgentHealth,
    child: ChildTraces,
    waiting: RefCell<VecDeque<(Instant, NewError)>>,
    has_unchecked_failure: Cell<bool>,
}

impl<'a> RunTraces<'a> {
    pub(super) fn offer(
        member: MemberName,
        config: TrackerConfig,
        env: &Environment,
        health: &'a AgentHealth,
    ) -> Option<Self> {
        let child = ChildTraces::offer(member, config, env)?;
        Some(Self {
            health,
            child,
            waiting: RefCell::default(),
            has_unchecked_failure: false.into(),
        })
    }

    pub(super) fn attach(&self, supervisor: Supervisor) -> Supervisor {
        let receiver = self.child.receiver.clone();
        let supervisor = supervisor.traces(move || receiver.summary());
        self.child.variables.iter().fold(supervisor, |it, (name, value)| it.env(name, value))
    }

    /// Logs and alerts the failures in the traces until `supervising` ends.
    pub(super) async fn watch<T>(&self, supervising: impl Future<Output = T>) -> T {
        let (tick, mut ticks) = watch::channel(());
        let running = self.child.during(supervising, move |errors| {
            self.log_due(errors);
            tick.send_modify(|()| {});
        });
        let alerting = async {
            while ticks.changed().await.is_ok() {
                self.check_log().await;
            }
        };
        let (ending, ()) = tokio::join!(running, alerting);
        self.end_life(None);
        self.check_log().await;
        ending
    }

    /// Ends the traces of a child that has exited, and logs their errors. One that `crash` repeats
    /// is left out.
    pub(super) fn end_life(&self, crash: Option<&Failure>) {
        let waiting = self.waiting.take().into_iter().map(|(_, error)| error);
        let mut errors: Vec<_> = waiting.chain(self.child.receiver.end_traces()).collect();
        let kind_of = |error: &NewError| diagnose(error, self.health.playbooks()).map(|it| it.kind);
        let repeated = crash.and_then(|crash| crash.diagnosis.as_ref()).and_then(|cause| {
            errors.iter().rposition(|error| kind_of(error).is_some_and(|kind| kind == cause.kind))
        });
        if let Some(index) = repeated {
            drop(errors.remove(index));
        }
        self.log(errors);
    }

    pub(super) fn note_if_silent(&self) {
        self.child.note_if_silent();
    }

    /// Logs the errors that have waited long enough.
    fn log_due(&self, new: Vec<NewError>) {
        let mut waiting = self.waiting.borrow_mut();
        waiting.extend(new.into_iter().map(|error| (Instant::now(), error)));
        let due = waiting.partition_point(|(since, _)| since.elapsed() >= CRASH_WAIT);
        self.log(waiting.drain(..due).map(|(_, error)| error).collect());
    }

    /// Makes an issue of the failures that were logged since the last call, and alerts it.
    async fn check_log(&self) {
        if !self.has_unchecked_failure.take() {
            return;
        }
        let scope = Scope::all().category(Category::CONNECTIVITY).ids(["recent_errors"]);
        // A first failure is only a suspect, and nobody may come to look a second time.
        for _ in 0..2 {
            let dispatch = self.health.watch_in(scope.clone(), OBSERVER).await;
            note_mishaps(&dispatch);
            if dispatch.suspects.is_empty() {
                break;
            }
        }
    }

    fn log(&self, errors: Vec<NewError>) {
        let last_failure = errors.iter().rfind(|it| it.severity == ErrorSeverity::Error).cloned();
        errors.into_iter().for_each(|error| drop(self.health.engine().record_error(error)));
        let Some(failure) = last_failure else { return };
        let cause = diagnose(&failure, self.health.playbooks());
        let redactor = self.health.engine().context().redactor();
        let cause = cause.map(|it| format!(". {}", it.cleaned(redactor).cause)).unwrap_or_default();
        output::note(format_args!(
            "agent-health: a trace shows a failure{cause}. See: agent-health errors"
        ));
        self.has_unchecked_failure.set(true);
    }
}
