//! Logs the errors in a supervised child's traces.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    time::{Duration, Instant},
};

use agent_health::{
    AgentHealth, Category, ErrorSeverity, NewError, Scope, alert::Round,
    monitor::supervisor::Failure,
};

use crate::{child_traces::diagnose, commands::watchdog::note_mishaps, output};

/// How long an error waits for a crash of the same cause, which would be logged as well.
const CRASH_WAIT: Duration = Duration::from_secs(2);
/// Every `run` on a home reads the same log, so they are one observer.
const OBSERVER: &str = "run";

pub(super) struct TraceErrors<'a> {
    health: &'a AgentHealth,
    waiting: RefCell<VecDeque<(Instant, NewError)>>,
    has_unchecked_failure: Cell<bool>,
}

impl<'a> TraceErrors<'a> {
    pub(super) fn new(health: &'a AgentHealth) -> Self {
        Self { health, waiting: RefCell::default(), has_unchecked_failure: Cell::new(false) }
    }

    /// Logs the errors that have waited long enough.
    pub(super) fn log_due(&self, new: Vec<NewError>) {
        let mut waiting = self.waiting.borrow_mut();
        waiting.extend(new.into_iter().map(|error| (Instant::now(), error)));
        let due = waiting.partition_point(|(since, _)| since.elapsed() >= CRASH_WAIT);
        self.log(waiting.drain(..due).map(|(_, error)| error).collect());
    }

    /// The same for all of them, once the child has ended. One that `crash` repeats is left out.
    pub(super) fn log_all(&self, new: Vec<NewError>, crash: Option<&Failure>) {
        let waiting = self.waiting.take().into_iter().map(|(_, error)| error);
        let mut errors: Vec<_> = waiting.chain(new).collect();
        let kind_of = |error: &NewError| diagnose(error, self.health.playbooks()).map(|it| it.kind);
        let repeated = crash.and_then(|crash| crash.diagnosis.as_ref()).and_then(|cause| {
            errors.iter().rposition(|error| kind_of(error).is_some_and(|kind| kind == cause.kind))
        });
        if let Some(index) = repeated {
            errors.remove(index);
        }
        self.log(errors);
    }

    pub(super) fn has_unchecked_failure(&self) -> bool {
        self.has_unchecked_failure.get()
    }

    /// Makes an issue of the failures that were logged since the last call, and alerts it.
    pub(super) async fn check(&self) {
        if !self.has_unchecked_failure.take() {
            return;
        }
        let engine = self.health.engine();
        let scope = Scope::all().category(Category::CONNECTIVITY).ids(["recent_errors"]);
        // A first failure is only a suspect, and nobody may come to look a second time.
        for _ in 0..2 {
            let mut running = engine.start(scope.clone().unattended().observer(OBSERVER));
            let mut has_suspect = false;
            while let Some(run) = running.next().await {
                let dispatch =
                    self.health.observe(Round::of_run(OBSERVER, &run, engine.report())).await;
                has_suspect |= !dispatch.suspects.is_empty();
                note_mishaps(&dispatch);
            }
            if !has_suspect {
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
