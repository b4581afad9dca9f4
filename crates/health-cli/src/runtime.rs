//! Runs a command's async work, and makes sure that a signal leaves no probe running.

use std::{io, process::ExitCode, time::Duration};

use agent_health::Engine;
use anyhow::Result;
use indicatif::ProgressBar;
use tokio::signal::unix::{SignalKind, signal};

/// Runs `work` to its end, or until SIGINT, SIGTERM or SIGHUP. Either way every task is dropped
/// before this returns, which kills the process groups that they started.
pub(crate) fn run(work: impl Future<Output = Result<ExitCode>>) -> Result<ExitCode> {
    block_on(async {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        let mut hangup = signal(SignalKind::hangup())?;
        tokio::select! {
            code = work => code,
            _ = hangup.recv() => Ok(129.into()),
            _ = interrupt.recv() => Ok(130.into()),
            _ = terminate.recv() => Ok(143.into()),
        }
    })?
}

/// Runs `work` on this thread and then drops every task. Signals are left to `work`.
pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> io::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let value = runtime.block_on(work);
    // Do not wait for a pending DNS lookup, which cannot be cancelled.
    runtime.shutdown_background();
    Ok(value)
}

/// Shows on a terminal which checks `work` is still waiting for.
pub(crate) async fn with_progress<T>(engine: &Engine, work: impl Future<Output = T>) -> T {
    let spin = async {
        tokio::time::sleep(Duration::from_millis(150)).await;
        let style = indicatif::ProgressStyle::with_template("{spinner} {wide_msg}");
        let spinner = style.into_iter().fold(ProgressBar::new_spinner(), ProgressBar::with_style);
        loop {
            spinner.set_message(format!("Waiting for {}", engine.pending().join(", ")));
            spinner.tick();
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::select! {
        value = work => value,
        never = spin => never,
    }
}
