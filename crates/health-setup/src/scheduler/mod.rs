//! The schedulers that can keep agent-health running, one to a file.

mod cron;
mod launchd;
mod systemd;

use std::{
    fmt,
    io::Write,
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

use health_core::{
    Environment,
    support::{process::describe_exit, text},
};
use health_edit::FileEdit;
use serde::{Deserialize, Serialize};

pub(crate) use self::{
    cron::is_daemon_seen as is_cron_seen,
    systemd::{ends_at_logout, set_linger},
};
use crate::{Installation, SetupError};

/// Marks a unit, a plist or a cron line as ours to replace and remove.
const MARK: &str = "Written by agent-health setup";

/// What starts the checks when nobody is at the keyboard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scheduler {
    /// A user unit that runs the daemon.
    Systemd,
    /// A launch agent that runs the daemon.
    Launchd,
    /// A crontab line that runs the watchdog.
    Cron,
}

/// What a scheduler has for agent-health now.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Installed {
    Nothing,
    /// The definition that `setup` wrote.
    Ours(String),
    /// One that the user wrote, which is left alone.
    Users,
}

impl Installed {
    fn in_file(path: &Path) -> Result<Self, SetupError> {
        Ok(match health_edit::read(path).map_err(SetupError::file("read", path))? {
            None => Self::Nothing,
            Some(text) if text.contains(MARK) => Self::Ours(text.to_string()),
            Some(_) => Self::Users,
        })
    }
}

/// One scheduler's way to hold a service.
pub(crate) trait Service {
    /// Where the definition is kept, if that is a file of ours.
    fn file(&self) -> Option<&Path>;
    /// The time between two rounds, if the settings ask for `interval`.
    fn period(&self, interval: Duration) -> Duration {
        interval
    }
    /// The unit, the plist or the cron line.
    fn definition(&self, interval: Duration) -> Result<String, SetupError>;
    fn installed(&self) -> Result<Installed, SetupError>;
    /// Whether it runs now, and will after a reboot.
    fn is_running(&self) -> bool;
    /// Installs the definition, and starts or restarts the service.
    fn start(&self, definition: &str) -> Result<(), SetupError>;
    /// Stops the service and removes its definition.
    fn remove(&self) -> Result<(), SetupError>;
}

impl Scheduler {
    /// The best one that works for this user, if any does. One in which they already run
    /// agent-health comes first, so that it gets no second service.
    pub(crate) fn detect(installation: &Installation) -> Option<Self> {
        let preferred = if cfg!(target_os = "macos") { Self::Launchd } else { Self::Systemd };
        let usable = [preferred, Self::Cron].into_iter();
        let usable = usable.filter(|scheduler| scheduler.check(&installation.env).is_ok());
        usable.min_by_key(|scheduler| {
            !matches!(scheduler.service(installation).installed(), Ok(Installed::Users))
        })
    }

    /// Fails if it cannot be used here.
    pub(crate) fn check(self, env: &Environment) -> Result<(), SetupError> {
        let checked = match self {
            Self::Systemd => run(env, "systemctl", &["--user", "show-environment"], None).map(drop),
            Self::Launchd => launchd::check(env),
            Self::Cron => cron::table(env).map(drop),
        };
        checked.map_err(|error| {
            SetupError::Scheduler(format!(
                "{self} cannot be used here: {error}. Choose another with --scheduler"
            ))
        })
    }

    /// Whether it keeps the daemon running, where cron starts single rounds.
    pub(crate) fn runs_daemon(self) -> bool {
        self != Self::Cron
    }

    pub(crate) fn service(self, installation: &Installation) -> Box<dyn Service + '_> {
        match self {
            Self::Systemd => Box::new(systemd::Unit::new(installation)),
            Self::Launchd => Box::new(launchd::Agent::new(installation)),
            Self::Cron => Box::new(cron::Line(installation)),
        }
    }
}

impl fmt::Display for Scheduler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Systemd => "systemd",
            Self::Launchd => "launchd",
            Self::Cron => "cron",
        })
    }
}

/// Writes a definition's file, or with `None` removes it.
fn write(path: &Path, text: Option<&str>) -> Result<(), SetupError> {
    let before = health_edit::read(path).map_err(SetupError::file("read", path))?;
    let edit = FileEdit::text(path, before, text.map(|text| text.to_owned().into()));
    Ok(FileEdit::apply_all(&[edit])?)
}

/// Runs a scheduler's own program, and returns all of its output as it is: a crontab is written back.
fn run(
    env: &Environment,
    program: &str,
    args: &[&str],
    input: Option<&[u8]>,
) -> Result<Vec<u8>, SetupError> {
    let failed = |reason: String| SetupError::Command {
        command: format!("{program} {}", args.join(" ")),
        reason,
    };
    let path = env.which(program).ok_or_else(|| failed(format!("{program} is not on PATH")))?;
    let mut command = Command::new(path);
    // Some of their messages are matched, so they must be in English.
    command.args(args).env_clear().envs(env.vars()).env("LC_ALL", "C");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let output = command.spawn().and_then(|mut child| {
        // If it refuses to read, its status says why.
        let _ = child.stdin.take().zip(input).map(|(mut stdin, input)| stdin.write_all(input));
        child.wait_with_output()
    });
    let output = output.map_err(|error| failed(error.to_string()))?;
    match text::one_line(&String::from_utf8_lossy(&output.stderr)) {
        _ if output.status.success() => Ok(output.stdout),
        said if said.is_empty() => Err(failed(format!("it {}", describe_exit(output.status)))),
        said => Err(failed(said)),
    }
}
