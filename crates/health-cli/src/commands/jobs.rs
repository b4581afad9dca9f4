//! `jobs`: lists the scheduled jobs, or forgets one.

use std::{process::ExitCode, sync::Arc, time::Duration};

use agent_health::{
    AgentHealth, Scope,
    monitor::jobs::{Job, JobState, OBSERVER},
};
use anyhow::{Result, bail};
use health_core::support::{text::one_line, time};
use serde_json::json;

use super::watchdog::note_mishaps;
use crate::{
    invocation::Invocation,
    output::{self, BAD, DIM, GOOD, WARN},
    runtime,
};

const NO_JOBS: &str = "No job is known. To watch one, put this before its command: \
                       agent-health job NAME --every 1d --\n";
const HEADINGS: [&str; 6] = ["JOB", "STATE", "LAST RUN", "TOOK", "RESULT", "NEXT DUE"];

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Drop a job and its runs, and close its alert
    Forget {
        /// The job's name
        name: String,
    },
}

pub(crate) fn run(args: &Args, invocation: &Invocation) -> Result<ExitCode> {
    let health = invocation.health()?;
    runtime::run(async {
        match &args.command {
            Some(Command::Forget { name }) => forget(name, &health, invocation).await,
            None => list(&health, invocation).await,
        }
    })
}

async fn list(health: &AgentHealth, invocation: &Invocation) -> Result<ExitCode> {
    // Run the job checks first, so that `status` agrees with this list and the redactor learns the
    // secrets in the schedulers' configs.
    let report = health.check(Scope::all().section("jobs").observer(OBSERVER)).await;
    let jobs = health.jobs().list(health.engine().context())?;
    if invocation.global.json {
        output::print_json(&jobs)?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut text = if jobs.is_empty() { NO_JOBS.into() } else { table(&jobs) };
    for issue in report.issues().iter().filter(|it| !it.check_id.starts_with(&Job::check_id(""))) {
        text +=
            &format!("\n{WARN}{}{WARN:#}: {}\n", one_line(&issue.name), one_line(&issue.message));
    }
    output::print(text)?;
    Ok(ExitCode::SUCCESS)
}

async fn forget(name: &str, health: &AgentHealth, invocation: &Invocation) -> Result<ExitCode> {
    let name = name.strip_prefix(&Job::check_id("")).unwrap_or(name);
    if name.starts_with("hermes:") || name.starts_with("openclaw:") {
        bail!("that job is in its scheduler's store, which is only read: pause or remove it there");
    }
    if health.jobs().is_declared(name) {
        let file = invocation.env.show(invocation.settings_path());
        bail!("{name} is declared in {file}: remove its [[jobs]] entry first");
    }
    let was_known = health.jobs().forget(name)?;
    if was_known {
        note_mishaps(&health.watch_job(name).await);
    }
    match (invocation.global.json, was_known) {
        (true, _) => output::print_json(&json!({"name": name, "forgotten": was_known}))?,
        (false, true) => output::print(format!("Forgot {name}. Its next run brings it back.\n"))?,
        (false, false) => output::note(format_args!("agent-health: there is no job {name}")),
    }
    Ok(u8::from(!was_known).into())
}

fn table(jobs: &[Arc<Job>]) -> String {
    let rows: Vec<_> = jobs.iter().map(|job| cells(job)).collect();
    let widths: [usize; 6] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).fold(HEADINGS[column].len(), usize::max)
    });
    let padded = |row: &[String; 6]| -> [String; 6] {
        std::array::from_fn(|at| format!("{:1$}", row[at], if at == 5 { 0 } else { widths[at] }))
    };
    let mut text = format!("{DIM}{}{DIM:#}\n", padded(&HEADINGS.map(Into::into)).join("  "));
    for (job, row) in jobs.iter().zip(&rows) {
        let style = match job.state {
            JobState::Ok | JobState::Running => GOOD,
            JobState::Failed | JobState::Late | JobState::Overrunning => BAD,
            _ => DIM,
        };
        let [name, state, rest @ ..] = padded(row);
        text += &format!("{name}  {style}{state}{style:#}  {}\n", rest.join("  "));
        if style == BAD {
            text += &format!("  {}\n", one_line(&job.message));
        }
    }
    text
}

fn cells(job: &Job) -> [String; 6] {
    let run = job.last_run.as_ref();
    let result = run.map(|run| match (&run.failure, run.exit_code) {
        (None, _) => "ok".into(),
        (Some(_), Some(code)) => format!("exit {code}"),
        (Some(_), None) => "failed".into(),
    });
    let cells = [
        Some(one_line(&job.name)),
        Some(job.state.to_string()),
        run.map(|run| time::minute(run.time)),
        run.and_then(|run| run.seconds).map(length),
        result,
        job.next_due.map(time::minute),
    ];
    cells.map(|cell| cell.unwrap_or_else(|| "-".into()))
}

fn length(seconds: f64) -> String {
    if seconds < 10.0 {
        format!("{seconds:.1}s")
    } else {
        time::span(Duration::from_secs(seconds as u64))
    }
}
