//! `job`: runs a command once, and records how that went.
//!
//! A fault in agent-health must never stop the command from running or change its exit code. A
//! successful run opens only the job's record and the result store, to keep the overhead low.

mod traces;

use std::{cell::LazyCell, ffi::OsString, fmt::Display, process::ExitCode};

use agent_health::{
    AgentHealth, Context, Environment, Status, Submission,
    monitor::{
        jobs::{Ending, Job, Jobs, Plan, Started, validate_name},
        supervisor::once::{Finished, run_once},
    },
};
use anyhow::Result;
use clap::Parser;

use self::traces::JobTraces;
use super::watchdog::note_mishaps;
use crate::{
    invocation::{GlobalArgs, Invocation},
    output, runtime,
    settings::{Settings, SettingsError, Span},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The job's name; its check is job:NAME
    name: String,
    /// Expect a run this long after the last has ended
    #[arg(long, value_name = "DURATION", conflicts_with = "cron")]
    every: Option<Span>,
    /// Expect a run at these times, such as "0 3 * * *"
    #[arg(long, value_name = "EXPR")]
    cron: Option<String>,
    /// The zone of those times [default: $CRON_TZ, $TZ or the machine's]
    #[arg(long, value_name = "ZONE", requires = "cron")]
    timezone: Option<String>,
    /// How long after its time a run is late [default: 5m]
    #[arg(long, value_name = "DURATION")]
    grace: Option<Span>,
    /// End the command's process group after this long, and exit 124
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Span>,
    /// Read its OpenTelemetry traces: a failure in them fails the job, even with exit 0
    #[arg(long)]
    traces: bool,
    /// The program and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// A parser for this command alone, which is much faster to build than the full one.
#[derive(Parser)]
#[command(disable_help_flag = true)]
struct JobParser {
    #[command(flatten)]
    args: Args,
    #[command(flatten)]
    global: GlobalArgs,
}

/// Parses `words` if they are a valid `job` command line. Anything else is left to the full parser.
pub(crate) fn parse_at_once(words: &[OsString]) -> Option<(Args, GlobalArgs)> {
    words.first().filter(|word| *word == "job")?;
    JobParser::try_parse_from(words).ok().map(|JobParser { args, global }| (args, global))
}

impl Args {
    fn plan(&self, env: &Environment) -> Result<Plan> {
        let plan = match (self.every, &self.cron, &self.timezone) {
            (Some(Span(period)), ..) => Plan::new().every(period),
            (None, Some(cron), Some(zone)) => Plan::new().cron(cron, Some(zone))?,
            // If the variable is not a valid time zone, use the machine's and still run the job.
            (None, Some(cron), None) => Plan::new()
                .cron(cron, env.var("CRON_TZ").or(env.var("TZ")))
                .or_else(|_| Plan::new().cron(cron, None))?,
            (None, None, _) => Plan::new(),
        };
        let plan = self.grace.iter().fold(plan, |plan, span| plan.grace(span.0));
        Ok(self.timeout.iter().fold(plan, |plan, span| plan.timeout(span.0)))
    }
}

pub(crate) fn run(args: &Args, invocation: &Invocation) -> Result<ExitCode> {
    validate_name(&args.name)?;
    let (plan, cx) = (args.plan(&invocation.env)?, Context::new(invocation.env.clone()));
    let settings = invocation.settings();
    let jobs = Jobs::in_dir(invocation.home().state_dir());
    let jobs = settings.iter().fold(jobs, |jobs, settings| settings.declare_jobs(jobs));
    let started = jobs.start(&args.name, plan.clone(), &cx).inspect_err(note_unrecorded).ok();
    let timeout = started.as_ref().map_or(plan, Started::plan).time_limit();

    let results = invocation.results(settings.as_ref().ok());
    let tracking = args.traces.then(|| settings.as_ref().map(Settings::tracker_config).ok());
    let health = LazyCell::new(|| build_health(invocation, settings));
    let traces = tracking.and_then(|config| {
        JobTraces::offer(&args.name, config.unwrap_or_default(), &invocation.real, &health)
    });
    let mut ends_an_issue = started.as_ref().is_some_and(Started::follows_failure);
    let mut submit = |submission: Submission| {
        let mut transitions = results.submit(submission).into_iter();
        let id = Job::check_id(&args.name);
        ends_an_issue |=
            transitions.any(|it| it.check_id == id && it.from.and_then(Status::severity).is_some());
    };
    let announce = || started.iter().for_each(|started| submit(started.submission(&cx)));
    let variables = traces.as_ref().map(JobTraces::variables).unwrap_or_default();
    let command = run_once(&args.command, variables, timeout, announce);
    let Finished { code, ending } = runtime::block_on(async {
        match &traces {
            Some(traces) => Box::pin(traces.watch(command, started.as_ref())).await,
            None => command.await,
        }
    })?;

    if ending.is_failure() {
        report_failure(&args.name, started, &ending, &health);
    } else if let Some(started) = started {
        let _ = started.finish(&ending, &cx, drop).map(&mut submit).inspect_err(note_unrecorded);
        if ends_an_issue {
            send(async { note_mishaps(&health.watch_job(&args.name).await) });
        }
    }
    Ok(code.into())
}

fn report_failure(name: &str, started: Option<Started>, ending: &Ending, health: &AgentHealth) {
    let cx = health.engine().context();
    let log = |error| drop(health.engine().record_error(error));
    let is_recorded = match started {
        Some(started) => started.finish(ending, cx, log).inspect_err(note_unrecorded).is_ok(),
        None => {
            ending.to_error(name, cx).into_iter().for_each(log);
            false
        }
    };
    send(async {
        note_mishaps(&if is_recorded {
            health.watch_job(name).await
        } else {
            let (about, outcome) = ending.to_alert(name, cx);
            health.raise(&about, outcome).await
        });
    });
}

/// Builds the checks and alerts. If the settings are broken, it uses only their `[alerts]`.
fn build_health(invocation: &Invocation, settings: Result<Settings, SettingsError>) -> AgentHealth {
    let settings = settings.unwrap_or_else(|error| {
        output::note(format_args!("agent-health: {}", error.brief(&invocation.env)));
        Settings::salvage_alerts(&invocation.settings_path()).unwrap_or_default()
    });
    invocation.builder(&settings).build()
}

/// Sends the alerts. A signal interrupts this, but does not change the command's exit code.
fn send(alerting: impl Future<Output = ()>) {
    let _ = runtime::run(async {
        alerting.await;
        Ok(ExitCode::SUCCESS)
    });
}

fn note_unrecorded(error: &impl Display) {
    output::note(format_args!("agent-health: this run is not recorded: {error}"));
}
