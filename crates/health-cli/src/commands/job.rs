//! `job`: runs a command once, and records how that went.
//!
//! A fault in agent-health must never stop the command from running or change its exit code. A
//! successful run opens only the job's record and the result store, to keep the overhead low.
//! The other paths are not inlined, since their large futures would cost it stack pages.

mod args;
mod traces;

use std::{cell::LazyCell, fmt::Display, process::ExitCode};

use agent_health::{
    AgentHealth, Context, Status, Submission,
    monitor::{
        jobs::{Ending, Job, Jobs, Started, validate_name},
        supervisor::once::{Finished, run_once},
    },
};
use anyhow::Result;

pub(crate) use self::args::Args;
use self::traces::JobTraces;
use super::watchdog::note_mishaps;
use crate::{
    invocation::Invocation,
    output, runtime,
    settings::{Settings, SettingsError},
};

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
    // This start may be the first to find that the last run was killed.
    started.iter().filter(|it| it.follows_failure()).for_each(|it| submit(it.submission(&cx)));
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
            report_recovery(&args.name, &health);
        }
    }
    Ok(code.into())
}

#[inline(never)]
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

#[inline(never)]
fn report_recovery(name: &str, health: &AgentHealth) {
    send(async { note_mishaps(&health.watch_job(name).await) });
}

/// Builds the checks and alerts. If the settings are broken, it uses only their `[alerts]`.
#[inline(never)]
fn build_health(invocation: &Invocation, settings: Result<Settings, SettingsError>) -> AgentHealth {
    output::start_logging(&invocation.env);
    let settings = settings.unwrap_or_else(|error| {
        output::note(format_args!("agent-health: {}", error.brief(&invocation.env)));
        let path = invocation.settings_path();
        Settings::salvage_alerts(&path)
            .unwrap_or_else(|| Settings::default().with_secrets_of(&path))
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
