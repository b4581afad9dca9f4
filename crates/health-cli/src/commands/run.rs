//! `run`: supervises one agent process.

use std::{ffi::OsString, process::ExitCode};

use agent_health::monitor::supervisor::{Heartbeats, Notice, Supervisor};
use anyhow::Result;

use super::watchdog::note_mishaps;
use crate::{invocation::Invocation, output, runtime, settings::Span};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The agent's name in the error log and in alerts
    #[arg(long, value_name = "ID")]
    member: String,
    /// Its team
    #[arg(long, value_name = "NAME", default_value = "default")]
    team: String,
    /// Also expect heartbeats, and restart the agent when they stop
    #[arg(long, value_name = "SOURCE", num_args = 0..=1, default_missing_value = "notify")]
    heartbeat: Option<Source>,
    /// The silence that counts as a hang [default: unresponsive_threshold, 5m]
    #[arg(long, value_name = "DURATION", requires = "heartbeat")]
    heartbeat_timeout: Option<Span>,
    /// The time between SIGTERM and SIGKILL
    #[arg(long, value_name = "DURATION", default_value = "10s")]
    stop_timeout: Span,
    /// The program and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Source {
    /// WATCHDOG=1 sent to $NOTIFY_SOCKET, as under systemd (the default)
    Notify,
    /// Anything that it writes to stdout or stderr
    Output,
}

pub(crate) fn run(args: Args, invocation: &Invocation) -> Result<ExitCode> {
    let settings = invocation.settings()?;
    let health = invocation.builder(&settings).build();
    let config = settings.monitor.0;

    let mut command = args.command.into_iter();
    let mut supervisor = Supervisor::new(args.member, command.next().unwrap_or_default(), command)
        .team(args.team)
        .stop_timeout(args.stop_timeout.0)
        .diagnoser(health.playbooks().clone())
        .redactor(health.engine().context().redactor().clone());
    if let Some(source) = args.heartbeat {
        let source = match source {
            Source::Notify => Heartbeats::Notify,
            Source::Output => Heartbeats::Output,
        };
        let timeout = args.heartbeat_timeout.map_or(config.unresponsive_threshold(), |it| it.0);
        supervisor = supervisor.heartbeats(source, timeout);
    }
    let supervising = supervisor.config(config).run(|notice| {
        if let Notice::Failed(failure) = notice {
            health.engine().record_error(failure.to_error());
            output::note(format_args!("agent-health: {failure}"));
        }
    });
    // Not `runtime::run`, since signals are for the child.
    let ending = runtime::block_on(supervising)??;

    let Some(failure) = ending.gave_up else { return Ok(ending.code.into()) };
    runtime::run(async {
        let (about, outcome) = failure.to_alert();
        note_mishaps(&health.raise(&about, outcome).await);
        Ok(ending.code.into())
    })
}
