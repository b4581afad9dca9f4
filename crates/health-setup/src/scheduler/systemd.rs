//! A systemd user unit, which runs the daemon.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use health_core::Environment;

use super::{Installed, MARK, Service, run, write};
use crate::{Installation, SetupError, installation::as_text};

pub(super) struct Unit<'a> {
    installation: &'a Installation,
    name: String,
    path: PathBuf,
}

impl<'a> Unit<'a> {
    pub(super) fn new(installation: &'a Installation) -> Self {
        let (env, name) = (&installation.env, installation.service_name() + ".service");
        let config = env.resolve(env.var("XDG_CONFIG_HOME").unwrap_or("~/.config"));
        Self { installation, path: config.join("systemd/user").join(&name), name }
    }

    fn systemctl(&self, args: &[&str]) -> Result<(), SetupError> {
        run(&self.installation.env, "systemctl", &[&["--user"], args].concat(), None).map(drop)
    }
}

impl Service for Unit<'_> {
    fn file(&self) -> Option<&Path> {
        Some(&self.path)
    }

    fn definition(&self, _: Duration) -> Result<String, SetupError> {
        let words = self.installation.command_line("serve")?;
        if words[0].contains(['"', '\'', '\\', '$']) {
            return Err(SetupError::Scheduler(format!(
                "systemd cannot start {}, whose path has a quote, a backslash or a dollar sign. \
                 Move it, or use --scheduler cron",
                words[0]
            )));
        }
        let command: Vec<_> = words.iter().map(|word| quoted(&word.replace('$', "$$"))).collect();
        let variables = self.installation.scheduler_variables()?.into_iter();
        let variables: Vec<_> =
            variables.map(|(name, value)| quoted(&format!("{name}={value}"))).collect();
        Ok(format!(
            include_str!("unit.service"),
            mark = MARK,
            folder = as_text(self.installation.env.home())?.replace('%', "%%"),
            variables = variables.join(" "),
            command = command.join(" "),
        ))
    }

    fn installed(&self) -> Result<Installed, SetupError> {
        let timer = self.path.with_file_name("timers.target.wants/agent-health-watchdog.timer");
        match Installed::in_file(&self.path)? {
            Installed::Nothing if timer.exists() => Ok(Installed::Users),
            installed => Ok(installed),
        }
    }

    fn is_running(&self) -> bool {
        ["is-enabled", "is-active"].iter().all(|verb| self.systemctl(&[verb, &self.name]).is_ok())
    }

    fn start(&self, definition: &str) -> Result<(), SetupError> {
        write(&self.path, Some(definition))?;
        self.systemctl(&["daemon-reload"])?;
        // By its path, since systemd may have another XDG_CONFIG_HOME than this shell.
        self.systemctl(&["enable", as_text(&self.path)?])?;
        self.systemctl(&["restart", &self.name]).map_err(|error| {
            SetupError::Scheduler(format!(
                "{error}. If another agent-health daemon has its port, stop that one. \
                 To see the cause, run: journalctl --user -u {}",
                self.name
            ))
        })
    }

    fn remove(&self) -> Result<(), SetupError> {
        self.systemctl(&["disable", "--now", &self.name])?;
        write(&self.path, None)?;
        self.systemctl(&["daemon-reload"])
    }
}

fn quoted(word: &str) -> String {
    format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"))
}

/// Whether systemd is known to stop this user's services when they log out.
pub(crate) fn ends_at_logout(env: &Environment) -> bool {
    let user = rustix::process::getuid().as_raw().to_string();
    let said = run(env, "loginctl", &["show-user", &user, "--property=Linger"], None);
    said.is_ok_and(|said| said.trim_ascii() == b"Linger=no")
}

pub(crate) fn set_linger(env: &Environment, on: bool) -> Result<(), SetupError> {
    let verb = if on { "enable-linger" } else { "disable-linger" };
    run(env, "loginctl", &["--no-ask-password", verb], None).map(drop).map_err(|error| {
        SetupError::Scheduler(format!("{error}. Run: sudo loginctl {verb} \"$USER\""))
    })
}
