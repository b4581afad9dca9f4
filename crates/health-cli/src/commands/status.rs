//! `status`: what is known, and how old it is. Runs no check.

use std::process::ExitCode;

use agent_health::{Clock, Environment, Report, SystemClock};
use anyhow::Result;
use health_core::support::time::ago;

use crate::{invocation::Invocation, output, report_view};

pub(crate) fn run(invocation: &Invocation) -> Result<ExitCode> {
    let report = invocation.current()?;
    if invocation.global.json {
        output::print_json(&report)?;
    } else {
        output::print(text(&report, &invocation.env))?;
    }
    Ok(report_view::exit_code(report.status()))
}

fn text(report: &Report, env: &Environment) -> String {
    let Some(last) = report.last_check() else {
        return "No check has run yet, and nothing is watched. Run: agent-health doctor\n".into();
    };
    let results = match report.checks() {
        [] => "There was nothing to check. For what can be, run: agent-health doctor\n".into(),
        _ => report_view::results(report, None, env),
    };
    let (age, verdict) = (ago(last, SystemClock.now()), report_view::verdict(report));
    results + &format!("\nLast checked {age}\n{verdict}")
}
