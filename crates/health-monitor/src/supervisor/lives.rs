//! One life after another, and the record of them.

use std::time::Duration;

use health_core::{Clock, SystemClock};
use tokio::time::Instant;

use super::{
    Ending, Failure, Notice, Supervisor, SupervisorError,
    life::{Death, End, Life},
    registration::Registration,
    restarts::Restarts,
    signals::Signals,
};
use crate::{Beat, HealthMonitor, Phase, Supervision, TraceSummary, registry::Message};

/// A life this long shows that what it waited for has passed.
const STEADY: Duration = Duration::from_secs(60);
/// Timers stand still while the machine sleeps, so a long wait looks at the wall clock this often.
const WAKE_PERIOD: Duration = Duration::from_secs(30);
/// Each change in the traces is a write of the record, so they are looked at only this often.
const TRACES_PERIOD: Duration = Duration::from_secs(1);

pub(super) struct Lives<'a, Tell> {
    of: &'a Supervisor,
    monitor: HealthMonitor,
    registration: Option<Registration>,
    restarts: Restarts,
    traces_due: Instant,
    tell: Tell,
}

impl<'a, Tell: FnMut(Notice)> Lives<'a, Tell> {
    pub(super) fn new(of: &'a Supervisor, monitor: HealthMonitor, mut tell: Tell) -> Self {
        let claim = |registry| Registration::claim(registry, &of.team, &of.member);
        let claimed = of.registry.as_ref().map(claim).transpose();
        let registration = claimed.map_err(|cause| tell(Notice::Unrecorded { cause }));
        let registration = registration.unwrap_or_default();
        let (restarts, traces_due) = (Restarts::default(), Instant::now());
        Self { of, monitor, registration, restarts, traces_due, tell }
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
            let death = match Life::start(of, self.restarts.count()) {
                Ok(life) => {
                    let (pid, began) = (life.pid(), Instant::now());
                    self.record(|run| {
                        (run.phase, run.started, run.pid) = (Phase::Running, started, pid);
                        (run.next_start, run.expects_beats) = (None, of.heartbeats.is_some());
                        run.traces = of.traces.as_ref().and_then(|summarize| summarize());
                    });
                    (self.tell)(Notice::Started { pid });
                    let poll = || self.poll(began.elapsed());
                    match life.watch(&monitor, check_interval, &mut signals, poll).await? {
                        End::Wanted { code } => break code,
                        End::Failed(death) => death,
                    }
                }
                Err(source) if is_first => {
                    let program = of.program.to_string_lossy().into_owned();
                    return Err(SupervisorError::Start { program, source });
                }
                // An upgrade may have taken the program away for a moment.
                Err(error) => Death::at_start(&error),
            };
            is_first = false;

            let failure = self.fail(&death)?;
            let Some(delay) = failure.restart_in else {
                let is_on_record = self.registration.as_ref().is_some_and(Registration::is_saved);
                return Ok(Ending { code: death.code, gave_up: Some(failure), is_on_record });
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

    fn fail(&mut self, death: &Death) -> Result<Failure, SupervisorError> {
        self.notice_healthy_run();
        let now = SystemClock.now();
        let failure = Failure::new(self.of, death, &self.restarts, now);
        self.monitor.record_exit(&self.of.member)?;
        // First, since the host may teach the redactor more secrets as it logs this.
        (self.tell)(Notice::Failed(failure.clone()));
        let crash = failure.to_crash(&self.of.redactor);
        let long_wait = self.restarts.is_long_wait(failure.next);
        self.record(|run| {
            (run.phase, run.long_wait, run.last_crash) = (failure.phase(), long_wait, Some(crash));
            run.next_start = failure.restart_in.map(|delay| now + delay);
        });
        Ok(failure)
    }

    /// Keeps the record true during a life, and fetches the daemon's messages.
    fn poll(&mut self, age: Duration) -> Option<(Message, String)> {
        let mut has_changed = self.notice_healthy_run();
        self.record(|run| has_changed |= age >= STEADY && std::mem::take(&mut run.long_wait));
        if has_changed {
            (self.tell)(Notice::Steady);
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
            (self.tell)(Notice::TracesChanged);
        }
    }

    /// Restores the restarts once the monitor has seen a long healthy run.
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
