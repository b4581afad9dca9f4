//! Runs an agent in any language as a child process, and restarts it when it crashes or hangs.
//!
//! This is what `agent-health run` does. It stands in for its child, so it takes over the
//! process's signals for good, and shares its stdio and its terminal.
//!
//! ```no_run
//! use health_monitor::supervisor::{Notice, Supervisor};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let ending = Supervisor::new("coder", "python3", ["agent.py"])
//!     .run(|notice| {
//!         if let Notice::Failed(failure) = notice {
//!             eprintln!("{failure}");
//!         }
//!     })
//!     .await?;
//! std::process::exit(ending.code.into());
//! # }
//! ```

mod child;
mod failure;
mod notify;
#[cfg(feature = "jobs")]
#[doc(hidden)]
pub mod once;
mod output;
mod registration;
mod restart_loop;
mod restarts;
mod signals;
mod stated_wait;
mod terminal;
mod unix;

use std::{ffi::OsString, io, path::Path, sync::Arc, time::Duration};

use health_core::{Diagnoser, Redactor};

pub use self::failure::Failure;
use self::{restart_loop::RestartLoop, signals::Signals};
use crate::{
    ConfigError, HealthConfig, HealthMonitor, MonitorError, Registry, TraceSummary, validate_id,
};

/// Stands in for no timeout.
const YEAR: Duration = Duration::from_secs(365 * 86_400);

/// What counts as a beat of the child.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Heartbeats {
    /// `WATCHDOG=1` sent to `$NOTIFY_SOCKET`, as under systemd.
    Notify,
    /// Any byte on stdout or stderr.
    Output,
}

/// The events that a supervisor reports to its host.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Notice {
    /// The child runs.
    #[non_exhaustive]
    Started {
        /// Its process id, which is also that of its group.
        pid: u32,
    },
    /// The child has crashed, or hung and was ended.
    Failed(Failure),
    /// The child has run for long enough that its earlier failures no longer count.
    Steady,
    /// A problem in the child's [traces](Supervisor::traces) has begun, changed or ended.
    TracesChanged,
    /// No record of the member can be kept in the [state folder](Supervisor::state_dir).
    #[non_exhaustive]
    Unrecorded {
        /// Why not.
        cause: String,
    },
}

/// How supervision ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ending {
    /// What to exit with: the child's code, or 128 plus the signal that ended it.
    pub code: u8,
    /// The last failure, if no restart follows it.
    pub gave_up: Option<Failure>,
    /// Whether that failure is in the [state folder](Supervisor::state_dir), as an issue.
    pub is_on_record: bool,
}

/// Why supervision could not begin or go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SupervisorError {
    /// The member's id or the team's name is refused.
    #[error(transparent)]
    Name(#[from] MonitorError),
    /// The heartbeat timeout is out of range.
    #[error("the heartbeat timeout must be from 10ms to 365 days")]
    Timeout,
    /// The program could not be started the first time.
    #[error("cannot start {program}: {source}")]
    #[non_exhaustive]
    Start {
        /// The program.
        program: String,
        /// What the system said.
        source: io::Error,
    },
    /// The system refused something that supervision needs.
    #[error("cannot supervise: {0}")]
    System(#[from] io::Error),
}

/// Supervises one child process.
#[derive(Clone)]
#[must_use]
pub struct Supervisor {
    member: String,
    team: String,
    program: OsString,
    args: Vec<OsString>,
    config: HealthConfig,
    heartbeats: Option<(Heartbeats, Duration)>,
    stop_timeout: Duration,
    redactor: Redactor,
    diagnoser: Option<Arc<dyn Diagnoser>>,
    restarts_always: bool,
    registry: Option<Registry>,
    daemon_url: Option<Arc<dyn Fn() -> Option<String> + Send + Sync>>,
    variables: Vec<(OsString, OsString)>,
    traces: Option<Arc<dyn Fn() -> Option<TraceSummary> + Send + Sync>>,
}

impl Supervisor {
    /// Supervises `program` as a member of the team `default`. It inherits this process's
    /// variables and working folder.
    pub fn new(
        member: impl Into<String>,
        program: impl Into<OsString>,
        args: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Self {
        Self {
            member: member.into(),
            team: "default".into(),
            program: program.into(),
            args: args.into_iter().map(Into::into).collect(),
            config: HealthConfig::default(),
            heartbeats: None,
            stop_timeout: Duration::from_secs(10),
            redactor: Redactor::new(),
            diagnoser: None,
            restarts_always: false,
            registry: None,
            daemon_url: None,
            variables: Vec::new(),
            traces: None,
        }
    }

    /// Names the member's team.
    pub fn team(self, team: impl Into<String>) -> Self {
        Self { team: team.into(), ..self }
    }

    /// Sets the number of restarts, their backoff, and the healthy run that restores them.
    pub fn config(self, config: HealthConfig) -> Self {
        Self { config, ..self }
    }

    /// Expects beats, and restarts a child that sends none for `timeout`.
    pub fn heartbeats(self, source: Heartbeats, timeout: Duration) -> Self {
        Self { heartbeats: Some((source, timeout)), ..self }
    }

    /// Sets how long the child has between SIGTERM and SIGKILL. The default is 10 s.
    pub fn stop_timeout(self, stop_timeout: Duration) -> Self {
        Self { stop_timeout: stop_timeout.min(YEAR), ..self }
    }

    /// Sets the redactor for the text of a [`Failure`].
    pub fn redactor(self, redactor: Redactor) -> Self {
        Self { redactor, ..self }
    }

    /// Sets the diagnoser for a [`Failure`]. Whether and when to restart depends on its cause.
    pub fn diagnoser(self, diagnoser: impl Diagnoser + 'static) -> Self {
        Self { diagnoser: Some(Arc::new(diagnoser)), ..self }
    }

    /// Restarts within the budget whatever the cause: it neither gives up early nor waits longer.
    pub fn restart_always(self) -> Self {
        Self { restarts_always: true, ..self }
    }

    /// Keeps a record of the member in this state folder. Checks read it there, and a daemon adds
    /// the member to its team and applies its rules.
    pub fn state_dir(self, dir: impl AsRef<Path>) -> Self {
        Self { registry: Some(Registry::in_dir(dir)), ..self }
    }

    /// Asks `locate` before each start, and gives its answer to the child as `AGENT_HEALTH_URL`.
    pub fn daemon_url(self, locate: impl Fn() -> Option<String> + Send + Sync + 'static) -> Self {
        Self { daemon_url: Some(Arc::new(locate)), ..self }
    }

    /// Sets a variable for the child.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// Calls `summarize` about once a second, and keeps its answer in the member's record. Checks
    /// and a daemon's rules then see a child whose traces are stuck.
    pub fn traces(
        self,
        summarize: impl Fn() -> Option<TraceSummary> + Send + Sync + 'static,
    ) -> Self {
        Self { traces: Some(Arc::new(summarize)), ..self }
    }

    /// Runs the child until it succeeds, is told to stop, or is given up on.
    pub async fn run(self, on_notice: impl FnMut(Notice)) -> Result<Ending, SupervisorError> {
        validate_id(&self.team)?;
        validate_id(&self.member)?;
        self.redactor.learn_arguments(
            [&self.program].into_iter().chain(&self.args).map(|arg| arg.to_string_lossy()),
        );
        let config = self.watch_config().map_err(|_| SupervisorError::Timeout)?;
        let (check_interval, signals) = (config.check_interval, Signals::take_over()?);
        RestartLoop::new(&self, HealthMonitor::new(config), on_notice)
            .run(check_interval, signals)
            .await
    }

    /// Thresholds under which the child is healthy until the timeout, and then unresponsive.
    fn watch_config(&self) -> Result<HealthConfig, ConfigError> {
        let timeout = self.heartbeats.map_or(YEAR, |(_, timeout)| timeout);
        let shortest = timeout.min(self.config.restart_reset_after.max(Duration::from_secs(1)));
        (self.config.clone().into_builder())
            .heartbeat_interval(timeout / 2)
            .stale_threshold(timeout - timeout / 100)
            .unresponsive_threshold(timeout)
            .check_interval(self.config.check_interval.min(shortest / 10))
            .stuck_threshold(YEAR)
            .build()
    }
}

impl std::fmt::Debug for Supervisor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // The arguments may hold secrets.
        f.debug_struct("Supervisor").field("member", &self.member).finish_non_exhaustive()
    }
}
