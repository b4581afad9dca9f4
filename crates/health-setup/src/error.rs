//! Why a step was not planned, or not done.

use std::{io, path::PathBuf};

/// Why a step was not planned, or not done.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// A file could not be used.
    #[error("cannot {verb} {path}: {source}")]
    File {
        /// Such as `read`.
        verb: &'static str,
        /// The file.
        path: PathBuf,
        /// What is in the way.
        source: io::Error,
    },
    /// A path cannot be written into a client's settings or a scheduler's file.
    #[error(
        "the path {0:?} is not UTF-8 text on one line, so no client or scheduler can be given it. \
         Make a link to it with a plain name, and use that"
    )]
    Unwritable(PathBuf),
    /// A scheduler's own program failed.
    #[error("`{command}` failed: {reason}")]
    Command {
        /// The program and its arguments.
        command: String,
        /// What it said.
        reason: String,
    },
    /// The scheduler cannot be used.
    #[error("{0}")]
    Scheduler(String),
    /// A file could not be edited.
    #[error(transparent)]
    Edit(#[from] health_edit::EditError),
    /// A client's settings could not be changed.
    #[error(transparent)]
    Install(#[from] health_hooks::InstallError),
    /// The record of what was set up could not be used.
    #[error(transparent)]
    Record(#[from] health_core::StateError),
    /// That record is damaged.
    #[error("{0}. Delete it, and run: agent-health setup")]
    Damaged(health_core::StateError),
}

impl SetupError {
    pub(crate) fn file(
        verb: &'static str,
        path: impl Into<PathBuf>,
    ) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::File { verb, path: path.into(), source }
    }
}
