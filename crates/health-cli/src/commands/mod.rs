//! The commands, one to a file.

mod completions;
mod doctor;
mod errors;
mod init;
mod prompt;
mod status;

use std::process::ExitCode;

use anyhow::Result;

use crate::invocation::Invocation;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Run every check now, print causes and fixes, and save the report
    Doctor(doctor::Args),
    /// Show the saved report and its age
    Status,
    /// Print the block for an agent's prompt; nothing when healthy
    Prompt,
    /// Read the error log, newest first; or append to it, or clear it
    Errors(errors::Args),
    /// Write a commented settings file
    Init(init::Args),
    /// Print completions for a shell
    Completions(completions::Args),
}

impl Command {
    pub(crate) fn run(self, invocation: &Invocation) -> Result<ExitCode> {
        match self {
            Self::Doctor(args) => doctor::run(&args, invocation),
            Self::Status => status::run(invocation),
            Self::Prompt => prompt::run(invocation),
            Self::Errors(args) => errors::run(args, invocation),
            Self::Init(args) => init::run(&args, invocation),
            Self::Completions(args) => completions::run(&args),
        }
    }
}
