//! The commands, one to a file.

mod completions;
mod doctor;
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
            Self::Init(args) => init::run(&args, invocation),
            Self::Completions(args) => completions::run(&args),
        }
    }
}
