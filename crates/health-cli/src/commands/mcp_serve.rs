//! `mcp serve`: the agent's tools as an MCP server on stdio.

use std::process::ExitCode;

use agent_health::{Redactor, tools::serve_mcp};
use anyhow::Result;

use crate::{invocation::Invocation, runtime};

pub(crate) fn run(invocation: &Invocation) -> Result<ExitCode> {
    let invocation = invocation.clone();
    // Read the settings at each call, since the agent may have just fixed them. If they are broken,
    // the agent gets the error.
    let tools = move || match invocation.health() {
        Ok(health) => Ok(health.tools()),
        Err(error) => {
            let message = format!("agent-health cannot use its own settings: {error}");
            Err(Redactor::for_environment(&invocation.env).redact(&message).into())
        }
    };
    runtime::run(async {
        serve_mcp(tools, tokio::io::stdin(), tokio::io::stdout()).await?;
        Ok(ExitCode::SUCCESS)
    })
}
