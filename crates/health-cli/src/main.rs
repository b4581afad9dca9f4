//! The `agent-health` command: settings, commands and terminal output.

mod child_traces;
mod commands;
mod daemon_client;
mod invocation;
mod output;
mod refused_keys;
mod report_view;
mod runtime;
mod settings;
mod watching;

use std::{
    ffi::OsString,
    io,
    os::unix::process::CommandExt,
    process::{self, ExitCode},
};

use agent_health::{Environment, Redactor};
use clap::{CommandFactory, Parser};
use health_core::support::text;
use health_setup::NETWORK_VARIABLES;

use commands::{Command, hook, job};
use invocation::{GlobalArgs, Invocation};

/// Bad usage and our own failures. Nagios calls it unknown; 1 and 2 are verdicts.
const OWN_FAILURE: u8 = 3;

/// Finds out why an AI agent fails, and says how to fix it.
#[derive(Parser)]
#[command(
    name = "agent-health",
    version,
    after_help = "Start with: agent-health doctor\nTo keep watch: agent-health setup"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: GlobalArgs,
}

fn main() -> ExitCode {
    let words: Vec<_> = std::env::args_os().skip(1).collect();
    if let Some(code) = hook::run_at_once(&words) {
        return code;
    }
    if let Some(args) = job::Args::parse_plain(&words) {
        let invocation = Invocation::new(Environment::from_process(), GlobalArgs::default());
        output::start_logging_if_asked(&invocation.env);
        return job::run(&args, &invocation).unwrap_or_else(|error| fail(&error, &invocation.env));
    }
    parse_and_run(&words)
}

/// Apart from `main`, so that hooks and jobs do not pay for the stack of all the other commands.
#[inline(never)]
fn parse_and_run(words: &[OsString]) -> ExitCode {
    let Cli { command, global } = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(usage) => {
            let _ = usage.print();
            let fails = usage.use_stderr() && !hook::is_meant(words, &Cli::command());
            return if fails { OWN_FAILURE.into() } else { ExitCode::SUCCESS };
        }
    };
    let invocation = Invocation::new(Environment::from_process(), global);
    if !command.passes_on_its_environment() {
        restart_with_saved_network_variables(&invocation);
    }
    output::start_logging(&invocation.env);
    command.run(&invocation).unwrap_or_else(|error| fail(&error, &invocation.env))
}

/// The HTTP client takes its proxy and its certificates from the process's own environment. If some
/// of those variables are only saved, this replaces the process with one that has them.
fn restart_with_saved_network_variables(Invocation { env, real, .. }: &Invocation) {
    let missing = NETWORK_VARIABLES.into_iter().filter(|name| real.var(name).is_none());
    let saved: Vec<_> = missing.filter_map(|name| Some((name, env.var(name)?))).collect();
    if let Some(Ok(own)) = (!saved.is_empty()).then(std::env::current_exe) {
        let error = process::Command::new(own).args(std::env::args_os().skip(1)).envs(saved).exec();
        output::note(format_args!("agent-health: the saved proxy settings are not used: {error}"));
    }
}

fn fail(error: &anyhow::Error, env: &Environment) -> ExitCode {
    // The reader has seen enough, as in `agent-health errors | head`.
    if error.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    let message = text::error_chain(error.as_ref());
    let message = text::printable(&Redactor::for_environment(env).redact(&message));
    output::note(format_args!("agent-health: {message}"));
    OWN_FAILURE.into()
}
