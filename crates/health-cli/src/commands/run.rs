//! `run`: supervises one agent process.

mod traces;

use std::{ffi::OsString, process::ExitCode, time::Duration};

use agent_health::{
    AgentHealth, Category, Environment, Scope,
    monitor::supervisor::{Heartbeats, Notice, Supervisor},
    traces::MemberName,
};
use anyhow::Result;
use tokio::sync::watch;

use self::traces::RunTraces;
use super::watchdog::note_mishaps;
use crate::{daemon_client, invocation::Invocation, output, runtime, settings::Span};

/// All `run` processes with the same home read the same records and log, so they are one observer.
const OBSERVER: &str = "run";
const LEAVE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The agent's name in the error log and in alerts [default with --traces: $OTEL_SERVICE_NAME,
    /// or its script's name]
    #[arg(long, value_name = "ID", required_unless_present = "traces")]
    member: Option<String>,
    /// Its team [default: default]
    #[arg(long, value_name = "NAME")]
    team: Option<String>,
    /// Watch it through its OpenTelemetry traces, for loops, hangs, errors and tokens
    #[arg(long)]
    traces: bool,
    /// Also expect heartbeats, and restart the agent when they stop
    #[arg(long, value_name = "SOURCE", num_args = 0..=1, default_missing_value = "notify")]
    heartbeat: Option<Source>,
    /// How long without a heartbeat counts as a hang [default: unresponsive_threshold, 5m]
    #[arg(long, value_name = "DURATION", requires = "heartbeat")]
    heartbeat_timeout: Option<Span>,
    /// The time between SIGTERM and SIGKILL
    #[arg(long, value_name = "DURATION", default_value = "10s")]
    stop_timeout: Span,
    /// When to restart it
    #[arg(long, value_name = "RULE", default_value = "by-cause")]
    restart: Restart,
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

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Restart {
    /// Never for a cause that a restart cannot fix, and after a longer wait for a temporary one
    ByCause,
    /// After 1, 2 and 4 s, whatever the cause
    Always,
}

impl Args {
    /// The team and the member.
    fn names(&self, env: &Environment) -> (String, String) {
        let traced = self.traces.then(|| MemberName::of_child(env, &self.command));
        let (team, id) = traced.as_ref().map_or(("default", ""), |it| (&it.team, &it.id));
        (self.team.as_deref().unwrap_or(team).into(), self.member.as_deref().unwrap_or(id).into())
    }
}

pub(crate) fn run(args: Args, invocation: &Invocation) -> Result<ExitCode> {
    let (team, member) = &args.names(&invocation.real);
    let settings = invocation.settings()?;
    let health = invocation.builder(&settings).build();
    let config = settings.monitor.0.clone();
    let daemon_url = {
        let invocation = invocation.clone();
        move || daemon_client::running_at(&invocation)
    };
    if !settings.reactions(&invocation.env).is_empty() && daemon_url().is_none() {
        output::note(
            "agent-health: [[reactions]] need a daemon. Start one with: agent-health serve",
        );
    }

    let mut command = args.command.into_iter();
    let mut supervisor = Supervisor::new(member, command.next().unwrap_or_default(), command)
        .team(team)
        .state_dir(health.home().state_dir())
        .daemon_url(daemon_url.clone())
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
    if args.restart == Restart::Always {
        supervisor = supervisor.restart_always();
    }
    let health = &health;
    let traces = args.traces.then(|| {
        let name = MemberName::new(team, member);
        RunTraces::offer(name, settings.tracker_config(), &invocation.real, health)
    });
    let traces = traces.as_ref().and_then(Option::as_ref);
    supervisor = traces.iter().fold(supervisor, |supervisor, traces| traces.attach(supervisor));

    let (changed, mut changes) = watch::channel(());
    let supervising = supervisor.config(config).run(move |notice| match notice {
        Notice::Failed(failure) => {
            traces.iter().for_each(|traces| traces.end_life(Some(&failure)));
            health.engine().record_error(failure.to_error());
            output::note(format_args!("agent-health: {failure}"));
            changed.send_modify(|()| {});
        }
        Notice::Unrecorded { cause, .. } => {
            output::note(format_args!("agent-health: checks will not show {member}: {cause}"));
        }
        _ => changed.send_modify(|()| {}),
    });
    let supervising = async {
        match traces {
            Some(traces) => traces.watch(supervising).await,
            None => supervising.await,
        }
    };
    let reporting = async {
        while changes.changed().await.is_ok() {
            report_members(health).await;
        }
    };
    // Not `runtime::run`, since signals are for the child.
    let (ending, ()) = runtime::block_on(async {
        save_earlier_kill(health).await;
        tokio::join!(supervising, reporting)
    })?;
    let ending = ending?;
    traces.iter().filter(|_| ending.gave_up.is_none()).for_each(|traces| traces.note_if_silent());

    runtime::run(async {
        match ending.gave_up {
            Some(_) if ending.is_on_record => {}
            Some(failure) => {
                let (about, outcome) = failure.to_alert();
                note_mishaps(&health.raise(&about, outcome).await);
            }
            None => {
                // Notify the daemon too. It may know the member only from heartbeats, if the run
                // was short or it uses another home.
                if let Some(Ok(client)) =
                    daemon_url().map(|_| daemon_client::find(invocation, &settings))
                {
                    let _ = client.timeout(LEAVE_TIMEOUT).leave(team, member).await;
                }
                report_members(health).await;
            }
        }
        Ok(ending.code.into())
    })
}

/// A killed `run` shows only in its free lock, so the history must get it before that is taken
/// again. Nothing is sent, since the failure is about to end.
async fn save_earlier_kill(health: &AgentHealth) {
    if health.current().issues().iter().any(|issue| issue.category == Category::TEAM) {
        health.check(Scope::all().category(Category::TEAM).unattended().observer(OBSERVER)).await;
    }
}

/// Checks the members in the registry, saves the results and sends the alerts that are due.
pub(super) async fn report_members(health: &AgentHealth) {
    note_mishaps(&health.watch_in(Scope::all().category(Category::TEAM), OBSERVER).await);
}
