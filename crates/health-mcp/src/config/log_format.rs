//! Describes where and how a client logs its attempts to start a server.

use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};

pub(crate) struct Logs {
    /// `${VAR:-default}` and `~` are expanded.
    pub(crate) folders: &'static [&'static str],
    /// Globs under those folders, for a server's name and project. The first that matches counts.
    pub(crate) patterns: fn(&str, Option<&Path>) -> Vec<String>,
    /// Parses one log line, for the server with this name.
    pub(crate) read: fn(line: &str, name: &str) -> Option<Logged>,
}

pub(crate) struct Logged {
    pub(crate) event: Event,
    /// Only where the log has it in UTC.
    pub(crate) time: Option<DateTime<Utc>>,
    /// The client's working folder, where the log has it.
    pub(crate) folder: Option<PathBuf>,
}

pub(crate) enum Event {
    Started,
    Connected,
    /// A failure, with the client's message.
    Failed(String),
    /// The server's stderr.
    Stderr(String),
}

impl From<Event> for Logged {
    fn from(event: Event) -> Self {
        Self { event, time: None, folder: None }
    }
}

/// Reads `2026-01-31 09:30:00.123 [level] text`, as editors of VS Code's family log, by the phrases
/// that mark a start, a connection and a failure.
pub(super) fn editor_line(
    line: &str,
    [started, connected, failed]: [&[&str]; 3],
) -> Option<Logged> {
    let (_, text) = line.split_once("] ").filter(|_| line.starts_with(|c: char| c.is_numeric()))?;
    let has = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    let event = match text.strip_prefix(STDERR_MARK) {
        Some(said) => Event::Stderr(said.into()),
        None if has(failed) => Event::Failed(text.into()),
        None if has(connected) => Event::Connected,
        None if has(started) => Event::Started,
        None => return None,
    };
    Some(event.into())
}

/// VS Code puts this before each line of a server's stderr, which it logs as a warning.
pub(crate) const STDERR_MARK: &str = "[server stderr] ";
