//! `prompt`: the saved report as a block for an agent's prompt. Runs no check.

use std::process::ExitCode;

use agent_health::{Clock, SystemClock};
use anyhow::Result;
use health_core::support::time;
use serde_json::json;

use crate::{invocation::Invocation, output};

pub(crate) fn run(invocation: &Invocation) -> Result<ExitCode> {
    // Only the JSON counts the checks that pass.
    let report =
        if invocation.global.json { invocation.current() } else { invocation.current_issues() };
    let report = report?.for_folder(invocation.env.cwd());
    // On stderr, since the block must stay the same.
    let now = SystemClock.now();
    match report.last_check() {
        None => output::note("agent-health: no check has run yet. Run: agent-health doctor"),
        Some(then) if (now - then).num_minutes() >= 15 => {
            output::note(format_args!("agent-health: the report is from {}", time::ago(then, now)));
        }
        Some(_) => {}
    }
    if invocation.global.json {
        output::print_json(
            &json!({ "status": report.status(), "verified": report.verified(), "prompt": report.prompt_block() }),
        )?;
    } else {
        output::print(report.prompt_block())?;
    }
    Ok(ExitCode::SUCCESS)
}
