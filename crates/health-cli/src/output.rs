//! Data goes to stdout, notes and logs to stderr, and colour only to a terminal.

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
};

use agent_health::Environment;
use anstream::AutoStream;
use anstyle::{AnsiColor, Style};
use serde::Serialize;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, prelude::*};

const LOG_VARIABLE: &str = "AGENT_HEALTH_LOG";

pub(crate) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(crate) const WARN: Style = AnsiColor::Yellow.on_default().bold();
pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(crate) const DIM: Style = Style::new().dimmed();

/// Prints text as it is, with no line break added. A reader that has gone away is no failure, so
/// that the exit code still tells the verdict.
pub(crate) fn print(text: impl Display) -> io::Result<()> {
    // Removing colours splits the text, and each piece would otherwise be a write of its own.
    let mut whole = AutoStream::new(Vec::new(), AutoStream::choice(&io::stdout()));
    write!(whole, "{text}")?;
    let mut stdout = io::stdout().lock();
    match stdout.write_all(&whole.into_inner()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other,
    }
}

pub(crate) fn print_json(value: &impl Serialize) -> io::Result<()> {
    print(serde_json::to_string_pretty(value)? + "\n")
}

/// One line on stderr.
pub(crate) fn note(line: impl Display) {
    // There is nowhere left to report that stderr is gone.
    let _ = writeln!(anstream::stderr(), "{line}");
}

/// Whether somebody is there to answer a question.
pub(crate) fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Asks on stderr. Anything but a yes is a no.
pub(crate) async fn confirm(question: impl Display) -> anyhow::Result<bool> {
    write!(io::stderr(), "{question} [y/N] ")?;
    // Read on a thread, so that Ctrl-C is still handled.
    let answer = tokio::task::spawn_blocking(|| io::stdin().lines().next()).await?;
    let answer = answer.transpose()?.unwrap_or_default();
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}

/// Sends the libraries' logs to stderr, at the level in `AGENT_HEALTH_LOG`. Only the first call counts.
pub(crate) fn start_logging(env: &Environment) {
    let level = env.var(LOG_VARIABLE).and_then(|level| level.parse().ok());
    let logs = tracing_subscriber::fmt().with_writer(io::stderr).with_target(false);
    // MCP clients show a server's stderr as errors, and rmcp logs every handshake.
    let usual =
        Targets::new().with_default(LevelFilter::INFO).with_target("rmcp", LevelFilter::WARN);
    let targets = level.map_or(usual, |level: LevelFilter| Targets::new().with_default(level));
    // The NATS client logs each connection attempt, and at finer levels the data that it sends.
    let nats = level.map_or(LevelFilter::OFF, |level| level.min(LevelFilter::INFO));
    let targets = targets.with_target("async_nats", nats);
    let logs = logs.with_max_level(LevelFilter::TRACE).log_internal_errors(false);
    let _ = logs.finish().with(targets).try_init();
}

/// For a command that has nothing to log by default, and little time to start.
pub(crate) fn start_logging_if_asked(env: &Environment) {
    if env.var(LOG_VARIABLE).is_some() {
        start_logging(env);
    }
}
