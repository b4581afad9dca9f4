//! Starts the child again after each failure, and keeps its record up to date.

use std::time::Duration;

use health_core::{Clock, SystemClock};
use tokio::time::Instant;

use super::{
    Ending, Failure, Notice, Supervisor, SupervisorError,
    child::{Child, End, FailedExit},
    registration::Registration,
    restarts::Restarts,
    signals::Signals,
};
use crate::{Beat, HealthMonitor, Phase, Supervision, TraceSummary, registry::Message};

/// A run this long shows that a temporary cause has cleared.
const STEADY: Duration = Duration::from_secs(60);
/// Timers stand still while the machine sleeps, so a long wait looks at the wall clock this often.
const WAKE_PERIOD: Duration = Duration::from_secs(30);
/// Each change in the traces is a write of the record, so they are looked at only this often.
const TRACES_PERIOD: Duration = Duration::from_secs(1);

pub(super) struct RestartLoop<'a, OnNotice> {
    of: &'a Supervisor,
    monitor: HealthMonitor,
    registration: Option<Registration>,
    restarts: Restarts,
    traces_due: Instant,
    on_notice: OnNotice,
}

impl<'a, OnNotice: FnMut(Notice)> RestartLoop<'a, OnNotice> {
    pub(super) fn new(of: &'a Supervisor, monitor: HealthMonitor, mut on_notice: OnNotice) -> Self {
        let claim = |registry| Registration::claim(registry, &of.team, &of.member);
        let claimed = of.registry.as_ref().map(claim).transpose();
        let registration = claimed.map_err(|cause| on_notice(Notice::Unrecorded { cause }));
        let registration = registration.unwrap_or_default();
        let (restarts, traces_due) = (Restarts::default(), Instant::now());
        Self { of, monitor, registration, restarts, traces_due, on_notice }
    }

    pub(super) async fn run(
        mut self,
        check_interval: Duration,
        mut signals: Signals,
    ) -> Result<Ending, SupervisorError> {
        let (of, monitor, mut is_first) = (self.of, self.monitor.clone(), true);
        let code = loop {
            monitor.beat(&of.member, Beat::new())?;
            let started = SystemClock.now();
            self.registration.iter().for_each(Registration::discard_messages);
            let exit = match Child::start(of, self.restarts.count()) {
                Ok(child) => {
                    let (pid, began) = (child.pid(), Instant::now());
                    self.record(|run| {
                        (run.phase, run.started, run.pid) = (Phase::Running, started, pid);
                        (run.next_start, run.expects_beats) = (None, of.heartbeats.is_some());
                        run.traces = of.traces.as_ref().and_then(|summarize| summarize());
                    });
                    (self.on_notice)(Notice::Started { pid });
                    let poll = || self.poll(began.elapsed());
                    match child.watch(&monitor, check_interval, &mut signals, poll).await? {
                        End::Wanted { code } => break code,
                        End::Failed(exit) => exit,
                    }
                }
                Err(source) if is_first => {
                    let program = of.program.to_string_lossy().into_owned();
                    return Err(SupervisorError::Start { program, source });
                }
                // An upgrade may have taken the program away for a moment.
                Err(error) => FailedExit::at_start(&error),
            };
            is_first = false;

            let failure = self.fail(&exit)?;
            let Some(delay) = failure.restart_in else {
                let is_on_record = self.registration.as_ref().is_some_and(Registration::is_saved);
                return Ok(Ending { code: exit.code, gave_up: Some(failure), is_on_record });
            };
            tokio::select! {
                code = signals.told_to_stop() => break code,
                () = wait(delay) => self.restarts.record(failure.next),
            }
            monitor.record_restart(&of.member)?;
        };
        self.registration.into_iter().for_each(Registration::leave);
        Ok(Ending { code, gave_up: None, is_on_record: false })
    }

    fn fail(&mut self, exit: &FailedExit) -> Result<Failure, SupervisorError> {
        self.notice_healthy_run();
        let now = SystemClock.now();
        let failure = Failure::new(self.of, exit, &self.restarts, now);
        self.monitor.record_exit(&self.of.member)?;
        // Notify first, since the host may register more secrets while it logs this.
        (self.on_notice)(Notice::Failed(failure.clone()));
        let crash = failure.to_crash(&self.of.redactor);
        let long_wait = self.restarts.is_long_wait(failure.next);
        self.record(|run| {
            (run.phase, run.long_wait, run.last_crash) = (failure.phase(), long_wait, Some(crash));
            run.next_start = failure.restart_in.map(|delay| now + delay);
        });
        Ok(failure)
    }

    /// Updates the record while the child runs, and fetches the daemon's messages.
    fn poll(&mut self, age: Duration) -> Option<(Message, String)> {
        let mut has_changed = self.notice_healthy_run();
        self.record(|run| has_changed |= age >= STEADY && std::mem::take(&mut run.long_wait));
        if has_changed {
            (self.on_notice)(Notice::Steady);
        }
        self.follow_traces();
        self.registration.as_ref()?.receive()
    }

    fn follow_traces(&mut self) {
        let now = Instant::now();
        let Some(summarize) = self.of.traces.as_ref().filter(|_| now >= self.traces_due) else {
            return;
        };
        self.traces_due = now + TRACES_PERIOD;
        let problems = |traces: &Option<TraceSummary>| {
            traces.as_ref().map_or((None, None), |it| (it.stuck, it.tokens.exceeded_limit()))
        };
        let (summary, mut has_changed) = (summarize(), false);
        self.record(|run| {
            has_changed = problems(&run.traces) != problems(&summary);
            run.traces = summary;
        });
        if has_changed {
            (self.on_notice)(Notice::TracesChanged);
        }
    }

    /// Resets the restart count once the monitor has seen a long healthy run.
    fn notice_healthy_run(&mut self) -> bool {
        let member = self.monitor.get_health(&self.of.member);
        member.is_some_and(|it| it.restart_count == 0)
            && std::mem::take(&mut self.restarts).count() > 0
    }

    fn record(&mut self, change: impl FnOnce(&mut Supervision)) {
        let Some(registration) = &mut self.registration else { return };
        registration.update(|run| {
            (run.restart_count, run.restarts_spent) = (self.restarts.count(), self.restarts.spent);
            change(run);
        });
    }
}

/// Until either clock says that `delay` has passed.
async fn wait(delay: Duration) {
    let (deadline, wall_deadline) = (Instant::now() + delay, SystemClock.now() + delay);
    while Instant::now() < deadline && SystemClock.now() < wall_deadline {
        tokio::time::sleep_until(deadline.min(Instant::now() + WAKE_PERIOD)).await;
    }
}
