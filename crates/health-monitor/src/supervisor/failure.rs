//! One crash or hang, as a line, an error entry and an alert.

use std::{fmt, time::Duration};

use chrono::{DateTime, Utc};
use health_core::{
    CheckInfo, Diagnosis, Evidence, Exit, NewError, Outcome, Redactor, Severity,
    support::{
        stderr::{last_failure, main_error_line},
        text, time,
    },
};

use super::{
    Supervisor,
    child::FailedExit,
    restarts::{Next, Restarts},
    stated_wait::{stated_wait, zone_named},
};
use crate::{Crash, Phase, registry};

const STDERR_BYTES: usize = 4_000;
/// The limit for a traceback. It is higher, since the root cause is at a traceback's start.
const TRACEBACK_BYTES: usize = 60_000;
const LAST_LINE_CHARS: usize = 300;

/// A crash or a hang of the child. Its text is redacted.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    /// The member.
    pub member_id: String,
    /// Its team.
    pub team: String,
    /// What happened, such as `exited with status 1`.
    pub cause: String,
    /// The exit code, or 128 plus the signal. It is never 0.
    pub code: u8,
    /// The end of the child's stderr.
    pub stderr: String,
    /// Why it failed, if its stderr shows that.
    pub diagnosis: Option<Box<Diagnosis>>,
    /// The restarts before this failure.
    pub restart_count: u32,
    /// The wait before the next start; `None` when there is none.
    pub restart_in: Option<Duration>,
    pub(super) next: Next,
    time: DateTime<Utc>,
    is_hang: bool,
}

impl Failure {
    pub(super) fn new(
        of: &Supervisor,
        exit: &FailedExit,
        restarts: &Restarts,
        time: DateTime<Utc>,
    ) -> Self {
        let &FailedExit { code, ref cause, is_hang, is_final, ref stderr } = exit;
        let stderr = text::safe_text(&String::from_utf8_lossy(stderr), &of.redactor);
        let stderr = end_of(stderr.trim_end());
        let exit = if is_hang { Exit::Hung } else { Exit::from_shell(code.into()) };
        let program = of.program.to_string_lossy();
        let args: Vec<_> = of.args.iter().map(|arg| arg.to_string_lossy().into_owned()).collect();
        let evidence = Evidence::new(stderr).exit(exit).launch(&program, &args);
        let diagnosis = of.diagnoser.as_ref().and_then(|it| it.diagnose(&evidence));
        let heeded = diagnosis.as_ref().filter(|_| !of.restarts_always && !is_hang);
        let stated = heeded.and_then(|known| stated_wait(known, time, zone_named));
        let next = match is_final {
            true => Next::Stop,
            false => restarts.next(heeded.and_then(|known| known.restart), stated, &of.config),
        };
        Self {
            member_id: of.member.clone(),
            team: of.team.clone(),
            cause: cause.into(),
            code,
            stderr: stderr.into(),
            diagnosis: diagnosis.map(|known| Box::new(known.cleaned(&of.redactor))),
            is_hang,
            restart_count: restarts.count(),
            restart_in: next.delay(),
            next,
            time,
        }
    }

    /// The entry for the error log, from the source `run:<member>`.
    pub fn to_error(&self) -> NewError {
        let error = NewError::new(self.summary())
            .source(format!("run:{}", self.member_id))
            .traceback(&self.stderr)
            .context("member_id", &*self.member_id)
            .context("team", &*self.team)
            .context("exit_code", self.code)
            .context("restart_count", self.restart_count);
        let error = match self.next {
            Next::Restart(_) => error,
            Next::Wait(_) => error.context("waited_out", true),
            _ => error.context("gave_up", true),
        };
        if self.is_hang { error.context("hung", true) } else { error }
    }

    /// What to [raise](health_core::alert::Alerter::raise) when no restart follows and the failure
    /// was not [recorded](super::Ending::is_on_record).
    pub fn to_alert(&self) -> (CheckInfo, Outcome) {
        let crash = self.to_crash(&Redactor::new());
        let outcome = registry::failure(&crash, Severity::Critical, "Start it again.");
        (registry::info(&self.team, &self.member_id), outcome.detail("team", &*self.team))
    }

    pub(super) fn to_crash(&self, redactor: &Redactor) -> Crash {
        Crash {
            time: self.time,
            message: text::safe_text(&self.summary(), redactor),
            response: self.describe_next(),
            exit_code: self.code,
            diagnosis: self.diagnosis.clone().map(|known| known.cleaned(redactor)),
        }
    }

    pub(super) fn phase(&self) -> Phase {
        match self.next {
            Next::Restart(_) | Next::Wait(_) => Phase::Waiting,
            Next::Stop => Phase::Stopped,
            _ => Phase::GaveUp,
        }
    }

    fn summary(&self) -> String {
        let happened = format!("{} {}", self.member_id, self.cause);
        // Do not quote the last output of a child that hung, since it may be unrelated.
        let line = || main_error_line(&self.stderr).filter(|_| !self.is_hang);
        match self.diagnosis.as_ref().map(|it| &*it.evidence).or_else(line).map(text::one_line) {
            Some(line) => format!("{happened}: {}", text::truncate(&line, LAST_LINE_CHARS)),
            None => happened,
        }
    }

    fn describe_next(&self) -> String {
        let count = self.restart_count as usize;
        match self.next {
            Next::Restart(delay) | Next::Wait(delay) => {
                let delay = Duration::new(delay.as_secs(), delay.subsec_millis() * 1_000_000);
                format!("Restart {} in {}", count + 1, time::span(delay))
            }
            Next::OutOfRestarts => format!("Gave up after {}", text::count(count, "restart")),
            Next::OutOfTime(limit) => {
                format!("Gave up, as it did not clear within max_wait ({})", time::span(limit))
            }
            Next::Unrecoverable => "Gave up, as a restart cannot fix that".into(),
            Next::Stop => "Stopped for good".into(),
        }
    }
}

fn end_of(stderr: &str) -> &str {
    let crashes = last_failure(stderr).into_iter().filter(|passage| !passage.frames.is_empty());
    let length = crashes.map(|crash| stderr.len() - crash.offset).max().unwrap_or(0);
    let length = length.clamp(STDERR_BYTES, TRACEBACK_BYTES);
    &stderr[stderr.ceil_char_boundary(stderr.len().saturating_sub(length))..]
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}. ", self.member_id, self.cause)?;
        if let Some(known) = &self.diagnosis {
            write!(f, "{}. ", known.cause)?;
        }
        f.write_str(&self.describe_next())
    }
}
