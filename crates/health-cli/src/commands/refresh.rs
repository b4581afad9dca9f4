//! `refresh`: the run of the checks that a hook starts, and does not wait for.

use std::{
    io,
    os::unix::process::CommandExt,
    process::{Command, ExitCode, Stdio},
};

use agent_health::{Context, Scope, Submission};
use anyhow::Result;

use crate::{invocation::Invocation, runtime, settings::SettingsError};

pub(super) fn start(invocation: &Invocation) -> io::Result<()> {
    let Invocation { env, global, .. } = invocation;
    let mut refresh = Command::new(std::env::current_exe()?);
    refresh.arg("refresh").env("AGENT_HEALTH_HOME", invocation.home().dir());
    for (flag, path) in global.paths(env) {
        refresh.arg(flag).arg(path);
    }
    // The run covers every project in use, so it does not belong to this session's folder.
    refresh.current_dir(env.home());
    // A client waits until its hook's pipes are closed, and may then kill its process group.
    refresh.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    refresh.spawn().map(drop)
}

/// Runs the checks as a timer would and saves the report. It sends no alert.
pub(super) fn run(invocation: &Invocation) -> Result<ExitCode> {
    let health = match invocation.health() {
        Ok(health) => health,
        Err(error) => return tell_of_broken_settings(error, invocation),
    };
    runtime::run(async {
        health.check(Scope::all().unattended().observer(invocation.observer("hook", []))).await;
        Ok(ExitCode::SUCCESS)
    })
}

/// Nobody reads what this process prints, but the agent reads the report.
fn tell_of_broken_settings(error: SettingsError, invocation: &Invocation) -> Result<ExitCode> {
    let finding = error.to_result(&Context::new(invocation.env.clone()));
    invocation
        .results(None)
        .submit(Submission::partial(invocation.observer("hook", []), vec![finding]));
    Err(error.into())
}
