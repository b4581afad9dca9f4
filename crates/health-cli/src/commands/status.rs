//! `status`: the saved report and its age. Runs no check.

use std::process::ExitCode;

use agent_health::{Clock, Report, SystemClock};
use anyhow::{Result, anyhow};
use health_core::StateError;
use health_core::support::time::ago;

use crate::{invocation::Invocation, output, report_view};

pub(crate) fn run(invocation: &Invocation) -> Result<ExitCode> {
    let report = saved_report(invocation)?;
    if invocation.global.json {
        output::print_json(&report)?;
    } else {
        output::print(text(&report))?;
    }
    Ok(report_view::exit_code(report.status()))
}

pub(super) fn saved_report(invocation: &Invocation) -> Result<Report> {
    match invocation.home().report_file().load() {
        Ok(report) => Ok(report.unwrap_or_default()),
        Err(error @ StateError::Read { .. }) => Err(error.into()),
        Err(error) => Err(anyhow!("{error}. To replace it, run: agent-health doctor")),
    }
}

fn text(report: &Report) -> String {
    let (Some(last), Some(oldest)) = (report.last_check(), report.oldest_check()) else {
        return "No check has run yet. Run: agent-health doctor\n".into();
    };
    let now = SystemClock.now();
    let mut age = format!("Last checked {}", ago(last, now));
    // A partial run leaves the other results as old as they were.
    if (last - oldest).num_minutes() > 0 {
        age += &format!("; the oldest result is from {}", ago(oldest, now));
    }
    let results = match report.checks() {
        [] => "There was nothing to check. For what can be, run: agent-health doctor\n".into(),
        _ => report_view::results(report, None),
    };
    let verdict = report_view::verdict(report.status());
    format!("{results}\n{age}\n{verdict}")
}
