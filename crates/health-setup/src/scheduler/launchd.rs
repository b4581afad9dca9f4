//! A launch agent, which runs the daemon.

use std::{
    path::{Path, PathBuf},
    thread::sleep,
    time::{Duration, Instant},
};

use health_core::Environment;

use super::{Installed, MARK, Service, run, write};
use crate::{Installation, SetupError, installation::as_text};

/// launchd gives a service 20 s to end.
const STOP_PATIENCE: Duration = Duration::from_secs(25);

pub(super) struct Agent<'a> {
    installation: &'a Installation,
    label: String,
    path: PathBuf,
}

impl<'a> Agent<'a> {
    pub(super) fn new(installation: &'a Installation) -> Self {
        let label = installation.service_name();
        let path = installation.env.resolve(format!("~/Library/LaunchAgents/{label}.plist"));
        Self { installation, label, path }
    }

    fn launchctl(&self, verb: &str) -> Result<Vec<u8>, SetupError> {
        let target = format!("{}/{}", domain(), self.label);
        run(&self.installation.env, "launchctl", &[verb, &target], None)
    }

    /// `bootout` returns before the service is gone, and until then it cannot be loaded again.
    fn stop(&self) -> Result<(), SetupError> {
        if self.launchctl("print").is_err() {
            return Ok(());
        }
        let (stopped, start) = (self.launchctl("bootout"), Instant::now());
        while self.launchctl("print").is_ok() {
            if start.elapsed() > STOP_PATIENCE {
                stopped?;
                return Err(SetupError::Scheduler(format!("launchd does not stop {}", self.label)));
            }
            sleep(Duration::from_millis(100));
        }
        Ok(())
    }
}

impl Service for Agent<'_> {
    fn file(&self) -> Option<&Path> {
        Some(&self.path)
    }

    fn definition(&self, _: Duration) -> Result<String, SetupError> {
        let string = |text: &str| format!("    <string>{}</string>\n", escaped(text));
        let variable = |(name, value)| format!("    <key>{name}</key>\n{}", string(value));
        let Installation { env, home, .. } = self.installation;
        let words = self.installation.command_line("serve")?;
        let variables = self.installation.scheduler_variables()?;
        Ok(format!(
            include_str!("agent.plist"),
            mark = MARK,
            label = self.label,
            command = words.into_iter().map(string).collect::<String>(),
            folder = escaped(as_text(env.home())?),
            variables = variables.into_iter().map(variable).collect::<String>(),
            log = escaped(as_text(&home.join("daemon.log"))?),
        ))
    }

    fn installed(&self) -> Result<Installed, SetupError> {
        Installed::in_file(&self.path)
    }

    fn is_running(&self) -> bool {
        let printed = self.launchctl("print");
        printed.is_ok_and(|said| String::from_utf8_lossy(&said).contains("state = running"))
    }

    fn start(&self, definition: &str) -> Result<(), SetupError> {
        self.stop()?;
        write(&self.path, Some(definition))?;
        self.launchctl("enable")?;
        let args = ["bootstrap", &domain(), as_text(&self.path)?];
        run(&self.installation.env, "launchctl", &args, None).map(drop)
    }

    fn remove(&self) -> Result<(), SetupError> {
        self.stop()?;
        write(&self.path, None)
    }
}

/// The domain exists only while the user is logged in at the screen.
pub(super) fn check(env: &Environment) -> Result<(), SetupError> {
    run(env, "launchctl", &["print", &domain()], None).map(drop)
}

fn domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
