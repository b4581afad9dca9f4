//! The commands, one to a file.

mod alerts;
mod beat;
mod completions;
mod doctor;
mod errors;
mod explain;
mod fix;
#[cfg(feature = "fleet")]
mod fleet;
mod history;
pub(crate) mod hook;
mod init;
mod install;
pub(crate) mod job;
mod jobs;
mod mcp;
mod mcp_serve;
mod mute;
mod preflight;
mod prompt;
mod refresh;
mod run;
mod serve;
mod setup;
mod status;
mod team;
mod watchdog;

use std::process::ExitCode;

use anyhow::Result;

use crate::invocation::Invocation;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Run every check now, print causes and fixes, and save the report
    Doctor(doctor::Args),
    /// Have this machine watched: settings, saved variables, hooks and a service; or undo that
    Setup(setup::Args),
    /// Show the edits that fix the issues, and apply them on a yes; or undo the last change
    Fix(fix::Args),
    /// Show the saved report and its age
    Status,
    /// Show when each failure began and ended
    History(history::Args),
    /// Print the block for an agent's prompt; nothing when healthy
    Prompt,
    /// Read the error log, newest first; or append to it, or clear it
    Errors(errors::Args),
    /// Name the cause of an error text, from a file or stdin, and its fix
    Explain(explain::Args),
    /// Show the MCP servers that were found, try one, or accept its tools
    #[command(subcommand)]
    Mcp(mcp::Command),
    /// Check before and after a command, such as an upgrade, and show what it changed
    Preflight(preflight::Args),
    /// Run one round for cron: print and send the alerts that are due, and nothing else
    Watchdog(watchdog::Args),
    /// Try the alert channels
    #[command(subcommand)]
    Alerts(alerts::Command),
    /// Hold back the alerts of some checks for a while, or list the mutes
    Mute(mute::MuteArgs),
    /// End a mute
    Unmute(mute::UnmuteArgs),
    /// Stop a failing check's reminders until it recovers or gets worse
    Ack(mute::AckArgs),
    /// Run the daemon: periodic checks, alerts, teams, the API and the dashboard
    Serve(serve::Args),
    /// Send a heartbeat to the daemon
    Beat(beat::Args),
    /// Show the teams and their members, or remove a member
    Team(team::Args),
    /// Supervise one agent process: restart it when it crashes or hangs
    Run(run::Args),
    /// Run a scheduled command once, and alert if it fails or stops coming
    Job(job::Args),
    /// Show the scheduled jobs, or forget one
    Jobs(jobs::Args),
    /// Add our hooks and MCP server to an agent client
    Install(install::Args),
    /// Remove what `install` added
    Uninstall(install::Args),
    /// Handle one hook event of an agent client, from stdin; always exits 0
    Hook(hook::Args),
    #[command(hide = true)]
    Refresh,
    /// Show every host of the fleet, or retire one
    #[cfg(feature = "fleet")]
    Fleet(fleet::Args),
    /// Write a commented settings file
    Init(init::Args),
    /// Print completions for a shell
    Completions(completions::Args),
}

impl Command {
    /// Whether it runs a command of the user's, which must get no variable that the caller lacked.
    pub(crate) fn passes_on_its_environment(&self) -> bool {
        matches!(self, Self::Job(_) | Self::Run(_) | Self::Preflight(_))
    }

    pub(crate) fn run(self, invocation: &Invocation) -> Result<ExitCode> {
        match self {
            Self::Doctor(args) => doctor::run(&args, invocation),
            Self::Setup(args) => setup::run(&args, invocation),
            Self::Fix(args) => fix::run(&args, invocation),
            Self::Status => status::run(invocation),
            Self::History(args) => history::run(&args, invocation),
            Self::Prompt => prompt::run(invocation),
            Self::Errors(args) => errors::run(args, invocation),
            Self::Explain(args) => explain::run(&args, invocation),
            Self::Mcp(command) => mcp::run(&command, invocation),
            Self::Preflight(args) => preflight::run(&args, invocation),
            Self::Watchdog(args) => watchdog::run(&args, invocation),
            Self::Alerts(command) => alerts::run(&command, invocation),
            Self::Mute(args) => mute::mute(&args, invocation),
            Self::Unmute(args) => mute::unmute(&args, invocation),
            Self::Ack(args) => mute::ack(&args, invocation),
            Self::Serve(args) => serve::run(&args, invocation),
            Self::Beat(args) => beat::run(&args, invocation),
            Self::Team(args) => team::run(&args, invocation),
            Self::Run(args) => run::run(args, invocation),
            Self::Job(args) => job::run(&args, invocation),
            Self::Jobs(args) => jobs::run(&args, invocation),
            Self::Install(args) => install::install(&args, invocation),
            Self::Uninstall(args) => install::uninstall(&args, invocation),
            Self::Hook(args) => {
                Ok(hook::run(&args, invocation.real.clone(), invocation.global.clone()))
            }
            Self::Refresh => refresh::run(invocation),
            #[cfg(feature = "fleet")]
            Self::Fleet(args) => fleet::run(&args, invocation),
            Self::Init(args) => init::run(&args, invocation),
            Self::Completions(args) => completions::run(&args),
        }
    }
}
