//! `init`: writes a settings file in which everything is commented out.

use std::process::ExitCode;

use anyhow::{Context, Result};
use health_core::support::files;
use serde_json::json;

use crate::{invocation::Invocation, output, settings};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print the file instead of writing it
    #[arg(long)]
    stdout: bool,
}

pub(crate) fn run(args: &Args, invocation: &Invocation) -> Result<ExitCode> {
    if args.stdout {
        output::print(settings::TEMPLATE)?;
        return Ok(ExitCode::SUCCESS);
    }
    let path = invocation.settings_path();
    let shown = invocation.env.show(&path);
    let is_new = path.symlink_metadata().is_err();
    if is_new {
        files::replace(&path, settings::TEMPLATE.as_bytes(), false)
            .with_context(|| format!("cannot write {shown}"))?;
    }
    if invocation.global.json {
        output::print_json(&json!({ "path": path.to_string_lossy(), "created": is_new }))?;
    } else if is_new {
        output::print(format!("Wrote {shown}\n"))?;
    } else {
        output::print(format!("{shown} already exists, and was not changed\n"))?;
    }
    Ok(ExitCode::SUCCESS)
}
