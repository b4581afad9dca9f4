//! One line in the user's crontab, which runs the watchdog.

use std::{fs, path::Path, time::Duration};

use health_core::{Environment, support::text::shell_word};

use super::{Installed, MARK, Service, run};
use crate::{Installation, SetupError, installation::as_text};

/// The steps that divide an hour, so that all gaps are the same.
const MINUTES: [u64; 12] = [1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30, 60];

pub(super) struct Line<'a>(pub(super) &'a Installation);

impl Line<'_> {
    fn comment(&self) -> String {
        format!(" # {MARK}: {}", self.0.service_name())
    }

    fn is_ours(&self, line: &[u8]) -> bool {
        line.trim_ascii_end().ends_with(self.comment().as_bytes())
    }

    /// Writes the table with `line` in place of ours.
    fn replace(&self, line: Option<&str>) -> Result<(), SetupError> {
        let env = &self.0.env;
        let old = table(env)?;
        let others = old.split_inclusive(|byte| *byte == b'\n').filter(|it| !self.is_ours(it));
        let mut new = others.collect::<Vec<_>>().concat();
        if let Some(line) = line {
            new.extend(new.last().is_some_and(|last| *last != b'\n').then_some(b'\n'));
            new.extend(format!("{line}\n").bytes());
        }
        match new.as_slice() {
            new if new == old => Ok(()),
            [] => run(env, "crontab", &["-r"], None).map(drop),
            new => run(env, "crontab", &["-"], Some(new)).map(drop),
        }
    }
}

impl Service for Line<'_> {
    fn file(&self) -> Option<&Path> {
        None
    }

    fn period(&self, interval: Duration) -> Duration {
        let minutes = MINUTES.into_iter().rfind(|minutes| minutes * 60 <= interval.as_secs());
        Duration::from_secs(minutes.unwrap_or(1) * 60)
    }

    fn definition(&self, interval: Duration) -> Result<String, SetupError> {
        let minute = match self.period(interval).as_secs() / 60 {
            1 => "*".into(),
            60 => "0".into(),
            step => format!("*/{step}"),
        };
        let variables = self.0.scheduler_variables()?.into_iter();
        let variables = variables.map(|(name, value)| format!("{name}={}", word(value)));
        let words = variables.chain(self.0.command_line("watchdog")?.into_iter().map(word));
        let (folder, command) = (word(as_text(self.0.env.home())?), words.collect::<Vec<_>>());
        Ok(format!("{minute} * * * * cd {folder} && {}{}", command.join(" "), self.comment()))
    }

    fn installed(&self) -> Result<Installed, SetupError> {
        let table = table(&self.0.env)?;
        let table = String::from_utf8_lossy(&table);
        let active = || table.lines().filter(|line| !line.trim_start().starts_with('#'));
        let is_watchdog = |line: &str| {
            let mut words = line.split_whitespace().map(|word| word.trim_matches(['"', '\'']));
            !line.contains(MARK)
                && words.any(|word| word.ends_with("agent-health"))
                && words.take_while(|word| *word != "job").any(|word| word == "watchdog")
        };
        Ok(match active().find(|line| self.is_ours(line.as_bytes())) {
            Some(line) => Installed::Ours(line.into()),
            None if active().any(is_watchdog) => Installed::Users,
            None => Installed::Nothing,
        })
    }

    fn is_running(&self) -> bool {
        true
    }

    fn start(&self, definition: &str) -> Result<(), SetupError> {
        self.replace(Some(definition))
    }

    fn remove(&self) -> Result<(), SetupError> {
        self.replace(None)
    }
}

/// The user's crontab. Any failure but "there is none" is an error, or the next write would erase it.
pub(super) fn table(env: &Environment) -> Result<Vec<u8>, SetupError> {
    let is_none = |said: &str| {
        said.contains("no crontab for")
            // BusyBox
            || (said.contains("can't open") && said.contains("No such file"))
    };
    match run(env, "crontab", &["-l"], None) {
        Err(SetupError::Command { reason, .. }) if is_none(&reason) => Ok(Vec::new()),
        listed => listed,
    }
}

/// Most crons end the command at a `%`. Outside quotes, `\%` is right both for those and for the rest.
fn word(text: &str) -> String {
    let quoted = |part: &str| if part.is_empty() { String::new() } else { shell_word(part) };
    text.split('%').map(quoted).collect::<Vec<_>>().join(r"\%")
}

/// A container or WSL often has `crontab` and no daemon. There is no telling without `/proc`, or
/// when that hides other users' processes.
pub(crate) fn is_daemon_seen() -> bool {
    let Ok(processes) = fs::read("/proc/1/cmdline").and_then(|_| fs::read_dir("/proc")) else {
        return true;
    };
    processes.flatten().filter_map(|it| fs::read(it.path().join("cmdline")).ok()).any(|words| {
        let mut start = words.split(|byte| *byte == 0).take(2);
        start.any(|word| word.ends_with(b"cron") || word.ends_with(b"crond"))
    })
}
