//! One crash or hang, as a line, an error entry and an alert.

use std::{fmt, time::Duration};

use health_core::{
    Category, CheckInfo, Diagnosis, Evidence, Exit, NewError, Outcome,
    support::{
        stderr::{last_failure, telling_line},
        text, time,
    },
};

use super::Supervisor;

const STDERR_BYTES: usize = 4_000;
/// A longer traceback is kept whole up to this, since its root comes first.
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
    /// The wait before the next start; `None` when the restarts are used up.
    pub restart_in: Option<Duration>,
    is_hang: bool,
}

impl Failure {
    pub(super) fn new(
        of: &Supervisor,
        code: u8,
        cause: &str,
        is_hang: bool,
        stderr: &[u8],
        count: u32,
    ) -> Self {
        let stderr = text::safe_text(&String::from_utf8_lossy(stderr), &of.redactor);
        let stderr = end_of(stderr.trim_end());
        let exit = if is_hang { Exit::Hung } else { Exit::from_shell(code.into()) };
        let program = of.program.to_string_lossy();
        let args: Vec<_> = of.args.iter().map(|arg| arg.to_string_lossy().into_owned()).collect();
        let evidence = Evidence::new(stderr).exit(exit).launch(&program, &args);
        let diagnosis = of.diagnoser.as_ref().and_then(|it| it.diagnose(&evidence));
        let may_restart = count < of.config.max_restart_attempts;
        Self {
            member_id: of.member.clone(),
            team: of.team.clone(),
            cause: cause.into(),
            code,
            stderr: stderr.into(),
            diagnosis: diagnosis.map(|known| Box::new(known.cleaned(&of.redactor))),
            is_hang,
            restart_count: count,
            restart_in: may_restart.then(|| of.config.restart_delay(count)),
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
        if self.is_hang { error.context("hung", true) } else { error }
    }

    /// What to [raise](health_core::alert::Alerter::raise) once the restarts are used up.
    pub fn to_alert(&self) -> (CheckInfo, Outcome) {
        let Self { member_id, team, .. } = self;
        let name = format!("Agent {member_id}");
        let outcome = Outcome::critical(format!("{}: {}", self.sequel(), self.summary()))
            .detail("team", &**team)
            .confirmed();
        let outcome = match self.diagnosis.clone() {
            Some(known) => outcome.diagnosis(*known),
            None => outcome.fix(
                "Read its crashes with `agent-health errors`, mend the cause and start it again",
            ),
        };
        (CheckInfo::new(format!("run:{team}:{member_id}"), name, Category::TEAM), outcome)
    }

    fn summary(&self) -> String {
        let happened = format!("{} {}", self.member_id, self.cause);
        // What a child last wrote before it hung may have nothing to do with that.
        let line = || telling_line(&self.stderr).filter(|_| !self.is_hang);
        match self.diagnosis.as_ref().map(|it| &*it.evidence).or_else(line).map(text::one_line) {
            Some(line) => format!("{happened}: {}", text::truncate(&line, LAST_LINE_CHARS)),
            None => happened,
        }
    }

    fn sequel(&self) -> String {
        let count = self.restart_count as usize;
        match self.restart_in {
            Some(delay) => {
                let delay = Duration::new(delay.as_secs(), delay.subsec_millis() * 1_000_000);
                format!("Restart {} in {}", count + 1, time::span(delay))
            }
            None => format!("Gave up after {}", text::count(count, "restart")),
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
        f.write_str(&self.sequel())
    }
}
