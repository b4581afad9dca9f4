//! `prompt`: the saved report as a block for an agent's prompt. Runs no check.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use crate::{invocation::Invocation, output};

pub(crate) fn run(invocation: &Invocation) -> Result<ExitCode> {
    let report = super::status::saved_report(invocation)?;
    if invocation.global.json {
        output::print_json(&json!({ "status": report.status(), "prompt": report.prompt_block() }))?;
    } else {
        output::print(report.prompt_block())?;
    }
    Ok(ExitCode::SUCCESS)
}
