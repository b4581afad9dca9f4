//! One crash or hang, as a line, an error entry and an alert.

use std::{fmt, time::Duration};

use health_core::{
    Category, CheckInfo, NewError, Outcome,
    support::{stderr::telling_line, text, time},
};

use super::Supervisor;

const STDERR_BYTES: usize = 4_000;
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
    /// The restarts before this failure.
    pub restart_count: u32,
    /// The wait before the next start; `None` when the restarts are used up.
    pub restart_in: Option<Duration>,
}

impl Failure {
    pub(super) fn new(of: &Supervisor, code: u8, cause: &str, stderr: &[u8], count: u32) -> Self {
        let stderr = text::safe_text(&String::from_utf8_lossy(stderr), &of.redactor);
        let stderr = stderr.trim_end();
        let start = stderr.ceil_char_boundary(stderr.len().saturating_sub(STDERR_BYTES));
        let may_restart = count < of.config.max_restart_attempts;
        Self {
            member_id: of.member.clone(),
            team: of.team.clone(),
            cause: cause.into(),
            code,
            stderr: stderr[start..].into(),
            restart_count: count,
            restart_in: may_restart.then(|| of.config.restart_delay(count)),
        }
    }

    /// The entry for the error log, from the source `run:<member>`.
    pub fn to_error(&self) -> NewError {
        NewError::new(self.summary())
            .source(format!("run:{}", self.member_id))
            .traceback(&self.stderr)
            .context("member_id", &*self.member_id)
            .context("team", &*self.team)
            .context("exit_code", self.code)
            .context("restart_count", self.restart_count)
    }

    /// What to [raise](health_core::alert::Alerter::raise) once the restarts are used up.
    pub fn to_alert(&self) -> (CheckInfo, Outcome) {
        let Self { member_id, team, .. } = self;
        let name = format!("Agent {member_id}");
        let outcome = Outcome::critical(format!("{}: {}", self.sequel(), self.summary()))
            .fix("Read its crashes with `agent-health errors`, mend the cause and start it again")
            .detail("team", &**team)
            .confirmed();
        (CheckInfo::new(format!("run:{team}:{member_id}"), name, Category::TEAM), outcome)
    }

    fn summary(&self) -> String {
        let happened = format!("{} {}", self.member_id, self.cause);
        match telling_line(&self.stderr).map(text::one_line) {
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

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}. {}", self.member_id, self.cause, self.sequel())
    }
}
